//! The commit: staged tables take the places of the destination's.
//!
//! MySQL cannot roll back a change of schema, but one RENAME TABLE is atomic. So the staged tables are complete
//! before it, with keys and triggers, which go by a twin's name wherever the old tables hold their own:
//!
//! ```text
//! before:  _offcut_new_1 (rows, keys, triggers)    orders (old)
//! RENAME:  orders                                  _offcut_old_1
//! then:    views, routines and hooks, which need the real names; if one fails, all is renamed back
//! last:    the old tables are dropped, and the twins take their names
//! ```
//!
//! All of it from the RENAME on is sent as one packet, which the server runs to its end even if the client is killed.

use std::sync::Arc;

use super::connect::{Server, WRITING};
use super::definition::alter;
use super::grants::Grant;
use super::objects::{self, Object};
use super::staging::{self, renaming};
use super::steps::{Step, assertion, create, run, step};
use super::survey::{Named, Survey, Target};
use super::text::{literal, qualified, quote};
use super::time_zones::TimeZonePlans;
use super::wire::{Connection, is_refusal};
use crate::error::{Doing, Error, Result};

pub struct Swap<'a> {
    pub server: &'a Arc<Server>,
    pub survey: &'a Survey,
    /// Whether the old tables' rows live on in the new ones, so that no write to them may be lost.
    pub keeps_rows: bool,
    /// Whether their definitions do, so that no change to those may be lost.
    pub keeps_schema: bool,
}

