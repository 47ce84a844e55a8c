//! Why a command failed, and the exit status that says so.

use std::fmt::Display;
use std::path::Path;
use std::process::ExitCode;

use serde_json::json;

use crate::output::{Output, warn};

pub const EXIT_STATUS: &str = "0 on success, 1 if a file cannot be used, 2 for a mistake in the arguments, \
    3 if the server cannot be reached or turns the command away, 4 if it ran but fell short of its goal, \
    130 if it was interrupted.";

#[derive(Debug)]
pub enum Failure {
    /// A file cannot be read, decoded or written.
    File(String),
    /// The arguments are wrong.
    Usage(String),
    /// The server cannot be reached, or refuses.
    Server(String),
    /// The command ran, but a URL failed or an objective was missed.
    Short(String),
    Interrupted,
}

impl Failure {
    pub fn file(path: &Path, reason: impl Display) -> Self {
        Self::File(format!("{}: {reason}", path.display()))
    }

    pub fn report(self, output: Output) -> ExitCode {
        let (status, message) = self.parts();
        warn(message);
        self.print(output);
        ExitCode::from(status)
    }

    /// For JSON alone.
    pub fn print(&self, output: Output) {
        let (status, message) = self.parts();
        output.unless_printed(&json!({ "error": message, "exit_status": status }));
    }

    fn parts(&self) -> (u8, &str) {
        match self {
            Self::File(message) => (1, message),
            Self::Usage(message) => (2, message),
            Self::Server(message) => (3, message),
            Self::Short(message) => (4, message),
            Self::Interrupted => (130, "interrupted"),
        }
    }
}
