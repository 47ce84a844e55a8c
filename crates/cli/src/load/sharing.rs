//! Whether one cold key is made once: by a crowd that asks at the same time, and by replicas that ask in turn.

use std::collections::HashSet;
use std::sync::Barrier;
use std::thread;

use serde::Serialize;

use super::judge::Latency;
use super::keys::Evidence;
use super::metrics::{self, Metrics};
use super::target::Target;
use crate::http::Answer;

#[derive(Serialize)]
pub struct Burst {
    pub requests: usize,
    pub refused: usize,
    pub failed: usize,
    pub latency: Latency,
    /// Of the answers that were good, from the fastest.
    pub millis: Vec<f64>,
    pub distinct_bodies: usize,
    /// How often the key was made, if that can be told.
    pub made: Option<usize>,
    pub evidence: Option<Evidence>,
}

#[derive(Serialize)]
pub struct Duplication {
    pub replicas: usize,
    pub keys: usize,
    /// How often they were made in all.
    pub made: usize,
    pub duplicated: usize,
    /// What the duplicates took, as clients saw it.
    pub duplicated_ms: f64,
    pub evidence: Evidence,
}

/// The crowd is spread over the replicas. Each client first connects with a hit on `warm`.
pub fn burst(target: &Target<'_>, warm: &str, key: &str) -> Burst {
    let (server, requests) = (&target.arguments.server, target.arguments.burst as usize);
    let clients: Vec<_> = (0..requests).map(|at| server.client(at % server.replica_count())).collect();
    clients.iter().for_each(|client| drop(target.ask(client, warm)));
    let (before, start) = (target.metrics(), Barrier::new(requests));
    let ask = |client| {
        start.wait();
        target.ask(client, key)
    };
    let answers: Vec<Answer> = thread::scope(|scope| {
        let threads: Vec<_> = clients.iter().map(|client| scope.spawn(move || ask(client))).collect();
        threads.into_iter().filter_map(|thread| thread.join().expect("no thread panicked").ok()).collect()
    });
    let refused = answers.iter().filter(|answer| answer.is_refusal()).count();
    let good: Vec<Answer> = answers.into_iter().filter(Answer::is_good).collect();
    let mut millis: Vec<f64> = good.iter().map(|answer| answer.millis).collect();
    millis.sort_by(f64::total_cmp);
    let (made, evidence) = made(target, &good, before).unzip();
    Burst {
        requests,
        refused,
        failed: requests - refused - good.len(),
        latency: Latency::of(&millis),
        millis,
        distinct_bodies: good.iter().map(|answer| answer.digest).collect::<HashSet<_>>().len(),
        made,
        evidence,
    }
}

/// Asks every replica for each key, one after the other.
pub fn duplication(target: &Target<'_>, keys: &[String]) -> Result<Duplication, String> {
    let (replicas, before) = (target.clients.len(), target.metrics());
    let (mut answers, mut later) = (Vec::<Answer>::new(), Vec::new());
    for (turn, key) in keys.iter().enumerate() {
        for replica in (0..replicas).map(|at| (turn + at) % replicas) {
            let answer = target.get(replica, key)?;
            if answers.len() % replicas > 0 {
                let (cold, hit) = (answers[turn * replicas].millis, target.get(replica, key)?.millis);
                // It is nearer to a fill than a fetch from another cache would be.
                later.push((answer.millis, answer.millis - hit > (cold - hit) / 4.0));
            }
            answers.push(answer);
        }
    }
    let by_time = || keys.len() + later.iter().filter(|(_, looks_cold)| *looks_cold).count();
    let (made, evidence) = made(target, &answers, before).unwrap_or_else(|| (by_time(), Evidence::Time));
    // Metrics count live traffic's work too.
    let made = made.min(answers.len());
    let duplicated = made.saturating_sub(keys.len());
    later.sort_by(|a, b| b.0.total_cmp(&a.0));
    let duplicated_ms = later.iter().take(duplicated).fold(0.0, |sum, (millis, _)| sum + millis);
    Ok(Duplication { replicas, keys: keys.len(), made, duplicated, duplicated_ms, evidence })
}

/// How many of the answers were work.
fn made(target: &Target<'_>, answers: &[Answer], before: Option<Vec<Metrics>>) -> Option<(usize, Evidence)> {
    let said: Option<usize> =
        answers.iter().map(|answer| Some(usize::from(answer.served()?.is_work()))).sum();
    let counted = || Some((metrics::work(&before?, &target.metrics()?), Evidence::Metrics));
    said.map(|made| (made, Evidence::Headers)).or_else(counted)
}
