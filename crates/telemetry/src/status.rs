//! The report as JSON, which the page draws.

use coldgate_admission::Millis;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::diagnosis::WINDOW;
use crate::history::Sample;
use crate::hottest::Ranked;
use crate::incidents::Incident;
use crate::reply::asks_for;
use crate::totals::{CAUSES, REASONS, Totals};
use crate::{Finding, Kind, Outcome, Reply, Report, Snapshot, page};

/// How many keys and tenants are listed.
const LISTED: usize = 10;

/// The answer of `cold_status`: the page, unless `Accept` names JSON and not HTML, or the query has `format=json`.
pub fn status(accept: &[u8], query: &[u8], report: impl FnOnce() -> Report) -> Reply {
    let accept = String::from_utf8_lossy(accept).to_ascii_lowercase();
    let wants_json = asks_for(query, &["format=json"])
        || (accept.contains("application/json") && !accept.contains("text/html"));
    if wants_json { Reply::json(&report().to_json()) } else { page::reply() }.with("Vary", "Accept")
}

/// A finding, and the zone that it is about.
#[derive(Serialize)]
struct Verdict<'a> {
    zone: &'a str,
    #[serde(flatten)]
    finding: &'a Finding,
}

impl Report {
    fn to_json(&self) -> Value {
        let verdicts = self.zones.iter().map(|zone| Verdict { zone: &zone.name, finding: &zone.findings[0] });
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "time": self.unix_millis,
            "window_seconds": WINDOW / 1000,
            "diagnosis": verdicts.rev().max_by_key(|verdict| verdict.finding.severity),
            "zones": self.zones.iter().map(|zone| zone.to_json(self.unix_millis)).collect::<Value>(),
            "memory": { "reserved_bytes": self.memory_reserved, "budget_bytes": self.memory_budget },
            "host": self.host,
            "stores": self.stores.stores,
            "titles": Kind::ALL.iter().map(|kind| (kind.name(), kind.title())).collect::<Value>(),
        })
    }
}

impl Snapshot {
    fn to_json(&self, unix_millis: u64) -> Value {
        let waiting = |key: &Ranked| self.crowds.get(&key.id).map_or(0, |crowd| crowd.waiting);
        let key =
            |key: &Ranked| json!({ "key": key.name, "cold_requests": key.count, "waiters": waiting(key) });
        let tenant = |tenant: &Ranked| json!({ "tenant": tenant.name, "cold_requests": tenant.count });
        let time = |at: Millis| (unix_millis + at).saturating_sub(self.now);
        let incident = |it: &Incident| json!({ "kind": it.kind(), "from": time(it.from), "to": time(it.to), "evidence": it.evidence() });
        json!({
            "name": self.name,
            "findings": self.findings,
            "gate": self.gauges,
            "waiters": self.levels.waiters,
            "max_waiters": self.most_waiters(),
            "origin_concurrency_per_object": self.levels.fetches_of_one_key,
            "totals": self.totals.to_json(),
            "window": self.window.to_json(),
            "cold_requests_last_minute": self.keys.total,
            "hottest_keys": self.keys.rows.iter().take(LISTED).map(key).collect::<Value>(),
            "hottest_tenants": self.tenants.rows.iter().take(LISTED).map(tenant).collect::<Value>(),
            "incidents": self.incidents.iter().map(incident).collect::<Value>(),
            "history": self.history_json(time),
        })
    }

    /// A column for each series. A row covers the `millis` up to its `time`.
    fn history_json(&self, time: impl Fn(Millis) -> u64) -> Value {
        let steps: Vec<(&Sample, &Sample, Totals)> = self
            .history
            .windows(2)
            .map(|pair| (&pair[0], &pair[1], pair[1].totals.since(&pair[0].totals)))
            .collect();
        let rise = |read: fn(&Totals) -> u64| steps.iter().map(|step| read(&step.2)).collect::<Value>();
        let mean =
            |read: fn(&Totals) -> Option<u64>| steps.iter().map(|step| read(&step.2)).collect::<Value>();
        let level = |read: fn(&Sample) -> u32| steps.iter().map(|step| read(step.1)).collect::<Value>();
        json!({
            "time": steps.iter().map(|step| time(step.1.at)).collect::<Value>(),
            "millis": steps.iter().map(|step| step.1.at - step.0.at).collect::<Value>(),
            "diagnosis": steps.iter().map(|step| Kind::ALL[step.1.kind as usize].name()).collect::<Value>(),
            "warm": rise(|it| it.of(Outcome::Warm)),
            "passed": rise(|it| it.of(Outcome::Passed) + it.of(Outcome::DelayedDryRun) + it.of(Outcome::RejectedDryRun)),
            "coalesced": rise(|it| it.of(Outcome::Coalesced)),
            "delayed": rise(|it| it.of(Outcome::Delayed)),
            "stale": rise(|it| it.of(Outcome::Stale)),
            "rejected": rise(|it| it.of(Outcome::Rejected)),
            "origin_requests": rise(Totals::origin_requests),
            "origin_retries": rise(|it| it.retries),
            "origin_failures": rise(|it| it.origin_failures),
            "client_retries": rise(|it| it.client_retries),
            "wait_ms": mean(|it| it.wait.mean_millis()),
            "fill_ms": mean(|it| it.fill.mean_millis()),
            "transform_ms": mean(|it| it.transform.mean_millis()),
            "working": level(|it| it.peaks.working),
            "queued": level(|it| it.peaks.queued),
            "waiters": level(|it| it.peaks.waiters),
            "max_waiters": level(|it| it.peaks.crowd.waiting),
        })
    }
}

impl Totals {
    fn to_json(self) -> Value {
        let named = |names: &[&str], counts: &[u64]| -> Map<String, Value> {
            names.iter().zip(counts).map(|(name, &count)| (name.to_lowercase(), count.into())).collect()
        };
        json!({
            "requests": named(&Outcome::ALL.map(Outcome::name), &self.outcomes),
            "misses": named(&CAUSES, &self.misses),
            "refusals": named(&REASONS, &self.refusals),
            "cold_keys": self.cold_keys(),
            "client_retries": self.client_retries,
            "lock_timeouts": self.lock_timeouts,
            "origin_requests": self.origin_requests(),
            "origin_retries": self.retries,
            "origin_failures": self.origin_failures,
            "transforms": self.transform.count(),
            "transform_failures": self.transform_failures,
            "cache_write_failures": self.cache_write_failures,
        })
    }
}
