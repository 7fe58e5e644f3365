//! The definition of which rows are kept, step by step, on tables in memory. Nothing here is fast or clever.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{
    Amount, Cell, Config, Database, First, Format, LEDGER, Link, M, N, Order, Row, Rule, Tables, passes,
};
use super::rank::rank;

type Set = BTreeSet<usize>;
/// Some rows of each table.
type Rows = Vec<Set>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    LeavesNothingOut,
    Emptied,
    CannotBeCut,
    NoPicks,
}

#[derive(Debug)]
pub struct Subset {
    /// The rows of each table, or `None` for one that is dropped.
    pub tables: Vec<Option<Vec<Row>>>,
    /// Over all links between tables that are not dropped.
    pub cuts: u64,
    pub orphans: u64,
}

pub fn subset(db: &Database, config: &Config) -> Result<Subset, Refusal> {
    let twin = Twin::new(db, config)?;
    let allowed = twin.allow(twin.every_row(), Set::new());
    let picks = twin.pick(&allowed, false);
    let isolated_picks = twin.pick(&allowed, true);
    if !twin.targets.is_empty() && picks.iter().chain(&isolated_picks).all(Set::is_empty) && !config.allow_empty {
        return Err(Refusal::NoPicks);
    }
    let mut kept = twin.gather(&picks, &allowed);
    kept.iter_mut().zip(isolated_picks).for_each(|(kept, picks)| kept.extend(picks));
    twin.complete(&mut kept, &allowed);
    twin.fill_others(&mut kept);
    Ok(twin.write(&kept))
}

/// The columns that cutting a link sets to NULL.
pub fn cut_columns(db: &Database, index: usize) -> Vec<usize> {
    let link = &db.links[index];
    let shares = |other: &Link, column: &usize| {
        let are_polymorphic = link.when.is_some() && other.when.is_some();
        (other.child == link.child && other.columns.contains(column) && !are_polymorphic && !other.is_doubtful)
            || (other.parent == link.child && other.references.contains(column))
    };
    let is_own = |column: &usize| db.links.iter().enumerate().all(|(at, other)| at == index || !shares(other, column));
    let is_nullable = |column: &usize| {
        link.shift.is_none()
            && link.format.is_none()
            && !link.is_doubtful
            && !db.tables[link.child].columns[*column].not_null
    };
    link.columns.iter().copied().filter(is_nullable).filter(is_own).collect()
}

struct Twin<'a> {
    db: &'a Database,
    config: &'a Config,
    /// By link, child row and key.
    parents: Vec<Vec<Vec<Vec<usize>>>>,
    /// By table and row.
    ranks: Vec<Vec<u64>>,
    targets: Vec<(usize, &'a Rule)>,
    listed_whole: Set,
    whole: Set,
    dropped: Set,
    emptied: Set,
    /// Links.
    optional: Set,
}

