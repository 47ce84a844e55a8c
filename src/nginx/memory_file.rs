//! A file in memory that all workers share. Only the parts that have been written take any.
//!
//! The master makes it, so workers of every generation have it. None of this calls nginx.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};

static FILE: OnceLock<File> = OnceLock::new();

/// Makes the file, unless an earlier configuration has. Call it in the master.
pub fn create() -> io::Result<()> {
    if FILE.get().is_none() {
        let file = memfd_create("coldgate-rungs", MemfdFlags::CLOEXEC)?;
        FILE.get_or_init(|| file.into());
    }
    Ok(())
}

/// The file, if it could be made.
pub fn get() -> Option<&'static File> {
    FILE.get()
}

/// Gives back the memory of a part, which then reads as zeroes.
pub fn free(part: Range<u64>) {
    let mode = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
    get().map(|file| fallocate(file, mode, part.start, part.end - part.start));
}
