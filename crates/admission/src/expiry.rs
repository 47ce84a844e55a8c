//! Keeping copies that were stored together from expiring together.

use crate::Millis;

/// `lifetime`, less an even draw of up to `percent` of it.
pub fn jittered(lifetime: u64, percent: f64, random: u64) -> u64 {
    let most = (lifetime as f64 * percent / 100.0) as u64;
    lifetime - random % (most.min(lifetime.saturating_sub(1)) + 1)
}

/// A copy that is still fresh. Times are since 1970.
#[derive(Clone, Copy, Debug)]
pub struct Fresh {
    /// The second in which it was stored or revalidated.
    pub stored: u64,
    /// The last second in which it is served.
    pub expiry: u64,
    /// How long it took to fill.
    pub fill: Millis,
}

impl Fresh {
    /// Whether a hit at `now` should start a refresh, by XFetch (Vattani, Chierichetti and Lowenstein, 2015): the
    /// chance grows e-fold with each fill time that passes.
    ///
    /// It aims one fill time before the last second, so that the refresh can end in time. It waits for half the
    /// lifetime, and for the next second, or a slow or short-lived key would be refreshed without a pause.
    pub fn is_due(&self, now: Millis, random: impl FnOnce() -> u64) -> bool {
        if now < ((self.stored + self.expiry) * 500).max((self.stored + 1) * 1000) {
            return false;
        }
        let left = (self.expiry * 1000).saturating_sub(now + self.fill);
        let uniform = f64::from(random() as u32 & 0xff_ffff | 1) / f64::from(1 << 24);
        left as f64 <= self.fill as f64 * -uniform.ln()
    }
}
