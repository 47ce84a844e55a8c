//! A way to stop a decoder that has no hook but its reader.

use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};

use crate::stop::Pace;
use crate::{Error, Stop};

const BUFFER_BYTES: usize = 32 << 10;

/// A file in memory whose reads fail once the transform is stopped.
pub struct Stoppable<'a> {
    file: Cursor<&'a [u8]>,
    pace: Pace<'a>,
}

impl<'a> Stoppable<'a> {
    pub fn new(bytes: &'a [u8], stop: Stop<'a>) -> Self {
        Self { file: Cursor::new(bytes), pace: Pace::new(stop) }
    }

    pub fn buffered(self) -> BufReader<Self> {
        BufReader::with_capacity(BUFFER_BYTES, self)
    }
}

/// The error behind a read that failed.
pub fn cause(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(Error::broken)
}

impl Read for Stoppable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = buffer.len().min(BUFFER_BYTES);
        // A byte is about a pixel's work.
        self.pace.advance(most).map_err(io::Error::other)?;
        self.file.read(&mut buffer[..most])
    }
}

impl Seek for Stoppable<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
