//! The walk over the caches' files, on a thread of its own. One walk serves all the purges that are waiting.
//!
//! A purge is announced before its walk, so a fill either hears of it or has its file in place by then. A result
//! that is made during the walk may still come of an old source. So once the sources are gone, the purge is
//! announced again for results, and those that have been stored meanwhile are looked at once more.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use super::entry::{Entry, Kind};
use super::selector::{Place, Selector};
use super::{Sites, news};
use crate::nginx::{CacheFile, CacheStore, SharedBytes, process};

/// How coarse the times of a file system may be.
const SLACK: Duration = Duration::from_secs(2);
/// The last close of a deleted file frees its blocks. That may wait for the disk, as under `discard`, which takes
/// many such requests at a time.
const CLOSERS: usize = 16;

#[derive(Default)]
pub struct Tally {
    pub scanned: u64,
    pub purged: u64,
    pub sources: u64,
    pub bytes: u64,
    pub failed: u64,
    /// The first file that failed, and why.
    pub failure: Option<String>,
    /// Why other replicas have not been told.
    pub unspread: Option<String>,
    /// The shared stores that will only be told later.
    pub unreached: Vec<String>,
}

impl Tally {
    fn fail(&mut self, path: &Path, error: &io::Error) {
        self.failed += 1;
        self.failure.get_or_insert_with(|| format!("{} ({error})", path.display()));
    }
}

struct Purge {
    selector: Selector,
    /// Sources that results have led to.
    lessons: BTreeSet<Place>,
    tally: Tally,
    done: Sender<Tally>,
}

/// The way to a worker's walking thread, from any of its threads.
#[derive(Clone)]
pub struct Walks(Sender<Purge>);

thread_local! {
    static WALKS: RefCell<Option<Walks>> = const { RefCell::new(None) };
}

impl Walks {
    /// The first call starts the thread.
    pub fn of_this_worker(sites: &Sites, news: SharedBytes) -> io::Result<Self> {
        WALKS.with_borrow_mut(|walks| {
            let own = walks.take().map_or_else(|| spawn(sites, news).map(Self), Ok)?;
            Ok(walks.insert(own).clone())
        })
    }

    /// If the walk breaks off, the result is closed with nothing in it.
    pub fn start(&self, selector: Selector) -> Receiver<Tally> {
        let (done, result) = bounded(1);
        drop(self.0.send(Purge { selector, lessons: BTreeSet::new(), tally: Tally::default(), done }));
        result
    }
}

fn spawn(sites: &Sites, news: SharedBytes) -> io::Result<Sender<Purge>> {
    let used = sites.caches();
    let caches = CacheStore::all().filter(|cache| used.contains(&None) || used.contains(&Some(cache.id)));
    let (removed, to_close) = bounded::<CacheFile>(CLOSERS);
    for to_close in std::iter::repeat_n(to_close, CLOSERS) {
        process::spawn("cold-purge", move || {
            process::lower_thread_priority();
            to_close.iter().for_each(drop);
        })?;
    }
    let walker = Walker {
        caches: caches.collect(),
        prefixes: sites.prefixes.clone(),
        has_images: sites.fetch_images(),
        news,
        removed,
    };
    let (sender, queue) = unbounded::<Purge>();
    // It keeps the event loop's priority, because it takes the caches' mutexes.
    let work = move || {
        for first in &queue {
            let purges = [first].into_iter().chain(queue.try_iter()).collect();
            drop(catch_unwind(AssertUnwindSafe(|| walker.run(purges))));
        }
    };
    process::spawn("cold-purge", work)?;
    Ok(sender)
}

struct Walker {
    caches: Vec<CacheStore>,
    prefixes: Vec<String>,
    has_images: bool,
    news: SharedBytes,
    removed: Sender<CacheFile>,
}

/// One look at the files.
#[derive(Clone, Copy)]
struct Pass {
    started: SystemTime,
    is_first: bool,
    /// Whether it leaves out what has not changed since `started`.
    only_new: bool,
}

