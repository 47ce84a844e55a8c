//! Variables that the module defines.

use super::pool::allocated;
use super::sys::*;
use super::{Request, log};

/// A variable that is evaluated afresh at each use.
pub struct Variable {
    pub name: &'static str,
    pub get: fn(Request<'_>) -> Option<String>,
}

/// # Safety
/// `cf` must be the configuration being read, in the `http` block.
pub(super) unsafe fn define(cf: *mut ngx_conf_t, variable: &'static Variable) {
    // SAFETY: the caller's promise. nginx copies the name.
    unsafe {
        let flags = NGX_HTTP_VAR_NOCACHEABLE as ngx_uint_t;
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
        out.write_bytes(0, 1);
        (*out).set_no_cacheable(1);
        match (variable.get)(request) {
            Some(value) => {
                (*out).data = request.pool().text(value.as_bytes()).data;
                (*out).set_len(value.len() as _);
                (*out).set_valid(1);
            }
            None => (*out).set_not_found(1),
        }
    };
    log::guard(fill).map_or(ERROR, |()| OK)
}
