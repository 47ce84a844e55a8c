//! Sending an exchange into nginx's upstream module, and getting it back out.
//!
//! `ngx_http_upstream_init` looks into the cache and, unless that answers, goes on to connect. It cannot be
//! paused, so `create_request` sends it on a detour through an upstream of the module's own, whose
//! `peer.init` then does what the [`Route`] says.

use std::ffi::c_void;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::net::UnixStream;
use std::ptr::null_mut;

use super::exchange::resume;
use super::pool::allocated;
use super::sys::*;
use super::tries::Balancer;
use super::{Event, Exchange, log};

/// What the cache said.
pub enum Found {
    /// nginx is sending the answer, or has failed the request. Nothing is left to do.
    Answer,
    /// A thread is reading the cache file. The hooks are woken when it is done.
    Reading,
    /// Another request holds the key's lock. The hooks are woken when nginx's own poll finds it free.
    Locked,
    /// Nothing fresh. The request waits for the hooks to choose a route.
    Nothing,
}

/// An `upstream` block, or else the server that a `*_pass` with variables names.
pub struct Destination<'x> {
    pub host: &'x [u8],
    pub port: u16,
    /// Whether the host is a name for the resolver.
    pub is_unresolved: bool,
}

/// Where the present call to `ngx_http_upstream_init` leads if the cache does not answer.
#[derive(Default)]
pub(super) enum Route {
    /// Back out, with the request alive.
    #[default]
    Park,
    /// It has come back out.
    Parked,
    Origin,
    /// To no server at all, so that nginx falls back on the expired copy.
    Stale,
    Socket(UnixStream),
}

static mut DETOUR: ngx_http_upstream_srv_conf_t = {
    // SAFETY: nginx reads nothing of it but `peer.init` and `host`, which may be empty.
    let mut detour: ngx_http_upstream_srv_conf_t = unsafe { std::mem::zeroed() };
    detour.peer.init = Some(take_route);
    detour
};
static mut PEER_NAME: ngx_str_t = literal("coldgate");

impl Exchange {
    /// Looks into the cache, or goes on with a lookup that had to wait. A copy that expires by `due` counts as
    /// expired already.
    pub fn look_up(&self, due: Option<u64>) -> Found {
        self.with_present_files(|| match due {
            Some(expiry) if self.cache().is_none() => self.look_up_early(expiry),
            _ => self.look_up_now(),
        })
    }

    /// Until the cache loader is done, nginx opens files that its index does not know, and `open_file_cache` could
    /// give it one that has been purged. So that is set aside for so long.
    fn with_present_files<T>(&self, look: impl FnOnce() -> T) -> T {
        // SAFETY: the location's configuration outlives the request, and gets its value back. The flag is a word
        // in shared memory that nginx too reads without a lock.
        unsafe {
            let open_files = &raw mut (*self.request().core_conf()).open_file_cache;
            let is_loading = |caches: &ngx_array_t| {
                let caches = caches.as_slice::<*mut ngx_http_file_cache_t>();
                caches.iter().any(|&cache| (&raw const (*(*cache).sh).cold).read_volatile() != 0)
            };
            if (*open_files).is_null() || !(*self.upstream).caches.as_ref().is_some_and(is_loading) {
                return look();
            }
            let configured = open_files.replace(null_mut());
            let found = look();
            *open_files = configured;
            found
        }
    }

    fn look_up_now(&self) -> Found {
        self.enter(Route::Park);
        if matches!(self.route.take(), Route::Parked) {
            self.waker();
            return Found::Nothing;
        }
        let found = match self.cache() {
            Some(cache) if cache.is_reading() => Found::Reading,
            Some(cache) if cache.is_locked_out() => Found::Locked,
            _ => return Found::Answer,
        };
        self.waker();
        // SAFETY: the request is live. nginx would go straight on from here, past the hooks.
        unsafe { (*self.request).write_event_handler = Some(resume) };
        found
    }

