//! What `cold_metrics` adds to a test, where it can be reached.

use std::collections::HashMap;
use std::io::{self, Read};

use crate::http::Client;

const MOST_BYTES: u64 = 4 << 20;

/// One replica's series, by their names without `coldgate_`, and their labels.
pub struct Metrics(HashMap<(String, String), f64>);

impl Metrics {
    pub fn fetch(client: &Client<'_>, url: &str) -> Result<Self, String> {
        let text =
            io::read_to_string(client.open(url)?.take(MOST_BYTES)).map_err(|error| error.to_string())?;
        Some(Self::parse(&text)).filter(|metrics| !metrics.0.is_empty()).ok_or("not cold_metrics".into())
    }

    fn parse(text: &str) -> Self {
        let series = |line: &str| {
            let (series, value) = line.strip_prefix("coldgate_")?.rsplit_once(' ')?;
            let (name, labels) = series.split_once('{').unwrap_or((series, ""));
            Some(((name.into(), labels.into()), value.parse().ok()?))
        };
        Self(text.lines().filter_map(series).collect())
    }

    pub fn sum(&self, name: &str) -> f64 {
        self.series(name).fold(0.0, |sum, (_, value)| sum + value)
    }

    pub fn version(&self) -> Option<String> {
        self.series("build_info").find_map(|(labels, _)| Some(labels.split('"').nth(1)?.into()))
    }

    /// Those of the zone that has filled the most since `before`.
    pub fn slots(&self, before: &Self) -> Option<u32> {
        let name = "fill_seconds_count";
        let rise = |(zone, count): (_, f64)| (zone, count - before.get(name, zone).unwrap_or(0.0));
        let (zone, _) =
            self.series(name).map(rise).filter(|(_, rise)| *rise > 0.0).max_by(|a, b| a.1.total_cmp(&b.1))?;
        self.get("slots", zone).map(|slots| slots as u32).filter(|&slots| slots > 0)
    }

    fn get(&self, name: &str, labels: &str) -> Option<f64> {
        self.0.get(&(name.into(), labels.into())).copied()
    }

    fn series<'m>(&'m self, name: &'m str) -> impl Iterator<Item = (&'m str, f64)> {
        self.0.iter().filter(move |((own, _), _)| own == name).map(|((_, labels), &value)| (&**labels, value))
    }
}

/// How far a counter has risen at all replicas together.
pub fn rise(name: &str, before: &[Metrics], after: &[Metrics]) -> f64 {
    before.iter().zip(after).map(|(before, after)| (after.sum(name) - before.sum(name)).max(0.0)).sum()
}

/// The transforms, or in a plain location the fetches, between two readings. Live traffic's are among them.
pub fn work(before: &[Metrics], after: &[Metrics]) -> usize {
    rise("transform_seconds_count", before, after).max(rise("origin_requests_total", before, after)) as usize
}
