//! Lists of HTTP headers.

use std::marker::PhantomData;

use super::pool::{Pool, allocated};
use super::sys::*;

/// The headers of a request, a response or an upstream's answer.
#[derive(Clone, Copy)]
pub struct Headers<'r> {
    list: *mut ngx_list_t,
    request: PhantomData<&'r ()>,
}

impl<'r> Headers<'r> {
    /// # Safety
    /// `list` must be a list of headers, or all zeroes, in a pool that lives for `'r`.
    pub(super) unsafe fn new(list: *mut ngx_list_t) -> Self {
        Self { list, request: PhantomData }
    }

    /// Each header's name and value.
    pub fn iter(self) -> impl Iterator<Item = (&'r [u8], &'r [u8])> {
        // SAFETY: the entries and their text are in the pool.
        self.entries().map(|entry| unsafe { (bytes((*entry).key), bytes((*entry).value)) })
    }

    /// The value of each header of that name.
    pub fn values(self, name: &str) -> impl Iterator<Item = &'r [u8]> {
        // SAFETY: as in `iter`.
        self.named(name).map(|entry| unsafe { bytes((*entry).value) })
    }

    /// The value of the first header of that name.
    pub fn get(self, name: &str) -> Option<&'r [u8]> {
        self.values(name).next()
    }

    pub(super) fn named(self, name: &str) -> impl Iterator<Item = *mut ngx_table_elt_t> {
        // SAFETY: as in `iter`.
        self.entries()
            .filter(|&entry| unsafe { (*entry).key.len == name.len() && is_named(bytes((*entry).key), name) })
    }

    /// Adds a header, with the hash and lower-case name that nginx's parser would give it.
    pub(super) fn push(self, name: &[u8], value: &[u8]) -> *mut ngx_table_elt_t {
        // SAFETY: callers push only to initialised lists. The new entry is written whole before it is read.
        unsafe {
            let pool = Pool::new((*self.list).pool);
            let (key, value, lowcase_key) = (pool.text(name), pool.text(value), pool.zeroed(name.len()));
            let hash = ngx_hash_strlow(lowcase_key, key.data, key.len);
            let entry = allocated(ngx_list_push(self.list)).cast::<ngx_table_elt_t>();
            entry.write_bytes(0, 1);
            ((*entry).hash, (*entry).key, (*entry).value, (*entry).lowcase_key) =
                (hash, key, value, lowcase_key);
            entry
        }
    }

    /// nginx deletes a header by zeroing its hash.
    fn entries(self) -> impl Iterator<Item = *mut ngx_table_elt_t> {
        // SAFETY: a list is a chain of parts, each with `nelts` entries, none of which ever moves.
        unsafe {
            let first = &raw mut (*self.list).part;
            std::iter::successors(Some(first), |&part| Some((*part).next).filter(|next| !next.is_null()))
                .flat_map(|part| {
                    (0..(*part).nelts).map(move |at| (*part).elts.cast::<ngx_table_elt_t>().add(at))
                })
                .filter(|&entry| (*entry).hash != 0)
        }
    }
}

/// Most names are spelt the usual way, and that comparison is much the quicker.
fn is_named(key: &[u8], name: &str) -> bool {
    key == name.as_bytes() || key.eq_ignore_ascii_case(name.as_bytes())
}
