//! Matches the words of a column or class name with the names of tables.
//!
//! Each table is indexed under several aliases, in the singular and without separators. `wp_issue_statuses` has
//! `wpissuestatus` (its full name), `issuestatus` (without the prefix that its siblings share) and `status` (a suffix).
//! A match is scored by the kind of alias, by how much of the column's name it explains, and by how close the two
//! tables' names are.

use foldhash::{HashMap, HashSet};
use heck::ToSnakeCase;

use crate::schema::{Schema, Table, TableId};

/// A match of at least this score spells a table's whole name.
pub const EXACT_SCORE: i32 = 80;
/// A match below this score is discarded.
const MIN_SCORE: i32 = 40;
/// The shortest alias that may be matched inside a name that has no separators.
const MIN_INFIX_LENGTH: usize = 4;

/// Words that mark a column as holding a key, at the end of its name or, for some conventions, at the start.
const KEY_SUFFIXES: &[&str] = &["id", "ids", "uuid", "uuids", "guid", "fk", "pk", "ptr", "ref", "key", "keys"];
const KEY_PREFIXES: &[&str] = &["id", "fk"];
/// Words that end the name of a column which holds a natural key, or just an attribute.
const ATTRIBUTE_SUFFIXES: &[&str] = &["code", "codes", "name", "names", "slug", "no", "nr", "num", "number"];

/// A name's words, in lower case.
pub fn split_words(name: &str) -> Vec<String> {
    name.to_snake_case().split('_').filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// `name` itself, and each singular that it may be the plural of.
pub fn list_singular_forms(name: &str) -> impl Iterator<Item = String> {
    const ENDINGS: &[(&str, &str)] = &[
        ("", ""),
        ("s", ""),
        ("ses", "s"),
        ("xes", "x"),
        ("zes", "z"),
        ("hes", "h"),
        ("oes", "o"),
        ("ies", "y"),
        ("ves", "f"),
        ("ves", "fe"),
        ("ses", "sis"),
        ("ices", "ex"),
        ("ia", "ium"),
        ("people", "person"),
        ("children", "child"),
        ("men", "man"),
    ];
    ENDINGS.iter().filter_map(move |(plural, singular)| Some(format!("{}{singular}", name.strip_suffix(plural)?)))
}

/// Whether `word`, or its singular, is in `vocabulary`.
pub fn is_one_of(word: &str, vocabulary: &[&str]) -> bool {
    list_singular_forms(word).any(|form| vocabulary.contains(&form.as_str()))
}

/// A column's name, split into what it refers to and the words that mark it as a key.
#[derive(Debug, Clone)]
pub struct ColumnName {
    /// The words without key markers: `rev_parent_id` has `[rev, parent]`.
    pub stem: Vec<String>,
    /// 1 if the first word is a prefix that the table's columns share, else 0.
    pub prefix_length: usize,
    /// It has a word such as `id` or `fk`.
    pub has_key_marker: bool,
}

impl ColumnName {
    /// Parses the name of each column of `table`.
    pub fn parse_all(table: &Table) -> Vec<Self> {
        let names: Vec<Vec<String>> = table.columns.iter().map(|column| split_words(&column.name)).collect();
        let mut first_word_counts = HashMap::<&str, usize>::default();
        for words in names.iter().filter(|words| words.len() > 1) {
            *first_word_counts.entry(&words[0]).or_default() += 1;
        }
        let user_column_count = table.columns.iter().filter(|column| !column.internal).count();
        let is_shared = |word: &str| {
            first_word_counts.get(word).is_some_and(|&count| count >= 2 && count * 10 >= user_column_count * 6)
        };
        names.iter().map(|words| Self::parse(words.clone(), words.len() > 1 && is_shared(&words[0]))).collect()
    }

    fn parse(mut stem: Vec<String>, has_shared_prefix: bool) -> Self {
        let word_count = stem.len();
        while stem.pop_if(|word| KEY_SUFFIXES.contains(&word.as_str())).is_some() {}
        if stem.len() > 1 && KEY_PREFIXES.contains(&stem[0].as_str()) {
            stem.remove(0);
        }
        let mut has_key_marker = stem.len() < word_count;
        if !has_key_marker && stem.len() > 1 {
            stem.pop_if(|word| ATTRIBUTE_SUFFIXES.contains(&word.as_str()));
        }
        if !has_key_marker && let Some(last) = stem.last_mut() {
            let without_marker = last.strip_suffix("ids").or(last.strip_suffix("id")).filter(|rest| rest.len() > 2);
            let is_ordinary_word =
                ["valid", "paid", "hybrid", "liquid", "solid"].iter().any(|word| last.ends_with(word));
            if let Some(replacement) = if last == "uid" { Some("user") } else { without_marker }
                && !is_ordinary_word
            {
                *last = replacement.to_owned();
                has_key_marker = true;
            }
        }
        let prefix_length = usize::from(has_shared_prefix && stem.len() > 1);
        Self { stem, prefix_length, has_key_marker }
    }

    /// The stem without the table's shared prefix.
    pub fn own_words(&self) -> &[String] {
        &self.stem[self.prefix_length..]
    }

    pub fn last_word(&self) -> &str {
        self.stem.last().map_or("", String::as_str)
    }
}

/// A table that some words may name.
#[derive(Debug, Clone, Copy)]
pub struct NameMatch {
    pub table: TableId,
    /// 100 for the table's full name.
    pub score: i32,
    /// The alias explains all of the words, not just some of them.
    pub is_whole: bool,
}

struct Alias {
    table: TableId,
    score: i32,
    /// The part of the table's name that the alias omits, without any shared prefix: `issue` for `status`.
    omitted: String,
}

/// The aliases of every table.
pub struct TableNames<'a> {
    schema: &'a Schema,
    /// By table.
    words: Vec<Vec<String>>,
    /// By table: how many leading words are a prefix that it shares with other tables, as `wp` or `auth`.
    prefix_lengths: Vec<usize>,
    aliases: HashMap<String, Vec<Alias>>,
}

