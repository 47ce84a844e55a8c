use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use coldgate_telemetry::{Cause, Event, HIT_WORDS, Hits, Host, Outcome, Role, Throttling, health, status};
use serde_json::json;

use crate::server::{Server, key};

#[test]
fn hits_are_exact_even_on_a_shared_stripe() {
    let words = [const { AtomicU64::new(0) }; HIT_WORDS];
    let hits = Hits(&words);
    std::thread::scope(|scope| {
        for worker in [0, 0, 1, 64, 200] {
            scope.spawn(move || (0..10_000).for_each(|_| hits.add(worker)));
        }
    });
    assert_eq!(hits.total(), 50_000);
}

#[test]
fn a_bucket_includes_its_bound() {
    let mut server = Server::new();
    [0, 100, 101, 99_000].into_iter().for_each(|took| server.note(Event::Fill(took)));
    let mut bucket = |le| server.metric(&format!("fill_seconds_bucket{{zone=\"cold\",le=\"{le}\"}}"));
    assert_eq!(["0.001", "0.1", "0.25", "30", "+Inf"].map(&mut bucket), [1.0, 2.0, 3.0, 3.0, 4.0]);
    assert_eq!(server.metric("fill_seconds_sum{zone=\"cold\"}"), 99.201);
}

#[test]
fn levels_follow_arrivals_departures_and_deaths() {
    let (mut server, mut random) = (Server::new(), fastrand::Rng::with_seed(8));
    let mut present = Vec::new();
    for step in 0..3000 {
        match random.u32(..200) {
            0 => {
                let dead = random.u32(1..6);
                server.journal().reap(|owner| owner != dead);
                present.retain(|&(_, _, owner, _)| owner != dead);
            }
            1..80 if !present.is_empty() => {
                server.journal().leave(present.swap_remove(random.usize(..present.len())).3)
            }
            _ => {
                let role = if random.bool() { Role::Waiting } else { Role::Fetching };
                let (number, owner) = (random.u64(..200) % random.u64(1..200), random.u32(1..6));
                present.push((
                    role,
                    number,
                    owner,
                    server.journal().enter(role, key(number), owner).unwrap(),
                ));
            }
        }
        if step % 100 == 0 {
            let by_key = |role| {
                let mut counts = BTreeMap::<u64, u32>::new();
                present.iter().filter(|it| it.0 == role).for_each(|it| *counts.entry(it.1).or_default() += 1);
                counts.into_values()
            };
            let expected = [
                by_key(Role::Waiting).reduce(|a, b| a + b),
                by_key(Role::Waiting).max(),
                by_key(Role::Fetching).max(),
            ];
            let found = ["cache_lock_waiters", "cache_lock_max_waiters", "origin_concurrency_per_object"]
                .map(|name| server.metric(&format!("{name}{{zone=\"cold\"}}")) as u32);
            assert_eq!(found, expected.map(|it| it.unwrap_or(0)));
        }
    }
}

#[test]
fn a_flood_adds_no_series_and_hides_no_hot_key() {
    let mut server = Server::new();
    let series = server.report().metrics().body.lines().count();
    for number in 1..=20_000 {
        server.request(if number % 10 == 0 { 0 } else { number }, number, Cause::Absent, Outcome::Passed);
    }
    assert_eq!(server.report().metrics().body.lines().count(), series);
    let zone = server.json();
    assert_eq!(zone["hottest_keys"][0], json!({ "key": "shop/0", "cold_requests": 2000, "waiters": 0 }));
    assert_eq!(zone["hottest_keys"][1]["cold_requests"], 1);
    assert_eq!(zone["cold_requests_last_minute"], 20_000);
    server.pass(61);
    assert_eq!(server.json()["hottest_keys"], json!([]));
}

#[test]
fn a_flood_of_unique_keys_is_listed_before_earlier_ones() {
    let mut server = Server::new();
    (100..130).for_each(|number| server.request(number, 1, Cause::Absent, Outcome::Passed));
    server.pass(20);
    (9000..9500).for_each(|number| server.request(number, 1, Cause::Absent, Outcome::Passed));
    let zone = server.json();
    let is_of_flood = |key: &&serde_json::Value| key["key"].as_str().unwrap().starts_with("shop/9");
    assert_eq!(zone["hottest_keys"].as_array().unwrap().iter().filter(is_of_flood).count(), 10);
}

#[test]
fn the_history_has_a_row_a_second_and_stays_bounded() {
    let mut server = Server::new();
    for second in 1..=600 {
        server.hits += second;
        server.pass(1);
    }
    let history = &server.json()["history"];
    assert_eq!(history["warm"], json!((91..=600).collect::<Vec<_>>()));
    assert_eq!(history["time"][509], 1_800_000_000_000u64);
}

#[test]
fn the_host_is_read_from_either_kind_of_cgroup() {
    let zones = [Server::new().snapshot()];
    let host = |files: &[(&str, &str)]| {
        Host::read(&zones, None, |path| files.iter().find(|it| Path::new(it.0) == path).map(|it| it.1.into()))
    };
    let expected = Some(Throttling { periods: 9, throttled_periods: 3, throttled_seconds: 1.5 });
    let v2 = host(&[
        ("/proc/1/status", "VmHWM:\t 9 kB\nVmRSS:\t    4 kB\n"),
        ("/proc/2/status", "VmRSS:\t 6 kB\n"),
        ("/proc/self/cgroup", "0::/pod/nginx\n"),
        ("/sys/fs/cgroup/pod/nginx/cpu.stat", "nr_periods 0\nnr_throttled 0\nthrottled_usec 0\n"),
        (
            "/sys/fs/cgroup/pod/cpu.stat",
            "usage_usec 7\nnr_periods 9\nnr_throttled 3\nthrottled_usec 1500000\n",
        ),
    ]);
    assert_eq!((v2.workers, v2.resident_bytes, v2.throttling), (2, Some(10_240), expected));
    let v1 = host(&[
        ("/proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n"),
        ("/sys/fs/cgroup/cpu/cpu.stat", "nr_periods 9\nnr_throttled 3\nthrottled_time 1500000000\n"),
    ]);
    assert_eq!((v1.resident_bytes, v1.throttling), (None, expected));
}

#[test]
fn only_readiness_fails_and_only_for_the_disk() {
    let statuses = |query| {
        [(false, 0), (false, 2), (true, 0)]
            .map(|(disk, open)| health(query, disk, open, &Default::default()).status)
    };
    assert_eq!(statuses(b""), [200, 200, 200]);
    assert_eq!(statuses(b"ready"), [200, 200, 503]);
}

#[test]
fn json_is_for_those_who_ask_for_it() {
    let kind = |accept: &str, query: &str| {
        status(accept.as_bytes(), query.as_bytes(), || Server::new().report())
            .content_type
            .starts_with("text/html")
    };
    assert!(kind("", "") && kind("*/*", "") && kind("text/html,application/json;q=0.9", ""));
    assert!(
        !kind("Application/JSON", "")
            && !kind("application/json, */*", "")
            && !kind("text/html", "a&format=json")
    );
}

#[test]
fn hundreds_of_cold_keys_each_count_once_however_their_requests_interleave() {
    let mut server = Server::new();
    for client in 0..3 {
        (0..500).for_each(|number| server.request(number, client, Cause::Absent, Outcome::Passed));
    }
    assert_eq!(server.json()["totals"]["cold_keys"], 500);
}
