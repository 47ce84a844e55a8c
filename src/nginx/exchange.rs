//! A request's dealings with its upstream, put under the module's control.
//!
//! The location's own handler sets up `r->upstream` but is kept from starting it. From then on the
//! [`Hooks`] say what happens, through the methods in `route.rs`, and hear how it ends.

use std::any::Any;
use std::cell::{Cell, OnceCell, UnsafeCell};
use std::ffi::c_void;
use std::ops::ControlFlow;
use std::ptr::{null, null_mut};

use super::captures::Captures;
use super::pool::allocated;
use super::route::{self, Route};
use super::sys::*;
use super::tries::Tries;
use super::writing::Writing;
use super::{Answer, Code, End, Event, Handler, Request, Setback, Url, log, module};

/// What becomes of a response.
pub enum Flow {
    /// It goes to the client.
    Send,
    /// Its body goes to [`Hooks::collect`]. For sources only.
    Collect,
    /// It goes nowhere. nginx still reads it to its end if it is storing it.
    Discard,
}

/// The module's side of an exchange.
pub trait Hooks: Any {
    /// Something may have changed: the exchange is ready to begin, or its waker has fired, or nginx has ended
    /// a wait of its own.
    fn wake(&self, exchange: &Exchange);

    /// The cache key, if not the configured one.
    fn key(&self, _: &Exchange) -> Option<Vec<u8>> {
        None
    }

    /// The head of the request to send in place of the upstream module's `draft`.
    fn request(&self, _: &Exchange, _draft: &[u8]) -> Option<Vec<u8>> {
        None
    }

    /// After [`Exchange::manage_tries`]: whether to leave the upstream module, and `fetch_again` later.
    fn try_again(&self, _: &Exchange, _: Setback<'_>) -> bool {
        false
    }