impl<'a> TableNames<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        let words: Vec<Vec<String>> = schema.tables.iter().map(|table| split_words(&table.bare_name)).collect();
        let prefix_lengths = find_prefix_lengths(&words);
        let mut names = Self { schema, words, prefix_lengths, aliases: HashMap::default() };
        (0..schema.tables.len()).for_each(|table| names.add_name_aliases(table));
        (0..schema.tables.len()).for_each(|table| names.add_key_alias(table));
        names
    }

    pub fn get_words(&self, table: TableId) -> &[String] {
        &self.words[table]
    }

    /// The table's words without its shared prefix.
    pub fn get_own_words(&self, table: TableId) -> &[String] {
        &self.words[table][self.prefix_lengths[table]..]
    }

    fn add_alias(&mut self, alias: &str, table: TableId, score: i32, omitted: &str) {
        for form in list_singular_forms(alias) {
            self.aliases.entry(form).or_default().push(Alias { table, score, omitted: omitted.to_owned() });
        }
    }

    fn add_name_aliases(&mut self, table: TableId) {
        let words = self.words[table].clone();
        let prefix_length = self.prefix_lengths[table];
        // `user_roles` has a `role_id`, so it refers to roles and does not hold them.
        let definition = &self.schema.tables[table];
        let referred_names: Vec<Vec<String>> = (0..definition.columns.len())
            .filter(|&column| definition.primary_key != [column])
            .map(|column| ColumnName::parse(split_words(&definition.columns[column].name), false))
            .filter(|name| name.has_key_marker && name.stem.first().is_some_and(|word| word != "parent"))
            .map(|name| name.stem)
            .collect();
        let is_referred = |alias: &str| {
            list_singular_forms(alias).any(|form| {
                referred_names
                    .iter()
                    .any(|stem| stem.concat() == form || matches!(&stem[..], [word] if word.ends_with(&form)))
            })
        };
        for start in (0..words.len()).filter(|&start| start <= prefix_length || !is_referred(&words[start..].concat()))
        {
            let score = match start {
                0 => 100,
                _ if start <= prefix_length => 95,
                _ => 60,
            };
            self.add_alias(&words[start..].concat(), table, score, &words[prefix_length.min(start)..start].concat());
        }
        let Some((last, leading)) = words[prefix_length..].split_last() else { return };
        for (index, _) in last.char_indices().skip(3) {
            if last.len() - index >= MIN_INFIX_LENGTH && !is_referred(&last[index..]) {
                self.add_alias(&last[index..], table, 48, &(leading.concat() + &last[..index]));
            }
            // An abbreviation, as `repo` is of `repository`.
            if leading.is_empty() && last.len() - index >= 3 {
                let alias = Alias { table, score: 55, omitted: String::new() };
                self.aliases.entry(last[..index].to_owned()).or_default().push(alias);
            }
        }
    }

    /// A primary key named `rev_id` makes `rev` an alias of `revision`, unless that is the name of another table.
    fn add_key_alias(&mut self, id: TableId) {
        let table = &self.schema.tables[id];
        let [key] = table.primary_key[..] else { return };
        let name = ColumnName::parse(split_words(&table.columns[key].name), false);
        let alias = name.stem.concat();
        let is_taken = self.aliases.get(&alias).is_some_and(|known| known.iter().any(|alias| alias.score > 90));
        if name.has_key_marker && alias.len() > 2 && !is_taken && self.words[id].concat().contains(&alias) {
            self.add_alias(&alias, id, 75, "");
        }
    }

    /// Makes a class name in the table's own `type` column an alias: `IssuePriority` gives `priority`.
    pub fn add_class_alias(&mut self, table: TableId, class_name: &str) {
        let words = split_words(class_name);
        for start in 0..words.len() {
            self.add_alias(&words[start..].concat(), table, 44, &words[..start].concat());
        }
    }

    /// The tables that a column of `child` may refer to by its name, the best first.
    pub fn match_column(&self, child: TableId, name: &ColumnName) -> Vec<NameMatch> {
        let stem = &name.stem;
        let mut matches = Vec::new();
        for start in 0..stem.len() {
            let is_whole = start <= name.prefix_length;
            let penalty = if is_whole { start as i32 } else { 6 + 4 * start as i32 };
            // Two words that match part of a name say more than one that matches all of it.
            let first_new = matches.len();
            self.collect_matches(child, &stem[start..].concat(), penalty, is_whole, &mut matches);
            for found in matches[first_new..].iter_mut().filter(|_| stem.len() - start.max(name.prefix_length) >= 2) {
                found.score = found.score.max(90 - penalty);
            }
        }
        if name.has_key_marker && matches.is_empty() {
            // `issue_from_id`, `revision_created_id`
            for end in name.prefix_length + 1..stem.len() {
                self.collect_matches(child, &stem[name.prefix_length..end].concat(), 38, false, &mut matches);
            }
            // `relateduserid`
            let last = name.last_word();
            for (index, _) in last.char_indices().skip(3).filter(|(index, _)| last.len() - index >= MIN_INFIX_LENGTH) {
                self.collect_matches(child, &last[index..], 30, false, &mut matches);
            }
        }
        rank_matches(matches)
    }

    /// The tables that a class name in a row of `child`, such as `Blog::Entry`, may name, the best first.
    pub fn match_class(&self, child: TableId, class_name: &str) -> Vec<NameMatch> {
        let words = split_words(class_name);
        let mut matches = Vec::new();
        for start in 0..words.len() {
            self.collect_matches(child, &words[start..].concat(), 6 * start.min(2) as i32, start == 0, &mut matches);
        }
        rank_matches(matches)
    }

    fn collect_matches(&self, child: TableId, text: &str, penalty: i32, is_whole: bool, matches: &mut Vec<NameMatch>) {
        let child_name = self.get_own_words(child).concat();
        for alias in list_singular_forms(text).filter_map(|form| self.aliases.get(&form)).flatten() {
            // `issues.status_id` means `issue_statuses`.
            let is_implied = !alias.omitted.is_empty() && alias.table != child && child_name.contains(&alias.omitted);
            // Within one prefix, that is closer than an exact name under another prefix.
            let is_sibling =
                self.prefix_lengths[child] > 0 && self.words[child].first() == self.words[alias.table].first();
            let score = match (is_implied, is_sibling && alias.omitted.len() >= MIN_INFIX_LENGTH) {
                (true, true) => 93,
                (true, false) => alias.score + 20,
                (false, _) => alias.score,
            } - penalty;
            if score >= MIN_SCORE {
                let score = score + self.score_proximity(child, alias.table);
                matches.push(NameMatch { table: alias.table, score, is_whole });
            }
        }
    }

    /// A bonus for a parent with the child's own prefix, and a penalty for one in another namespace.
    pub fn score_proximity(&self, child: TableId, parent: TableId) -> i32 {
        let parent_prefix = &self.words[parent][..self.prefix_lengths[parent]];
        let shared_word_count = parent_prefix.iter().zip(&self.words[child]).take_while(|(a, b)| a == b).count();
        let is_other_namespace = self.schema.tables[child].namespace != self.schema.tables[parent].namespace;
        3 * shared_word_count as i32 - if is_other_namespace { 8 } else { 0 }
    }
}

