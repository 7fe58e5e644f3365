//! The groups of flags that commands share. Each flag sets a key of the config.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use offcut::config::{Cycles, Diagnostic, MaskRule, Match, Others, Pattern, Rule, Size};
use offcut::config::{literal, parse_count, parse_percent};
use offcut::{Config, Error, Result};
use serde::de::{Deserialize, DeserializeOwned, IntoDeserializer, value};

use super::foreign::{LinksArgs, SecretsArgs};
use super::setup::{Edit, Flags};

/// `--from`, for commands that leave their source as it is.
#[derive(clap::Args, Default)]
pub struct FromArgs {
    /// The source: postgres://, mysql://, mariadb://, sqlite:PATH or a path
    #[arg(long, value_name = "URL", alias = "input-url")]
    from: Option<String>,
    /// Reach it through this jump host, with the system's ssh
    #[arg(long, value_name = "[USER@]HOST[:PORT]")]
    ssh: Option<String>,
}

impl FromArgs {
    pub fn is_given(&self) -> bool {
        self.from.is_some()
    }
}

impl Flags for FromArgs {
    fn apply(&self, edit: &mut Edit) -> Result<(), Diagnostic> {
        Ok(set_source(edit, "--from", self.from.as_deref(), self.ssh.clone())?)
    }

    fn describes_source(&self) -> bool {
        true
    }
}

/// `--db`, for commands that work on one database. It sets `from`.
#[derive(clap::Args, Default)]
pub struct DbArgs {
    /// The database: postgres://, mysql://, mariadb://, sqlite:PATH or a path
    #[arg(long, value_name = "URL", alias = "from")]
    pub db: Option<String>,
    /// Reach it through this jump host, with the system's ssh
    #[arg(long, value_name = "[USER@]HOST[:PORT]")]
    ssh: Option<String>,
}

impl Flags for DbArgs {
    fn apply(&self, edit: &mut Edit) -> Result<(), Diagnostic> {
        Ok(set_source(edit, "--db", self.db.as_deref(), self.ssh.clone())?)
    }

    fn describes_source(&self) -> bool {
        true
    }
}

fn set_source(edit: &mut Edit, flag: &'static str, url: Option<&str>, ssh: Option<String>) -> Result<()> {
    edit.set("ssh", "--ssh", ssh, |config, ssh| config.ssh = Some(ssh));
    edit.set("from", flag, url, |config, url| config.from = Some(literal(url)));
    match edit.config.from {
        Some(_) => Ok(()),
        None => Err(Error::usage("no database to read").with_hint(format!("give {flag} URL, or `from` in the config"))),
    }
}

/// For commands that write no destination, so that a variable in the config's `to` need not be set.
pub struct NoDestination;

impl Flags for NoDestination {
    fn apply(&self, edit: &mut Edit) -> Result<(), Diagnostic> {
        edit.config.to.clear();
        Ok(())
    }
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "What to keep")]
pub struct KeepArgs {
    /// Grow the subset from this table's rows; replaces the config's targets
    #[arg(long, short, value_name = "TABLE")]
    table: Option<String>,
    /// Only the target's rows that pass this SQL
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    condition: Option<String>,
    /// About this share of the target's rows, from 0 to 100
    #[arg(long, value_name = "P", value_parser = parse_percent, conflicts_with = "rows", allow_negative_numbers = true)]
    percent: Option<f64>,
    /// Take exactly that share, rounded up
    #[arg(long)]
    exact: bool,
    /// This many of the target's rows
    #[arg(long, value_name = "N", value_parser = parse_count, allow_negative_numbers = true)]
    rows: Option<u64>,
    /// Which of those rows come first, as in "placed_at desc"
    #[arg(long, value_name = "SQL")]
    order_by: Option<String>,
    /// The size of the result, as in 10% or 500MB
    #[arg(long, value_name = "SIZE")]
    size: Option<Size>,
    #[command(flatten)]
    runnable: RunnableArgs,
    /// No row of TABLE that fails SQL leaves the source; adds to the config's filters, and may repeat
    #[arg(long, value_name = "TABLE=SQL", value_parser = pair)]
    filter: Vec<(String, String)>,
    /// Keep every row of this table or glob; may repeat
    #[arg(long, value_name = "TABLE")]
    whole: Vec<String>,
    /// Create this table or glob with no rows; may repeat
    #[arg(long, value_name = "TABLE")]
    empty: Vec<String>,
    /// Leave this table or glob out; may repeat
    #[arg(long, value_name = "TABLE")]
    drop: Vec<String>,
    /// What the tables out of the subset keep
    #[arg(long, value_name = "MODE", value_parser = choice::<Others>(&["empty", "related", "disconnected"]))]
    others: Option<Others>,
    /// Whether a row needs one gathered parent, or all of them
    #[arg(long = "match", value_name = "MODE", value_parser = choice::<Match>(&["any", "all"]))]
    matching: Option<Match>,
    /// Whether links on a cycle hold on to their parents
    #[arg(long, value_name = "MODE", value_parser = choice::<Cycles>(&["keep", "break", "refuse"]))]
    cycles: Option<Cycles>,
    /// Changes which rows samples take [default: 0]
    #[arg(long, allow_negative_numbers = true, conflicts_with_all = ["run_secret", "instance_secret"])]
    seed: Option<String>,
    /// Go on even if the targets or the filters keep no row, or a shrink would empty a table
    #[arg(long)]
    allow_empty: bool,
    /// Stop before writing if the subset has more rows than this
    #[arg(long, value_name = "N", value_parser = parse_count)]
    max_rows: Option<u64>,
    /// Mask a column, as in users.email=email, or with `auto` all that look personal; adds, and may repeat
    #[arg(long, value_name = "auto|COLUMN=MASK", value_parser = mask)]
    mask: Vec<Option<MaskRule>>,
    /// The most rows that any one table gets by gathering or by being whole
    #[arg(long, value_name = "N", value_parser = parse_count)]
    table_limit: Option<u64>,
    #[command(flatten)]
    secrets: SecretsArgs,
}