    /// The upstream's header has been read, and nginx has yet to act on it.
    fn answered(&self, _: &Exchange, _: Answer<'_>) {}

    /// A response is about to be sent: the upstream's, the cache's or an error page.
    fn header(&self, exchange: &Exchange) -> Flow;

    /// Whether the answer is to be read into the cache although it fails the client's condition or range.
    fn outlasts_client(&self, _: &Exchange) -> bool {
        false
    }

    /// Takes a piece of a source's body. `Break` fails the fetch.
    fn collect(&self, _: &[u8]) -> ControlFlow<()> {
        ControlFlow::Break(())
    }

    /// The upstream is done, and what could be stored is in the cache.
    fn finished(&self, exchange: &Exchange, end: End);

    /// The request is over. Only called if the exchange has ever waited.
    fn closed(&self, _: &Exchange) {}
}

pub(super) type Callback = Option<unsafe extern "C" fn(*mut ngx_http_request_t) -> ngx_int_t>;

/// The callbacks that the upstream's own module set.
pub(super) struct Original {
    pub conf: *mut ngx_http_upstream_conf_t,
    pub resolved: *mut ngx_http_upstream_resolved_t,
    pub schema: ngx_str_t,
    pub create_key: Callback,
    pub create_request: Callback,
    finalize_request: Option<unsafe extern "C" fn(*mut ngx_http_request_t, ngx_int_t)>,
    pub process_header: Cell<Callback>,
    pub reinit_request: Callback,
}

/// One request and one upstream. It lives in the request's pool.
#[repr(C)]
pub struct Exchange {
    /// The request's own copy of the upstream's settings. It is first, so that `u->conf` leads back here even
    /// after nginx has wiped the request's module contexts.
    pub(super) conf: UnsafeCell<ngx_http_upstream_conf_t>,
    pub(super) request: *mut ngx_http_request_t,
    pub(super) upstream: *mut ngx_http_upstream_t,
    pub(super) original: Original,
    pub(super) hooks: Box<dyn Hooks>,
    /// As the `*_pass` directive saw them, for a request that evaluates it again.
    pub(super) captures: Captures,
    /// The entry of its last lookup. An internal redirect takes that from the request without freeing it.
    pub(super) entry: Cell<*mut ngx_http_cache_t>,
    pub(super) route: Cell<Route>,
    pub(super) tries: Tries,
    /// How many entries `$upstream_addr` and its kin had before the present call into nginx.
    pub(super) states: Cell<usize>,
    /// The exchange that fetches this one's source.
    pub(super) source: Cell<*const Exchange>,
    /// Whether this one fetches another's source.
    pub(super) is_source: Cell<bool>,
    pub(super) writing: Writing,
    /// The connection's error flag, while it is hidden from a source's subrequest.
    pub(super) hidden_error: Cell<bool>,
    /// A timer that keeps a worker from exiting while a thread works for the request. Before 1.25.4 nginx sets none.
    pub(super) anchor: OnceCell<Event>,
    waker: OnceCell<Event>,
    pub(super) closed: Cell<bool>,
}

impl Exchange {
    /// Runs `handler` without letting it start its upstream. `url` is what it sees.
    /// The error is for the caller to return from its content handler.
    pub(super) fn create<'r>(
        request: Request<'r>,
        handler: Handler,
        url: Option<Url<'_>>,
        hooks: Box<dyn Hooks>,
    ) -> Result<&'r Self, Code> {
        let r = request.raw;
        // SAFETY: the request is live, and a `Handler` does nothing but set up an upstream and call
        // `ngx_http_upstream_init`, which returns at once while `aio` is set.
        unsafe {
            let captures = Captures::of(request);
            bits(r).set_aio(1);
            let run = || (handler.0)(r);
            let code = url.map_or_else(run, |url| request.with_url(url, run));
            bits(r).set_aio(0);
            if code != DONE {
                return Err(Code(code));
            }

            let u = (*r).upstream;
            let original = Original {
                conf: (*u).conf,
                resolved: (*u).resolved,
                schema: (*u).schema,
                create_key: (*u).create_key.replace(route::create_key),
                create_request: (*u).create_request.replace(route::create_request),
                finalize_request: (*u).finalize_request.replace(finalize_request),
                process_header: Cell::new(None),
                reinit_request: (*u).reinit_request,
            };
            let exchange = Self {
                conf: (*u).conf.read().into(),
                request: r,
                upstream: u,
                original,
                hooks,
                captures,
                entry: null_mut::<ngx_http_cache_t>().into(),
                route: Route::Park.into(),
                tries: Tries::default(),
                states: 0.into(),
                source: null::<Self>().into(),
                is_source: false.into(),
                writing: Writing::default(),
                hidden_error: false.into(),
                anchor: OnceCell::new(),
                waker: OnceCell::new(),
                closed: false.into(),
            };
            let exchange = request.pool().keep(exchange, destroy);
            (*u).conf = exchange.cast();
            *slot((*r).ctx, module::this()) = exchange;
            Ok(&*exchange)
        }
    }

    /// The body of a content handler: sets up `handler`'s upstream, and wakes `hooks` as soon as the request's
    /// body is in. `url` is what variables in the `*_pass` directive see. With one, the request itself never goes
    /// to the upstream, so its body is dropped.
    /// The error is what `handler` failed with.
    pub fn begin(
        request: Request<'_>,
        handler: Handler,
        url: Option<Url<'_>>,
        hooks: impl Hooks,
    ) -> Result<Code, Code> {
        let r = request.raw;
        if url.is_some() {
            request.drop_body()?;
        }
        // SAFETY: the request is live. If the handler began to read a body and nginx has yet to call the
        // body's `post_handler`, that call is the one that would have started the upstream.
        unsafe {
            let earlier = (*r).request_body;
            let exchange = Self::create(request, handler, url, Box::new(hooks))?;
            let body = (*r).request_body;
            let pending = body != earlier
                && bits(r).request_body_no_buffering() == 0
                && ((*body).rest > 0 || ((*body).rest == 0 && bits(body).last_saved() == 0));
            if pending {
                (*body).post_handler = Some(resume);
            } else {
                exchange.wake_hooks();
            }
        }
        Ok(Code(DONE))
    }

    /// The exchange of the request's present location.
    pub(super) fn current(request: Request<'_>) -> Option<&Self> {
        // SAFETY: only `create` sets the module's context.
        unsafe { (*slot::<Self>((*request.raw).ctx, module::this())).as_ref() }
    }

    /// False once an internal redirect has led the request elsewhere.
    pub fn is_current(&self) -> bool {
        Self::current(self.request()).is_some_and(|current| std::ptr::eq(current, self))
    }

    /// Every exchange that the request has had, through any internal redirects, latest first.
    pub fn all(request: Request<'_>) -> impl Iterator<Item = &Self> {
        // SAFETY: a pool cleanup with that handler was added by `create`, and its data is in the pool.
        unsafe {
            let is_ours =
                |handler| std::ptr::fn_addr_eq(handler, destroy as unsafe extern "C" fn(*mut c_void));
            std::iter::successors((*(*request.raw).pool).cleanup.as_ref(), |cleanup| cleanup.next.as_ref())
                .filter(move |cleanup| cleanup.handler.is_some_and(is_ours))
                .map(|cleanup| &*cleanup.data.cast::<Self>())
                .filter(move |exchange| exchange.request == request.raw)
        }
    }

    /// # Safety
    /// `u` must be an upstream that `create` has taken over, in a live request.
    pub(super) unsafe fn of<'r>(u: *mut ngx_http_upstream_t) -> &'r Self {
        // SAFETY: the caller's promise.
        unsafe { &*(*u).conf.cast() }
    }

    /// Its request.
    pub fn request(&self) -> Request<'_> {
        // SAFETY: the exchange is in the request's pool.
        unsafe { Request::new(self.request) }
    }

    /// Its hooks, if they are of that type.
    pub fn hooks<T: Hooks>(&self) -> Option<&T> {
        (&*self.hooks as &dyn Any).downcast_ref()
    }

    /// The event that leads to [`Hooks::wake`]. It does nothing once the request is over.
    pub fn waker(&self) -> &Event {
        self.waker.get_or_init(|| {
            let this = std::ptr::from_ref(self);
            // SAFETY: the request is live. nginx runs the cleanup before it frees the pool, and that retires
            // the event, so `this` is valid whenever the event fires.
            unsafe {
                let cleanup = allocated(ngx_http_cleanup_add(self.request, 0));
                (*cleanup).handler = Some(close);
                (*cleanup).data = this.cast_mut().cast();
                Event::new(move || run(this))
            }
        })
    }

    /// Whether a thread is reading or writing its cache file. The hooks are woken when a read is done.
    pub fn is_busy(&self) -> bool {
        // SAFETY: the request is live.
        unsafe { bits(self.request).aio() != 0 }
    }

    /// Cancels whatever would wake the hooks.
    pub fn cancel_wake(&self) {
        if let Some(waker) = self.waker.get() {
            waker.cancel();
        }
    }

    /// Ends a request that is not in the upstream module's hands.
    pub fn finish(&self, code: Code) {
        // SAFETY: the request is live, and whoever called the hooks holds another reference to it.
        unsafe {
            (*self.request).read_event_handler = Some(ngx_http_block_reading);
            (*self.request).write_event_handler = Some(ngx_http_request_empty_handler);
            ngx_http_finalize_request(self.request, code.0);
        }
    }

    /// Says whether a waiting request ends as soon as its client leaves.
    pub fn watch_client(&self, watch: bool) {
        // SAFETY: the request and its connection are live.
        unsafe {
            // Under `post_action`, nginx would redirect the request in mid-wait instead of ending it.
            let watch = watch
                && (*self.conf.get()).ignore_client_abort == 0
                && (*self.request().core_conf()).post_action.data.is_null();
            (*self.request).read_event_handler =
                Some(if watch { ngx_http_test_reading } else { ngx_http_block_reading });
            let read = (*(*self.request).connection).read;
            if watch && (bits(read).ready() != 0 || self.request().client_left()) {
                ngx_post_event(read, &raw mut ngx_posted_events);
            }
        }
    }

    /// Has nginx end a request whose client has left, as it does at once when there is nothing to store.
    pub fn abandon(&self) {
        // SAFETY: the request is live, and whoever called the hooks holds another reference to it. While its
        // upstream runs, the read handler is nginx's check for a broken connection.
        unsafe {
            bits(self.upstream).set_cacheable(0);
            (*self.request).read_event_handler.into_iter().for_each(|check| check(self.request));
        }
    }

    fn wake_hooks(&self) {
        if log::guard(|| self.hooks.wake(self)).is_none() {
            // Stopping an upstream that runs drops a reference, and the request must not be kept alive for that.
            self.request().hold();
            self.finish(Code(ERROR));
        }
    }
}

