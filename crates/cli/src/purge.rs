//! `coldgate purge`: a client for `cold_purge`.

use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use ureq::http::{HeaderValue, Method};
use url::{Url, form_urlencoded};

use crate::http::{Client, Server};
use crate::output::{self, Output, printable, warn};
use crate::{Failure, list, secret, units, urls};

/// What one request may name. The server walks its cache once for each.
const MOST_NAMES: usize = 100;

/// nginx reads request lines of up to 8 kB.
const LONGEST_QUERY: usize = 7000;

/// A large cache on a cold disk takes minutes to walk.
const TIMEOUT: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub struct Arguments {
    /// The URL of the cold_purge location, such as http://127.0.0.1:8080/purge
    #[arg(value_parser = urls::parse)]
    endpoint: Url,
    /// Paths, which mean every host, or URLs; - is a list on standard input
    #[arg(value_name = "SOURCE", required_unless_present_any = ["prefix", "source"])]
    sources: Vec<String>,
    /// The same as an argument
    #[arg(long, hide = true)]
    source: Vec<String>,
    /// Purge all that starts with this path or URL
    #[arg(long)]
    prefix: Vec<String>,
    /// Serve the copies stale while they refresh
    #[arg(long)]
    soft: bool,
    /// Spread their expiry over this time; it implies --soft
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    over: Option<Duration>,
    /// The location's token, or file:PATH [default: $COLDGATE_TOKEN]
    #[arg(long)]
    token: Option<String>,
    #[command(flatten)]
    server: Server,
}

/// A server's answer, or the sum of its answers.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Purged {
    replica: String,
    scanned: u64,
    purged: u64,
    sources: u64,
    bytes: u64,
    failed: u64,
    seconds: f64,
    note: Option<String>,
    error: Option<String>,
    #[serde(skip)]
    is_mistake: bool,
    /// The server did not purge at all, so it is asked no more.
    #[serde(skip)]
    is_refused: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    soft: bool,
    purged: u64,
    replicas: &'a [Purged],
}

pub fn run(arguments: &Arguments, output: Output) -> Result<(), Failure> {
    let token = secret::read(arguments.token.as_deref(), "--token", "COLDGATE_TOKEN")?;
    let bearer = format!("Bearer {}", String::from_utf8_lossy(&token));
    HeaderValue::try_from(&bearer)
        .map_err(|_| Failure::Usage("the token cannot hold a control character".into()))?;
    let urls = requests(arguments)?;
    if urls.is_empty() {
        return Err(Failure::File("standard input holds nothing to purge".into()));
    }

    let server = &arguments.server;
    let bar = output::progress("Purging", (urls.len() * server.replica_count()) as u64);
    let at = |replica| {
        let name = server.replica_name(replica).unwrap_or_else(|| arguments.endpoint.authority().into());
        let (client, mut all) =
            (server.client(replica).with_timeout(TIMEOUT), Purged { replica: name, ..Purged::default() });
        for url in &urls {
            if !all.is_refused {
                all.add(ask(&client, url, &bearer));
            }
            bar.inc(1);
        }
        all
    };
    let replicas: Vec<Purged> = thread::scope(|scope| {
        let threads: Vec<_> =
            (0..server.replica_count()).map(|replica| scope.spawn(move || at(replica))).collect();
        threads.into_iter().map(|thread| thread.join().expect("no thread panicked")).collect()
    });
    drop(bar);

    let soft = arguments.soft || arguments.over.is_some();
    let report = Report { soft, purged: replicas.iter().map(|one| one.purged).sum(), replicas: &replicas };
    output.print(&report, || replicas.iter().filter_map(|one| one.text(soft)).collect())?;
    let mut failures: Vec<_> = replicas.iter().filter_map(|one| Some((one, one.complaint()?))).collect();
    let Some((last, complaint)) = failures.pop() else { return Ok(()) };
    failures.iter().for_each(|(_, complaint)| warn(complaint));
    Err(match last {
        Purged { is_mistake: true, .. } => Failure::Usage(complaint),
        Purged { is_refused: false, .. } => Failure::Short(complaint),
        _ => Failure::Server(complaint),
    })
}

/// As few as will hold all the names.
fn requests(arguments: &Arguments) -> Result<Vec<String>, Failure> {
    let sources = list::arguments(arguments.sources.iter().chain(&arguments.source))?;
    let sources = sources.iter().map(|source| ("source", source));
    let mut queries: Vec<(usize, String)> = Vec::new();
    for (name, value) in sources.chain(arguments.prefix.iter().map(|prefix| ("prefix", prefix))) {
        let pair = form_urlencoded::Serializer::new(String::new()).append_pair(name, value).finish();
        match queries.last_mut() {
            Some((count, query)) if *count < MOST_NAMES && query.len() + pair.len() < LONGEST_QUERY => {
                *count += 1;
                query.extend(["&", &pair]);
            }
            _ => queries.push((1, pair)),
        }
    }
    let manner = match arguments.over {
        Some(over) => format!("&soft=1&over={}", over.as_secs_f64().ceil()),
        None if arguments.soft => "&soft=1".into(),
        None => String::new(),
    };
    let (endpoint, joint) =
        (&arguments.endpoint, if arguments.endpoint.query().is_some() { '&' } else { '?' });
    Ok(queries.iter().map(|(_, query)| format!("{endpoint}{joint}{query}{manner}")).collect())
}

fn ask(client: &Client<'_>, url: &str, bearer: &str) -> Purged {
    let failed = |error| Purged { error: Some(error), is_refused: true, ..Purged::default() };
    let answer = match client.ask(Method::POST, url, &[("authorization", bearer)]) {
        Ok(answer) => answer,
        Err(error) => return failed(error),
    };
    let has_run = answer.text.contains("\"scanned\"");
    match serde_json::from_str::<Purged>(&answer.text) {
        Ok(purged) if purged.error.is_some() => {
            Purged { is_mistake: answer.status == 400, is_refused: !has_run, ..purged }
        }
        // Any other handler may answer 200 with JSON, and must not pass for a purge.
        Ok(purged) if answer.is_good() && has_run => purged,
        _ => failed(format!("{}, which is not an answer of cold_purge", answer.complaint())),
    }
}

impl Purged {
    fn add(&mut self, more: Self) {
        // The note of a batch that found nothing may only say why, which is moot if another found something.
        self.note = match (self.purged, more.purged) {
            (0, _) => more.note,
            (_, 0) => self.note.take(),
            _ => more.note.or(self.note.take()),
        };
        self.scanned = self.scanned.max(more.scanned);
        self.purged += more.purged;
        self.sources += more.sources;
        self.bytes += more.bytes;
        self.failed += more.failed;
        self.seconds += more.seconds;
        self.error = more.error.or(self.error.take());
        (self.is_mistake, self.is_refused) = (more.is_mistake, more.is_refused);
    }

    fn text(&self, soft: bool) -> Option<String> {
        let Self { replica, scanned, purged, seconds, .. } = self;
        let (verb, bytes) = (if soft { "expired" } else { "removed" }, units::shown_bytes(self.bytes));
        let note = self.note.as_ref().map(|note| format!(" {note}")).unwrap_or_default();
        let text =
            format!("{replica}: {verb} {purged} of {scanned} entries ({bytes}) in {seconds:.2} s.{note}");
        (!self.is_refused || *purged > 0).then(|| printable(&text) + "\n")
    }

    fn complaint(&self) -> Option<String> {
        Some(format!("{}: {}", self.replica, self.error.as_ref()?))
    }
}
