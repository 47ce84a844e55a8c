//! The journal, driven as a server would, on a clock of the tests' own.

mod counting;
mod diagnosis;
mod names;
mod server;
