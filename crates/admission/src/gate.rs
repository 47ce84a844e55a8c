//! The gate's decisions.

use std::collections::BTreeMap;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use bytemuck::{Pod, Zeroable};

use crate::arena::Arena;
use crate::notices::Notices;
use crate::pace::Pace;
use crate::table::Table;
use crate::{
    Arrival, Class, Cursor, Ending, Key, Limits, Load, Millis, Notice, Orphan, Priority, Refusal, Sharing,
    Standing, Ticket, Verdict,
};

/// An upper bound on the bytes that do not depend on the capacity.
const FIXED_BYTES: usize = 512;
/// An entry, an account, their links, a mark and the notices.
const BYTES_PER_ENTRY: usize = 296;
const NOTICES_PER_ENTRY: usize = 2;
/// How long after an unshared answer, beyond the time that it took, requests for its key do not wait for
/// each other. Short, because a key that has become cacheable is not coalesced meanwhile.
const UNSHARED_FOR: Millis = 2000;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Head {
    /// Zero in a new block, and while a process is at work in it.
    consistent: u64,
    limits: Limits,
    pace: Pace,
}

/// A key whose last answer could not be shared.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Mark {
    key: Key,
    until: Millis,
}

/// Slots, a fair queue and the keys in flight.
pub struct Gate<'a> {
    head: &'a mut Head,
    table: Table<'a>,
    /// One to a bucket: a mark that is pushed out costs its key one more round of waiting.
    marks: &'a mut [Mark],
    notices: Notices<'a>,
    now: Millis,
}

