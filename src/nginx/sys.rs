//! The raw bindings.

pub use nginx_sys::*;

pub use self::generated::{COLDGATE_CLEAR_EVENT, COLDGATE_READ_EVENT, coldgate_proxy_ctx_t};

#[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    use nginx_sys::*;
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

pub const OK: ngx_int_t = NGX_OK as _;
pub const ERROR: ngx_int_t = NGX_ERROR as _;
pub const DONE: ngx_int_t = NGX_DONE as _;
pub const DECLINED: ngx_int_t = NGX_DECLINED as _;

const _: () = assert!(size_of::<generated::ngx_http_request_s>() == size_of::<ngx_http_request_t>());

/// The same request, with bit-field accessors that are right on every nginx. Use no others.
pub fn bits(r: *mut ngx_http_request_t) -> *mut generated::ngx_http_request_s {
    r.cast()
}

/// The bytes of an nginx string.
///
/// # Safety
/// They must stay valid and unchanged for `'a`.
pub unsafe fn bytes<'a>(text: ngx_str_t) -> &'a [u8] {
    // SAFETY: the caller's promise; an empty string may have no data pointer.
    if text.len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(text.data, text.len) } }
}

/// The bytes from `start` up to `end`, as a buffer marks them.
///
/// # Safety
/// As for [`bytes`].
pub unsafe fn span<'a>(start: *mut u8, end: *mut u8) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { bytes(ngx_str_t { data: start, len: end.addr() - start.addr() }) }
}

/// An nginx string over bytes that last for ever. nginx must only read it.
pub const fn literal(text: &'static str) -> ngx_str_t {
    ngx_str_t { len: text.len(), data: text.as_ptr().cast_mut() }
}

/// A module's entry in one of nginx's arrays of configurations or contexts.
///
/// # Safety
/// `array` must be such an array, and `module` a loaded HTTP module.
pub unsafe fn slot<T>(array: *mut *mut std::ffi::c_void, module: *const ngx_module_t) -> *mut *mut T {
    // SAFETY: each such array has an entry for every HTTP module.
    unsafe { array.add((*module).ctx_index).cast() }
}
