//! Makes the requests: each source on one connection, so that one worker gets all its sizes.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use coldgate_admission::retry::{self, Backoff, Jitter, Retry};
use indicatif::ProgressBar;
use serde::Serialize;

use super::Arguments;
use super::journal::Journal;
use super::variants::{Source, Variant};
use crate::http::{Answer, Client};
use crate::output::warn;
use crate::urls::Signer;
use crate::{interrupt, units};

/// The scale of the first wait, in milliseconds.
const FIRST_WAIT: u64 = 200;

/// A replica is left alone once this many sources in a row have found it unreachable or full at every try.
const SOURCES_TO_GIVE_UP: usize = 3;

/// The failures that are named. The rest are only counted.
const NAMED_FAILURES: usize = 100;

#[derive(Default, Serialize)]
pub struct Tally {
    pub warmed: usize,
    /// Those of `warmed` whose headers said that they were in the cache.
    pub already_cached: usize,
    /// Done by an earlier run.
    pub resumed: usize,
    pub failed: usize,
    pub retries: usize,
    pub bytes: u64,
    pub failures: Vec<Miss>,
    /// Why a replica was left alone.
    pub gave_up: Option<String>,
}

#[derive(Serialize)]
pub struct Miss {
    url: String,
    replica: Option<String>,
    error: String,
}

pub struct Warming<'a> {
    pub arguments: &'a Arguments,
    pub sources: &'a [Source],
    pub signer: Option<&'a Signer<'a>>,
    pub journal: Option<&'a Journal>,
    pub bar: ProgressBar,
    pub tally: Mutex<Tally>,
}

/// One replica's way through the sources.
struct Lane {
    replica: usize,
    next: AtomicUsize,
    unavailable_in_a_row: AtomicUsize,
    /// When `--rate` allows the next request.
    due: Mutex<Instant>,
}

enum Outcome {
    Warmed(Answer),
    /// Another try would do no better.
    Failed(String),
    /// Every try failed. The server itself may be unavailable, or only what is behind it.
    Spent {
        error: String,
        is_unavailable: bool,
    },
    Interrupted,
}

