//! The module's variables.

use crate::nginx::{Request, Variable};
use crate::visit::{Record, Visit};

pub static ALL: [Variable; 2] =
    [Variable { name: "limit_cold_status", get: status }, Variable { name: "limit_cold_wait", get: wait }];

/// A request that was redirected internally may have passed several gates.
fn records(request: Request<'_>) -> impl Iterator<Item = &Record> {
    Visit::all(request).filter_map(Visit::record)
}

fn status(request: Request<'_>) -> Option<String> {
    records(request).map(Record::outcome).max().map(|outcome| outcome.name().into())
}

fn wait(request: Request<'_>) -> Option<String> {
    let millis = records(request).map(Record::waited).reduce(|a, b| a + b)?;
    Some(format!("{}.{:03}", millis / 1000, millis % 1000))
}
