//! Seeded simulations of expiry, early refresh, backoff, the retry budget and the breaker.

use std::collections::BTreeMap;

use coldgate_admission::expiry::{Fresh, jittered};
use coldgate_admission::origins::{Breaker, Origin, Pass};
use coldgate_admission::retry::{Backoff, Jitter, Retry, parse_retry_after};
use fastrand::Rng;

const RETRY: Retry = Retry { tries: 8, base: 100, cap: 5000, budget: 10.0, jitter: Jitter::Decorrelated };

fn counts(values: impl Iterator<Item = u64>) -> BTreeMap<u64, usize> {
    values.fold(BTreeMap::new(), |mut counts, value| {
        *counts.entry(value).or_default() += 1;
        counts
    })
}

#[test]
fn jitter_is_even_and_only_shortens() {
    let mut random = Rng::with_seed(1);
    let drawn = counts((0..61_000).map(|_| jittered(600, 10.0, random.u64(..))));
    assert!(drawn.keys().copied().eq(540..=600));
    assert!(drawn.values().all(|count| (850..1150).contains(count)), "{drawn:?}");
    for (lifetime, percent) in [(0, 50.0), (1, 100.0), (9, 10.0), (600, 0.0)] {
        assert_eq!(jittered(lifetime, percent, random.u64(..)), lifetime);
    }
}

/// When the first of the hits that come `rate` times a second finds the copy due.
fn first_due(copy: Fresh, rate: f64, random: &mut Rng) -> u64 {
    let mut now = copy.stored as f64 * 1000.0;
    loop {
        now -= (1.0 - random.f64()).ln() * 1000.0 / rate;
        if copy.is_due(now as u64, || random.u64(..)) {
            return now as u64;
        }
    }
}

#[test]
fn a_hot_key_is_refreshed_in_time_and_not_much_sooner() {
    let mut random = Rng::with_seed(2);
    for (fill, rate) in [(2, 20.0), (200, 20.0), (200, 500.0), (3000, 5.0), (3000, 100.0)] {
        let copy = Fresh { stored: 1000, expiry: 1120, fill };
        let mut leads: Vec<i64> =
            (0..101).map(|_| 1_121_000 - first_due(copy, rate, &mut random) as i64).collect();
        leads.sort_unstable();
        assert!(leads[0] > fill as i64, "{fill} ms at {rate}: {leads:?}");
        // The paper's gap grows with the logarithm of the hits in one fill time.
        let expected = 1000.0 + fill as f64 * (1.0 + (1.0 + rate * fill as f64 / 1000.0).ln());
        assert!(
            (leads[50] as f64 / expected - 1.0).abs() < 0.15,
            "{fill} ms at {rate}: {} for {expected}",
            leads[50]
        );
    }
}

#[test]
fn a_key_that_fills_slowly_still_rests() {
    let mut random = Rng::with_seed(3);
    assert!(first_due(Fresh { stored: 1000, expiry: 1010, fill: 60_000 }, 1000.0, &mut random) >= 1_005_000);
    assert!(first_due(Fresh { stored: 1000, expiry: 1000, fill: 1 }, 1000.0, &mut random) >= 1_001_000);
}

#[test]
fn waits_grow_to_the_cap_and_never_bunch() {
    let mut random = Rng::with_seed(4);
    for (jitter, first) in [(Jitter::Decorrelated, 100..=300), (Jitter::Full, 0..=100)] {
        let retry = Retry { jitter, ..RETRY };
        let mut waits = || {
            let mut backoff = Backoff::default();
            std::iter::from_fn(|| backoff.next(&retry, None, random.u64(..))).collect::<Vec<_>>()
        };
        let herd: Vec<Vec<u64>> = (0..10_000).map(|_| waits()).collect();
        assert!(herd.iter().all(|waits| waits.len() == 7 && first.contains(&waits[0])));
        let means: Vec<u64> =
            (0..7).map(|at| herd.iter().map(|waits| waits[at]).sum::<u64>() / 10_000).collect();
        assert!(means.is_sorted() && means[6] > 5 * means[0], "{means:?}");
        for at in 0..7 {
            let drawn = counts(herd.iter().map(|waits| waits[at]));
            assert!(
                drawn.iter().all(|(&wait, &count)| wait <= 5000 && count < 150),
                "{jitter:?}, retry {at}"
            );
        }
    }
}

