//! One transform, in a process of its own, so that its peak memory is nobody else's.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use coldgate_imaging::{Accepted, Format, Stop, Transform};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::{Failure, settings, transform, units};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measurement {
    pub file: String,
    pub options: String,
    pub media_type: String,
    pub bytes_in: u64,
    pub bytes_out: u64,
    pub service_ms: f64,
    pub cpu_ms: f64,
    /// With the source's own bytes.
    pub peak_memory: u64,
    /// What the module sets aside of `image_memory` for it.
    pub reserved_memory: u64,
}

/// One variant of one file.
pub struct Case<'a> {
    pub file: &'a Path,
    pub query: &'a str,
    /// The client's best format.
    pub format: Format,
}

impl Case<'_> {
    pub fn in_child(&self, settings: &settings::Arguments) -> Result<Measurement, String> {
        let child = Command::new(env::current_exe().unwrap_or(PathBuf::from("/proc/self/exe")))
            .args(["plan", "--json", "--in-this-process"])
            .args([format!("--options={}", self.query), format!("--formats={}", self.format)])
            .args(settings.words())
            .arg("--")
            .arg(self.file)
            .output();
        let child = child.map_err(|error| format!("cannot run a measurement: {error}"))?;
        serde_json::from_slice(&child.stdout).map_err(|_| {
            let said = String::from_utf8_lossy(&child.stderr);
            let died = || format!("{}: its measurement ended with {}", self.file.display(), child.status);
            said.trim_end().strip_prefix("coldgate: ").map_or_else(died, String::from)
        })
    }

    pub fn in_this_process(&self, settings: &settings::Arguments) -> Result<Measurement, Failure> {
        let (options, settings) = (settings::options(self.query)?, settings.settings());
        let accepted = Accepted::parse([settings::accept(self.format).as_bytes()], &settings.formats);
        let before = memory()?;
        let source = fs::read(self.file).map_err(|error| Failure::file(self.file, error))?;

        let (started, cpu) = (Instant::now(), cpu_millis());
        let failure = |error| transform::failure(self.file, &error);
        let transform = Transform::open(&source, &options, accepted, &settings).map_err(failure)?;
        let reserved_memory = transform.memory() + source.len() as u64;
        let picture = transform.run(Stop::NEVER).map_err(failure)?;
        let (cpu_ms, service_ms) = (cpu_millis() - cpu, units::millis(started.elapsed()));

        let after = memory()?;
        Ok(Measurement {
            file: self.file.display().to_string(),
            options: self.query.into(),
            media_type: picture.media_type().into(),
            bytes_in: source.len() as u64,
            bytes_out: picture.bytes.len() as u64,
            service_ms,
            cpu_ms: (cpu_ms * 1000.0).round() / 1000.0,
            // The codecs' code is paged in as it runs, but all transforms share that.
            peak_memory: after.peak.saturating_sub(after.code + before.data).max(source.len() as u64),
            reserved_memory,
        })
    }
}

/// Resident bytes.
struct Memory {
    peak: u64,
    code: u64,
    data: u64,
}

fn memory() -> Result<Memory, Failure> {
    let path = Path::new("/proc/self/status");
    let status = fs::read_to_string(path).map_err(|error| Failure::file(path, error))?;
    let field = |name| {
        let line = status.lines().find_map(|line| line.strip_prefix(name));
        line.and_then(|line| line.split_whitespace().next()?.parse().ok()).unwrap_or(0_u64) << 10
    };
    Ok(Memory { peak: field("VmHWM:"), code: field("RssFile:"), data: field("RssAnon:") })
}

fn cpu_millis() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}
