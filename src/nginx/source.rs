//! A subrequest that fetches a source for an exchange, and sends the client nothing.

use std::ffi::c_void;
use std::ptr::null_mut;

use super::exchange::resume;
use super::inherit::{self, Inherit};
use super::pool::allocated;
use super::sys::*;
use super::{Exchange, Handler, Hooks, Request, Url};

/// What the module calls itself to an origin.
pub const USER_AGENT: &str = concat!("coldgate/", env!("CARGO_PKG_VERSION"));

/// Variables that would carry the client's credentials, ranges, conditions or preferences to the origin. In a
/// source's subrequest they are empty, even where `proxy_set_header` names them.
fn is_withheld(name: &[u8]) -> bool {
    let prefixes = [
        "http_cookie",
        "cookie_",
        "http_authorization",
        "http_proxy_",
        "http_range",
        "http_if_",
        "http_accept",
    ];
    prefixes.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}

/// What `proxy_pass` came to for a request.
pub struct ProxyPass<'x> {
    /// The scheme and server.
    pub server: &'x [u8],
    /// Its URI, which may be empty.
    pub uri: &'x [u8],
    /// Whether it has variables, in which case a URI is the whole target and not a prefix.
    pub is_dynamic: bool,
    /// The request's path, as the proxy module would take it.
    pub path: &'x [u8],
}

impl Exchange {
    /// Starts a GET for this request's path with the query of `url`, through `handler`. It carries none of the
    /// client's headers. `hooks` are woken to look it up and fetch it.
    pub fn start_source(&self, handler: Handler, url: Url<'_>, hooks: impl Hooks) -> Option<()> {
        // SAFETY: the request is live, and the subrequest shares its pool. nginx has posted it, so its write
        // handler runs next.
        unsafe {
            let on_end = (contain as _, std::ptr::from_ref(self).cast_mut().cast());
            let subrequest =
                anonymous_subrequest(self.request(), (*self.request).uri, NGX_HTTP_SUBREQUEST_CLONE, on_end)?;
            subrequest.set_args(url.args);
            self.captures.give_to(subrequest);

            let created = Self::create(subrequest, handler, Some(url), Box::new(hooks)).ok();
            // This drops the handler's reference or, if it failed, the subrequest's own.
            ngx_http_finalize_request(subrequest.raw, DONE);
            let source = created?;
            source.settings().expect_source();
            (*source.upstream).method = (*subrequest.raw).method_name;
            source.is_source.set(true);
            self.source.set(source);
            (*subrequest.raw).write_event_handler = Some(resume);
        }
        Some(())
    }

    /// The exchange that `start_source` began last.
    pub fn source(&self) -> Option<&Self> {
        // SAFETY: it is in the same pool.
        unsafe { self.source.get().as_ref() }
    }

    /// Breaks off the source's upstream if that still runs, and makes its `$upstream_*` values this request's.
    pub fn end_source(&self) {
        let Some(source) = self.source() else { return };
        // SAFETY: both requests are live, and the source's upstream is not on the call stack. Its cleanup is
        // how nginx itself stops one.
        unsafe {
            if let Some(&Some(stop)) = (*source.upstream).cleanup.as_ref() {
                stop(source.request.cast());
            }
            let ours = &raw mut (*self.request).upstream_states;
            let theirs = std::mem::take(&mut (*source.request).upstream_states);
            if (*ours).is_null() {
                *ours = theirs;
            } else if let Some(theirs) = theirs.as_ref() {
                for &state in theirs.as_slice::<ngx_http_upstream_state_t>() {
                    allocated(ngx_array_push(*ours)).cast::<ngx_http_upstream_state_t>().write(state);
                }
            }
        }
    }

    /// Its `proxy_pass`.
    pub fn proxy_pass(&self) -> ProxyPass<'_> {
        // SAFETY: the upstream is the proxy module's, whose context is longer than what is read of it here.
        // Its layout is checked before any pointer in it is followed.
        unsafe {
            let module = (*self.upstream).output.tag.cast::<ngx_module_t>();
            let context = (*slot::<coldgate_proxy_ctx_t>((*self.request).ctx, module)).read();
            assert!(
                context.key_start.data == self.original.schema.data,
                "unknown layout of the proxy module"
            );
            let verbatim = context.uri.len == 0 && bits(self.request).valid_unparsed_uri() != 0;
            ProxyPass {
                server: bytes(context.key_start),
                uri: bytes(context.uri),
                is_dynamic: !self.original.resolved.is_null(),
                path: if verbatim { self.request().raw_path() } else { bytes((*self.request).uri) },
            }
        }
    }
}

type OnEnd = unsafe extern "C" fn(*mut ngx_http_request_t, *mut c_void, ngx_int_t) -> ngx_int_t;

/// A GET with no body and no headers but a User-Agent, which does nothing until it is given a handler. Being
/// in the background, it takes no part in the order of output. `proxy_set_header` can still pass on those of
/// the client's headers that are not withheld.
pub(super) fn anonymous_subrequest(
    client: Request<'_>,
    mut uri: ngx_str_t,
    flags: u32,
    (handler, data): (OnEnd, *mut c_void),
) -> Option<Request<'_>> {
    // SAFETY: both requests are live and share a pool. Zeroes are "no such header".
    unsafe {
        let on_end = client.pool().copy(&ngx_http_post_subrequest_t { handler: Some(handler), data }, 1);
        let (flags, mut sr) = ((flags | NGX_HTTP_SUBREQUEST_BACKGROUND) as ngx_uint_t, null_mut());
        if ngx_http_subrequest(client.raw, &mut uri, null_mut(), &mut sr, on_end, flags) != OK {
            return None;
        }
        (*sr).write_event_handler = Some(ngx_http_request_empty_handler);
        let subrequest = Request::new(sr);
        inherit::variables(client, subrequest, |name| match name {
            _ if is_withheld(name) => Inherit::Never,
            b"remote_user" | b"image_key" => Inherit::Always,
            _ if name.starts_with(b"http_") => Inherit::Always,
            _ => Inherit::IfKnown,
        });

        let (from, to) = (&raw const (*client.raw).headers_in, &raw mut (*sr).headers_in);
        to.write_bytes(0, 1);
        ((*to).server, (*to).x_forwarded_for) = ((*from).server, (*from).x_forwarded_for);
        ((*to).content_length_n, (*to).keep_alive_n) = (-1, -1);
        subrequest.clear_headers();
        subrequest.headers().push(b"User-Agent", USER_AGENT.as_bytes());
        ((*sr).method, (*sr).method_name) = (NGX_HTTP_GET as _, literal("GET"));
        (*sr).request_body = null_mut();
        Some(subrequest)
    }
}

/// Keeps the end of the subrequest from ending the request. nginx would do that on an error, and also if the
/// client has left, when others may still be waiting for the result. But a request that has been terminated is
/// only waiting for the subrequest's thread, and before 1.25.4 nothing else would end it.
unsafe extern "C" fn contain(sr: *mut ngx_http_request_t, parent: *mut c_void, code: ngx_int_t) -> ngx_int_t {
    // SAFETY: `start_source` passed the parent exchange, which is in the live subrequest's pool.
    unsafe {
        let (parent, connection) = (&*parent.cast::<Exchange>(), (*sr).connection);
        if parent.closed.get() {
            return code;
        }
        if bits(connection).error() != 0 {
            bits(connection).set_error(0);
            parent.hidden_error.set(true);
        }
        super::log::guard(|| parent.waker().post());
    }
    OK
}
