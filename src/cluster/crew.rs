//! The threads that talk to the stores, and how they get word to the event loop.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use coldgate_store::{Kind, Leases, Name};
use crossbeam_channel::{Receiver, Sender};

use crate::nginx::log::{self, Level};
use crate::nginx::{Event, process, wakeup};
use crate::purge::Tally;

/// They mostly wait. S3 has readers of its own, so that it cannot hold up Valkey: at 30 ms they do 500 lookups a second.
const FOR_VALKEY: usize = 8;
const FOR_S3: usize = 16;
const WRITERS: usize = 8;

/// Results that wait to be written may take this much. More are left out of the stores.
const MAX_UNWRITTEN_BYTES: usize = 64 << 20;

type Task = Box<dyn FnOnce() + Send>;

/// What a thread has for the event loop.
pub enum Word {
    /// A task for this result has its answer.
    Answered(Name),
    /// Its lease is free.
    Released(Name),
    /// Another replica's purge has been carried out.
    Purged(Tally),
    Log(Level, String),
}

struct Crew {
    /// By [`Kind`].
    hurried: [Sender<Task>; 2],
    writes: Sender<Task>,
    unwritten: AtomicUsize,
    words: (Sender<Word>, Receiver<Word>),
}

static CREW: OnceLock<Crew> = OnceLock::new();

thread_local! {
    static LISTENERS: RefCell<BTreeMap<Name, Vec<Rc<Ear>>>> = const { RefCell::new(BTreeMap::new()) };
}

/// The threads keep the event loop's priority: they do little, and clients wait for them.
pub fn start<'l>(leases: impl Iterator<Item = &'l Arc<Leases>>) -> io::Result<()> {
    let hire = |name, count| {
        let (queue, tasks) = crossbeam_channel::unbounded::<Task>();
        let work = move || tasks.iter().for_each(|task| drop(catch_unwind(AssertUnwindSafe(task))));
        (0..count).try_for_each(|_| process::spawn(name, work.clone())).map(|()| queue)
    };
    let (hurried, writes) =
        ([hire("cold-valkey", FOR_VALKEY)?, hire("cold-s3", FOR_S3)?], hire("cold-write", WRITERS)?);
    CREW.get_or_init(|| Crew { hurried, writes, unwritten: 0.into(), words: crossbeam_channel::unbounded() });
    wakeup::listen_within(deliver)?;
    for leases in leases {
        let (keeper, listener) = (Arc::clone(leases), Arc::clone(leases));
        process::spawn("cold-lease", move || keeper.keep())?;
        process::spawn("cold-listen", move || listener.listen(|name| say(Word::Released(name))))?;
    }
    Ok(())
}

/// For work that a client waits for.
pub fn hurry(kind: Kind, task: impl FnOnce() + Send + 'static) {
    CREW.get().map(|crew| crew.hurried[kind as usize].send(Box::new(task)));
}

/// Whether a write would have to wait for more than one other.
pub fn is_behind() -> bool {
    CREW.get().is_some_and(|crew| crew.writes.len() >= WRITERS)
}

/// For work that holds `bytes` until it is done. False if it is dropped, because too much is waiting.
pub fn write(bytes: usize, task: impl FnOnce() + Send + 'static) -> bool {
    let add = |unwritten| (unwritten < MAX_UNWRITTEN_BYTES).then_some(unwritten + bytes);
    let Some(crew) = CREW.get().filter(|crew| crew.unwritten.fetch_update(SeqCst, SeqCst, add).is_ok())
    else {
        return false;
    };
    let counted = move || {
        drop(catch_unwind(AssertUnwindSafe(task)));
        crew.unwritten.fetch_sub(bytes, SeqCst);
    };
    crew.writes.send(Box::new(counted)).is_ok()
}

/// Blocks, which only an exiting worker may. False if there is no crew.
pub fn finish_writing(deadline: Instant) -> bool {
    let Some(crew) = CREW.get() else { return false };
    while crew.unwritten.load(SeqCst) > 0 && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(2));
    }
    true
}

/// Any thread may.
pub fn say(word: Word) {
    CREW.get().map(|crew| crew.words.0.send(word));
    wakeup::write_within();
}

fn deliver() {
    for word in CREW.get().into_iter().flat_map(|crew| crew.words.1.try_iter()) {
        match word {
            Word::Answered(name) => wake(&name, false),
            Word::Released(name) => wake(&name, true),
            Word::Purged(Tally { purged, failure, .. }) => {
                crate::service::note_purge(purged);
                let (level, rest) = failure.map_or((Level::Notice, String::new()), |file| {
                    (Level::Error, format!(", but not {file}"))
                });
                log::write(
                    level,
                    format_args!("cold_purge: purged {purged} entries for another replica{rest}"),
                );
            }
            Word::Log(level, message) => log::write(level, message),
        }
    }
}

fn wake(name: &Name, is_released: bool) {
    LISTENERS.with_borrow(|listeners| {
        for ear in listeners.get(name).into_iter().flatten() {
            ear.is_released.set(ear.is_released.get() || is_released);
            ear.waker.post();
        }
    });
}

struct Ear {
    waker: Event,
    is_released: Cell<bool>,
}

/// Fires its waker at each word about one result.
pub struct Listener(Name, Rc<Ear>);

impl Listener {
    pub fn new(name: Name, waker: &Event) -> Self {
        let ear = Rc::new(Ear { waker: waker.clone(), is_released: false.into() });
        LISTENERS
            .with_borrow_mut(|listeners| listeners.entry(name.clone()).or_default().push(Rc::clone(&ear)));
        Self(name, ear)
    }

    /// Whether the lease has been released since the last call.
    pub fn heard_release(&self) -> bool {
        self.1.is_released.take()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        LISTENERS.with_borrow_mut(|listeners| {
            let ears = listeners.entry(self.0.clone()).or_default();
            ears.retain(|ear| !Rc::ptr_eq(ear, &self.1));
            if ears.is_empty() {
                listeners.remove(&self.0);
            }
        });
    }
}
