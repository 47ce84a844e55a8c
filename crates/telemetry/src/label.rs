//! The names under which keys and tenants are shown.

use bytemuck::{Pod, Zeroable};

use crate::Ask;

const LONGEST: usize = 256;
const ELLIPSIS: &str = "…";
/// Parameters that tell variants apart, and are no place for a secret.
const HARMLESS: [&str; 12] =
    ["w", "h", "width", "height", "q", "quality", "fmt", "format", "fit", "dpr", "v", "page"];
/// A longer name is more likely a token with an `=` in it.
const LONGEST_PARAMETER: usize = 24;

/// Text of a bounded length, padded with zeroes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Label([u8; LONGEST]);

impl Label {
    /// Characters that would not show, or would reorder their neighbours, become U+FFFD.
    pub fn new(bytes: &[u8]) -> Self {
        let is_hidden =
            |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let mut text =
            String::from_utf8_lossy(&bytes[..bytes.len().min(2 * LONGEST)]).replace(is_hidden, "\u{fffd}");
        if text.len() > LONGEST {
            let end = (0..=LONGEST - ELLIPSIS.len()).rfind(|&at| text.is_char_boundary(at));
            text.replace_range(end.unwrap_or(0).., ELLIPSIS);
        }
        let mut label = Self::zeroed();
        label.0[..text.len()].copy_from_slice(text.as_bytes());
        label
    }

    /// A request's URL, without the values in its query: they may be signatures or tokens.
    pub fn of(ask: &Ask<'_>) -> Self {
        let mut parts = ask.path.splitn(2, |&byte| byte == b'?');
        let (path, own_query) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let mut text = [if path.starts_with(b"/") { ask.host } else { b"" }, path].concat();
        let pairs = |query| <[u8]>::split(query, |&byte| byte == b'&').filter(|pair| !pair.is_empty());
        let masked = pairs(own_query).chain(pairs(ask.query)).map(mask);
        for (at, pair) in masked.chain(pairs(ask.options).map(<[u8]>::to_vec)).take(LONGEST).enumerate() {
            text.push(if at == 0 { b'?' } else { b'&' });
            text.extend(pair);
        }
        Self::new(&text)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).trim_end_matches('\0').into()
    }
}

/// A URL with its query as a key's is shown: without the values that may be signatures or tokens.
pub fn masked(url: &str) -> String {
    let Some((path, query)) = url.split_once('?') else { return url.into() };
    let pairs: Vec<_> =
        query.split('&').filter(|pair| !pair.is_empty()).map(|pair| mask(pair.as_bytes())).collect();
    format!("{path}?{}", String::from_utf8_lossy(&pairs.join(&b'&')))
}

fn mask(pair: &[u8]) -> Vec<u8> {
    let (name, value) = pair.split_at(pair.iter().position(|&byte| byte == b'=').unwrap_or(pair.len()));
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b".-_".contains(byte);
    if value.iter().all(|&byte| byte == b'=') || name.len() > LONGEST_PARAMETER {
        ELLIPSIS.into()
    } else if HARMLESS.iter().any(|it| it.as_bytes() == name)
        && value.len() <= 12
        && value[1..].iter().all(is_plain)
    {
        pair.into()
    } else {
        [name, b"=", ELLIPSIS.as_bytes()].concat()
    }
}
