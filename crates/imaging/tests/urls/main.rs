//! From a URL to options and a source, or to a refusal. Nothing here opens a connection.

mod hosts;
mod imgproxy;
mod keenpix;
mod links;
mod native;
mod next;
mod properties;
mod query;
mod signatures;
mod support;
