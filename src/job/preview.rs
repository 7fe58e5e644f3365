//! `plan --preview`: chooses the rows, and shows a few of one table's before and after masking.

use crate::advise;
use crate::config::Others;
use crate::context::Context;
use crate::db::Source;
use crate::error::Result;
use crate::plan::names;
use crate::report::{Event, MaskPreview, Stage};
use crate::select::select;
use crate::transfer::{Queue, Transfer};

pub fn run(source: &dyn Source, context: &Context, table: &str) -> Result<MaskPreview> {
    let (plan, queue) = (&advise::plan(source, context, Others::Empty)?.0, Queue::default());
    let table = names::table(&plan.schema, table)?;
    context.emit(Event::Started { stage: Stage::Select });
    select(plan, source, context, false, || (), &mut |tables| queue.push(&plan.schema, tables))?;
    context.emit(Event::Finished { stage: Stage::Select });
    queue.close();
    Transfer::new(plan, source, &[], context).preview(table, &queue)
}
