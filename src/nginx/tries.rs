//! Choosing a server for each try, and stopping nginx between two tries.
//!
//! nginx decides on another try right after `peer.free`, and begins it with `peer.get`. So the first makes it
//! want one, and the second leads it out of the upstream module instead, as a detour does.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;

use super::settings::case_of;
use super::sys::*;
use super::{Answer, Exchange, log};

/// Why a try gave nothing to send.
#[derive(Clone, Copy)]
pub enum Setback<'x> {
    /// A connection error, which is a 502, or a timeout, which is a 504.
    Silence(u16),
    /// An error status.
    Answer(Answer<'x>),
}

/// What chooses among an exchange's servers.
#[derive(Clone, Copy, Default)]
pub(super) enum Balancer {
    /// Whatever nginx makes of a `*_pass` with variables, out of the module's reach.
    #[default]
    Unknown,
    Block(*mut ngx_http_upstream_srv_conf_t),
    Addresses(*mut ngx_http_upstream_resolved_t),
}

#[derive(Default)]
pub(super) struct Tries {
    pub balancer: Cell<Balancer>,
    callbacks: Cell<(ngx_event_get_peer_pt, ngx_event_free_peer_pt)>,
    /// If the hooks decide on further tries: whether the answer could be stored before the first.
    managed: Cell<Option<bool>>,
    /// Whether the present try has got a header, even a bad one.
    is_heard: Cell<bool>,
    is_pausing: Cell<bool>,
    /// The servers that the balancer has yet to try, as of the last pause.
    untried: Cell<ngx_uint_t>,
    hid_error: Cell<bool>,
    /// Whether a try has failed that is left to `proxy_next_upstream`.
    has_failed_alone: Cell<bool>,
    by_nginx: Cell<u32>,
}

impl Exchange {
    /// Puts [`Hooks::try_again`](super::Hooks::try_again) in the place of `proxy_next_upstream`.
    pub fn manage_tries(&self) {
        // SAFETY: the upstream is idle, and the settings are this exchange's own.
        unsafe {
            self.tries.managed.set(Some(bits(self.upstream).cacheable() != 0));
            ((*self.conf.get()).next_upstream_tries, (*self.conf.get()).next_upstream_timeout) = (0, 0);
        }
    }

    /// How often `proxy_next_upstream` has gone on to another server since the last call.
    pub fn take_nginx_retries(&self) -> u32 {
        self.tries.by_nginx.take()
    }

    pub(super) fn has_managed_tries(&self) -> bool {
        self.tries.managed.get().is_some()
    }

    /// Undoes what a failed answer's headers did to the entry. The next request is built by that: one whose answer
    /// is not to be stored has the client's ranges and conditions.
    pub(super) fn forget_failed_answer(&self) {
        let Some(cacheable) = self.tries.managed.get() else { return };
        // SAFETY: the upstream is idle.
        unsafe {
            bits(self.upstream).set_cacheable(cacheable.into());
            if let Some(cache) = (*self.request).cache.as_mut() {
                (cache.valid_sec, cache.updating_sec, cache.error_sec) = (0, 0, 0);
            }
        }
    }

    /// Sees to it that nginx makes no other try, whatever earlier ones have left behind.
    pub(super) fn end_tries(&self) {
        self.tries.managed.set(None);
        self.tries.is_pausing.set(false);
        self.go_on_after(NGX_HTTP_UPSTREAM_FT_OFF);
        // SAFETY: the upstream is live.
        unsafe { bits(&raw mut (*self.upstream).peer).set_cached(0) };
    }

    /// The `peer.init` of a first try, or of one after a pause.
    pub(super) fn prepare_try(&self) -> ngx_int_t {
        let u = self.upstream;
        // SAFETY: nginx is starting the upstream, and the balancer is the configuration's or in the pool.
        unsafe {
            match self.tries.balancer.get() {
                Balancer::Block(block) => ((*u).upstream, (*u).ssl_name) = (block, (*block).host),
                Balancer::Addresses(resolved) => {
                    ((*u).resolved, (*u).ssl_name) = (resolved, (*resolved).host)
                }
                Balancer::Unknown => return ERROR,
            }
            if self.tries.is_pausing.take() {
                self.drop_new_states();
            }
            (*u).peer.tries = self.tries.untried.get();
            if (*u).peer.tries > 0 { OK } else { self.start_balancer() }
        }
    }

