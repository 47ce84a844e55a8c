//! When to stop: before the next step would overload the server, where that can be seen coming.

use serde::Serialize;

use crate::units::{percentile, shown_millis};

/// A rise in throughput below this is none.
const NOISE: f64 = 1.05;

#[derive(Clone, Copy, Serialize)]
pub struct Objective {
    pub cold_p95_ms: f64,
    pub hit_p95_ms: f64,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Latency {
    pub count: usize,
    pub p50_ms: f64,
    pub p95_ms: f64,
    pub max_ms: f64,
}

#[derive(Default, Serialize)]
pub struct Step {
    pub concurrency: u32,
    /// Of the requests that succeeded and were not found in the cache.
    pub cold: Latency,
    pub per_second: f64,
    /// Of the hits that were asked for meanwhile.
    pub hits: Latency,
    /// By their headers: those that waited for a slot, and those that were in the cache after all.
    pub queued: usize,
    pub not_cold: usize,
    pub refused: usize,
    pub failed: usize,
    pub first_error: Option<String>,
    /// All workers', at the end of the step.
    pub resident_bytes: Option<u64>,
    /// Why it did not meet the objective.
    pub missed: Option<String>,
}

impl Latency {
    pub fn of(millis: &[f64]) -> Self {
        let [p50_ms, p95_ms, max_ms] =
            [50, 95, 100].map(|percent| percentile(millis.iter().copied(), percent));
        Self { count: millis.len(), p50_ms, p95_ms, max_ms }
    }
}

impl Objective {
    pub fn missed_by(&self, step: &Step) -> Option<String> {
        let over = |what, latency: Latency, most| {
            let text = || {
                format!("{what} took {} at p95, over {}", shown_millis(latency.p95_ms), shown_millis(most))
            };
            (latency.p95_ms > most).then(text)
        };
        let error =
            step.first_error.as_ref().map(|error| format!("a request got {}", error.trim_end_matches('.')));
        let is_warm = step.cold.count == 0 || step.not_cold > step.cold.count / 10;
        error
            .or_else(|| is_warm.then(|| format!("{} of its keys were not cold", step.not_cold)))
            .or_else(|| over("cold requests", step.cold, self.cold_p95_ms))
            .or_else(|| over("hits", step.hits, self.hit_p95_ms))
    }

    /// Why not to go on from `steps` to `next` requests at once, if there is a next step. `slots` are those of all replicas.
    pub fn reason_to_stop(&self, steps: &[Step], next: Option<u32>, slots: Option<u32>) -> Option<String> {
        let (last, earlier) = steps.split_last()?;
        if let Some(missed) = &last.missed {
            return Some(format!("at {}, {missed}", last.concurrency));
        }
        let next = next?;
        if let Some(slots) = slots.filter(|&slots| next > slots) {
            return Some(format!("the gate has {slots} slots, so more requests would only queue"));
        }
        if 4 * last.queued > last.cold.count {
            return Some(format!(
                "at {}, requests queue at the gate, so its slots are all in use",
                last.concurrency
            ));
        }
        let (previous, older) = earlier.split_last()?;
        let best = older.iter().map(|step| step.per_second).reduce(f64::max);
        if best.is_some_and(|best| last.per_second.max(previous.per_second) <= NOISE * best) {
            return Some("two steps gave no more throughput, so more requests would only wait".into());
        }
        // Once a server is saturated, latency grows in step with concurrency.
        let more = |from: u32, to: u32| f64::from(to) / f64::from(from);
        let is_saturated = last.per_second / previous.per_second
            < (1.0 + more(previous.concurrency, last.concurrency)) / 2.0;
        let expected = last.cold.p95_ms * more(last.concurrency, next);
        (is_saturated && expected > self.cold_p95_ms)
            .then(|| format!("at {next}, cold requests would take about {} at p95", shown_millis(expected)))
    }
}

/// 1, 2, 4, 6, 8, 12, 16, 24, 32 and so on, and `most` as the last.
pub fn ladder(most: u32) -> Vec<u32> {
    let rungs = [1, 2].into_iter().chain((2..16).flat_map(|power| [1 << power, 3 << (power - 1)]));
    rungs.take_while(|&rung| rung < most).chain([most]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs the steps on a server with these cores, whose transforms take 100 ms.
    fn last_step(cores: u32, cold_p95_ms: f64, slots: Option<u32>) -> (u32, String) {
        let (objective, mut steps) = (Objective { cold_p95_ms, hit_p95_ms: 100.0 }, Vec::<Step>::new());
        for concurrency in ladder(64) {
            if let Some(reason) = objective.reason_to_stop(&steps, Some(concurrency), slots) {
                return (steps.last().unwrap().concurrency, reason);
            }
            let per_second = 10.0 * f64::from(concurrency.min(cores));
            let cold = Latency::of(&[1000.0 * f64::from(concurrency) / per_second]);
            let step = Step { concurrency, cold, per_second, ..Step::default() };
            steps.push(Step { missed: objective.missed_by(&step), ..step });
        }
        (64, String::new())
    }

    #[test]
    fn stops_where_more_would_only_wait_or_miss_the_objective() {
        assert_eq!(ladder(20), [1, 2, 4, 6, 8, 12, 16, 20]);
        for (cores, objective, slots, last, words) in [
            (4, 2000.0, None, 8, "no more throughput"),
            (4, 160.0, None, 6, "at 8, cold requests would take about 200 ms"),
            (64, 160.0, Some(8), 8, "8 slots"),
            (4, 50.0, None, 1, "at 1, cold requests took 100 ms"),
            (64, 160.0, None, 64, ""),
        ] {
            let (reached, reason) = last_step(cores, objective, slots);
            assert!(reached == last && reason.contains(words), "{reached}: {reason}");
        }
    }
}
