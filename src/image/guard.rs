//! A path that a URL carries goes to the origin past nginx's locations, so their protection is looked up here.

use coldgate_imaging::Origin;

use super::problem::Problem;
use crate::nginx::log::Level;
use crate::nginx::{Question, Request};

/// A path that no rule is about.
const ANY_PATH: &[u8] = b"/coldgate-any-path";

/// Refuses a source that a stranger who gets as far as this location could not get by asking for its path.
pub fn check(request: Request<'_>, origin: &Origin) -> Result<(), Problem> {
    let Origin::Local { path, escaped, .. } = origin else { return Ok(()) };
    if is_open(request, path, escaped.as_bytes()) == Some(true) {
        return Ok(());
    }
    request.log(Level::Error, format_args!("the image's source \"{escaped}\" is in a protected location"));
    Err(Problem::forbidden())
}

fn is_open(request: Request<'_>, path: &[u8], escaped: &[u8]) -> Option<bool> {
    let probe = request.probe(Question { path, escaped, ..Question::default() })?;
    let (own, reached) = (request.location().access()?, probe.request.location().access()?);
    // `location / { return 404; }` says nothing of any one path.
    let any = Question { path: ANY_PATH, escaped: ANY_PATH, ..Question::default() };
    let stops_all = || reached.is_catch_all && request.probe(any).is_some_and(|any| any.was_stopped);
    Some((!probe.was_stopped || stops_all()) && own.guards.include(&reached.guards))
}
