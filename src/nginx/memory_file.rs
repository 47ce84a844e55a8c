//! A file in memory that all workers share. Only the parts that have been written take any.
//!
//! The master makes it, so workers of every generation have it. None of this calls nginx.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::OnceLock;

static FILE: OnceLock<File> = OnceLock::new();

/// Makes the file, unless an earlier configuration has. Call it in the master.
pub fn create() -> io::Result<()> {
    if FILE.get().is_none() {
        // SAFETY: the name ends in a zero, and a descriptor that was just made has no other owner.
        let file = unsafe {
            match libc::memfd_create(c"coldgate-rungs".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                fd => File::from_raw_fd(fd),
            }
        };
        FILE.get_or_init(|| file);
    }
    Ok(())
}

/// The file, if it could be made.
pub fn get() -> Option<&'static File> {
    FILE.get()
}

/// Gives back the memory of a part, which then reads as zeroes.
pub fn free(part: Range<u64>) {
    let (mode, length) = (libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE, part.end - part.start);
    // SAFETY: no pointers, and nothing maps the file.
    get().map(|file| unsafe { libc::fallocate64(file.as_raw_fd(), mode, part.start as _, length as _) });
}
