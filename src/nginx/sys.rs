//! The raw bindings.

pub use nginx_sys::*;

pub use self::generated::{COLDGATE_CLEAR_EVENT, COLDGATE_READ_EVENT, coldgate_proxy_ctx_t};

#[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    use nginx_sys::*;

    use super::Bits;
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

pub const OK: ngx_int_t = NGX_OK as _;
pub const ERROR: ngx_int_t = NGX_ERROR as _;
pub const DONE: ngx_int_t = NGX_DONE as _;
pub const DECLINED: ngx_int_t = NGX_DECLINED as _;

/// The bit-fields of a struct, where the C compiler has them. Use no accessor of nginx-sys's: some are wrong.
///
/// Each accessor needs the struct to be live.
pub struct Bits<T>(*mut T);

impl<T> Clone for Bits<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Bits<T> {}

/// The bit-fields of `of`.
pub fn bits<T>(of: *const T) -> Bits<T> {
    Bits(of.cast_mut())
}

const _: () = assert!(cfg!(target_endian = "little"));

impl<T> Bits<T> {
    /// The bytes that hold a field, and their value.
    #[inline(always)]
    unsafe fn bytes(&self, first: usize, width: usize) -> (*mut u8, usize, u64) {
        let (len, mut value) = ((first % 8 + width).div_ceil(8), [0; 8]);
        // SAFETY: the C compiler has put the field there, in a struct that is live.
        unsafe {
            let start = self.0.cast::<u8>().add(first / 8);
            start.copy_to_nonoverlapping(value.as_mut_ptr(), len);
            (start, len, u64::from_le_bytes(value))
        }
    }

    #[inline(always)]
    unsafe fn read_bits(self, first: usize, width: usize) -> u32 {
        // SAFETY: as in `bytes`.
        let (.., value) = unsafe { self.bytes(first, width) };
        (value >> (first % 8) & ((1 << width) - 1)) as u32
    }

    #[inline(always)]
    unsafe fn write_bits(self, first: usize, width: usize, to: u32) {
        let (mask, to) = (((1 << width) - 1) << (first % 8), u64::from(to) << (first % 8));
        // SAFETY: as in `bytes`.
        unsafe {
            let (start, len, value) = self.bytes(first, width);
            start.copy_from_nonoverlapping((value & !mask | to & mask).to_le_bytes().as_ptr(), len);
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    /// `ngx_post_event`, `ngx_add_timer` and their kin are written in Rust, with nginx-sys's accessors.
    #[test]
    fn nginx_sys_is_right_about_events() {
        // SAFETY: zeroes are an idle event.
        unsafe {
            let mut event: ngx_event_t = std::mem::zeroed();
            bits(&raw mut event).set_posted(1);
            assert_eq!((event.posted(), event.timer_set()), (1, 0));
            event.set_timer_set(1);
            bits(&raw mut event).set_posted(0);
            assert_eq!((event.posted(), bits(&event).timer_set()), (0, 1));
        }
    }
}
