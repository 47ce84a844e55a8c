//! Finding out what nginx would do with a stranger who asked for a path.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::pool::allocated;
use super::source::anonymous_subrequest;
use super::sys::*;
use super::{Block, Exchange, Flow, Handler, Hooks, Request, Url};

/// A GET to ask about.
#[derive(Clone, Copy, Default)]
pub struct Question<'a> {
    /// Decoded.
    pub path: &'a [u8],
    /// The path as it is on the wire.
    pub escaped: &'a [u8],
    pub args: &'a [u8],
    /// `None` is the request's own, as with `server`.
    pub host: Option<&'a [u8]>,
    /// Any block of the server to ask.
    pub server: Option<Block>,
}

/// Where a [`Request::probe`] ended up.
pub struct Probe<'r> {
    /// The subrequest, which is over. It is in the last location that it reached.
    pub request: Request<'r>,
    /// Whether it was answered on the way: by `internal`, say, or by `return`.
    pub was_stopped: bool,
}

impl<'r> Request<'r> {
    /// Takes the GET through the rewrite phases and no further.
    pub fn probe(self, question: Question<'_>) -> Option<Probe<'r>> {
        let probe = self.pose(question)?;
        // SAFETY: the subrequest is in the live request's pool. This is `ngx_http_core_run_phases`, cut short,
        // and what that may change in the connection is put back.
        unsafe {
            let (r, c) = (probe.raw, (*probe.raw).connection);
            let before = (bits(c).error(), bits(c).sendfile(), bits(c).tcp_nopush());
            bits(c).set_error(0);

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

    /// As `probe`, but the GET is put straight into the location that is its `server`. Its path must start with
    /// the name of a location that is chosen by name.
    pub fn probe_in(self, question: Question<'_>) -> Option<Self> {
        let location = question.server?;
        let probe = self.pose(question)?;
        // SAFETY: the subrequest is live, and the block is the running configuration's. nginx takes the name of a
        // location off the path without looking.
        unsafe {
            (*probe.raw).loc_conf = location.location;
            let core = probe.core_conf();
            let is_by_name = (*core).regex.is_null() && bits(core).named() == 0 && bits(core).noname() == 0;
            let fits = match is_by_name {
                true => question.path.starts_with(bytes((*core).name)),
                false => (*core).alias == 0,
            };
            ngx_http_finalize_request(probe.raw, DONE);
            fits.then_some(probe)
        }
    }

    /// As `probe_in`, for any path: it is what a `rewrite` with `break` has made there.
    pub fn probe_rewritten(self, question: Question<'_>) -> Option<Self> {
        let location = question.server?;
        let probe = self.pose(question)?;
        // SAFETY: the subrequest is live, and the block is the running configuration's. With these flags nginx
        // takes nothing off the path.
        unsafe {
            (*probe.raw).loc_conf = location.location;
            bits(probe.raw).set_valid_location(0);
            bits(probe.raw).set_valid_unparsed_uri(0);
            ngx_http_finalize_request(probe.raw, DONE);
        }
        Some(probe)
    }

    /// The block that it is in.
    pub fn block(self) -> Block {
        // SAFETY: the request is live.
        unsafe { Block { server: (*self.raw).srv_conf, location: (*self.raw).loc_conf } }
    }

    /// Lends this request for probes, and then frees them, which otherwise last as long as it does.
    pub fn with_scratch(self, work: impl FnOnce(Request<'_>)) {
        // SAFETY: the request is live, and no probe outlives `work`. Meanwhile it has a new pool, with copies of
        // the arrays in which modules leave things. It is then put back as it was, so nothing points into that pool.
        // The probes that it has posted are over, and need no turn.
        unsafe {
            let (r, main) = (self.raw, (*self.raw).main);
            let (own, mains) = (r.read(), main.read());
            let pool = allocated(ngx_create_pool(16 * 1024, (*(*r).connection).log));
            ((*r).pool, (*main).pool) = (pool, pool);
            ((*main).cleanup, (*main).posted_requests) = (std::ptr::null_mut(), std::ptr::null_mut());
            (*r).variables = self.pool().copy(own.variables, (*self.core_main_conf()).variables.nelts);
            (*r).ctx = self.pool().copy(own.ctx, ngx_http_max_module);
            let outcome = catch_unwind(AssertUnwindSafe(|| work(self)));
            while let Some(cleanup) = (*main).cleanup.as_ref() {
                (*main).cleanup = cleanup.next;
                cleanup.handler.into_iter().for_each(|handler| handler(cleanup.data));
            }
            ngx_destroy_pool(pool);
            main.write(mains);
            r.write(own);
            outcome.unwrap_or_else(|panic| resume_unwind(panic));
        }
    }

    fn pose(self, Question { path, escaped, args, host, server }: Question<'_>) -> Option<Self> {
        let probe = anonymous_subrequest(self, self.pool().text(path), 0, (absorb, std::ptr::null_mut()))?;
        // SAFETY: the subrequest is in the live request's pool, and the block is the running configuration's.
        unsafe {
            let r = probe.raw;
            if let Some(Block { server, location }) = server.map(Block::whole_server) {
                ((*r).srv_conf, (*r).loc_conf) = (server, location);
            }
            host.into_iter().for_each(|host| (*r).headers_in.server = self.pool().text(host));
            (*r).unparsed_uri = self.pool().text(escaped);
            bits(r).set_internal(0);
            bits(r).set_header_only(1);
            bits(r).set_valid_location(1);
            bits(r).set_valid_unparsed_uri(1);
            bits(r).set_quoted_uri((path != escaped).into());
        }
        probe.set_args(args);
        super::inherit::forget_all(probe);
        Some(probe)
    }

    /// Has `handler` set up the upstream of a probe, which never starts. `url` is what it sees.
    pub fn rehearse(self, handler: Handler, url: Option<Url<'_>>) -> Option<&'r Exchange> {
        url.into_iter().for_each(|url| self.set_args(url.args));
        let exchange = Exchange::create(self, handler, url, Box::new(Idle)).ok()?;
        // SAFETY: the subrequest is in a live request's pool. This drops the handler's reference.
        unsafe { ngx_http_finalize_request(self.raw, DONE) };
        Some(exchange)
    }

    /// Runs `work` without logging its errors, which for probes are no faults.
    pub fn quietly<T>(self, work: impl FnOnce() -> T) -> T {
        // SAFETY: a live request's connection has a log of its own.
        unsafe {
            let log = (*(*self.raw).connection).log;
            let level = std::mem::replace(&mut (*log).log_level, NGX_LOG_EMERG as _);
            let result = work();
            (*log).log_level = level;
            result
        }
    }
}

struct Idle;

impl Hooks for Idle {
    fn wake(&self, _: &Exchange) {}

    fn header(&self, _: &Exchange) -> Flow {
        Flow::Discard
    }

    fn finished(&self, _: &Exchange, _: super::End) {}
}

/// Keeps an error from reaching `error_page` or ending the client's request.
unsafe extern "C" fn absorb(_: *mut ngx_http_request_t, _: *mut c_void, _: ngx_int_t) -> ngx_int_t {
    OK
}
