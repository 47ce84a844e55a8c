//! The index that nginx keeps of a cache in shared memory.

use std::cmp::Ordering;

use coldgate_admission::Orphan;

use super::shared::SlabLock;
use super::sys::*;

/// A number that stands for a cache in every process, across reloads.
///
/// # Safety
/// `cache` must belong to the running configuration.
pub(super) unsafe fn id(cache: *const ngx_http_file_cache_t) -> u64 {
    // SAFETY: the caller's promise.
    xxhash_rust::xxh3::xxh3_64(unsafe { bytes((*(*cache).shm_zone).shm.name) })
}

/// Frees a cache lock or UPDATING flag that a dead worker held, unless it has passed to somebody else.
pub fn release_orphan(orphan: Orphan) {
    // SAFETY: `caches` are the running configuration's.
    unsafe {
        if let Some(cache) = caches().find(|&cache| id(cache) == orphan.key.cache) {
            with_node(cache, orphan.key.digest, |node| {
                if bits(&raw mut *node).updating() != 0 && node.lock_time as u64 == orphan.lock {
                    bits(&raw mut *node).set_updating(0);
                    bits(&raw mut *node).set_count(bits(&raw mut *node).count().saturating_sub(1));
                }
            });
        }
    }
}

/// Marks an entry as having no file, as the cache manager does when it deletes one.
///
/// # Safety
/// `cache` must belong to the running configuration.
pub(super) unsafe fn forget_file(cache: *mut ngx_http_file_cache_t, digest: [u8; 16]) {
    // SAFETY: the caller's promise. The cache's size is guarded by the same mutex as its nodes.
    unsafe {
        with_node(cache, digest, |node| {
            (*(*cache).sh).size -= std::mem::take(&mut node.fs_size);
            bits(&raw mut *node).set_exists(0);
        });
    }
}

/// The file caches of the running configuration: each is the data of both a shared zone and a path.
fn caches() -> impl Iterator<Item = *mut ngx_http_file_cache_t> {
    // SAFETY: the cycle's lists do not change in a worker.
    unsafe {
        let paths = (*ngx_cycle).paths.as_slice::<*mut ngx_path_t>();
        std::iter::successors(Some(&(*ngx_cycle).shared_memory.part), |part| part.next.as_ref())
            .flat_map(|part| std::slice::from_raw_parts(part.elts.cast::<ngx_shm_zone_t>(), part.nelts))
            .filter(|zone| paths.iter().any(|&path| (*path).loader.is_some() && (*path).data == zone.data))
            .map(|zone| zone.data.cast())
    }
}

/// Lends a key's node, if it has one, under the cache's mutex. nginx's own search is private.
///
/// # Safety
/// `cache` must belong to the running configuration.
unsafe fn with_node(
    cache: *mut ngx_http_file_cache_t,
    digest: [u8; 16],
    change: impl FnOnce(&mut ngx_http_file_cache_node_t),
) {
    let (head, tail) = digest.split_first_chunk().expect("a digest is longer than a word");
    let wanted = (ngx_rbtree_key_t::from_ne_bytes(*head), tail);
    // SAFETY: the caller's promise. The mutex keeps the tree still, and each tree node starts a cache node.
    unsafe {
        let _held = SlabLock::new((*cache).shpool);
        let tree = &raw const (*(*cache).sh).rbtree;
        let mut next = (*tree).root;
        while next != (*tree).sentinel {
            let node = &mut *next.cast::<ngx_http_file_cache_node_t>();
            match wanted.cmp(&(node.node.key, &node.key)) {
                Ordering::Less => next = node.node.left,
                Ordering::Greater => next = node.node.right,
                Ordering::Equal => return change(node),
            }
        }
    }
}