    fn start_balancer(&self) -> ngx_int_t {
        let (r, u) = (self.request, self.upstream);
        // SAFETY: as in `prepare_try`. A balancer would take `data` for its own, so that is cleared.
        unsafe {
            (*u).peer.data = null_mut();
            let code = match self.tries.balancer.get() {
                Balancer::Block(block) => {
                    (*block).peer.init.map_or(ERROR, |init| self.as_configured(|| init(r, block)))
                }
                Balancer::Addresses(resolved) => ngx_http_upstream_create_round_robin_peer(r, resolved),
                Balancer::Unknown => ERROR,
            };
            self.tries
                .callbacks
                .set(((*u).peer.get.replace(get_server), (*u).peer.free.replace(free_server)));
            code
        }
    }

    /// Notes that a header has come, and says whether nginx is to drop it and pause.
    pub(super) fn turns_down(&self, answer: Option<Answer<'_>>) -> bool {
        self.tries.is_heard.set(true);
        let pauses =
            answer.is_some_and(|answer| answer.status >= 400 && self.asks_to_pause(Setback::Answer(answer)));
        if pauses {
            // SAFETY: the upstream is live. nginx only goes on if it has a try left besides this one.
            unsafe {
                let asks_to_come_back =
                    answer.is_some_and(|answer| answer.headers.get("Retry-After").is_some());
                let tries = std::mem::replace(&mut (*self.upstream).peer.tries, 2);
                self.tries.untried.set(if asks_to_come_back { 0 } else { tries.saturating_sub(1) });
            }
        }
        pauses
    }

    /// Whether `proxy_next_upstream` is about to drop an answer with this status for another server's. This is the
    /// test of `ngx_http_upstream_test_next`.
    pub(super) fn passes_over(&self, status: u16) -> bool {
        let (r, u, conf) = (self.request, self.upstream, self.conf.get());
        // SAFETY: the request and upstream are live, and the settings are this exchange's own.
        unsafe {
            let is_idempotent =
                (*r).method & (NGX_HTTP_POST | NGX_HTTP_LOCK | NGX_HTTP_PATCH) as ngx_uint_t == 0;
            let cases = (case_of(status)
                | if is_idempotent { 0 } else { NGX_HTTP_UPSTREAM_FT_NON_IDEMPOTENT })
                as ngx_uint_t;
            let timeout = (*conf).next_upstream_timeout;
            case_of(status) != 0
                && (*conf).next_upstream & cases == cases
                && (*u).peer.tries > 1
                && bits(r).request_body_no_buffering() == 0
                && (timeout == 0 || ngx_current_msec.wrapping_sub((*u).peer.start_time) < timeout)
        }
    }

    fn asks_to_pause(&self, setback: Setback<'_>) -> bool {
        let pauses =
            self.has_managed_tries() && log::guard(|| self.hooks.try_again(self, setback)) == Some(true);
        self.tries.is_pausing.set(pauses);
        if pauses {
            self.go_on_after(!0);
        }
        pauses
    }

    fn go_on_after(&self, cases: u32) {
        // SAFETY: the settings are this exchange's own.
        unsafe { (*self.conf.get()).next_upstream = cases as _ };
    }

    /// Runs a balancer's callback with the location's real settings in place. From nginx 1.29.7 on, keepalive
    /// tells locations apart by that address.
    fn as_configured<T>(&self, callback: impl FnOnce() -> T) -> T {
        // SAFETY: the upstream is live, and a balancer does not call back into the module.
        unsafe {
            (*self.upstream).conf = self.original.conf;
            let result = callback();
            (*self.upstream).conf = self.conf.get();
            result
        }
    }