impl Warming<'_> {
    pub fn run(self) -> Tally {
        let lane = |replica| Lane {
            replica,
            next: 0.into(),
            unavailable_in_a_row: 0.into(),
            due: Instant::now().into(),
        };
        let lanes: Vec<Lane> = (0..self.arguments.server.replica_count()).map(lane).collect();
        thread::scope(|scope| {
            for lane in &lanes {
                for _ in 0..self.arguments.concurrency {
                    scope.spawn(|| self.work(lane));
                }
            }
        });
        self.tally.into_inner().expect("no thread panicked")
    }

    fn work(&self, lane: &Lane) {
        let client = self.arguments.server.client(lane.replica);
        while lane.unavailable_in_a_row.load(Relaxed) < SOURCES_TO_GIVE_UP && !interrupt::is_asked() {
            let Some(source) = self.sources.get(lane.next.fetch_add(1, Relaxed)) else { return };
            self.warm(source, lane, &client);
        }
    }

    fn warm(&self, source: &Source, lane: &Lane, client: &Client<'_>) {
        let Arguments { choice, signing, server, .. } = self.arguments;
        let (replica, mut spent) = (server.identity(lane.replica), None);
        for variant in choice.variants(source, &signing.scheme) {
            let request = format!("{replica} {} {}", variant.url, variant.accept);
            if self.journal.is_some_and(|journal| journal.has(&request)) {
                self.count(|tally| tally.resumed += 1);
                self.bar.inc(1);
                continue;
            }
            // The other sizes of a source that has had all its tries would fare no better.
            match spent.clone().map_or_else(|| self.fetch(&variant, lane, client), Outcome::Failed) {
                Outcome::Interrupted => return,
                Outcome::Warmed(answer) => {
                    lane.unavailable_in_a_row.store(0, Relaxed);
                    self.journal.into_iter().for_each(|journal| journal.add(&request));
                    self.count(|tally| {
                        tally.warmed += 1;
                        tally.already_cached +=
                            usize::from(answer.served().is_some_and(|served| !served.is_work()));
                        tally.bytes += answer.bytes;
                    });
                }
                Outcome::Failed(error) => self.fail(&variant, lane, error),
                Outcome::Spent { error, is_unavailable } => {
                    let in_a_row = lane.unavailable_in_a_row.fetch_add(is_unavailable.into(), Relaxed) + 1;
                    if is_unavailable && in_a_row >= SOURCES_TO_GIVE_UP.min(self.sources.len()) {
                        self.count(|tally| tally.gave_up = Some(error.clone()));
                    }
                    spent = Some(format!("not tried, after {error}"));
                    self.fail(&variant, lane, error);
                }
            }
            self.bar.inc(1);
        }
    }

    fn fetch(&self, variant: &Variant, lane: &Lane, client: &Client<'_>) -> Outcome {
        let (tries, cap) = (self.arguments.tries, self.arguments.max_wait.as_millis() as u64);
        let terms = Retry { tries, base: FIRST_WAIT, cap, budget: 0.0, jitter: Jitter::Decorrelated };
        let mut backoff = Backoff::default();
        loop {
            self.keep_rate(lane);
            if interrupt::is_asked() {
                return Outcome::Interrupted;
            }
            let signed =
                self.signer.filter(|_| variant.is_image).map(|signer| signer.sign_for_now(&variant.url));
            let answer = match signed.transpose() {
                Ok(signed) => client.get(signed.as_ref().unwrap_or(&variant.url), variant.accept),
                Err(error) => return Outcome::Failed(error),
            };
            let (error, is_unavailable, asked) = match answer {
                Ok(answer) if answer.is_good() => return Outcome::Warmed(answer),
                Ok(answer) if answer.is_refusal() || retry::is_passing(answer.status) => {
                    let asked = answer.header("retry-after").map(str::as_bytes);
                    let asked = asked.and_then(|value| retry::parse_retry_after(value, units::unix_time()));
                    (answer.complaint(), answer.is_refusal(), asked)
                }
                Ok(answer) => return Outcome::Failed(answer.complaint()),
                Err(error) => (error, true, None),
            };
            let Some(wait) = backoff.next(&terms, asked, fastrand::u64(..)) else {
                return Outcome::Spent { error, is_unavailable };
            };
            self.count(|tally| tally.retries += 1);
            interrupt::sleep(Duration::from_millis(wait));
        }
    }

    fn keep_rate(&self, lane: &Lane) {
        let Some(rate) = self.arguments.rate else { return };
        let (mut due, now) = (lane.due.lock().expect("no thread panicked"), Instant::now());
        let turn = due.max(now);
        *due = turn + Duration::from_secs_f64(1.0 / rate);
        drop(due);
        interrupt::sleep(turn - now);
    }

    fn fail(&self, variant: &Variant, lane: &Lane, error: String) {
        let miss = Miss {
            url: variant.url.clone(),
            replica: self.arguments.server.replica_name(lane.replica),
            error,
        };
        self.count(|tally| {
            tally.failed += 1;
            // The same URL in another format has mostly the same fault.
            let is_repeat =
                tally.failures.iter().any(|other| other.url == miss.url && other.replica == miss.replica);
            if tally.failures.len() < NAMED_FAILURES && !is_repeat {
                let at = miss.replica.as_ref().map(|replica| format!(" at {replica}")).unwrap_or_default();
                self.bar.suspend(|| warn(format_args!("{}{at}: {}", miss.url, miss.error)));
                tally.failures.push(miss);
            }
        });
    }

    fn count(&self, change: impl FnOnce(&mut Tally)) {
        let mut tally = self.tally.lock().expect("no thread panicked");
        change(&mut tally);
        self.bar.set_message(format!("{} failed, {} retried", tally.failed, tally.retries));
    }
}
