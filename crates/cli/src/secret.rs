//! Secrets, which need not stand in the command line. No message quotes one.

use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::{env, fs};

use crate::Failure;

/// The value of `option`, which is the secret or `file:PATH` as in the directives, or else that of `variable`.
pub fn read(given: Option<&str>, option: &str, variable: &str) -> Result<Vec<u8>, Failure> {
    let word = given.map(Vec::from).or_else(|| env::var_os(variable).map(OsStringExt::into_vec));
    let word = word.ok_or_else(|| Failure::Usage(format!("give {option} file:PATH, or set {variable}")))?;
    let secret = match word.strip_prefix(b"file:").map(String::from_utf8_lossy) {
        Some(path) => {
            let path = Path::new(&*path);
            let text = fs::read(path).map_err(|error| Failure::file(path, error))?;
            // As the directives read it: an editor ends the line, and may start the file with a byte order mark.
            text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text).trim_ascii().to_vec()
        }
        None => word,
    };
    if secret.is_empty() {
        Err(Failure::Usage(format!("the value for {option} is empty")))
    } else {
        Ok(secret)
    }
}
