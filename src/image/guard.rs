//! A path that a URL carries goes to the origin past nginx's locations, so their protection is looked up here.

use coldgate_imaging::Origin;

use super::problem::Problem;
use crate::nginx::Request;
use crate::nginx::log::Level;

/// Refuses a source that a stranger who gets as far as this location could not get by asking for its path.
pub fn check(request: Request<'_>, origin: &Origin) -> Result<(), Problem> {
    let Origin::Local { path, escaped, .. } = origin else { return Ok(()) };
    let is_open = request.probe(path, escaped.as_bytes()).is_some_and(|probe| {
        let Some((own, reached)) = request.location().access().zip(probe.request.location().access()) else {
            return false;
        };
        // `location / { return 404; }` says nothing of any one path.
        (!probe.was_stopped || reached.is_catch_all) && own.guards.include(&reached.guards)
    });
    if is_open {
        return Ok(());
    }
    request.log(Level::Error, format_args!("the image's source \"{escaped}\" is in a protected location"));
    Err(Problem::forbidden())
}
