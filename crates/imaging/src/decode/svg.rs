//! Recognises an SVG by its root element.

/// Licences in comments and Illustrator's entities come before the root, and take a few kilobytes.
const MAX_PROLOGUE_BYTES: usize = 256 << 10;

/// Whether the file is XML whose first element is `svg`.
pub fn is_svg(bytes: &[u8]) -> bool {
    let head = &bytes[..bytes.len().min(MAX_PROLOGUE_BYTES)];
    let from_utf16 = |units: &[u8], read: fn([u8; 2]) -> u16| -> Vec<u8> {
        units.as_chunks().0.iter().map(|&unit| u8::try_from(read(unit)).unwrap_or(b'?')).collect()
    };
    let root_is_svg = match head {
        [0xFF, 0xFE, units @ ..] | units @ [b'<', 0, ..] => {
            has_svg_root(&from_utf16(units, u16::from_le_bytes))
        }
        [0xFE, 0xFF, units @ ..] | units @ [0, b'<', ..] => {
            has_svg_root(&from_utf16(units, u16::from_be_bytes))
        }
        [0xEF, 0xBB, 0xBF, text @ ..] | text => has_svg_root(text),
    };
    root_is_svg.unwrap_or(false)
}

fn has_svg_root(mut text: &[u8]) -> Option<bool> {
    loop {
        text = match text.trim_ascii_start() {
            [b'<', b'?', rest @ ..] => after(rest, b"?>")?,
            [b'<', b'!', b'-', b'-', rest @ ..] => after(rest, b"-->")?,
            [b'<', b'!', rest @ ..] => {
                let name = rest.get("DOCTYPE".len()..)?.trim_ascii_start();
                if name.get(..4)?.eq_ignore_ascii_case(b"html") {
                    return None;
                }
                after_doctype(name)?
            }
            [b'<', rest @ ..] => {
                let end = rest.iter().position(|byte| byte.is_ascii_whitespace() || b"/>".contains(byte))?;
                return Some(&rest[..end] == b"svg" || rest[..end].ends_with(b":svg"));
            }
            _ => return None,
        };
    }
}

/// A doctype may hold declarations of its own between brackets, with strings and comments in them.
fn after_doctype(mut text: &[u8]) -> Option<&[u8]> {
    let mut in_brackets = false;
    loop {
        text = match text {
            [b'>', rest @ ..] if !in_brackets => return Some(rest),
            [b'<', b'!', b'-', b'-', rest @ ..] => after(rest, b"-->")?,
            [quote @ (b'"' | b'\''), rest @ ..] => after(rest, &[*quote])?,
            [bracket @ (b'[' | b']'), rest @ ..] => {
                in_brackets = *bracket == b'[';
                rest
            }
            _ => text.get(1..)?,
        };
    }
}

fn after<'a>(text: &'a [u8], end: &[u8]) -> Option<&'a [u8]> {
    Some(&text[memchr::memmem::find(text, end)? + end.len()..])
}
