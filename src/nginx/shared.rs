//! Memory that all workers share.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_void};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::log::{self, Level};
use super::pool::allocated;
use super::sys::*;
use super::{Conf, module};

/// A named block of bytes, zero at first, that survives a reload as long as its name and size do.
pub struct SharedZone(*mut ngx_shm_zone_t);

/// What a zone's slab pool points to. The bytes follow it.
#[repr(C)]
struct Head {
    counter: AtomicU64,
    len: usize,
}

impl SharedZone {
    /// Declares a zone. nginx maps it after reading the configuration and before starting a worker.
    pub fn declare(conf: &Conf, name: &str, size: usize) -> Option<Self> {
        // SAFETY: the configuration is being read, and the name is in its pool.
        unsafe {
            let mut name = conf.pool().text(name.as_bytes());
            let zone = ngx_shared_memory_add(conf.raw, &mut name, size, module::this().cast()).as_mut()?;
            zone.init = Some(init);
            zone.data = (*conf.raw).cycle.cast();
            Some(Self(zone))
        }
    }

    /// Declares one of the module's own, with at least so many bytes for its user.
    pub fn with_room(conf: &Conf, name: &str, bytes: usize) -> Result<Self, String> {
        // SAFETY: nginx sets it before it reads a configuration.
        let page = unsafe { ngx_pagesize };
        // The slab pool takes a little of each page, and needs eight.
        let size = (bytes + bytes / 64).next_multiple_of(page) + 8 * page;
        Self::declare(conf, name, size).ok_or(format!("cannot declare the shared zone \"{name}\""))
    }

    fn slab(&self) -> *mut ngx_slab_pool_t {
        // SAFETY: the zone belongs to the same cycle as the configuration that holds `self`.
        allocated(unsafe { (*self.0).shm.addr }).cast()
    }

    fn head(&self) -> *mut Head {
        // SAFETY: a mapped zone has been through `init`.
        unsafe { (*self.slab()).data.cast() }
    }

    /// How many bytes it has.
    pub fn size(&self) -> usize {
        // SAFETY: written once, in `init`.
        unsafe { (*self.head()).len }
    }

    /// A number that may be read without the lock.
    pub fn counter(&self) -> &AtomicU64 {
        // SAFETY: it is only ever used atomically.
        unsafe { &(*self.head()).counter }
    }

    /// Its bytes, in a worker.
    pub fn bytes(&self) -> SharedBytes {
        SharedBytes(self.slab())
    }
}

/// A [`SharedZone`] of numbers that need no lock.
pub struct SharedWords<const N: usize>(SharedZone);

impl<const N: usize> SharedWords<N> {
    /// As [`SharedZone::with_room`].
    pub fn declare(conf: &Conf, name: &str) -> Result<Self, String> {
        SharedZone::with_room(conf, name, size_of::<[AtomicU64; N]>()).map(Self)
    }

    /// The numbers, in a worker.
    pub fn get(&self) -> &[AtomicU64; N] {
        // SAFETY: the zone has room for them, and its bytes are never lent in any other way.
        unsafe { &*self.0.head().add(1).cast() }
    }
}

/// The bytes of a [`SharedZone`]. A worker never unmaps them, and any thread may take their mutex.
#[derive(Clone, Copy)]
pub struct SharedBytes(*mut ngx_slab_pool_t);

// SAFETY: the mutex is atomics and a semaphore, and guards all that is reached through the pointer.
unsafe impl Send for SharedBytes {}
// SAFETY: as above.
unsafe impl Sync for SharedBytes {}

impl SharedBytes {
    /// [`SharedZone::counter`].
    pub fn counter(&self) -> &AtomicU64 {
        // SAFETY: it is only ever used atomically.
        unsafe { &(*(*self.0).data.cast::<Head>()).counter }
    }