    /// The header is read without a thread, since a hit has just done so.
    fn look_up_early(&self, expiry: u64) -> Found {
        // SAFETY: the settings are this exchange's own. A lookup that is bypassed has set up the entry and not
        // opened it. That is done here, and what nginx makes of an expired copy.
        unsafe {
            let configured = (*self.conf.get()).cache_bypass;
            self.settings().bypass_cache();
            let found = self.look_up_now();
            (*self.conf.get()).cache_bypass = configured;
            let (r, u, core) = (self.request, self.upstream, self.request().core_conf());
            if !matches!(found, Found::Nothing) || self.cache().is_none() {
                return found;
            }
            let aio = std::mem::replace(&mut (*core).aio, NGX_HTTP_AIO_OFF as _);
            let code = ngx_http_file_cache_open(r);
            (*core).aio = aio;

            let (entry, expired) =
                ((*r).cache, [NGX_HTTP_CACHE_STALE, NGX_HTTP_CACHE_UPDATING].map(|code| code as _));
            let is_due = expired.contains(&code) || (code == OK && (*entry).valid_sec as u64 <= expiry);
            if !is_due {
                self.forget_lookup();
                return self.look_up_now();
            }
            ((*entry).valid_sec, (*entry).updating_sec, (*entry).error_sec) = (0, 0, 0);
            bits(u).set_cache_status(NGX_HTTP_CACHE_EXPIRED);
            bits(r).set_cached(0);

            found
        }
    }

    /// Fetches from the configured upstream.
    pub fn fetch(&self) {
        let (block, resolved) = (self.upstream_block(), self.original.resolved);
        self.tries.balancer.set(match block.is_null() {
            false => Balancer::Block(block),
            true if self.has_managed_tries() => Balancer::Addresses(resolved),
            true => Balancer::Unknown,
        });
        self.fetch_again();
    }

    /// Whether it has servers to choose from, as after a first try.
    pub fn has_set_out(&self) -> bool {
        !matches!(self.tries.balancer.get(), Balancer::Unknown)
    }

    /// Goes on after [`Hooks::try_again`](super::Hooks::try_again).
    pub fn fetch_again(&self) {
        self.forget_failed_answer();
        self.proceed(Route::Origin);
    }

