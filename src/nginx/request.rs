//! A request, and the ways to answer it.

use std::fmt::Display;
use std::marker::PhantomData;

use super::log::{self, Level};
use super::pool::Pool;
use super::sys::*;
use super::{Headers, inherit};

/// Known by its address.
static NO_STORE: [u8; 8] = *b"no-store";

/// What a handler returns to nginx, or a request is finished with.
#[derive(Clone, Copy)]
#[must_use]
pub struct Code(pub(super) ngx_int_t);

impl Code {
    /// Nothing more is to be sent.
    pub const OK: Self = Self(OK);

    /// nginx's page for an error status, or the operator's `error_page`.
    pub fn error(status: u16) -> Self {
        Self(status as _)
    }
}

/// What to show variables in place of a request's own URL.
#[derive(Clone, Copy)]
pub struct Url<'a> {
    /// `None` leaves the path as it is.
    pub path: Option<&'a [u8]>,
    pub args: &'a [u8],
}

/// A request or subrequest, lent for the length of a callback.
#[derive(Clone, Copy, PartialEq)]
pub struct Request<'r> {
    pub(super) raw: *mut ngx_http_request_t,
    callback: PhantomData<&'r ()>,
}

impl<'r> Request<'r> {
    /// # Safety
    /// The request must stay alive for `'r`.
    pub(super) unsafe fn new(raw: *mut ngx_http_request_t) -> Self {
        Self { raw, callback: PhantomData }
    }

    pub(super) fn pool(self) -> Pool {
        // SAFETY: a live request has a live pool.
        unsafe { Pool::new((*self.raw).pool) }
    }

    pub(super) fn core_conf(self) -> *mut ngx_http_core_loc_conf_t {
        // SAFETY: a live request has a location.
        unsafe { *slot((*self.raw).loc_conf, &raw const ngx_http_core_module) }
    }

    pub(super) fn core_main_conf(self) -> *mut ngx_http_core_main_conf_t {
        // SAFETY: a live request has a configuration.
        unsafe { *slot((*self.raw).main_conf, &raw const ngx_http_core_module) }
    }

    /// Adds a reference to the main request, for a later `ngx_http_finalize_request` to drop.
    pub(super) fn hold(self) {
        // SAFETY: a live request's main request is live.
        unsafe {
            let main = bits((*self.raw).main);
            main.set_count(main.count() + 1);
        }
    }

    /// False for a subrequest.
    pub fn is_main(self) -> bool {
        // SAFETY: the request is live.
        unsafe { (*self.raw).main == self.raw }
    }

    /// Whether nginx itself sent it to its present location.
    pub fn is_internal(self) -> bool {
        // SAFETY: the request is live.
        unsafe { bits(self.raw).internal() != 0 }
    }

    /// Whether the method is GET or HEAD.
    pub fn only_reads(self) -> bool {
        // SAFETY: the request is live.
        unsafe { (*self.raw).method & (NGX_HTTP_GET | NGX_HTTP_HEAD) as ngx_uint_t != 0 }
    }

    /// Whether the method is POST.
    pub fn is_post(self) -> bool {
        // SAFETY: the request is live.
        unsafe { (*self.raw).method == NGX_HTTP_POST as ngx_uint_t }
    }

