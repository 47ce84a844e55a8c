//! A subrequest that fetches a source for an exchange, and sends the client nothing.

use std::ffi::c_void;
use std::ptr::null_mut;

use super::exchange::resume;
use super::inherit::{self, Inherit};
use super::pool::allocated;
use super::sys::*;
use super::{Exchange, Handler, Hooks, Request};

const USER_AGENT: &str = concat!("coldgate/", env!("CARGO_PKG_VERSION"));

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

impl Exchange {
    /// Starts a GET for this request's path with the query `args`, through `handler` and past the cache. It
    /// carries none of the client's headers. `hooks` are woken to `fetch` it.
    pub fn start_source(&self, handler: Handler, args: &[u8], hooks: impl Hooks) -> Option<()> {
        let (r, mut sr) = (self.request, null_mut());
        // SAFETY: the request is live, and the subrequest shares its pool. As a background subrequest it takes
        // no part in the order of output. nginx has posted it, so its write handler runs next.
        unsafe {
            let on_end = self.request().pool().zeroed::<ngx_http_post_subrequest_t>(1);
            (*on_end).handler = Some(contain);
            (*on_end).data = std::ptr::from_ref(self).cast_mut().cast();
            let flags = (NGX_HTTP_SUBREQUEST_CLONE | NGX_HTTP_SUBREQUEST_BACKGROUND) as ngx_uint_t;
            if ngx_http_subrequest(r, &raw mut (*r).uri, null_mut(), &mut sr, on_end, flags) != OK {
                return None;
            }
            (*sr).write_event_handler = Some(ngx_http_request_empty_handler);
            let subrequest = Request::new(sr);
            make_anonymous(self.request(), subrequest);
            subrequest.set_args(args);
            self.captures.give_to(subrequest);

            let created = Self::create(subrequest, handler, None, Box::new(hooks)).ok();
            // This drops the handler's reference or, if it failed, the subrequest's own.
            ngx_http_finalize_request(sr, DONE);
            let source = created?;
            source.settings().expect_source();
            (*source.upstream).method = (*sr).method_name;
            source.is_source.set(true);
            self.source.set(source);
            (*sr).write_event_handler = Some(resume);
        }
        Some(())
    }

    /// The exchange that `start_source` began.
    pub fn source(&self) -> Option<&Self> {
        // SAFETY: it is in the same pool.
        unsafe { self.source.get().as_ref() }
    }

    /// Ends the source's fetch if it still runs, and makes its `$upstream_*` values this request's.
    pub fn end_source(&self) {
        let Some(source) = self.source() else { return };
        // SAFETY: both requests are live, and the source's upstream is not on the call stack. Its cleanup is
        // how nginx itself stops one.
        unsafe {
            if let Some(&Some(stop)) = (*source.upstream).cleanup.as_ref() {
                stop(source.request.cast());
            }
            let (ours, theirs) =
                (&raw mut (*self.request).upstream_states, (*source.request).upstream_states);
            if (*ours).is_null() {
                *ours = theirs;
            } else if let Some(theirs) = theirs.as_ref() {
                for &state in theirs.as_slice::<ngx_http_upstream_state_t>() {
                    allocated(ngx_array_push(*ours)).cast::<ngx_http_upstream_state_t>().write(state);
                }
            }
        }
    }

    /// The URL that `start_source` would fetch, without its query: the scheme and server of `proxy_pass`, the
    /// URI of `proxy_pass`, and the request's path as the proxy module would take it.
    pub fn proxy_target(&self) -> [&[u8]; 3] {
        // SAFETY: the upstream is the proxy module's, whose context is longer than what is read of it here.
        // Its layout is checked before any pointer in it is followed.
        unsafe {
            let module = (*self.upstream).output.tag.cast::<ngx_module_t>();
            let context = (*slot::<coldgate_proxy_ctx_t>((*self.request).ctx, module)).read();
            assert!(
                context.key_start.data == (*self.upstream).schema.data,
                "unknown layout of the proxy module"
            );
            let verbatim = context.uri.len == 0 && (*bits(self.request)).valid_unparsed_uri() != 0;
            let path = if verbatim { self.request().raw_path() } else { bytes((*self.request).uri) };
            [bytes(context.key_start), bytes(context.uri), path]
        }
    }
}

/// Turns a clone into a GET with no body and no headers but a User-Agent. `proxy_set_header` can still pass
/// on those of the client's that are not withheld.
fn make_anonymous(client: Request<'_>, clone: Request<'_>) {
    inherit::variables(client, clone, |name| match name {
        _ if is_withheld(name) => Inherit::Never,
        _ if name.starts_with(b"http_") || name == b"remote_user" => Inherit::Always,
        _ => Inherit::IfKnown,
    });
    // SAFETY: both requests are live and share a pool. Zeroes are "no such header".
    unsafe {
        let (from, to) = (&raw const (*client.raw).headers_in, &raw mut (*clone.raw).headers_in);
        to.write_bytes(0, 1);
        ((*to).server, (*to).x_forwarded_for) = ((*from).server, (*from).x_forwarded_for);
        ((*to).content_length_n, (*to).keep_alive_n) = (-1, -1);
        clone.clear_headers();
        clone.headers().push(b"User-Agent", USER_AGENT.as_bytes());
        ((*clone.raw).method, (*clone.raw).method_name) = (NGX_HTTP_GET as _, literal("GET"));
        (*clone.raw).request_body = null_mut();
    }
}

/// Keeps the end of the subrequest from ending the request. nginx would do that on an error, and also if the
/// client has left, when others may still be waiting for the result.
unsafe extern "C" fn contain(sr: *mut ngx_http_request_t, parent: *mut c_void, _: ngx_int_t) -> ngx_int_t {
    // SAFETY: `start_source` passed the parent exchange, which is in the live subrequest's pool.
    unsafe {
        let (parent, connection) = (&*parent.cast::<Exchange>(), (*sr).connection);
        if (*connection).error() != 0 {
            (*connection).set_error(0);
            parent.hidden_error.set(true);
        }
        super::log::guard(|| parent.waker().post());
    }
    OK
}