/// Wakes the hooks from an event of the module's own, as nginx's event handlers would.
///
/// # Safety
/// The exchange must be live. It may be freed by the time this returns.
unsafe fn run(exchange: *const Exchange) {
    // SAFETY: the caller's promise. The extra reference keeps the request alive until the hooks return.
    unsafe {
        let r = (*exchange).request;
        let connection = (*r).connection;
        (*(*(*connection).log).data.cast::<ngx_http_log_ctx_t>()).current_request = r;
        if (*exchange).hidden_error.take() {
            bits(connection).set_error(1);
        }
        (*exchange).request().hold();
        (*exchange).wake_hooks();
        ngx_http_finalize_request(r, DONE);
        ngx_http_run_posted_requests(connection);
    }
}

/// The request's handler for when nginx has read its body or a cache file's header, or ended a lock wait.
pub(super) unsafe extern "C" fn resume(r: *mut ngx_http_request_t) {
    // SAFETY: it is only set on a request whose upstream has been taken over.
    unsafe {
        let exchange = Exchange::of((*r).upstream);
        if exchange.closed.get() {
            // The request was terminated during a read by a thread, and has been waiting for that.
            ngx_http_finalize_request(r, ERROR);
        } else if !exchange.is_busy() && log::guard(|| exchange.waker().post()).is_none() {
            exchange.finish(Code(ERROR));
        }
    }
}

