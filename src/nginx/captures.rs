//! `$1` to `$9`, which any later regular expression overwrites, even one in a `map`.

use super::Request;
use super::sys::*;

/// A request's numbered captures at one moment.
#[derive(Default)]
pub(super) struct Captures {
    offsets: Vec<i32>,
    subject: Vec<u8>,
}

impl Captures {
    pub fn of(request: Request<'_>) -> Self {
        // SAFETY: a request has `ncaptures` offsets into `captures_data`, each -1 if it did not match.
        unsafe {
            let r = request.raw;
            // An expression without groups counts the two offsets of its whole match, but does not write them.
            if (*r).ncaptures <= 2 || (*r).captures.is_null() {
                return Self::default();
            }
            let offsets = std::slice::from_raw_parts((*r).captures, (*r).ncaptures).to_vec();
            let len = offsets.iter().max().and_then(|&end| usize::try_from(end).ok()).unwrap_or(0);
            Self { offsets, subject: bytes(ngx_str_t { data: (*r).captures_data, len }).to_vec() }
        }
    }

    pub fn give_to(&self, request: Request<'_>) {
        // SAFETY: the request is live. The new array has room for any expression's captures, as nginx's would.
        unsafe {
            let r = request.raw;
            (*r).ncaptures = self.offsets.len();
            if !self.offsets.is_empty() {
                let room = (*request.core_main_conf()).ncaptures.max(self.offsets.len());
                (*r).captures = request.pool().zeroed(room);
                (*r).captures.copy_from_nonoverlapping(self.offsets.as_ptr(), self.offsets.len());
                (*r).captures_data = request.pool().text(&self.subject).data;
                bits(r).set_realloc_captures(0);
            }
        }
    }
}
