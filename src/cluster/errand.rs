//! What the crew's threads do for one result: look for it, try its lease, and write it.

use std::ops::Range;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use coldgate_admission::Millis;
use coldgate_store::{Event, Finding, Kind, Lease, Mark, Name, Object, Operation, Outcome, Sight, Stamp};
use coldgate_telemetry::STORES;
use crossbeam_channel::{Receiver, Sender};

use super::crew::{self, Word};
use super::witness::unix_time;
use super::{Rule, herald};
use crate::image::{self, Made};
use crate::nginx::{Cache, main_conf};
use crate::purge::Entry;

/// A result, in one location.
pub struct Subject {
    pub rule: &'static Rule,
    pub name: Name,
    /// Locations with caches of their own may differ in who is let in, so they share no object.
    pub key: String,
    entry: Entry,
}

pub enum Answer {
    /// For this long, unless it is renewed.
    Held(Millis),
    Found(UnixStream, &'static str),
    Missing(Gap),
    /// What holds unless S3 has the result. Another answer follows.
    SoFar(Box<Answer>),
    /// As [`Leases::take`](coldgate_store::Leases::take) gives it.
    Tried(Option<Option<Lease>>),
}

/// What a look that found nothing has learnt.
#[derive(Default)]
pub struct Gap {
    pub mark: Option<Mark>,
    pub stamp: Option<Stamp>,
    pub expired: Option<Object>,
}

/// One question to the stores.
pub struct Errand {
    subject: Arc<Subject>,
    answers: Sender<Answer>,
    /// Its request goes on without it then.
    deadline: Instant,
}

impl Subject {
    pub fn new(rule: &'static Rule, location: &str, cache: Cache<'_>) -> Self {
        let sites = main_conf().expect("a request has a configuration").sites.borrow();
        let entry = sites.entry(cache.key().cache, &cache.key_text());
        let key = format!("{:016x} {}", entry.cache, entry.key);
        Self { rule, name: Name::new(&Entry::source_path(entry.key.as_bytes(), location), &key), key, entry }
    }

    /// Writes to every tier, and then releases the lease. But nobody is kept waiting for a backlog.
    pub fn publish(self: Arc<Self>, object: Object, lease: Option<Lease>) {
        let tiers = &self.rule.tiers;
        if crew::is_behind() {
            self.write_later(object.clone(), tiers.of(Kind::S3), None);
            crew::hurry(Kind::Valkey, move || self.write(&object, tiers.of(Kind::Valkey), lease));
        } else {
            self.write_later(object, 0..tiers.stores().len(), lease);
        }
    }

    fn write_later(self: &Arc<Self>, object: Object, tiers: Range<usize>, lease: Option<Lease>) {
        let (subject, stores) = (Arc::clone(self), &self.rule.tiers.stores()[tiers.clone()]);
        let bytes = object.body.len() + object.key.len();
        if !stores.is_empty() && !crew::write(bytes, move || subject.write(&object, tiers, lease)) {
            stores.iter().for_each(|store| store.tell(Event::Skipped(Operation::Write)));
        }
    }

    fn write(&self, object: &Object, tiers: Range<usize>, mut lease: Option<Lease>) {
        if self.rule.tiers.write(&self.name, object, tiers, unix_time()) {
            lease.iter_mut().for_each(|lease| lease.outcome = Outcome::Stored);
        }
    }
}

impl Errand {
    /// Dropping the result drops the answers in it, and with a socket among them frees the thread that writes to it.
    pub fn start(
        subject: &Arc<Subject>,
        patience: Millis,
        work: impl FnOnce(Self) + Send + 'static,
    ) -> Receiver<Answer> {
        let ((answers, result), deadline) =
            (crossbeam_channel::unbounded(), Instant::now() + Duration::from_millis(patience));
        Self { subject: Arc::clone(subject), answers, deadline }.go_on(Kind::Valkey, work);
        result
    }

    pub fn try_lease(self, mark: &Mark) {
        let Subject { rule, name, .. } = &*self.subject;
        self.answer(Answer::Tried(rule.leases.as_ref().and_then(|leases| leases.take(name, mark))));
    }

    /// Looks for a result that expires after `due`. The lease is looked at first: whatever is stored after that
    /// changes its mark, and so fails the try.
    pub fn look(self, due: u64, has_waited: bool) {
        let Subject { rule, name, entry, .. } = &*self.subject;
        let sight = rule.leases.as_ref().map_or(Sight::Needless, |leases| leases.look(name));
        let (stamp, judge) = herald::log().standing(&|selector| selector.matches(entry));
        let is_fresh = move |object: &Object| {
            let is_usable = Made::is_readable(object).then(|| judge(&object.stamp))??;
            Some(is_usable && object.expires >= unix_time() && object.expires > due)
        };
        let is_pointless = has_waited && matches!(sight, Sight::Held(_));
        // What is made during a purge would be void, so nobody should wait for it.
        let absent = move |expired| match &sight {
            Sight::Held(left) => Answer::Held(left.as_millis() as Millis + 1),
            Sight::Free(mark) if stamp.is_some() => {
                Answer::Missing(Gap { mark: Some(mark.clone()), stamp: stamp.clone(), expired })
            }
            _ => Answer::Missing(Gap { mark: None, stamp: stamp.clone(), expired }),
        };
        if is_pointless {
            return self.answer(absent(None));
        }
        let Some(expired) = self.search(Kind::Valkey, &is_fresh) else { return };
        if rule.tiers.of(Kind::S3).is_empty() {
            return self.answer(absent(expired));
        }
        self.answer(Answer::SoFar(absent(None).into()));
        self.go_on(Kind::S3, move |errand| {
            errand
                .search(Kind::S3, &is_fresh)
                .into_iter()
                .for_each(|older| errand.answer(absent(expired.clone().or(older))));
        });
    }

    /// Serves a fresh result. Failing that, it gives any expired one.
    fn search(&self, kind: Kind, is_fresh: &dyn Fn(&Object) -> Option<bool>) -> Option<Option<Object>> {
        let Subject { rule, name, key, .. } = &*self.subject;
        match rule.tiers.find(name, key, rule.tiers.of(kind), is_fresh) {
            Finding::Fresh(object, tier) => {
                if tier > 0 {
                    self.subject.write_later(object.clone(), 0..tier, None);
                }
                let hand_over = |socket| self.answer(Answer::Found(socket, STORES[kind as usize]));
                let is_sent =
                    Made::from_object(object).is_some_and(|made| image::send(made, unix_time(), hand_over));
                (!is_sent).then_some(None)
            }
            Finding::Expired(object) => Some(Some(object)),
            Finding::Nothing => Some(None),
        }
    }

    /// A backlog is dropped, since its requests have gone on.
    fn go_on(self, kind: Kind, work: impl FnOnce(Self) + Send + 'static) {
        crew::hurry(kind, move || {
            if Instant::now() < self.deadline {
                work(self);
            }
        });
    }

    fn answer(&self, answer: Answer) {
        let _ = self.answers.send(answer);
        crew::say(Word::Answered(self.subject.name.clone()));
    }
}
