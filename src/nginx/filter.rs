//! The header and body filters, which hand an exchange's response to its hooks.

use std::cell::Cell;

use super::sys::*;
use super::{Exchange, Flow, Request, log};

#[derive(Clone, Copy)]
struct Chain {
    next_header: ngx_http_output_header_filter_pt,
    next_body: ngx_http_output_body_filter_pt,
    on_every_header: fn(Request<'_>),
}

thread_local! {
    static CHAIN: Cell<Chain> =
        const { Cell::new(Chain { next_header: None, next_body: None, on_every_header: |_| {} }) };
}

/// Adds the filters. `on_every_header` sees each response last, whether or not it has an exchange.
///
/// # Safety
/// nginx must be building its filter chains.
pub(super) unsafe fn install(on_every_header: fn(Request<'_>)) {
    // SAFETY: the caller's promise.
    unsafe {
        CHAIN.set(Chain {
            next_header: (&raw mut ngx_http_top_header_filter).replace(Some(header)),
            next_body: (&raw mut ngx_http_top_body_filter).replace(Some(body)),
            on_every_header,
        });
    }
}

unsafe extern "C" fn header(r: *mut ngx_http_request_t) -> ngx_int_t {
    let chain = CHAIN.get();
    // SAFETY: whoever sends a header holds the request.
    let request = unsafe { Request::new(r) };
    let flow = log::guard(|| {
        let flow = Exchange::current(request).map_or(Flow::Send, |exchange| exchange.hooks.header(exchange));
        (chain.on_every_header)(request);
        flow
    });
    // SAFETY: as above; `install` has set the next filter.
    unsafe {
        match flow {
            Some(Flow::Send) => chain.next_header.map_or(ERROR, |next| next(r)),
            Some(Flow::Collect) => OK,
            Some(Flow::Discard) => {
                bits(r).set_header_only(1);
                OK
            }
            None => ERROR,
        }
    }
}

unsafe extern "C" fn body(r: *mut ngx_http_request_t, mut link: *mut ngx_chain_t) -> ngx_int_t {
    // SAFETY: whoever sends a body holds the request and the buffers. A source is read unbuffered, so its
    // buffers are in memory.
    unsafe {
        let Some(source) = Exchange::current(Request::new(r)).filter(|exchange| exchange.is_source.get())
        else {
            return CHAIN.get().next_body.map_or(ERROR, |next| next(r, link));
        };
        while !link.is_null() {
            let buffer = (*link).buf;
            let piece = span((*buffer).pos, (*buffer).last);
            // NGX_ERROR would mark the client's connection as failed, so the upstream is failed instead.
            if !log::guard(|| source.hooks.collect(piece)).is_some_and(|flow| flow.is_continue()) {
                bits(source.upstream).set_error(1);
            }
            (*buffer).pos = (*buffer).last;
            link = (*link).next;
        }
    }
    OK
}
