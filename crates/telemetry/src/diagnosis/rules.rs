//! The test for each kind. docs/monitoring.md states them for operators.

use coldgate_admission::{Millis, Refusal};

use super::{Finding, Kind, Severity, Signs, WINDOW};
use crate::{Cause, Outcome};

/// Requests on one key that make it hot.
const CROWD: u32 = 20;
/// Fewer of anything than this are no pattern.
const PATTERN: u64 = 20;
/// Keys that count as many, once the gate is short of room.
const SEVERAL: u64 = 8;
/// Expired keys that make a wave even if the gate has room, given that they are this many times the usual.
const SURGE: (u64, u64) = (50, 4);
/// More addresses than this are an audience, not a fleet.
const FLEET: u64 = 32;
/// Failed or repeated tries that are more than bad luck.
const SETBACKS: u64 = 5;
/// One purge in a history shorter than this does not make purges usual.
const HABIT: Millis = 60_000;

/// What is going on: causes before their symptoms, or else calm.
pub(crate) fn diagnose(signs: &Signs) -> Vec<Finding> {
    let (wave, retries) = (signs.wave(), signs.retries());
    let hot = signs.hot_key();
    let (hot_as_cause, hot_besides) =
        if signs.hot_key_leads(wave.is_some()) { (hot, None) } else { (None, hot) };
    let is_explained =
        wave.is_some() || signs.clients_retry() || (hot_as_cause.is_some() && !signs.has_many_keys());
    let found = [
        (Kind::DiskFailing, signs.disk()),
        (Kind::BreakerOpen, signs.breaker()),
        (Kind::HotKey, hot_as_cause),
        (Kind::ExpiryWave, wave),
        (Kind::RetryStorm, retries),
        (Kind::ReplicaDuplication, signs.replicas()),
        (Kind::OriginFailing, signs.failures()),
        (Kind::ManyUniqueKeys, (signs.is_pressed() && !is_explained).then(|| signs.unique_keys())),
        (Kind::HotKey, hot_besides),
    ];
    let mut found: Vec<_> =
        found.into_iter().filter_map(|(kind, evidence)| Some((kind, evidence?))).collect();
    match (found.first_mut(), signs.harm()) {
        (Some((_, evidence)), harm) => evidence.extend(harm),
        // The gate had room, so a fill was too slow for its followers or a breaker has just closed.
        (None, harm) if signs.window.refused() > 0 => found.push((Kind::OriginFailing, harm)),
        (None, _) => found.push((Kind::Calm, signs.calm())),
    }
    let finding = |(kind, evidence): (Kind, _)| {
        let severity = match kind {
            Kind::Calm => Severity::Ok,
            Kind::DiskFailing | Kind::BreakerOpen | Kind::OriginFailing => Severity::Critical,
            _ if signs.window.of(Outcome::Rejected) > 0 || signs.failures().is_some() => Severity::Critical,
            _ => Severity::Warning,
        };
        Finding { kind, severity, title: kind.title(), evidence, action: kind.action() }
    };
    found.into_iter().map(finding).collect()
}

/// As in "1 key" and "2 keys".
fn count(number: impl Into<u64>, noun: &str) -> String {
    match (number.into(), noun.strip_suffix("ry")) {
        (1, _) => format!("1 {noun}"),
        (number, Some(stem)) => format!("{number} {stem}ries"),
        (number, None) => format!("{number} {noun}{}", if noun.ends_with('s') { "es" } else { "s" }),
    }
}

/// The sentences that apply, or `None` if none does.
fn any<const N: usize>(sentences: [Option<String>; N]) -> Option<Vec<String>> {
    Some(sentences.into_iter().flatten().collect::<Vec<_>>()).filter(|all| !all.is_empty())
}

impl Signs {
    /// A page of cold thumbnails queues for a moment too, so a short queue is no pressure.
    fn is_pressed(&self) -> bool {
        let long = (2 * self.gauges.slots)
            .max(PATTERN as u32)
            .min(self.gauges.queue.div_ceil(2).max(SEVERAL as u32));
        // A crowd runs out of connections by itself.
        let crowded_out =
            if self.peaks.crowd.size() >= CROWD { self.window.refused_for(Refusal::NoRoom) } else { 0 };
        self.window.refused_for_room() > crowded_out || self.peaks.queued >= long
    }

    fn has_many_keys(&self) -> bool {
        self.window.cold_keys().max(self.gauges.keys_in_flight.into()) >= SEVERAL
    }

