//! A cache as a whole: its directory, and the index that nginx keeps of it in shared memory.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::null_mut;

use coldgate_admission::Orphan;

use super::shared::SlabLock;
use super::sys::*;

type Node = ngx_http_file_cache_node_t;

/// Where a node stands in the tree.
type Rank = (ngx_rbtree_key_t, [u8; 16 - size_of::<ngx_rbtree_key_t>()]);

/// A number that stands for the cache of that name in every process, across reloads.
pub(super) fn id_of(name: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(name)
}

/// # Safety
/// `cache` must belong to the running configuration.
pub(super) unsafe fn id(cache: *const ngx_http_file_cache_t) -> u64 {
    // SAFETY: the caller's promise.
    id_of(unsafe { bytes((*(*cache).shm_zone).shm.name) })
}

/// Frees a cache lock or UPDATING flag that a dead worker held, unless it has passed to somebody else.
pub fn release_orphan(orphan: Orphan) {
    let Some(cache) = CacheStore::all().find(|cache| cache.id == orphan.key.cache) else { return };
    // SAFETY: the node is live while it is lent.
    cache.with_node(orphan.key.digest, |node| unsafe {
        if bits(node).updating() != 0 && (*node).lock_time as u64 == orphan.lock {
            bits(node).set_updating(0);
            bits(node).set_count(bits(node).count().saturating_sub(1));
        }
    });
}

/// A `proxy_cache_path` or one of its kin. A worker never unmaps its index, and any thread may take its mutex.
pub struct CacheStore {
    /// As in a [`Key`](coldgate_admission::Key).
    pub id: u64,
    pub directory: PathBuf,
    slab: *mut ngx_slab_pool_t,
    index: *mut ngx_http_file_cache_sh_t,
}

// SAFETY: the slab pool's mutex guards all that is reached through the pointers.
unsafe impl Send for CacheStore {}

impl CacheStore {
    /// # Safety
    /// `cache` must belong to the running configuration.
    pub(super) unsafe fn new(cache: *const ngx_http_file_cache_t) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let directory = OsStr::from_bytes(bytes((*(*cache).path).name)).into();
            Self { id: id(cache), directory, slab: (*cache).shpool, index: (*cache).sh }
        }
    }

    /// Those of the running configuration: each is the data of both a shared zone and a managed path. The path's
    /// `loader` would not tell, since a reload clears that once the cache is loaded.
    pub fn all() -> impl Iterator<Item = Self> {
        // SAFETY: the cycle's lists do not change in a worker.
        unsafe {
            let paths = (*ngx_cycle).paths.as_slice::<*mut ngx_path_t>();
            std::iter::successors(Some(&(*ngx_cycle).shared_memory.part), |part| part.next.as_ref())
                .flat_map(|part| std::slice::from_raw_parts(part.elts.cast::<ngx_shm_zone_t>(), part.nelts))
                .filter(|zone| {
                    paths.iter().any(|&path| (*path).manager.is_some() && (*path).data == zone.data)
                })
                .map(|zone| Self::new(zone.data.cast()))
        }
    }

    /// Marks an entry as having no file, as the cache manager does when it deletes one.
    pub(super) fn forget_file(&self, digest: [u8; 16]) {
        // SAFETY: the node is live while it is lent. The cache's size is guarded by the same mutex.
        self.with_node(digest, |node| unsafe {
            // The manager has taken the size off already, and let go of the mutex to delete the file.
            if bits(node).deleting() == 0 {
                (*self.index).size -= std::mem::take(&mut (*node).fs_size);
            }
            bits(node).set_exists(0);
        });
    }

    /// Whether nginx could not move the file that it has just written for an entry into place.
    pub(super) fn has_lost(&self, digest: [u8; 16]) -> bool {
        // SAFETY: the node is live while it is lent.
        self.with_node(digest, |node| unsafe { (*node).uniq == 0 }).unwrap_or(false)
    }

    /// Ends every error status that is remembered in place of a file. Nothing says which URL one is for.
    pub fn forget_errors(&self) {
        /// Every lookup needs the mutex too.
        const AT_A_TIME: usize = 256;
        let mut next = Some(Rank::default());
        while let Some(from) = next {
            // SAFETY: the mutex keeps the tree still, and each tree node starts a cache node.
            unsafe {
                let _held = SlabLock::new(self.slab);
                let after = |&node: &*mut Node| ngx_rbtree_next(&raw mut (*self.index).rbtree, node.cast());
                let mut nodes = std::iter::successors(self.first_from(from), |node| {
                    Some(after(node).cast::<Node>()).filter(|node| !node.is_null())
                });
                for node in nodes.by_ref().take(AT_A_TIME).filter(|&node| bits(node).error() != 0) {
                    (*node).valid_sec = 0;
                }
                next = nodes.next().map(|node| rank(node));
            }
            std::thread::yield_now();
        }
    }

    /// Lends a key's node, if it has one, under the cache's mutex.
    fn with_node<T>(&self, digest: [u8; 16], work: impl FnOnce(*mut Node) -> T) -> Option<T> {
        let (head, tail) = digest.split_first_chunk()?;
        let wanted = (ngx_rbtree_key_t::from_ne_bytes(*head), tail.try_into().ok()?);
        // SAFETY: the index is mapped, and the mutex is held while the node is used.
        unsafe {
            let _held = SlabLock::new(self.slab);
            self.first_from(wanted).filter(|&node| rank(node) == wanted).map(work)
        }
    }

    /// The first node of that rank or a higher one. nginx's own search is private.
    ///
    /// # Safety
    /// The mutex must be held.
    unsafe fn first_from(&self, least: Rank) -> Option<*mut Node> {
        // SAFETY: the mutex keeps the tree still, and each tree node starts a cache node.
        unsafe {
            let tree = &raw const (*self.index).rbtree;
            let (mut next, mut found) = ((*tree).root, null_mut::<Node>());
            while next != (*tree).sentinel {
                if rank(next.cast()) < least {
                    next = (*next).right;
                } else {
                    (found, next) = (next.cast(), (*next).left);
                }
            }
            (!found.is_null()).then_some(found)
        }
    }
}

/// # Safety
/// The node must be live.
unsafe fn rank(node: *const Node) -> Rank {
    // SAFETY: the caller's promise.
    unsafe { ((*node).node.key, (*node).key) }
}
