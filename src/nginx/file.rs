//! The file that `root` or `alias` maps a request to.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Request;
use super::sys::*;

/// A request's file. `disable_symlinks` applies to it; `open_file_cache` does not, as that would hide a change.
pub struct MappedFile<'r> {
    request: Request<'r>,
    /// Ends with a zero, and is in the request's pool.
    path: ngx_str_t,
}

impl<'r> MappedFile<'r> {
    /// Maps the request's URI, or else finds `other`, which starts with a slash, under the same root or alias.
    /// `None` if an `alias` meets a URI that has been rewritten.
    pub fn find(request: Request<'r>, other: Option<&[u8]>) -> Option<Self> {
        let (mut path, mut root_len) = (ngx_str_t::empty(), 0);
        // SAFETY: the request is live. nginx returns the end of the path that it has written.
        let end = unsafe { ngx_http_map_uri_to_path(request.raw, &mut path, &mut root_len, 0) };
        let end = Some(end).filter(|end| !end.is_null())?;
        path.len = end.addr() - path.data.addr();
        if let Some(other) = other {
            // SAFETY: the path starts with the root.
            path = request.pool().text(&[&unsafe { bytes(path) }[..root_len], other].concat());
        }
        Some(Self { request, path })
    }

    /// A file that `find` has found earlier. Mapping again could give another, if `$1` has changed since.
    pub fn at(request: Request<'r>, path: &Path) -> Self {
        Self { request, path: request.pool().text(path.as_os_str().as_bytes()) }
    }

    /// Its path.
    pub fn path(&self) -> &'r Path {
        // SAFETY: the text is in the request's pool.
        Path::new(OsStr::from_bytes(unsafe { bytes(self.path) }))
    }

    /// `log_not_found`.
    pub fn logs_not_found(&self) -> bool {
        // SAFETY: the request is live.
        unsafe { (*self.request.core_conf()).log_not_found != 0 }
    }

    /// Its size, time and type.
    pub fn metadata(&self) -> io::Result<Metadata> {
        // SAFETY: the request is live.
        let follows_links = unsafe { (*self.request.core_conf()).disable_symlinks == 0 };
        if follows_links { self.path().metadata() } else { self.open()?.metadata() }
    }

    /// Opens it. The result is the caller's own, and may go to another thread.
    pub fn open(&self) -> io::Result<File> {
        let (r, mut path) = (self.request.raw, self.path);
        // SAFETY: the request is live. nginx's descriptor is open until its pool cleanup is run, below.
        unsafe {
            let mut opened: ngx_open_file_info_t = std::mem::zeroed();
            opened.directio = off_t::MAX;
            if ngx_http_set_disable_symlinks(r, self.request.core_conf(), &mut path, &mut opened) != OK
                || ngx_open_cached_file(std::ptr::null_mut(), &mut path, &mut opened, (*r).pool) != OK
            {
                // A symbolic link that is not to be followed.
                let refused = matches!(opened.err, libc::ELOOP | libc::EMLINK);
                return Err(io::Error::from_raw_os_error(if refused { libc::EACCES } else { opened.err }));
            }
            if bits(&opened).is_dir() != 0 {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            let file = BorrowedFd::borrow_raw(opened.fd).try_clone_to_owned();
            ngx_pool_run_cleanup_file((*r).pool, opened.fd);
            file.map(File::from)
        }
    }
}
