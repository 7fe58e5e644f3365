//! Many small tables are read in one round trip, so that a distant source costs no trip for each.

use super::Transfer;
use super::table::Passage;
use crate::db::{Read, Sink};
use crate::error::{Doing, Result};
use crate::rows::Frame;
use crate::select::tables_of;

/// The most bytes of rows that are held, and the most rows of one table. One that turns out to have more, as one large
/// tenant's may, is read again by itself.
const ROOM: usize = 32 << 20;
const MOST_ROWS: u64 = 20_000;

/// The answer to one table's reads.
#[derive(Default)]
pub struct Answer {
    fields: Frame,
    cargo: Vec<u8>,
    ends: Vec<usize>,
}

impl Answer {
    pub fn replay(&self, sink: &mut Sink<'_>) -> Result<()> {
        let starts = [&0].into_iter().chain(&self.ends);
        (self.fields.rows().zip(starts.zip(&self.ends))).try_for_each(|(row, (&start, &end))| {
            sink(0, row, &mut |out| out.extend_from_slice(&self.cargo[start..end]))
        })
    }

    fn size(&self) -> usize {
        self.cargo.len() + self.ends.len() * 32
    }
}

impl Transfer<'_> {
    /// Gives each passage whose reads are quick its answer.
    pub(super) fn read_together(&self, passages: &mut [Passage<'_>]) -> Result<()> {
        let schema = &*self.plan.schema;
        let mut quick: Vec<&mut Passage<'_>> = passages.iter_mut().filter(|passage| passage.is_quick(schema)).collect();
        if quick.len() < 2 {
            return Ok(());
        }
        let limited = |read: &Read| Read { limit: Some(MOST_ROWS), ..read.clone() };
        let answers =
            self.answers(quick.iter().map(|passage| passage.reads().iter().map(limited).collect()).collect())?;
        quick.iter_mut().zip(answers).for_each(|(passage, answer)| passage.answer = answer);
        Ok(())
    }

    /// The answer to each table's reads, unless it has too many bytes or reaches their limit.
    fn answers(&self, tables: Vec<Vec<Read>>) -> Result<Vec<Option<Answer>>> {
        let (mut answers, mut used): (Vec<_>, _) = (tables.iter().map(|_| Some(Answer::default())).collect(), 0);
        let each = tables.into_iter().enumerate().flat_map(|(at, reads)| reads.into_iter().map(move |read| (at, read)));
        let (owners, reads): (Vec<usize>, Vec<Read>) = each.unzip();
        let read = self.source.read(&self.plan.schema, &reads, &mut |index, row, cargo| {
            let slot = &mut answers[owners[index]];
            let Some(answer) = slot else { return self.context.cancel.check() };
            let before = answer.size();
            answer.fields.push_row(row);
            cargo(&mut answer.cargo);
            answer.ends.push(answer.cargo.len());
            used += answer.size() - before;
            if used > ROOM || Some(answer.ends.len() as u64) == reads[index].limit {
                used -= answer.size();
                *slot = None;
            }
            Ok(())
        });
        read.doing(|| format!("reading {}", tables_of(&self.plan.schema, &reads))).map(|()| answers)
    }
}
