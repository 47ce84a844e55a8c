//! What may be shared, stored and served stale, and what a fill's end means for its followers.

use std::cell::{Cell, RefCell};

use coldgate_admission::expiry::jittered;
use coldgate_admission::stale::{self, Expired};
use coldgate_admission::{CacheControl, Ending, Sharing};

use super::is_refresh;
use crate::config::Plan;
use crate::disk;
use crate::nginx::{Answer, CacheStatus, End, Exchange, Obstacle, process};
use crate::purge::{Blow, Lookout};

/// One request's dealings with the cache.
pub struct Storage {
    plan: &'static Plan,
    /// Its Authorization header goes to the origin.
    authorized: Cell<bool>,
    recounted: Cell<bool>,
    storing: Cell<bool>,
    /// While it queues or fills.
    lookout: RefCell<Option<Lookout>>,
    /// A purge of its entry since its fill began.
    blow: Cell<Option<Blow>>,
    /// Whether the expired copy that it has open has been removed by one.
    copy_is_purged: Cell<bool>,
}

/// What the origin says, unless the operator has told nginx to ignore that. An image's own header is never ignored.
fn heeded<'a>(plan: &Plan, exchange: &Exchange, values: impl IntoIterator<Item = &'a [u8]>) -> CacheControl {
    let is_ignored = plan.image.is_none() && exchange.settings().ignores("Cache-Control");
    CacheControl::parse(values.into_iter().filter(|_| !is_ignored))
}

fn cache_control(answer: Answer<'_>) -> CacheControl {
    CacheControl::parse(answer.headers.values("Cache-Control"))
}

impl Storage {
    pub fn new(plan: &'static Plan) -> Self {
        Self {
            plan,
            authorized: false.into(),
            recounted: false.into(),
            storing: false.into(),
            lookout: None.into(),
            blow: None.into(),
            copy_is_purged: false.into(),
        }
    }

    /// Adjusts nginx's settings before a lookup.
    pub fn prepare(&self, exchange: &Exchange) {
        if self.plan.image.is_some() {
            exchange.settings().expect_own_answers();
        }
        if self.plan.grace.is_some() {
            exchange.settings().use_no_stale();
        }
    }

    /// Whether it has credentials that might make the origin's answer its own.
    pub fn may_be_authorized(&self, exchange: &Exchange) -> bool {
        self.credentials(exchange).is_some()
    }

