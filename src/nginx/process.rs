//! The worker process: its clocks, its connections, its threads and its siblings.

use std::io;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use super::sys::*;

/// Milliseconds on the monotonic clock, as of this turn of the event loop.
pub fn now() -> u64 {
    // SAFETY: only the event loop writes it.
    unsafe { ngx_current_msec as u64 }
}

/// Seconds since 1970, as of this turn of the event loop.
pub fn unix_time() -> u64 {
    ngx_time() as u64
}

/// The same in milliseconds.
pub fn unix_millis() -> u64 {
    let time = ngx_timeofday();
    time.sec as u64 * 1000 + time.msec as u64
}

/// A number that is random enough for jitter. nginx seeds each worker differently.
pub fn random() -> u64 {
    ngx_random() as u64
}

/// This process's id.
pub fn id() -> u32 {
    // SAFETY: nginx sets it once, after the fork.
    unsafe { ngx_pid as u32 }
}

/// Whether nginx is freeing its configuration on the way out, or has done so. Other threads run on meanwhile.
pub(super) fn is_ending() -> bool {
    // SAFETY: there is always a cycle. The one that nginx leaves for its last log lines has no pool.
    unsafe { (*ngx_cycle).pool.is_null() }
}

/// Whether a process with this id exists.
pub fn is_alive(id: u32) -> bool {
    id.try_into().ok().and_then(Pid::from_raw).is_some_and(|id| test_kill_process(id) != Err(Errno::SRCH))
}

/// Whether this worker is the one of its generation that logs what holds for them all.
pub fn is_first_worker() -> bool {
    worker_number() == 0
}

/// Its number within its generation.
pub fn worker_number() -> usize {
    // SAFETY: nginx sets it once, after the fork.
    unsafe { ngx_worker }
}

/// `worker_processes`.
pub fn workers() -> usize {
    // SAFETY: every cycle has the core module's configuration.
    unsafe {
        (*(*(*ngx_cycle).conf_ctx.add(ngx_core_module.index)).cast::<ngx_core_conf_t>()).worker_processes as _
    }
}

/// Whether an eighth of `worker_connections` is free. Idle ones count, as nginx closes them when it must.
pub fn has_spare_connections() -> bool {
    // SAFETY: only the event loop writes them.
    unsafe {
        (*ngx_cycle).free_connection_n + (*ngx_cycle).reusable_connections_n >= (*ngx_cycle).connection_n / 8
    }
}

/// Runs `spawn` so that the threads that it starts leave nginx's signals to the event loop.
pub fn without_signals<T>(spawn: impl FnOnce() -> T) -> T {
    // SAFETY: the sets are local, and this thread gets its own mask back.
    unsafe {
        let (mut blocked, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut blocked);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        let result = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}

/// Starts a thread that ends with the process.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    without_signals(|| std::thread::Builder::new().name(name.into()).spawn(work)).map(drop)
}

/// Makes the calling thread give way to the event loop. It does not call nginx, so any thread may.
pub fn lower_thread_priority() {
    // On Linux, niceness belongs to the thread.
    _ = rustix::process::nice(10);
}
