//! Results go to standard output, as text or as one JSON document. All else goes to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::Failure;

static HAS_PRINTED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, clap::Args)]
pub struct Output {
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
}

impl Output {
    pub fn print(self, result: &impl Serialize, text: impl FnOnce() -> String) -> Result<(), Failure> {
        let json = || serde_json::to_string_pretty(result).expect("results have text for keys") + "\n";
        write(if self.json { json() } else { text() }.as_bytes())
    }

    /// For JSON alone, if there is no document yet.
    pub fn unless_printed(self, result: &impl Serialize) {
        if !HAS_PRINTED.load(Ordering::Relaxed) {
            let _ = self.print(result, String::new);
        }
    }
}

/// A reader that has seen enough, such as `head`, is no failure.
pub fn write(bytes: &[u8]) -> Result<(), Failure> {
    HAS_PRINTED.store(true, Ordering::Relaxed);
    let mut out = io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::file(Path::new("-"), error)),
        _ => Ok(()),
    }
}

pub fn warn(message: impl Display) {
    let _ = writeln!(io::stderr(), "coldgate: {}", printable(&message.to_string()));
}

/// Keeps a file's name or a server's words on one line, and from steering a terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// It shows only on a terminal, and goes when it is dropped.
pub fn progress(what: &'static str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} [{bar:30}] {pos}/{len} {elapsed} {wide_msg}");
    let bar = ProgressBar::new(length)
        .with_style(style.expect("the template is right").progress_chars("=> "))
        .with_prefix(what)
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(250));
    bar
}

/// Lines up rows of cells: the first `left` columns to the left, and the rest to the right.
pub fn table(rows: &[Vec<String>], left: usize) -> Vec<String> {
    let width = |column| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max()
    };
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| match column < left {
            true => format!("{cell:<width$}"),
            false => format!("{cell:>width$}"),
        });
        printable(cells.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// A row for [`table`].
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}
pub(crate) use row;