impl<'a> Twin<'a> {
    /// Everything that comes before the steps.
    fn new(db: &'a Database, config: &'a Config) -> Result<Self, Refusal> {
        let targeted = config.targets.iter().map(|rule| &rule.tables);
        let entries: Vec<_> = targeted.chain(&config.whole).chain(&config.empty).chain(&config.drop).collect();
        let named: Set = entries.iter().filter(|entry| entry.is_name()).map(|entry| entry.members[0]).collect();
        let won = |entry: &Tables| -> Vec<usize> {
            entry.members.iter().copied().filter(|table| entry.is_name() || !named.contains(table)).collect()
        };
        let listed = |entries: &[Tables]| entries.iter().flat_map(won).collect::<Set>();
        let targets = config.targets.iter().flat_map(|rule| won(&rule.tables).into_iter().map(move |at| (at, rule)));
        let mut twin = Self {
            db,
            config,
            parents: db.links.iter().map(|link| db.parents(link)).collect(),
            ranks: (0..db.tables.len()).map(|table| ranks(db, table, config)).collect(),
            targets: targets.collect(),
            listed_whole: listed(&config.whole),
            whole: listed(&config.whole),
            dropped: listed(&config.drop),
            emptied: &listed(&config.empty) | &listed(&config.drop),
            optional: Set::new(),
        };
        twin.emptied = twin.spread(twin.emptied.clone(), |_, link| {
            let is_not_null = link.columns.iter().all(|&column| db.tables[link.child].columns[column].not_null);
            (is_not_null && link.shift.is_none() && link.when.is_none() && link.format.is_none() && !link.is_doubtful)
                .then_some((link.parent, link.child))
        });
        for (index, link) in twin.links() {
            let can_be_cut = !cut_columns(db, index).is_empty();
            if config.links[index].optional && !can_be_cut {
                return Err(Refusal::CannotBeCut);
            }
            let lets_go = twin.emptied.contains(&link.parent) || (config.break_cycles && twin.is_on_cycle(link));
            if can_be_cut && (lets_go || config.links[index].optional) {
                twin.optional.insert(index);
            }
        }
        for (index, table) in db.tables.iter().enumerate() {
            let is_ledger = table.name == LEDGER && !named.contains(&index);
            if (twin.targets.is_empty() || is_ledger) && !twin.emptied.contains(&index) {
                twin.whole.insert(index);
            }
        }
        if !twin.emptied.is_disjoint(&(&twin.target_tables() | &twin.listed_whole)) {
            return Err(Refusal::Emptied);
        }
        let takes_all = |(_, rule): &&(usize, &Rule)| rule.condition.is_none() && matches!(rule.amount, Amount::All);
        let full: Set =
            twin.targets.iter().filter(takes_all).map(|&(table, _)| table).chain(twin.whole.clone()).collect();
        if config.filters.is_empty()
            && twin.emptied.is_empty()
            && (&full | &twin.related_tables()).len() == db.tables.len()
        {
            return Err(Refusal::LeavesNothingOut);
        }
        Ok(twin)
    }

    /// Step 1, from some rows and with some tables counted as having filters.
    fn allow(&self, mut allowed: Rows, filtered: Set) -> Rows {
        let filters = self.config.filters.iter();
        let filters: Vec<_> = filters.flat_map(|rule| rule.tables.members.iter().map(move |&at| (at, rule))).collect();
        let downwards = |index, link: &Link| self.removes_children(index).then_some((link.parent, link.child));
        let filtered = filters.iter().map(|&(table, _)| table).chain(filtered).chain(self.emptied.clone());
        let restricted = self.spread(filtered.collect(), downwards);

        self.emptied.iter().for_each(|&table| allowed[table].clear());
        let mut counted = Vec::new();
        for (table, rule) in filters {
            allowed[table].retain(|&row| passes(&rule.condition, self.row(table, row)));
            match rule.amount {
                Amount::All | Amount::Percent(_) => allowed[table] = self.sample(table, rule, &allowed[table]),
                Amount::Exact(_) | Amount::Rows(_) => counted.push((table, rule)),
            }
        }
        self.remove_parentless(&mut allowed, &restricted);

        let leads_to = |from: usize, to: usize| self.spread(Set::from([from]), downwards).contains(&to);
        let is_above = |upper: usize, lower: usize| leads_to(upper, lower) && !leads_to(lower, upper);
        while let Some(next) = counted.iter().position(|this| !counted.iter().any(|other| is_above(other.0, this.0))) {
            let (table, rule) = counted.remove(next);
            allowed[table] = self.sample(table, rule, &allowed[table]);
            self.remove_parentless(&mut allowed, &restricted);
        }
        allowed
    }

    fn removes_children(&self, link: usize) -> bool {
        !self.optional.contains(&link) && !self.db.links[link].is_doubtful
    }

    fn remove_parentless(&self, allowed: &mut Rows, restricted: &Set) {
        until_settled(allowed, |allowed| {
            for (index, link) in self.links() {
                if self.removes_children(index) && restricted.contains(&link.parent) {
                    let left = allowed[link.parent].clone();
                    allowed[link.child].retain(|&row| !self.lacks_parent(index, row, &left));
                }
            }
        });
    }

