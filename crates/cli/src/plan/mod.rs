//! `coldgate plan`: sizes the gate by what the operator's own pictures cost.

mod advice;
mod measure;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use coldgate_admission::sizing;
use coldgate_imaging::Format;
use serde::Serialize;

use self::advice::{Advice, Machine};
use self::measure::{Case, Measurement};
use crate::output::{self, Output, printable, row, warn};
use crate::units::{self, MIB, shown_bytes, shown_millis};
use crate::{Failure, settings};

#[derive(clap::Args)]
pub struct Arguments {
    /// Pictures like those that you serve, or directories of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Measure each picture at these widths [default: 640,1280, unless --options is given]
    #[arg(long, value_name = "W,...", value_delimiter = ',', value_parser = settings::width)]
    widths: Vec<u32>,
    /// Measure it with these options, as in a URL. Repeat it for each variant
    #[arg(long, value_name = "QUERY")]
    options: Vec<String>,
    /// The best formats of the browsers to measure for
    #[arg(long, value_name = "FORMAT,...", default_value = "avif,webp", value_delimiter = ',', value_parser = settings::format)]
    formats: Vec<Format>,
    #[command(flatten)]
    settings: settings::Arguments,
    /// Of more files than this, measure so many, spread evenly by size
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    sample: u32,
    /// The cores to plan for, such as 4, 1.5 or 500m [default: this cgroup's]
    #[arg(long, value_name = "N", value_parser = cpus)]
    cpus: Option<f64>,
    /// The memory limit to plan for, such as 512m or 2Gi [default: this cgroup's]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    memory: Option<u64>,
    /// What nginx uses while it transforms nothing
    #[arg(long, value_name = "SIZE", default_value = "64m", value_parser = units::size)]
    baseline: u64,
    /// The share of the memory limit to keep free
    #[arg(long, value_name = "PERCENT", default_value = "25%", value_parser = percent)]
    headroom: u8,
    /// How long the origin takes to deliver a source
    #[arg(long, value_name = "TIME", default_value = "0", value_parser = units::duration)]
    fetch_time: Duration,
    /// How long a request may wait in the queue
    #[arg(long, value_name = "TIME", default_value = "15s", value_parser = units::duration)]
    wait: Duration,
    /// The name of the zone
    #[arg(long, value_name = "NAME", default_value = "cold", value_parser = zone)]
    zone: String,
    /// Print the measurement of the first file in its first variant
    #[arg(long, hide = true)]
    in_this_process: bool,
}

#[derive(Serialize)]
struct Plan {
    machine: Machine,
    measurements: Vec<Measurement>,
    #[serde(flatten)]
    advice: Advice,
    notes: Vec<String>,
}

pub fn run(arguments: &Arguments, output: Output) -> Result<(), Failure> {
    let queries = queries(arguments)?;
    if arguments.in_this_process {
        let case = Case { file: &arguments.files[0], query: &queries[0], format: arguments.formats[0] };
        return output.print(&case.in_this_process(&arguments.settings)?, String::new);
    }
    let machine = machine(arguments)?;
    let (measurements, mut notes) = measure(arguments, &queries)?;
    let advice = Advice::new(&measurements, &machine, &arguments.zone).map_err(Failure::Short)?;
    for one in measurements.iter().filter(|one| one.reserved_memory > advice.image_memory) {
        let (file, options, needed) = (&one.file, &one.options, shown_bytes(one.reserved_memory));
        notes.push(format!("{file} with {options} needs {needed}, so it would be refused with 413."));
    }
    if machine.fetch_ms == 0.0 {
        notes.push(
            "This is for sources on disk. A slot also waits for an origin: for that, give --fetch-time."
                .into(),
        );
    }
    let plan = Plan { machine, measurements, advice, notes };
    output.print(&plan, || plan.text())
}

fn queries(arguments: &Arguments) -> Result<Vec<String>, Failure> {
    let Arguments { widths, options, .. } = arguments;
    let widths = if widths.is_empty() && options.is_empty() { &[640, 1280][..] } else { widths };
    options.iter().try_for_each(|query| settings::options(query).map(drop))?;
    Ok(widths.iter().map(|width| format!("w={width}")).chain(options.iter().cloned()).collect())
}

fn machine(arguments: &Arguments) -> Result<Machine, Failure> {
    let memory =
        arguments.memory.or_else(|| sizing::memory_limit(|path: &Path| fs::read_to_string(path).ok()));
    let memory =
        memory.ok_or_else(|| Failure::Usage("the memory limit is not known: give --memory".into()))?;
    if memory < MIB {
        return Err(Failure::Usage(format!("--memory {memory} is in bytes: give a unit, such as {memory}m")));
    }
    Ok(Machine {
        cpus: arguments.cpus.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from) as f64),
        memory,
        baseline: arguments.baseline,
        headroom: (memory as f64 * f64::from(arguments.headroom) / 100.0) as u64,
        fetch_ms: units::millis(arguments.fetch_time),
        wait_seconds: (arguments.wait.as_secs_f64().ceil() as u64).max(1),
    })
}

