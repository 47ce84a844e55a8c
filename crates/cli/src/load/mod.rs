//! `coldgate load`: a stepped test that is safe to run against a live server.

mod chart;
mod judge;
mod keys;
mod metrics;
mod page;
mod report;
mod sharing;
mod steps;
mod target;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use coldgate_imaging::Format;
use indicatif::ProgressBar;
use url::Url;

use self::judge::Objective;
use self::keys::{Keys, Mould, Way};
use self::metrics::Metrics;
use self::report::{Build, Report};
use self::target::{Fixture, Target};
use crate::http::Server;
use crate::list::List;
use crate::output::{self, Output, warn};
use crate::urls::{self, Signing};
use crate::{Failure, interrupt, settings, units};

/// The keys that every replica is asked for.
const SHARED_KEYS: usize = 4;

const INTERRUPTED: &str = "it was interrupted";
const NO_KEYS: &str = "no cold key could be made: give URLs that are not cached yet with --cold-list";

#[derive(clap::Args)]
pub struct Arguments {
    /// URLs of your own server, in the mix that it usually serves
    #[arg(required = true, value_name = "URL", value_parser = urls::parse)]
    urls: Vec<Url>,
    /// What a cold request may take at p95
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = units::duration)]
    objective: Duration,
    /// What a hit may take at p95 meanwhile
    #[arg(long, value_name = "TIME", default_value = "250ms", value_parser = units::duration)]
    hit_objective: Duration,
    /// The highest step
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u32).range(1..=512))]
    max_concurrency: u32,
    /// How long each step lasts
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = units::duration)]
    step_time: Duration,
    /// The requests in the burst on one key; 0 for none
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(..=1000))]
    burst: u32,
    /// Ask as browsers do whose best format is this
    #[arg(long, default_value = "avif", value_parser = settings::format)]
    format: Format,
    /// How to make cold keys [default: the first way that works]
    #[arg(long, value_name = "WAY")]
    cold_by: Option<Way>,
    /// Take the cold keys from a list, sitemap or log of URLs that are not cached yet
    #[arg(long, value_name = "FILE", conflicts_with = "cold_by")]
    cold_list: Option<String>,
    /// The path or URL of cold_metrics [default: /metrics, if it is there]
    #[arg(long, value_name = "PATH")]
    metrics: Option<String>,
    /// Where to write the HTML report
    #[arg(short = 'o', long, value_name = "FILE", default_value = "coldgate-load.html")]
    report: PathBuf,
    #[command(flatten)]
    signing: Signing,
    #[command(flatten)]
    server: Server,
}

impl Arguments {
    fn objective(&self) -> Objective {
        Objective {
            cold_p95_ms: units::millis(self.objective),
            hit_p95_ms: units::millis(self.hit_objective),
        }
    }
}

pub fn run(arguments: &Arguments, output: Output) -> Result<(), Failure> {
    let listed = arguments.cold_list.as_ref().map(|input| listed(input, arguments)).transpose()?;
    let target = Target::new(arguments)?;
    interrupt::listen();
    let report = test(&target, listed)?;
    output.print(&report, || report.text())?;
    fs::write(&arguments.report, page::page(&report))
        .map_err(|error| Failure::file(&arguments.report, error))?;
    warn(format_args!("wrote {}", arguments.report.display()));
    match report.highest_step {
        _ if interrupt::is_asked() => Err(Failure::Interrupted),
        Some(_) => Ok(()),
        None if report.steps.is_empty() => Err(Failure::Short(report.stopped_because)),
        None => Err(Failure::Short("no step met the objective".into())),
    }
}

/// Only those at the host under test are taken.
fn listed(input: &str, arguments: &Arguments) -> Result<Keys, Failure> {
    let hosts: Vec<String> = arguments.urls.iter().map(|url| url.authority().into()).collect();
    let mut list = List::new(arguments.urls[0].join("/").ok(), &hosts);
    list.add(input, &arguments.server)?;
    let (entries, notes) = list.finish();
    notes.iter().for_each(warn);
    if entries.is_empty() {
        return Err(Failure::File(format!("{input} holds no URL of the host under test")));
    }
    Ok(Keys::Listed(entries.into_iter().rev().map(|entry| entry.url).collect::<Vec<_>>().into()))
}

fn test(target: &Target<'_>, listed: Option<Keys>) -> Result<Report, Failure> {
    let ladder = judge::ladder(target.arguments.max_concurrency);
    let bar = output::progress("Testing", ladder.len() as u64 + 3);
    bar.set_message("hits");
    let mut report = start(target)?;

    bar.inc(1);
    bar.set_message("one cold request");
    let before = target.metrics();
    let Some(keys) = first_cold(target, listed, &mut report) else {
        return Ok(Report {
            stopped_because: if interrupt::is_asked() { INTERRUPTED } else { NO_KEYS }.into(),
            ..report
        });
    };
    if let Some((before, after)) = before.zip(target.metrics()) {
        // Only the first replica has been asked, and the others are taken to be like it.
        report.build.slots = after[0].slots(&before[0]).map(|slots| slots.saturating_mul(after.len() as u32));
        report.build.module = after.iter().filter_map(Metrics::version).collect();
        report.build.module.dedup();
    }
    // These are set aside first, since the steps may use up a list.
    let burst_key = (target.arguments.burst > 0).then(|| keys.next(0)).flatten();
    let shared = (0..SHARED_KEYS).filter(|_| target.clients.len() > 1).filter_map(|turn| keys.next(turn));
    let shared: Vec<String> = shared.collect();

    climb(target, &keys, &ladder, &mut report, &bar);
    bar.set_position(ladder.len() as u64 + 2);
    bar.set_message("one key");
    share(target, burst_key, &shared, &mut report);
    Ok(report)
}

