//! How much freed memory the C library keeps. None of this calls nginx, so any thread may.
//!
//! Left alone, glibc keeps up to 64 MB for each thread for ever, which `image_memory` knows nothing of.

/// Enough for an everyday transform to find its buffers mapped already, which saves it a tenth of its time.
const KEPT_BYTES: i32 = 16 << 20;

#[cfg(target_env = "gnu")]
fn keep_at_most(bytes: i32) {
    // SAFETY: no pointers.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, KEPT_BYTES / 2);
        libc::mallopt(libc::M_TRIM_THRESHOLD, bytes);
    }
}

#[cfg(not(target_env = "gnu"))]
fn keep_at_most(_: i32) {}

/// Sets the limit for all threads.
pub fn limit() {
    keep_at_most(KEPT_BYTES);
}

/// Gives back what is kept for the calling thread.
pub fn trim() {
    // `malloc_trim` spares the end of a thread's own heap, which only shrinks when a large block is freed.
    keep_at_most(0);
    drop(std::hint::black_box(Vec::<u8>::with_capacity(1 << 20)));
    limit();
    #[cfg(target_env = "gnu")]
    // SAFETY: no pointers.
    unsafe {
        libc::malloc_trim(0)
    };
}