    /// Where `fetch` goes.
    pub fn destination(&self) -> Destination<'_> {
        // SAFETY: each is null, or the configuration's, or in the request's pool.
        unsafe {
            match (self.upstream_block().as_ref(), self.original.resolved.as_ref()) {
                (Some(block), _) => {
                    Destination { host: bytes(block.host), port: block.port, is_unresolved: false }
                }
                (None, Some(it)) => {
                    Destination { host: bytes(it.host), port: it.port, is_unresolved: it.sockaddr.is_null() }
                }
                (None, None) => Destination { host: b"", port: 0, is_unresolved: false },
            }
        }
    }

    /// Sends the expired copy that the lookup found.
    pub fn serve_stale(&self) {
        // SAFETY: the settings are this exchange's own.
        unsafe { (*self.conf.get()).cache_use_stale |= NGX_HTTP_UPSTREAM_FT_ERROR as ngx_uint_t };
        self.proceed(Route::Stale);
    }

    /// Takes the HTTP/1 response that arrives on `socket`, which must not block, for the upstream's answer.
    pub fn serve_from(&self, socket: UnixStream, timeout: u64) {
        // SAFETY: the settings are this exchange's own.
        unsafe { (*self.conf.get()).read_timeout = timeout.max(1) as _ };
        self.proceed(Route::Socket(socket));
    }

    /// The head of the request that the upstream's own module would send.
    pub fn draft(&self) -> Option<&[u8]> {
        // SAFETY: the upstream is idle, and `fetch` builds its request anew. The head is in the first buffer.
        unsafe {
            (*self.upstream).request_bufs = null_mut();
            self.original.create_request.filter(|create| create(self.request) == OK)?;
            let head = (*std::mem::take(&mut (*self.upstream).request_bufs)).buf;
            Some(span((*head).pos, (*head).last))
        }
    }

    /// Builds the request to send, and lets the hooks rewrite it.
    fn create_request(&self) -> Option<()> {
        // SAFETY: nginx is about to send it. The head is in the first buffer, and the new one is in the pool.
        unsafe {
            if (*self.request).request_body.is_null() {
                // nginx has only replaced an earlier try's request if there is a body. It would be sent as one.
                (*self.upstream).request_bufs = null_mut();
            }
            self.original.create_request.filter(|create| create(self.request) == OK)?;
            let buffer = (*(*self.upstream).request_bufs).buf;
            if let Some(head) = self.hooks.request(self, span((*buffer).pos, (*buffer).last)) {
                let text = self.request().pool().text(&head);
                ((*buffer).start, (*buffer).pos) = (text.data, text.data);
                ((*buffer).end, (*buffer).last) = (text.data.add(text.len), text.data.add(text.len));
                // The error log shows it.
                (*self.upstream).uri = self.request().pool().text(head.split(|&byte| byte == b' ').nth(1)?);
            }
        }
        Some(())
    }

    /// Goes on from `Found::Nothing`, without a second lookup.
    fn proceed(&self, route: Route) {
        self.cancel_wake();
        self.listen_for_answer();
        // SAFETY: the settings are this exchange's own. `create_request` turns the cache on again.
        unsafe { bits(self.conf.get()).set_cache(0) };
        self.enter(route);
    }

    fn enter(&self, route: Route) {
        self.route.set(route);
        // SAFETY: the upstream is set up and idle, and whoever called the hooks holds the request.
        unsafe {
            if (*self.request().core_conf()).aio != NGX_HTTP_AIO_OFF as ngx_flag_t {
                self.anchor.get_or_init(|| Event::new(|| {})).post_after(60_000);
            }
            self.states.set((*self.request).upstream_states.as_ref().map_or(0, |states| states.nelts));
            (*self.request).read_event_handler = Some(ngx_http_block_reading);
            (*self.request).write_event_handler = Some(ngx_http_request_empty_handler);
            ngx_http_upstream_init(self.request);
        }
    }

    /// Keeps a detour out of `$upstream_addr` and its kin.
    pub(super) fn drop_new_states(&self) {
        // SAFETY: nginx has made the array by now. Its entries stay in the pool for `u->state` to point to.
        unsafe {
            match self.states.get() {
                0 => (*self.request).upstream_states = null_mut(),
                before => (*(*self.request).upstream_states).nelts = before,
            }
        }
    }

    /// The `upstream` block, written or implied, that `fetch` goes to. Null for an address in a variable.
    fn upstream_block(&self) -> *mut ngx_http_upstream_srv_conf_t {
        // SAFETY: this is the search that nginx makes, over the same configuration.
        unsafe {
            let Some(wanted) = self.original.resolved.as_ref() else { return (*self.original.conf).upstream };
            let main: *mut ngx_http_upstream_main_conf_t =
                *slot((*self.request).main_conf, &raw const ngx_http_upstream_module);
            let matches = |&block: &*mut ngx_http_upstream_srv_conf_t| {
                bytes((*block).host).eq_ignore_ascii_case(bytes(wanted.host))
                    && ((*block).port == wanted.port || ((*block).port == 0 && wanted.no_port != 0))
            };
            (*main).upstreams.as_slice().iter().copied().find(matches).unwrap_or(null_mut())
        }
    }

    /// Leads nginx out of the upstream module, with the request alive. Return the result to nginx.
    ///
    /// # Safety
    /// nginx must be in `peer.init` or `peer.get`.
    pub(super) unsafe fn park(&self) -> ngx_int_t {
        let (r, u) = (self.request, self.upstream);
        // SAFETY: the caller's promise. With no cleanup, nginx takes the upstream for finished: on an error it
        // then does nothing but drop one reference to the request, the one added here.
        unsafe {
            *(*u).cleanup = None;
            ((*u).cleanup, (*u).state) = (null_mut(), null_mut());
            self.request().hold();
            (*r).read_event_handler = Some(ngx_http_block_reading);
            (*r).write_event_handler = Some(ngx_http_request_empty_handler);
        }
        ERROR
    }
}

