//! A source under `root` or `alias`.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fmt, io};

use super::Rule;
use super::lifetime::Lifetime;
use super::problem::Problem;
use super::source::{Bytes, Source};
use crate::nginx::log::Level;
use crate::nginx::{Extent, MappedFile, Request};

/// What tells one version of a file from the next.
pub struct FileStamp {
    pub path: PathBuf,
    size: u64,
    modified: (i64, i64),
}

impl FileStamp {
    /// Of the request's own file, or of `other` beside it.
    pub fn of(request: Request<'_>, other: Option<&[u8]>, rule: &Rule) -> Result<Self, Problem> {
        let file = MappedFile::find(request, other).ok_or_else(Problem::unreadable)?;
        let metadata = file.metadata().and_then(|metadata| match metadata.is_file() {
            true => Ok(metadata),
            false => Err(ErrorKind::IsADirectory.into()),
        });
        let metadata = metadata.map_err(|error| problem(request, &file, &error))?;
        if metadata.len() > rule.max_bytes {
            return Err(Problem::too_large(rule.max_bytes));
        }
        Ok(Self {
            path: file.path().into(),
            size: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
        })
    }

    pub fn open(&self, request: Request<'_>, lifetime: Lifetime) -> Result<Source, Problem> {
        let mapped = MappedFile::at(request, &self.path);
        // It may have been replaced while the request was queued.
        let extent = mapped.open().and_then(|file| Ok(Extent { range: 0..file.metadata()?.len(), file }));
        let bytes = Bytes::File(extent.map_err(|error| problem(request, &mapped, &error))?);
        Ok(Source { bytes, encoding: String::new(), lifetime, is_whole: true })
    }
}

impl fmt::Display for FileStamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}.{:09}", self.size, self.modified.0, self.modified.1)
    }
}

fn problem(request: Request<'_>, file: &MappedFile<'_>, error: &io::Error) -> Problem {
    let problem = match error.kind() {
        ErrorKind::NotFound
        | ErrorKind::NotADirectory
        | ErrorKind::IsADirectory
        | ErrorKind::InvalidFilename => Problem::missing(404),
        ErrorKind::PermissionDenied => Problem::forbidden(),
        _ => Problem::unreadable(),
    };
    if problem.status != 404 || file.logs_not_found() {
        request.log(Level::Error, format_args!("cannot open image {:?}: {error}", file.path()));
    }
    problem
}