    fn credentials<'x>(&self, exchange: &'x Exchange) -> Option<&'x [u8]> {
        let matter =
            self.plan.image.is_none() && self.plan.gate.as_ref().is_some_and(|rule| !rule.share_authorized);
        matter.then(|| exchange.request().headers().get("Authorization"))?.filter(|value| !value.is_empty())
    }

    /// Whether a cold request can share a fetch. `None` if it must look again to find out.
    pub fn sharing(&self, exchange: &Exchange) -> Option<Sharing> {
        let Some(cache) = exchange.cache() else { return Some(Sharing::Alone) };
        self.authorized.set(self.credentials(exchange).is_some_and(|credentials| {
            exchange.draft().is_none_or(|head| memchr::memmem::find(head, credentials).is_some())
        }));
        let recounted = self.recounted.take();
        Some(match cache.status() {
            CacheStatus::Bypass => Sharing::Alone,
            _ if self.authorized.get() && !is_refresh(exchange) => Sharing::Alone,
            _ if cache.may_store() => Sharing::Leads,
            _ if cache.limits_this_range() => Sharing::Alone,
            _ if cache.counts_uses() || recounted => Sharing::Follows,
            _ => {
                // nginx counts a key's uses in ten bits, and takes every 1,024th for too few to store.
                self.recounted.set(true);
                return None;
            }
        })
    }

    /// Call it as it starts to queue, and again as it starts to fill: no earlier purge concerns what it fetches.
    pub fn watch_purges(&self, exchange: &Exchange) {
        self.hear_of_purge(exchange);
        self.blow.set(None);
        if exchange.cache().is_some() {
            self.lookout.borrow_mut().get_or_insert_with(|| Lookout::new(exchange.waker()));
        }
    }

    pub fn stop_watching(&self, exchange: &Exchange) {
        self.hear_of_purge(exchange);
        self.lookout.take();
    }

    /// Whether its entry has been purged since the last call.
    pub fn hear_of_purge(&self, exchange: &Exchange) -> bool {
        let blow = self.lookout.borrow().as_ref().and_then(|lookout| lookout.news(exchange.cache()?));
        self.blow.set(self.blow.get().max(blow));
        if blow == Some(Blow::Hard) {
            self.copy_is_purged.set(true);
            forbid_stale(exchange);
        }
        blow.is_some()
    }

    /// Whether a soft purge or `cold_grace` lets the expired copy be served at once. If `cold_grace` does not, it
    /// may not be served at all.
    pub fn is_within_grace(&self, exchange: &Exchange) -> bool {
        let Some(cache) = exchange.cache() else { return false };
        if self.plan.grace.is_some() {
            cache.ignore_stale_if_error();
        }
        let is_softened = cache.softened().is_some_and(|(_, last)| process::unix_time() <= last);
        let is_in_grace = || expired(self.plan, exchange).is_some_and(|copy| copy.within(self.plan.grace));
        exchange.request().only_reads() && (is_softened || self.plan.grace.is_some() && is_in_grace())
    }

    /// Whether the expired copy may replace a refusal or, given its status, a failure.
    pub fn may_stand_in(&self, exchange: &Exchange, failed_with: Option<u16>) -> bool {
        let settings = exchange.settings();
        expired(self.plan, exchange).filter(|_| !self.copy_is_purged.get()).is_some_and(|copy| {
            match failed_with {
                None => copy.may_stand_in(self.plan.grace, settings.uses_stale()),
                // As nginx decides it for the request that met the failure.
                Some(status) => settings.uses_stale_for(status) || copy.may_stand_in(self.plan.grace, false),
            }
        })
    }

    pub fn note_hit(&self) {
        self.plan.gate.iter().for_each(|rule| rule.note_stored());
    }

    /// Whether the answer being read goes into the cache.
    pub fn is_storing(&self) -> bool {
        self.storing.get()
    }

    /// Acts on an answer that nginx may never pass to the header filter, because it serves the expired copy or
    /// an `error_page` instead.
    pub fn screen(&self, exchange: &Exchange, answer: Answer<'_>) {
        let Some(cache) = exchange.cache() else { return };
        if answer.status >= 300 && answer.status != 304 && self.is_for_one_user(answer) {
            cache.do_not_store();
        }
        let said = || heeded(self.plan, exchange, answer.headers.values("Cache-Control"));
        if cache.status() == CacheStatus::Expired && stale::withdraws(answer.status, &said()) {
            forbid_stale(exchange);
            cache.withdraw();
        }
    }

    fn is_for_one_user(&self, answer: Answer<'_>) -> bool {
        self.authorized.get() && !cache_control(answer).shares_authorized()
    }

    /// Decides on an answer whose header has arrived. If it will not be stored, the cache's lock is given up
    /// and the result is the news for the followers.
    pub fn judge(&self, exchange: &Exchange, answer: Answer<'_>) -> Option<Ending> {
        let Some(cache) = exchange.cache() else {
            if !exchange.settings().has_cache() {
                self.report(exchange, answer, |module| format!("it has no \"{module}_cache\""));
            }
            return None;
        };
        let obstacle = cache.obstacle();
        let is_storable = obstacle.is_none() && !self.is_for_one_user(answer);
        let has_room = disk::has_room(cache, answer.length);
        if !has_room {
            // Whether it is stored or not, a buffered answer may go through a file.
            exchange.settings().set_buffering(false);
        }
        if is_storable && has_room && self.blow.get().is_none() {
            exchange.store_body(u64::MAX);
            if self.plan.image.is_some() {
                let said = cache_control(answer);
                cache.set_stale_windows(
                    [said.stale_while_revalidate, said.stale_if_error].map(|time| time.unwrap_or(0)),
                );
            }
            self.shorten(exchange, answer.status);
            self.storing.set(true);
            self.note_hit();
            return None;
        }

        let is_ordinary =
            cache.status() != CacheStatus::Bypass && !cache.counts_uses() && !cache.limits_this_range();
        if is_ordinary && !is_storable {
            self.report(exchange, answer, |module| explain(exchange, answer, obstacle, module));
        }
        cache.do_not_store();
        cache.release();
        Some(self.not_stored(answer))
    }

    /// The news for the followers of a fill that has ended.
    pub fn conclude(&self, exchange: &Exchange, end: End) -> Ending {
        self.hear_of_purge(exchange);
        let ending = self.ending(exchange, end);
        // The purge may have looked for the file just before nginx stored or renewed it.
        match (exchange.cache().filter(|_| ending == Ending::Stored), self.blow.get()) {
            (Some(cache), Some(Blow::Hard)) => cache.withdraw(),
            (Some(cache), Some(Blow::Soft)) => {
                cache.change_file(|file| file.soften(process::unix_time() - 1))
            }
            _ => return ending,
        }
        Ending::Abandoned
    }

    fn ending(&self, exchange: &Exchange, end: End) -> Ending {
        let is_withheld = exchange.cache().is_some_and(|cache| cache.is_withheld());
        match (end, exchange.answer()) {
            (End::Complete, _) if self.storing.get() && !is_withheld => Ending::Stored,
            (End::Stored, answer) => {
                if let Some(answer) = answer.filter(|answer| answer.cached)
                    && self.shorten(exchange, answer.status)
                {
                    exchange.cache().into_iter().for_each(|cache| cache.rewrite_header());
                }
                Ending::Stored
            }
            (End::Failed(status), _) => Ending::Failed(status),
            (End::Diverted, Some(answer)) => self.not_stored(answer),
            (End::Complete | End::Diverted | End::Dropped, _) => Ending::Abandoned,
        }
    }

    fn not_stored(&self, answer: Answer<'_>) -> Ending {
        match answer.status {
            _ if self.authorized.get() || self.blow.get().is_some() => Ending::Abandoned,
            status @ 500.. => Ending::Failed(status),
            _ => Ending::Unshared,
        }
    }

    /// Applies `cold_ttl_jitter` and `cold_grace` to the entry's times, and says whether that changed any.
    fn shorten(&self, exchange: &Exchange, status: u16) -> bool {
        let (Some(cache), now) = (exchange.cache(), process::unix_time()) else { return false };
        let before = (cache.valid_until(), cache.stale_windows());
        // An image's lifetime has had its jitter already.
        if self.plan.image.is_none() {
            let configured = || Some(now + exchange.settings().valid_for(status)?);
            let left = Some(before.0)
                .filter(|&until| until > 0)
                .or_else(configured)
                .and_then(|until| until.checked_sub(now));
            left.into_iter().for_each(|left| {
                cache.store_until(now + jittered(left, self.plan.ttl_jitter, process::random()))
            });
        }
        // nginx serves stale copies by itself for as long as the origin allowed, which may be longer than the grace.
        cache.set_stale_windows(before.1.map(|window| window.min(self.plan.grace.unwrap_or(u64::MAX))));
        before != (cache.valid_until(), cache.stale_windows())
    }

    fn report(&self, exchange: &Exchange, answer: Answer<'_>, reason: impl FnOnce(&str) -> String) {
        if let Some(rule) = self.plan.gate.as_ref().filter(|_| matches!(answer.status, 200 | 206)) {
            rule.note_unstored(exchange.request(), || reason(&exchange.settings().module()));
        }
    }
}

