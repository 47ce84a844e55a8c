use std::ops::Range;

use coldgate_admission::Refusal;
use coldgate_telemetry::Cause::{Absent, Expired};
use coldgate_telemetry::Kind::*;
use coldgate_telemetry::Outcome::{Passed, Rejected};
use coldgate_telemetry::{Event, Kind, Outcome, Role, Severity};
use fastrand::Rng;

use crate::server::{Server, key};

/// A second of a busy, healthy site: new keys, steady expiry, a few followers, the odd failure and a short queue.
fn ordinary_second(server: &mut Server, random: &mut Rng) {
    server.hits += 2000;
    for _ in 0..random.u32(10..30) {
        let (number, client) = (random.u64(1_000_000..), random.u64(..1 << 60));
        let crowd = if random.u32(..10) == 0 { random.u64(2..10) } else { 1 };
        server.crowd(number, client..client + crowd, if random.bool() { Absent } else { Expired });
    }
    if random.u32(..4) == 0 {
        server.note(Event::OriginFailure);
        server.note(Event::Retry);
    }
    server.gauges.queued = random.u32(..14);
    server.pass(1);
}

/// Runs `trouble` amid ordinary traffic, and checks that the calm returns.
fn amid_traffic(trouble: impl Fn(&mut Server)) -> Vec<Kind> {
    let (mut server, mut random) = (Server::new(), Rng::with_seed(1));
    (0..60).for_each(|_| ordinary_second(&mut server, &mut random));
    trouble(&mut server);
    let kinds = server.kinds();
    (0..12).for_each(|_| ordinary_second(&mut server, &mut random));
    assert_eq!(server.kinds(), [Calm]);
    assert!(server.json()["history"]["diagnosis"].as_array().unwrap().contains(&kinds[0].name().into()));
    kinds
}

fn overflow(number: u64) -> Outcome {
    if number.is_multiple_of(2) { Passed } else { Rejected }
}

#[test]
fn ordinary_traffic_is_calm_from_its_first_second() {
    for seed in 0..5 {
        let (mut server, mut random) = (Server::new(), Rng::with_seed(seed));
        for second in 0..200 {
            ordinary_second(&mut server, &mut random);
            assert_eq!(server.kinds(), [Calm], "seed {seed}, second {second}");
        }
    }
}

#[test]
fn a_hot_key_is_named_whether_it_is_new_or_expired() {
    for cause in [Absent, Expired] {
        assert_eq!(amid_traffic(|server| server.crowd(7, 0..600, cause)), [HotKey]);
    }
    let mut server = Server::new();
    server.crowd(7, 0..50, Absent);
    let finding = server.snapshot().findings()[0].clone();
    assert_eq!(
        (finding.severity, &*finding.evidence[0]),
        (Severity::Warning, "50 requests wanted shop/7 at once.")
    );
}

#[test]
fn a_flood_of_new_keys_outranks_a_small_crowd() {
    let flood = |server: &mut Server| {
        (0..2000).for_each(|number| server.request(number, 5, Absent, overflow(number)))
    };
    assert_eq!(amid_traffic(flood), [ManyUniqueKeys]);
    assert_eq!(
        amid_traffic(|server| (flood(server), server.crowd(7000, 0..25, Absent)).0),
        [ManyUniqueKeys, HotKey]
    );
}

#[test]
fn of_two_stampedes_the_present_one_comes_first() {
    let mut server = Server::new();
    server.crowd(7000, 0..500, Absent);
    server.pass(2);
    (0..100).for_each(|number| server.request(number, 5, Absent, overflow(number)));
    assert_eq!(server.kinds(), [ManyUniqueKeys, HotKey]);
    let _stays: Vec<_> = (0..30).map(|_| server.journal().enter(Role::Waiting, key(7001), 1)).collect();
    assert_eq!(server.kinds(), [HotKey, ManyUniqueKeys]);
}

#[test]
fn a_crowd_that_runs_out_of_connections_is_only_a_hot_key() {
    let kinds = amid_traffic(|server| {
        server.crowd(7, 0..900, Absent);
        server.note(Event::Refused(Refusal::NoRoom));
    });
    assert_eq!(kinds, [HotKey]);
}

#[test]
fn a_long_queue_is_enough() {
    assert_eq!(amid_traffic(|server| (server.gauges.queued = 100, server.pass(1)).0), [ManyUniqueKeys]);
}

#[test]
fn expiry_is_a_wave_with_or_without_refusals() {
    assert_eq!(
        amid_traffic(|server| (0..900).for_each(|it| server.request(it, it, Expired, Passed))),
        [ExpiryWave]
    );
    assert_eq!(
        amid_traffic(|server| (0..300).for_each(|it| server.request(it, it, Expired, overflow(it)))),
        [ExpiryWave]
    );
}

fn purge(server: &mut Server, entries: u64) {
    let fills = server.journal().fills();
    server.note(Event::Purge { entries, fills });
}

fn fill(server: &mut Server, keys: Range<u64>) {
    keys.for_each(|number| server.request(number, number, Absent, Passed));
}