impl Walker {
    fn run(&self, mut purges: Vec<Purge>) {
        let first = Pass { started: SystemTime::now(), is_first: true, only_new: false };
        self.pass(&mut purges, first);
        if purges.iter().any(|purge| !purge.lessons.is_empty()) {
            purges.iter_mut().for_each(|purge| purge.selector.places.append(&mut purge.lessons));
            self.pass(&mut purges, Pass { is_first: false, ..first });
        }
        self.caches.iter().for_each(CacheStore::forget_errors);
        if self.has_images {
            purges.iter_mut().for_each(|purge| purge.selector.only_results = true);
            self.pass(&mut purges, Pass { is_first: false, only_new: true, ..first });
        }
        // A failed send means that the request has ended.
        purges.into_iter().for_each(|purge| drop(purge.done.send(purge.tally)));
    }

    fn pass(&self, purges: &mut [Purge], pass: Pass) {
        purges.iter().for_each(|purge| news::announce(self.news, &purge.selector));
        self.caches.iter().for_each(|cache| self.enter(cache, &cache.directory, purges, pass));
    }

    fn enter(&self, cache: &CacheStore, directory: &Path, purges: &mut [Purge], pass: Pass) {
        let is_wanted = |metadata: &dyn Fn() -> io::Result<fs::Metadata>| {
            !pass.only_new
                || !metadata().and_then(|it| it.modified()).is_ok_and(|time| time + SLACK < pass.started)
        };
        let has_wanted = is_wanted(&|| directory.metadata());
        let visit = |item: DirEntry, purges: &mut [Purge]| {
            let (name, path) = (item.file_name(), item.path());
            // nginx names its levels with one or two digits. Anything else, such as `lost+found`, is not its own.
            if name.len() <= 2 && name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit) {
                self.enter(cache, &path, purges, pass);
            } else if has_wanted && is_wanted(&|| item.metadata()) {
                match CacheFile::open(&path) {
                    Ok(file) => {
                        file.into_iter().for_each(|file| self.judge(cache, &path, file, purges, pass))
                    }
                    Err(error) => fail(purges, &path, &error, pass),
                }
            }
        };
        let listed = fs::read_dir(directory)
            .and_then(|mut items| items.try_for_each(|item| item.map(|it| visit(it, purges))));
        if let Some(error) =
            listed.err().filter(|it| !matches!(it.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
        {
            fail(purges, directory, &error, pass);
        }
    }

    fn judge(&self, cache: &CacheStore, path: &Path, file: CacheFile, purges: &mut [Purge], pass: Pass) {
        let entry = Entry::read(cache.id, file.key(), &self.prefixes);
        // A copy is fresh through its last second.
        let past = pass.started.duration_since(UNIX_EPOCH).map_or(0, |now| now.as_secs() - 1);
        let mut is_removed = false;
        for Purge { selector, lessons, tally, .. } in purges {
            tally.scanned += u64::from(pass.is_first);
            if !selector.matches(&entry) {
                continue;
            }
            if pass.is_first {
                lessons.extend(selector.lessons(&entry));
            }
            let soft = selector.softness(&entry);
            let is_new = pass.is_first || soft.is_none() || !(file.is_softened() || file.expires_by(past));
            is_removed |= soft.is_none();
            let purged = match soft {
                None => file.remove(cache),
                // No result may be made of it again, and it is only fetched when one is.
                Some(_) if entry.kind == Kind::Source => file.expire(past),
                Some(over) => file.soften(past + file.hash() % (over + 1)),
            };
            match purged {
                Ok(()) if is_new => {
                    tally.purged += 1;
                    tally.sources += u64::from(entry.kind == Kind::Source);
                    tally.bytes += file.size();
                }
                Ok(()) => {}
                Err(error) => tally.fail(path, &error),
            }
        }
        if is_removed {
            drop(self.removed.send(file));
        }
    }
}

/// Whether a file that cannot be read matches, nobody knows.
fn fail(purges: &mut [Purge], path: &Path, error: &io::Error, pass: Pass) {
    let is_news = |purge: &&mut Purge| pass.is_first || purge.tally.failed == 0;
    purges.iter_mut().filter(is_news).for_each(|purge| purge.tally.fail(path, error));
}
