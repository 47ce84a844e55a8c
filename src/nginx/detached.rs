//! A refresh that runs as a request of its own, on a connection that no client owns.
//!
//! nginx's background update is a subrequest, so the client's connection serves nothing else until it ends.

use std::ffi::CStr;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicIsize, Ordering};

use super::inherit::{self, Inherit};
use super::pool::{Pool, allocated};
use super::sys::*;
use super::{Code, Exchange, Request, log, process, wakeup};

/// Variables that depend on the client's connection or on another module's context.
const PINNED: [&str; 11] = [
    "scheme",
    "https",
    "ssl_",
    "http2",
    "http3",
    "proxy_protocol_",
    "realip_",
    "remote_user",
    "request_id",
    "connection",
    "slice_range",
];

/// Headers about the client's own message.
const NOT_COPIED: [&str; 4] = ["content-length", "transfer-encoding", "expect", "upgrade"];

impl Request<'_> {
    /// Whether no client waits for its response, as with a refresh or a `mirror`.
    pub fn is_background(self) -> bool {
        // SAFETY: the request is live.
        unsafe { bits(self.raw).background() != 0 }
    }

    /// Whether `refresh_detached` started it. Nothing else makes a main request a background one.
    pub fn is_detached(self) -> bool {
        self.is_main() && self.is_background()
    }

    /// Whether `refresh_detached` can repeat it: it is a GET or HEAD, and has no body to send on.
    pub fn can_be_copied(self) -> bool {
        // SAFETY: the request is live, and so is its body if it has one.
        let has_body = unsafe {
            let is_kept = (*self.raw).request_body.as_ref().is_some_and(|body| !body.bufs.is_null());
            bits(self.raw).request_body_no_buffering() != 0
                || is_kept && (*self.raw).headers_in.content_length_n != 0
        };
        self.only_reads() && !has_body
    }
}

impl Exchange {
    /// Makes a request like this exchange's, in the same location, whose response goes nowhere. `begin`
    /// is its content handler. Does nothing if the worker is short of connections.
    pub fn refresh_detached(&self, begin: impl FnOnce(Request<'_>) -> Code) {
        let Some(c) = process::has_spare_connections().then(|| connect_like(self.request())).flatten() else {
            return;
        };
        // SAFETY: the connection is set up as `ngx_http_init_connection` would. nginx closes it with the
        // request, and leaves the connection struct itself readable.
        unsafe {
            let r = ngx_http_create_request(c);
            if r.is_null() {
                return ngx_http_close_connection(c);
            }
            (*c).data = r.cast();
            let copy = Request::new(r);
            let code = log::guard(|| {
                copy_request(self.request(), copy);
                self.captures.give_to(copy);
                begin(copy).0
            });
            ngx_http_finalize_request(r, code.unwrap_or(ERROR));
            ngx_http_run_posted_requests(c);
        }
    }
}

/// A connection with the client's addresses that swallows all output.
fn connect_like(request: Request<'_>) -> Option<*mut ngx_connection_t> {
    // Any descriptor that epoll accepts will do.
    let fd = wakeup::eventfd().ok()?;
    // SAFETY: the client's connection is live, and all that is taken from it is copied or is configuration.
    unsafe {
        let (client, cycle_log) = ((*request.raw).connection, (*ngx_cycle).log);
        if ngx_connection_local_sockaddr(client, null_mut(), 0) != OK {
            return None;
        }
        let c = ngx_get_connection(fd.as_raw_fd(), cycle_log);
        c.as_mut()?.fd = fd.into_raw_fd();
        (*c).pool = allocated(ngx_create_pool(1024, cycle_log));
        let pool = Pool::new((*c).pool);

        let (log, log_context) = (pool.copy((*client).log, 1), pool.zeroed::<ngx_http_log_ctx_t>(1));
        ((*log_context).connection, (*log).data) = (c, log_context.cast());
        ((*c).log, (*(*c).pool).log) = (log, log);
        for event in [(*c).read, (*c).write] {
            (*event).log = log;
            (*event).handler = Some(on_event);
        }
        // At the end of its input, a connection is closed rather than kept alive.
        bits((*c).read).set_eof(1);
        bits((*c).write).set_ready(1);

        ((*c).listening, (*c).number, (*c).start_time) =
            ((*client).listening, (*client).number, ngx_current_msec);
        ((*c).socklen, (*c).local_socklen) = ((*client).socklen, (*client).local_socklen);
        let copy_address = |from: *mut sockaddr, len| {
            let to = pool.zeroed::<ngx_sockaddr_t>(1);
            to.cast::<u8>().copy_from(from.cast(), size_of::<ngx_sockaddr_t>().min(len as usize));
            to.cast()
        };
        (*c).sockaddr = copy_address((*client).sockaddr, (*client).socklen);
        (*c).local_sockaddr = copy_address((*client).local_sockaddr, (*client).local_socklen);
        (*c).addr_text = pool.text(bytes((*client).addr_text));
        (*c).buffer = allocated(ngx_create_temp_buf((*c).pool, 1));
        (*c).send_chain = Some(discard);
        bits(c).set_tcp_nodelay(ngx_connection_tcp_nodelay_e_NGX_TCP_NODELAY_DISABLED);
        bits(c).set_tcp_nopush(ngx_connection_tcp_nopush_e_NGX_TCP_NOPUSH_DISABLED);

        let (http, clients) =
            (pool.zeroed::<ngx_http_connection_t>(1), (*(*request.raw).main).http_connection);
        ((*http).addr_conf, (*http).conf_ctx) = ((*clients).addr_conf, (*clients).conf_ctx);
        (*c).data = http.cast();

        count(c"ngx_stat_active", 1);
        Some(c)
    }
}

/// Adds to one of stub_status's counts, which only some builds of nginx have. Closing takes it off again.
fn count(name: &CStr, change: isize) {
    // SAFETY: each such symbol is a pointer to an atomic in shared memory.
    let count = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()).cast::<&AtomicIsize>().as_ref() };
    if let Some(count) = count {
        count.fetch_add(change, Ordering::Relaxed);
    }
}

