//! `coldgate manual`: the manual page, made from the same definition as `--help`.

use std::io::{self, Write};
use std::path::Path;

use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::{Arguments, EXIT_STATUS, Failure};

pub fn run() -> Result<(), Failure> {
    write(&mut io::stdout().lock()).map_err(|error| Failure::file(Path::new("-"), error))
}

/// One page holds every subcommand, where `Man::render` would refer to a page for each.
fn write(out: &mut dyn Write) -> io::Result<()> {
    let mut command = Arguments::command().disable_help_subcommand(true);
    command.build();
    // An empty date would be left out, and the fields after it would move up.
    let page = Man::new(command.clone()).title("COLDGATE").date(" ").manual("User Commands");
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_description_section(out)?;
    page.render_options_section(out)?;
    Roff::new().control("SH", ["COMMANDS"]).to_writer(out)?;
    for subcommand in command.get_subcommands() {
        write_subcommand(subcommand, out)?;
    }
    Roff::new()
        .control("SH", ["EXIT STATUS"])
        .text([roman(EXIT_STATUS)])
        .control("SH", ["SEE ALSO"])
        .text([bold("nginx"), roman("(8), and command.md and urls.md in coldgate's documentation.")])
        .to_writer(out)
}

fn write_subcommand(command: &Command, out: &mut dyn Write) -> io::Result<()> {
    let usage = command.clone().render_usage().to_string();
    Roff::new()
        .control("SS", [command.get_name()])
        .text([bold(usage.trim_start_matches("Usage: "))])
        .control("PP", [])
        .text([roman(command.get_about().unwrap_or_default().to_string())])
        .to_writer(out)?;

    let mut options = Vec::new();
    Man::new(command.clone()).render_options_section(&mut options)?;
    // A section's heading would end the subsection.
    let options = String::from_utf8_lossy(&options);
    options.lines().filter(|line| !line.starts_with(".SH")).try_for_each(|line| writeln!(out, "{line}"))
}
