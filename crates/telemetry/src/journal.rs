//! All that is known of one gate's cold requests.
//!
//! It has no indexes. A process that dies while writing leaves at worst one event half counted, or a name garbled.

use std::collections::BTreeMap;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use coldgate_admission::{Key, Millis};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::diagnosis::{self, Purge, Signs, WINDOW};
use crate::history::{History, Peaks, Sample};
use crate::hottest::{Hottest, PERIODS};
use crate::incidents::Incidents;
use crate::label::Label;
use crate::presence::{Crowd, Presence};
use crate::purges::{FELT_FOR, Purges};
use crate::recent::Recent;
use crate::totals::{Totals, reason};
use crate::{Answer, Ask, Cause, Event, Gauges, Kind, Outcome, Role, Snapshot, Stay, Subject};

/// A client that asks again this soon after being turned away is retrying.
const RETRY_WITHIN: Millis = 5000;
/// A little under a second, so that a timer that runs early misses no turn.
const SAMPLE_AFTER: Millis = 950;
/// A process that has not ticked for this long is gone.
const SILENT_FOR: Millis = 5000;

/// Counters, levels, the hottest keys and tenants, and a short history.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Journal {
    totals: Totals,
    /// Since the last sample.
    peaks: Peaks,
    purges: Purges,
    last_breaker: Label,
    presence: Presence,
    cold_keys: Recent,
    turned_away: Recent,
    clients: Recent,
    processes: Recent,
    keys: Hottest,
    tenants: Hottest,
    history: History,
    incidents: Incidents,
}

fn id(key: Key) -> u64 {
    xxh3_64(bytemuck::bytes_of(&key))
}

fn pairing(subject: Subject) -> Option<u64> {
    subject.key.map(|key| xxh3_64_with_seed(bytemuck::bytes_of(&key), subject.client))
}

impl Journal {
    /// The memory that one takes.
    pub const BYTES: usize = size_of::<Self>();

    /// The journal in `memory`, which is 8-aligned, at least [`Self::BYTES`] long and starts as zeroes.
    pub fn over(memory: &mut [u8]) -> &mut Self {
        bytemuck::from_bytes_mut(&mut memory[..Self::BYTES])
    }

    /// Notes a cold request as it reaches the gate.
    pub fn ask(&mut self, ask: &Ask<'_>, now: Millis) {
        let url = || xxh3_64_with_seed(ask.query, xxh3_64_with_seed(ask.path, xxh3_64(ask.host)));
        let (key, cause) = (ask.subject.key.map_or_else(url, id), ask.cause as usize);
        self.totals.misses[cause] += 1;
        // A key that is cold again, by expiry or by a purge, counts again.
        let was_cached = ask.subject.key.is_some() && self.purges.may_have_taken(key, now);
        let purged = if was_cached { self.totals.purged } else { 0 };
        let occasion = xxh3_64(bytemuck::bytes_of(&[key, cause as u64, purged]));
        if !self.cold_keys.contains(occasion, now) {
            self.cold_keys.insert(occasion, now + WINDOW);
            self.totals.keys[cause] += 1;
            self.totals.vanished_keys += u64::from(was_cached && matches!(ask.cause, Cause::Absent));
        }
        let is_retry = pairing(ask.subject).is_some_and(|pair| self.turned_away.contains(pair, now));
        self.totals.client_retries += u64::from(is_retry);
        self.clients.insert(ask.subject.client, now + WINDOW);
        self.keys.add(key, || Label::of(ask), now);
        self.tenants.add(xxh3_64(ask.tenant), || Label::new(ask.tenant), now);
    }

    /// Notes how a cold request ended.
    pub fn answer(&mut self, answer: &Answer, now: Millis) {
        self.totals.outcomes[answer.outcome as usize] += 1;
        self.totals.wait.observe(Duration::from_millis(answer.waited));
        if let Some(key) = answer.subject.key.filter(|_| !answer.turned_away) {
            self.purges.fill(id(key));
        }
        if let Some(pair) = pairing(answer.subject).filter(|_| answer.turned_away) {
            self.turned_away.insert(pair, now + RETRY_WITHIN);
        }
    }

    /// Counts an event.
    pub fn note(&mut self, event: Event<'_>, now: Millis) {
        let totals = &mut self.totals;
        match event {
            Event::Refused(refusal) => reason(refusal).into_iter().for_each(|at| totals.refusals[at] += 1),
            Event::LockTimeout => totals.lock_timeouts += 1,
            Event::LockAged => totals.lock_age_releases += 1,
            Event::Fill(took) => totals.fill.observe(Duration::from_millis(took)),
            Event::OriginRequest => totals.first_tries += 1,
            Event::Retry => totals.retries += 1,
            Event::RetryDenied => totals.retries_denied += 1,
            Event::OriginFailure => totals.origin_failures += 1,
            Event::BreakerOpened(upstream) => {
                totals.breaker_openings += 1;
                self.last_breaker = Label::new(upstream.as_bytes());
            }
            Event::Transform { took, source_bytes, result_bytes } => {
                totals.transform.observe(took);
                totals.source_bytes += source_bytes;
                totals.result_bytes += result_bytes;
            }
            Event::TransformFailure => totals.transform_failures += 1,
            Event::CacheWriteFailure => totals.cache_write_failures += 1,
            Event::Purge { entries: 0, .. } => {}
            Event::Purge { entries, fills } => {
                totals.purged += entries;
                self.purges.note(entries, fills, now);
            }
        }
    }

