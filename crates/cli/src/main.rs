//! The `coldgate` command.

mod manual;
mod samples;
mod transform;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

const EXIT_STATUS: &str = "0 on success, 1 if a file cannot be used, 2 for a mistake in the arguments.";

/// Tools for the coldgate nginx module.
#[derive(Parser)]
#[command(name = "coldgate", version, after_help = format!("Exit status: {EXIT_STATUS}"))]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Transform one image, as the module would
    Transform(transform::Arguments),
    /// Draw the sample pictures of the demo page
    Samples {
        /// The directory to write to; it is created if missing
        dir: PathBuf,
    },
    /// Print the manual page, for 'man -l -'
    Manual,
}

/// Why a command failed.
#[derive(Debug)]
enum Failure {
    /// The arguments are wrong.
    Usage(String),
    /// A file cannot be read, decoded or written.
    File(String),
}

impl Failure {
    fn file(path: &Path, reason: impl std::fmt::Display) -> Self {
        Self::File(format!("{}: {reason}", path.display()))
    }
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Transform(arguments) => transform::run(&arguments),
        Command::Samples { dir } => samples::run(&dir),
        Command::Manual => manual::run(),
    };
    let (status, message) = match outcome {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::File(message)) => (1, message),
        Err(Failure::Usage(message)) => (2, message),
    };
    eprintln!("coldgate: {message}");
    ExitCode::from(status)
}
