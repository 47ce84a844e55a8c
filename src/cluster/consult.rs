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
use coldgate_store::{Event, Kind, Lease, Operation, Outcome};
use coldgate_telemetry::LeaseEvent;
use crossbeam_channel::{Receiver, TryRecvError};

use super::Rule;
use super::crew::Listener;
use super::errand::{Answer, Errand, Gap, Subject};
use super::witness::count_lease;
use crate::image::{Made, Previous};
use crate::nginx::{Cache, Event as Waker, process};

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
    /// The answer to go by if S3's does not come in time.
    so_far: Cell<Option<Answer>>,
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
        let subject = Arc::new(Subject::new(rule, location, cache));
        Self {
            listener: Listener::new(subject.name.clone(), waker),
            subject,
            so_far: None.into(),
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
        self.so_far.take();
        self.ask(Stage::Looking, move |errand| errand.look(due, has_waited))
    }

    /// Call it with a slot, after `Missing`.
    pub fn try_lease(&self) -> Step {
        let mark = self.gap.borrow_mut().mark.take();
        mark.map_or(Step::Cleared, |mark| self.ask(Stage::Trying, move |errand| errand.try_lease(&mark)))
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
                let (tiers, so_far) = (&self.subject.rule.tiers, self.so_far.take());
                let unheard = if so_far.is_some() { tiers.of(Kind::S3).start } else { 0 };
                tiers.stores()[unheard..]
                    .iter()
                    .for_each(|store| store.tell(Event::Skipped(Operation::Read)));
                self.heed(so_far.unwrap_or(Answer::Missing(Gap::default())))
            }
            Ok(Answer::SoFar(answer)) => {
                self.so_far.set(Some(*answer));
                self.stage.replace(stage);
                self.poll()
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
        if let Some(object) = object {
            subject.publish(object, lease);
        }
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
            Answer::SoFar(answer) => self.heed(*answer),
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

    fn ask(&self, stage: fn(Receiver<Answer>) -> Stage, work: impl FnOnce(Errand) + Send + 'static) -> Step {
        let patience = self.subject.rule.patience();
        self.stage.replace(stage(Errand::start(&self.subject, patience, work)));
        self.until.set(process::now() + patience);
        Step::Asking(self.until.get())
    }
}
