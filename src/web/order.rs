//! From an order to the places that it reads and writes. Every rule about what may be written is here.

use super::app::App;
use super::failure::{Answer, Failure};
use super::records::{Connection, Named, Order, Role, Ruleset, Schedule};
use super::store::Records;
use crate::address::Address;

const MOST_DESTINATIONS: usize = 16;

/// A connection that may be used now.
pub struct End {
    pub named: Named,
    pub address: Address,
    shrinkable: bool,
}

impl End {
    pub fn find(app: &App, id: i64, role: Role) -> Answer<Self> {
        let (field, other) = match role {
            Role::Source => ("source", "a destination, not a source"),
            Role::Destination => ("destinations", "a source, and a source is never a destination"),
        };
        let connection: Connection = app.store.get(id)?;
        if connection.role != role {
            return Err(Failure::field(field, format!("{} is {other}", connection.name)));
        }
        let address = app.folders.admit(connection.address()?).map_err(|error| error.at(field))?;
        Ok(Self { named: Named { id, name: connection.name }, address, shrinkable: connection.shrinkable })
    }
}

/// The name of a connection in this role that leads to the same place.
pub fn twin(app: &App, address: &Address, role: Role) -> Answer<Option<String>> {
    let is_twin = |other: &Connection| {
        other.role == role
            && other.address().is_ok_and(|other| app.folders.admit(other.clone()).unwrap_or(other).overlaps(address))
    };
    Ok(app.store.all()?.into_iter().map(|(_, other)| other).find(is_twin).map(|other| other.name))
}

/// An order that may be carried out.
pub struct Vetted {
    pub ruleset: Ruleset,
    pub source: End,
    pub destinations: Vec<End>,
}

impl Order {
    pub fn vet(&self, app: &App) -> Answer<Vetted> {
        let ruleset: Ruleset = app.store.get(self.ruleset)?;
        if self.revision.is_some_and(|previewed| previewed != ruleset.revision) {
            return Err(Failure::conflict("the ruleset has changed since its preview").with_hint("reload the page"));
        }
        let source = End::find(app, self.source, Role::Source)?;
        let name = &source.named.name;
        let copies = self.download || !self.destinations.is_empty();
        if self.in_place && !source.shrinkable {
            return Err(Failure::field("in_place", format!("{name} is not marked as shrinkable")));
        }
        if self.in_place && self.confirm.as_deref().map(str::trim) != Some(name) {
            return Err(Failure::field("confirm", format!("to delete rows from {name}, confirm with its name")));
        }
        if self.in_place == copies {
            let message = if copies { "a run in place has no destinations" } else { "the run has no destination" };
            return Err(Failure::field("destinations", message));
        }
        if self.destinations.len() > MOST_DESTINATIONS {
            return Err(Failure::field("destinations", format!("a run has at most {MOST_DESTINATIONS} destinations")));
        }
        let mut destinations: Vec<End> = Vec::new();
        for &id in &self.destinations {
            let end = End::find(app, id, Role::Destination)?;
            let name = &end.named.name;
            if let Some(source) = twin(app, &end.address, Role::Source)? {
                return Err(Failure::field("destinations", format!("{name} leads to the source {source}")));
            }
            if let Some(same) = destinations.iter().find(|other| other.address.overlaps(&end.address)) {
                return Err(Failure::field("destinations", format!("{} and {name} are one place", same.named.name)));
            }
            destinations.push(end);
        }
        Ok(Vetted { ruleset, source, destinations })
    }
}

/// Refuses to delete what a schedule needs.
pub fn refuse_if_scheduled(records: &Records<'_>, needs: impl Fn(&Order) -> bool) -> Answer<()> {
    match records.all::<Schedule>()?.into_iter().find(|(_, schedule)| needs(&schedule.run)) {
        Some((_, schedule)) => Err(Failure::conflict(format!("the schedule {} uses it", schedule.name))
            .with_hint("change or delete that first")),
        None => Ok(()),
    }
}
