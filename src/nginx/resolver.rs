//! Asking a location's `resolver` for a name's addresses.

use std::cell::{Cell, UnsafeCell};
use std::ffi::CStr;
use std::net::IpAddr;
use std::ptr::null_mut;

use super::sys::*;
use super::{Event, Request, log};

/// A name's addresses, or why there are none.
pub type Addresses = Result<Vec<IpAddr>, String>;

/// A question on its way. Dropping it withdraws the question.
pub struct Resolution(Box<Question>);

struct Question {
    /// nginx reads it, and makes it lower case, for as long as `context` is not null.
    name: UnsafeCell<Box<[u8]>>,
    context: Cell<*mut ngx_resolver_ctx_t>,
    answer: Cell<Option<Addresses>>,
    waker: Event,
}

impl Resolution {
    /// Asks. `waker` fires when the answer is in.
    pub fn start(request: Request<'_>, name: &str, waker: &Event) -> Self {
        let question = Box::new(Question {
            name: UnsafeCell::new(name.as_bytes().into()),
            context: null_mut::<ngx_resolver_ctx_t>().into(),
            answer: None.into(),
            waker: waker.clone(),
        });
        // SAFETY: every location has a resolver, if only one with no servers. The question does not move, and
        // outlives the context. nginx frees a context that it could not start.
        unsafe {
            let core = request.core_conf();
            let context = ngx_resolve_start((*core).resolver, null_mut());
            if context.is_null() || context.addr() == usize::MAX {
                question.tell(Err("no \"resolver\" is defined".into()));
                return Self(question);
            }
            (*context).name = ngx_str_t { len: name.len(), data: (*question.name.get()).as_mut_ptr() };
            (*context).handler = Some(answered);
            (*context).data = (&raw const *question).cast_mut().cast();
            (*context).timeout = (*core).resolver_timeout;
            question.context.set(context);
            if ngx_resolve_name(context) != OK {
                question.context.set(null_mut());
                question.tell(Err("the resolver could not be asked".into()));
            }
        }
        Self(question)
    }

    /// The answer, once.
    pub fn take(&self) -> Option<Addresses> {
        self.0.answer.take()
    }
}

impl Question {
    fn tell(&self, answer: Addresses) {
        self.answer.set(Some(answer));
        self.close();
        self.waker.post();
    }
    fn close(&self) {
        let context = self.context.replace(null_mut());
        if !context.is_null() {
            // SAFETY: the context is open, and is closed once.
            unsafe { ngx_resolve_name_done(context) };
        }
    }
}

impl Drop for Question {
    fn drop(&mut self) {
        self.close();
    }
}

unsafe extern "C" fn answered(context: *mut ngx_resolver_ctx_t) {
    // SAFETY: the context is open, so its question is live. With no error it has `naddrs` addresses.
    log::guard(|| unsafe {
        let question = &*(*context).data.cast::<Question>();
        question.tell(match (*context).state {
            OK => {
                Ok((0..(*context).naddrs).filter_map(|at| ip((*(*context).addrs.add(at)).sockaddr)).collect())
            }
            state => Err(CStr::from_ptr(ngx_resolver_strerror(state)).to_string_lossy().into()),
        });
    });
}

/// # Safety
/// `address` must be as long as its family says.
unsafe fn ip(address: *const sockaddr) -> Option<IpAddr> {
    // SAFETY: the caller's promise.
    unsafe {
        match (*address).sa_family.into() {
            libc::AF_INET => {
                Some((*address.cast::<libc::sockaddr_in>()).sin_addr.s_addr.to_ne_bytes().into())
            }
            libc::AF_INET6 => Some((*address.cast::<libc::sockaddr_in6>()).sin6_addr.s6_addr.into()),
            _ => None,
        }
    }
}
