//! The fields that are fetched of each table's rows, and where each one is in a row.

use crate::db::{Field, Source, Via};
use crate::plan::{Plan, Sample};
use crate::report::Role;
use crate::rows::{Key, Row};
use crate::schema::{KeyId, LinkId, Lookup};

/// Only links that can change the outcome are fetched, and only the keys that those refer to.
#[derive(Debug, Clone, Default)]
pub struct Layout {
    /// The address first. A request's extra fields follow these.
    pub fields: Vec<Field>,
    pub links: Vec<(LinkId, usize)>,
    pub keys: Vec<(KeyId, usize)>,
    /// The rank, if a filter takes a share of the table.
    pub rank: Option<usize>,
    /// All of the table's links, fetched or not, by whether they are optional.
    pub optional: Vec<LinkId>,
    pub holding: Vec<LinkId>,
}

/// A fetched row's address.
#[inline]
pub fn address(row: Row<'_>) -> Key<'_> {
    row.key(0).expect("an address is never NULL")
}

fn can_go_by_spelling(plan: &Plan, source: &dyn Source, id: LinkId) -> bool {
    let (schema, link) = (&plan.schema, &plan.schema.links[id]);
    link.child != link.parent
        && schema.keys[link.key].unique
        && schema.key_columns(link.key).any(|column| column.loose_equality)
        && schema.is_spelled_alike(id)
        && source.lookup(schema, link.parent, Via::Key(link.key)) == Lookup::Index
}

impl Layout {
    /// Given the `source`, a link that only brings in parents is fetched as its [`Field::Spelling`] where that
    /// saves the server a join for each row.
    pub fn of_tables(plan: &Plan, source: Option<&dyn Source>) -> Vec<Self> {
        let mut layouts = vec![Self { fields: vec![Field::Address], ..Self::default() }; plan.tables.len()];
        let relates = plan.tables.iter().any(|table| table.role == Role::Related);
        for (id, link) in plan.schema.links.iter().enumerate() {
            let (child, parent) = (&mut layouts[link.child], &plan.tables[link.parent]);
            let optional = plan.links[id].is_optional();
            if optional { &mut child.optional } else { &mut child.holding }.push(id);
            let gathers = plan.always_gathers(id) || plan.gatherings.iter().any(|gathering| gathering.follows[id]);
            let holds = !optional && (!parent.keeps_everything() || (relates && parent.restricted_by_subset));
            if plan.tables[link.child].may_have_rows() && (gathers || holds) {
                let only_needs = !gathers && !relates && !parent.restricted;
                let is_spelled = only_needs && source.is_some_and(|source| can_go_by_spelling(plan, source, id));
                let field = child.push(if is_spelled { Field::Spelling(id) } else { Field::Link(id) });
                child.links.push((id, field));
                let parent = &mut layouts[link.parent];
                if parent.keys.iter().all(|(key, _)| *key != link.key) {
                    let field = parent.push(Field::Key(link.key));
                    parent.keys.push((link.key, field));
                }
            }
        }
        for (layout, table) in layouts.iter_mut().zip(&plan.tables) {
            if table.filters.iter().any(|filter| matches!(filter.sample, Sample::Share(_))) {
                layout.rank = Some(layout.push(Field::Rank(plan.seed)));
            }
        }
        layouts
    }

    fn push(&mut self, field: Field) -> usize {
        self.fields.push(field);
        self.fields.len() - 1
    }

    /// Where a field is that the layout is known to have.
    pub fn index_of(&self, field: &Field) -> usize {
        self.fields.iter().position(|own| own == field).expect("the layout has every field that is followed")
    }

    /// The keys that a row offers as a parent.
    #[inline]
    pub fn keys_of<'a>(&self, row: Row<'a>) -> impl Iterator<Item = (KeyId, Key<'a>)> {
        self.keys.iter().filter_map(move |&(key, field)| Some((key, row.key(field)?)))
    }
}
