//! Running lists of statements in few round trips, with errors that name the object.

use crate::db::postgres::definition::Object;
use crate::db::postgres::policies;
use crate::db::postgres::source::PgSource;
use crate::db::postgres::transaction::attempt;
use crate::db::postgres::wire::Client;
use crate::error::{Error, Result};

/// Runs objects' statements between `before` and `after`, in one round trip. The first that fails is the error.
pub fn run<'o>(
    client: &mut Client,
    before: &str,
    objects: impl IntoIterator<Item = &'o Object>,
    after: &str,
) -> Result<()> {
    let objects = objects.into_iter().map(|object| (&*object.sql, Some(object)));
    let all = [(before, None)].into_iter().chain(objects).chain([(after, None)]);
    let (scripts, objects): (Vec<&str>, Vec<Option<&Object>>) = all.filter(|(sql, _)| !sql.is_empty()).unzip();
    client.execute_each(&scripts)?.into_iter().zip(objects).try_for_each(|(outcome, object)| {
        outcome.map_err(|error| match object {
            Some(object) => error.doing(format!("{} {}", object.verb, object.label)),
            None => error,
        })
    })
}

/// As [`run`] inside a transaction, but a dispensable object that cannot be created is only mentioned.
pub fn run_or_skip(
    client: &mut Client,
    mut before: &str,
    objects: &[&Object],
    after: &str,
    source: &PgSource,
) -> Result<()> {
    let mut done = 0;
    for (index, object) in objects.iter().enumerate().filter(|(_, object)| object.dispensable) {
        run(client, std::mem::take(&mut before), objects[done..index].iter().copied(), "")?;
        // Only a trial: what a savepoint creates would escape the marker, which goes by the transaction's number.
        let failure = attempt(client, &format!("{}\n; ROLLBACK TO attempt", object.sql))?;
        done = index + usize::from(failure.is_some());
        if let Some(error) = failure.filter(|_| object.is_missed()) {
            refuse_if_our_doing(object, &error, source)?;
            if policies::create_for_existing_roles(client, object, &error)? {
                source.context.note(format!("{} applies only to those of its roles that exist", object.label));
                continue;
            }
            source.context.note(format!("{}: {}", object.failure(), error.message()));
        }
    }
    run(client, before, objects[done..].iter().copied(), after)
}

/// A check that the source's rows pass, and the subset's do not, reads rows that the subset has left out.
fn refuse_if_our_doing(object: &Object, error: &Error, source: &PgSource) -> Result<()> {
    const CHECK_VIOLATION: &str = "23514";
    let Some(excuse) = object.excuse.as_ref().filter(|_| error.code() == Some(CHECK_VIOLATION)) else { return Ok(()) };
    let error = match source.client()?.records(excuse) {
        Ok(rows) if !rows.is_empty() => return Ok(()),
        Ok(_) => Error::failed(format!("{} holds in the source, and not in the subset", object.label)),
        Err(_) => Error::failed(format!("{} fails in the subset, and cannot be tried on the source", object.label)),
    };
    Err(error.with_hint(
        "keep the rows that it reads, with `links` or `whole`, or pass --no-constraints to leave it NOT VALID",
    ))
}
