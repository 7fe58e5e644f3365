//! The manual's commands and configs, taken from its pages and run. `src/cli/reference.rs` checks its tables.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;
use tempfile::TempDir;

use crate::support::{Db, Engine, entries, offcut, shop, succeed};

on_every_engine!(the_recipes_do_what_they_say, the_readmes_commands_work);

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn page(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn pages() -> Vec<PathBuf> {
    let folders = [root().to_owned(), root().join("docs")];
    let files = folders.iter().flat_map(|folder| folder.read_dir().unwrap()).map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension() == Some("md".as_ref())).collect()
}

/// The code blocks in one language.
fn blocks<'a>(text: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    text.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// A shell in which `offcut` is the binary under test.
fn shell(script: &str, folder: &Path) -> Command {
    assert!(!script.contains("://"), "a test reaches only its own servers:\n{script}");
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("offcut() {{ '{}' \"$@\"; }}\n{script}", env!("CARGO_BIN_EXE_offcut"))]);
    shell.envs(offcut("run").command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.current_dir(folder);
    shell
}

/// Customer `n` is of tenant `n % 3 + 1`, and has three orders. Every twentieth was referred by another tenant's.
fn tenants_shop(engine: Engine) -> Db {
    let rows = |table: &str, count: u32, row: &dyn Fn(u32) -> String| {
        let rows: Vec<String> = (1..=count).map(|n| format!("({n}, {})", row(n))).collect();
        format!("INSERT INTO {table} VALUES {};", rows.join(", "))
    };
    let referrer = |n: u32| if n.is_multiple_of(20) { (n - 1).to_string() } else { "NULL".into() };
    let statements = [
        "CREATE TABLE tenants (id int PRIMARY KEY, name varchar(40));
         CREATE TABLE customers (id int PRIMARY KEY, tenant_id int NOT NULL, referred_by int, name varchar(40),
             email varchar(60) UNIQUE, phone varchar(20),
             FOREIGN KEY (tenant_id) REFERENCES tenants (id), FOREIGN KEY (referred_by) REFERENCES customers (id));
         CREATE TABLE products (id int PRIMARY KEY, title varchar(40));
         CREATE TABLE orders (id int PRIMARY KEY, customer_id int NOT NULL, product_id int NOT NULL, quantity int,
             note varchar(60),
             FOREIGN KEY (customer_id) REFERENCES customers (id), FOREIGN KEY (product_id) REFERENCES products (id));
         CREATE TABLE sessions (id int PRIMARY KEY, customer_id int, FOREIGN KEY (customer_id) REFERENCES customers (id));
         CREATE TABLE audit_log (id int PRIMARY KEY, tenant_id int);"
            .to_owned(),
        rows("tenants", 3, &|n| format!("'Firm {n}'")),
        rows("customers", 300, &|n| {
            format!("{}, {}, 'Private {n}', 'private{n}@corp.test', '+1 202 555 0{n:03}'", n % 3 + 1, referrer(n))
        }),
        rows("products", 20, &|n| format!("'Product {n}'")),
        rows("orders", 900, &|n| format!("{}, {}, 1, 'private note'", n % 300 + 1, n % 20 + 1)),
        rows("sessions", 50, &|n| n.to_string()),
        rows("audit_log", 30, &|n| (n % 3 + 1).to_string()),
    ];
    Db::with(engine, &statements.concat())
}

/// Follows a recipe to a new database, and to one where an earlier recipe has been.
fn follow(recipe: &str, source: &Db) -> (Db, TempDir) {
    let used = follow_to(recipe, source, Db::with(source.engine, "CREATE TABLE products (id int)"));
    if recipe.contains("$DEV_URL") {
        assert_eq!(follow_to(recipe, source, Db::absent(source.engine)).0.counts(), used.0.counts());
    }
    used
}

/// Saves a recipe's configs under the names in their first lines, and runs its commands.
fn follow_to(recipe: &str, source: &Db, copy: Db) -> (Db, TempDir) {
    let folder = TempDir::new().unwrap();
    for config in blocks(recipe, "yaml") {
        fs::write(folder.path().join(config.lines().next().unwrap().trim_start_matches("# ")), config).unwrap();
    }
    copy.disconnect();
    let mut shell = shell(&blocks(recipe, "sh").collect::<String>(), folder.path());
    succeed(shell.env("PROD_URL", source.reader_url()).env("DEV_URL", copy.url()).env("OFFCUT_SECRET", "a secret"));
    (copy, folder)
}

