//! An exchange's own copy of its location's upstream settings.

use std::ptr::null_mut;

use super::Exchange;
use super::sys::*;

/// Reads and changes the settings, for this request only.
pub struct Settings<'x>(&'x Exchange);

impl Exchange {
    /// Its settings.
    pub fn settings(&self) -> Settings<'_> {
        Settings(self)
    }
}

impl Settings<'_> {
    /// Lends the copy. `change` must not call nginx.
    fn edit<T>(&self, change: impl FnOnce(&mut ngx_http_upstream_conf_t) -> T) -> T {
        // SAFETY: the copy is the exchange's own, and nothing else runs meanwhile.
        change(unsafe { &mut *self.0.conf.get() })
    }

    fn configured(&self) -> &ngx_http_upstream_conf_t {
        // SAFETY: it is part of the configuration, which nothing changes in a worker.
        unsafe { &*self.0.original.conf }
    }

    /// `proxy`, `fastcgi` and so on: the prefix of the upstream's directives.
    pub fn module(&self) -> String {
        Some(self.configured().module.to_string()).filter(|name| !name.is_empty()).unwrap_or("proxy".into())
    }

    /// Whether the location has a cache.
    pub fn has_cache(&self) -> bool {
        // SAFETY: the configuration is live.
        unsafe { bits(self.configured()).cache() == 1 }
    }

    /// `proxy_cache_lock_timeout`, in milliseconds.
    pub fn lock_timeout(&self) -> u64 {
        self.configured().cache_lock_timeout as u64
    }

    /// `proxy_cache_lock`.
    pub fn has_lock(&self) -> bool {
        self.configured().cache_lock != 0
    }

    /// Says whether the next lookup uses nginx's lock. nginx would end a wait in it by sending the request to
    /// the origin uncached, so its timeout is put out of reach.
    pub fn use_lock(&self, lock: bool) {
        const A_DAY: ngx_msec_t = 86_400_000;
        self.edit(|conf| (conf.cache_lock, conf.cache_lock_timeout) = (lock.into(), A_DAY));
    }

    /// Whether `proxy_cache_use_stale` allows stale answers in any case at all.
    pub fn uses_stale(&self) -> bool {
        self.uses_stale_on(!(NGX_HTTP_UPSTREAM_FT_OFF | NGX_CONF_BITMASK_SET))
    }

    /// Whether `proxy_cache_use_stale` covers a failure that ends in this status.
    pub fn uses_stale_for(&self, status: u16) -> bool {
        let unanswered = match status {
            502 => NGX_HTTP_UPSTREAM_FT_ERROR | NGX_HTTP_UPSTREAM_FT_INVALID_HEADER,
            504 => NGX_HTTP_UPSTREAM_FT_TIMEOUT,
            _ => 0,
        };
        self.uses_stale_on(case_of(status) | unanswered)
    }

    /// Whether `proxy_next_upstream` names a status, which then counts towards `max_fails`.
    pub(super) fn blames_server_for(&self, status: u16) -> bool {
        self.configured().next_upstream & case_of(status) as ngx_uint_t != 0
    }

    fn uses_stale_on(&self, cases: u32) -> bool {
        self.edit(|conf| conf.cache_use_stale & cases as ngx_uint_t != 0)
    }

    /// Turns `proxy_cache_use_stale` off.
    pub fn use_no_stale(&self) {
        self.edit(|conf| conf.cache_use_stale = NGX_HTTP_UPSTREAM_FT_OFF as _);
    }

    /// Has nginx fall back on the copy after any failure, so that none is stored in its place.
    pub fn use_stale_on_failure(&self) {
        let unanswered = NGX_HTTP_UPSTREAM_FT_ERROR
            | NGX_HTTP_UPSTREAM_FT_TIMEOUT
            | NGX_HTTP_UPSTREAM_FT_INVALID_HEADER
            | NGX_HTTP_UPSTREAM_FT_NOLIVE;
        let cases = (429..=504).map(case_of).fold(unanswered, |all, case| all | case);
        self.edit(|conf| conf.cache_use_stale = cases as _);
    }

    /// What `proxy_cache_valid` gives a status, in seconds.
    pub fn valid_for(&self, status: u16) -> Option<u64> {
        // SAFETY: nginx only reads the array, which may be null.
        let seconds = unsafe { ngx_http_file_cache_valid(self.configured().cache_valid, status.into()) };
        (seconds > 0).then_some(seconds as u64)
    }

    /// Whether `proxy_ignore_headers` names this header.
    pub fn ignores(&self, header: &str) -> bool {
        let flag = match header {
            "Cache-Control" => NGX_HTTP_UPSTREAM_IGN_CACHE_CONTROL,
            "Expires" => NGX_HTTP_UPSTREAM_IGN_EXPIRES,
            "Set-Cookie" => NGX_HTTP_UPSTREAM_IGN_SET_COOKIE,
            "X-Accel-Expires" => NGX_HTTP_UPSTREAM_IGN_XA_EXPIRES,
            _ => 0,
        };
        self.configured().ignore_headers & flag as ngx_uint_t != 0
    }

    /// Sets the exchange up for answers that the module writes itself. Their `X-Accel-Expires` alone says how
    /// long they are stored, and nginx takes them off the writer's hands however slow the client is.
    pub fn expect_own_answers(&self) {
        self.edit(|conf| {
            conf.ignore_headers = (NGX_HTTP_UPSTREAM_IGN_CACHE_CONTROL | NGX_HTTP_UPSTREAM_IGN_EXPIRES) as _;
            (conf.cache_valid, conf.cache_revalidate) = (null_mut(), 0);
            (conf.force_ranges, conf.cache_max_range_offset) = (1, off_t::MAX);
            (conf.local, conf.max_temp_file_size) = (null_mut(), 1 << 30);
        });
        self.set_buffering(true);
    }

    /// Sets the exchange up to read a source as it arrives, whatever its headers ask of nginx. Whether it is
    /// stored, and for how long, is up to the hooks.
    pub(super) fn expect_source(&self) {
        self.edit(|conf| {
            (conf.ignore_headers, conf.intercept_errors, conf.ignore_client_abort) = (!0, 0, 1);
            (conf.pass_request_headers, conf.pass_request_body) = (1, 0);
            conf.buffer_size = conf.buffer_size.max(60 * 1024);
            conf.bufs = ngx_bufs_t { num: 2, size: 64 * 1024 };
            conf.busy_buffers_size = conf.buffer_size.max(conf.bufs.size);
            (conf.cache_valid, conf.cache_bypass, conf.cache_revalidate) = (null_mut(), null_mut(), 1);
        });
        self.use_no_stale();
        self.set_buffering(false);
    }

    /// Makes the next lookup pass the cache by, as `proxy_cache_bypass` does.
    pub fn bypass_cache(&self) {
        let pool = self.0.request().pool();
        let (array, always) = (pool.zeroed::<ngx_array_t>(1), pool.zeroed::<ngx_http_complex_value_t>(1));
        // SAFETY: both are new. A complex value with no script is its text.
        unsafe { ((*always).value, (*array).elts, (*array).nelts) = (literal("1"), always.cast(), 1) };
        self.edit(|conf| conf.cache_bypass = array);
    }

    /// Makes nginx treat a 304 that has just arrived like any other answer.
    pub fn do_not_revalidate(&self) {
        self.edit(|conf| conf.cache_revalidate = 0);
    }

    /// Says whether the body of the answer goes through buffers and a file, or straight on.
    pub fn set_buffering(&self, on: bool) {
        // SAFETY: the upstream is live and has not started. Zero is "no limit", whether this nginx keeps the
        // rate as a number or as a pointer.
        unsafe {
            bits(self.0.upstream).set_buffering(on.into());
            (&raw mut (*self.0.conf.get()).limit_rate).write_bytes(0, 1);
        }
    }

    /// nginx keeps a key and a response's header in one buffer, and skips the cache if they do not fit.
    pub(super) fn make_room_for_key(&self, len: usize) {
        self.edit(|conf| {
            conf.buffer_size = conf.buffer_size.max((len + 2048).min(u16::MAX.into()));
            conf.busy_buffers_size = conf.busy_buffers_size.max(conf.buffer_size);
        });
    }
}

/// The flag of an answer's status in `proxy_cache_use_stale` and `proxy_next_upstream`.
pub(super) fn case_of(status: u16) -> u32 {
    match status {
        403 => NGX_HTTP_UPSTREAM_FT_HTTP_403,
        404 => NGX_HTTP_UPSTREAM_FT_HTTP_404,
        429 => NGX_HTTP_UPSTREAM_FT_HTTP_429,
        500 => NGX_HTTP_UPSTREAM_FT_HTTP_500,
        502 => NGX_HTTP_UPSTREAM_FT_HTTP_502,
        503 => NGX_HTTP_UPSTREAM_FT_HTTP_503,
        504 => NGX_HTTP_UPSTREAM_FT_HTTP_504,
        _ => 0,
    }
}
