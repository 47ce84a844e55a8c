//! The error log, and the guard that keeps panics out of C.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::sys::*;

/// How serious a message is.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum Level {
    Emerg = NGX_LOG_EMERG,
    Alert = NGX_LOG_ALERT,
    Error = NGX_LOG_ERR,
    Warn = NGX_LOG_WARN,
    Notice = NGX_LOG_NOTICE,
    Info = NGX_LOG_INFO,
}

/// Writes to the main error log.
pub fn write(level: Level, message: impl Display) {
    // SAFETY: the current cycle's log is always open.
    unsafe { write_to(ngx::log::ngx_cycle_log().as_ptr(), level, message) }
}

/// # Safety
/// `log` must be valid.
pub(super) unsafe fn write_to(log: *mut ngx_log_t, level: Level, message: impl Display) {
    // SAFETY: the caller's promise.
    unsafe {
        if level as ngx_uint_t <= (*log).log_level {
            ngx::log::log_error(level as _, log, 0, message.to_string().as_bytes());
        }
    }
}

/// Runs the body of a callback from C. A panic is logged and becomes `None`.
pub(super) fn guard<T>(body: impl FnOnce() -> T) -> Option<T> {
    let result = catch_unwind(AssertUnwindSafe(body));
    if let Err(panic) = &result {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        write(Level::Alert, format_args!("coldgate panicked: {}", text.unwrap_or_default().escape_debug()));
    }
    result.ok()
}
