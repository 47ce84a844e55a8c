//! The report in Prometheus's text format. Every label's values are fixed, but for the names of the zones.

use prometheus::TextEncoder;
use prometheus::proto::{self, LabelPair, Metric, MetricFamily, MetricType};

use crate::stores::{LEASES, LOOKUPS, OPERATIONS, REQUESTS};
use crate::totals::{BOUNDS, CAUSES, Histogram, REASONS, Totals};
use crate::{Kind, Outcome, Reply, Report, Snapshot};

/// A name, its help, and how to read it.
type Row<From, To> = (&'static str, &'static str, fn(&From) -> To);

#[rustfmt::skip]
const COUNTERS: [Row<Totals, u64>; 14] = [
    ("cache_lock_timeouts_total", "Followers whose wait outlasted proxy_cache_lock_timeout.", |it| it.lock_timeouts),
    ("cache_lock_age_releases_total", "Requests that nginx's lock let through after proxy_cache_lock_age.", |it| it.lock_age_releases),
    ("cache_write_failures_total", "Answers that could not be written to the cache.", |it| it.cache_write_failures),
    ("client_retries_total", "Cold requests for a key that their address was refused or failed within 5 s.", |it| it.client_retries),
    ("cold_keys_total", "Cold keys, each counted at most once in 10 s.", Totals::cold_keys),
    ("origin_requests_total", "Tries at an origin, retries included.", Totals::origin_requests),
    ("origin_retries_total", "Tries after a failed one.", |it| it.retries),
    ("origin_retries_denied_total", "Retries that the budget did not allow.", |it| it.retries_denied),
    ("origin_failures_total", "Tries that failed.", |it| it.origin_failures),
    ("origin_duplicate_fetches_total", "Fetches that began while another of the same key was at the origin.", |it| it.duplicate_fetches),
    ("breaker_openings_total", "Times that a breaker opened.", |it| it.breaker_openings),
    ("transform_failures_total", "Pictures that could not be made.", |it| it.transform_failures),
    ("source_bytes_total", "Bytes of source that transforms read.", |it| it.source_bytes),
    ("result_bytes_total", "Bytes that transforms made.", |it| it.result_bytes),
];

#[rustfmt::skip]
const GAUGES: [Row<Snapshot, u32>; 9] = [
    ("slots", "The limit on cold requests at work.", |it| it.gauges.slots),
    ("slots_in_use", "Cold requests at work.", |it| it.gauges.working),
    ("slots_refreshing", "Slots that background refreshes hold.", |it| it.gauges.refreshing),
    ("queue_limit", "The limit on requests that wait for a slot.", |it| it.gauges.queue),
    ("queue_depth", "Requests that wait for a slot.", |it| it.gauges.queued),
    ("keys_in_flight", "Keys whose fill is at work or queued.", |it| it.gauges.keys_in_flight),
    ("cache_lock_waiters", "Requests that wait for another's fill.", |it| it.levels.waiters),
    ("cache_lock_max_waiters", "The most requests that wait for one key.", Snapshot::most_waiters),
    ("origin_concurrency_per_object", "The most fetches of one key that are at the origin.", |it| it.levels.fetches_of_one_key),
];

#[rustfmt::skip]
const HISTOGRAMS: [Row<Totals, Histogram>; 3] = [
    ("wait_seconds", "The time that cold requests spent in the queue and as followers.", |it| it.wait),
    ("fill_seconds", "The time from getting a slot to the end of the fill.", |it| it.fill),
    ("transform_seconds", "The time that pictures took on their thread.", |it| it.transform),
];

#[rustfmt::skip]
const SERVER: [Row<Report, Option<f64>>; 11] = [
    // Each zone hears of every purge.
    ("purged_entries_total", "Cache entries that purges removed or expired.", |it| it.zones.iter().map(|zone| zone.totals.purged).max().map(|most| most as f64)),
    ("breakers_open", "Upstreams in use whose breaker is open.", |it| it.zones.iter().map(|zone| zone.gauges.open_breakers).max().map(f64::from)),
    ("cache_unwritable", "1 while answers go unstored after a failed write.", |it| Some(it.zones.iter().any(|zone| zone.gauges.cache_unwritable).into())),
    ("memory_reserved_bytes", "Memory that transforms have reserved.", |it| Some(it.memory_reserved as f64)),
    ("memory_budget_bytes", "The value of image_memory.", |it| Some(it.memory_budget as f64)),
    ("memory_limit_bytes", "The cgroup's memory limit, or the machine's memory.", |it| Some(it.host.memory_limit_bytes? as f64)),
    ("resident_memory_bytes", "The sum of the workers' resident memory.", |it| Some(it.host.resident_bytes? as f64)),
    ("workers", "Workers, those that are shutting down included.", |it| Some(it.host.workers as f64)),
    ("cgroup_cpu_periods_total", "Periods in which the cgroup ran under a CPU quota.", |it| Some(it.host.throttling?.periods as f64)),
    ("cgroup_cpu_throttled_periods_total", "Periods in which it used up the quota.", |it| Some(it.host.throttling?.throttled_periods as f64)),
    ("cgroup_cpu_throttled_seconds_total", "The time for which the quota stopped it.", |it| Some(it.host.throttling?.throttled_seconds)),
];