fn the_recipes_do_what_they_say(engine: Engine) {
    let (source, text) = (tenants_shop(engine), page("docs/recipes.md"));
    let recipes: [&str; 6] = text.split("\n## ").skip(1).collect::<Vec<_>>().try_into().unwrap();
    let [laptop, bug, staging, fixture, tenant, training] = recipes.map(|recipe| follow(recipe, &source));
    let total = |db: &Db| db.counts().into_values().sum::<u64>();
    for (copy, _) in [&laptop, &bug, &staging] {
        assert_eq!(copy.count("customers WHERE email LIKE 'private%' OR name LIKE 'Private%'"), 0);
    }
    assert!(total(&laptop.0).abs_diff(total(&source) / 10) < 20, "{:?}", laptop.0.counts());

    assert_eq!((bug.0.lines("SELECT id FROM customers"), bug.0.count("orders")), (vec!["42".to_owned()], 3));
    assert_eq!(entries(bug.1.path()), ["bug.sql.gz"]);

    assert_eq!(
        ["products", "sessions", "orders WHERE note LIKE 'private%'"].map(|rows| staging.0.count(rows)),
        [20, 0, 0]
    );
    let customers = |db: &Db| db.lines("SELECT * FROM customers ORDER BY id");
    assert_eq!(customers(&follow(recipes[2], &source).0), customers(&staging.0));

    let dump = |folder: &TempDir| fs::read_to_string(folder.path().join("fixture.sql")).unwrap();
    let loaded = Db::new(engine);
    loaded.load(dump(&fixture.1));
    assert_eq!(["customers", "orders"].map(|table| loaded.count(table)), [10, 20]);
    assert!(!dump(&fixture.1).to_lowercase().contains("private"));
    assert_eq!(dump(&follow(recipes[3], &source).1), dump(&fixture.1));

    for table in ["customers", "audit_log"] {
        assert_eq!(tenant.0.lines(&format!("SELECT DISTINCT tenant_id FROM {table}")), ["2"]);
        assert_eq!(tenant.0.count(table), source.count(table) / 3);
    }
    assert!(tenant.1.path().join("export/manifest.json").exists());

    let size = |folder: &str| {
        let file = format!("{folder}/{}.parquet", engine.reported("customers"));
        training.1.path().join(file).metadata().unwrap().len()
    };
    assert!(size("sample") < size("larger"));
}

fn the_readmes_commands_work(engine: Engine) {
    let (source, readme) = (tenants_shop(engine), page("README.md"));
    let in_table = Regex::new(r"(?m)\| `(offcut .*(?:SOURCE|COPY).*)` \|$").unwrap();
    let commands: Vec<String> = in_table.captures_iter(&readme).map(|found| found[1].to_owned()).collect();
    assert!(commands.len() >= 7, "{commands:?}");
    for command in commands {
        let (command, copy) = match command.contains(" shrink ") {
            true => (command + " --yes", tenants_shop(engine)),
            false => (command, Db::absent(engine)),
        };
        copy.disconnect();
        let (script, folder) = (command.replace("SOURCE", "$SOURCE").replace("COPY", "$COPY"), TempDir::new().unwrap());
        succeed(shell(&script, folder.path()).env("SOURCE", source.reader_url()).env("COPY", copy.url()));
    }
}

#[test]
fn the_output_that_is_shown_is_real() {
    let printed = offcut("demo").args(["--dir", "demo"]).succeeds().stdout;
    for path in ["README.md", "docs/commands.md"] {
        let text = page(path);
        for line in blocks(&text, "").next().unwrap().lines() {
            assert!(printed.lines().any(|real| real == line), "{path} has `{line}`, but the demo prints:\n{printed}");
        }
    }
    let (source, sizing) = (shop(Engine::Sqlite), page("docs/sizing.md"));
    let folder = source.path().with_file_name("");
    fs::copy(source.path(), folder.join("shop.db")).unwrap();
    for exchange in blocks(&sizing, "console").next().unwrap().split("$ ").skip(1) {
        let (command, shown) = exchange.split_once('\n').unwrap();
        assert_eq!(succeed(&mut shell(command, &folder)).trim(), shown.trim());
    }
}

#[test]
fn every_config_parses() {
    for path in pages() {
        for config in blocks(&page(&path), "yaml") {
            offcut::Config::parse(config).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        }
    }
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for path in pages() {
        let name = path.strip_prefix(root()).unwrap().display().to_string();
        assert!(
            !name.starts_with("docs") || page("README.md").contains(&format!("({name})")),
            "README.md lacks {name}"
        );
        for found in link.captures_iter(&page(&path)) {
            let target = if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            let has = |wanted: &str| page(&target).lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            assert!(target.exists() && found.get(2).is_none_or(|wanted| has(wanted.as_str())), "{name}: {}", &found[0]);
        }
    }
}
