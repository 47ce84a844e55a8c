//! The report as one page that needs no other file and runs no script.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::chart::Chart;
use super::judge::{Latency, Step};
use super::report::{Build, Report};
use crate::units::{MIB, shown_millis};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub fn page(report: &Report) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "coldgate load" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "Load test" }
                p.when { (report.started) }
                p.verdict.bad[report.highest_step.is_none()] { (report.verdict()) }
                ul { @for finding in report.findings() { li { (finding) } } }
                div.charts { @for chart in charts(report) { (chart.markup()) } }
                @if !report.steps.is_empty() {
                    h2 { "Steps" }
                    (table(&report.step_rows(), 0))
                }
                h2 { "Fixtures" }
                (table(&report.fixture_rows(), 3))
                h2 { "Build and settings" }
                dl { @for (name, value) in facts(report) { dt { (name) } dd { (value) } } }
            }
        }
    };
    page.into_string()
}

fn charts(report: &Report) -> Vec<Chart<'static>> {
    let Report { steps, objective, burst, .. } = report;
    let values = |value: &dyn Fn(&Step) -> Option<f64>| steps.iter().map(value).collect();
    let pair = |of: fn(&Step) -> Latency| {
        let latency = move |step: &Step| Some(of(step)).filter(|latency| latency.count > 0);
        vec![
            ("p50", values(&|step| Some(latency(step)?.p50_ms))),
            ("p95", values(&|step| Some(latency(step)?.p95_ms))),
        ]
    };
    let labels: Vec<_> = steps.iter().map(|step| step.concurrency.to_string()).collect();
    let by_step = |title, series, limit| Chart {
        title,
        axis: "Cold requests at once",
        labels: labels.clone(),
        series,
        limit,
    };
    let memory = values(&|step| Some(step.resident_bytes? as f64 / MIB as f64));
    let mut charts = vec![
        by_step("Cold requests, ms", pair(|step| step.cold), Some(objective.cold_p95_ms)),
        by_step("Cold requests a second", vec![("A second", values(&|step| Some(step.per_second)))], None),
        by_step("Hits meanwhile, ms", pair(|step| step.hits), Some(objective.hit_p95_ms)),
        by_step("Workers' memory, MB", vec![("MB", memory)], None),
    ];
    charts.extend(burst.as_ref().map(|burst| Chart {
        title: "The burst on one key, ms",
        axis: "Answers, from the fastest",
        labels: (1..=burst.millis.len()).map(|rank| rank.to_string()).collect(),
        series: vec![("ms", burst.millis.iter().copied().map(Some).collect())],
        limit: None,
    }));
    charts.retain(|chart| chart.series[0].1.iter().any(Option::is_some));
    charts
}

/// The first `left` columns hold words, and the rest numbers.
fn table(rows: &[Vec<String>], left: usize) -> Markup {
    html! {
        div.wide { table {
            tr { @for (column, cell) in rows[0].iter().enumerate() { th.words[column < left] { (cell) } } }
            @for row in &rows[1..] {
                tr.missed[row.last().is_some_and(|cell| cell == "missed")] {
                    @for (column, cell) in row.iter().enumerate() { td.words[column < left] { (cell) } }
                }
            }
        } }
    }
}

fn facts(report: &Report) -> Vec<(&'static str, String)> {
    let Build { command, module, server, replicas, slots, accept } = &report.build;
    let [cold, hit] = [report.objective.cold_p95_ms, report.objective.hit_p95_ms].map(shown_millis);
    let mut facts = vec![
        ("Command", format!("coldgate {command}")),
        (
            "Module",
            if module.is_empty() { "Not known without cold_metrics".into() } else { module.join(", ") },
        ),
        ("Server", server.clone().unwrap_or_default()),
        ("Replicas", replicas.join(", ")),
        ("Slots", slots.map(|slots| slots.to_string()).unwrap_or_default()),
        ("Accept", accept.to_string()),
        (
            "Objective",
            format!("No refusal or error; at p95, cold requests within {cold} and hits within {hit}"),
        ),
    ];
    facts.retain(|(_, value)| !value.is_empty());
    facts
}