    fn has_dominant_key(&self) -> bool {
        2 * u64::from(self.peaks.crowd.size()) >= self.window.cold()
            || self
                .crowded
                .as_ref()
                .zip(self.keys.rows.first())
                .is_some_and(|(crowded, top)| crowded.id == top.id && 2 * top.count >= self.keys.total)
    }

    /// Of two stampedes in one window, the one that is still going on comes first.
    fn hot_key_leads(&self, is_wave: bool) -> bool {
        if self.crowd_now >= CROWD {
            return self.has_dominant_key()
                || (self.gauges.queued == 0 && self.gauges.working < self.gauges.slots);
        }
        let has_rival =
            is_wave || (self.is_pressed() && self.has_many_keys() && self.peaks.crowd.fetching <= 1);
        self.has_dominant_key() && !has_rival
    }

    fn clients_retry(&self) -> bool {
        self.window.client_retries >= PATTERN && 2 * self.window.client_retries >= self.window.cold()
    }

    fn disk(&self) -> Option<Vec<String>> {
        let failures = self.window.cache_write_failures;
        any([
            (failures > 0).then(|| format!("{} to the cache failed.", count(failures, "write"))),
            self.gauges
                .cache_unwritable
                .then(|| "Answers are not being stored, so what is cold stays cold.".into()),
        ])
    }

    fn breaker(&self) -> Option<Vec<String>> {
        let (open, stopped) = (self.gauges.open_breakers, self.window.refused_for(Refusal::BreakerOpen));
        // Breakers are the server's, so one that this gate has never met is another's concern.
        let is_own = !self.last_breaker.is_empty();
        (open > 0 && (is_own || stopped > 0)).then_some(())?;
        any([
            Some(format!(
                "{} open.",
                if open == 1 { "1 breaker is".into() } else { format!("{open} breakers are") }
            )),
            is_own.then(|| format!("The last to open was that of upstream {}.", self.last_breaker)),
        ])
    }

    fn hot_key(&self) -> Option<Vec<String>> {
        let (crowd, fetches) = (self.peaks.crowd, self.peaks.crowd.fetching);
        // A key that is not shared can have no larger crowd than there are slots.
        let fills_gate = self.is_pressed() && fetches > 1 && self.has_dominant_key() && !self.clients_retry();
        (crowd.size() >= CROWD || fills_gate).then_some(())?;
        let name = self.crowded.as_ref().map_or("one key", |key| &key.name);
        any([
            Some(format!("{} wanted {name} at once.", count(crowd.size(), "request"))),
            Some(match fetches {
                0 | 1 => "They shared one fill.".into(),
                _ => format!(
                    "{fetches} fetches of it ran at once: its answer is not stored, or requests bypass the cache."
                ),
            }),
        ])
    }

    /// The cold keys that purges account for.
    fn purged_keys(&self) -> u64 {
        // What was cached before nginx started is not known, but a key that an audience wants is hardly new.
        let popular = if self.clients > FLEET { self.window.followed_keys } else { 0 };
        let keys = self.window.vanished_keys.max(popular).min(self.window.keys_that_were(Cause::Absent));
        self.purge.as_ref().map_or(0, |purge| keys.min(purge.entries))
    }

    /// Tells of the purges, if they are large enough to matter to this many keys.
    fn purges(&self, keys: u64) -> Option<String> {
        let it = self.purge.as_ref().filter(|it| it.entries >= SEVERAL && 3 * it.entries >= keys)?;
        Some(format!("{} entries were purged on this server, the last {} s ago.", it.entries, it.ago / 1000))
    }

    fn wave(&self) -> Option<Vec<String>> {
        let (expired, all) = (self.window.keys_that_were(Cause::Expired), self.window.cold_keys());
        let purged = self.purged_keys();
        let lost = expired + purged;
        let (usually_expired, usually_purged) = self.earlier.map_or((0, 0), |(it, time)| {
            (
                it.keys_that_were(Cause::Expired) * WINDOW / time.max(1),
                it.vanished_keys.min(it.purged) * WINDOW / time.max(HABIT),
            )
        });
        let usual = usually_expired + usually_purged;
        let is_surge = lost >= SURGE.0 && lost >= SURGE.1 * usual;
        (3 * lost >= all && (is_surge || (lost >= SEVERAL && lost > 2 * usual && self.is_pressed())))
            .then_some(())?;
        any([
            self.purges(lost),
            (purged > 0).then(|| format!("Purges account for {purged} of {}.", count(all, "cold key"))),
            (expired > 0).then(|| {
                format!(
                    "{expired} of {} had expired, against {usually_expired} usually.",
                    count(all, "cold key")
                )
            }),
        ])
    }

