//! `verify`: counts the orphans on every link.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::context::Context;
use crate::db::{Read, Source};
use crate::error::{Doing, Error, Result};
use crate::inference;
use crate::parallel;
use crate::plan::Plan;
use crate::report::{Event, LinkCheck, Stage, Verification};
use crate::schema::{Barrier, LinkId};
use crate::select::{Rows, count_encoded_orphans};

pub fn run(source: &dyn Source, context: &Context) -> Result<Verification> {
    let schema = &Plan::add_configured_links(&context.config, source, &inference::analyze(source, context)?.schema)?;
    let mut linked = schema.links.iter().flat_map(|link| [link.child, link.parent]).map(|table| &schema.tables[table]);
    let hidden = linked.find(|table| table.barrier == Some(Barrier::RowSecurity));
    if let Some(table) = hidden.filter(|_| !context.config.visible_rows_only) {
        return Err(Error::usage(format!("row-level security may hide rows of {} from this login", table.name))
            .with_hint("use a login that bypasses it, or pass --visible-rows-only to check the visible rows"));
    }
    let mut links: Vec<LinkId> = (0..schema.links.len()).collect();
    links.sort_by_key(|&link| std::cmp::Reverse(schema.tables[schema.links[link].child].rows));
    let orphans: Vec<AtomicU64> = links.iter().map(|_| AtomicU64::new(0)).collect();
    let done = AtomicU64::new(0);
    context.emit(Event::Started { stage: Stage::Verify });
    parallel::for_each(&links, source.parallelism(), |&link| {
        let counted = if schema.links[link].format().is_some() {
            count_encoded_orphans(source, schema, link, &Rows::all(schema.links[link].child))
        } else {
            let counts = source.count(schema, &[Read::orphans(schema, link)]);
            counts.doing(|| format!("checking {}", schema.link_label(link))).map(|counts| counts[0])
        };
        orphans[link].store(counted.map_err(|error| context.fail(error))?, Ordering::Relaxed);
        let done = done.fetch_add(1, Ordering::Relaxed) + 1;
        context.emit(Event::Progress { stage: Stage::Verify, done, total: Some(links.len() as u64) });
        Ok(())
    })?;
    context.emit(Event::Finished { stage: Stage::Verify });
    let checks = schema.links.iter().zip(orphans).enumerate().map(|(id, (link, orphans))| LinkCheck {
        child: schema.tables[link.child].name.clone(),
        columns: schema.column_pairs(id).map(|(child, _)| child.name.clone()).collect(),
        parent: schema.tables[link.parent].name.clone(),
        evidence: link.evidence.clone(),
        doubtful: link.is_doubtful,
        orphans: orphans.into_inner(),
    });
    Ok(Verification {
        links: checks.collect(),
        notes: context.notes(),
        seconds: context.started.elapsed().as_secs_f64(),
    })
}
