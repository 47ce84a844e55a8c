//! A cache file, read and changed by its name. Any thread may.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::mem::offset_of;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::CacheStore;
use super::sys::{NGX_HTTP_CACHE_VERSION, ngx_http_file_cache_header_t as Header, ngx_uint_t, time_t};

/// What stands between nginx's header and the key.
const KEY_LABEL: &[u8] = b"\nKEY: ";
/// Enough for the header and nearly any key.
const FIRST_READ: usize = 1024;

/// The `date` that marks a copy as softly purged. nginx never acts on that field, and renews it with the copy.
pub(super) const SOFTENED: time_t = 0;

/// A whole entry.
pub struct CacheFile {
    path: PathBuf,
    digest: [u8; 16],
    file: File,
    /// Up to the end of the key.
    head: Vec<u8>,
}

impl CacheFile {
    /// `None` if it is gone, or is a temporary file, or is nothing that this nginx would serve.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        Self::open_for(path, false)
    }

    fn open_for(path: &Path, writes: bool) -> io::Result<Option<Self>> {
        let name = path.file_name().and_then(|name| name.to_str()).filter(|name| name.len() == 32);
        let Some(digest) = name.and_then(|name| u128::from_str_radix(name, 16).ok()) else { return Ok(None) };
        let file = match File::options().read(true).write(writes).open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let mut head = vec![0; FIRST_READ];
        let mut len = file.read_at(&mut head, 0)?;
        let version = ngx_uint_t::from_ne_bytes(field(&head, offset_of!(Header, version)));
        let end = usize::from(u16::from_ne_bytes(field(&head, offset_of!(Header, header_start))));
        if len < end {
            head.resize(end, 0);
            len = file.read_at(&mut head, 0)?;
        }
        head.truncate(end.saturating_sub(1));
        let is_entry = len >= end
            && version == NGX_HTTP_CACHE_VERSION as ngx_uint_t
            && head.get(size_of::<Header>()..).is_some_and(|rest| rest.starts_with(KEY_LABEL));
        Ok(is_entry.then(|| Self { path: path.into(), digest: digest.to_be_bytes(), file, head }))
    }

    /// The text of its key. The variants of a `Vary` have the same.
    pub fn key(&self) -> &[u8] {
        &self.head[size_of::<Header>() + KEY_LABEL.len()..]
    }

    /// A number that is evenly spread over entries.
    pub fn hash(&self) -> u64 {
        u64::from_ne_bytes(field(&self.digest, 0))
    }

    /// In bytes.
    pub fn size(&self) -> u64 {
        self.file.metadata().map_or(0, |metadata| metadata.len())
    }

    /// Whether `soften` has marked it.
    pub fn is_softened(&self) -> bool {
        self.time(offset_of!(Header, date)) == SOFTENED
    }

    /// Whether it is no longer fresh after the second `time`.
    pub fn expires_by(&self, time: u64) -> bool {
        self.time(offset_of!(Header, valid_sec)) <= time as time_t
    }

    /// Deletes it. Its header is spoilt first, because `open_file_cache` may hold it open.
    pub fn remove(&self, cache: &CacheStore) -> io::Result<()> {
        // On a file system that copies on write, this needs room, which the deletion does not.
        let _ = self.change(|file| file.write(offset_of!(Header, version), &ngx_uint_t::MAX.to_ne_bytes()));
        cache.forget_file(self.digest);
        fs::remove_file(&self.path).or_else(|error| match error.kind() {
            ErrorKind::NotFound => Ok(()),
            _ => Err(error),
        })
    }

    /// Makes `time` the last second in which it is fresh, unless that comes sooner.
    pub fn expire(&self, time: u64) -> io::Result<()> {
        self.change(|file| file.expire_by(time as time_t))
    }

    /// As `expire`, and has it served stale for as long as it would have been served otherwise.
    pub fn soften(&self, time: u64) -> io::Result<()> {
        self.change(|file| {
            let lost = file.time(offset_of!(Header, valid_sec)).saturating_sub(time as time_t);
            if lost <= 0 {
                return Ok(());
            }
            // In this order, a reader never finds it expired and not yet to be served stale.
            let window = file.time(offset_of!(Header, updating_sec)).saturating_add(lost);
            file.write(offset_of!(Header, updating_sec), &window.to_ne_bytes())?;
            file.write(offset_of!(Header, date), &SOFTENED.to_ne_bytes())?;
            file.expire_by(time as time_t)
        })
    }

    fn expire_by(&self, time: time_t) -> io::Result<()> {
        let offset = offset_of!(Header, valid_sec);
        self.write(offset, &self.time(offset).min(time).to_ne_bytes())
    }

    /// Lends whatever has its name by now, open for writing.
    fn change(&self, change: impl FnOnce(&Self) -> io::Result<()>) -> io::Result<()> {
        Self::open_for(&self.path, true)?.as_ref().map_or(Ok(()), change)
    }

    fn time(&self, offset: usize) -> time_t {
        time_t::from_ne_bytes(field(&self.head, offset))
    }

    fn write(&self, offset: usize, field: &[u8]) -> io::Result<()> {
        self.file.write_all_at(field, offset as u64)
    }
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    *bytes[offset..].first_chunk().expect("a field lies within its header")
}
