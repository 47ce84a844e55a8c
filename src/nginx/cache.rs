//! An exchange's entry in nginx's cache: its lock, its expired copy, and whether its answer will be stored.

use std::ptr::null_mut;

use coldgate_admission::Key;

use super::sys::*;
use super::{CacheStore, Exchange, cache_zone};

/// `$upstream_cache_status`, as far as the module tells the cases apart.
#[derive(Clone, Copy, PartialEq)]
pub enum CacheStatus {
    Miss,
    Bypass,
    Expired,
    /// An expired copy is being sent.
    Stale,
    Revalidated,
    Hit,
}

/// Why nginx will not store an answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Obstacle {
    Unbuffered,
    NoCacheCondition,
    /// Something in the request or in the answer's headers.
    Forbidden,
    NoLifetime,
}

/// The entry that an exchange has looked up.
#[derive(Clone, Copy)]
pub struct Cache<'x> {
    pub(super) exchange: &'x Exchange,
    pub(super) raw: *mut ngx_http_cache_t,
}

impl Exchange {
    /// Its cache entry. There is none with no cache, or for a method that is not cached.
    pub fn cache(&self) -> Option<Cache<'_>> {
        // SAFETY: the request is live. After a redirect, `r->cache` is another upstream's.
        let (raw, is_ours) = unsafe { ((*self.request).cache, (*self.request).upstream == self.upstream) };
        (is_ours && !raw.is_null()).then_some(Cache { exchange: self, raw })
    }

    /// Gives up the entry, so that the next lookup starts afresh.
    pub fn forget_lookup(&self) {
        let Some(cache) = self.cache() else { return };
        // SAFETY: the upstream is idle, and the hooks never call this while a thread reads the file.
        unsafe {
            if cache.is_locked_out() {
                // With 1, the last waiter to let go would delete the node, and with it a stored error status.
                (*cache.raw).min_uses = 2;
            }
            cache.release();
            if (*cache.raw).file.fd != -1 {
                ngx_pool_run_cleanup_file((*self.request).pool, (*cache.raw).file.fd);
            }
            (*self.request).cache = null_mut();
            bits(self.request).set_cached(0);
        }
    }

    /// The value of a proxy's `proxy_cache_key`, if one is set.
    pub fn configured_key(&self) -> Option<&[u8]> {
        let cache = self.cache()?;
        // SAFETY: the entry gets its own key back. The proxy module pushes one part for the directive, two without.
        unsafe {
            let own = (*cache.raw).keys;
            (*cache.raw).keys = ngx_array_t {
                elts: self.request().pool().zeroed::<ngx_str_t>(2).cast(),
                nelts: 0,
                nalloc: 2,
                ..own
            };
            // The default key skips the location's name in the URI, unchecked, and a carried path may be shorter.
            let valid_location = bits(self.request).valid_location();
            bits(self.request).set_valid_location(0);
            let created = self.original.create_key.map(|create| create(self.request));
            bits(self.request).set_valid_location(valid_location);
            let made = std::mem::replace(&mut (*cache.raw).keys, own);
            assert_eq!(created, Some(OK), "out of memory");
            let parts = made.as_slice::<ngx_str_t>();
            (parts.len() == 1).then(|| bytes(parts[0]))
        }
    }
}

