//! The results, and the sentences and tables that the terminal and the page both show.

use serde::Serialize;

use super::judge::{Latency, Objective, Step};
use super::keys::Evidence;
use super::sharing::{Burst, Duplication};
use super::target::Fixture;
use crate::output::{self, printable, row};
use crate::units::{counted, shown_bytes, shown_millis};

#[derive(Serialize)]
pub struct Report {
    pub started: String,
    pub build: Build,
    pub objective: Objective,
    pub fixtures: Vec<Fixture>,
    pub hits: Latency,
    pub steps: Vec<Step>,
    /// The concurrency of the highest step that met the objective.
    pub highest_step: Option<u32>,
    pub stopped_because: String,
    pub burst: Option<Burst>,
    pub duplication: Option<Duplication>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Build {
    pub command: &'static str,
    /// The versions that the replicas' metrics give.
    pub module: Vec<String>,
    pub server: Option<String>,
    pub replicas: Vec<String>,
    /// At all replicas together.
    pub slots: Option<u32>,
    pub accept: &'static str,
}

impl Report {
    pub fn verdict(&self) -> String {
        let objective = shown_millis(self.objective.cold_p95_ms);
        match self.steps.iter().find(|step| Some(step.concurrency) == self.highest_step) {
            Some(Step { concurrency, per_second, cold, .. }) => format!(
                "The highest step that met the objective of {objective} was {concurrency} at once: \
                 {per_second:.1} cold requests a second, in {} at p95.",
                shown_millis(cold.p95_ms)
            ),
            None if self.steps.is_empty() => "No step was run.".into(),
            None => format!("No step met the objective of {objective}."),
        }
    }

    /// What follows the verdict.
    pub fn findings(&self) -> Vec<String> {
        let Latency { count, p50_ms, p95_ms, .. } = self.hits;
        let hits =
            format!("Alone, hits took {} at p50 and {} at p95.", shown_millis(p50_ms), shown_millis(p95_ms));
        let mut lines = vec![format!("It stopped because {}.", self.stopped_because)];
        lines.extend((count > 0).then_some(hits));
        lines.extend(self.burst.as_ref().map(Burst::text));
        lines.extend(self.duplication.as_ref().map(Duplication::text));
        lines.extend(self.notes.iter().cloned());
        lines
    }

    pub fn step_rows(&self) -> Vec<Vec<String>> {
        let head = row![
            "At once",
            "Requests",
            "A second",
            "p50",
            "p95",
            "Slowest",
            "Hits p95",
            "Refused",
            "Failed",
            "Memory",
            "Objective"
        ];
        let rows = self.steps.iter().map(|step| {
            let Step { concurrency, cold, hits, refused, failed, .. } = step;
            let shown = |latency: &Latency, millis| {
                if latency.count == 0 { "-".into() } else { shown_millis(millis) }
            };
            let [p50, p95, max] = [cold.p50_ms, cold.p95_ms, cold.max_ms].map(|millis| shown(cold, millis));
            let (rate, hits) = (format!("{:.1}", step.per_second), shown(hits, hits.p95_ms));
            let memory = step.resident_bytes.map_or("-".into(), shown_bytes);
            let verdict = if step.missed.is_some() { "missed" } else { "met" };
            row![concurrency, cold.count, rate, p50, p95, max, hits, refused, failed, memory, verdict]
        });
        [head].into_iter().chain(rows).collect()
    }

    pub fn fixture_rows(&self) -> Vec<Vec<String>> {
        let rows = self.fixtures.iter().map(|fixture| {
            let (keys, cold) = (
                fixture.cold_keys.as_deref().unwrap_or("none"),
                fixture.cold_ms.map_or("-".into(), shown_millis),
            );
            row![
                fixture.shown,
                fixture.media_type,
                keys,
                shown_bytes(fixture.bytes),
                shown_millis(fixture.hit_ms),
                cold
            ]
        });
        [row!["URL", "Type", "Cold keys", "Size", "Hit", "One cold"]].into_iter().chain(rows).collect()
    }

    pub fn text(&self) -> String {
        let mut lines = output::table(&self.fixture_rows(), 3);
        if !self.steps.is_empty() {
            lines.push(String::new());
            lines.extend(output::table(&self.step_rows(), 0));
        }
        lines.extend([String::new(), self.verdict()]);
        lines.extend(self.findings());
        lines.iter().map(|line| printable(line) + "\n").collect()
    }
}

impl Burst {
    fn text(&self) -> String {
        let Self { requests, refused, failed, latency, .. } = self;
        let made = match self.made.zip(self.evidence) {
            Some((made, evidence)) => {
                format!("The key was made {}, {}", counted(made, "time"), evidence.text())
            }
            None => {
                "Without cold_metrics or a header with $limit_cold_status, how often it was made is not known"
                    .into()
            }
        };
        format!(
            "In a burst of {requests} on one key, {} were answered within {}, {refused} were refused and {failed} failed. {made}.",
            latency.count,
            shown_millis(latency.max_ms)
        )
    }
}

impl Duplication {
    fn text(&self) -> String {
        let Self { replicas, made, duplicated, .. } = self;
        let waste = match duplicated {
            0 => "they duplicated no work".into(),
            _ => format!(
                "they duplicated {duplicated} of those, or {}% of the work, which took {}. A shield would spare that",
                100 * duplicated / made,
                shown_millis(self.duplicated_ms)
            ),
        };
        let (keys, times, evidence) =
            (counted(self.keys, "key"), counted(*made, "time"), self.evidence.text());
        format!("Asked in turn, {replicas} replicas made {keys} {times}, {evidence}: {waste}.")
    }
}

impl Evidence {
    fn text(self) -> &'static str {
        match self {
            Self::Headers => "by the headers",
            Self::Metrics => "by the metrics, which count live traffic too",
            Self::Time => "to judge by the times",
        }
    }
}
