//! What an upstream answered, and how the exchange with it ended.

use super::exchange::Callback;
use super::sys::*;
use super::{CacheStatus, Exchange, Headers, log};

/// The header of an upstream's answer, or of a cached copy being sent.
#[derive(Clone, Copy)]
pub struct Answer<'x> {
    pub status: u16,
    pub headers: Headers<'x>,
    /// Its Content-Length.
    pub length: Option<u64>,
    pub chunked: bool,
    /// Whether it comes from the cache.
    pub cached: bool,
}

/// How an exchange with an upstream ended.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    /// The answer was read as far as it was wanted.
    Complete,
    /// The origin said that the expired copy still holds, or an error status was stored in its place.
    Stored,
    /// The origin failed, or broke off. nginx may have sent an expired copy instead.
    Failed(u16),
    /// The answer was turned into an internal redirect, by X-Accel-Redirect or `proxy_intercept_errors`.
    Diverted,
    /// The request ended for reasons of its own, such as its client leaving.
    Dropped,
}

impl Exchange {
    /// The answer, once its status line has been read.
    pub fn answer(&self) -> Option<Answer<'_>> {
        // SAFETY: the request and upstream are live. The list is zeroes until nginx reads a header.
        unsafe {
            let received = &raw mut (*self.upstream).headers_in;
            ((*received).status_n != 0).then(|| Answer {
                status: (*received).status_n as u16,
                headers: Headers::new(&raw mut (*received).headers),
                length: (*received).content_length_n.try_into().ok(),
                chunked: bits(received).chunked() != 0,
                cached: bits(self.request).cached() != 0,
            })
        }
    }

    /// Puts the module's `process_header` in front of the upstream's own, unless it is there from an earlier try.
    pub(super) fn listen_for_answer(&self) {
        if self.original.process_header.get().is_none() {
            self.wrap_process_header();
        }
    }

    /// The upstream's own callback replaces itself as it goes.
    fn wrap_process_header(&self) {
        // SAFETY: the upstream is live, and its own callback is in place whenever this is called.
        unsafe {
            self.original.process_header.set((*self.upstream).process_header.replace(process_header));
            (*self.upstream).reinit_request = Some(reinit_request);
        }
    }

    /// Runs one of the upstream's own callbacks with its own `process_header` in place.
    fn unheard(&self, callback: Callback) -> ngx_int_t {
        // SAFETY: the callback is the upstream's own, for this request.
        let code = unsafe {
            (*self.upstream).process_header = self.original.process_header.get();
            callback.map_or(ERROR, |callback| callback(self.request))
        };
        self.wrap_process_header();
        code
    }

    /// Reads the code that nginx finalises the upstream with, and frees the cache's lock.
    pub(super) fn conclude(&self, code: ngx_int_t) -> End {
        let status = self.cache().map(|cache| cache.status());
        self.end_writing(code);
        let error_stored = self.cache().is_some_and(|cache| cache.conclude(code));
        // SAFETY: the upstream is live, and `state` is null or in the pool.
        let (last_try, header_sent) = unsafe {
            (
                (*self.upstream).state.as_ref().map(|state| state.status as u16),
                bits(self.upstream).header_sent() != 0,
            )
        };
        let intercepted =
            !header_sent && self.answer().is_some_and(|answer| code == answer.status as ngx_int_t);
        match code {
            _ if error_stored || status == Some(CacheStatus::Revalidated) => End::Stored,
            _ if status == Some(CacheStatus::Stale) => End::Failed(last_try.unwrap_or(502)),
            OK => End::Complete,
            500.. => End::Failed(code as u16),
            DECLINED => End::Diverted,
            _ if intercepted => End::Diverted,
            _ => End::Dropped,
        }
    }
}

unsafe extern "C" fn process_header(r: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: nginx calls this on the live request's upstream, which has been taken over.
    let exchange = unsafe { Exchange::of((*r).upstream) };
    let code = exchange.unheard(exchange.original.process_header.get());
    // SAFETY: as above.
    let is_too_long = unsafe { (*(*r).upstream).buffer.last == (*(*r).upstream).buffer.end };
    let answer = exchange.answer().filter(|answer| code == OK && !answer.cached);
    if (code != NGX_AGAIN as ngx_int_t || is_too_long) && exchange.turns_down(answer) {
        return OK;
    }
    match answer.filter(|answer| !exchange.passes_over(answer.status)) {
        Some(answer) => log::guard(|| exchange.hooks.answered(exchange, answer)).map_or(ERROR, |()| OK),
        None => code,
    }
}

unsafe extern "C" fn reinit_request(r: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: as in `process_header`.
    let exchange = unsafe { Exchange::of((*r).upstream) };
    exchange.unheard(exchange.original.reinit_request)
}
