//! One request's dealings with the stores and the lease.
//!
//! ```text
//! look ─> Found                                  ┌─> Leased ─> the fill ─> publish
//!   ^ ├─> Missing ─> the request gets a slot ─> try
//!   │ └─> Held ─┐                                │ another came first
//!   └───────────┴─ released, or run out ─────────┘
//! ```

use std::cell::{Cell, RefCell};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use coldgate_admission::Millis;
use coldgate_store::{Event, Finding, Lease, Mark, Name, Object, Operation, Outcome, Sight, Stamp};
use coldgate_telemetry::LeaseEvent;
use crossbeam_channel::{Receiver, Sender, TryRecvError};

use super::crew::{self, Listener, Word};
use super::witness::{count_lease, unix_time};
use super::{Rule, herald};
use crate::image::{self, Made, Previous};
use crate::nginx::{Cache, Event as Waker, main_conf, process};
use crate::purge::Entry;

/// A waiter looks for itself this often, in case it has missed the news.
const LOOK_EVERY: Millis = 1000;

/// What a request should do next.
pub enum Step {
    /// Wait, until this time at most, for a store to answer.
    Asking(Millis),
    /// Wait, until this time at most, for another replica.
    Held(Millis),
    /// Serve the response that comes from this socket, out of the store of this name.
    Found(UnixStream, &'static str),
    /// Get a slot.
    Missing,
    /// Give the slot back, and look again.
    Beaten,
    /// Make the result.
    Cleared,
}

/// What is asked about.
struct Subject {
    rule: &'static Rule,
    name: Name,
    /// Locations with caches of their own may differ in who is let in, so they share no object.
    key: String,
    entry: Entry,
}

enum Answer {
    Held(Millis),
    Found(UnixStream, &'static str),
    Missing(Gap),
    Tried(Option<Option<Lease>>),
}

/// What a look that found nothing has learnt.
#[derive(Default)]
struct Gap {
    mark: Option<Mark>,
    stamp: Option<Stamp>,
    expired: Option<Object>,
}

enum Stage {
    Idle,
    Looking(Receiver<Answer>),
    Trying(Receiver<Answer>),
    Held,
}

pub struct Consult {
    subject: Arc<Subject>,
    listener: Listener,
    stage: RefCell<Stage>,
    /// When the present stage has had its time.
    until: Cell<Millis>,
    /// A result that expires no later than this is of no use.
    due: u64,
    gap: RefCell<Gap>,
    lease: Cell<Option<Lease>>,
    has_waited: Cell<bool>,
}

impl Consult {
    /// `due` is the expiry of a copy that is being renewed early. `waker` fires when there is reason to `poll`.
    pub fn new(
        rule: &'static Rule,
        location: &str,
        cache: Cache<'_>,
        due: Option<u64>,
        waker: &Waker,
    ) -> Self {
        let sites = main_conf().expect("a request has a configuration").sites.borrow();
        let entry = sites.entry(cache.key().cache, &cache.key_text());
        let key = format!("{:016x} {}", entry.cache, entry.key);
        let name = Name::new(&Entry::source_path(entry.key.as_bytes(), location), &key);
        Self {
            listener: Listener::new(name.clone(), waker),
            subject: Arc::new(Subject { rule, name, key, entry }),
            stage: Stage::Idle.into(),
            until: 0.into(),
            due: due.unwrap_or(0),
            gap: RefCell::default(),
            lease: None.into(),
            has_waited: false.into(),
        }
    }

    pub fn look(&self) -> Step {
        let (due, has_waited) = (self.due, self.has_waited.get());
        self.listener.heard_release();
        self.ask(Stage::Looking, move |subject, answer| subject.look(due, has_waited, answer))
    }

    /// Call it with a slot, after `Missing`.
    pub fn try_lease(&self) -> Step {
        let (Some(mark), Some(leases)) = (self.gap.borrow_mut().mark.take(), &self.subject.rule.leases)
        else {
            return Step::Cleared;
        };
        self.ask(Stage::Trying, move |subject, answer| {
            answer(Answer::Tried(leases.take(&subject.name, &mark)))
        })
    }

    pub fn poll(&self) -> Step {
        let (stage, until) = (self.stage.replace(Stage::Idle), self.until.get());
        let is_late = process::now() >= until;
        let answer = match &stage {
            Stage::Looking(answers) | Stage::Trying(answers) => answers.try_recv(),
            Stage::Held if !is_late && !self.listener.heard_release() => {
                Ok(Answer::Held(until - process::now()))
            }
            Stage::Held | Stage::Idle => return self.look(),
        };
        match answer {
            Err(TryRecvError::Empty) if !is_late => {
                self.stage.replace(stage);
                Step::Asking(until)
            }
            Err(_) if matches!(stage, Stage::Trying(_)) => Step::Cleared,
            Err(_) => {
                self.subject
                    .rule
                    .tiers
                    .stores()
                    .iter()
                    .for_each(|store| store.tell(Event::Skipped(Operation::Read)));
                self.gap.take();
                Step::Missing
            }
            Ok(answer) => self.heed(answer),
        }
    }

    /// An expired result from a store, which is as good as new if its source is unchanged.
    pub fn previous(&self) -> Option<Previous> {
        Made::from_object(self.gap.borrow_mut().expired.take()?)?.into_previous()
    }