impl Cache<'_> {
    /// The entry's identity among all caches.
    pub fn key(self) -> Key {
        // SAFETY: a lookup has set both.
        unsafe { Key { cache: cache_zone::id((*self.raw).file_cache), digest: (*self.raw).key } }
    }

    /// The cache that it is in.
    pub fn store(self) -> CacheStore {
        // SAFETY: a lookup has set it.
        unsafe { CacheStore::new((*self.raw).file_cache) }
    }

    /// The text that the key is the digest of.
    pub fn key_text(self) -> Vec<u8> {
        // SAFETY: the parts are in the request's pool.
        unsafe {
            (*self.raw).keys.as_slice::<ngx_str_t>().iter().flat_map(|&part| bytes(part)).copied().collect()
        }
    }

    /// What the lookup found, or what has been made of it since.
    pub fn status(self) -> CacheStatus {
        // SAFETY: the upstream is live.
        match unsafe { bits(self.exchange.upstream).cache_status() } {
            NGX_HTTP_CACHE_BYPASS => CacheStatus::Bypass,
            NGX_HTTP_CACHE_EXPIRED => CacheStatus::Expired,
            NGX_HTTP_CACHE_STALE | NGX_HTTP_CACHE_UPDATING => CacheStatus::Stale,
            NGX_HTTP_CACHE_REVALIDATED => CacheStatus::Revalidated,
            NGX_HTTP_CACHE_HIT => CacheStatus::Hit,
            _ => CacheStatus::Miss,
        }
    }

    /// Whether nginx has posted a background update of the stale copy being sent.
    pub fn has_update_posted(self) -> bool {
        // SAFETY: the entry is in the request's pool.
        unsafe { bits(self.raw).background() != 0 }
    }

    /// Whether a thread is reading its file.
    pub fn is_reading(self) -> bool {
        // SAFETY: the entry is in the request's pool.
        unsafe { bits(self.raw).reading() != 0 }
    }

    /// Whether the request is waiting in nginx's lock.
    pub fn is_locked_out(self) -> bool {
        // SAFETY: the entry is in the request's pool.
        unsafe { bits(self.raw).waiting() != 0 }
    }

    /// The stamp of the lock, if the request holds it. For an expired entry the lock is the UPDATING flag.
    pub fn lock(self) -> Option<u64> {
        // SAFETY: the entry is in the request's pool.
        unsafe { (bits(self.raw).updating() != 0).then(|| (*self.raw).lock_time as u64) }
    }

    /// Whether nothing so far keeps the answer from being stored.
    pub fn may_store(self) -> bool {
        // SAFETY: the upstream is live.
        unsafe { bits(self.exchange.upstream).cacheable() != 0 }
    }

    /// Whether `proxy_cache_min_uses` is above 1.
    pub fn counts_uses(self) -> bool {
        // SAFETY: the entry is in the request's pool.
        unsafe { (*self.raw).min_uses > 1 }
    }

    /// Whether `proxy_cache_max_range_offset` may be what keeps this request out of the cache.
    pub fn limits_this_range(self) -> bool {
        // SAFETY: the request is live, and the settings are the exchange's.
        unsafe {
            !(*self.exchange.request).headers_in.range.is_null()
                && (*self.exchange.conf.get()).cache_max_range_offset != off_t::MAX
        }
    }

    /// When the copy or answer being sent expires, in seconds since 1970.
    pub fn valid_until(self) -> u64 {
        // SAFETY: the entry is in the request's pool.
        unsafe { (*self.raw).valid_sec as u64 }
    }

    /// Says until when the answer, whose header has arrived, is stored, or the copy that it revalidates.
    pub fn store_until(self, time: u64) {
        // SAFETY: the entry is in the request's pool.
        unsafe { (*self.raw).valid_sec = time as _ };
    }

    /// Has the answer stored without its ETag and Last-Modified, so that it is never revalidated.
    pub fn drop_validators(self) {
        // SAFETY: the upstream is live.
        unsafe {
            let received = &raw mut (*self.exchange.upstream).headers_in;
            ((*received).etag, (*received).last_modified_time) = (null_mut(), -1);
        }
    }

    /// Has lookups end with an error status until `time`, once the entry is released. That takes no file.
    pub fn remember_error(self, status: u16, time: u64) {
        // SAFETY: the entry is in the request's pool.
        unsafe { ((*self.raw).error, (*self.raw).valid_sec) = (status.into(), time as _) };
    }

    /// The error status that the lookup ended with.
    pub fn remembered_error(self) -> Option<u16> {
        // SAFETY: the entry is in the request's pool.
        Some(unsafe { (*self.raw).error } as u16).filter(|&status| status != 0)
    }

    /// Whether `proxy_no_cache` applies, as far as can be told so far.
    pub fn is_forbidden(self) -> bool {
        // SAFETY: the request is live, and nginx only reads the array.
        unsafe { ngx_http_test_predicates(self.exchange.request, (*self.exchange.conf.get()).no_cache) != OK }
    }

    /// Keeps nginx from falling back on the expired copy because of its `stale-if-error`.
    pub fn ignore_stale_if_error(self) {
        // SAFETY: the entry is in the request's pool.
        unsafe { bits(self.raw).set_stale_error(0) };
    }

    /// What will keep the answer, whose header has arrived, out of the cache. These are the tests that nginx
    /// makes just after the header filters.
    pub fn obstacle(self) -> Option<Obstacle> {
        let (u, conf) = (self.exchange.upstream, self.exchange.conf.get());
        // SAFETY: the request and upstream are live, and nginx only reads the array.
        unsafe {
            if bits(u).buffering() == 0 || bits(u).upgrade() != 0 {
                Some(Obstacle::Unbuffered)
            } else if bits(u).cacheable() == 0 {
                Some(Obstacle::Forbidden)
            } else if self.is_forbidden() {
                Some(Obstacle::NoCacheCondition)
            } else {
                let configured = ngx_http_file_cache_valid((*conf).cache_valid, (*u).headers_in.status_n);
                ((*self.raw).valid_sec == 0 && configured == 0).then_some(Obstacle::NoLifetime)
            }
        }
    }

    /// Keeps the answer, whose header has arrived, out of the cache.
    pub fn do_not_store(self) {
        // SAFETY: the upstream is live.
        unsafe { bits(self.exchange.upstream).set_cacheable(0) };
    }

    /// For how many seconds after expiry nginx will serve the answer while updating, and on an error.
    pub fn stale_windows(self) -> [u64; 2] {
        // SAFETY: the entry is in the request's pool.
        unsafe { [(*self.raw).updating_sec as u64, (*self.raw).error_sec as u64] }
    }

    /// Changes [`Self::stale_windows`].
    pub fn set_stale_windows(self, [updating, error]: [u64; 2]) {
        // SAFETY: the entry is in the request's pool.
        unsafe { ((*self.raw).updating_sec, (*self.raw).error_sec) = (updating as _, error as _) };
    }

    /// Writes the entry's times to the file of a copy that has just been revalidated.
    pub fn rewrite_header(self) {
        if self.status() == CacheStatus::Revalidated {
            // SAFETY: the request is live, and nginx has just done the same.
            unsafe { ngx_http_file_cache_update_header(self.exchange.request) };
        }
    }

    /// Stops waiting for the lock, or gives it up. An expired copy can still be sent.
    pub fn release(self) {
        // SAFETY: a lock wait is the flag, a timer and one count of `blocked`. Freeing deletes the timer, and
        // does nothing the second time.
        unsafe {
            if self.is_locked_out() {
                bits(self.raw).set_waiting(0);
                let main = bits((*self.exchange.request).main);
                main.set_blocked(main.blocked() - 1);
            }
            let file = (*self.exchange.upstream).pipe.as_ref().map_or(null_mut(), |pipe| pipe.temp_file);
            ngx_http_file_cache_free(self.raw, file);
        }
    }

    /// Does what nginx does with the entry right after `finalize_request`, so that the lock is free before any
    /// follower is woken. Returns whether an error status has been stored in place of an answer.
    pub(super) fn conclude(self, code: ngx_int_t) -> bool {
        // SAFETY: the entry is in the request's pool, and nginx only reads the array.
        unsafe {
            if self.may_store() && matches!(code, 502 | 504) && bits(self.raw).updated() == 0 {
                let valid = ngx_http_file_cache_valid((*self.exchange.conf.get()).cache_valid, code as _);
                if valid > 0 {
                    ((*self.raw).valid_sec, (*self.raw).error) = (ngx_time() + valid, code as _);
                }
            }
            self.release();
            (*self.raw).error != 0
        }
    }
}
