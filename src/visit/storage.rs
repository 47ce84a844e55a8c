//! What may be shared and stored, and what a fill's end means for its followers.

use std::cell::Cell;

use coldgate_admission::expiry::jittered;
use coldgate_admission::{CacheControl, Ending, Sharing};

use super::purges::Purges;
use super::{advice, is_refresh, stale};
use crate::config::Plan;
use crate::disk;
use crate::nginx::{Answer, CacheStatus, End, Exchange, process};
use crate::purge::Blow;

/// One request's dealings with the cache.
pub struct Storage {
    plan: &'static Plan,
    /// Its Authorization header goes to the origin.
    authorized: Cell<bool>,
    recounted: Cell<bool>,
    storing: Cell<bool>,
    pub purges: Purges,
}

pub fn cache_control(answer: Answer<'_>) -> CacheControl {
    CacheControl::parse(answer.headers.values("Cache-Control"))
}

impl Storage {
    pub fn new(plan: &'static Plan) -> Self {
        Self {
            plan,
            authorized: false.into(),
            recounted: false.into(),
            storing: false.into(),
            purges: Purges::default(),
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
            // A `map` may pass the token on without its scheme.
            let token =
                credentials.splitn(2, |&byte| byte == b' ').last().unwrap_or(credentials).trim_ascii();
            self.plan.packs_headers
                || exchange.draft().is_none_or(|head| memchr::memmem::find(head, token).is_some())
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

    /// Whether the answer being read goes into the cache.
    pub fn is_storing(&self) -> bool {
        self.storing.get()
    }

    /// Acts on an answer that nginx may never pass to the header filter, because it serves the expired copy or
    /// an `error_page` instead.
    pub fn screen(&self, exchange: &Exchange, answer: Answer<'_>) {
        let Some(cache) = exchange.cache() else { return };
        // That one user may still have a copy says nothing of whether everybody may, unless the copy does.
        let renews_public_copy = || {
            let copy = cache.expired_copy().filter(|_| answer.status == 304);
            copy.is_some_and(|copy| CacheControl::parse(copy.values("Cache-Control")).shares_authorized())
        };
        if answer.status >= 300 && self.is_for_one_user(answer) && !renews_public_copy() {
            cache.withhold();
        }
        stale::withdraw_if_gone(self.plan, exchange, answer);
    }

    fn is_for_one_user(&self, answer: Answer<'_>) -> bool {
        self.authorized.get() && !cache_control(answer).shares_authorized()
    }

    /// Decides on an answer whose header has arrived. If it will not be stored, the cache's lock is given up
    /// and the result is the news for the followers.
    pub fn judge(&self, exchange: &Exchange, answer: Answer<'_>) -> Option<Ending> {
        if self.storing.get() {
            return None;
        }
        let Some(cache) = exchange.cache() else {
            if !exchange.settings().has_cache() {
                advice::note_uncached(self.plan, exchange, answer);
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
        if is_storable && has_room && self.purges.blow().is_none() {
            exchange.store_body(u64::MAX);
            if self.plan.image.is_some() {
                let said = cache_control(answer);
                cache.set_stale_windows(
                    [said.stale_while_revalidate, said.stale_if_error].map(|time| time.unwrap_or(0)),
                );
            }
            self.shorten(exchange, answer.status);
            self.storing.set(true);
            advice::note_stored(self.plan);
            return None;
        }

        let is_ordinary =
            cache.status() != CacheStatus::Bypass && !cache.counts_uses() && !cache.limits_this_range();
        if is_ordinary && !is_storable {
            advice::note_unstored(self.plan, exchange, answer, obstacle);
        }
        cache.do_not_store();
        cache.release();
        Some(self.not_stored(answer))
    }

    /// The news for the followers of a fill that has ended.
    pub fn conclude(&self, exchange: &Exchange, end: End) -> Ending {
        self.purges.hear(exchange);
        let ending = self.ending(exchange, end);
        // The purge may have looked for the file just before nginx stored or renewed it.
        match (exchange.cache().filter(|_| ending == Ending::Stored), self.purges.blow()) {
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
            (End::Complete | End::Stored, _) if is_withheld => Ending::Abandoned,
            (End::Complete, _) if self.storing.get() => Ending::Stored,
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
            _ if self.authorized.get() || self.purges.blow().is_some() => Ending::Abandoned,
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
}