    /// Writes a result to the stores, and then lets the others know. With none, they make their own.
    pub fn publish(&self, made: Option<&Made>) {
        let (mut lease, subject) = (self.lease.take(), Arc::clone(&self.subject));
        lease.iter_mut().for_each(|lease| lease.outcome = Outcome::Unshared);
        let object = self.gap.take().stamp.and_then(|stamp| made?.to_object(&subject.key, stamp));
        object.into_iter().for_each(|object| subject.write(object, usize::MAX, lease.take()));
    }

    /// Gives up the lease, if it still has it.
    pub fn abandon(&self) {
        self.stage.replace(Stage::Idle);
        self.lease.take();
    }

    fn heed(&self, answer: Answer) -> Step {
        match answer {
            // The release has overtaken the answer.
            Answer::Held(_) if self.listener.heard_release() => self.look(),
            Answer::Held(left) => {
                if !self.has_waited.replace(true) {
                    count_lease(LeaseEvent::Waited);
                }
                self.stage.replace(Stage::Held);
                self.until.set(process::now() + left.min(LOOK_EVERY));
                Step::Held(self.until.get())
            }
            Answer::Found(socket, store) => Step::Found(socket, store),
            Answer::Missing(gap) => {
                self.gap.replace(gap);
                Step::Missing
            }
            Answer::Tried(Some(None)) => Step::Beaten,
            Answer::Tried(lease) => {
                if lease.is_some() {
                    count_lease(if self.has_waited.get() {
                        LeaseEvent::TakenOver
                    } else {
                        LeaseEvent::Taken
                    });
                }
                self.lease.set(lease.flatten());
                Step::Cleared
            }
        }
    }

    fn ask(
        &self,
        stage: fn(Receiver<Answer>) -> Stage,
        work: impl FnOnce(&Arc<Subject>, &dyn Fn(Answer)) + Send + 'static,
    ) -> Step {
        let ((sender, answers), subject): ((Sender<_>, _), _) =
            (crossbeam_channel::bounded(1), Arc::clone(&self.subject));
        let (patience, asked) = (self.subject.rule.patience(), std::time::Instant::now());
        crew::read(move || {
            // A backlog is dropped, since its requests have gone on.
            if (asked.elapsed().as_millis() as Millis) < patience {
                work(&subject, &|answer| {
                    let _ = sender.send(answer);
                    crew::say(Word::Answered(subject.name.clone()));
                });
            }
        });
        self.stage.replace(stage(answers));
        self.until.set(process::now() + patience);
        Step::Asking(self.until.get())
    }
}

impl Subject {
    /// The lease is looked at first. Whatever is stored after that changes its mark, and so fails the try.
    fn look(self: &Arc<Self>, due: u64, has_waited: bool, answer: &dyn Fn(Answer)) {
        let sight = self.rule.leases.as_ref().map_or(Sight::Needless, |leases| leases.look(&self.name));
        let (stamp, judge) = herald::log().standing(|selector| selector.matches(&self.entry));
        let is_fresh = |object: &Object| {
            let is_usable = Made::is_readable(object).then(|| judge(&object.stamp))??;
            Some(is_usable && object.expires >= unix_time() && object.expires > due)
        };
        let finding = match sight {
            Sight::Held(_) if has_waited => Finding::Nothing,
            _ => self.rule.tiers.find(&self.name, &self.key, is_fresh),
        };
        let expired = match finding {
            Finding::Fresh(object, tier) => return self.serve(object, tier, answer),
            Finding::Expired(object) => Some(object),
            Finding::Nothing => None,
        };
        answer(match sight {
            Sight::Held(left) => Answer::Held(left.as_millis() as Millis + 1),
            Sight::Free(mark) => Answer::Missing(Gap { mark: Some(mark), stamp: Some(stamp), expired }),
            Sight::Needless => Answer::Missing(Gap { mark: None, stamp: Some(stamp), expired }),
        });
    }

    fn serve(self: &Arc<Self>, object: Object, tier: usize, answer: &dyn Fn(Answer)) {
        let promoted = (tier > 0).then(|| object.clone());
        promoted.into_iter().for_each(|object| self.write(object, tier, None));
        let store = coldgate_telemetry::STORES[self.rule.tiers.stores()[tier].address().kind() as usize];
        let sent = Made::from_object(object)
            .map(|made| image::send(made, unix_time(), |socket| answer(Answer::Found(socket, store))));
        if sent != Some(true) {
            answer(Answer::Missing(Gap::default()));
        }
    }

    fn write(self: &Arc<Self>, object: Object, tiers: usize, mut lease: Option<Lease>) {
        let subject = Arc::clone(self);
        let is_queued = crew::write(object.body.len() + object.key.len(), move || {
            if subject.rule.tiers.write(&subject.name, &object, tiers, unix_time()) {
                lease.iter_mut().for_each(|lease| lease.outcome = Outcome::Stored);
            }
        });
        if !is_queued {
            self.rule
                .tiers
                .stores()
                .iter()
                .take(tiers)
                .for_each(|store| store.tell(Event::Skipped(Operation::Write)));
        }
    }
}
