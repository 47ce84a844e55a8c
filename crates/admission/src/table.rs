//! The entries that hold slots and queue places, and the indexes over them.
//!
//! A process can be killed at any instruction, with the lock held. So the entries alone are the truth: one
//! is written whole before its state says that it is in use, and [`Table::rebuild`] derives all else.

use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use bytemuck::{Pod, Zeroable};

use crate::arena::Arena;
use crate::lists::Lists;
use crate::shares::Shares;
use crate::{Arrival, Class, Key, Millis, Orphan, Priority, Standing, Ticket};

const UNUSED: u8 = 0;
const WAITING: u8 = 1;
const WORKING: u8 = 2;
/// It leads a key, and has neither a slot nor a place.
const KEY_ONLY: u8 = 3;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Entry {
    pub key: Key,
    serial: u64,
    tenant: u64,
    /// When it got its slot.
    pub started: Millis,
    lock: u64,
    pub owner: u32,
    /// Too high if one of them died, and too low if one came before this entry did.
    pub followers: u32,
    /// Whether its cache lock has been seen to have run out.
    aged: u32,
    state: u8,
    priority: u8,
    leads: u8,
    locked: u8,
}

impl Entry {
    pub fn class(&self) -> Class {
        let priority = [Priority::Live, Priority::Low, Priority::Refresh][usize::from(self.priority)];
        Class { tenant: self.tenant, priority }
    }

    pub fn standing(&self) -> Standing {
        match self.state {
            WORKING => Standing::Working,
            WAITING => Standing::Waiting,
            _ => Standing::Void,
        }
    }

    pub fn orphan(&self) -> Option<Orphan> {
        (self.locked != 0).then_some(Orphan { key: self.key, lock: self.lock })
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Counts {
    serial: u64,
    working: u32,
    refreshing: u32,
}

pub(crate) struct Table<'a> {
    counts: &'a mut Counts,
    entries: &'a mut [Entry],
    /// Entries by state, oldest first.
    by_state: Lists<'a>,
    /// Hash chains of the entries that lead a key.
    by_key: Lists<'a>,
    pub shares: Shares<'a>,
}

impl<'a> Table<'a> {
    pub fn new(arena: &mut Arena<'a>, len: usize) -> Self {
        Self {
            counts: arena.value(),
            entries: arena.array(len),
            by_state: Lists::new(arena, 4, len),
            by_key: Lists::new(arena, len, len),
            shares: Shares::new(arena, len),
        }
    }

