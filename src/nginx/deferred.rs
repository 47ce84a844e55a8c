//! A request whose answer is not ready yet.

use std::cell::OnceCell;
use std::ffi::c_void;

use super::pool::{allocated, drop_value};
use super::sys::*;
use super::{Code, Event, Request, log};

impl Request<'_> {
    /// The end of a content handler: calls `answer` every so many milliseconds, until it has sent a response.
    /// A worker that is shutting down waits for that, whether or not the client does.
    pub fn answer_later(self, every: u64, answer: impl Fn(Request<'_>) -> Option<Code> + 'static) -> Code {
        let r = self.raw;
        if let Err(code) = self.drop_body() {
            return code;
        }
        // SAFETY: the request is live. nginx runs the cleanup before it frees the pool, and that retires the
        // event, so the request and the cell are valid whenever the event fires.
        unsafe {
            let cell = self.pool().keep(OnceCell::<Event>::new(), drop_value::<OnceCell<Event>>);
            let cleanup = allocated(ngx_http_cleanup_add(r, 0));
            (*cleanup).handler = Some(retire);
            (*cleanup).data = cell.cast();
            let ask = move || {
                let connection = (*r).connection;
                match log::guard(|| answer(Request::new(r))).unwrap_or(Some(Code(ERROR))) {
                    None => (*cell).get().into_iter().for_each(|event| event.post_after(every)),
                    Some(code) => {
                        ngx_http_finalize_request(r, code.0);
                        ngx_http_run_posted_requests(connection);
                    }
                }
            };
            (*cell).get_or_init(|| Event::new(ask)).post_after(every);
        }
        self.hold();
        Code(DONE)
    }
}

unsafe extern "C" fn retire(cell: *mut c_void) {
    // SAFETY: nginx runs a request's cleanups while its pool is whole.
    unsafe { &*cell.cast::<OnceCell<Event>>() }.get().map(Event::retire);
}
