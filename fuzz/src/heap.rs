//! Counts what Rust and the codecs allocate, through AddressSanitizer's hooks.

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

static HELD: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

unsafe extern "C" {
    safe fn __sanitizer_install_malloc_and_free_hooks(
        allocated: extern "C" fn(*const c_void, usize),
        freed: extern "C" fn(*const c_void),
    ) -> c_int;
    fn __sanitizer_get_allocated_size(block: *const c_void) -> usize;
}

extern "C" fn allocated(_: *const c_void, bytes: usize) {
    PEAK.fetch_max(HELD.fetch_add(bytes as isize, Relaxed) + bytes as isize, Relaxed);
}

extern "C" fn freed(block: *const c_void) {
    // SAFETY: the hook is called before the block is freed.
    HELD.fetch_sub(unsafe { __sanitizer_get_allocated_size(block) } as isize, Relaxed);
}

/// What `work` gives, and the most bytes that it held at once.
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, u64) {
    static HOOKS: Once = Once::new();
    HOOKS.call_once(|| assert_ne!(__sanitizer_install_malloc_and_free_hooks(allocated, freed), 0));
    let before = HELD.load(Relaxed);
    PEAK.store(before, Relaxed);
    (work(), (PEAK.load(Relaxed) - before) as u64)
}
