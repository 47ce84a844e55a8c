//! Recognises a file by its first bytes.

pub enum Kind {
    Jpeg,
    Png,
    Webp,
    Gif,
}

/// The format of a supported file, or else words that complete "The source is".
pub fn sniff(bytes: &[u8]) -> Result<Kind, &'static str> {
    let head = &bytes[..bytes.len().min(1024)];
    let at = |offset: usize, magic: &[u8]| head.get(offset..).is_some_and(|rest| rest.starts_with(magic));
    let mentions = |word: &[u8]| head.windows(word.len()).any(|window| window.eq_ignore_ascii_case(word));
    let is_markup = head.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(head).trim_ascii_start().starts_with(b"<");
    match head {
        [0xFF, 0xD8, 0xFF, ..] => Ok(Kind::Jpeg),
        _ if at(0, b"\x89PNG\r\n\x1a\n") => Ok(Kind::Png),
        _ if at(0, b"RIFF") && at(8, b"WEBP") => Ok(Kind::Webp),
        _ if at(0, b"GIF87a") || at(0, b"GIF89a") => Ok(Kind::Gif),
        [] => Err("empty"),
        _ if at(4, b"ftyp") && (mentions(b"avif") || mentions(b"avis")) => Err("AVIF"),
        _ if at(4, b"ftyp") && (at(8, b"hei") || at(8, b"hev") || mentions(b"mif1")) => Err("HEIC"),
        _ if at(4, b"ftyp") => Err("a video"),
        _ if at(0, b"II*\0") || at(0, b"MM\0*") => Err("TIFF"),
        _ if at(0, b"BM") && at(6, &[0; 4]) => Err("BMP"),
        _ if at(0, b"\xFF\x0A") || at(4, b"JXL ") => Err("JPEG XL"),
        _ if at(0, b"\0\0\x01\0") => Err("an ICO icon"),
        _ if at(0, b"%PDF") => Err("PDF"),
        _ if at(0, b"\x1F\x8B") => Err("gzip data"),
        _ if at(0, b"version https://git-lfs") => Err("a Git LFS pointer"),
        _ if is_markup && (mentions(b"<html") || mentions(b"<!doctype html")) => Err("HTML"),
        _ if is_markup && mentions(b"<svg") => Err("SVG"),
        _ => Err("not a known kind of image"),
    }
}