    /// Step 2, for the targets that gather or for the others.
    fn pick(&self, allowed: &Rows, is_isolated: bool) -> Rows {
        let mut picks = self.no_rows();
        for &(table, rule) in self.targets.iter().filter(|(_, rule)| rule.is_isolated == is_isolated) {
            let mut groups = BTreeMap::<Option<&Cell>, Set>::new();
            for &row in &allowed[table] {
                groups.entry(rule.is_per_value.then(|| &self.row(table, row)[M])).or_default().insert(row);
            }
            picks[table].extend(groups.values().flat_map(|group| self.sample(table, rule, group)));
        }
        picks
    }

    /// Step 3.
    fn gather(&self, picks: &Rows, allowed: &Rows) -> Rows {
        let mut all = self.no_rows();
        for starts in self.gatherings() {
            let reached = self.gathering_reach(&starts);
            let can_follow =
                |(index, link): &(usize, &Link)| self.follows(*index, &starts) && reached.contains(&link.parent);
            let followed: Vec<_> = self.links().filter(can_follow).collect();
            let mut found = self.no_rows();
            starts.iter().for_each(|&table| found[table] = picks[table].clone());
            // A limit under `match: all` can be applied only once the tables above are final.
            let depth = |table| self.ancestors(table).len();
            for level in 1..=self.db.tables.len() {
                until_settled(&mut found, |found| {
                    for &(index, link) in followed.iter().filter(|(_, link)| depth(link.child) == level) {
                        let mut eligible = allowed[link.child].clone();
                        for &(needed, other) in &followed {
                            if self.config.match_all
                                && other.child == link.child
                                && !self.is_on_cycle(other)
                                && !other.format.is_some_and(Format::is_list)
                            {
                                eligible.retain(|&row| !self.lacks_parent(needed, row, &found[other.parent]));
                            }
                        }
                        let children = self.children(index, &found[link.parent], &eligible);
                        found[link.child].extend(children);
                    }
                });
            }
            all.iter_mut().zip(found).for_each(|(all, found)| all.extend(found));
        }
        all
    }

    /// The tables that each gathering starts from.
    fn gatherings(&self) -> Vec<Set> {
        let tables: Set = self.targets.iter().filter(|(_, rule)| !rule.is_isolated).map(|&(table, _)| table).collect();
        if self.config.match_all { vec![tables] } else { tables.into_iter().map(|table| Set::from([table])).collect() }
    }

    fn follows(&self, index: usize, starts: &Set) -> bool {
        let (child, gather) = (&self.db.links[index].child, self.config.links[index].gather);
        let may_return = !self.config.match_all && matches!(gather, Some("targets" | "always"));
        gather != Some("never")
            && !self.db.links[index].is_doubtful
            && !self.whole.contains(child)
            && !self.emptied.contains(child)
            && (may_return || !starts.contains(child))
    }

    fn gathering_reach(&self, starts: &Set) -> Set {
        self.spread(starts.clone(), |index, link| self.follows(index, starts).then_some((link.parent, link.child)))
    }

    /// What a link gathers for some parents.
    fn children(&self, index: usize, parents: &Set, eligible: &Set) -> Set {
        let table = self.db.links[index].child;
        let mut filters: Vec<_> =
            self.config.gather_filters.iter().filter(|rule| rule.tables.members.contains(&table)).collect();
        if filters.iter().any(|rule| rule.tables.is_name()) {
            filters.retain(|rule| !matches!(rule.tables.key, "glob" | "regex"));
        }
        let is_wanted = |row: &usize| filters.iter().all(|rule| passes(&rule.condition, self.row(table, *row)));
        let mut families: BTreeMap<usize, Set> = BTreeMap::new();
        for row in eligible.iter().copied().filter(is_wanted) {
            for &parent in self.parents[index][row].iter().flatten().filter(|parent| parents.contains(parent)) {
                families.entry(parent).or_default().insert(row);
            }
        }
        let limited = |children| match self.config.links[index].limit {
            Some(limit) => self.first(table, limit, &children),
            None => children,
        };
        families.into_values().flat_map(limited).collect()
    }

