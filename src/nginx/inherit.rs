//! The values of variables, for a request that the module starts on behalf of another.

use super::Request;
use super::sys::*;

/// What the new request makes of one of the old one's variables.
#[derive(PartialEq)]
pub(super) enum Inherit {
    /// The old one's value if it has one already, as from `set` or `map`. Otherwise its own.
    IfKnown,
    /// The old one's value, because the new one could not work it out.
    Always,
    /// Its own value.
    Never,
}

fn definitions<'r>(request: Request<'r>) -> &'r [ngx_http_variable_t] {
    // SAFETY: the array lists the indexed variables, and is fixed once the configuration is read.
    unsafe { (*request.core_main_conf()).variables.as_slice() }
}

/// Gives `to` variables of its own, filled in from `from` as `rule` says for each name.
pub(super) fn variables(from: Request<'_>, to: Request<'_>, rule: impl Fn(&[u8]) -> Inherit) {
    let definitions = definitions(from);
    // SAFETY: both requests are live, and each array has a value for every definition. The copies are deep,
    // so `to` may outlive `from`.
    unsafe {
        // `from` is evaluated on a scratch copy, so that its own log sees no value fixed too early.
        let (own, copy) =
            ((*from.raw).variables, to.pool().zeroed::<ngx_http_variable_value_t>(definitions.len()));
        (*from.raw).variables = from.pool().copy(own, definitions.len());
        let rules: Vec<Inherit> =
            definitions.iter().map(|definition| rule(definition.name.as_bytes())).collect();
        for (index, _) in rules.iter().enumerate().filter(|(_, rule)| **rule == Inherit::Always) {
            if let Some(value) = ngx_http_get_flushed_variable(from.raw, index).as_mut() {
                bits(&raw mut *value).set_no_cacheable(0);
            }
        }
        let values = std::mem::replace(&mut (*from.raw).variables, own);

        for (index, _) in rules.iter().enumerate().filter(|(_, rule)| **rule != Inherit::Never) {
            let mut value = values.add(index).read();
            if bits(&value).no_cacheable() == 0
                && (bits(&value).valid() != 0 || bits(&value).not_found() != 0)
            {
                let len = if bits(&value).not_found() != 0 { 0 } else { bits(&value).len() as usize };
                value.data = to.pool().text(bytes(ngx_str_t { len, data: value.data })).data;
                copy.add(index).write(value);
            }
        }
        (*to.raw).variables = copy;
    }
}

/// A request's value of the variable, if the configuration uses that anywhere.
pub(super) fn value(request: Request<'_>, name: &str) -> Option<*mut ngx_http_variable_value_t> {
    let index =
        definitions(request).iter().position(|definition| definition.name.as_bytes() == name.as_bytes())?;
    // SAFETY: the request has a value for every definition.
    Some(unsafe { (*request.raw).variables.add(index) })
}

/// Drops the remembered value of `$request_uri`, which nginx takes to be constant.
pub(super) fn forget_request_uri(request: Request<'_>) {
    // SAFETY: zeroes mean "not evaluated".
    value(request, "request_uri").into_iter().for_each(|value| unsafe { value.write_bytes(0, 1) });
}

/// Drops every value but those of the client's headers, since any other may depend on the URI.
pub(super) fn forget_all(request: Request<'_>) {
    for (index, definition) in definitions(request).iter().enumerate() {
        if !definition.name.as_bytes().starts_with(b"http_") {
            // SAFETY: the request has a value for every definition, and zeroes mean "not evaluated".
            unsafe { (*request.raw).variables.add(index).write_bytes(0, 1) };
        }
    }
}
