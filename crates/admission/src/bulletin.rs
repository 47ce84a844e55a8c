//! A ring of bytes, through which one process tells the others what is too long for a notice.
//!
//! Positions count every byte that has been posted. The caller keeps the latest, and moves it on after a post.

use std::ops::Range;

/// Writes `text` at position `end`, and returns the new end.
pub fn post(ring: &mut [u8], end: u64, text: &[u8]) -> u64 {
    let len = ring.len() as u64;
    (end..).zip(text).for_each(|(at, &byte)| ring[(at % len) as usize] = byte);
    end + text.len() as u64
}

/// The bytes of `stretch`, unless posts up to `end` have overwritten any of them.
pub fn read(ring: &[u8], end: u64, stretch: Range<u64>) -> Option<Vec<u8>> {
    let len = ring.len() as u64;
    (end - stretch.start <= len).then(|| stretch.map(|at| ring[(at % len) as usize]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_gets_what_was_posted_or_learns_that_it_is_lost() {
        let mut ring = [0; 8];
        let first = post(&mut ring, 0, b"abcde");
        let second = post(&mut ring, first, b"fghij");
        assert_eq!(read(&ring, second, first..second).unwrap(), b"fghij");
        assert_eq!(read(&ring, second, 0..first), None);
        let third = post(&mut ring, second, b"too long for it");
        assert_eq!(read(&ring, third, second..third), None);
    }
}
