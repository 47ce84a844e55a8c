//! A source on its way to the pool, whose thread reads it so that a slow disk does not hold up the event loop.

use std::borrow::Cow;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::rc::Rc;

use coldgate_imaging::ladder::SourceId;
use flate2::bufread::MultiGzDecoder;
use xxhash_rust::xxh3::xxh3_128;

use super::lifetime::Lifetime;
use super::problem::Problem;
use crate::nginx::Extent;

/// A thread keeps no larger source between jobs, since `image_memory` does not count it.
const MAX_KEPT_BYTES: usize = 8 << 20;

/// Deflate codes at most 258 bytes in two bits.
const MAX_INFLATION: u64 = 1032;

pub enum Bytes {
    Memory(Vec<u8>),
    /// In the cache, or under `root`.
    File(Extent),
}

impl Bytes {
    pub fn size(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File(extent) => extent.range.end - extent.range.start,
        }
    }

    pub fn to_vec(&self) -> io::Result<Vec<u8>> {
        match self {
            Self::Memory(bytes) => Ok(bytes.clone()),
            Self::File(extent) => read(extent),
        }
    }
}

pub struct Source {
    pub bytes: Bytes,
    /// Its Content-Encoding, in lower case. Empty if it has none.
    pub encoding: String,
    pub lifetime: Lifetime,
    /// False if only the closing of a connection ended it, so that it may have been cut off unnoticed.
    pub is_whole: bool,
}

/// A problem, and what to log of it.
pub type Trouble = (Problem, String);

/// The image file of a source.
pub struct Loaded<'a> {
    content: Content<'a>,
    pub digest: u128,
}

enum Content<'a> {
    Memory(Cow<'a, [u8]>),
    File(Rc<FileCopy>),
}

struct FileCopy {
    stamp: Stamp,
    bytes: Vec<u8>,
    digest: u128,
    /// While it is open, no other file can get its inode.
    _file: File,
}

/// Tells one content of a file from any other.
#[derive(PartialEq)]
struct Stamp {
    inode: [u64; 2],
    changed: [i64; 2],
    range: Range<u64>,
    is_gzipped: bool,
}

thread_local! {
    /// The sizes of one source come in a row, and each is looked at before its turn.
    static LAST: Cell<Option<Rc<FileCopy>>> = const { Cell::new(None) };
}

/// Frees the source that this thread read last.
pub fn forget_last() {
    LAST.take();
}

impl Loaded<'_> {
    pub fn bytes(&self) -> &[u8] {
        match &self.content {
            Content::Memory(bytes) => bytes,
            Content::File(copy) => &copy.bytes,
        }
    }

    /// A source that may not be stored has none, so its pixels are not kept either. The inode is part of it
    /// because a file can be made to have another's digest.
    pub fn id(&self) -> Option<SourceId> {
        let Content::File(copy) = &self.content else { return None };
        let [device, inode] = copy.stamp.inode;
        Some([device, inode, self.digest as u64, (self.digest >> 64) as u64])
    }
}

impl Source {
    /// The bytes that `load` takes, if it gives a file of `len`.
    pub fn memory(&self, len: u64) -> u64 {
        self.bytes.size() + if self.is_gzipped() { len.min(self.bytes.size() * MAX_INFLATION) } else { 0 }
    }

    /// The image file, of at most `max_bytes`.
    pub fn load(&self, max_bytes: u64) -> Result<Loaded<'_>, Trouble> {
        let Extent { file, range } = match &self.bytes {
            Bytes::File(extent) => extent,
            Bytes::Memory(bytes) => {
                let bytes = self.inflated(bytes.into(), max_bytes)?;
                return Ok(Loaded { digest: xxh3_128(&bytes), content: Content::Memory(bytes) });
            }
        };
        if self.bytes.size() > max_bytes {
            return Err((Problem::too_large(max_bytes), String::new()));
        }
        let unreadable = |error: io::Error| (Problem::unreadable(), error.to_string());
        let metadata = file.metadata().map_err(unreadable)?;
        let stamp = Stamp {
            inode: [metadata.dev(), metadata.ino()],
            changed: [metadata.ctime(), metadata.ctime_nsec()],
            range: range.clone(),
            is_gzipped: self.is_gzipped(),
        };
        let copy =
            match LAST.take().filter(|last| last.stamp == stamp && last.bytes.len() as u64 <= max_bytes) {
                Some(last) => last,
                None => {
                    let extent = Extent { file: file.try_clone().map_err(unreadable)?, range: range.clone() };
                    let bytes =
                        self.inflated(read(&extent).map_err(unreadable)?.into(), max_bytes)?.into_owned();
                    Rc::new(FileCopy { stamp, digest: xxh3_128(&bytes), bytes, _file: extent.file })
                }
            };
        LAST.set(Some(Rc::clone(&copy)).filter(|copy| copy.bytes.len() <= MAX_KEPT_BYTES));
        Ok(Loaded { digest: copy.digest, content: Content::File(copy) })
    }

    fn inflated<'a>(&self, bytes: Cow<'a, [u8]>, max_bytes: u64) -> Result<Cow<'a, [u8]>, Trouble> {
        if !self.is_gzipped() {
            return Ok(bytes);
        }
        let mut inflated = Vec::new();
        match MultiGzDecoder::new(&*bytes).take(max_bytes + 1).read_to_end(&mut inflated) {
            Ok(len) if len as u64 > max_bytes => Err((Problem::too_large(max_bytes), String::new())),
            Ok(_) => Ok(inflated.into()),
            Err(error) => Err((
                Problem::new(422, "The source image is broken or cut off."),
                format!("Content-Encoding \"gzip\": {error}"),
            )),
        }
    }

    /// An encoding that `load` leaves on. Like a browser, it ignores one that may be a slip in a bucket's metadata.
    pub fn unknown_encoding(&self) -> Option<&str> {
        Some(&*self.encoding).filter(|name| !self.is_gzipped() && !["", "identity"].contains(name))
    }

    fn is_gzipped(&self) -> bool {
        self.encoding.split(',').any(|name| ["gzip", "x-gzip"].contains(&name.trim()))
    }
}

fn read(Extent { file, range }: &Extent) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut bytes, range.start)?;
    Ok(bytes)
}
