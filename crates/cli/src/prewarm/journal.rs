//! What an unfinished run has done, so that the same command carries on from there.

use std::collections::HashSet;
use std::env;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

const FIRST_LINE: &str = "coldgate prewarm 1";

/// After this, the cache may well have lost what was done.
const GOOD_FOR: Duration = Duration::from_secs(24 * 3600);

/// A line for each request that succeeded: its hash, since a URL may be a secret.
pub struct Journal {
    path: PathBuf,
    file: File,
    done: HashSet<u64>,
}

impl Journal {
    /// In the user's state directory, under a name that stands for the `job`.
    pub fn usual_path(job: &str) -> io::Result<PathBuf> {
        let state = env::var_os("XDG_STATE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let state =
            state.or_else(|| Some(env::home_dir()?.join(".local/state"))).ok_or(io::ErrorKind::NotFound)?;
        fs::create_dir_all(state.join("coldgate"))?;
        Ok(state.join(format!("coldgate/prewarm-{:016x}", xxh3_64(job.as_bytes()))))
    }

    pub fn open(path: &Path, is_fresh: bool) -> io::Result<Self> {
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        let (metadata, mut bytes) = (file.metadata()?, Vec::new());
        if metadata.is_file() {
            file.read_to_end(&mut bytes)?;
        }
        if !metadata.is_file() || !bytes.is_empty() && !bytes.starts_with(FIRST_LINE.as_bytes()) {
            return Err(io::Error::other("not a file that prewarm wrote, so it is left as it is"));
        }
        if is_fresh || bytes.is_empty() || metadata.modified()?.elapsed().is_ok_and(|age| age > GOOD_FOR) {
            bytes.clear();
            file.set_len(0)?;
            file.write_all(FIRST_LINE.as_bytes())?;
        }
        let done = String::from_utf8_lossy(&bytes)
            .lines()
            .filter_map(|line| u64::from_str_radix(line, 16).ok())
            .collect();
        Ok(Self { path: path.into(), file, done })
    }

    pub fn is_resumed(&self) -> bool {
        !self.done.is_empty()
    }

    pub fn has(&self, request: &str) -> bool {
        self.done.contains(&xxh3_64(request.as_bytes()))
    }

    /// A line that is lost or torn only costs one request, which will be a hit.
    pub fn add(&self, request: &str) {
        let _ = (&self.file).write_all(format!("\n{:016x}", xxh3_64(request.as_bytes())).as_bytes());
    }

    pub fn remove(self) {
        let _ = fs::remove_file(self.path);
    }
}
