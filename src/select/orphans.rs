//! Counts the orphans of a link whose keys only the client can decode.

use std::sync::Arc;

use super::rows::Rows;
use crate::db::{Field, Source, Via};
use crate::error::{Doing, Result};
use crate::rows::KeySet;
use crate::schema::{LinkId, Schema};

/// The number of `children` that refer to at least one key which the parent table lacks.
///
/// The first pass collects the keys, which are then looked up. A second pass is needed only if some are missing.
pub fn count_encoded_orphans(source: &dyn Source, schema: &Schema, id: LinkId, children: &Rows) -> Result<u64> {
    let link = &schema.links[id];
    let describe = || format!("checking {}", schema.link_label(id));
    let mut referenced = KeySet::default();
    let mut has_malformed_key = false;
    let collected = children.scan(source, schema, vec![Field::Link(id)], &mut |row| {
        referenced.extend(row.keys(0));
        has_malformed_key |= row.cell(0).references().any(|key| key.is_none());
    });
    collected.doing(describe)?;

    let referenced = Arc::new(referenced);
    let mut existing = KeySet::default();
    let parents = Rows::by(link.parent, Via::Key(link.key), referenced.clone());
    parents.scan(source, schema, vec![Field::Key(link.key)], &mut |row| existing.extend(row.key(0))).doing(describe)?;
    if !has_malformed_key && referenced.is_subset(&existing) {
        return Ok(0);
    }

    let mut orphan_count = 0;
    let counted = children.scan(source, schema, vec![Field::Link(id)], &mut |row| {
        let is_orphan = row.cell(0).references().any(|key| !key.is_some_and(|key| existing.contains(key)));
        orphan_count += u64::from(is_orphan);
    });
    counted.doing(describe).map(|()| orphan_count)
}