    /// Step 4.
    fn complete(&self, kept: &mut Rows, allowed: &Rows) {
        self.whole.iter().for_each(|&table| kept[table].extend(&allowed[table]));
        let inside = self.tables_in_subset();
        until_settled(kept, |kept| {
            for (index, link) in self.links() {
                if !self.optional.contains(&index) && inside.contains(&link.parent) {
                    let parents = kept[link.child].iter().flat_map(|&row| self.parents[index][row].iter().flatten());
                    let parents = &parents.copied().collect::<Set>() & &allowed[link.parent];
                    kept[link.parent].extend(parents);
                }
                if self.config.links[index].gather == Some("always") {
                    let children = self.children(index, &kept[link.parent], &allowed[link.child]);
                    kept[link.child].extend(children);
                }
            }
        });
    }

    /// Step 5.
    fn fill_others(&self, kept: &mut Rows) {
        let inside = self.tables_in_subset();
        let mut rows = self.every_row();
        inside.iter().for_each(|&table| rows[table] = kept[table].clone());
        let fitting = self.allow(rows, &inside - &self.whole);
        self.related_tables().into_iter().for_each(|table| kept[table] = fitting[table].clone());
    }

    /// The tables out of the subset that keep the rows that fit.
    fn related_tables(&self) -> Set {
        &self.list_fillable_tables() - &self.tables_in_subset()
    }

    /// The tables that step 5 fills if they are out of the subset.
    fn list_fillable_tables(&self) -> Set {
        let all: Set = (0..self.db.tables.len()).collect();
        let both_ways = |_, link: &Link| {
            (!link.is_doubtful).then_some([(link.parent, link.child), (link.child, link.parent)]).into_iter().flatten()
        };
        match self.config.others {
            "related" => all,
            "disconnected" => &all - &self.spread(&self.target_tables() | &self.listed_whole, both_ways),
            _ => Set::new(),
        }
    }

    fn tables_in_subset(&self) -> Set {
        let gathered = self.gatherings().into_iter().flat_map(|starts| self.gathering_reach(&starts));
        let fillable = self.list_fillable_tables();
        self.spread(gathered.chain(self.whole.clone()).chain(self.target_tables()).collect(), |index, link| {
            let is_followed = !self.optional.contains(&index) && !(link.is_doubtful && fillable.contains(&link.parent));
            let up = is_followed.then_some((link.child, link.parent));
            let down = (self.config.links[index].gather == Some("always")).then_some((link.parent, link.child));
            up.into_iter().chain(down).filter(|(_, to)| !self.emptied.contains(to))
        })
    }

    fn write(&self, kept: &Rows) -> Subset {
        let mut tables: Vec<_> = self.db.tables.iter().map(|table| table.rows.clone()).collect();
        let (mut cuts, mut orphans) = (0, 0);
        for (index, link) in self.links() {
            let is_reported = u64::from(!self.dropped.contains(&link.parent));
            for &row in kept[link.child].iter().filter(|&&row| self.lacks_parent(index, row, &kept[link.parent])) {
                if self.optional.contains(&index) {
                    cut_columns(self.db, index).into_iter().for_each(|at| tables[link.child][row][at] = Cell::Null);
                    cuts += is_reported;
                } else {
                    let keys = &self.parents[index][row];
                    let is_lost = |parents: &Vec<usize>| {
                        !parents.is_empty() && parents.iter().all(|parent| !kept[link.parent].contains(parent))
                    };
                    assert!(link.is_doubtful || !keys.iter().any(is_lost), "the definition lost a parent");
                    orphans += is_reported * u64::from(keys.iter().any(Vec::is_empty));
                }
            }
            if let Some(column) = link.counter {
                let mut child_counts = vec![0; tables[link.parent].len()];
                for &row in &kept[link.child] {
                    let parents: Set = self.parents[index][row].iter().flatten().copied().collect();
                    parents.into_iter().for_each(|parent| child_counts[parent] += 1);
                }
                tables[link.parent]
                    .iter_mut()
                    .zip(child_counts)
                    .for_each(|(row, count)| row[column] = Cell::Int(count));
            }
        }
        let written = |table: usize| kept[table].iter().map(|&row| tables[table][row].clone()).collect();
        let tables = (0..kept.len()).map(|table| (!self.dropped.contains(&table)).then(|| written(table))).collect();
        Subset { tables, cuts, orphans }
    }

