//! Variables that the module defines.

use super::pool::allocated;
use super::sys::*;
use super::{Request, inherit, log};

/// A variable that is evaluated afresh at each use, until it is given a value by [`Request::assign`].
pub struct Variable {
    pub name: &'static str,
    pub get: fn(Request<'_>) -> Option<String>,
}

impl Request<'_> {
    /// Gives one of the module's variables a value. `value` is only called if the configuration uses it.
    pub fn assign(self, name: &str, value: impl FnOnce() -> String) {
        if let Some(out) = inherit::value(self, name) {
            // SAFETY: it is the live request's.
            unsafe { write(self, out, Some(value())) };
        }
    }

    /// Whether the configuration uses a variable anywhere.
    pub fn uses(self, name: &str) -> bool {
        inherit::value(self, name).is_some()
    }
}

/// # Safety
/// `out` must be a value to fill in for `request`.
unsafe fn write(request: Request<'_>, out: *mut ngx_http_variable_value_t, value: Option<String>) {
    // SAFETY: the caller's promise.
    unsafe {
        out.write_bytes(0, 1);
        match value {
            Some(value) => {
                (*out).data = request.pool().text(value.as_bytes()).data;
                bits(out).set_len(value.len() as _);
                bits(out).set_valid(1);
            }
            None => bits(out).set_not_found(1),
        }
    }
}

/// # Safety
/// `cf` must be the configuration being read, in the `http` block.
pub(super) unsafe fn define(cf: *mut ngx_conf_t, variable: &'static Variable) {
    // SAFETY: the caller's promise. nginx copies the name.
    unsafe {
        // A configuration may have a variable of its own by that name.
        let flags = NGX_HTTP_VAR_CHANGEABLE as ngx_uint_t;
        let defined = allocated(ngx_http_add_variable(cf, &mut literal(variable.name), flags));
        (*defined).get_handler = Some(get);
        (*defined).data = std::ptr::from_ref(variable).expose_provenance();
    }
}

unsafe extern "C" fn get(
    r: *mut ngx_http_request_t,
    out: *mut ngx_http_variable_value_t,
    data: usize,
) -> ngx_int_t {
    // SAFETY: nginx passes a live request, a value to fill in, and the `data` that `define` gave it.
    let fill = || unsafe {
        let (request, variable) = (Request::new(r), &*std::ptr::with_exposed_provenance::<Variable>(data));
        write(request, out, (variable.get)(request));
        bits(out).set_no_cacheable(1);
    };
    log::guard(fill).map_or(ERROR, |()| OK)
}