impl Swap<'_> {
    fn old_tables(&self) -> impl Iterator<Item = &Target> + Clone {
        self.survey.each_target().filter(|target| target.old.is_some())
    }

    /// Whatever is dropped, or has the name of a new table or view: its kind, its database and its name.
    fn displaced(&self) -> Vec<(&'static str, &str, &str)> {
        let tables = self.survey.each_target().map(|target| (&target.design.database, &target.design.name));
        let views =
            self.survey.objects.iter().filter(|object| object.is("VIEW")).map(|view| (&view.database, &view.name));
        let kind = |database, name| match self.survey.theirs.table_named(database, name) {
            Some(_) => Some("TABLE"),
            None => self.survey.namesake("VIEW", database, name).map(|_| "VIEW"),
        };
        let dropped = self.survey.dropped.iter().map(|&id| &self.survey.theirs.schema.tables[id]);
        tables
            .chain(views)
            .chain(dropped.map(|table| (&table.namespace, &table.bare_name)))
            .filter_map(|(database, name)| Some((kind(database, name)?, &**database, &**name)))
            .collect()
    }

    /// Each rename of the swap, from and to.
    fn moves(&self) -> Vec<[String; 2]> {
        let retire = |(_, database, name)| [qualified(database, name), qualified(database, &staging::retired(name))];
        let new = self.survey.each_target().map(|target| [target.staged(), target.own()]);
        self.displaced().into_iter().map(retire).chain(new).collect()
    }

    /// Whether writers are kept out by a lock, or else by fences. With GTIDs, MySQL refuses to lock tables that have
    /// transactions together with those that do not, and a lock on a table takes in all that its triggers use.
    fn can_lock(&self) -> bool {
        let is_innodb = |target: &Target| target.design.definition.engine() == "InnoDB";
        let mut targets = self.survey.each_target();
        let is_mixed = targets.clone().any(is_innodb) && !targets.clone().all(is_innodb);
        !self.server.facts().enforces_gtids || !is_mixed && targets.all(|target| target.design.triggers.is_empty())
    }

    /// Adds the foreign keys: to the staged tables, or else after the swap, once the old tables are [stripped](Self::strip).
    ///
    /// A key must name a parent that exists. MySQL 8 may leave one unguarded that a rename brings later.
    pub fn add_keys(&self, staged: bool) -> Vec<Step> {
        let add = |target: &Target| {
            let clauses = target.design.definition.foreign_keys.iter().map(|key| {
                let parent = self.survey.target_named(&key.parent_database, &key.parent).filter(|_| staged);
                let name =
                    if staged { self.survey.staged_name(target, Named::Key, &key.name) } else { key.name.clone() };
                key.add(&name, &parent.map_or_else(|| qualified(&key.parent_database, &key.parent), Target::staged))
            });
            let table = if staged { target.staged() } else { target.own() };
            step(format!("adding the foreign keys of {}", target.design.name), alter(&table, clauses))
        };
        self.survey.each_target().map(add).collect()
    }

    /// As [`add_keys`](Self::add_keys).
    pub fn add_triggers(&self, staged: bool) -> Vec<Step> {
        let add = |target: &Target, trigger: &Object| {
            let (name, table) =
                (self.survey.staged_name(target, Named::Trigger, &trigger.name), staging::staged(&target.design.name));
            step(
                format!("creating {}", trigger.label()),
                create(&if staged { trigger.moved(&name, &table) } else { trigger.clone() }),
            )
        };
        self.survey
            .each_target()
            .flat_map(|target| target.design.triggers.iter().map(move |trigger| add(target, trigger)))
            .collect()
    }

    /// Takes the keys and triggers off the retired tables, to free their names while the swap can still be undone.
    pub fn strip(&self) -> Step {
        let mut statements = Vec::new();
        for (target, old) in self.old_tables().filter_map(|target| Some((target, target.old.as_ref()?.table))) {
            let retired = staging::retired(&target.design.name);
            let keys = self.survey.theirs.definitions[old].foreign_keys.iter().map(|key| {
                let name = self
                    .survey
                    .generated(target, Named::Key, &key.name)
                    .map_or(key.name.clone(), |end| retired.clone() + end);
                format!("DROP FOREIGN KEY {}", quote(&name))
            });
            statements.extend(alter(&qualified(&target.design.database, &retired), keys));
            statements.extend(self.survey.triggers_of(old).map(Object::drop));
        }
        step("setting the old tables aside", statements)
    }

    /// Keeps writers from the old tables until the swap. `read` are other tables and aliases that the session will use.
    pub fn lock(&self, read: impl IntoIterator<Item = String>) -> Step {
        if !self.can_lock() {
            return self.fences();
        }
        // MySQL renames only what it has locked.
        let written: Vec<String> = self.moves().into_iter().map(|[from, _]| from).collect();
        let created: Vec<String> =
            self.survey.each_target().filter(|target| target.old.is_none()).map(Target::own).collect();
        let is_other = |table: &String| !written.contains(table) && !created.iter().any(|own| table.starts_with(own));
        let read: std::collections::BTreeSet<String> = read.into_iter().filter(is_other).collect();
        let locks = written
            .iter()
            .map(|table| format!("{table} WRITE"))
            .chain(read.iter().map(|table| format!("{table} READ")));
        step("locking the tables", [format!("LOCK TABLES {}", locks.collect::<Vec<_>>().join(", "))])
    }

    /// Has writes to the old tables fail rather than be lost.
    fn fences(&self) -> Step {
        let fences = |target: &Target| staging::fences(self.server, &target.design.database, &target.design.name);
        step("keeping writers out", self.old_tables().flat_map(fences))
    }

    /// The statements that keep writers from a new table while its triggers are replaced, and those that let them in.
    fn shutters(&self, database: &str, table: &str) -> [Vec<String>; 2] {
        if self.can_lock() {
            return [vec![format!("LOCK TABLES {} WRITE", qualified(database, table))], vec!["UNLOCK TABLES".into()]];
        }
        [staging::fences(self.server, database, table).into(), staging::unfence(database, table).into()]
    }

    /// Waits for the transactions that would hold up the swap, while the job can still be stopped. Where the new
    /// tables have the old ones' definitions, fails if those have changed since.
    pub fn prepare(&self, connection: &mut Connection) -> Result<()> {
        let locks: Vec<String> = self.old_tables().map(|target| format!("{} WRITE", target.own())).collect();
        if !locks.is_empty() && !self.keeps_rows {
            match connection.execute(format!("LOCK TABLES {}; UNLOCK TABLES", locks.join(", "))) {
                // The login may lack the right, or the server refuse the mix of engines. Then the swap itself waits.
                Err(error) if is_refusal(&error) => {}
                waited => waited.doing(|| "waiting for the tables")?,
            }
        }
        if locks.is_empty() || !self.keeps_schema {
            return Ok(());
        }
        connection.execute(format!("SET @offcut_outline = {}", self.outline(str::to_owned)))?;
        self.survey
            .theirs
            .refuse_altered(connection, self.old_tables().filter_map(|target| Some(target.old.as_ref()?.table)))
    }

    /// SQL for a checksum of the old tables' columns and indexes, while they go by these names.
    fn outline(&self, name: fn(&str) -> String) -> String {
        let sums = self.survey.theirs.databases.iter().flat_map(|database| {
            let own = self.old_tables().filter(|target| target.design.database == *database);
            let names: String = own.map(|target| format!(", {}", literal(name(&target.design.name)))).collect();
            let of_ours = format!("WHERE table_schema = {} AND table_name IN (''{names})", literal(database));
            [
                ("CRC32(column_name) * ordinal_position + CRC32(column_type) + CRC32(is_nullable)", "columns"),
                ("CRC32(column_name) * seq_in_index + non_unique", "statistics"),
            ]
            .map(|(each, view)| format!("(SELECT COALESCE(SUM({each}), 0) FROM information_schema.{view} {of_ours})"))
        });
        sums.collect::<Vec<_>>().join(" + ")
    }

    /// The moment of the commit. With `keeps_rows`, the session holds the [lock](Self::lock).
    pub fn rename(&self) -> Vec<Step> {
        let rename = step("putting the new tables in place", renaming(self.moves()));
        let unlock = step("unlocking", ["UNLOCK TABLES".to_owned()]);
        // MariaDB does not rename under a lock, and the writers that were waiting for it go first.
        let mut steps = if self.server.facts().mariadb && self.keeps_rows {
            vec![self.fences(), unlock, rename]
        } else {
            vec![rename, unlock]
        };
        if self.keeps_schema && self.old_tables().next().is_some() {
            // So does any DDL since `prepare`.
            let check = assertion(&format!("{} <> @offcut_outline", self.outline(staging::retired)));
            let error = Error::failed("a table was altered during the run").with_hint("nothing was changed; run again");
            steps.push(step("checking that no table was altered", [check]).meaning(error));
        }
        steps
    }

    /// Routines, views and events, and then grants.
    pub fn objects(&self, grants: &[Grant]) -> Vec<Step> {
        let replace = |object: &Object| {
            let old = self.survey.namesake(&object.kind, &object.database, &object.name).filter(|_| !object.is("VIEW"));
            let label = format!("creating {}", object.label());
            if self.server.facts().mariadb && (object.is("PROCEDURE") || object.is("FUNCTION")) && old.is_some() {
                // Unlike DROP, this keeps the routine's grants.
                let mut replacement = object.clone();
                replacement.sql = object.sql.replacen("CREATE", "CREATE OR REPLACE", 1);
                return step(label, create(&replacement));
            }
            step(label, old.map(Object::drop).into_iter().chain(create(object)))
        };
        let grant = |grant: &Grant| {
            step(format!("running {}", grant.sql()), [format!("USE {}", quote(&grant.database)), grant.sql()])
        };
        let kept_grants = step("keeping the grants on routines", self.survey.routine_grants.clone());
        self.survey.objects.iter().map(replace).chain([kept_grants]).chain(grants.iter().map(grant)).collect()
    }

    /// After this, the swap cannot be undone.
    pub fn drop_old(&self) -> Step {
        let displaced = self.displaced();
        let drop = |wanted: &str| {
            let of_kind = displaced.iter().filter(|(kind, ..)| *kind == wanted);
            let names: Vec<String> =
                of_kind.map(|(_, database, name)| qualified(database, &staging::retired(name))).collect();
            (!names.is_empty()).then(|| format!("DROP {wanted} IF EXISTS {}", names.join(", ")))
        };
        let reattach =
            staging::reattach(self.old_tables().map(|target| (&*target.design.database, &*target.design.name)));
        step("dropping the old tables", [drop("TABLE"), drop("VIEW"), reattach].into_iter().flatten())
    }

    /// Gives the twins of some kinds their own names. No write sees a table without its key or its trigger.
    pub fn untwin(&self, kinds: &[Named], time_zones: &TimeZonePlans) -> Vec<Step> {
        let one = |(table, target): (usize, &Target)| {
            let twin = |kind, name: &str| self.survey.twin(target, kind, name).filter(|_| kinds.contains(&kind));
            let (definition, mut clauses, mut statements) = (&target.design.definition, Vec::new(), Vec::new());
            for (key, twin) in
                definition.foreign_keys.iter().filter_map(|key| Some((key, twin(Named::Key, &key.name)?)))
            {
                clauses.extend([
                    format!("DROP FOREIGN KEY {}", quote(&twin)),
                    key.add(&key.name, &qualified(&key.parent_database, &key.parent)),
                ]);
            }
            for (check, twin) in
                definition.checks.iter().filter_map(|check| Some((check, twin(Named::Check, &check.name)?)))
            {
                // Adding a CHECK rebuilds the table, which would recompute its generated columns in UTC.
                if time_zones.get(&table).is_some_and(|plan| plan.zone.is_some()) {
                    let table_name = &target.design.name;
                    self.server.context.note(format!("the CHECK {} of {table_name} is named {twin}", check.name));
                    continue;
                }
                clauses.extend([
                    format!("DROP CHECK {}", quote(&twin)),
                    format!("ADD CONSTRAINT {} {}", quote(&check.name), check.sql),
                ]);
            }
            statements.extend(alter(&target.own(), clauses));
            // All are made again, to keep their order. MariaDB has also respelled them in the rename.
            let respelled = self.server.facts().mariadb && kinds.contains(&Named::Trigger);
            let triggers = &target.design.triggers;
            if triggers.iter().any(|trigger| respelled || twin(Named::Trigger, &trigger.name).is_some()) {
                let [close, open] = self.shutters(&target.design.database, &target.design.name);
                statements.extend(close);
                let staged = |trigger: &Object| {
                    trigger.moved(&self.survey.staged_name(target, Named::Trigger, &trigger.name), &trigger.table)
                };
                statements.extend(triggers.iter().map(|trigger| staged(trigger).drop()));
                statements.extend(triggers.iter().flat_map(create));
                statements.extend(open);
            }
            step(format!("naming the keys and triggers of {}", target.design.name), statements)
        };
        let targets = self.survey.targets.iter().enumerate();
        targets.filter_map(|(table, target)| Some((table, target.as_ref()?))).map(one).collect()
    }

    /// After a commit that failed, puts the old tables and objects back. Returns false if it is too late for that.
    pub fn undo(&self, connection: &mut Connection) -> Result<bool> {
        connection.execute(format!("UNLOCK TABLES; {WRITING}"))?;
        let mut present = std::collections::HashSet::new();
        for database in &self.survey.theirs.databases {
            present.extend(staging::relations(connection, database)?.iter().map(|[name, _]| qualified(database, name)));
        }
        let swapped = !self.survey.each_target().any(|target| present.contains(&target.staged()));
        let is_retired =
            |(_, database, name): &(_, &str, &str)| present.contains(&qualified(database, &staging::retired(name)));
        if swapped && !self.displaced().iter().all(is_retired) {
            return Ok(false);
        }
        let staged: Vec<String> = self.survey.each_target().map(Target::staged).collect();
        let is_done = |[from, to]: &[String; 2]| {
            if staged.contains(from) { !present.contains(from) } else { present.contains(to) }
        };
        let done = self.moves().into_iter().filter(is_done);
        let mut statements: Vec<String> = self.survey.objects.iter().filter(|_| swapped).map(Object::drop).collect();
        statements.extend(renaming(done.rev().map(|[from, to]| [to, from])));
        statements.extend(staged.iter().map(|table| format!("DROP TABLE {table}")));
        run(self.server, connection, &[step("putting the old tables back", statements)])?;
        if swapped { self.restore(connection).map(|()| true) } else { Ok(true) }
    }

    /// Makes again whatever the commit dropped. What it did not reach is refused, as being there already.
    fn restore(&self, connection: &mut Connection) -> Result<()> {
        let replaced = self.survey.objects.iter().filter(|object| !object.is("VIEW"));
        let mut objects: Vec<&Object> =
            replaced.filter_map(|new| self.survey.namesake(&new.kind, &new.database, &new.name)).collect();
        let mut statements = Vec::new();
        for (target, old) in self.old_tables().filter_map(|target| Some((target, target.old.as_ref()?.table))) {
            let keys = self.survey.theirs.definitions[old].foreign_keys.iter();
            statements.extend(alter(
                &target.own(),
                keys.map(|key| key.add(&key.name, &qualified(&key.parent_database, &key.parent))),
            ));
            objects.extend(self.survey.triggers_of(old));
        }
        for object in objects {
            // The login may not be able to give it back to its owner.
            let mut disowned = object.clone();
            disowned.disown();
            statements.extend(create(object).into_iter().chain(create(&disowned)));
        }
        statements.iter().chain(&self.survey.routine_grants).try_for_each(|sql| {
            connection.execute(sql).or_else(|error| if is_refusal(&error) { Ok(()) } else { Err(error) })
        })
    }

    /// Runs the steps of a commit, and undoes them if one fails.
    pub fn commit(&self, connection: &mut Connection, steps: &[Step], databases: &[String]) -> Result<()> {
        let Err(error) = run(self.server, connection, steps) else {
            return self.tidy(connection).or_else(|error| {
                self.server
                    .context
                    .note(format!("a trigger or a routine may be stored with a `;` at its end: {}", error.message()));
                Ok(())
            });
        };
        let undone = if connection.is_open() {
            self.undo(connection)
        } else {
            staging::reclaim(self.server, databases).and_then(|mut other| self.undo(&mut other))
        };
        Err(match undone {
            Ok(true) => error,
            Ok(false) => {
                Error::failed(error.message()).with_hint("the new rows are in place; the next run there will tidy up")
            }
            Err(second) => Error::failed(error.message())
                .with_hint(format!("the database holds either the old tables or the new ({})", second.message())),
        })
    }

    /// Makes again what the commit's packet left [ragged](Object::ragged), as mysqldump cannot restore that.
    fn tidy(&self, connection: &mut Connection) -> Result<()> {
        let triggers = self.survey.each_target().flat_map(|target| &target.design.triggers);
        let made: Vec<&Object> =
            triggers.chain(self.survey.objects.iter().filter(|object| !object.is("VIEW"))).collect();
        if self.server.facts().mariadb || made.iter().all(|object| object.sql.contains(';')) {
            return Ok(());
        }
        let now = objects::read(connection, &self.survey.theirs)?;
        let is_ours =
            |object: &&Object| made.iter().any(|ours| (&ours.database, &ours.name) == (&object.database, &object.name));
        let ragged: Vec<&Object> = now.iter().filter(|object| object.ragged).filter(is_ours).collect();
        // A trigger that is made again comes last, so all of its table's are.
        let group = |object: &'_ Object| {
            (
                object.database.clone(),
                object.kind.clone(),
                if object.is("TRIGGER") { object.table.clone() } else { object.name.clone() },
            )
        };
        for objects in now
            .chunk_by(|a, b| group(a) == group(b))
            .filter(|objects| ragged.iter().any(|one| group(one) == group(&objects[0])))
        {
            connection.execute(format!("USE {}", quote(&objects[0].database)))?;
            let shutters = objects[0].is("TRIGGER").then(|| self.shutters(&objects[0].database, &objects[0].table));
            let [close, open] = shutters.unwrap_or_default();
            close.iter().try_for_each(|sql| connection.execute(sql))?;
            for object in objects {
                let [enter, sql, leave] = object.create();
                connection.execute(format!("{}; {enter}; {sql}", object.drop()))?;
                connection.execute(leave)?;
            }
            open.iter().try_for_each(|sql| connection.execute(sql))?;
        }
        self.survey.routine_grants.iter().try_for_each(|sql| connection.execute(sql))
    }

    /// Finds out, while nothing has been touched, what the login may do with triggers and functions.
    pub fn probe(server: &Server, connection: &mut Connection, survey: &mut Survey, keeps_schema: bool) -> Result<()> {
        for function in survey.objects.iter().filter(|object| object.is("FUNCTION")) {
            if survey.namesake(&function.kind, &function.database, &function.name).is_some() {
                let twin = function.renamed(&staging::twin(&function.name));
                let statements = [twin.drop()].into_iter().chain(create(&twin)).chain([twin.drop()]);
                run(server, connection, &[step(format!("creating {}", function.label()), statements)])?;
            }
        }
        if !keeps_schema {
            return Ok(());
        }
        let mut tried = std::collections::HashMap::new();
        for target in survey.targets.iter_mut().flatten().filter(|target| target.old.is_some()) {
            let (table, name) = (target.staged(), staging::fence(&target.design.database, "", ""));
            let mut may = |definer: &str| {
                let sql = format!(
                    "CREATE {definer} TRIGGER {name} BEFORE DELETE ON {table} FOR EACH ROW DO 0; DROP TRIGGER {name}"
                );
                tried.entry((name.clone(), definer.to_owned())).or_insert_with(|| connection.execute(sql)).clone()
            };
            // Without the right, the table's triggers are not even listed, and would be lost.
            if let Err(error) = may("").or_else(|error| if error.code() == Some("1419") { Ok(()) } else { Err(error) })
            {
                return Err(error.doing(format!("looking for triggers on {}", target.design.name)));
            }
            for trigger in &mut target.design.triggers {
                if let Err(error) = may(trigger.definer()) {
                    if !is_refusal(&error) {
                        return Err(error);
                    }
                    server.context.note(format!(
                        "{} now belongs to this login, which may not give it to another",
                        trigger.label()
                    ));
                    trigger.disown();
                }
            }
        }
        Ok(())
    }
}