impl Gate<'_> {
    /// How many slots and queue places together fit into `bytes`.
    pub fn capacity(bytes: usize) -> usize {
        bytes.saturating_sub(FIXED_BYTES) / BYTES_PER_ENTRY
    }

    /// Runs `work` on the gate in `memory`, which is 8-aligned, holds at least one entry and starts as zeroes.
    /// If an earlier call never returned, what it left half done is mended first.
    pub fn with<T>(memory: &mut [u8], now: Millis, work: impl FnOnce(&mut Gate<'_>) -> T) -> T {
        let capacity = Self::capacity(memory.len());
        let arena = &mut Arena(memory);
        let mut gate = Gate {
            head: arena.value(),
            table: Table::new(arena, capacity),
            marks: arena.array(capacity),
            notices: Notices::new(arena, capacity * NOTICES_PER_ENTRY),
            now,
        };
        let consistent = std::mem::take(&mut gate.head.consistent) != 0;
        compiler_fence(SeqCst);
        if !consistent {
            gate.table.rebuild();
            gate.hand_out_slots();
        }
        let result = work(&mut gate);
        compiler_fence(SeqCst);
        gate.head.consistent = 1;
        result
    }

    /// Changes the limits. Requests that are over the new ones run to their end.
    pub fn set_limits(&mut self, limits: Limits) {
        self.head.limits = Limits { slots: limits.slots.min(self.table.len() as u32), ..limits };
        self.hand_out_slots();
    }

    /// Decides on a request that the cache did not answer.
    pub fn arrive(&mut self, arrival: &Arrival) -> Verdict {
        let refresh = arrival.class.priority == Priority::Refresh;
        if refresh && !self.would_refresh(arrival.key) {
            return Verdict::Refuse(Refusal::NotNow);
        }
        let shares = arrival.sharing != Sharing::Alone && (refresh || !self.is_unshared(arrival.key));
        if shares && let Some(verdict) = self.spare_fetch(arrival) {
            return verdict;
        }

        let has_slot = self.table.working() < self.head.limits.slots;
        if !has_slot && let Err(refusal) = self.make_room(arrival) {
            return Verdict::Refuse(refusal);
        }
        let Some(index) = self.table.add(arrival, shares && arrival.sharing == Sharing::Leads) else {
            return Verdict::Refuse(Refusal::ZoneFull);
        };
        if has_slot {
            self.table.start(index, self.now);
            Verdict::Go(self.table.ticket(index))
        } else {
            Verdict::Queue(self.table.ticket(index))
        }
    }

    /// Decides on a fetch that runs within another ticket's slot, and so only needs its key. If that is
    /// refused, it may fetch all the same, but nobody can wait for it.
    pub fn lead(&mut self, arrival: &Arrival) -> Verdict {
        if self.is_unshared(arrival.key) {
            return Verdict::Refuse(Refusal::NotNow);
        }
        self.spare_fetch(arrival).unwrap_or_else(|| match self.table.add_key(arrival) {
            Some(index) => Verdict::Go(self.table.ticket(index)),
            None => Verdict::Refuse(Refusal::ZoneFull),
        })
    }

    /// Decides on a request that has [led](Self::lead) its key so far, and now needs a slot. It keeps its ticket.
    pub fn advance(&mut self, ticket: Ticket, arrival: &Arrival) -> Verdict {
        let Some(index) = self.table.find(ticket) else { return Verdict::Refuse(Refusal::Displaced) };
        // A follower may have raised it.
        let arrival = Arrival { class: self.table.entry(index).class(), ..*arrival };
        if arrival.class.priority == Priority::Refresh && !self.has_slot_for_refresh() {
            Verdict::Refuse(Refusal::NotNow)
        } else if self.table.working() < self.head.limits.slots {
            self.table.start(index, self.now);
            Verdict::Go(ticket)
        } else if let Err(refusal) = self.make_room(&arrival) {
            Verdict::Refuse(refusal)
        } else {
            self.table.queue(index);
            Verdict::Queue(ticket)
        }
    }

    /// Gives back a slot or a queue place that was not used, and goes on leading the key.
    pub fn step_back(&mut self, ticket: Ticket) {
        self.table.find(ticket).into_iter().for_each(|index| self.table.keep_only_key(index));
        self.hand_out_slots();
    }

    /// The verdict, if another request's fetch serves this one too.
    fn spare_fetch(&self, arrival: &Arrival) -> Option<Verdict> {
        if self.in_flight(arrival.key) {
            Some(Verdict::Follow)
        } else {
            self.stored_since(arrival.key, arrival.since).then_some(Verdict::LookAgain)
        }
    }

    /// Whether a refresh of `key` would get a slot. Refreshes hold half the slots at most, so that a wave of
    /// expiry leaves room for the clients that have no copy to be served.
    pub fn would_refresh(&self, key: Key) -> bool {
        self.has_slot_for_refresh() && !self.in_flight(key)
    }

    fn has_slot_for_refresh(&self) -> bool {
        let slots = self.head.limits.slots;
        self.table.working() < slots && self.table.refreshing() < slots.div_ceil(2)
    }

    /// Tells the gate that a request of `class` waits for `key`. A fill that has no slot yet moves to that
    /// class if it is served sooner there. The result is the leader's ticket, for [`Self::unfollow`].
    pub fn follow(&mut self, key: Key, class: Class) -> Option<Ticket> {
        let index = self.table.leader(key)?;
        self.table.count_followers(index, 1);
        if self.table.entry(index).standing() != Standing::Working
            && self.table.shares.is_better(class, self.table.entry(index).class())
        {
            self.table.reclass(index, class);
        }
        Some(self.table.ticket(index))
    }

    /// Tells the gate that a request no longer waits for `leader`.
    pub fn unfollow(&mut self, leader: Ticket) {
        if let Some(index) = self.table.find(leader) {
            self.table.count_followers(index, -1);
        }
    }

    /// Whether any request is known to wait for `leader`.
    pub fn is_followed(&self, leader: Ticket) -> bool {
        self.table.find(leader).is_some_and(|index| self.table.entry(index).followers > 0)
    }

    /// Whether the leader of `key` has outlasted its cache lock. Only the first call for a leader says so.
    pub fn note_aged_lock(&mut self, key: Key) -> bool {
        self.table.leader(key).is_some_and(|index| self.table.note_aged_lock(index, self.now))
    }

    /// How much it holds.
    pub fn load(&self) -> Load {
        Load {
            limits: self.head.limits,
            working: self.table.working(),
            refreshing: self.table.refreshing(),
            queued: self.table.shares.waiting(),
            keys: self.table.keys(),
        }
    }

    /// Whether a whole round of the slots is queued, or half of all that may be.
    pub fn has_long_queue(&self) -> bool {
        let Limits { slots, queue, .. } = self.head.limits;
        self.table.shares.waiting() >= slots.min(queue / 2).max(1)
    }

    /// Whether a request that leads `key` is at work or queued.
    pub fn in_flight(&self, key: Key) -> bool {
        self.table.leader(key).is_some()
    }

    /// Whether the last answer for `key` could not be shared, so that waiting for the next is pointless.
    pub fn is_unshared(&self, key: Key) -> bool {
        let mark = self.marks[key.bucket(self.marks.len())];
        mark.key == key && self.now < mark.until
    }

    /// What a ticket is worth now.
    pub fn standing(&self, ticket: Ticket) -> Standing {
        self.table.find(ticket).map_or(Standing::Void, |index| self.table.entry(index).standing())
    }

    /// Tells the followers of `key` how a request for it fared. The caller has given up its cache lock, and
    /// keeps its slot.
    pub fn settle(&mut self, key: Key, ticket: Option<Ticket>, mut ending: Ending) {
        let mut took = 0;
        if let Some(index) = ticket.and_then(|ticket| self.table.find(ticket)) {
            let entry = self.table.entry(index);
            if entry.standing() == Standing::Working {
                took = self.now.saturating_sub(entry.started);
            }
            if let Ending::Refused(priority) = &mut ending {
                *priority = entry.class().priority;
            }
            self.table.unkey(index);
        }
        // If another request leads the key by now, the followers are its own.
        if self.in_flight(key) && ending != Ending::Stored {
            return;
        }
        let mark = &mut self.marks[key.bucket(self.marks.len())];
        match ending {
            Ending::Unshared => *mark = Mark { key, until: self.now + took + UNSHARED_FOR },
            Ending::Stored if mark.key == key => mark.until = 0,
            _ => {}
        }
        self.notices.publish(Notice::Fill(key, ending));
    }

    /// Gives back a slot or a queue place.
    pub fn leave(&mut self, ticket: Ticket) {
        let Some(index) = self.table.find(ticket) else { return };
        let entry = self.table.entry(index);
        if entry.standing() == Standing::Working {
            self.head.pace.record(self.now.saturating_sub(entry.started), self.now);
        }
        self.table.remove(index);
        self.hand_out_slots();
    }

    /// Takes back all that dead processes held. `unlock` frees each of their cache locks before the
    /// followers are told.
    pub fn reap(&mut self, mut is_alive: impl FnMut(u32) -> bool, mut unlock: impl FnMut(Orphan)) {
        let mut known = BTreeMap::new();
        let mut is_dead = |owner| !*known.entry(owner).or_insert_with(|| is_alive(owner));
        let dead: Vec<usize> =
            self.table.in_use().filter(|&at| is_dead(self.table.entry(at).owner)).collect();
        for index in dead {
            let entry = *self.table.entry(index);
            entry.orphan().into_iter().for_each(&mut unlock);
            self.settle(entry.key, Some(self.table.ticket(index)), Ending::Abandoned);
            self.table.remove(index);
        }
        self.hand_out_slots();
    }

    /// How many notices have been published.
    pub fn cursor(&self) -> Cursor {
        self.notices.cursor()
    }

    /// The notices from `cursor` on, or `None` if the reader has fallen so far behind that some are lost.
    pub fn notices_since(&self, cursor: Cursor) -> Option<Vec<(Cursor, Notice)>> {
        self.notices.since(cursor).map(Iterator::collect)
    }

    fn stored_since(&self, key: Key, since: Cursor) -> bool {
        let stored = Notice::Fill(key, Ending::Stored);
        self.notices.since(since).is_none_or(|mut notices| notices.any(|(_, notice)| notice == stored))
    }

    /// Sees to it that a queue place is free for `arrival`, if it should have one.
    fn make_room(&mut self, arrival: &Arrival) -> Result<(), Refusal> {
        if !arrival.may_wait {
            return Err(Refusal::NoRoom);
        }
        if self.soonest_turn(arrival.class) > self.head.limits.wait {
            return Err(Refusal::OutOfReach);
        }
        let waiting = self.table.shares.waiting();
        let full = if waiting >= self.head.limits.queue {
            Refusal::QueueFull
        } else if self.table.is_full() {
            Refusal::ZoneFull
        } else {
            return Ok(());
        };
        let victim = self.table.shares.victim(arrival.class).ok_or(full)?;
        self.notices.publish(Notice::Turn(self.table.ticket(victim)));
        self.table.remove(victim);
        Ok(())
    }

    /// How long a new request of `class` would wait if every fill were as fast as the fastest recent one.
    fn soonest_turn(&self, class: Class) -> Millis {
        let rounds = self.table.shares.ahead_of(class) / self.head.limits.slots.max(1);
        let fill = self.head.pace.fastest(self.now);
        let under_way =
            self.table.longest_working().map_or(0, |entry| self.now.saturating_sub(entry.started));
        fill.saturating_sub(under_way) + fill * Millis::from(rounds)
    }

    fn hand_out_slots(&mut self) {
        while self.table.working() < self.head.limits.slots
            && let Some(index) = self.table.shares.next()
        {
            self.table.start(index, self.now);
            self.notices.publish(Notice::Turn(self.table.ticket(index)));
        }
    }
}