#[test]
fn retry_after_is_honoured_up_to_the_cap() {
    let wait = |asked, random| Backoff::default().next(&RETRY, Some(asked), random).unwrap();
    assert_eq!(
        [wait(2000, 0), wait(2000, 200), wait(4950, 7), wait(5000, 7), wait(u64::MAX, 7)],
        [2100, 2300, 4957, 5000, 4993]
    );
    let read = ["3", "0.5", "Sun, 09 Sep 2001 01:46:47 GMT", "Sat, 08 Sep 2001 00:00:00 GMT", "soon"];
    let read = read.map(|value| parse_retry_after(value.as_bytes(), 1_000_000_000));
    assert_eq!(read, [Some(3000), Some(500), Some(7000), Some(0), None]);
}

struct Table(Vec<u64>);

impl Table {
    fn new() -> Self {
        Self(vec![0; 1024])
    }

    fn at(&mut self, name: u64, now: u64) -> &mut Origin {
        Origin::find(bytemuck::cast_slice_mut(&mut self.0), name, now)
    }
}

#[test]
fn retries_stay_within_their_share_of_recent_first_tries() {
    let mut table = Table::new();
    let mut fail_for_a_minute = |from: u64, every: usize| {
        let tried = (from..from + 60_000).step_by(every).map(|now| {
            table.at(1, now).note_first_try();
            (0..3).take_while(|_| table.at(1, now).take_retry(10.0)).count()
        });
        tried.sum::<usize>()
    };
    assert!((600..=635).contains(&fail_for_a_minute(0, 10)));
    assert!(
        (25..=40).contains(&fail_for_a_minute(100_000, 2000)),
        "a quiet site has the floor, and no savings"
    );
    assert!(table.at(2, 160_000).take_retry(0.0), "another upstream has its own");
}

#[test]
fn a_breaker_opens_probes_singly_and_closes() {
    let (mut table, breaker, alive) = (Table::new(), Breaker { failures: 3, cooldown: 1000 }, |_| true);
    for succeeded in [false, false, true, false, false, false] {
        assert_eq!(table.at(1, 10).pass(7, alive), Some(Pass::Ordinary));
        table.at(1, 10).note(&breaker, Pass::Ordinary, Some(succeeded), 250);
    }
    table.at(1, 20).note(&breaker, Pass::Ordinary, Some(true), 0);
    assert_eq!(table.at(1, 1259).pass(7, alive), None, "a straggler's success does not close it");
    assert_eq!(table.at(2, 1259).pass(7, alive), Some(Pass::Ordinary));

    let dropped = table.at(1, 1260).pass(7, alive).unwrap();
    assert_eq!(table.at(1, 9000).pass(8, alive), None);
    table.at(1, 9000).note(&breaker, dropped, None, 0);
    table.at(1, 9000).pass(8, alive).unwrap();
    let failing = table.at(1, 9000).pass(9, |owner| owner != 8).expect("the prober is dead");
    table.at(1, 9000).note(&breaker, failing, Some(false), 0);
    assert_eq!(table.at(1, 9999).pass(9, alive), None);

    let good = table.at(1, 10_000).pass(9, alive).unwrap();
    table.at(1, 10_000).note(&breaker, good, Some(true), 0);
    assert_eq!(table.at(1, 10_000).pass(9, alive), Some(Pass::Ordinary));
}

#[test]
fn an_upstream_in_use_outlasts_a_flood_of_others() {
    let (mut table, mut random) = (Table::new(), Rng::with_seed(5));
    table.at(1, 1).note(&Breaker { failures: 1, cooldown: 60_000 }, Pass::Ordinary, Some(false), 0);
    for now in 2..10_000 {
        assert!(!table.at(random.u64(2..), now).is_open());
        assert!(now % 5 != 0 || table.at(1, now).is_open());
    }
}
