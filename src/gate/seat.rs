//! All that one request holds at a gate: a ticket, a key that others wait for, and a place in a line.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use coldgate_admission::{
    Arrival, Class, Cursor, Ending, Key, Place, Priority, Sharing, Standing, Ticket, Topic, Verdict,
};
use xxhash_rust::xxh3::xxh3_64;

use super::Rule;
use super::zone::Waiter;
use crate::nginx::{Event, Request, Template, process};

pub struct Seat {
    pub rule: &'static Rule,
    /// Worked out on first use, which a hit never makes.
    class: OnceCell<Class>,
    since: Cell<Cursor>,
    ticket: Cell<Option<Ticket>>,
    /// The key whose followers have yet to hear how this request fared.
    owed: Cell<Option<(Key, Sharing)>>,
    line: RefCell<Option<(Topic, Place, Rc<Waiter>)>>,
    /// The leader that counts this request among its followers.
    leader: Cell<Option<Ticket>>,
}

impl Seat {
    pub fn new(rule: &'static Rule) -> Self {
        Self {
            rule,
            class: OnceCell::new(),
            since: 0.into(),
            ticket: None.into(),
            owed: None.into(),
            line: None.into(),
            leader: None.into(),
        }
    }

    pub fn class(&self, request: Request<'_>) -> Class {
        *self.class.get_or_init(|| {
            let priority = match value(self.rule.priority, request) {
                _ if request.is_background() => Priority::Refresh,
                value if value.trim_ascii().eq_ignore_ascii_case(b"low") => Priority::Low,
                _ => Priority::Live,
            };
            Class { tenant: xxh3_64(self.tenant(request)), priority }
        })
    }