pub(super) unsafe extern "C" fn create_key(r: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: nginx calls this on the live request's upstream, with a new `r->cache`.
    let create = || unsafe {
        let exchange = Exchange::of((*r).upstream);
        exchange.entry.set((*r).cache);
        let Some(key) = exchange.hooks.key(exchange) else {
            return exchange.original.create_key.map_or(ERROR, |create| create(r));
        };
        let keys = &raw mut (*(*r).cache).keys;

        allocated(ngx_array_push(keys)).cast::<ngx_str_t>().write(exchange.request().pool().text(&key));
        exchange.settings().make_room_for_key(key.len());
        OK
    };
    log::guard(create).unwrap_or(ERROR)
}

pub(super) unsafe extern "C" fn create_request(r: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: nginx calls this on the live request's upstream, and chooses a server right after.
    unsafe {
        let exchange = Exchange::of((*r).upstream);
        let conf = exchange.conf.get();
        bits(conf).set_cache(bits(exchange.original.conf).cache());
        let route = exchange.route.take();
        let to_origin = matches!(route, Route::Origin);
        exchange.route.set(route);
        if to_origin && log::guard(|| exchange.create_request()).flatten().is_none() {
            return ERROR;
        }
        if to_origin && !exchange.has_set_out() {
            return OK;
        }
        (*exchange.upstream).resolved = null_mut();
        (*conf).upstream = &raw mut DETOUR;
    }
    OK
}

unsafe extern "C" fn take_route(
    r: *mut ngx_http_request_t,
    _: *mut ngx_http_upstream_srv_conf_t,
) -> ngx_int_t {
    // SAFETY: only `create_request` leads here, so the request is live and its upstream taken over.
    unsafe {
        let u = (*r).upstream;
        let exchange = Exchange::of(u);
        (*exchange.conf.get()).upstream = (*exchange.original.conf).upstream;
        ((*u).resolved, (*u).upstream) = (exchange.original.resolved, null_mut());
        match exchange.route.take() {
            Route::Origin => exchange.prepare_try(),
            route @ (Route::Stale | Route::Socket(_)) => {
                exchange.route.set(route);
                exchange.end_tries();
                (*u).peer.get = Some(get_local);
                ((*u).peer.name, (*u).peer.tries) = (&raw mut PEER_NAME, 0);
                (*u).request_bufs = null_mut();
                bits(u).set_ssl(0);
                OK
            }
            Route::Park | Route::Parked => {
                exchange.drop_new_states();
                exchange.route.set(Route::Parked);
                exchange.park()
            }
        }
    }
}

unsafe extern "C" fn get_local(peer: *mut ngx_peer_connection_t, _: *mut c_void) -> ngx_int_t {
    // SAFETY: only `take_route` sets this. The connection is set up as `ngx_event_connect_peer` would, and
    // nginx closes it with the upstream.
    unsafe {
        let exchange = Exchange::of_peer(peer);
        exchange.drop_new_states();
        let Route::Socket(socket) = exchange.route.take() else { return DECLINED };
        let c = ngx_get_connection(socket.as_raw_fd(), (*peer).log);
        if c.is_null() {
            return ERROR;
        }
        (*c).fd = socket.into_raw_fd();
        (*peer).connection = c;
        ((*c).recv, (*c).recv_chain) = (ngx_io.recv, ngx_io.recv_chain);
        ((*c).send, (*c).send_chain) = (ngx_io.send, ngx_io.send_chain);
        ((*(*c).read).log, (*(*c).write).log) = ((*peer).log, (*peer).log);
        (*c).type_ = libc::SOCK_STREAM;
        bits(c).set_tcp_nodelay(ngx_connection_tcp_nodelay_e_NGX_TCP_NODELAY_DISABLED);
        bits(c).set_tcp_nopush(ngx_connection_tcp_nopush_e_NGX_TCP_NOPUSH_DISABLED);
        bits((*c).write).set_ready(1);
        if ngx_event_actions.add_conn.is_some_and(|add| add(c) == OK) { DONE } else { ERROR }
    }
}