    fn sample(&self, table: usize, rule: &Rule, allowed: &Set) -> Set {
        let passing = self.db.tables[table].rows.iter().filter(|row| passes(&rule.condition, row)).count();
        let candidates = allowed.iter().copied().filter(|&row| passes(&rule.condition, self.row(table, row)));
        match rule.amount {
            Amount::All => candidates.collect(),
            Amount::Percent(percent) => {
                candidates.filter(|&row| u128::from(self.ranks[table][row]) * 100 < (percent as u128) << 64).collect()
            }
            Amount::Exact(percent) => {
                let first = First { count: (percent * passing).div_ceil(100), order_by: None };
                self.first(table, first, &candidates.collect())
            }
            Amount::Rows(first) => self.first(table, first, &candidates.collect()),
        }
    }

    fn first(&self, table: usize, first: First, rows: &Set) -> Set {
        let place = |row: usize| match (first.order_by, &self.row(table, row)[N]) {
            (Some(Order::NAscending), Cell::Int(n)) => *n,
            (Some(Order::NDescending), Cell::Int(n)) => -n,
            _ => 0,
        };
        let mut rows: Vec<_> = rows.iter().copied().collect();
        rows.sort_by_key(|&row| (place(row), self.ranks[table][row]));
        rows.into_iter().take(first.count).collect()
    }

    /// Whether the row refers to a key that has no parent among these.
    fn lacks_parent(&self, link: usize, row: usize, among: &Set) -> bool {
        self.parents[link][row].iter().any(|parents| !parents.iter().any(|parent| among.contains(parent)))
    }

    fn is_on_cycle(&self, link: &Link) -> bool {
        self.ancestors(link.parent).contains(&link.child)
    }

    /// The table itself is one of them.
    fn ancestors(&self, table: usize) -> Set {
        self.spread(Set::from([table]), |_, link| Some((link.child, link.parent)))
    }

    /// The tables that can be reached, given the steps `(from, to)` that each link offers.
    fn spread<I: IntoIterator<Item = (usize, usize)>>(
        &self,
        mut tables: Set,
        steps: impl Fn(usize, &Link) -> I,
    ) -> Set {
        until_settled(&mut tables, |tables| {
            for (from, to) in self.links().flat_map(|(index, link)| steps(index, link)) {
                if tables.contains(&from) {
                    tables.insert(to);
                }
            }
        });
        tables
    }

    fn links(&self) -> impl Iterator<Item = (usize, &'a Link)> + use<'a> {
        self.db.links.iter().enumerate()
    }

    fn target_tables(&self) -> Set {
        self.targets.iter().map(|&(table, _)| table).collect()
    }

    fn row(&self, table: usize, row: usize) -> &Row {
        &self.db.tables[table].rows[row]
    }

    fn every_row(&self) -> Rows {
        self.db.tables.iter().map(|table| (0..table.rows.len()).collect()).collect()
    }

    fn no_rows(&self) -> Rows {
        vec![Set::new(); self.db.tables.len()]
    }
}

fn ranks(db: &Database, table: usize, config: &Config) -> Vec<u64> {
    let table = &db.tables[table];
    let key = match table.unique {
        _ if !table.primary_key.is_empty() => table.primary_key.clone(),
        Some(column) if table.columns[column].not_null => vec![column],
        _ => (0..table.columns.len()).collect(),
    };
    let seed = config.seed.unwrap_or(0).to_string();
    let spelled = |row: &Row| key.iter().map(|&at| row[at].text().map(String::into_bytes)).collect::<Vec<_>>();
    table.rows.iter().map(|row| rank(&seed, &spelled(row))).collect()
}

fn until_settled<T: Clone + PartialEq>(state: &mut T, step: impl Fn(&mut T)) {
    loop {
        let before = state.clone();
        step(state);
        if *state == before {
            return;
        }
    }
}
