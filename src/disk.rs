//! Serving on when the cache cannot be written.
//!
//! nginx cuts off a response whose file it cannot write. So once that has happened in a directory, each answer is
//! only stored there if a trial finds room for it.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use coldgate_admission::disks::Disks;
use xxhash_rust::xxh3::xxh3_64;

use crate::nginx::log::{self, Level};
use crate::nginx::{Cache, Exchange, SharedZone, main_conf, process, volume};

/// Room is left for the answers that other workers are writing: this share of the disk, up to `MOST_SPARE`.
const SPARE_SHARE: u64 = 16;
const MOST_SPARE: u64 = 64 << 20;
/// What nginx puts before a body, and a small one.
const LEAST_FILE: u64 = 8192;

fn zone() -> &'static SharedZone {
    &main_conf().expect("a worker has a configuration").common().disks
}

/// The zone's counter says whether there is any need to look.
fn with<T>(work: impl FnOnce(&mut Disks<'_>) -> T) -> T {
    zone().bytes().lock(|bytes| {
        let disks = &mut Disks::new(bytes);
        let result = work(disks);
        zone().counter().store((!disks.are_sound()).into(), Relaxed);
        result
    })
}

fn are_sound() -> bool {
    zone().counter().load(Relaxed) == 0
}

fn id(directory: &Path) -> u64 {
    xxh3_64(directory.as_os_str().as_bytes())
}

fn directories(cache: Cache<'_>) -> impl Iterator<Item = PathBuf> {
    [cache.store().directory].into_iter().chain(cache.temp_directory().map(Into::into))
}

/// Notes how the writing of an answer went, once its upstream has ended. True if it failed.
pub fn heed_end(exchange: &Exchange) -> bool {
    let Some(cache) = exchange.cache().filter(|_| exchange.has_failed_to_store()) else { return false };
    let bytes = exchange.answer().and_then(|answer| answer.length).unwrap_or(2 * exchange.stored_len());
    for directory in directories(cache) {
        if with(|disks| disks.fail(id(&directory), bytes, process::now())) {
            let what = "answers are served unstored until there is room for them";
            log::write(
                Level::Error,
                format_args!("coldgate: a cache write has failed in {directory:?}: {what}"),
            );
        }
    }
    true
}

/// Whether an answer of that length can be expected to get into the cache.
pub fn has_room(cache: Cache<'_>, length: Option<u64>) -> bool {
    are_sound()
        || directories(cache).all(|directory| {
            let usual = with(|disks| disks.suspects(id(&directory)));
            usual.is_none_or(|usual| try_out(&directory, Some(length.unwrap_or(usual))))
        })
}

/// Tries each suspect directory, so that it is found to work again even if no request comes.
pub fn look_again() {
    if are_sound() {
        return;
    }
    let used: Vec<&Path> = volume::directories().collect();
    with(|disks| disks.retain(|known| used.iter().any(|directory| id(directory) == known)));
    for directory in
        used.into_iter().filter(|directory| with(|disks| disks.suspects(id(directory)).is_some()))
    {
        try_out(directory, None);
    }
}

/// Whether some cache takes nothing at all.
pub fn is_unwritable() -> bool {
    !are_sound() && with(|disks| disks.any_is_full())
}

/// Writes the last byte of a file that long, which meets quotas and limits too, and costs one block.
fn try_out(directory: &Path, length: Option<u64>) -> bool {
    let (path, bytes) =
        (directory.join(format!("trial.{}", process::id())), length.unwrap_or(0).saturating_add(LEAST_FILE));
    let trial = File::create(&path).and_then(|file| {
        fs::remove_file(&path)?;
        let (free, size) = volume::room(&file)?;
        // A file system that states no size, as ramfs, has no limit to state.
        let fits = size == 0 || free.saturating_sub((size / SPARE_SHARE).min(MOST_SPARE)) >= bytes;
        Ok(fits && file.write_all_at(&[0], bytes).is_ok())
    });
    let has_room = trial.unwrap_or(false);
    if with(|disks| disks.note_trial(id(directory), has_room, length.is_none(), process::now())) {
        log::write(Level::Warn, format_args!("coldgate: {directory:?} can be written again"));
    }
    has_room
}
