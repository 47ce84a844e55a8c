//! The directories in which a write has lately failed.
//!
//! Like a [`Gate`](crate::Gate), it is a view over shared bytes. A directory stays on the list long after it takes
//! writes again, because a disk that has been full is likely to be nearly so.

use bytemuck::{Pod, Zeroable};

use crate::Millis;
use crate::arena::Arena;

const SUSPECT_FOR: Millis = 600_000;
const ROWS: usize = 256;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Row {
    /// A hash of its name, or zero.
    directory: u64,
    failed: Millis,
    /// How long the last answer was that it did not take.
    bytes: u64,
    is_full: u64,
}

/// The list.
pub struct Disks<'a>(&'a mut [Row]);

impl<'a> Disks<'a> {
    /// The memory that it takes.
    pub const BYTES: usize = ROWS * size_of::<Row>();

    /// The list in `memory`, which is 8-aligned, long enough and starts as zeroes.
    pub fn new(memory: &'a mut [u8]) -> Self {
        Self(Arena(memory).array(ROWS))
    }

    /// Notes that an answer of about so many bytes could not be written. True if that is news.
    pub fn fail(&mut self, directory: u64, bytes: u64, now: Millis) -> bool {
        let row = self
            .0
            .iter_mut()
            .min_by_key(|row| (row.directory != directory, row.failed))
            .expect("it has rows");
        let was_full = row.directory == directory && row.is_full != 0;
        *row = Row { directory, failed: now, bytes, is_full: 1 };
        !was_full
    }

    /// If the directory is on the list, the size to expect of an answer that does not state its own.
    pub fn suspects(&self, directory: u64) -> Option<u64> {
        self.0.iter().find(|row| row.directory == directory).map(|row| row.bytes)
    }

    /// Notes whether a directory on the list has room for an answer, or with `is_least` for any at all.
    /// True if it was full and is no longer.
    pub fn note_trial(&mut self, directory: u64, has_room: bool, is_least: bool, now: Millis) -> bool {
        let Some(row) = self.0.iter_mut().find(|row| row.directory == directory) else { return false };
        let was_full = row.is_full != 0;
        match has_room {
            true if now >= row.failed + SUSPECT_FOR => *row = Row::zeroed(),
            true => row.is_full = 0,
            false => (row.failed, row.is_full) = (now, (was_full || is_least).into()),
        }
        was_full && has_room
    }

    /// Drops the directories that a reload has put out of use.
    pub fn retain(&mut self, is_used: impl Fn(u64) -> bool) {
        self.0
            .iter_mut()
            .filter(|row| row.directory != 0 && !is_used(row.directory))
            .for_each(|row| *row = Row::zeroed());
    }

    /// Whether the list is empty.
    pub fn are_sound(&self) -> bool {
        self.0.iter().all(|row| row.directory == 0)
    }

    /// Whether some directory takes nothing.
    pub fn any_is_full(&self) -> bool {
        self.0.iter().any(|row| row.is_full != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_stays_suspect_long_after_it_has_room() {
        let mut memory = [0u64; 1024];
        let mut disks = Disks::new(bytemuck::cast_slice_mut(&mut memory));
        assert!(disks.fail(7, 500, 1000) && !disks.fail(7, 900, 2000));
        assert_eq!((disks.suspects(7), disks.suspects(8), disks.any_is_full()), (Some(900), None, true));

        assert!(disks.note_trial(7, true, true, 3000));
        disks.note_trial(7, false, false, 4000);
        assert!(!disks.any_is_full(), "one answer that is too long leaves room for others");
        disks.note_trial(7, true, true, 3999 + SUSPECT_FOR);
        assert!(!disks.are_sound());
        disks.note_trial(7, true, true, 4000 + SUSPECT_FOR);
        assert!(disks.are_sound());
    }
}