    /// `$remote_addr`.
    pub fn client_address(self) -> &'r [u8] {
        // SAFETY: the text lasts as long as the connection.
        unsafe { bytes((*(*self.raw).connection).addr_text) }
    }

    /// Whether nginx has seen the client leave.
    pub fn client_left(self) -> bool {
        // SAFETY: a live request has a connection.
        unsafe { bits((*self.raw).connection).error() != 0 }
    }

    /// The parent of a subrequest.
    pub fn parent(self) -> Option<Self> {
        // SAFETY: a live subrequest's parent is live.
        unsafe { (!(*self.raw).parent.is_null()).then(|| Self::new((*self.raw).parent)) }
    }

    /// Whether the client has left, even if nothing was watching for that.
    pub fn client_hung_up(self) -> bool {
        // SAFETY: a live request has a connection. epoll sets the flag whatever handles the event.
        self.client_left() || unsafe { bits((*(*self.raw).connection).read).pending_eof() != 0 }
    }

    /// Whether it may be sent twice: its method is idempotent, and its body is kept.
    pub fn is_repeatable(self) -> bool {
        let idempotent = NGX_HTTP_GET | NGX_HTTP_HEAD | NGX_HTTP_OPTIONS | NGX_HTTP_PUT | NGX_HTTP_DELETE;
        // SAFETY: the request is live.
        unsafe {
            (*self.raw).method & idempotent as ngx_uint_t != 0
                && bits(self.raw).request_body_no_buffering() == 0
        }
    }

    /// Has nginx skip its body, unless that has been read. Whatever would read it then finds it empty.
    pub(super) fn drop_body(self) -> Result<(), Code> {
        // SAFETY: the request is live, and zeroes are an empty body. Discarding alone does nothing for HTTP/3.
        unsafe {
            match ngx_http_discard_request_body(self.raw) {
                OK => {}
                code => return Err(Code(code)),
            }
            if (*self.raw).request_body.is_null() {
                (*self.raw).request_body = self.pool().zeroed(1);
            }
        }
        Ok(())
    }

    /// Whether something has read a user name from its credentials, as `auth_basic` does.
    pub fn has_user(self) -> bool {
        // SAFETY: the request is live.
        unsafe { (*self.raw).headers_in.user.len > 0 }
    }

    /// `$host`.
    pub fn host(self) -> &'r [u8] {
        // SAFETY: both names last as long as the request.
        unsafe {
            let server: *mut ngx_http_core_srv_conf_t =
                *slot((*self.raw).srv_conf, &raw const ngx_http_core_module);
            let asked = (*self.raw).headers_in.server;
            bytes(if asked.len > 0 { asked } else { (*server).server_name })
        }
    }

    /// `$args`.
    pub fn args(self) -> &'r [u8] {
        // SAFETY: the text lasts as long as the request.
        unsafe { bytes((*self.raw).args) }
    }

    /// `$uri`.
    pub fn path(self) -> &'r [u8] {
        // SAFETY: the text lasts as long as the request.
        unsafe { bytes((*self.raw).uri) }
    }

    /// The path as the client wrote it, unless nginx has put another in its place.
    pub fn original_path(self) -> Option<&'r [u8]> {
        // SAFETY: the request is live.
        (unsafe { bits(self.raw).valid_unparsed_uri() } != 0).then(|| self.raw_path())
    }

    /// The path of `$request_uri`, as the client wrote it.
    pub(super) fn raw_path(self) -> &'r [u8] {
        // SAFETY: the text lasts as long as the request.
        let whole = unsafe { bytes((*self.raw).unparsed_uri) };
        &whole[..memchr::memchr(b'?', whole).unwrap_or(whole.len())]
    }

    /// Runs `work` while `$uri`, `$args` and `$request_uri` read as if the request were for `url`.
    pub fn with_url<T>(self, url: Url<'_>, work: impl FnOnce() -> T) -> T {
        // SAFETY: the request is live, and the strings put back are its own.
        unsafe {
            let before = ((*self.raw).uri, (*self.raw).args, (*self.raw).unparsed_uri);
            if let Some(path) = url.path.map(|path| self.pool().text(path)) {
                ((*self.raw).uri, (*self.raw).unparsed_uri) = (path, path);
            }
            self.set_args(url.args);
            let result = work();
            ((*self.raw).uri, (*self.raw).args, (*self.raw).unparsed_uri) = before;
            inherit::forget_request_uri(self);
            result
        }
    }

    pub(super) fn set_args(self, args: &[u8]) {
        let path = self.raw_path();
        // SAFETY: the request is live. The strings are a part of its own, or new in its pool.
        unsafe {
            if args.is_empty() {
                ((*self.raw).unparsed_uri.len, (*self.raw).args.len) = (path.len(), 0);
            } else {
                let whole = self.pool().text(&[path, b"?", args].concat());
                (*self.raw).unparsed_uri = whole;
                (*self.raw).args = ngx_str_t { len: args.len(), data: whole.data.add(path.len() + 1) };
            }
        }
        inherit::forget_request_uri(self);
    }

    /// The request's headers.
    pub fn headers(self) -> Headers<'r> {
        // SAFETY: the list is the live request's.
        unsafe { Headers::new(&raw mut (*self.raw).headers_in.headers) }
    }

    /// Gives the request an empty list of headers.
    pub(super) fn clear_headers(self) {
        // SAFETY: the request is live.
        let made = unsafe {
            ngx_list_init(
                &raw mut (*self.raw).headers_in.headers,
                (*self.raw).pool,
                16,
                size_of::<ngx_table_elt_t>(),
            )
        };
        assert_eq!(made, OK, "out of memory");
    }

    /// The response's headers so far.
    pub fn response_headers(self) -> Headers<'r> {
        // SAFETY: the list is the live request's.
        unsafe { Headers::new(&raw mut (*self.raw).headers_out.headers) }
    }

    /// The response's status.
    pub fn status(self) -> u16 {
        // SAFETY: the request is live.
        unsafe { (*self.raw).headers_out.status as u16 }
    }

    /// Adds a response header, beside any of that name.
    pub fn add_header(self, name: &'static str, value: &str) {
        self.response_headers().push(name.as_bytes(), value.as_bytes());
    }

    /// Makes this the only response header of its name. `None` leaves none.
    pub fn set_header(self, name: &'static str, mut value: Option<&str>) {
        // The first entry is reused, because nginx keeps pointers to some, for `$sent_http_*`.
        for entry in self.response_headers().named(name) {
            // SAFETY: the entry is in the live request's list.
            unsafe {
                match value.take() {
                    Some(value) => (*entry).value = self.pool().text(value.as_bytes()),
                    None => (*entry).hash = 0,
                }
            }
        }
        if let Some(value) = value {
            self.add_header(name, value);
        }
    }

    /// Adds `Cache-Control: no-store` in a way that can be recognised after an internal redirect.
    pub fn pin_no_store(self) {
        let entry = self.response_headers().push(b"Cache-Control", b"");
        // SAFETY: the entry is new, and nginx only reads a header's value.
        unsafe { (*entry).value = ngx_str_t { len: NO_STORE.len(), data: NO_STORE.as_ptr().cast_mut() } };
    }

    /// Whether `pin_no_store` has been called.
    pub fn has_no_store_pinned(self) -> bool {
        self.response_headers().values("Cache-Control").any(|value| value.as_ptr() == NO_STORE.as_ptr())
    }

    /// Answers with an error status and plain text, unless an `error_page` is there to do it.
    pub fn send_error(self, status: u16, text: &[u8]) -> Code {
        if !self.is_main() || u32::from(status) == NGX_HTTP_CLOSE || self.has_error_page(status) {
            return Code::error(status);
        }
        self.add_header("X-Content-Type-Options", "nosniff");
        self.send(status, "text/plain; charset=utf-8", text)
    }

    /// Answers with this very body, whatever the status.
    pub fn send(self, status: u16, media_type: &'static str, text: &[u8]) -> Code {
        // SAFETY: the request is live. A complex value with no script is its text, which is in the pool.
        unsafe {
            let mut body: ngx_http_complex_value_t = std::mem::zeroed();
            body.value = self.pool().text(text);
            // An `error_page` that led here would put its own status on the response.
            (*self.raw).err_status = 0;
            Code(ngx_http_send_response(self.raw, status.into(), &mut literal(media_type), &mut body))
        }
    }

    pub(super) fn has_error_page(self, status: u16) -> bool {
        // SAFETY: the request is live, and `error_pages` is null or an array of these.
        unsafe {
            let pages = (*self.core_conf()).error_pages.as_ref();
            let pages = pages.map_or(&[][..], |pages| pages.as_slice::<ngx_http_err_page_t>());
            bits(self.raw).error_page() == 0 && pages.iter().any(|page| page.status == status as ngx_int_t)
        }
    }

    /// Writes to the error log. nginx adds the client and the request line.
    pub fn log(self, level: Level, message: impl Display) {
        // SAFETY: a live request's connection has a log.
        unsafe { log::write_to((*(*self.raw).connection).log, level, message) }
    }
}
