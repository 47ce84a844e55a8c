//! The directories that nginx writes to, and the room on their file systems.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::sys::*;

/// Those of the running configuration's caches and temporary files.
pub fn directories() -> impl Iterator<Item = &'static Path> {
    // SAFETY: the cycle's list does not change in a worker, and lasts as long.
    unsafe {
        (*ngx_cycle)
            .paths
            .as_slice::<*mut ngx_path_t>()
            .iter()
            .map(|&path| OsStr::from_bytes(bytes((*path).name)).as_ref())
    }
}

/// The bytes that are free on a file's file system, and that it has in all.
pub fn room(file: &File) -> io::Result<(u64, u64)> {
    let status = rustix::fs::fstatvfs(file)?;
    let in_bytes = |blocks: u64| blocks.saturating_mul(status.f_frsize);
    Ok((in_bytes(status.f_bavail), in_bytes(status.f_blocks)))
}

/// Makes a write beyond the process's limit on file sizes fail like any other, where it would kill the worker.
pub fn survive_size_limit() {
    // SAFETY: no handler is installed, and nginx has none for this signal.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}