    fn retries(&self) -> Option<Vec<String>> {
        let it = &self.window;
        let wanted = it.retries + it.retries_denied;
        let at_origin = wanted >= SETBACKS && 10 * wanted > it.origin_requests();
        any([
            self.clients_retry().then(|| {
                let (again, cold, from) = (it.client_retries, it.cold(), count(self.clients, "address"));
                format!("{again} of {cold} cold requests repeated one that had just been turned away. All came from {from}.")
            }),
            at_origin.then(|| {
                let (retries, all, denied) = (it.retries, it.origin_requests(), it.retries_denied);
                format!("{retries} of {all} origin requests were this server's retries, and its budget stopped {denied} more.")
            }),
        ])
    }

    fn replicas(&self) -> Option<Vec<String>> {
        let (followed, keys) = (self.window.followed_keys, self.window.cold_keys());
        let is_fleet = self.clients <= FLEET && self.peaks.crowd.size() <= FLEET as u32;
        let followed = followed.min(keys);
        (is_fleet && followed >= PATTERN && 2 * followed >= keys && self.wave().is_none()).then_some(())?;
        any([
            Some(format!(
                "{followed} of {keys} cold keys were asked for again while they were being fetched."
            )),
            Some(match self.clients {
                1 => "All came from 1 address: replicas that share it, or a balancer that hides its clients."
                    .into(),
                peers => {
                    format!("All came from {peers} addresses, which look like replicas that each missed.")
                }
            }),
        ])
    }

    fn failures(&self) -> Option<Vec<String>> {
        let (failed, all) = (self.window.origin_failures, self.window.origin_requests());
        let is_failing = failed >= SETBACKS && 4 * failed >= all;
        any([is_failing.then(|| format!("{failed} of {} failed.", count(all.max(failed), "origin request")))])
    }

    fn fill_time(&self) -> Option<String> {
        self.window.fill.mean_millis().map(|mean| format!("A fill took {mean} ms on average."))
    }

    fn unique_keys(&self) -> Vec<String> {
        let (keys, cold) = (self.window.cold_keys(), self.window.cold());
        let uncached = self.window.misses[Cause::Uncached as usize];
        let tenant = self
            .tenants
            .rows
            .first()
            .filter(|top| !top.name.is_empty() && 2 * top.count > self.tenants.total);
        let (slots, queued) = (self.gauges.slots, self.peaks.queued);
        let sentences = any([
            (keys > 0).then(|| {
                let (cold, keys, from) =
                    (count(cold, "cold request"), count(keys, "key"), count(self.clients, "address"));
                format!("{cold} asked for {keys}, from {from}.")
            }),
            self.keys.rows.iter().find(|key| key.count == 1).map(|key| format!("One of them: {}", key.name)),
            Some(format!("The gate has {}, and up to {queued} queued.", count(slots, "slot"))),
            self.fill_time(),
            (2 * uncached > cold)
                .then(|| format!("{uncached} of the requests could not use the cache at all.")),
            tenant.map(|top| {
                format!(
                    "Tenant {} sent {}% of the cold requests.",
                    top.name,
                    100 * top.count / self.tenants.total
                )
            }),
            self.purges(keys).map(|purges| purges + " Few of these keys are known to have been cached."),
        ]);
        sentences.unwrap_or_default()
    }

    /// What it is costing clients.
    fn harm(&self) -> Vec<String> {
        let it = &self.window;
        let (refused, stale, dry) =
            (it.of(Outcome::Rejected), it.of(Outcome::Stale), it.of(Outcome::RejectedDryRun));
        let sentences = any([
            (it.lock_timeouts > 0)
                .then(|| format!("{} gave up waiting for a fill.", count(it.lock_timeouts, "follower"))),
            (refused > 0).then(|| format!("The gate refused {}.", count(refused, "request"))),
            (dry > 0).then(|| {
                format!("But for the dry run, the gate would have refused {}.", count(dry, "request"))
            }),
            (stale > 0)
                .then(|| format!("{} got a stale copy in place of an error.", count(stale, "request"))),
        ]);
        sentences.unwrap_or_default()
    }

    fn calm(&self) -> Vec<String> {
        let (all, warm) = (self.window.outcomes.iter().sum::<u64>(), self.window.of(Outcome::Warm));
        vec![match all {
            0 => "No request has ended.".into(),
            _ => format!("The cache answered {warm} of {}, and none was refused.", count(all, "request")),
        }]
    }
}