    pub fn tenant<'r>(&self, request: Request<'r>) -> &'r [u8] {
        value(self.rule.tenant, request)
    }

    /// Call it before looking into the cache: fills that end from now on concern this request.
    pub fn start_listening(&self) {
        self.since.set(self.rule.zone.cursor());
    }

    /// Asks for a slot. If the verdict is to queue, `waker` fires when that changes.
    pub fn arrive(&self, request: Request<'_>, claim: Claim, waker: &Event) -> Verdict {
        let arrival @ Arrival { key, sharing, lock, .. } = self.arrival(request, claim);
        let verdict = self.rule.zone.with(|gate| gate.arrive(&arrival));
        match verdict {
            Verdict::Follow | Verdict::LookAgain => return verdict,
            Verdict::Go(ticket) | Verdict::Queue(ticket) => self.ticket.set(Some(ticket)),
            Verdict::Refuse(_) => {}
        }
        // Others may be waiting in nginx's lock even for a request that the gate does not let lead.
        self.owed.set((sharing == Sharing::Leads || lock.is_some()).then_some((key, sharing)));
        if let Verdict::Queue(ticket) = verdict {
            self.join(Topic::Turn(ticket), waker);
        }
        verdict
    }

    /// Asks to lead a key, for work that needs no slot, or that another seat's covers.
    pub fn lead(&self, request: Request<'_>, key: Key, lock: Option<u64>) -> Verdict {
        let arrival = self.arrival(request, Claim { key, sharing: Sharing::Leads, lock, may_wait: true });
        let verdict = self.rule.zone.with(|gate| gate.lead(&arrival));
        if let Verdict::Go(ticket) = verdict {
            self.ticket.set(Some(ticket));
            self.owed.set(Some((key, Sharing::Leads)));
        }
        verdict
    }

    /// Asks for a slot for the key that it leads. If the verdict is to queue, `waker` fires when that changes.
    pub fn ask_for_slot(&self, request: Request<'_>, claim: Claim, waker: &Event) -> Verdict {
        let (ticket, arrival) = (self.ticket.get().expect("it leads a key"), self.arrival(request, claim));
        // Turns that it has been given before are no news.
        self.start_listening();
        let verdict = self.rule.zone.with(|gate| gate.advance(ticket, &arrival));
        if let Verdict::Queue(ticket) = verdict {
            self.join(Topic::Turn(ticket), waker);
        }
        verdict
    }

    /// It goes on leading its key.
    pub fn give_back_slot(&self) {
        self.ticket.get().into_iter().for_each(|ticket| self.rule.zone.with(|gate| gate.step_back(ticket)));
    }

    fn arrival(&self, request: Request<'_>, Claim { key, sharing, lock, may_wait }: Claim) -> Arrival {
        let (class, since, owner) = (self.class(request), self.since.get(), process::id());
        Arrival { key, sharing, class, since, owner, lock, may_wait }
    }

    /// Waits for the fill of `key`: `waker` fires when it ends. False if its answers are not being shared.
    pub fn follow(&self, request: Request<'_>, key: Key, waker: &Event) -> bool {
        let class = self.class(request);
        let is_shared = self.rule.zone.with(|gate| {
            self.leader.set(gate.follow(key, class));
            gate.in_flight(key) || !gate.is_unshared(key)
        });
        if is_shared {
            self.join(Topic::Fill(key), waker);
        }
        is_shared
    }

    /// How the fill that it follows ended, if it has.
    pub fn take_news(&self) -> Option<Ending> {
        self.rule.zone.deliver();
        self.line.borrow().as_ref()?.2.news.take()
    }

    /// Whether `key`, which it follows, still has a leader. A new one learns of this follower here.
    pub fn is_in_flight(&self, request: Request<'_>, key: Key) -> bool {
        let class = self.class(request);
        self.rule.zone.with(|gate| {
            self.leader.get().into_iter().for_each(|leader| gate.unfollow(leader));
            self.leader.set(gate.follow(key, class));
        });
        self.leader.get().is_some()
    }

    /// Those who wait for its fill.
    pub fn followers(&self) -> Followers {
        Followers { rule: self.rule, leader: self.ticket.get() }
    }

    /// Whether the fill of `key` has outlasted `proxy_cache_lock_age`, and nobody has noted that before.
    pub fn note_aged_lock(&self, key: Key) -> bool {
        self.rule.zone.with(|gate| gate.note_aged_lock(key))
    }

    pub fn has_long_queue(&self) -> bool {
        self.rule.zone.with(|gate| gate.has_long_queue())
    }

    pub fn would_refresh(&self, key: Key) -> bool {
        self.rule.zone.with(|gate| gate.would_refresh(key))
    }

    pub fn standing(&self) -> Standing {
        self.ticket.get().map_or(Standing::Void, |ticket| self.rule.zone.with(|gate| gate.standing(ticket)))
    }

    /// Leaves its line. If it was called to take over an abandoned fill and never heard, the next one is.
    pub fn stop_waiting(&self) {
        let Some((topic, place, waiter)) = self.line.take() else { return };
        if let Some(leader) = self.leader.take() {
            self.rule.zone.with(|gate| gate.unfollow(leader));
        }
        let mut lines = self.rule.zone.lines.borrow_mut();
        lines.leave(place);
        if let (Topic::Fill(key), news @ Some(Ending::Abandoned)) = (topic, waiter.news.get())
            && let Some(next) = lines.call_next(key)
        {
            next.tell(news);
        }
    }

    /// Tells its followers how it fared, and keeps its slot. nginx's lock must be free by now.
    pub fn settle(&self, ending: Ending) {
        if let Some((key, sharing)) = self.owed.take() {
            // What a request on its own meets with says nothing of what others would.
            let ending = if sharing == Sharing::Leads || ending == Ending::Stored {
                ending
            } else {
                Ending::Abandoned
            };
            self.rule.zone.with(|gate| gate.settle(key, self.ticket.get(), ending));
        }
    }

    /// Gives back everything. Only the first call does anything.
    pub fn leave(&self, ending: Ending) {
        self.stop_waiting();
        self.settle(ending);
        if let Some(ticket) = self.ticket.take() {
            self.rule.zone.with(|gate| gate.leave(ticket));
        }
    }

    fn join(&self, topic: Topic, waker: &Event) {
        let waiter = Rc::new(Waiter { news: None.into(), waker: waker.clone() });
        let place = self.rule.zone.lines.borrow_mut().join(topic, self.since.get(), Rc::clone(&waiter));
        self.line.replace(Some((topic, place, waiter)));
    }
}

fn value(template: Option<Template>, request: Request<'_>) -> &[u8] {
    template.map_or(&[], |template| template.evaluate(request))
}

/// The backstop for a panic: the request's pool is the last thing to go.
impl Drop for Seat {
    fn drop(&mut self) {
        self.leave(Ending::Abandoned);
    }
}

/// The part of an [`Arrival`] that the cache lookup decides.
pub struct Claim {
    pub key: Key,
    pub sharing: Sharing,
    pub lock: Option<u64>,
    pub may_wait: bool,
}

/// Those who wait for a seat's fill, in any worker.
#[derive(Clone, Copy)]
pub struct Followers {
    rule: &'static Rule,
    leader: Option<Ticket>,
}

impl Followers {
    pub fn any(self) -> bool {
        self.leader.is_some_and(|leader| self.rule.zone.with(|gate| gate.is_followed(leader)))
    }

    /// Whether any of them waits, or the client of `leader`.
    pub fn or_client_of(self, leader: Request<'_>) -> bool {
        !(leader.is_background() || leader.client_hung_up()) || self.any()
    }
}
