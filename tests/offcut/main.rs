//! Tests of the real binary against real servers. CONTRIBUTING.md says how to run them and how to add one.

#[macro_use]
mod support;

mod architecture;
mod awkward;
mod bulk;
mod cli;
mod config;
mod destination_safety;
mod dumps;
mod faults;
mod folders;
mod fuzz;
mod growth;
mod harness;
mod inference;
mod inheritance;
mod init;
mod large_objects;
mod manual;
mod masks;
mod modes;
mod mysql;
mod null_filters;
mod other_tools;
mod postgres;
mod property;
mod rank;
mod refusals;
mod safety;
mod samples;
mod shrink;
mod size;
mod source_safety;
mod sqlite;
mod verify;
mod web;
mod why;
