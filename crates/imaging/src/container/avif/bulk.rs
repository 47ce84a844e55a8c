//! Whether a file's tables are small enough for libavif, which has no limit on them and cannot be stopped.
//!
//! It searches a list for each item, and copies what several items share. A few kilobytes could cost it gigabytes.

use super::{Fields, boxes, items};

/// Boxes and rows of tables together. Each tile of a grid takes four.
const MAX_ENTRIES: usize = 20_000;

/// A frame takes 4 to 16 bytes of a track's tables.
const MAX_MOVIE_BYTES: usize = 1 << 20;

/// For the copies of properties.
const MAX_COPIED_BYTES: usize = 32 << 20;

/// What a property takes besides its content.
const PROPERTY_BYTES: usize = 128;

/// False too if a table that has to be measured is broken.
pub fn is_modest(file: &[u8]) -> bool {
    Allowance { entries: MAX_ENTRIES, copied: MAX_COPIED_BYTES, joined: file.len() }
        .spend(b"", file)
        .is_some()
}

/// What is left.
struct Allowance {
    entries: usize,
    copied: usize,
    /// For the items that are stored in several pieces.
    joined: usize,
}

impl Allowance {
    fn spend(&mut self, parent: &[u8], content: &[u8]) -> Option<()> {
        for (name, child) in boxes(content) {
            take(&mut self.entries, 1)?;
            let after = |bytes: usize| child.get(bytes..).unwrap_or_default();
            match (parent, name) {
                (b"", b"moov") if child.len() > MAX_MOVIE_BYTES => return None,
                (b"", b"moov")
                | (b"moov", b"trak")
                | (b"trak", b"mdia")
                | (b"mdia", b"minf")
                | (b"minf", b"stbl")
                | (b"meta", b"iprp" | b"grpl")
                | (b"iprp", b"ipco") => self.spend(name, child)?,
                (b"" | b"trak", b"meta") => self.spend(name, after(4))?,
                (b"stbl", b"stsd") => self.spend(name, after(8))?,
                (b"meta", b"iinf") => {
                    self.spend(name, after(if child.first() == Some(&0) { 6 } else { 8 }))?
                }
                (b"meta", b"iref") => take(&mut self.entries, child.len() / 2)?,
                (b"meta", b"iloc") => items::each_location(child, |location| {
                    take(&mut self.entries, location.extents.len().max(1))?;
                    let mut pieces = location.extents.iter().filter(|_| location.extents.len() > 1);
                    pieces.try_for_each(|extent| take(&mut self.joined, extent.len()))
                })?,
                (b"iprp", b"ipma") => {
                    take(&mut self.entries, Fields(after(4)).number(4)?)?;
                    // Each byte may name the largest property. A profile is not copied.
                    let copied = boxes(super::find(content, b"ipco")?).filter(|(name, _)| name != b"colr");
                    let largest = copied.map(|(_, content)| content.len()).max().unwrap_or(0);
                    take(&mut self.copied, child.len().checked_mul(PROPERTY_BYTES + largest)?)?;
                }
                _ => {}
            }
        }
        Some(())
    }
}

fn take(left: &mut usize, amount: usize) -> Option<()> {
    left.checked_sub(amount).map(|rest| *left = rest)
}
