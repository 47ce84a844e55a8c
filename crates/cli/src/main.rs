//! The `coldgate` command.

mod failure;
mod http;
mod interrupt;
mod list;
mod load;
mod manual;
mod output;
mod plan;
mod prewarm;
mod purge;
mod samples;
mod secret;
mod settings;
mod sign;
mod transform;
mod units;
mod urls;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::failure::{EXIT_STATUS, Failure};
use crate::output::Output;

/// Tools for the coldgate nginx module.
#[derive(Parser)]
#[command(name = "coldgate", version, after_help = format!("Exit status: {EXIT_STATUS}"))]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: Output,
}

#[derive(Subcommand)]
enum Command {
    /// Measure pictures of your own, and print the directives that suit a machine
    Plan(plan::Arguments),
    /// Find how much cold work your own server can take, in steps that stop before overload
    Load(load::Arguments),
    /// Fill the cache from URLs, lists, sitemaps or access logs, at low priority
    Prewarm(prewarm::Arguments),
    /// Remove a source and all its variants from the cache, or let them expire
    Purge(purge::Arguments),
    /// Sign image URLs
    Sign(sign::Arguments),
    /// Transform one image, as the module would
    Transform(transform::Arguments),
    /// Draw the sample pictures of the demo page
    Samples {
        /// The directory to write to; it is created if missing
        dir: PathBuf,
    },
    /// Print the completions for a shell
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Print the manual page, for 'man -l -'
    Manual,
}

fn main() -> ExitCode {
    let Arguments { command, output } = Arguments::try_parse().unwrap_or_else(|error| refuse(&error));
    let outcome = match command {
        Command::Plan(arguments) => plan::run(&arguments, output),
        Command::Load(arguments) => load::run(&arguments, output),
        Command::Prewarm(arguments) => prewarm::run(&arguments, output),
        Command::Purge(arguments) => purge::run(&arguments, output),
        Command::Sign(arguments) => sign::run(&arguments, output),
        Command::Transform(arguments) => transform::run(&arguments, output),
        Command::Samples { dir } => samples::run(&dir, output),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "coldgate", &mut script);
            output::write(&script)
        }
        Command::Manual => manual::run(),
    };
    outcome.map_or_else(|failure| failure.report(output), |()| ExitCode::SUCCESS)
}

/// Arguments that do not parse may still ask for JSON.
fn refuse(error: &clap::Error) -> ! {
    let json = env::args_os().take_while(|word| word != "--").any(|word| word == "--json");
    if error.use_stderr() {
        let text = error.to_string();
        let first = text.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty());
        Failure::Usage(first.map(str::trim).collect::<Vec<_>>().join(" ")).print(Output { json });
    }
    error.exit()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_options_clash() {
        Arguments::command().debug_assert();
    }
}