    /// Lends the bytes, 8-aligned, to one thread of one process at a time.
    pub fn lock<T>(self, work: impl FnOnce(&mut [u8]) -> T) -> T {
        // SAFETY: the mutex makes the slice exclusive. A nested call would deadlock, not alias.
        unsafe {
            let (_held, head) = (SlabLock::new(self.0), (*self.0).data.cast::<Head>());
            work(std::slice::from_raw_parts_mut(head.add(1).cast(), (*head).len))
        }
    }
}

/// Holds a slab pool's own mutex: the only one that the master unlocks for a worker that died with it.
pub(super) struct SlabLock(*mut ngx_shmtx_t);

impl SlabLock {
    /// # Safety
    /// The pool must stay mapped while the lock is held.
    pub unsafe fn new(slab: *mut ngx_slab_pool_t) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            ngx_shmtx_lock(&raw mut (*slab).mutex);
            Self(&raw mut (*slab).mutex)
        }
    }
}

impl Drop for SlabLock {
    fn drop(&mut self) {
        // SAFETY: `new` locked it.
        unsafe { ngx_shmtx_unlock(self.0) };
    }
}

unsafe extern "C" fn init(zone: *mut ngx_shm_zone_t, _: *mut c_void) -> ngx_int_t {
    // SAFETY: nginx has mapped the zone and set up its slab pool, and `declare` left the new cycle in `data`.
    unsafe {
        // This is the first call after the `events` block is sure to have been read that may still fail.
        let cycle = (*zone).data.cast::<ngx_cycle_t>();
        let events = **(*cycle).conf_ctx.add(ngx_events_module.index);
        let events: *mut ngx_event_conf_t = *slot(events, &raw const ngx_event_core_module);
        if CStr::from_ptr((*events).name.cast()) != c"epoll" {
            log::write_to((*zone).shm.log, Level::Emerg, "coldgate needs \"use epoll\"");
            return ERROR;
        }

        let slab = (*zone).shm.addr.cast::<ngx_slab_pool_t>();
        if (*slab).data.is_null() {
            let size = (*slab).pfree * ngx_pagesize;
            let Some(head) = ngx_slab_calloc(slab, size).cast::<Head>().as_mut() else { return ERROR };
            head.len = size - size_of::<Head>();
            (*slab).data = std::ptr::from_mut(head).cast();
        }
    }
    OK
}

const FLAGS_PER_PAGE: usize = 4096;

struct Page(*mut [AtomicBool; FLAGS_PER_PAGE]);

impl Drop for Page {
    fn drop(&mut self) {
        // SAFETY: the last flag is gone. Other processes have their own mappings.
        unsafe { libc::munmap(self.0.cast(), FLAGS_PER_PAGE) };
    }
}

/// A flag that the workers of one configuration share.
pub struct SharedFlag(Rc<Page>, usize);

impl SharedFlag {
    /// The flag, false at first.
    pub fn get(&self) -> &AtomicBool {
        // SAFETY: the page is mapped while `self` holds it, and zeroes are false.
        unsafe { &(*self.0.0)[self.1] }
    }
}

/// Makes [`SharedFlag`]s, in the master.
#[derive(Default)]
pub struct SharedFlags {
    page: RefCell<Option<Rc<Page>>>,
    made: Cell<usize>,
}

impl SharedFlags {
    /// A new flag.
    pub fn make(&self) -> SharedFlag {
        let index = self.made.replace(self.made.get() + 1) % FLAGS_PER_PAGE;
        let mut page = self.page.borrow_mut();
        page.take_if(|_| index == 0);
        let page = page.get_or_insert_with(|| {
            let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
            // SAFETY: a new anonymous mapping touches nothing else.
            let address = unsafe { libc::mmap(std::ptr::null_mut(), FLAGS_PER_PAGE, access, kind, -1, 0) };
            assert!(address != libc::MAP_FAILED, "out of memory");
            Rc::new(Page(address.cast()))
        });
        SharedFlag(Rc::clone(page), index)
    }
}
