//! Reads URLs.

mod draft;
mod pairs;
mod parameter;
mod query;
mod refusal;
mod values;

pub use query::Query;
pub use refusal::BadParameter;
pub use values::UnknownPosition;
