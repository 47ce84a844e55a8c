//! A source that is named by its path alone.

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_encode};

use super::{Origin, Rejection, check_path};

/// `+` and `;` stay escaped: S3 takes the one for a space, and Java servers the other for a parameter.
const PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b',')
    .remove(b':')
    .remove(b'=')
    .remove(b'@');

/// A query keeps its own escapes.
const QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>');

/// Normalises a decoded path, as nginx does a request's.
pub fn origin(decoded: &[u8], query: &[u8]) -> Result<Origin, Rejection> {
    check_path(decoded)?;
    let mut path = Vec::with_capacity(decoded.len() + 1);
    for segment in decoded.split(|&byte| byte == b'/') {
        if !path.ends_with(b"/") {
            path.push(b'/');
        }
        if segment != b"." {
            path.extend_from_slice(segment);
        }
    }
    if path == b"/" {
        return Err(Rejection::no_source());
    }
    let escaped = percent_encode(&path, PATH).collect();
    Ok(Origin::Local { path, escaped, query: percent_encode(query, QUERY).collect() })
}
