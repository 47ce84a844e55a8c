//! The last word on the headers of a response that is not what was asked for.

use crate::nginx::Request;
use crate::visit::Visit;

/// Keeps refusals, shared failures and image errors out of caches further out, whatever `expires`,
/// `add_header` or an `error_page` have made of them.
pub fn guard_errors(request: Request<'_>) {
    let is_error = request.status() >= 400;
    if !request.is_main() || !(is_error || request.is_internal()) {
        return;
    }
    let is_image = request.location().plan().is_some_and(|plan| plan.image.is_some());
    if (is_error && is_image) || Visit::all(request).any(Visit::was_denied) {
        request.set_header("Cache-Control", Some("no-store"));
        request.set_header("Expires", None);
    }
}
