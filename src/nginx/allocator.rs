//! How memory is mapped, and how much of it the C library keeps once it is freed. None of this calls nginx, so any thread may.
//!
//! Left alone, glibc keeps up to 64 MB for each thread for ever, which `image_memory` knows nothing of.

use std::alloc::{GlobalAlloc, Layout, System};

/// A huge page of x86-64, and of Arm with small pages.
const HUGE_PAGE: usize = 2 << 20;

/// Asks for huge pages for large blocks. Mapping one takes a tenth of the time of its 512 small ones.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn advised(block: *mut u8, size: usize) -> *mut u8 {
    let skipped = block.align_offset(HUGE_PAGE);
    if size >= skipped + HUGE_PAGE && !block.is_null() {
        let length = (size - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range is within the block, and the advice changes no contents.
        unsafe { libc::madvise(block.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
    block
}

// SAFETY: each method is the system allocator's, under the same promises of the caller.
#[allow(clippy::undocumented_unsafe_blocks)]
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}

/// Enough for an everyday transform to find its buffers mapped already, which saves it a tenth of its time.
const KEPT_BYTES: i32 = 32 << 20;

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
