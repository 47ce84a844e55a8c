//! Error responses, and keeping them out of caches further out.

use crate::nginx::{Code, Exchange, Request};
use crate::visit::Visit;

/// Sends an error that stays uncacheable whatever an `error_page` makes of it.
pub fn send_uncacheable(request: Request<'_>, status: u16, text: &str) -> Code {
    request.pin_no_store();
    request.send_error(status, text.as_bytes())
}

/// Has the last word on every response, after `expires` and `add_header`.
pub fn guard_errors(request: Request<'_>) {
    let is_error = request.status() >= 400;
    if !request.is_main() || !(is_error || request.is_internal()) {
        return;
    }
    let is_spoilt = |exchange: &Exchange| {
        exchange.hooks::<Visit>().is_some_and(|visit| match visit.is_for_image() {
            // Only an error leads out of an image location.
            true => is_error || !exchange.is_current(),
            // An `error_page` may have got a good answer from another origin.
            false => is_error && visit.is_unanswered(),
        })
    };
    if request.has_no_store_pinned() || Exchange::all(request).any(is_spoilt) {
        request.set_header("Cache-Control", Some("no-store"));
        request.set_header("Expires", None);
    }
}