    /// # Safety
    /// `peer` must be the `peer` field of an upstream that has been taken over.
    pub(super) unsafe fn of_peer<'r>(peer: *mut ngx_peer_connection_t) -> &'r Self {
        // SAFETY: the caller's promise.
        unsafe { Self::of(peer.byte_sub(std::mem::offset_of!(ngx_http_upstream_t, peer)).cast()) }
    }
}

unsafe extern "C" fn get_server(peer: *mut ngx_peer_connection_t, _: *mut c_void) -> ngx_int_t {
    // SAFETY: `start_balancer` put this in place of the balancer's callback, which takes the same arguments.
    // nginx has just added a state for this try.
    unsafe {
        let exchange = Exchange::of_peer(peer);
        let tries = &exchange.tries;
        if tries.is_pausing.get() {
            if tries.hid_error.take() {
                bits((*exchange.request).connection).set_error(1);
            }
            (*(*exchange.request).upstream_states).nelts -= 1;
            return exchange.park();
        }
        tries.is_heard.set(false);
        if exchange.has_managed_tries() {
            exchange.go_on_after(NGX_HTTP_UPSTREAM_FT_OFF);
        }
        let get = || {
            tries.callbacks.get().0.map_or(ERROR, |get| exchange.as_configured(|| get(peer, (*peer).data)))
        };
        let (code, has_tried_others) = (get(), tries.untried.take() > 0);
        if tries.has_failed_alone.take() && code != NGX_BUSY as ngx_int_t {
            tries.by_nginx.set(tries.by_nginx.get() + 1);
        }
        // Those that it has yet to try may all be down, when one that it has tried is not.
        if code == NGX_BUSY as ngx_int_t && has_tried_others && exchange.start_balancer() == OK {
            get()
        } else {
            code
        }
    }
}

unsafe extern "C" fn free_server(peer: *mut ngx_peer_connection_t, data: *mut c_void, mut state: ngx_uint_t) {
    // SAFETY: as in `get_server`. The peer's connection is null or still open.
    unsafe {
        let exchange = Exchange::of_peer(peer);
        let (tries, client) = (&exchange.tries, (*exchange.request).connection);
        let is_silence = exchange.has_managed_tries() && state != 0 && !tries.is_heard.get();
        let timed_out = (*peer)
            .connection
            .as_ref()
            .is_some_and(|c| bits(c.read).timedout() | bits(c.write).timedout() != 0);
        // The origin had closed a kept connection, which is no failure of its own.
        let was_closed = bits(peer).cached() != 0 && !timed_out && !tries.is_heard.get();
        tries.has_failed_alone.set(!exchange.has_managed_tries() && state != 0 && !was_closed);
        if is_silence {
            if was_closed {
                exchange.go_on_after(NGX_HTTP_UPSTREAM_FT_ERROR);
            } else if matches!(tries.balancer.get(), Balancer::Addresses(_))
                && (*peer).tries > 1
                && (*peer).connection.as_ref().is_none_or(|c| c.sent == 0)
            {
                // One try covers all the addresses of a name, since nothing remembers which cannot be reached.
                exchange.go_on_after(NGX_HTTP_UPSTREAM_FT_ERROR | NGX_HTTP_UPSTREAM_FT_TIMEOUT);
            } else {
                exchange.asks_to_pause(Setback::Silence(if timed_out { 504 } else { 502 }));
            }
        } else if tries.is_pausing.get()
            && exchange.answer().is_some_and(|answer| !exchange.settings().blames_server_for(answer.status))
        {
            state = NGX_PEER_NEXT as _;
        }
        if let Some(free) = tries.callbacks.get().1 {
            exchange.as_configured(|| free(peer, data, state));
        }
        if tries.is_pausing.get() {
            let untried = std::mem::replace(&mut (*peer).tries, 1);
            if is_silence {
                tries.untried.set(untried);
            }
            // nginx would not go on for a client that has left, but others may be waiting.
            tries.hid_error.set(bits(client).error() != 0);
            bits(client).set_error(0);
        }
    }
}
