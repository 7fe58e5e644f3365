//! Tonic Structural's foreign key file. Condenser's `fk_augmentation` is the same list.

use serde::Deserialize;

use super::draft::{Draft, new_link, placed, qualified};

pub const MARKS: &[&str] = &["fk_table", "fk_columns", "target_table"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ForeignKey {
    fk_schema: Option<String>,
    fk_table: String,
    fk_columns: Vec<String>,
    target_schema: Option<String>,
    target_table: String,
    target_columns: Vec<String>,
}

pub fn add_keys(keys: Vec<ForeignKey>, list: &str, draft: &mut Draft<'_>) {
    for (place, key) in placed(list, keys) {
        let child = qualified(key.fk_schema.as_deref(), &key.fk_table);
        let parent = qualified(key.target_schema.as_deref(), &key.target_table);
        let names = [
            ("child", "fk_table"),
            ("columns", "fk_columns"),
            ("parent", "target_table"),
            ("references", "target_columns"),
        ];
        draft.link(new_link(child, key.fk_columns, parent, key.target_columns), &place, &names);
    }
}
