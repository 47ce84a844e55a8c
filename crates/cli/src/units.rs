//! Times, sizes and percentiles, as they are typed and shown.

use std::time::{Duration, SystemTime};

pub const MIB: u64 = 1 << 20;

/// Far beyond any use, and safe to add to a clock.
const LONGEST: Duration = Duration::from_secs(100 * 366 * 86_400);

/// `500ms`, `1.5s` or `1h30m`. A bare number is seconds, as in nginx.
pub fn duration(text: &str) -> Result<Duration, String> {
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    time.filter(|&time| time <= LONGEST).ok_or("expected a time, such as 500ms, 10s or 1h".into())
}

/// `512m`, `2Gi` or `1.5GB`, all in powers of 1024, as in nginx.
pub fn size(text: &str) -> Result<u64, String> {
    let size = parse_size::Config::new().with_binary().parse_size(text);
    size.map_err(|_| "expected a size, such as 512m or 2g".into())
}

pub fn positive(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number| (0.001..=1e6).contains(number));
    number.ok_or("expected a number above 0".into())
}

pub fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}

/// To the microsecond.
pub fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

pub fn shown_millis(millis: f64) -> String {
    match millis {
        ..10.0 => format!("{millis:.1} ms"),
        ..1000.0 => format!("{millis:.0} ms"),
        _ => format!("{:.2} s", millis / 1000.0),
    }
}

pub fn shown_bytes(bytes: u64) -> String {
    match bytes {
        ..1024 => format!("{bytes} B"),
        1024..MIB => format!("{:.1} KB", bytes as f64 / 1024.0),
        _ => format!("{:.1} MB", bytes as f64 / MIB as f64),
    }
}

/// `1 source`, `2 sources`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The least of the values that `percent` of them do not exceed, or 0 if there are none.
pub fn percentile(values: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get((values.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_times_and_sizes_as_nginx_and_kubernetes_write_them() {
        let times = ["2", "0.5", "1.5s", "250ms", "1h30m"].map(|text| duration(text).unwrap().as_millis());
        assert_eq!(times, [2000, 500, 1500, 250, 5_400_000]);
        assert!(["-1", "soon", "1e18", "NaN"].iter().all(|text| duration(text).is_err()));
        assert_eq!(["512m", "512Mi", "0.5G", "512 MB"].map(|text| size(text).unwrap()), [512 * MIB; 4]);
    }

    #[test]
    fn a_percentile_is_one_of_the_values() {
        assert_eq!(
            [50, 95, 100].map(|percent| percentile((1..=20).rev().map(f64::from), percent)),
            [10., 19., 20.]
        );
        assert_eq!((percentile([3.0, 1.0], 95), percentile([], 95)), (3.0, 0.0));
    }
}
