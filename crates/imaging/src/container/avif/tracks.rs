//! The `moov` box, which describes an animation as tracks of colour and alpha.

use super::{Data, Fields, boxed, boxes, find, handler};

pub fn strip(movie: &[u8], data: &mut Data<'_>) -> Option<Vec<u8>> {
    filter(b"moov", movie, data)
}

fn filter(parent: &[u8], content: &[u8], data: &mut Data<'_>) -> Option<Vec<u8>> {
    let mut kept = Vec::new();
    for (name, child) in boxes(content) {
        kept.extend(match (parent, name) {
            (b"moov", b"trak") if !shows_pictures(child)? => continue,
            (b"moov", b"trak") | (b"trak", b"mdia") | (b"mdia", b"minf") | (b"minf", b"stbl") => {
                filter(name, child, data)?
            }
            (b"moov", b"mvhd") | (b"trak", b"tkhd") | (b"mdia", b"mdhd") => undated(name, child)?,
            (b"mdia", b"hdlr") => handler(child)?,
            (b"stbl", b"stco") => move_chunks(content, child, 4, data)?,
            (b"stbl", b"co64") => move_chunks(content, child, 8, data)?,
            (b"trak", b"tref" | b"edts")
            | (b"minf", b"vmhd" | b"dinf")
            | (b"stbl", b"stsd" | b"stts" | b"ctts" | b"stsc" | b"stsz" | b"stss") => boxed(name, child),
            _ => continue,
        });
    }
    Some(boxed(parent, &kept))
}

fn shows_pictures(track: &[u8]) -> Option<bool> {
    Some(matches!(find(find(track, b"mdia")?, b"hdlr")?.get(8..12)?, b"pict" | b"vide" | b"auxv"))
}

/// These boxes start with the times at which the file was made and changed.
fn undated(name: &[u8], content: &[u8]) -> Option<Vec<u8>> {
    let mut content = content.to_vec();
    let end = if *content.first()? == 0 { 12 } else { 20 };
    content.get_mut(4..end)?.fill(0);
    Some(boxed(name, &content))
}

/// Copies a track's chunks of frames, and lists their new places.
fn move_chunks(table: &[u8], offsets: &[u8], offset_bytes: usize, data: &mut Data<'_>) -> Option<Vec<u8>> {
    let mut offsets = Fields(offsets.get(4..)?);
    let mut sizes = Fields(find(table, b"stsz")?.get(4..)?);
    let (common_size, _frames) = (sizes.number(4)?, sizes.number(4)?);
    // Each run gives its first chunk, and the frames in every chunk from there on.
    let mut runs = find(table, b"stsc")?.get(8..)?.chunks_exact(12).peekable();
    let (chunks, mut frames) = (offsets.number(4)?, 0);
    let mut places = [0, chunks as u32].map(u32::to_be_bytes).concat();
    for chunk in 1..=chunks {
        if let Some(run) = runs.next_if(|run| Fields(run).number(4) == Some(chunk)) {
            frames = Fields(&run[4..]).number(4)?;
        }
        let length = match common_size {
            0 => (0..frames).map(|_| sizes.number(4)).sum::<Option<usize>>()?,
            size => size.checked_mul(frames)?,
        };
        places
            .extend(data.add(data.file.get(offsets.number(offset_bytes)?..)?.get(..length)?)?.to_be_bytes());
    }
    Some(boxed(b"stco", &places))
}