    /// The most keys that this gate can have filled.
    pub fn fills(&self) -> u64 {
        self.totals.cold_keys()
    }

    /// Notes that a request of the process `owner` starts to wait for a key, or to fetch it. It goes uncounted if
    /// thousands of keys are in flight.
    pub fn enter(&mut self, role: Role, key: Key, owner: u32) -> Option<Stay> {
        let (stay, crowd) = self.presence.enter(role, id(key), owner)?;
        match role {
            Role::Waiting => self.totals.followed_keys += u64::from(crowd.waiting == 1),
            Role::Fetching => self.totals.duplicate_fetches += u64::from(crowd.fetching > 1),
        }
        self.peaks = self.peaks.max(Peaks::of(crowd));
        Some(stay)
    }

    /// Notes that it has stopped.
    pub fn leave(&mut self, stay: Stay) {
        self.presence.leave(stay);
    }

    /// Takes off the requests of dead processes.
    pub fn reap(&mut self, is_alive: impl FnMut(u32) -> bool) {
        self.presence.reap(is_alive);
    }

    /// Adds to the history, unless another process has just done so. Each calls it once a second.
    pub fn tick(&mut self, now: Millis, process: u32, hits: u64, gauges: &Gauges) {
        self.processes.insert(process.into(), now + SILENT_FOR);
        if self.history.samples().next_back().is_some_and(|last| now < last.at + SAMPLE_AFTER) {
            return;
        }
        let (totals, levels) = (self.totals(hits), levels(&self.presence.crowds(), gauges));
        let signs = self.signs(now, totals, levels, gauges);
        let finding = &diagnosis::diagnose(&signs)[0];
        if finding.kind != Kind::Calm {
            self.incidents.note(finding, signs.window.cold(), now);
        }
        let peaks = std::mem::take(&mut self.peaks).max(levels);
        self.history.push(Sample { at: now, totals, peaks, kind: finding.kind as u64 });
    }

    /// A copy of what there is to show, for the gate of this name.
    pub fn snapshot(&self, name: &str, now: Millis, hits: u64, gauges: &Gauges) -> Snapshot {
        let (totals, crowds) = (self.totals(hits), self.presence.crowds());
        let levels = levels(&crowds, gauges);
        let signs = self.signs(now, totals, levels, gauges);
        let findings = diagnosis::diagnose(&signs);
        Snapshot {
            name: name.into(),
            now,
            gauges: *gauges,
            totals,
            window: signs.window,
            levels,
            crowds,
            findings,
            keys: self.keys.rank(PERIODS, now),
            tenants: self.tenants.rank(PERIODS, now),
            history: self.history.samples().copied().collect(),
            incidents: self.incidents.latest_first(),
            processes: self.processes.members(now).map(|process| process as u32).collect(),
        }
    }

    fn totals(&self, hits: u64) -> Totals {
        let mut totals = self.totals;
        totals.outcomes[Outcome::Warm as usize] += hits;
        totals
    }

    fn purge(&self, now: Millis) -> Option<Purge> {
        let before = self.history.samples().rev().find(|sample| sample.at + FELT_FOR <= now);
        let entries = self.totals.purged.saturating_sub(before.map_or(0, |sample| sample.totals.purged));
        (entries > 0).then_some(Purge { ago: now.saturating_sub(self.purges.last), entries })
    }

    fn signs(&self, now: Millis, totals: Totals, levels: Peaks, gauges: &Gauges) -> Signs {
        let is_within = |sample: &&Sample| sample.at + WINDOW > now;
        let start = self.history.samples().rev().find(|sample| !is_within(sample));
        let within = self.history.samples().rev().take_while(is_within);
        let peaks = within.fold(self.peaks.max(levels), |peaks, sample| peaks.max(sample.peaks));
        // A history too short to reach behind the window has its own first half to show what is usual.
        let middle = self.history.samples().nth(self.history.samples().count() / 2);
        let usual_until = start.into_iter().chain(middle).max_by_key(|sample| sample.at);
        let earlier = usual_until.zip(self.history.samples().next());
        let is_cold = totals.cold() > start.map_or(0, |start| start.totals.cold()) || peaks.crowd.size() > 0;
        // An idle gate is sampled each second too, and should cost next to nothing.
        let rank = |hottest: &Hottest, periods| {
            if is_cold { hottest.rank(periods, now) } else { Default::default() }
        };
        Signs {
            window: start.map_or(totals, |start| totals.since(&start.totals)),
            earlier: earlier.map(|(last, first)| (last.totals.since(&first.totals), last.at - first.at)),
            peaks,
            crowd_now: levels.crowd.size(),
            gauges: *gauges,
            keys: rank(&self.keys, 2),
            crowded: rank(&self.keys, PERIODS).rows.into_iter().find(|row| row.id == peaks.crowd.key),
            tenants: rank(&self.tenants, 2),
            clients: if is_cold { self.clients.members(now).count() as u64 } else { 0 },
            purge: self.purge(now),
            last_breaker: self.last_breaker.text(),
        }
    }
}

/// The levels just now.
fn levels(crowds: &BTreeMap<u64, Crowd>, gauges: &Gauges) -> Peaks {
    let waiters = crowds.values().map(|crowd| crowd.waiting).sum();
    let gate = Peaks { waiters, working: gauges.working, queued: gauges.queued, ..Peaks::default() };
    crowds.values().fold(gate, |peaks, &crowd| peaks.max(Peaks::of(crowd)))
}
