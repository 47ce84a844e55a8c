//! The module's variables.

use crate::nginx::{Exchange, Request, Variable};
use crate::visit::{Record, Visit};

pub static ALL: [Variable; 9] = [
    Variable { name: "limit_cold_status", get: status },
    Variable { name: "limit_cold_wait", get: wait },
    Variable { name: "image_key", get: image_key },
    Variable { name: "image_source", get: image_source },
    // An image's order assigns these.
    Variable { name: "image_source_bytes", get: |_| None },
    Variable { name: "image_transform_time", get: |_| None },
    Variable { name: "image_decode", get: |_| None },
    Variable { name: "image_store", get: |_| None },
    Variable { name: "image_error", get: |_| None },
];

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

fn image_key(request: Request<'_>) -> Option<String> {
    let own = Exchange::all(request).find_map(|exchange| exchange.hooks::<Visit>()?.image_key(exchange));
    String::from_utf8(own.or_else(|| Some(request.location().reader()?.key(request)))?).ok()
}

fn image_source(request: Request<'_>) -> Option<String> {
    Some(request.location().reader()?.read(request).ok()?.source_text())
}
