//! The file behind a cache entry: its header, its body and its expiry.

use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io;
use std::mem::offset_of;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use coldgate_admission::expiry::Fresh;

use super::cache::Cache;
use super::cache_file::SOFTENED;
use super::log::Level;
use super::sys::*;
use super::{CacheFile, CacheStatus};

/// A part of an open file. It may go to another thread, and outlive the file's name.
pub struct Extent {
    pub file: File,
    pub range: Range<u64>,
}

/// The head of an expired copy.
#[derive(Clone, Copy)]
pub struct ExpiredCopy<'x> {
    /// In seconds since 1970.
    pub expiry: u64,
    header: &'x [u8],
}

impl<'x> ExpiredCopy<'x> {
    /// The value of each response header of that name.
    pub fn values(self, name: &str) -> impl Iterator<Item = &'x [u8]> {
        // FastCGI wraps the header in records, so a name is looked for at the end of whatever precedes a colon.
        self.header.split(|&byte| byte == b'\n').filter_map(move |line| {
            let (before, value) = line.split_at(memchr::memchr(b':', line)?);
            let found = before.rsplit(|byte| !byte.is_ascii_graphic()).next()?;
            found.eq_ignore_ascii_case(name.as_bytes()).then(|| value[1..].trim_ascii())
        })
    }
}

impl<'x> Cache<'x> {
    /// The expired copy that the lookup found.
    pub fn expired_copy(self) -> Option<ExpiredCopy<'x>> {
        // SAFETY: with that status, nginx has read the file up to its body into `buf`, and checked it.
        (self.status() == CacheStatus::Expired).then(|| unsafe {
            let (header, file) = self.file_head();
            let response = file.get(header.header_start.into()..header.body_start.into());
            ExpiredCopy { expiry: header.valid_sec as u64, header: response.unwrap_or_default() }
        })
    }

    /// The copy of a hit. nginx has gone on to overwrite the entry's expiry from the stored headers.
    pub fn fresh_copy(self) -> Option<Fresh> {
        // SAFETY: as in `expired_copy`. A remembered error is a hit with no file.
        let header = unsafe {
            (self.status() == CacheStatus::Hit && !(*self.raw).buf.is_null()).then(|| self.file_head().0)
        }?;
        Some(Fresh {
            stored: header.date as u64,
            expiry: header.valid_sec as u64,
            fill: header.valid_msec.into(),
        })
    }

    /// If the lookup found a softly purged copy: the last second in which that is fresh, and in which it is served.
    pub fn softened(self) -> Option<(u64, u64)> {
        // SAFETY: with these, nginx has read the file's header, unless the hit is a remembered error.
        let header = unsafe {
            let has_copy =
                matches!(self.status(), CacheStatus::Hit | CacheStatus::Stale | CacheStatus::Expired);
            (has_copy && (*self.raw).date == SOFTENED && !(*self.raw).buf.is_null())
                .then(|| self.file_head().0)
        }?;
        Some((header.valid_sec as u64, header.valid_sec.saturating_add(header.updating_sec) as u64))
    }

    /// nginx's own header, and the file as far as it has been read.
    ///
    /// # Safety
    /// A lookup must have found a copy.
    unsafe fn file_head(self) -> (ngx_http_file_cache_header_t, &'x [u8]) {
        // SAFETY: the caller's promise.
        unsafe {
            let file = span((*(*self.raw).buf).start, (*(*self.raw).buf).last);
            (file.as_ptr().cast::<ngx_http_file_cache_header_t>().read_unaligned(), file)
        }
    }

    /// Records in the file just stored or revalidated how long that took. It goes in a field that nginx carries
    /// along and never acts on. A quick revalidation says little of the next fill, so the figure falls slowly.
    pub fn note_fill(self, took: u64) {
        // SAFETY: the entry is in the request's pool.
        let earlier = unsafe { (*self.raw).valid_msec } as u64;
        let took = took.max(earlier * 3 / 4).min(u16::MAX.into()) as u16;
        let offset = offset_of!(ngx_http_file_cache_header_t, valid_msec) as u64;
        let file = OpenOptions::new().write(true).open(self.path());
        self.complain(file.and_then(|file| file.write_all_at(&took.to_ne_bytes(), offset)));
    }

    /// The body of the answer that has just been written, or else of the copy that the lookup found.
    pub fn body(self) -> io::Result<Extent> {
        // SAFETY: the upstream is live, and either descriptor stays open until the request's pool goes.
        unsafe {
            let written = (*self.exchange.upstream).pipe.as_ref().and_then(|pipe| pipe.temp_file.as_ref());
            let (fd, end) =
                written.map_or(((*self.raw).file.fd, (*self.raw).length), |temp| (temp.file.fd, temp.offset));
            if fd == -1 {
                return Err(io::ErrorKind::NotFound.into());
            }
            let file = BorrowedFd::borrow_raw(fd).try_clone_to_owned()?.into();
            Ok(Extent { file, range: (*self.raw).body_start as u64..end as u64 })
        }
    }

    /// Removes the entry's file, if it has one.
    pub fn withdraw(self) {
        self.change_file(|file| file.remove(&self.store()));
    }

    /// Lends the entry's file, if it has one.
    pub fn change_file(self, change: impl FnOnce(&CacheFile) -> io::Result<()>) {
        self.complain(CacheFile::open(self.path()).and_then(|file| file.as_ref().map_or(Ok(()), change)));
    }

    /// Makes the entry's file expire at `time`, unless it does so sooner.
    pub fn expire_by(self, time: u64) {
        if self.valid_until() > time {
            self.store_until(time);
            self.change_file(|file| file.expire(time));
        }
    }

    fn complain(self, result: io::Result<()>) {
        if let Some(error) = result.err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
            let path = self.path();
            self.exchange
                .request()
                .log(Level::Alert, format_args!("cannot change cache file {path:?}: {error}"));
        }
    }

    fn path(self) -> &'x Path {
        // SAFETY: the name is empty or in the request's pool.
        Path::new(OsStr::from_bytes(unsafe { bytes((*self.raw).file.name) }))
    }
}
