//! When the expired copy that a lookup found may be served, and when it must go.

use coldgate_admission::CacheControl;
use coldgate_admission::stale::{Expired, withdraws};

use crate::config::Plan;
use crate::nginx::{Answer, CacheStatus, Exchange, process};

/// Whether a soft purge or `cold_grace` lets it be served at once. If `cold_grace` does not, it may not be served
/// at all.
pub fn is_within_grace(plan: &Plan, exchange: &Exchange) -> bool {
    let Some(cache) = exchange.cache() else { return false };
    if plan.grace.is_some() {
        cache.ignore_stale_if_error();
    }
    let is_softened = cache.softened().is_some_and(|(_, last)| process::unix_time() <= last);
    let is_in_grace = || expired(plan, exchange).is_some_and(|copy| copy.within(plan.grace));
    exchange.request().can_be_copied() && (is_softened || plan.grace.is_some() && is_in_grace())
}

/// Whether it may replace a refusal or, given its status, a failure.
pub fn may_stand_in(plan: &Plan, exchange: &Exchange, failed_with: Option<u16>) -> bool {
    let settings = exchange.settings();
    expired(plan, exchange).is_some_and(|copy| match failed_with {
        None => copy.may_stand_in(plan.grace, settings.uses_stale()),
        // As nginx decides it for the request that met the failure.
        Some(status) => settings.uses_stale_for(status) || copy.may_stand_in(plan.grace, false),
    })
}

/// Deletes it if the answer shows that the object is gone or no longer public.
pub fn withdraw_if_gone(plan: &Plan, exchange: &Exchange, answer: Answer<'_>) {
    let Some(cache) = exchange.cache().filter(|cache| cache.status() == CacheStatus::Expired) else { return };
    // An origin that gives nginx a lifetime of its own means its Cache-Control for clients.
    let is_overruled = plan.image.is_none()
        && !exchange.settings().ignores("X-Accel-Expires")
        && answer.headers.get("X-Accel-Expires").is_some_and(|value| value != b"0");
    if withdraws(
        answer.status,
        &heeded(plan, exchange, answer.headers.values("Cache-Control").filter(|_| !is_overruled)),
    ) {
        forbid(exchange);
        cache.withdraw();
    }
}

/// Keeps nginx from falling back on it.
pub fn forbid(exchange: &Exchange) {
    exchange.settings().use_no_stale();
    exchange.cache().into_iter().for_each(|cache| cache.ignore_stale_if_error());
}

fn expired(plan: &Plan, exchange: &Exchange) -> Option<Expired> {
    let copy = exchange.cache()?.expired_copy()?;
    // A header that cannot be read may say anything.
    let values = copy.values("Cache-Control").chain(plan.packs_headers.then_some(&b"must-revalidate"[..]));
    Some(Expired {
        overdue: process::unix_time().saturating_sub(copy.expiry),
        cache_control: heeded(plan, exchange, values),
    })
}

/// What the origin says, unless the operator has told nginx to ignore that. An image's own header is never ignored.
fn heeded<'a>(plan: &Plan, exchange: &Exchange, values: impl IntoIterator<Item = &'a [u8]>) -> CacheControl {
    let is_ignored = plan.image.is_none() && exchange.settings().ignores("Cache-Control");
    CacheControl::parse(values.into_iter().filter(|_| !is_ignored))
}
