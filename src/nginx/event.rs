//! A callback that the event loop runs soon, or after a delay.

use std::cell::{Cell, UnsafeCell};
use std::rc::Rc;

use super::sys::*;
use super::{log, process};

/// A callback on the event loop. Clones are the same event; dropping the last one cancels it.
#[derive(Clone)]
pub struct Event(Rc<Inner>);

#[repr(C)]
struct Inner {
    /// First, so that nginx's pointer to it leads here.
    raw: UnsafeCell<ngx_event_t>,
    retired: Cell<bool>,
    callback: Box<dyn Fn()>,
}

/// nginx's debug log reads a descriptor through every timer's `data`.
// SAFETY: zeroes are a valid connection struct.
static mut NO_CONNECTION: ngx_connection_t = unsafe { std::mem::zeroed() };

impl Event {
    /// While its timer is set, a worker that is shutting down waits for it.
    pub fn new(callback: impl Fn() + 'static) -> Self {
        // SAFETY: zeroes are an idle event.
        let mut raw: ngx_event_t = unsafe { std::mem::zeroed() };
        raw.handler = Some(fire);
        raw.log = ngx::log::ngx_cycle_log().as_ptr();
        raw.data = (&raw mut NO_CONNECTION).cast();
        Self(Rc::new(Inner { raw: raw.into(), retired: false.into(), callback: Box::new(callback) }))
    }

    /// As `new`, but it does not keep a worker from exiting.
    pub fn background(callback: impl Fn() + 'static) -> Self {
        let event = Self::new(callback);
        // SAFETY: nginx does not know the event yet.
        unsafe { bits(event.0.raw.get()).set_cancelable(1) };
        event
    }

    /// Runs the callback once nginx is done with the present events.
    pub fn post(&self) {
        if !self.0.retired.get() {
            // SAFETY: the event does not move, and leaves the queue before it is freed.
            unsafe { ngx_post_event(self.0.raw.get(), &raw mut ngx_posted_events) };
        }
    }

    /// Runs the callback after `delay` milliseconds, in place of any earlier delay.
    pub fn post_after(&self, delay: u64) {
        self.0.clear_timer();
        if !self.0.retired.get() {
            // SAFETY: the event does not move, and leaves the timer tree before it is freed.
            unsafe { ngx_add_timer(self.0.raw.get(), delay as _) };
        }
    }

    /// Takes back `post` and `post_after`.
    pub(super) fn cancel(&self) {
        self.0.cancel();
    }

    /// Sees to it that the callback never runs again, whoever holds a clone.
    pub(super) fn retire(&self) {
        self.0.retired.set(true);
        self.0.cancel();
    }
}

impl Inner {
    fn clear_timer(&self) {
        // SAFETY: the flag says that the event is in the timer tree.
        unsafe {
            if bits(self.raw.get()).timer_set() != 0 {
                ngx_del_timer(self.raw.get());
            }
        }
    }

    fn cancel(&self) {
        self.clear_timer();
        // SAFETY: the flag says that the event is in the queue.
        unsafe {
            if bits(self.raw.get()).posted() != 0 {
                ngx_delete_posted_event(self.raw.get());
            }
        }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        // Thread-locals are dropped after nginx has freed other modules' timers, which are still in the tree.
        if !process::is_ending() {
            self.cancel();
        }
    }
}

unsafe extern "C" fn fire(raw: *mut ngx_event_t) {
    let inner = raw.cast::<Inner>().cast_const();
    // SAFETY: only an event that has not been dropped can fire. The new count keeps it alive even if the
    // callback drops every other clone.
    let inner = unsafe {
        Rc::increment_strong_count(inner);
        Rc::from_raw(inner)
    };
    log::guard(move || (inner.callback)());
}
