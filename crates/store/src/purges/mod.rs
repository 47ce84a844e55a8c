//! The newest purges of all replicas, of which every store and every replica has a copy.
//!
//! A sync gives each side what it lacks, so a purge gets round whichever store or replica was away.
//!
//! No clock decides what a purge covers. An object names the purges of its key that its maker had carried out, and
//! any other purge of that key voids it.

mod copy;

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use self::copy::LocalCopy;
use crate::lease::token;
use crate::object::seal;
use crate::store::{Answer, Objects};
use crate::{Operation, Store};

/// One page of an S3 listing.
const KEPT: usize = 1000;

/// Changes with the log, so that looking for news is one small read.
const VERSION: &str = "purges-version";

/// A store with no log at all has probably lost it, and is not swept again for purges older than this.
const RECENT: Duration = Duration::from_secs(600);

/// Milliseconds since 1970 and a random number, as 32 hexadecimal digits. Later purges sort later.
pub type PurgeId = String;

/// What a replica knew of purges as it began to make a result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// It had carried out this one, and all before it. Empty if there was none.
    pub purged_up_to: PurgeId,
    /// Those of its key that it had carried out.
    pub purges: BTreeSet<PurgeId>,
}

/// A replica's side of the log. `S` says which keys a purge is for.
pub struct PurgeLog<S> {
    copy: LocalCopy<S>,
}

fn time_of(id: &str) -> Option<u64> {
    let is_id = id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    u64::from_str_radix(id.get(..12).filter(|_| is_id)?, 16).ok()
}

fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

impl<S> PurgeLog<S> {
    /// The directory is made when it is first written to. `parse` gets `None` for a purge that is damaged.
    pub fn new(directory: PathBuf, parse: fn(Option<&[u8]>) -> S) -> Self {
        Self { copy: LocalCopy::new(directory, parse) }
    }

    /// Enters a purge of this replica's own. It is not [pending](Self::pending) for as long as the file is open. If
    /// there is no file, only this process knows of it until a store does.
    pub fn add(&self, selector: &[u8]) -> (PurgeId, io::Result<File>) {
        let newest = self.copy.read().last_key_value().and_then(|(id, _)| time_of(id)).unwrap_or(0);
        let id = format!("{:012x}{:.20}", (now().as_millis() as u64).max(newest + 1), token());
        let file = self.copy.enter(&id, &seal(selector));
        (id, file)
    }

    /// The purges that this replica has yet to carry out. If that is all that are kept, it may have missed more.
    pub fn pending(&self) -> (Vec<(PurgeId, Arc<S>)>, bool) {
        let known = self.copy.read();
        let pending = known.iter().filter(|(id, purge)| !purge.is_done && !self.copy.is_in_hand(id));
        let pending: Vec<_> = pending.map(|(id, purge)| (id.clone(), Arc::clone(&purge.selector))).collect();
        let may_have_missed = pending.len() >= KEPT;
        (pending, may_have_missed)
    }

    /// Notes that one has been carried out.
    pub fn finish(&self, id: &str) {
        self.copy.finish(id);
    }

    /// Tries again to record what the disk has refused, and which is kept in memory meanwhile.
    pub fn write_back(&self) -> io::Result<()> {
        self.copy.write_back()
    }

    /// The stamp for a result of the key that `matches`, and a judge of others' stamps. There is no stamp while a purge
    /// of the key is under way here. The judge gives `None` for a purged result, and false for one so old that a purge
    /// of it may have left the log.
    pub fn standing(
        &self,
        matches: &dyn Fn(&S) -> bool,
    ) -> (Option<Stamp>, impl Fn(&Stamp) -> Option<bool> + use<S>) {
        let known = self.copy.read();
        let purges: BTreeSet<PurgeId> =
            known.iter().filter(|(_, purge)| matches(&purge.selector)).map(|(id, _)| id.clone()).collect();
        let done = known.iter().take_while(|(_, purge)| purge.is_done);
        let stamp = Stamp {
            purged_up_to: done.last().map(|(id, _)| id.clone()).unwrap_or_default(),
            purges: purges.clone(),
        };
        let stamp = purges.iter().all(|id| known[id].is_done).then_some(stamp);
        let horizon = known.keys().nth_back(KEPT - 1).cloned().unwrap_or_default();
        (stamp, move |stamp: &Stamp| purges.is_subset(&stamp.purges).then_some(stamp.purged_up_to >= horizon))
    }

    /// Changes when either side does, and a [`Self::sync`] is due. `None` if the store does not answer.
    pub fn version_with(&self, store: &Store) -> Option<u64> {
        let theirs = store.with(Operation::Purge, |objects| objects.get(VERSION))?.unwrap_or_default();
        Some(
            self.copy.read().keys().fold(xxh3_64(&theirs), |hash, id| xxh3_64_with_seed(id.as_bytes(), hash)),
        )
    }

    /// Makes this copy and the store's the same, and gives the purges that the store should be swept for.
    /// `None` if it did not answer.
    pub fn sync(&self, store: &Store) -> Option<Vec<Arc<S>>> {
        let news = store.with(Operation::Purge, |objects| self.exchange(objects));
        let known = self.copy.read();
        known
            .iter()
            .rev()
            .skip(KEPT)
            .filter(|(_, purge)| purge.is_done)
            .for_each(|(id, _)| self.copy.remove(id));
        news
    }

    /// Removes from a store the results whose names have one of these starts. They are void in any case.
    pub fn sweep(store: &Store, starts: &[String]) {
        store.with(Operation::Purge, |objects| objects.remove_under(starts));
    }

    fn exchange(&self, objects: &dyn Objects) -> Answer<Vec<Arc<S>>> {
        let own = self.copy.read();
        let theirs: BTreeSet<PurgeId> =
            objects.purge_ids()?.into_iter().filter(|id| time_of(id).is_some()).collect();
        let all: BTreeSet<&PurgeId> = theirs.iter().chain(own.keys()).collect();
        let kept = || all.iter().rev().take(KEPT).rev().copied();
        // Fetching comes first, since a full store allows only that.
        for id in kept().filter(|id| !own.contains_key(*id)) {
            if let Some(bytes) = objects.get_purge(id)? {
                drop(self.copy.enter(id, &bytes));
            }
        }
        let (mut news, mut has_changed) = (Vec::new(), false);
        for (id, bytes) in
            kept().filter(|id| !theirs.contains(*id)).filter_map(|id| Some((id, self.copy.bytes_of(id)?)))
        {
            objects.put_purge(id, &bytes)?;
            has_changed = true;
            if !theirs.is_empty()
                || time_of(id).is_some_and(|time| Duration::from_millis(time) + RECENT > now())
            {
                news.push(Arc::clone(&own[id].selector));
            }
        }
        if has_changed {
            objects.put(VERSION, token().as_bytes(), u64::MAX)?;
        }
        let old: Vec<PurgeId> =
            all.iter().rev().skip(KEPT).filter(|id| theirs.contains(**id)).map(|&id| id.clone()).collect();
        if !old.is_empty() {
            objects.remove_purges(&old)?;
        }
        Ok(news)
    }
}

#[cfg(test)]
mod tests;