impl Flags for KeepArgs {
    fn apply(&self, edit: &mut Edit) -> Result<(), Diagnostic> {
        // It only said that a full copy was meant, and these flags say otherwise.
        let narrows = self.table.is_some() || !self.filter.is_empty();
        edit.config.size.take_if(|size| narrows && *size == Size::Percent(100.0));
        self.apply_target(edit)?;
        for (table, condition) in &self.filter {
            edit.blame(format!("filters[{}]", edit.config.filters.len()), "--filter");
            edit.config
                .filters
                .push(Rule { condition: Some(condition.clone()), ..Rule::new(Pattern::from_name(table)) });
        }
        let patterns =
            |names: &[String]| given(names).map(|names| names.iter().map(|name| Pattern::from_name(name)).collect());
        edit.set("whole", "--whole", patterns(&self.whole), |config, tables| config.whole = tables);
        edit.set("empty", "--empty", patterns(&self.empty), |config, tables| config.empty = tables);
        edit.set("drop", "--drop", patterns(&self.drop), |config, tables| config.drop = tables);
        edit.set("size", "--size", self.size, |config, size| config.size = Some(size));
        edit.set("others", "--others", self.others, |config, others| config.others = Some(others));
        edit.set("match", "--match", self.matching, |config, matching| config.matching = matching);
        edit.set("cycles", "--cycles", self.cycles, |config, cycles| config.cycles = cycles);
        edit.set("seed", "--seed", self.seed.as_deref(), |config, seed| config.seed = Some(literal(seed)));
        edit.set("max_rows", "--max-rows", self.max_rows, |config, rows| config.max_rows = Some(rows));
        edit.set("table_limit", "--table-limit", self.table_limit, |config, rows| config.table_limit = Some(rows));
        self.runnable.apply(edit)?;
        self.secrets.apply(edit)?;
        edit.config.allow_empty |= self.allow_empty;
        for rule in &self.mask {
            edit.blame(
                if rule.is_some() { format!("masks[{}]", edit.config.masks.len()) } else { "auto_mask".into() },
                "--mask",
            );
            edit.config.auto_mask |= rule.is_none();
            edit.config.masks.extend(rule.clone());
        }

        let Config { targets, filters, size, empty, drop, table_limit, .. } = &edit.config;
        let told = !(targets.is_empty() && filters.is_empty() && size.is_none() && empty.is_empty() && drop.is_empty());
        if told || table_limit.is_some() || edit.from_file {
            return Ok(());
        }
        Err(Error::usage("nothing says what to keep")
            .with_hint("give --table TABLE --percent P, --filter TABLE=SQL, --size 10%, or a config with -c FILE")
            .into())
    }
}

impl KeepArgs {
    /// `--table` replaces the config's targets. Without it, the other flags change the config's only target.
    fn apply_target(&self, edit: &mut Edit) -> Result<()> {
        let target = self.table.as_deref().map(|table| Rule::new(Pattern::from_name(table)));
        edit.set("targets", "--table", target, |config, target| config.targets = vec![target]);
        let flags = [
            ("where", "--where", self.condition.is_some()),
            ("percent", "--percent", self.percent.is_some()),
            ("exact", "--exact", self.exact),
            ("rows", "--rows", self.rows.is_some()),
            ("order_by", "--order-by", self.order_by.is_some()),
        ];
        for (key, flag, _) in flags.into_iter().filter(|(_, _, given)| *given) {
            if edit.config.targets.len() != 1 {
                let hint = if key == "percent" { "or give --size P% for a share of the whole database" } else { "" };
                let hint = format!("name the table with --table {hint}");
                return Err(Error::usage(format!("{flag} needs one target table")).with_hint(hint.trim_end()));
            }
            edit.blame(format!("targets[0].{key}"), flag);
        }
        let [target] = edit.config.targets.as_mut_slice() else { return Ok(()) };
        if self.percent.is_some() {
            (target.percent, target.rows, target.order_by) = (self.percent, None, None);
        } else if self.rows.is_some() {
            (target.rows, target.percent, target.exact) = (self.rows, None, false);
        }
        target.condition = self.condition.clone().or(target.condition.take());
        target.order_by = self.order_by.clone().or(target.order_by.take());
        target.exact |= self.exact;
        Ok(())
    }
}

