//! The Cache-Control of a result on its way to the client.

use coldgate_admission::CacheControl;

use super::lifetime;
use crate::nginx::{Exchange, process};

/// Tells the client how long the result has left. The operator's `expires`, `add_header` or
/// `proxy_hide_header` wins over that, but can never make a personal result public, nor outlast the time at
/// which its URL `expires`.
pub fn state_lifetime(exchange: &Exchange, authenticated: bool, expires: Option<u64>) {
    let request = exchange.request();
    let Some(stored) = exchange.answer().and_then(|answer| answer.headers.get("Cache-Control")) else {
        return;
    };
    let own = CacheControl::parse([stored]);
    let outgoing = || request.response_headers().values("Cache-Control");
    // The stored header is passed on without being copied, so it is known by its address.
    let operators: Vec<&[u8]> = outgoing().filter(|value| !std::ptr::eq(*value, stored)).collect();

    let stated = if own.is_personal() {
        own
    } else if !operators.is_empty() || outgoing().next().is_none() {
        if !authenticated && expires.is_none() {
            let joined = String::from_utf8_lossy(&operators.join(&b", "[..])).into_owned();
            return request.set_header("Cache-Control", Some(&*joined).filter(|joined| !joined.is_empty()));
        }
        CacheControl::parse(operators)
    } else {
        // A soft purge has cut short the lifetime that the stored headers state.
        let is_cached = exchange.answer().is_some_and(|answer| answer.cached);
        let until = exchange.cache().map(|cache| {
            cache.softened().filter(|_| is_cached).map_or(cache.valid_until(), |(fresh, _)| fresh)
        });
        let until = until.filter(|&until| until > 0);
        until.map_or(own, |until| lifetime::shortened(own, until.saturating_sub(process::unix_time())))
    };
    let stated = if authenticated { lifetime::made_private(stated) } else { stated };
    let stated = expires
        .map_or(stated, |expires| lifetime::bounded(stated, expires.saturating_sub(process::unix_time())));
    if stated.is_personal() || expires.is_some() {
        request.set_header("Expires", None);
    }
    request.set_header("Cache-Control", Some(&stated.to_string()));
}
