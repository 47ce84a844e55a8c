//! From measurements to directives.

use coldgate_admission::sizing;
use serde::Serialize;

use super::measure::Measurement;
use crate::units::{MIB, percentile, shown_bytes};

/// Slots and queue places, which leaves a zone room to spare.
const PLACES_PER_MIB: u64 = 2000;

/// More waiters than this would use up a usual `worker_connections` first.
const LONGEST_QUEUE: f64 = 4096.0;

/// The module's defaults.
const MAX_BYTES: u64 = 50 * MIB;
const TIMEOUT_SECONDS: u64 = 20;

/// How much longer than when it was measured a transform may take on a busy machine.
const SLOWDOWN: f64 = 3.0;

/// What the plan is for.
#[derive(Clone, Serialize)]
pub struct Machine {
    pub cpus: f64,
    pub memory: u64,
    pub baseline: u64,
    pub headroom: u64,
    /// For how long a slot waits for the origin.
    pub fetch_ms: f64,
    pub wait_seconds: u64,
}

#[derive(Debug, Serialize)]
pub struct Advice {
    pub p95_memory: u64,
    /// The share of a core that one slot keeps busy.
    pub p95_core_demand: f64,
    pub slots_by_memory: u64,
    pub slots_by_cores: u64,
    pub slots: u64,
    /// What `slots=auto` would give.
    pub auto_slots: u32,
    pub transforms_per_second: f64,
    pub queue: u64,
    pub image_threads: u64,
    pub image_memory: u64,
    pub directives: Vec<String>,
}

impl Advice {
    /// There is at least one measurement.
    pub fn new(measured: &[Measurement], machine: &Machine, zone: &str) -> Result<Self, String> {
        let all = |value: fn(&Measurement) -> f64| measured.iter().map(value);
        // A transform waits for its reservation, even if it then uses less.
        let memory = || all(|one| one.peak_memory.max(one.reserved_memory) as f64);
        // By CPU time, since the time on the clock grows with whatever else runs here.
        let cpu = || all(|one| one.cpu_ms.max(0.01));
        let p95_memory = percentile(memory(), 95).max(1.0) as u64;
        let p95_core_demand = percentile(cpu().map(|cpu| cpu / (cpu + machine.fetch_ms)), 95);

        let image_memory =
            machine.memory.saturating_sub(machine.baseline.saturating_add(machine.headroom)) / MIB * MIB;
        let (slots_by_memory, slots_by_cores) =
            (image_memory / p95_memory, ((machine.cpus / p95_core_demand) as u64).max(1));
        if slots_by_memory == 0 {
            let (needed, left) = (shown_bytes(p95_memory), shown_bytes(image_memory));
            return Err(format!("one transform needs {needed}, but baseline and headroom leave {left}"));
        }
        let slots = slots_by_memory.min(slots_by_cores);
        let mean_cpu = cpu().sum::<f64>() / measured.len() as f64;
        let transforms_per_second =
            1000.0 * (slots as f64 / (mean_cpu + machine.fetch_ms)).min(machine.cpus / mean_cpu);
        // Whoever would wait longer than `wait` is better refused at once.
        let queue =
            ((transforms_per_second * machine.wait_seconds as f64).min(LONGEST_QUEUE) as u64).max(slots);
        let (cores, wait) = (machine.cpus.ceil() as u64, machine.wait_seconds);
        let (image_threads, size) = (slots.min(cores), (slots + queue).div_ceil(PLACES_PER_MIB));

        let mut directives = vec![
            format!("limit_cold_zone zone={zone}:{size}m slots={slots} queue={queue} wait={wait}s;"),
            format!("image_threads {image_threads};"),
            format!("image_memory {}m;", image_memory / MIB),
        ];
        let largest = percentile(all(|one| one.bytes_in as f64), 100) as u64;
        directives
            .extend((largest > MAX_BYTES).then(|| format!("image_max_bytes {}m;", largest.div_ceil(MIB))));
        let slowest = SLOWDOWN * (percentile(cpu(), 100) / machine.cpus.min(1.0) + machine.fetch_ms);
        let timeout = (slowest / 1000.0).ceil() as u64;
        directives.extend((timeout > TIMEOUT_SECONDS).then(|| format!("image_timeout {timeout}s;")));
        Ok(Self {
            p95_memory,
            p95_core_demand,
            slots_by_memory,
            slots_by_cores,
            slots,
            auto_slots: sizing::slots(machine.cpus.max(1.0) as usize, Some(machine.memory), MAX_BYTES),
            transforms_per_second,
            queue,
            image_threads,
            image_memory,
            directives,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MACHINE: Machine = Machine {
        cpus: 8.0,
        memory: 1024 * MIB,
        baseline: 64 * MIB,
        headroom: 256 * MIB,
        fetch_ms: 0.0,
        wait_seconds: 5,
    };

    fn measured(cpu_ms: f64, mib: u64) -> Measurement {
        Measurement { cpu_ms, peak_memory: mib * MIB, ..Measurement::default() }
    }

    fn directives(measured: &[Measurement], machine: Machine) -> String {
        Advice::new(measured, &machine, "z").unwrap().directives.join(" ")
    }

    #[test]
    fn the_scarcer_of_cores_and_memory_sets_the_slots() {
        assert_eq!(
            directives(&[measured(100.0, 20)], MACHINE),
            "limit_cold_zone zone=z:1m slots=8 queue=400 wait=5s; image_threads 8; image_memory 704m;"
        );
        assert!(
            directives(&[measured(100.0, 200)], MACHINE)
                .contains("slots=3 queue=150 wait=5s; image_threads 3;")
        );
        assert!(
            directives(&[measured(100.0, 20)], Machine { cpus: 0.5, ..MACHINE })
                .contains("slots=1 queue=25 ")
        );
        assert!(Advice::new(&[measured(100.0, 800)], &MACHINE, "z").is_err());
    }

    #[test]
    fn a_slow_origin_takes_more_slots_but_no_more_threads() {
        let advised = directives(&[measured(100.0, 20)], Machine { fetch_ms: 300.0, ..MACHINE });
        assert!(advised.contains("slots=32 queue=400 wait=5s; image_threads 8;"), "{advised}");
    }

    #[test]
    fn one_outlier_in_twenty_sets_the_limits_but_not_the_slots() {
        let mut all = vec![measured(100.0, 20); 19];
        all.push(Measurement { bytes_in: 60 * MIB, ..measured(10_000.0, 600) });
        let advised = directives(&all, MACHINE);
        assert!(advised.contains("slots=8") && advised.ends_with("image_max_bytes 60m; image_timeout 30s;"));
    }
}
