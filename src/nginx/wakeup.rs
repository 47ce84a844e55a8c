//! One eventfd through which any worker wakes them all.
//!
//! The master makes it, so workers of every generation share it. Each watches it edge-triggered and nobody
//! reads it, so each write is an edge for everyone.

use std::cell::RefCell;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::OnceLock;

use rustix::event::EventfdFlags;

use super::Event;
use super::sys::*;

static EVENTFD: OnceLock<OwnedFd> = OnceLock::new();

/// For a worker's threads to wake its own event loop alone.
static WITHIN: OnceLock<OwnedFd> = OnceLock::new();

thread_local! {
    static LISTENERS: RefCell<Vec<Event>> = const { RefCell::new(Vec::new()) };
    static RINGER: Event = Event::background(write);
}

pub(super) fn eventfd() -> io::Result<OwnedFd> {
    Ok(rustix::event::eventfd(0, EventfdFlags::NONBLOCK | EventfdFlags::CLOEXEC)?)
}

/// Makes the eventfd, unless an earlier configuration has. Call it in the master.
pub fn create() -> io::Result<()> {
    if EVENTFD.get().is_none() {
        let fd = eventfd()?;
        EVENTFD.get_or_init(|| fd);
    }
    Ok(())
}

/// Has this worker run `callback` after each [`ring`], by whichever worker.
pub fn listen(callback: fn()) -> io::Result<()> {
    let fd = EVENTFD.get().ok_or(io::ErrorKind::NotFound)?.as_raw_fd();
    LISTENERS.with_borrow_mut(|listeners| listeners.push(Event::background(callback)));
    if LISTENERS.with_borrow(Vec::len) > 1 {
        return Ok(());
    }
    watch(fd)
}

/// Has this worker run `callback` after each [`write_within`] too. Call it once.
pub fn listen_within(callback: fn()) -> io::Result<()> {
    let fd = eventfd()?;
    listen(callback)?;
    watch(WITHIN.get_or_init(|| fd).as_raw_fd())
}

fn watch(fd: RawFd) -> io::Result<()> {
    // SAFETY: the worker's event loop is set up. The connection is never closed, and the descriptor neither.
    let added = unsafe {
        let log = (*ngx_cycle).log;
        let connection = ngx_get_connection(fd, log).as_mut().ok_or(io::ErrorKind::QuotaExceeded)?;
        ((*connection.read).log, (*connection.write).log) = (log, log);
        (*connection.read).handler = Some(heard);
        // Like the channel to the master, it is meant to be open at exit.
        bits(connection.read).set_channel(1);
        let add = ngx_event_actions.add.ok_or(io::ErrorKind::Unsupported)?;
        add(connection.read, COLDGATE_READ_EVENT, COLDGATE_CLEAR_EVENT)
    };
    if added == OK { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Wakes every worker. Calls within one turn of the event loop make one write.
pub fn ring() {
    RINGER.with(Event::post);
}

/// Wakes every worker without waiting for the event loop, as a thread must, or a worker that is about to exit.
pub fn write() {
    add_one(&EVENTFD);
}

/// Wakes this worker. Any thread may.
pub fn write_within() {
    add_one(&WITHIN);
}

fn add_one(eventfd: &OnceLock<OwnedFd>) {
    eventfd.get().map(|fd| rustix::io::write(fd, &1_u64.to_ne_bytes()));
}

unsafe extern "C" fn heard(_: *mut ngx_event_t) {
    LISTENERS.with_borrow(|listeners| listeners.iter().for_each(Event::post));
}
