//! A replica's copy of the log: a directory, which its workers share, with a file for each purge that is renamed
//! once the cache has been walked for it. What a full disk does not take, the process keeps in memory until it does.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use rustix::fs::FlockOperation::{NonBlockingLockExclusive, NonBlockingLockShared};
use rustix::fs::flock;

use super::{PurgeId, time_of};
use crate::lease::token;
use crate::object::unseal;
use crate::store::locked;

/// How coarse a directory's time may be.
const COARSE: Duration = Duration::from_secs(2);

const PENDING: &str = ".pending";

pub struct Purge<S> {
    pub selector: Arc<S>,
    pub is_done: bool,
}

pub type Known<S> = Arc<BTreeMap<PurgeId, Purge<S>>>;

pub struct LocalCopy<S> {
    pub(super) directory: PathBuf,
    parse: fn(Option<&[u8]>) -> S,
    /// The directory's time when it was read, unless that was so recent that it may have changed again unseen.
    known: Mutex<(Option<SystemTime>, Known<S>)>,
    /// Purges that have no file.
    unwritten: Mutex<BTreeMap<PurgeId, Vec<u8>>>,
    /// Purges that are done, though no file's name says so.
    unmarked: Mutex<BTreeSet<PurgeId>>,
}

impl<S> LocalCopy<S> {
    pub fn new(directory: PathBuf, parse: fn(Option<&[u8]>) -> S) -> Self {
        Self {
            directory,
            parse,
            known: Mutex::default(),
            unwritten: Mutex::default(),
            unmarked: Mutex::default(),
        }
    }

    /// Enters a purge as pending, in memory if that fails. It is [in hand](Self::is_in_hand) while its file is open.
    pub fn enter(&self, id: &str, bytes: &[u8]) -> io::Result<File> {
        self.write(id, bytes).inspect_err(|_| {
            locked(&self.unwritten).insert(id.into(), bytes.into());
            self.read_anew();
        })
    }

    pub fn is_in_hand(&self, id: &str) -> bool {
        File::open(self.pending_path(id)).is_ok_and(|file| flock(file, NonBlockingLockShared).is_err())
    }

    pub fn finish(&self, id: &str) {
        if self.mark(id).is_err() {
            locked(&self.unmarked).insert(id.into());
            self.read_anew();
        }
    }

    /// Moves to the disk what is in memory. Such a purge is pending again, since other workers have not known of it
    /// and may have taken a void result from a store.
    pub fn write_back(&self) -> io::Result<()> {
        self.read();
        let unwritten = locked(&self.unwritten).clone();
        for (id, bytes) in unwritten {
            self.write(&id, &bytes)?;
            locked(&self.unmarked).remove(&id);
            locked(&self.unwritten).remove(&id);
            self.read_anew();
        }
        locked(&self.unmarked).retain(|id| self.mark(id).is_err());
        Ok(())
    }

    /// Drops one that is done.
    pub fn remove(&self, id: &str) {
        let _ = fs::remove_file(self.directory.join(id));
        if locked(&self.unwritten).remove(id).is_some() {
            locked(&self.unmarked).remove(id);
            self.read_anew();
        }
    }

    pub fn bytes_of(&self, id: &str) -> Option<Vec<u8>> {
        self.file_of(id).ok().or_else(|| locked(&self.unwritten).get(id).cloned())
    }

    pub fn read(&self) -> Known<S> {
        let time = fs::metadata(&self.directory).and_then(|metadata| metadata.modified()).ok();
        let mut known = locked(&self.known);
        if known.0.is_none() || known.0 != time {
            *known = (time.filter(|time| time.elapsed().is_ok_and(|age| age > COARSE)), self.list(&known.1));
        }
        Arc::clone(&known.1)
    }

    fn list(&self, before: &Known<S>) -> Known<S> {
        // Another worker may have written it meanwhile.
        locked(&self.unwritten).retain(|id, _| self.file_of(id).is_err());
        let unwritten: Vec<_> = locked(&self.unwritten).keys().map(|id| [id, PENDING].concat()).collect();
        let unmarked = locked(&self.unmarked).clone();
        let listed = fs::read_dir(&self.directory).into_iter().flatten();
        let listed = listed.filter_map(|item| item.ok()?.file_name().into_string().ok());
        // A listing may miss a file that is renamed meanwhile.
        let renamed = before.iter().filter(|(id, purge)| !purge.is_done && self.directory.join(id).exists());
        let mut purges = BTreeMap::<PurgeId, Purge<S>>::new();
        for name in listed.chain(renamed.map(|(id, _)| id.clone())).chain(unwritten) {
            let id = name.trim_end_matches(PENDING);
            let parsed = || self.bytes_of(id).map(|bytes| Arc::new((self.parse)(unseal(&bytes))));
            let selector = || before.get(id).map(|purge| Arc::clone(&purge.selector)).or_else(parsed);
            if let Some(selector) = time_of(id).and_then(|_| selector()) {
                // Two workers may have fetched it at once, and it is then walked for once more.
                purges.entry(id.into()).or_insert(Purge { selector, is_done: true }).is_done &=
                    id == name || unmarked.contains(id);
            }
        }
        purges.into()
    }

    fn read_anew(&self) {
        locked(&self.known).0 = None;
    }

    fn mark(&self, id: &str) -> io::Result<()> {
        let done = self.directory.join(id);
        let is_marked = |error: &io::Error| error.kind() == io::ErrorKind::NotFound && done.exists();
        fs::rename(self.pending_path(id), &done)
            .or_else(|error| if is_marked(&error) { Ok(()) } else { Err(error) })
    }

    /// Gives the file, locked.
    fn write(&self, id: &str, bytes: &[u8]) -> io::Result<File> {
        let draft = self.directory.join(format!("{}.draft", token()));
        let write = || {
            fs::create_dir_all(&self.directory)?;
            let mut file = File::create(&draft)?;
            flock(&file, NonBlockingLockExclusive)?;
            file.write_all(bytes)?;
            fs::rename(&draft, self.pending_path(id)).map(|()| file)
        };
        write().inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    fn pending_path(&self, id: &str) -> PathBuf {
        self.directory.join([id, PENDING].concat())
    }

    fn file_of(&self, id: &str) -> io::Result<Vec<u8>> {
        fs::read(self.pending_path(id)).or_else(|_| fs::read(self.directory.join(id)))
    }
}
