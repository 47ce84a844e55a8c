//! When an expired copy may stand in for a fresh one.

use crate::CacheControl;

/// An expired copy in the cache.
#[derive(Clone, Copy, Debug)]
pub struct Expired {
    /// Seconds since its lifetime ended.
    pub overdue: u64,
    /// What the origin said of it.
    pub cache_control: CacheControl,
}

impl Expired {
    /// Whether it may be served at once, while a refresh runs.
    pub fn within(&self, grace: Option<u64>) -> bool {
        !self.cache_control.forbids_stale() && grace.is_some_and(|grace| self.overdue <= grace)
    }

    /// Whether it may replace a refusal or a failure. `configured` is what the cache's own setting says of
    /// that case. A `grace` overrides both that and the origin's `stale-if-error`.
    pub fn may_stand_in(&self, grace: Option<u64>, configured: bool) -> bool {
        self.within(grace.or(configured.then_some(u64::MAX)).or(self.cache_control.stale_if_error))
    }
}

/// Whether an answer shows that the object is gone or no longer public, so that no older copy may be served.
pub fn withdraws(status: u16, cache_control: &CacheControl) -> bool {
    matches!(status, 401 | 403 | 404 | 410) || (status < 400 && cache_control.is_personal())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(text: &str) -> CacheControl {
        CacheControl::parse([text.as_bytes()])
    }

    fn copy(overdue: u64, text: &str) -> Expired {
        Expired { overdue, cache_control: said(text) }
    }

    #[test]
    fn somebody_must_allow_it() {
        assert!(!copy(1, "max-age=5").may_stand_in(None, false));
        assert!(copy(9999, "max-age=5").may_stand_in(None, true));
        assert!(copy(10, "stale-if-error=10").may_stand_in(None, false));
        assert!(!copy(11, "stale-if-error=10").may_stand_in(None, false));
    }

    #[test]
    fn grace_allows_and_bounds() {
        assert!(copy(10, "").may_stand_in(Some(10), false));
        assert!(!copy(11, "stale-if-error=99").may_stand_in(Some(10), true));
    }

    #[test]
    fn must_revalidate_overrules_all() {
        assert!(!copy(1, "must-revalidate, stale-if-error=99").may_stand_in(Some(99), true));
    }

    #[test]
    fn a_failure_withdraws_nothing() {
        assert!(withdraws(404, &said("")) && withdraws(200, &said("private")));
        assert!(!withdraws(503, &said("no-store")) && !withdraws(429, &said("no-store")));
    }
}