    pub fn rebuild(&mut self) {
        (self.counts.working, self.counts.refreshing) = (0, 0);
        self.by_state.clear();
        self.by_key.clear();
        self.shares.clear();
        let mut order: Vec<usize> = (0..self.entries.len()).collect();
        order.sort_by_key(|&index| self.entries[index].serial);
        order.into_iter().for_each(|index| self.file(index));
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn working(&self) -> u32 {
        self.counts.working
    }

    pub fn refreshing(&self) -> u32 {
        self.counts.refreshing
    }

    pub fn keys(&self) -> u32 {
        self.in_use().map(|index| u32::from(self.entries[index].leads)).sum()
    }

    /// A lock's stamp is the time at which it runs out.
    pub fn note_aged_lock(&mut self, index: usize, now: Millis) -> bool {
        let entry = &mut self.entries[index];
        entry.locked != 0 && entry.lock <= now && std::mem::replace(&mut entry.aged, 1) == 0
    }

    pub fn entry(&self, index: usize) -> &Entry {
        &self.entries[index]
    }

    pub fn ticket(&self, index: usize) -> Ticket {
        Ticket { serial: self.entries[index].serial, index }
    }

    /// The entry of a ticket that is not void.
    pub fn find(&self, ticket: Ticket) -> Option<usize> {
        let entry = self.entries.get(ticket.index)?;
        (entry.serial == ticket.serial && entry.state != UNUSED).then_some(ticket.index)
    }

    pub fn leader(&self, key: Key) -> Option<usize> {
        self.by_key.iter(key.bucket(self.len())).find(|&index| self.entries[index].key == key)
    }

    pub fn longest_working(&self) -> Option<&Entry> {
        self.by_state.first(WORKING.into()).map(|index| &self.entries[index])
    }

    pub fn in_use(&self) -> impl Iterator<Item = usize> {
        [WORKING, WAITING, KEY_ONLY].into_iter().flat_map(|state| self.by_state.iter(state.into()))
    }

    /// Queues a request, unless every entry is in use.
    pub fn add(&mut self, arrival: &Arrival, leads: bool) -> Option<usize> {
        self.add_as(WAITING, arrival, leads)
    }

    /// Makes a request the leader of its key and nothing more, unless every entry is in use.
    pub fn add_key(&mut self, arrival: &Arrival) -> Option<usize> {
        self.add_as(KEY_ONLY, arrival, true)
    }

    pub fn is_full(&self) -> bool {
        self.by_state.last(UNUSED.into()).is_none()
    }

    pub fn count_followers(&mut self, index: usize, change: i32) {
        self.entries[index].followers = self.entries[index].followers.saturating_add_signed(change);
    }

    fn add_as(&mut self, state: u8, arrival: &Arrival, leads: bool) -> Option<usize> {
        let index = self.by_state.last(UNUSED.into())?;
        self.counts.serial += 1;
        self.entries[index] = Entry {
            key: arrival.key,
            serial: self.counts.serial,
            tenant: arrival.class.tenant,
            started: 0,
            lock: arrival.lock.unwrap_or(0),
            owner: arrival.owner,
            followers: 0,
            aged: 0,
            state: UNUSED,
            priority: arrival.class.priority as u8,
            leads: leads.into(),
            locked: arrival.lock.is_some().into(),
        };
        compiler_fence(SeqCst);
        self.change(index, |entry| entry.state = state);
        Some(index)
    }

    pub fn start(&mut self, index: usize, now: Millis) {
        self.change(index, |entry| (entry.started, entry.state) = (now, WORKING));
    }

    pub fn queue(&mut self, index: usize) {
        self.change(index, |entry| entry.state = WAITING);
    }

    pub fn keep_only_key(&mut self, index: usize) {
        self.change(index, |entry| entry.state = KEY_ONLY);
    }

    pub fn reclass(&mut self, index: usize, class: Class) {
        self.change(index, |entry| (entry.tenant, entry.priority) = (class.tenant, class.priority as u8));
    }

    /// The entry no longer leads its key or holds its cache lock. It keeps its slot or place.
    pub fn unkey(&mut self, index: usize) {
        self.unfile_key(index);
        (self.entries[index].leads, self.entries[index].locked) = (0, 0);
    }

    pub fn remove(&mut self, index: usize) {
        self.change(index, |entry| entry.state = UNUSED);
    }

    fn change(&mut self, index: usize, change: impl FnOnce(&mut Entry)) {
        self.unfile(index);
        change(&mut self.entries[index]);
        self.file(index);
    }

    fn file(&mut self, index: usize) {
        let entry = self.entries[index];
        self.by_state.push(entry.state.into(), index);
        match entry.standing() {
            Standing::Void if entry.state == UNUSED => return,
            Standing::Void => {}
            Standing::Waiting => self.shares.add_place(entry.class(), index),
            Standing::Working => {
                self.shares.add_slot(entry.class());
                self.counts.working += 1;
                self.counts.refreshing += u32::from(entry.class().priority == Priority::Refresh);
            }
        }
        if entry.leads != 0 {
            self.by_key.push(entry.key.bucket(self.len()), index);
        }
    }

    fn unfile(&mut self, index: usize) {
        let entry = self.entries[index];
        self.by_state.remove(entry.state.into(), index);
        match entry.standing() {
            Standing::Void if entry.state == UNUSED => return,
            Standing::Void => {}
            Standing::Waiting => self.shares.remove_place(entry.class(), index),
            Standing::Working => {
                self.shares.remove_slot(entry.class());
                self.counts.working -= 1;
                self.counts.refreshing -= u32::from(entry.class().priority == Priority::Refresh);
            }
        }
        self.unfile_key(index);
    }

    fn unfile_key(&mut self, index: usize) {
        if self.entries[index].leads != 0 {
            self.by_key.remove(self.entries[index].key.bucket(self.len()), index);
        }
    }
}
