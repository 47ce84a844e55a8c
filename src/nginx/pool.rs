//! Allocation from an nginx pool.

use super::sys::*;

/// A live pool.
#[derive(Clone, Copy)]
pub(super) struct Pool(*mut ngx_pool_t);

/// A pointer that nginx returned, unless it ran out of memory.
pub(super) fn allocated<T>(pointer: *mut T) -> *mut T {
    assert!(!pointer.is_null(), "out of memory");
    pointer
}

impl Pool {
    /// # Safety
    /// The pool must outlive every use of the result.
    pub unsafe fn new(pool: *mut ngx_pool_t) -> Self {
        Self(pool)
    }

    /// Room for `count` values, all zeroes.
    pub fn zeroed<T>(self, count: usize) -> *mut T {
        const { assert!(align_of::<T>() <= NGX_ALIGNMENT) };
        // SAFETY: the pool is live.
        allocated(unsafe { ngx_pcalloc(self.0, count * size_of::<T>()) }).cast()
    }

    /// A copy of `count` C values.
    ///
    /// # Safety
    /// That many must be readable at `from`.
    pub unsafe fn copy<T>(self, from: *const T, count: usize) -> *mut T {
        let to = self.zeroed::<T>(count);
        // SAFETY: the caller's promise, and `to` is new.
        unsafe { to.copy_from_nonoverlapping(from, count) };
        to
    }

    /// A copy of `bytes`, followed by a zero as nginx's parser leaves after header values.
    pub fn text(self, bytes: &[u8]) -> ngx_str_t {
        let data = self.zeroed::<u8>(bytes.len() + 1);
        // SAFETY: `data` is new and long enough.
        unsafe { data.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        ngx_str_t { len: bytes.len(), data }
    }

    /// Moves a value into the pool, to be handed to `on_destroy` when the pool is destroyed.
    pub fn keep<T>(self, value: T, on_destroy: unsafe extern "C" fn(*mut std::ffi::c_void)) -> *mut T {
        const { assert!(align_of::<T>() <= NGX_ALIGNMENT) };
        // SAFETY: the pool is live, and nginx allocates the cleanup's data with the size given.
        unsafe {
            let cleanup = allocated(ngx_pool_cleanup_add(self.0, size_of::<T>()));
            (*cleanup).data.cast::<T>().write(value);
            (*cleanup).handler = Some(on_destroy);
            (*cleanup).data.cast()
        }
    }
}

/// The `on_destroy` that drops a `T`.
pub(super) unsafe extern "C" fn drop_value<T>(value: *mut std::ffi::c_void) {
    // SAFETY: `Pool::keep` wrote a `T` there, and a pool is destroyed once.
    super::log::guard(|| unsafe { value.cast::<T>().drop_in_place() });
}
