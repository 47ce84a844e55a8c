//! Who is waiting for which key, and who is fetching it.
//!
//! A row counts the requests of one process, so a dead one's can be taken off. A key's rows lie close together.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};

/// The rows that a key may be in: enough for one key to be in every worker.
const REACH: usize = 256;
const ROWS: usize = 4096;

/// What a request does about a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It waits for another's fill.
    Waiting,
    /// It is at the origin.
    Fetching,
}

/// A request's place among those of a key.
#[derive(Debug)]
pub struct Stay {
    row: usize,
    key: u64,
    owner: u64,
    role: Role,
}

/// The requests of one key.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Crowd {
    pub key: u64,
    pub waiting: u32,
    pub fetching: u32,
}

impl Crowd {
    pub fn size(&self) -> u32 {
        self.waiting + self.fetching
    }

    fn count(&mut self, role: Role) -> &mut u32 {
        match role {
            Role::Waiting => &mut self.waiting,
            Role::Fetching => &mut self.fetching,
        }
    }

    fn join(&mut self, other: &Self) {
        (self.waiting, self.fetching) = (self.waiting + other.waiting, self.fetching + other.fetching);
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Row {
    crowd: Crowd,
    owner: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Presence([Row; ROWS]);

impl Presence {
    /// Adds a request, unless all rows within reach are taken. The crowd includes it.
    pub fn enter(&mut self, role: Role, key: u64, owner: u32) -> Option<(Stay, Crowd)> {
        let (owner, mut crowd) = (u64::from(owner), Crowd { key, ..Crowd::default() });
        let (mut own, mut free) = (None, None);
        for at in (0..REACH).map(|step| (key as usize % ROWS + step) % ROWS) {
            let row = &self.0[at];
            if row.crowd.size() == 0 {
                free = free.or(Some(at));
            } else if row.crowd.key == key {
                crowd.join(&row.crowd);
                own = own.or((row.owner == owner).then_some(at));
            }
        }
        let row = own.or(free)?;
        (self.0[row].crowd.key, self.0[row].owner) = (key, owner);
        *self.0[row].crowd.count(role) += 1;
        *crowd.count(role) += 1;
        Some((Stay { row, key, owner, role }, crowd))
    }

    pub fn leave(&mut self, stay: Stay) {
        let row = &mut self.0[stay.row];
        if (row.crowd.key, row.owner) == (stay.key, stay.owner) {
            let count = row.crowd.count(stay.role);
            *count = count.saturating_sub(1);
        }
    }

    pub fn reap(&mut self, mut is_alive: impl FnMut(u32) -> bool) {
        let mut known = BTreeMap::new();
        for row in self.0.iter_mut().filter(|row| row.crowd.size() > 0) {
            if !*known.entry(row.owner).or_insert_with(|| is_alive(row.owner as u32)) {
                row.crowd = Crowd::default();
            }
        }
    }

    /// Each key's crowd, across processes.
    pub fn crowds(&self) -> BTreeMap<u64, Crowd> {
        let mut crowds = BTreeMap::<u64, Crowd>::new();
        for Row { crowd, .. } in self.0.iter().filter(|row| row.crowd.size() > 0) {
            crowds.entry(crowd.key).and_modify(|sum| sum.join(crowd)).or_insert(*crowd);
        }
        crowds
    }
}
