//! The EXIF of the portrait sample, for the demo to obey and to remove.

const ASCII: u16 = 2;
const SHORT: u16 = 3;
const LONG: u16 = 4;
const RATIONAL: u16 = 5;

/// A tag, its type, its count, and its value or the offset of its value.
type Entry = (u16, u16, u32, u32);

/// Marks a JPEG as stored on its side (orientation 6), and as taken at a made-up place at sea.
pub fn as_from_a_phone(mut jpeg: Vec<u8>) -> Vec<u8> {
    let directory_bytes = |entries: u32| 2 + 12 * entries + 4;
    let gps_at = 8 + directory_bytes(2);
    let values_at = gps_at + directory_bytes(4);
    let main = [(0x0112, SHORT, 1, 6), (0x8825, LONG, 1, gps_at)];
    let gps = [
        (1, ASCII, 2, u32::from(b'N')),
        (2, RATIONAL, 3, values_at),
        (3, ASCII, 2, u32::from(b'W')),
        (4, RATIONAL, 3, values_at + 24),
    ];
    let degrees_minutes_seconds = [12_u32, 34, 56, 43, 21, 0];

    let mut exif = b"Exif\0\0II*\0\x08\0\0\0".to_vec();
    append_directory(&mut exif, &main);
    append_directory(&mut exif, &gps);
    exif.extend(degrees_minutes_seconds.into_iter().flat_map(|whole| [whole, 1]).flat_map(u32::to_le_bytes));

    let [high, low] = (exif.len() as u16 + 2).to_be_bytes();
    jpeg.splice(2..2, [0xFF, 0xE1, high, low].into_iter().chain(exif));
    jpeg
}

fn append_directory(exif: &mut Vec<u8>, entries: &[Entry]) {
    exif.extend((entries.len() as u16).to_le_bytes());
    for &(tag, kind, count, value) in entries {
        exif.extend([tag, kind].into_iter().flat_map(u16::to_le_bytes));
        exif.extend([count, value].into_iter().flat_map(u32::to_le_bytes));
    }
    exif.extend([0; 4]);
}