impl Report {
    /// The answer of `cold_metrics`.
    pub fn metrics(&self) -> Reply {
        let outcomes = Outcome::ALL.map(|outcome| outcome.name().to_lowercase());
        let mut families = vec![
            self.split(
                "requests_total",
                "Requests, by what the gate made of them.",
                "outcome",
                &outcomes,
                |zone, at| zone.totals.outcomes[at],
            ),
            self.split("cache_misses_total", "Cold requests and refreshes.", "cause", &CAUSES, |zone, at| {
                zone.totals.misses[at]
            }),
            self.split(
                "refusals_total",
                "Requests that the gate turned down.",
                "reason",
                &REASONS,
                |zone, at| zone.totals.refusals[at],
            ),
            self.split(
                "diagnosis",
                "1 for the present diagnosis.",
                "kind",
                &Kind::ALL.map(Kind::name),
                |zone, at| (zone.findings[0].kind == Kind::ALL[at]).into(),
            ),
            family("build_info", "Always 1.", [(vec![("version", env!("CARGO_PKG_VERSION"))], number(1.0))]),
        ];
        let by_zone = |name, help, read: &dyn Fn(&Snapshot) -> Metric| {
            family(name, help, self.zones.iter().map(|zone| (vec![("zone", zone.name.as_str())], read(zone))))
        };
        families.extend(
            COUNTERS.map(|(name, help, read)| by_zone(name, help, &|it| number(read(&it.totals) as f64))),
        );
        families.extend(GAUGES.map(|(name, help, read)| by_zone(name, help, &|it| number(read(it).into()))));
        families.extend(
            HISTOGRAMS.map(|(name, help, read)| by_zone(name, help, &|it| buckets(read(&it.totals)))),
        );
        families.extend(
            SERVER.map(|(name, help, read)| family(name, help, read(self).map(|it| (vec![], number(it))))),
        );
        families.extend(self.store_families());
        families.retain(|family| !family.get_metric().is_empty());
        let text =
            TextEncoder::new().encode_to_string(&families).expect("each family has a name and a metric");
        Reply::new("text/plain; version=0.0.4; charset=utf-8", text)
    }

    fn store_families(&self) -> [MetricFamily; 4] {
        let (stores, count) = (|| self.stores.stores.iter(), |count: &u64| number(*count as f64));
        let lookups = stores().flat_map(|store| {
            LOOKUPS
                .iter()
                .zip(&store.lookups)
                .map(|(outcome, it)| (vec![("outcome", *outcome), ("store", store.name)], count(it)))
        });
        let operations = || {
            stores().flat_map(|store| {
                OPERATIONS.iter().zip(&store.requests).map(move |(name, counts)| (store, *name, counts))
            })
        };
        let requests = operations().flat_map(|(store, operation, counts)| {
            let labels =
                move |outcome| vec![("operation", operation), ("outcome", outcome), ("store", store.name)];
            REQUESTS.into_iter().zip(counts).map(move |(outcome, it)| (labels(outcome), count(it)))
        });
        let failing = operations().map(|(store, operation, _)| {
            (
                vec![("operation", operation), ("store", store.name)],
                number(store.failing.contains(&operation).into()),
            )
        });
        let leases = LEASES
            .into_iter()
            .zip(&self.stores.leases)
            .map(|(outcome, it)| (vec![("outcome", outcome)], count(it)));
        [
            family("store_lookups_total", "Results that a shared store was asked for.", lookups),
            family("store_requests_total", "Requests to a shared store.", requests),
            family("store_failing", "1 if the last such request, within a minute, failed.", failing),
            family("leases_total", "Leases that were taken, or waited for.", leases),
        ]
    }

    /// A family with a series for each zone and each value of one more label.
    fn split(
        &self,
        name: &str,
        help: &str,
        label: &str,
        values: &[impl AsRef<str>],
        read: fn(&Snapshot, usize) -> u64,
    ) -> MetricFamily {
        let series = self.zones.iter().flat_map(|zone| {
            values.iter().enumerate().map(move |(at, value)| {
                (vec![(label, value.as_ref()), ("zone", zone.name.as_str())], number(read(zone, at) as f64))
            })
        });
        family(name, help, series)
    }
}

/// The name's last word gives the type, as Prometheus's conventions have it.
fn family<'a>(
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = (Vec<(&'a str, &'a str)>, Metric)>,
) -> MetricFamily {
    let mut family = MetricFamily::default();
    family.set_name(format!("coldgate_{name}"));
    family.set_help(help.into());
    family.set_field_type(match name.rsplit('_').next() {
        Some("total") => MetricType::COUNTER,
        Some("seconds") => MetricType::HISTOGRAM,
        _ => MetricType::GAUGE,
    });
    for (labels, mut metric) in series {
        let pairs = labels.into_iter().map(|(name, value)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.into());
            pair.set_value(value.into());
            pair
        });
        metric.set_label(pairs.collect());
        family.mut_metric().push(metric);
    }
    family
}

/// A counter or a gauge, whichever its family is.
fn number(value: f64) -> Metric {
    let (mut gauge, mut counter) = (proto::Gauge::default(), proto::Counter::default());
    gauge.set_value(value);
    counter.set_value(value);
    let mut metric = Metric::from_gauge(gauge);
    metric.set_counter(counter);
    metric
}

fn buckets(histogram: Histogram) -> Metric {
    let buckets = BOUNDS.iter().enumerate().map(|(at, &bound)| {
        let mut bucket = proto::Bucket::default();
        bucket.set_upper_bound(bound as f64 / 1e3);
        bucket.set_cumulative_count(histogram.buckets[..=at].iter().sum());
        bucket
    });
    let (mut all, mut metric) = (proto::Histogram::default(), Metric::default());
    all.set_bucket(buckets.collect());
    all.set_sample_count(histogram.count());
    all.set_sample_sum(histogram.micros as f64 / 1e6);
    metric.set_histogram(all);
    metric
}