unsafe extern "C" fn finalize_request(r: *mut ngx_http_request_t, code: ngx_int_t) {
    // SAFETY: nginx calls this once, on the live request's present upstream.
    unsafe {
        let exchange = Exchange::of((*r).upstream);
        if exchange.cache().is_none() && !exchange.entry.get().is_null() {
            // A header filter has failed the answer, and led to an `error_page`.
            ngx_http_file_cache_free(exchange.entry.get(), null_mut());
        }
        log::guard(|| exchange.hooks.finished(exchange, exchange.conclude(code)));
        if let Some(original) = exchange.original.finalize_request {
            original(r, code);
        }
        // A subrequest has been broken off while a thread writes its answer. nginx would free the request under the
        // thread, or call on the upstream that has ended.
        if code == DONE && !exchange.request().is_main() && exchange.is_busy() {
            exchange.request().hold();
            (*r).write_event_handler = Some(let_go);
        }
    }
}

/// The handler of a subrequest that is only kept for a thread.
unsafe extern "C" fn let_go(r: *mut ngx_http_request_t) {
    // SAFETY: `finalize_request` set this, and added the reference. A terminated request has waited for the thread.
    unsafe {
        let exchange = Exchange::of((*r).upstream);
        if !exchange.is_busy() {
            (*r).write_event_handler = Some(ngx_http_request_empty_handler);
            ngx_http_finalize_request(r, if exchange.closed.get() { ERROR } else { DONE });
        }
    }
}

unsafe extern "C" fn close(exchange: *mut c_void) {
    // SAFETY: nginx runs a request's cleanups while its pool is whole.
    let exchange = unsafe { &*exchange.cast::<Exchange>() };
    exchange.closed.set(true);
    if let Some(waker) = exchange.waker.get() {
        waker.retire();
    }
    log::guard(|| exchange.hooks.closed(exchange));
}

/// Not generic and never inlined, so that it has the one address that `Exchange::all` looks for.
#[inline(never)]
unsafe extern "C" fn destroy(exchange: *mut c_void) {
    let exchange = exchange.cast::<Exchange>();
    // SAFETY: `create` put an exchange there, and a pool is destroyed once. The waker is retired here too,
    // because a cleanup that is added while nginx is running them is never run.
    log::guard(|| unsafe {
        (*exchange).waker.get().map(Event::retire);
        *slot::<Exchange>((*(*exchange).request).ctx, module::this()) = null_mut();
        exchange.drop_in_place();
    });
}