fn rush(server: &mut Server, keys: Range<u64>) -> Vec<Kind> {
    keys.for_each(|number| server.request(number, number, Absent, overflow(number)));
    server.kinds()
}

#[test]
fn a_purge_explains_only_keys_that_were_cached_and_as_many_as_it_removed() {
    let after = |entries, seconds, keys: Range<u64>| {
        amid_traffic(|server| {
            fill(server, 0..1000);
            server.pass(12);
            purge(server, entries);
            server.pass(seconds);
            rush(server, keys.clone());
        })
    };
    assert_eq!(after(1000, 0, 0..1000), [ExpiryWave]);
    assert_eq!(after(1000, 200, 0..1000), [ExpiryWave]);
    assert_eq!(after(1000, 302, 0..1000), [ManyUniqueKeys]);
    assert_eq!(after(12, 0, 0..1000), [ManyUniqueKeys]);
    assert_eq!(after(0, 0, 0..1000), [ManyUniqueKeys]);
    assert_eq!(after(1000, 0, 5000..6000), [ManyUniqueKeys]);
}

#[test]
fn earlier_purges_neither_hide_a_wave_nor_make_one() {
    for (each_second, seconds) in [(0, 12), (1, 12), (1, 700), (6, 700)] {
        let site = || {
            let mut server = Server::new();
            fill(&mut server, 0..400);
            for second in 1..=seconds {
                purge(&mut server, each_second);
                let edited = second * each_second % 300;
                fill(&mut server, edited..edited + each_second);
                fill(&mut server, 1000 * second..1000 * second + 40);
                server.pass(1);
            }
            assert_eq!(server.kinds(), [Calm]);
            server
        };
        assert_eq!(rush(&mut site(), 5_000_000..5_000_400), [ManyUniqueKeys]);
        let mut server = site();
        purge(&mut server, 400);
        assert_eq!(rush(&mut server, 0..400), [ExpiryWave], "{each_second} a second for {seconds} s");
    }
}

#[test]
fn a_purge_of_what_was_cached_before_the_start_is_a_wave() {
    let mut server = Server::new();
    purge(&mut server, 100);
    assert_eq!(rush(&mut server, 0..100), [ExpiryWave]);
    let kinds = amid_traffic(|server| {
        purge(server, 900);
        (0..900).for_each(|it| server.crowd(it, 3 * it..3 * it + 3, Absent));
    });
    assert_eq!(kinds, [ExpiryWave]);
}

#[test]
fn retries_are_told_from_new_clients() {
    let again = |client: fn(u64) -> u64| {
        amid_traffic(|server| (0..1000).for_each(|it| server.request(it % 100, client(it), Absent, Rejected)))
    };
    assert_eq!((again(|it| it % 100), again(|it| it)), (vec![RetryStorm], vec![ManyUniqueKeys]));
    let own = |server: &mut Server| {
        for number in 0..200 {
            server.request(number, number, Absent, Passed);
            server.note(Event::OriginFailure);
            server.note(if number < 20 { Event::Retry } else { Event::RetryDenied });
        }
    };
    assert_eq!(amid_traffic(own), [RetryStorm, OriginFailing]);
}

#[test]
fn replicas_are_told_from_an_audience() {
    let kinds = |first_client: fn(u64) -> u64| {
        let mut server = Server::new();
        (0..60).for_each(|it| server.crowd(it, first_client(it)..first_client(it) + 3, Absent));
        server.kinds()
    };
    assert_eq!((kinds(|_| 0), kinds(|key| 3 * key)), (vec![ReplicaDuplication], vec![Calm]));
}

#[test]
fn faults_are_named_for_as_long_as_they_last() {
    let mut server = Server::new();
    server.gauges.open_breakers = 1;
    assert_eq!(server.kinds(), [Calm], "another gate's breaker");
    server.note(Event::BreakerOpened("origin"));
    server.gauges.cache_unwritable = true;
    server.pass(60);
    assert_eq!(server.kinds(), [DiskFailing, BreakerOpen]);
}

#[test]
fn no_refusal_is_called_calm() {
    for refusal in [Refusal::QueueFull, Refusal::NoRoom, Refusal::FillTooSlow, Refusal::BreakerOpen] {
        assert_ne!(amid_traffic(|server| server.note(Event::Refused(refusal))), [Calm]);
    }
}

#[test]
fn the_last_incidents_keep_the_evidence_from_their_height() {
    let mut server = Server::new();
    for number in 1..=10 {
        for size in [30, 90] {
            server.crowd(number, 0..size, Absent);
            server.pass(3);
        }
        server.pass(100);
    }
    let zone = server.json();
    let incidents = zone["incidents"].as_array().unwrap();
    let said: Vec<_> = incidents.iter().map(|it| it["evidence"][0].as_str().unwrap()).collect();
    let expected = (3..=10).rev().map(|number| format!("90 requests wanted shop/{number} at once."));
    assert_eq!(said, expected.collect::<Vec<_>>());
}
