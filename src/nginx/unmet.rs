//! Finishing a fill whose own client gets a 412 or 416, which nginx would drop.
//!
//! nginx's filters make those of a good answer, one of them before the module's filter and one after. So this one
//! stands in front of them all. It lets the error go out, and has the upstream go on as it would for a HEAD.

use std::cell::Cell;
use std::ffi::c_void;

use super::sys::*;
use super::{Exchange, Request, log};

const FAILED_CONDITION: u16 = 412;
const FAILED_RANGE: u16 = 416;

thread_local! {
    static NEXT: Cell<ngx_http_output_header_filter_pt> = const { Cell::new(None) };
}

/// Adds the filter. Call it once as a worker starts, when every module has added its own.
pub fn install() {
    // SAFETY: only the event loop uses the chain, and has yet to start.
    NEXT.set(unsafe { (&raw mut ngx_http_top_header_filter).replace(Some(header)) });
}

unsafe extern "C" fn header(r: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: whoever sends a header holds the request, and so its exchange. It has a context for each module.
    unsafe {
        let (request, received) = (Request::new(r), &raw const (*r).headers_in);
        let next = || NEXT.get().map_or(ERROR, |next| next(r));
        let Some(exchange) =
            Exchange::current(request).filter(|_| request.is_main() && bits(r).cached() == 0)
        else {
            return next();
        };
        // An `error_page` leads the request away from its upstream.
        let may_fail_condition = !((*received).if_match.is_null()
            && (*received).if_unmodified_since.is_null())
            && (*r).err_status == 0
            && !request.has_error_page(FAILED_CONDITION);
        let contexts =
            may_fail_condition.then(|| std::slice::from_raw_parts((*r).ctx, ngx_http_max_module).to_vec());
        let outlasts_client = || log::guard(|| exchange.hooks.outlasts_client(exchange)) == Some(true);

        let code = next();
        if let Some(contexts) = contexts.filter(|_| (*r).err_status == usize::from(FAILED_CONDITION)) {
            // nginx has wiped the contexts and sent the error.
            restore(r, &contexts);
            if !outlasts_client() {
                return code;
            }
            bits(r).set_filter_finalize(0);
        } else if code != FAILED_RANGE as ngx_int_t
            || request.has_error_page(FAILED_RANGE)
            || !outlasts_client()
        {
            return code;
        } else if ngx_http_special_response_handler(r, code) == ERROR && !request.client_left() {
            return ERROR;
        }
        bits(r).set_header_only(1);
    }
    OK
}

/// Gives back each context that no module has made anew.
///
/// # Safety
/// The request must be live, and `contexts` a copy of its own.
unsafe fn restore(r: *mut ngx_http_request_t, contexts: &[*mut c_void]) {
    for (index, &context) in contexts.iter().enumerate() {
        // SAFETY: the caller's promise.
        unsafe {
            let slot = (*r).ctx.add(index);
            if (*slot).is_null() {
                *slot = context;
            }
        }
    }
}