/// Gives a note for each file that could not be measured.
fn measure(arguments: &Arguments, queries: &[String]) -> Result<(Vec<Measurement>, Vec<String>), Failure> {
    let mut files = Vec::new();
    arguments.files.iter().try_for_each(|path| find(path, &mut files))?;
    let files = sample(files, arguments.sample as usize);
    let (mut measurements, mut notes) = (Vec::new(), Vec::new());
    let bar = output::progress("Measuring", (files.len() * queries.len()) as u64);
    for (file, query) in files.iter().flat_map(|file| queries.iter().map(move |query| (file, query))) {
        bar.set_message(printable(&file.display().to_string()));
        let formats = if settings::options(query)?.negotiates() { arguments.formats.len() } else { 1 };
        for &format in &arguments.formats[..formats] {
            match (Case { file, query, format }).in_child(&arguments.settings) {
                Ok(measurement) => measurements.push(measurement),
                Err(note) if notes.contains(&note) => {}
                Err(note) => {
                    bar.suspend(|| warn(&note));
                    notes.push(note);
                }
            }
        }
        bar.inc(1);
    }
    if measurements.is_empty() {
        return Err(Failure::File("there is no picture to measure".into()));
    }
    Ok((measurements, notes.iter().map(|note| format!("Left out {note}")).collect()))
}

/// Files and their sizes. In a directory, hidden files and links to directories are passed over.
fn find(path: &Path, files: &mut Vec<(u64, PathBuf)>) -> Result<(), Failure> {
    let failure = |error| Failure::file(path, error);
    let metadata = fs::metadata(path).map_err(failure)?;
    if !metadata.is_dir() {
        files.push((metadata.len(), path.into()));
        return Ok(());
    }
    for entry in fs::read_dir(path).map_err(failure)? {
        let entry = entry.map_err(failure)?;
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && (entry.path().is_file() || entry.file_type().map_err(failure)?.is_dir()) {
            find(&entry.path(), files)?;
        }
    }
    Ok(())
}

/// From the largest down, in even steps.
fn sample(mut files: Vec<(u64, PathBuf)>, most: usize) -> Vec<PathBuf> {
    files.sort_unstable_by(|a, b| b.cmp(a));
    files.dedup();
    let count = most.min(files.len());
    (0..count).map(|step| files[step * files.len() / count].1.clone()).collect()
}

impl Plan {
    /// All of it can be included in the http block.
    fn text(&self) -> String {
        let Self { machine, advice, .. } = self;
        let mut rows =
            vec![row!["File", "Options", "Result", "In", "Out", "Service", "CPU", "Peak", "Reserved"]];
        rows.extend(self.measurements.iter().map(|one| {
            let [bytes_in, bytes_out, peak, reserved] =
                [one.bytes_in, one.bytes_out, one.peak_memory, one.reserved_memory].map(shown_bytes);
            let (service, cpu) = (shown_millis(one.service_ms), shown_millis(one.cpu_ms));
            let result = one.media_type.trim_start_matches("image/");
            row![one.file, one.options, result, bytes_in, bytes_out, service, cpu, peak, reserved]
        }));
        let [memory, baseline, headroom, each] =
            [machine.memory, machine.baseline, machine.headroom, advice.p95_memory].map(shown_bytes);
        let Advice {
            slots_by_memory,
            slots_by_cores,
            p95_core_demand,
            transforms_per_second,
            auto_slots,
            ..
        } = advice;
        let mut comments = output::table(&rows, 3);
        comments.extend([
            String::new(),
            format!("Memory: ({memory} - {baseline} baseline - {headroom} headroom) / {each} at p95 = {slots_by_memory} slots"),
            format!("Cores:  {} / {p95_core_demand:.2} at p95 = {slots_by_cores} slots", machine.cpus),
            format!("That is about {transforms_per_second:.1} cold images a second. slots=auto would give {auto_slots}."),
        ]);
        comments.extend(self.notes.iter().map(|note| printable(note)));
        let comments = comments.iter().map(|line| format!("# {line}").trim_end().to_owned());
        comments.chain(advice.directives.iter().cloned()).map(|line| line + "\n").collect()
    }
}

fn cpus(text: &str) -> Result<f64, String> {
    text.strip_suffix('m')
        .map_or_else(|| units::positive(text), |millis| Ok(units::positive(millis)? / 1000.0))
}

fn percent(text: &str) -> Result<u8, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok().filter(|&percent| percent < 100);
    percent.ok_or("expected a whole percentage below 100")
}

fn zone(text: &str) -> Result<String, &'static str> {
    let is_word =
        !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    if is_word { Ok(text.into()) } else { Err("expected letters, digits, _ and -") }
}
