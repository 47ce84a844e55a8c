//! Hits, and steps of distinct cold keys. A request is sent only when another has ended, so load cannot pile up.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use super::judge::{Latency, Step};
use super::keys::Keys;
use super::target::{Fixture, Target};
use crate::http::{Answer, Served};
use crate::interrupt;

const HITS: usize = 100;

/// The pause between the hits that show what a step does to visitors.
const HIT_EVERY: Duration = Duration::from_millis(50);

/// Every cold key stays in the cache, so a step ends early on a fast server.
const MOST_KEYS: usize = 200;

/// A step goes on past its time until each connection has had this many.
const LEAST_KEYS_EACH: usize = 2;

#[derive(Default)]
struct Seen {
    step: Step,
    cold: Vec<f64>,
    hits: Vec<f64>,
    is_used_up: bool,
}

struct Running<'a> {
    target: &'a Target<'a>,
    keys: &'a Keys,
    started: Instant,
    turn: AtomicUsize,
    /// The least and the most turns.
    turns: (usize, usize),
    is_over: AtomicBool,
    seen: Mutex<Seen>,
}

/// One at a time.
pub fn hits(target: &Target<'_>, fixtures: &[&Fixture]) -> Result<Latency, String> {
    let (started, mut millis) = (Instant::now(), Vec::new());
    while millis.len() < HITS && started.elapsed() < target.arguments.step_time && !interrupt::is_asked() {
        let Some(answer) = hit(target, fixtures, millis.len()) else { break };
        millis.push(answer?.millis);
    }
    Ok(Latency::of(&millis))
}

fn hit(target: &Target<'_>, fixtures: &[&Fixture], turn: usize) -> Option<Result<Answer, String>> {
    let fixture = fixtures.get(turn.checked_rem(fixtures.len())?)?;
    Some(target.get(turn / fixtures.len() % target.clients.len(), &fixture.url))
}

/// `None` if a list had too few keys left for it.
pub fn step(target: &Target<'_>, keys: &Keys, cached: &[&Fixture], concurrency: u32) -> Option<Step> {
    let least = (LEAST_KEYS_EACH * concurrency as usize).max(keys.round());
    let (turns, started) = ((least, MOST_KEYS.max(2 * least)), Instant::now());
    let running = Running {
        target,
        keys,
        started,
        turn: 0.into(),
        turns,
        is_over: false.into(),
        seen: Mutex::default(),
    };
    let work = |lane| running.work(lane, concurrency as usize);
    let seconds = thread::scope(|scope| {
        scope.spawn(|| running.watch_hits(cached));
        let threads: Vec<_> = (0..concurrency as usize).map(|lane| scope.spawn(move || work(lane))).collect();
        threads.into_iter().for_each(|thread| thread.join().expect("no thread panicked"));
        running.is_over.store(true, Relaxed);
        started.elapsed().as_secs_f64()
    });
    let Seen { step, cold, hits, is_used_up } = running.seen.into_inner().expect("no thread panicked");
    if is_used_up && cold.len() + step.not_cold < concurrency as usize && step.first_error.is_none() {
        return None;
    }
    let resident =
        target.metrics().map(|all| all.iter().map(|one| one.sum("resident_memory_bytes")).sum::<f64>());
    let step = Step {
        concurrency,
        cold: Latency::of(&cold),
        per_second: cold.len() as f64 / seconds,
        hits: Latency::of(&hits),
        resident_bytes: resident.map(|bytes| bytes as u64),
        ..step
    };
    Some(Step { missed: target.arguments.objective().missed_by(&step), ..step })
}

impl Running<'_> {
    /// With as many connections as replicas, each keeps to one, so that none gets more than its share.
    fn work(&self, lane: usize, lanes: usize) {
        let Self { target, keys, turns: (least, most), .. } = *self;
        let clients = target.arguments.server.clients();
        while !self.is_over.load(Relaxed) && !interrupt::is_asked() {
            let turn = self.turn.fetch_add(1, Relaxed);
            if turn >= most || turn >= least && self.started.elapsed() >= target.arguments.step_time {
                return;
            }
            let Some(key) = keys.next(turn) else { return self.note(|seen| seen.is_used_up = true) };
            let replica = if lanes < clients.len() { lane + turn / keys.round() } else { lane };
            let answer = target.ask(&clients[replica % clients.len()], &key);
            self.note(|Seen { step, cold, .. }| match answer {
                Ok(answer) if answer.is_good() && answer.served().is_some_and(|served| !served.is_work()) => {
                    step.not_cold += 1;
                }
                Ok(answer) if answer.is_good() => {
                    step.queued += usize::from(answer.served() == Some(Served::Queued));
                    cold.push(answer.millis);
                }
                Ok(answer) => step.fail(answer.complaint(), answer.is_refusal()),
                Err(error) => step.fail(error, false),
            });
        }
    }

    fn watch_hits(&self, cached: &[&Fixture]) {
        for turn in (0..).take_while(|_| !self.is_over.load(Relaxed)) {
            match hit(self.target, cached, turn) {
                Some(Ok(answer)) => self.note(|seen| seen.hits.push(answer.millis)),
                Some(Err(error)) => self.note(|seen| seen.step.fail(error, false)),
                None => return,
            }
            thread::sleep(HIT_EVERY);
        }
    }

    /// Ends the step at the first error, and as soon as it plainly misses the objective.
    fn note(&self, change: impl FnOnce(&mut Seen)) {
        let mut seen = self.seen.lock().expect("no thread panicked");
        change(&mut seen);
        let objective = self.target.arguments.objective();
        let is_late =
            |all: &[f64], most| all.iter().filter(|&&millis| millis > most).count() > (all.len() / 20).max(1);
        if seen.step.first_error.is_some()
            || is_late(&seen.cold, objective.cold_p95_ms)
            || is_late(&seen.hits, objective.hit_p95_ms)
        {
            self.is_over.store(true, Relaxed);
        }
    }
}

impl Step {
    fn fail(&mut self, error: String, is_refusal: bool) {
        *if is_refusal { &mut self.refused } else { &mut self.failed } += 1;
        self.first_error.get_or_insert(error);
    }
}
