//! Reads and writes URLs: the options, the source and the signature, in each dialect.

mod dialects;
mod draft;
mod grammar;
mod hints;
mod link;
mod pairs;
mod parameter;
mod query;
mod refusal;
mod signature;
mod source;
mod values;

pub use dialects::{Dialect, UnknownDialect};
pub use grammar::{Asked, Grammar, Reading};
pub use link::Link;
pub use parameter::Params;
pub use query::Query;
pub use refusal::{BadParameter, Rejection};
pub use signature::SigningKey;
pub use source::{Hosts, Origin, Remote, SourceParams};
pub use values::UnknownPosition;
