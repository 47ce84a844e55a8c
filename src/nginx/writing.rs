//! An answer's way into the cache, and whether it got there.

use std::cell::Cell;
use std::ffi::{OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Exchange;
use super::cache::Cache;
use super::sys::*;

#[derive(Default)]
pub(super) struct Writing {
    /// The upstream module's own callbacks.
    start_body: Cell<Option<unsafe extern "C" fn(*mut c_void) -> ngx_int_t>>,
    read_body: Cell<ngx_event_pipe_input_filter_pt>,
    /// The most bytes of the body that are written.
    most: Cell<u64>,
    /// Whether the body is being read into the cache, and has been sound so far.
    is_under_way: Cell<bool>,
    has_failed: Cell<bool>,
}

impl Exchange {
    /// Has nginx write the body of the answer, whose header has arrived, to the cache, and give up once that is
    /// longer than `most`.
    pub fn store_body(&self, most: u64) {
        self.writing.most.set(most);
        // SAFETY: the upstream is live, and has not started on the body.
        self.writing.start_body.set(unsafe { (*self.upstream).input_filter_init.replace(start_body) });
    }

    /// How much of a body nginx has written to the cache.
    pub fn stored_len(&self) -> u64 {
        // SAFETY: the upstream is live. It only has a temporary file if it has a cache entry.
        unsafe {
            let temp = (*self.upstream).pipe.as_ref().and_then(|pipe| pipe.temp_file.as_ref());
            temp.map_or(0, |temp| {
                (temp.offset as u64).saturating_sub((*(*self.request).cache).body_start as u64)
            })
        }
    }

    /// Whether the upstream has ended, and what `store_body` asked for could not be written.
    pub fn has_failed_to_store(&self) -> bool {
        self.writing.has_failed.get()
    }

    /// Reads the code that nginx finalises the upstream with, before the entry is released.
    pub(super) fn end_writing(&self, code: ngx_int_t) {
        let cache = self.cache().filter(|cache| self.writing.is_under_way.take() && cache.may_store());
        self.writing.has_failed.set(cache.is_some_and(|cache| match code {
            // While it stores, nginx gives up on nothing but a bad body and its file: not on a client.
            ERROR => true,
            OK => !cache.is_withheld() && cache.store().has_lost(cache.key().digest),
            _ => false,
        }));
    }
}

impl<'x> Cache<'x> {
    /// Keeps the answer that is being read out of the cache, or a 304 from renewing the copy. The request still gets it.
    pub fn withhold(self) {
        // SAFETY: the entry is in the request's pool. nginx has no use for the bit, and renews no file that it takes
        // for another.
        unsafe {
            bits(self.raw).set_purged(1);
            (*self.raw).uniq = 0;
        }
        self.release();
    }

    /// Whether `withhold` has been called.
    pub fn is_withheld(self) -> bool {
        // SAFETY: the entry is in the request's pool.
        unsafe { bits(self.raw).purged() != 0 }
    }

    /// Where its answer would be written before it is moved into the cache, unless that is in the cache.
    pub fn temp_directory(self) -> Option<&'x Path> {
        // SAFETY: a lookup has set its cache, and the path is the configuration's.
        unsafe {
            let temp = (*self.exchange.conf.get()).temp_path.as_ref()?;
            ((*(*self.raw).file_cache).use_temp_path != 0)
                .then(|| OsStr::from_bytes(bytes(temp.name)).as_ref())
        }
    }
}

/// Stands in for the upstream module's `input_filter_init`, which chooses the filter that `read_body` wraps.
unsafe extern "C" fn start_body(request: *mut c_void) -> ngx_int_t {
    // SAFETY: only `store_body` sets this, and the filters of every module that caches have the live request as
    // their context.
    unsafe {
        let exchange = Exchange::of((*request.cast::<ngx_http_request_t>()).upstream);
        let code = exchange.writing.start_body.get().map_or(ERROR, |start| start(request));
        exchange.writing.read_body.set((*(*exchange.upstream).pipe).input_filter.replace(read_body));
        exchange.writing.is_under_way.set(code == OK);
        code
    }
}

unsafe extern "C" fn read_body(pipe: *mut ngx_event_pipe_t, buffer: *mut ngx_buf_t) -> ngx_int_t {
    // SAFETY: as in `start_body`.
    unsafe {
        let exchange = Exchange::of((*(*pipe).input_ctx.cast::<ngx_http_request_t>()).upstream);
        let writing = &exchange.writing;
        let read = writing.read_body.get().filter(|_| exchange.stored_len() <= writing.most.get());
        let code = read.map_or(ERROR, |read| read(pipe, buffer));
        if code == ERROR {
            writing.is_under_way.set(false);
        }
        code
    }
}