/// Keeps nginx from falling back on the expired copy.
fn forbid_stale(exchange: &Exchange) {
    exchange.settings().use_no_stale();
    exchange.cache().into_iter().for_each(|cache| cache.ignore_stale_if_error());
}

/// The expired copy that the lookup found.
fn expired(plan: &Plan, exchange: &Exchange) -> Option<Expired> {
    let copy = exchange.cache()?.expired_copy()?;
    Some(Expired {
        overdue: process::unix_time().saturating_sub(copy.expiry),
        cache_control: heeded(plan, exchange, copy.values("Cache-Control")),
    })
}

/// Why an answer is not stored, in the operator's terms. With no obstacle, the cause is its credentials.
fn explain(exchange: &Exchange, answer: Answer<'_>, obstacle: Option<Obstacle>, module: &str) -> String {
    let sent = |header| answer.headers.get(header).is_some() && !exchange.settings().ignores(header);
    let said = cache_control(answer);
    match obstacle {
        None => "requests carry Authorization and the origin does not say \"public\" \
                 (see \"limit_cold_share_authorized\")"
            .into(),
        Some(Obstacle::Unbuffered) => {
            format!("buffering is off (\"{module}_buffering\" or X-Accel-Buffering)")
        }
        Some(Obstacle::NoCacheCondition) => format!("\"{module}_no_cache\" applies"),
        Some(Obstacle::NoLifetime) => {
            format!(
                "the origin sends no Cache-Control or Expires, and \"{module}_cache_valid\" gives no lifetime"
            )
        }
        Some(Obstacle::Forbidden) if sent("Set-Cookie") => "the origin sends Set-Cookie".into(),
        Some(Obstacle::Forbidden)
            if said.is_personal() || said.no_cache || said.s_maxage.or(said.max_age) == Some(0) =>
        {
            format!("the origin sends \"Cache-Control: {said}\"")
        }
        Some(Obstacle::Forbidden) => "the origin's Expires, X-Accel-Expires or Vary forbids it".into(),
    }
}
