//! `offcut serve`, through its API and in a browser.

mod browser;
mod contract;
mod rulesets;
mod runs;
mod schedules;
mod security;
mod site;
