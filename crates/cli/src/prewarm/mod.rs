//! `coldgate prewarm`: fills the cache before visitors ask, and gives way to them.

mod journal;
mod variants;
mod warm;

use std::env;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Serialize;
use url::Url;

use self::journal::Journal;
use self::variants::{Choice, Source};
use self::warm::{Tally, Warming};
use crate::http::Server;
use crate::list::List;
use crate::output::{self, Output, warn};
use crate::units::{self, counted};
use crate::urls::{self, Signing};
use crate::{Failure, interrupt};

#[derive(clap::Args)]
pub struct Arguments {
    /// URLs, the URLs of sitemaps, or files: lists, sitemaps and access logs, gzipped or not; - is standard input
    #[arg(value_name = "INPUT", required_unless_present = "sitemap")]
    inputs: Vec<String>,
    /// A sitemap whose URL does not look like one
    #[arg(long, value_name = "URL", value_parser = urls::parse)]
    sitemap: Vec<Url>,
    /// The site of paths and log lines, by the name that visitors use, such as https://www.example.com
    #[arg(long, value_name = "URL", value_parser = urls::parse)]
    base: Option<Url>,
    /// Take only URLs at these hosts [default: all in a list, and a sitemap's own]
    #[arg(long = "host", value_name = "NAME", value_delimiter = ',')]
    hosts: Vec<String>,
    #[command(flatten)]
    choice: Choice,
    /// Requests in flight at each replica
    #[arg(short, long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=256))]
    concurrency: u32,
    /// The most requests a second to each replica
    #[arg(long, value_name = "N", value_parser = units::positive)]
    rate: Option<f64>,
    /// The tries for a request that is refused or fails for now, counting the first
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    tries: u32,
    /// The longest wait between tries, whatever Retry-After says
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = units::duration)]
    max_wait: Duration,
    /// Where to note progress [default: under ~/.local/state/coldgate]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Start again, and do not resume an unfinished run
    #[arg(long)]
    fresh: bool,
    /// Print the requests, and make none
    #[arg(short = 'n', long)]
    dry_run: bool,
    #[command(flatten)]
    signing: Signing,
    #[command(flatten)]
    server: Server,
}

#[derive(Serialize)]
struct Report {
    sources: usize,
    /// At all replicas together.
    variants: usize,
    #[serde(flatten)]
    tally: Tally,
    left: usize,
    seconds: f64,
    notes: Vec<String>,
}

pub fn run(arguments: &Arguments, output: Output) -> Result<(), Failure> {
    let Arguments { choice, signing, server, .. } = arguments;
    let signer = signing.signer()?;
    let (sources, notes) = sources(arguments)?;
    if signer.is_none()
        && choice.changes_urls()
        && let Some(url) = sources.iter().find_map(|source| source.signed_url(&signing.scheme))
    {
        return Err(Failure::Usage(format!(
            "{url} is signed, so other sizes and formats need --sign or --secret"
        )));
    }
    let variants = sources.iter().flat_map(|source| choice.variants(source, &signing.scheme));
    if arguments.dry_run {
        let all: Vec<_> = variants.collect();
        return output
            .print(&all, || all.iter().flat_map(|one| [&*one.url, "\t", one.accept, "\n"]).collect());
    }

    let (variants, journal) = (variants.count() * server.replica_count(), journal(arguments)?);
    interrupt::listen();
    let (bar, started) = (output::progress("Warming", variants as u64), Instant::now());
    let (signer, tally) = (signer.as_ref(), Default::default());
    let tally = Warming { arguments, sources: &sources, signer, journal: journal.as_ref(), bar, tally }.run();
    let left = variants - tally.warmed - tally.resumed - tally.failed;
    let seconds = units::millis(started.elapsed()).round() / 1000.0;
    let report = Report { sources: sources.len(), variants, tally, left, seconds, notes };
    output.print(&report, || report.text())?;

    if left > 0 && interrupt::is_asked() {
        return Err(Failure::Interrupted);
    }
    if let Some(error) = &report.tally.gave_up {
        return Err(Failure::Server(format!(
            "gave up after {error}; the same command will carry on from here"
        )));
    }
    journal.into_iter().for_each(Journal::remove);
    match report.tally.failed {
        0 => Ok(()),
        failed => Err(Failure::Short(format!("{} failed", counted(failed, "variant")))),
    }
}

fn sources(arguments: &Arguments) -> Result<(Vec<Source>, Vec<String>), Failure> {
    let mut list = List::new(arguments.base.clone(), &arguments.hosts);
    arguments.inputs.iter().try_for_each(|input| list.add(input, &arguments.server))?;
    arguments.sitemap.iter().try_for_each(|url| list.add_sitemap(url, &arguments.server))?;
    let (entries, notes) = list.finish();
    notes.iter().for_each(warn);
    let found = entries.len();
    match arguments.choice.sources(entries, &arguments.signing.scheme) {
        sources if !sources.is_empty() => Ok((sources, notes)),
        _ if found == 0 => Err(Failure::File("found no URL to warm".into())),
        _ => Err(Failure::File(format!("the options leave none of {}", counted(found, "URL")))),
    }
}

/// A run goes ahead without the usual journal, as on a read-only file system, but not without one that was named.
fn journal(arguments: &Arguments) -> Result<Option<Journal>, Failure> {
    let Arguments { inputs, sitemap, base, fresh, .. } = arguments;
    let journal = match &arguments.state {
        Some(path) => Some(Journal::open(path, *fresh).map_err(|error| Failure::file(path, error))?),
        None => {
            let (sitemap, base) =
                (sitemap.iter().map(Url::as_str).collect::<Vec<_>>(), base.as_ref().map(Url::as_str));
            let job = format!(
                "{:?}",
                (env::current_dir().ok(), inputs, sitemap, base, arguments.server.identity(0))
            );
            let journal = Journal::usual_path(&job).and_then(|path| Journal::open(&path, *fresh));
            journal
                .inspect_err(|error| {
                    warn(format_args!("without --state, this run cannot be resumed: {error}"))
                })
                .ok()
        }
    };
    if journal.as_ref().is_some_and(Journal::is_resumed) {
        warn("resuming an unfinished run; --fresh starts again");
    }
    Ok(journal)
}

impl Report {
    fn text(&self) -> String {
        let Tally { warmed, already_cached, resumed, failed, retries, .. } = self.tally;
        let (variants, sources) = (counted(self.variants, "variant"), counted(self.sources, "source"));
        let mut text = format!("Warmed {warmed} of {variants} of {sources} in {:.1} s", self.seconds);
        for (count, what) in [
            (already_cached, "cached already"),
            (resumed, "done earlier"),
            (retries, "retried"),
            (failed, "failed"),
            (self.left, "left for the next run"),
        ] {
            text.extend((count > 0).then(|| format!("; {count} {what}")));
        }
        text + ".\n"
    }
}