/// Makes a new request a deep copy of `original`, so that it can outlive it.
fn copy_request(original: Request<'_>, copy: Request<'_>) {
    let (from, to, pool) = (original.raw, copy.raw, copy.pool());
    // SAFETY: both requests are live. Every string is copied; the rest is configuration.
    unsafe {
        let text = |text| pool.text(bytes(text));
        ((*to).main_conf, (*to).srv_conf) = ((*from).main_conf, (*from).srv_conf);
        (*to).loc_conf = pool.copy((*from).loc_conf, ngx_http_max_module);
        let core = pool.copy(original.core_conf(), 1);
        (*core).post_action = ngx_str_t::empty();
        *slot((*to).loc_conf, &raw const ngx_http_core_module) = core;

        ((*to).uri, (*to).args, (*to).exten) = (text((*from).uri), text((*from).args), text((*from).exten));
        ((*to).unparsed_uri, (*to).request_line) = (text((*from).unparsed_uri), text((*from).request_line));
        ((*to).http_protocol, (*to).headers_in.server) =
            (text((*from).http_protocol), text((*from).headers_in.server));
        ((*to).method, (*to).method_name) = ((*from).method, text((*from).method_name));
        // HTTP/0.9 has no response header to write.
        ((*to).http_version, (*to).phase_handler) = (NGX_HTTP_VERSION_9 as _, (*from).phase_handler);
        (*to).write_event_handler = Some(ngx_http_request_empty_handler);

        let (was, is) = (bits(from), bits(to));
        is.set_valid_location(was.valid_location());
        is.set_valid_unparsed_uri(was.valid_unparsed_uri());
        is.set_quoted_uri(was.quoted_uri());
        is.set_add_uri_to_alias(was.add_uri_to_alias());
        is.set_internal(was.internal());
        is.set_background(1);
        is.set_header_only(1);
        is.set_logged(1);
        // As nginx does once it has read a request.
        is.set_stat_reading(0);
        is.set_stat_writing(1);
        count(c"ngx_stat_reading", -1);
        count(c"ngx_stat_writing", 1);
    }
    copy_headers(original, copy);
    // SAFETY: as above. There is no body, but the client may have said so.
    unsafe {
        (*to).headers_in.content_length_n = if (*from).headers_in.content_length_n == 0 { 0 } else { -1 }
    };
    let is_pinned = |name: &[u8]| PINNED.iter().any(|prefix| name.starts_with(prefix.as_bytes()));
    inherit::variables(
        original,
        copy,
        |name| if is_pinned(name) { Inherit::Always } else { Inherit::IfKnown },
    );
}

fn copy_headers(original: Request<'_>, copy: Request<'_>) {
    copy.clear_headers();
    for (name, value) in original.headers().iter() {
        let mut lower = name.to_ascii_lowercase();
        if NOT_COPIED.iter().any(|prefix| lower.starts_with(prefix.as_bytes())) {
            continue;
        }
        let (r, header) = (copy.raw, copy.headers().push(name, value));
        if lower.starts_with(b"if-") {
            // The origin may get the client's conditions, but nginx must not fail the refresh by them.
            continue;
        }
        // SAFETY: the request is live. nginx's handlers only file a header that they have accepted once
        // before, except Host's, which would choose the server anew.
        unsafe {
            let core = copy.core_main_conf();
            let known = ngx_hash_find(
                &raw mut (*core).headers_in_hash,
                (*header).hash,
                lower.as_mut_ptr(),
                lower.len(),
            );
            if lower == b"host" {
                (*r).headers_in.host = header;
            } else if let Some(&ngx_http_header_t { handler: Some(file), offset, .. }) =
                known.cast::<ngx_http_header_t>().as_ref()
            {
                file(r, header, offset);
            }
        }
    }
}

/// Stands in for nginx's private `ngx_http_request_handler`. There is never anything to read.
unsafe extern "C" fn on_event(event: *mut ngx_event_t) {
    // SAFETY: the event is that of an open connection, whose data is its request.
    unsafe {
        let c = (*event).data.cast::<ngx_connection_t>();
        let r = (*c).data.cast::<ngx_http_request_t>();
        if bits(c).close() != 0 {
            Request::new(r).hold();
            ngx_http_finalize_request(r, ERROR);
        } else if let Some(handler) = (*r).write_event_handler.filter(|_| bits(event).write() != 0) {
            if bits(event).delayed() != 0 && bits(event).timedout() != 0 {
                bits(event).set_delayed(0);
                bits(event).set_timedout(0);
            }
            handler(r);
        }
        ngx_http_run_posted_requests(c);
    }
}

unsafe extern "C" fn discard(
    _: *mut ngx_connection_t,
    mut link: *mut ngx_chain_t,
    _: off_t,
) -> *mut ngx_chain_t {
    // SAFETY: nginx passes a chain of buffers to be marked as sent.
    unsafe {
        while let Some(&ngx_chain_t { buf, next }) = link.as_ref() {
            ((*buf).pos, (*buf).file_pos) = ((*buf).last, (*buf).file_last);
            link = next;
        }
    }
    null_mut()
}