/// Sorts by descending score, and keeps each table's best match.
pub fn rank_matches(mut matches: Vec<NameMatch>) -> Vec<NameMatch> {
    matches.sort_by_key(|found| (-found.score, found.table));
    let mut seen = HashSet::default();
    matches.retain(|found| seen.insert(found.table));
    matches
}

/// By table: the number of leading words that other tables share and that do not name a table themselves.
fn find_prefix_lengths(words: &[Vec<String>]) -> Vec<usize> {
    let distinct_names: HashSet<&[String]> = words.iter().map(Vec::as_slice).collect();
    let full_names: HashSet<String> =
        distinct_names.iter().flat_map(|name| list_singular_forms(&name.concat()).collect::<Vec<_>>()).collect();
    let mut prefix_counts = HashMap::<&[String], usize>::default();
    for name in &distinct_names {
        (1..name.len()).for_each(|length| *prefix_counts.entry(&name[..length]).or_default() += 1);
    }
    let is_prefix = |prefix: &[String]| {
        // Past the first word, only a site's number or a letter is a prefix: `wp_2_posts`, `llx_c_country`.
        let is_short = prefix.len() == 1 || prefix[prefix.len() - 1].len() <= 2;
        let is_generic = matches!(prefix, [word] if ["tbl", "tb", "t", "dim"].contains(&word.as_str()));
        is_generic || (is_short && prefix_counts[prefix] >= 2 && !full_names.contains(&prefix.concat()))
    };
    words.iter().map(|name| (1..name.len()).take_while(|&length| is_prefix(&name[..length])).count()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_split_and_inflected() {
        assert_eq!(split_words("SupportRepID"), ["support", "rep", "id"]);
        assert_eq!(split_words("Admin::HTMLPage_2"), ["admin", "html", "page", "2"]);
        assert!(is_one_of("categories", &["category"]) && is_one_of("people", &["person"]));
        assert!(is_one_of("staff", &["staff"]) && !is_one_of("users", &["use"]));
    }

    #[test]
    fn a_column_name_matches_the_table_that_it_spells() {
        let table_names =
            ["issues", "issue_statuses", "order_statuses", "ab_role", "ab_user_role", "ab_user", "Repository"];
        let build_table = |name: &str| Table { bare_name: name.into(), ..Table::default() };
        let schema = Schema { tables: table_names.map(build_table).into(), ..Schema::default() };
        let names = TableNames::new(&schema);
        let find_best = |column: &str| {
            let matches = names.match_column(0, &ColumnName::parse(split_words(column), false));
            matches.first().map(|found| table_names[found.table])
        };
        assert_eq!(find_best("status_id"), Some("issue_statuses"));
        assert_eq!(find_best("RoleID"), Some("ab_role"));
        assert_eq!(find_best("relateduserid"), Some("ab_user"));
        assert_eq!(find_best("fk_user"), Some("ab_user"));
        assert_eq!(find_best("issue_from_id"), Some("issues"));
        assert_eq!(find_best("repo_id"), Some("Repository"));
        assert_eq!(find_best("lock_version"), None);
    }
}
