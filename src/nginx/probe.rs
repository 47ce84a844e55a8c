//! Finding out where nginx would send a stranger who asked for a path.

use std::ffi::c_void;

use super::Request;
use super::source::anonymous_subrequest;
use super::sys::*;

/// Where a [`Request::probe`] ended up.
pub struct Probe<'r> {
    /// The subrequest, which is over. It is in the last location that it reached.
    pub request: Request<'r>,
    /// Whether it was answered on the way: by `internal`, say, or by `return`.
    pub was_stopped: bool,
}

impl<'r> Request<'r> {
    /// Takes a GET for `path`, which is `escaped` on the wire, through the rewrite phases and no further.
    pub fn probe(self, path: &[u8], escaped: &[u8]) -> Option<Probe<'r>> {
        let probe = anonymous_subrequest(self, self.pool().text(path), 0, (absorb, std::ptr::null_mut()))?;
        // SAFETY: the subrequest is in the live request's pool. This is `ngx_http_core_run_phases`, cut short,
        // and what that may change in the connection is put back.
        unsafe {
            let (r, c) = (probe.raw, (*probe.raw).connection);
            let before = (bits(c).error(), bits(c).sendfile(), bits(c).tcp_nopush());
            bits(c).set_error(0);
            (*r).unparsed_uri = self.pool().text(escaped);
            bits(r).set_internal(0);
            bits(r).set_header_only(1);
            bits(r).set_valid_location(1);
            super::inherit::forget_all(probe);

            let phases = (*probe.core_main_conf()).phase_engine.handlers;
            let early: [unsafe extern "C" fn(_, _) -> _; 3] = [
                ngx_http_core_rewrite_phase,
                ngx_http_core_find_config_phase,
                ngx_http_core_post_rewrite_phase,
            ];
            (*r).phase_handler = (*probe.core_main_conf()).phase_engine.server_rewrite_index as _;
            let was_stopped = loop {
                let phase = phases.offset((*r).phase_handler);
                let is_early = |&checker: &_| early.iter().any(|&known| std::ptr::fn_addr_eq(known, checker));
                match (*phase).checker.filter(is_early) {
                    Some(checker) if checker(r, phase) == OK => break true,
                    Some(_) => {}
                    None => break false,
                }
            };
            if !was_stopped {
                ngx_http_finalize_request(r, DONE);
            }
            bits(c).set_error(before.0);
            bits(c).set_sendfile(before.1);
            bits(c).set_tcp_nopush(before.2);
            Some(Probe { request: probe, was_stopped })
        }
    }
}

/// Keeps an error from reaching `error_page` or ending the client's request.
unsafe extern "C" fn absorb(_: *mut ngx_http_request_t, _: *mut c_void, _: ngx_int_t) -> ngx_int_t {
    OK
}