/// Warms the URLs, and times hits.
fn start(target: &Target<'_>) -> Result<Report, Failure> {
    let Arguments { urls, server, format, .. } = target.arguments;
    let started = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let warmed = urls.iter().map(|url| target.warm(url.as_str())).collect::<Result<Vec<_>, _>>()?;
    let build = Build {
        command: env!("CARGO_PKG_VERSION"),
        module: Vec::new(),
        server: warmed[0].1.clone(),
        replicas: (0..).map_while(|replica| server.replica_name(replica)).collect(),
        slots: None,
        accept: settings::accept(*format),
    };
    let fixtures: Vec<Fixture> = warmed.into_iter().map(|(fixture, _)| fixture).collect();
    let uncached = fixtures.iter().filter(|fixture| !fixture.is_cached);
    let notes =
        uncached.map(|fixture| format!("{} is not cached, so it has no hits.", fixture.shown)).collect();
    let hits = steps::hits(target, &cached(&fixtures)).map_err(Failure::Server)?;
    Ok(Report {
        started,
        build,
        objective: target.arguments.objective(),
        fixtures,
        hits,
        steps: Vec::new(),
        highest_step: None,
        stopped_because: String::new(),
        burst: None,
        duplication: None,
        notes,
    })
}

/// Finds a supply of cold keys, and times one for each URL.
fn first_cold(target: &Target<'_>, listed: Option<Keys>, report: &mut Report) -> Option<Keys> {
    let time = |key: &str| target.get(0, key).ok().map(|answer| answer.millis);
    if let Some(keys) = listed {
        report.fixtures[0].cold_ms = time(&keys.next(0)?);
        report.fixtures.iter_mut().for_each(|fixture| fixture.cold_keys = Some("from the list".into()));
        return Some(keys);
    }
    let mut moulds = Vec::new();
    for fixture in report.fixtures.iter_mut().take_while(|_| !interrupt::is_asked()) {
        match Mould::find(target, fixture) {
            Ok((mould, how)) => {
                (fixture.cold_ms, fixture.cold_keys) = (time(&mould.key()), Some(how));
                moulds.push(mould);
            }
            Err(reason) => report.notes.push(format!("{} gives no cold keys: {reason}.", fixture.shown)),
        }
    }
    (!moulds.is_empty()).then_some(Keys::Made(moulds))
}

fn climb(target: &Target<'_>, keys: &Keys, ladder: &[u32], report: &mut Report, bar: &ProgressBar) {
    let (objective, cached) = (report.objective, cached(&report.fixtures));
    let mut rungs = ladder.iter().copied();
    report.stopped_because = loop {
        let next = rungs.next();
        if let Some(reason) = objective.reason_to_stop(&report.steps, next, report.build.slots) {
            break reason;
        }
        let Some(concurrency) = next else { break "it reached --max-concurrency".into() };
        bar.inc(1);
        bar.set_message(format!("{concurrency} at once"));
        match steps::step(target, keys, &cached, concurrency) {
            _ if interrupt::is_asked() => break INTERRUPTED.into(),
            Some(step) => report.steps.push(step),
            None => break "the list had no more keys".into(),
        }
    };
    report.highest_step =
        report.steps.iter().rfind(|step| step.missed.is_none()).map(|step| step.concurrency);
}

/// A server that is in trouble already, or that shares no answer, is spared the crowd.
fn share(target: &Target<'_>, burst_key: Option<String>, shared: &[String], report: &mut Report) {
    if interrupt::is_asked() {
        return;
    }
    let is_troubled = report.highest_step.is_none() || report.steps.iter().any(|step| step.failed > 0);
    let warm = report
        .fixtures
        .iter()
        .find(|fixture| fixture.cold_keys.is_some())
        .filter(|fixture| fixture.is_cached);
    match burst_key.map(|key| (key, warm.filter(|_| !is_troubled))) {
        Some((key, Some(warm))) => report.burst = Some(sharing::burst(target, &warm.url, &key)),
        Some(_) => report.notes.push("The burst was left out, since it might have done harm.".into()),
        None => {}
    }
    if !shared.is_empty() {
        match sharing::duplication(target, shared) {
            Ok(duplication) => report.duplication = Some(duplication),
            Err(error) => report.notes.push(format!("The replicas could not be compared: {error}")),
        }
    }
}

fn cached(fixtures: &[Fixture]) -> Vec<&Fixture> {
    fixtures.iter().filter(|fixture| fixture.is_cached).collect()
}