#[derive(clap::Args, Default)]
pub struct RunnableArgs {
    /// Also keep what the application needs in order to run [default where --size chooses the targets]
    #[arg(long, overrides_with = "no_runnable", help_heading = "What to keep")]
    runnable: bool,
    /// Keep only what the targets lead to
    #[arg(long, help_heading = "What to keep")]
    no_runnable: bool,
}

impl Flags for RunnableArgs {
    fn apply(&self, edit: &mut Edit) -> Result<(), Diagnostic> {
        let runnable = (self.runnable || self.no_runnable).then_some(self.runnable);
        edit.set("runnable", "--runnable", runnable, |config, runnable| config.runnable = Some(runnable));
        Ok(())
    }
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Reading")]
pub struct ReadArgs {
    /// Fill :'NAME' in the config's SQL with VALUE, as a quoted literal; may repeat
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
    /// How many tables are worked on at once, at most 256 [default: the number of cores, from 3 to 8]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// Stop with an error once this much memory is in use, as in 2GB [default: 90% of what is free]
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<Size>,
    /// The longest that another session may wait for this job's locks on the source [default: 5]
    #[arg(long, value_name = "SECONDS")]
    max_blocking_seconds: Option<u32>,
    /// Go on with just the rows and the parent tables that this login can see
    #[arg(long)]
    visible_rows_only: bool,
    /// Follow only the links that the database or the config declares
    #[arg(long)]
    no_infer_links: bool,
    /// Also use this profile of a framework's tables; `none` turns off the built-in ones; may repeat
    #[arg(long, value_name = "FILE|none")]
    profile: Vec<String>,
    #[command(flatten)]
    links: LinksArgs,
}

impl Flags for ReadArgs {
    fn apply(&self, edit: &mut Edit) -> Result<(), Diagnostic> {
        for (name, value) in &self.set {
            edit.config.set.insert(name.clone(), value.clone());
            edit.blame(format!("set.{name}"), "--set");
        }
        edit.set("jobs", "--jobs", self.jobs, |config, jobs| config.jobs = Some(jobs.into()));
        edit.set("memory_limit", "--memory-limit", self.memory_limit, |config, size| config.memory_limit = Some(size));
        edit.set("max_blocking_seconds", "--max-blocking-seconds", self.max_blocking_seconds, |config, seconds| {
            config.max_blocking_seconds = Some(seconds);
        });
        edit.config.visible_rows_only |= self.visible_rows_only;
        if self.no_infer_links {
            edit.config.infer_links = Some(false);
        }
        for path in &self.profile {
            edit.blame(format!("profile[{}]", edit.config.profile.len()), "--profile");
            edit.config.profile.push(path.clone());
        }
        self.links.apply(edit)
    }

    fn describes_source(&self) -> bool {
        true
    }
}

pub fn given<T>(values: &[T]) -> Option<&[T]> {
    Some(values).filter(|values| !values.is_empty())
}

/// One of a config key's choices, by the name that it has there.
pub fn choice<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    names: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names)
        .try_map(|name| T::deserialize(IntoDeserializer::<value::Error>::into_deserializer(name)))
}

/// A rule, or `None` for `auto`.
fn mask(text: &str) -> Result<Option<MaskRule>, String> {
    if text.trim().eq_ignore_ascii_case("auto") {
        return Ok(None);
    }
    let (name, with) = pair(text).map_err(|_| "expected `auto`, or a column and a mask, as in users.email=email")?;
    let with = IntoDeserializer::<value::Error>::into_deserializer(with.trim().to_ascii_lowercase());
    let with = Deserialize::deserialize(with).map_err(|error| error.to_string().replace("variant", "mask"))?;
    let mut quoted = false;
    let split = name.rsplit_once(|character| {
        quoted ^= character == '"';
        character == '.' && !quoted
    });
    let (table, column) = split.map_or((None, &*name), |(table, column)| (Some(table.to_owned()), column));
    Ok(Some(MaskRule::new(table, column.to_owned(), with)))
}

/// Splits at the first `=` outside double quotes.
fn pair(text: &str) -> Result<(String, String), &'static str> {
    let mut quoted = false;
    let split = text.split_once(|character| {
        quoted ^= character == '"';
        character == '=' && !quoted
    });
    let split = split.filter(|(name, _)| !name.trim().is_empty());
    split.map(|(name, value)| (name.trim().to_owned(), value.to_owned())).ok_or("expected a name, then `=`")
}
