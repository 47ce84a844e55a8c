//! What the kernel says of the workers and their cgroup.

use std::collections::BTreeSet;
use std::path::Path;

use coldgate_admission::sizing::cgroups;
use serde::Serialize;

use crate::Snapshot;

/// Memory and CPU. What cannot be read is `None`.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Host {
    /// The workers that are running, those on their way out included.
    pub workers: u64,
    /// The sum of their resident memory, in which shared pages count once for each.
    pub resident_bytes: Option<u64>,
    /// The cgroup's limit, or the machine's memory.
    pub memory_limit_bytes: Option<u64>,
    /// That of the nearest cgroup that has a CPU quota in force.
    pub throttling: Option<Throttling>,
}

/// How a CPU quota has held a cgroup back.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Throttling {
    /// The scheduler's periods in which the group ran.
    pub periods: u64,
    /// Those in which it used up its quota.
    pub throttled_periods: u64,
    /// The time for which it was stopped.
    pub throttled_seconds: f64,
}

impl Host {
    /// Reads `/proc` and `/sys` for the processes that tick in these zones. `read` returns a file's text.
    pub fn read(
        zones: &[Snapshot],
        memory_limit: Option<u64>,
        read: impl Fn(&Path) -> Option<String>,
    ) -> Self {
        let processes: BTreeSet<u32> = zones.iter().flat_map(|zone| &zone.processes).copied().collect();
        let resident = |process| field(&read(Path::new(&format!("/proc/{process}/status")))?, "VmRSS:");
        let kilobytes: Vec<u64> = processes.into_iter().filter_map(resident).collect();
        Self {
            workers: kilobytes.len() as u64,
            resident_bytes: kilobytes.into_iter().reduce(|sum, one| sum + one).map(|sum| sum * 1024),
            memory_limit_bytes: memory_limit,
            throttling: throttling(read),
        }
    }
}

fn throttling(read: impl Fn(&Path) -> Option<String>) -> Option<Throttling> {
    let stats = cgroups("cpu", &read).into_iter().filter_map(|group| read(&group.join("cpu.stat")));
    let found: Vec<Throttling> = stats.filter_map(|stat| parse(&stat)).collect();
    // Periods are only counted under a quota.
    found.iter().find(|it| it.periods > 0).or(found.first()).copied()
}

fn parse(stat: &str) -> Option<Throttling> {
    let micros = field(stat, "throttled_usec ").or_else(|| Some(field(stat, "throttled_time ")? / 1000))?;
    Some(Throttling {
        periods: field(stat, "nr_periods ")?,
        throttled_periods: field(stat, "nr_throttled ")?,
        throttled_seconds: micros as f64 / 1e6,
    })
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}
