//! A ring of recent news, through which one process tells the others whom to wake.

use bytemuck::{Pod, Zeroable};

use crate::arena::Arena;
use crate::{Key, Priority, Ticket};

/// How many notices a gate had published at some moment.
pub type Cursor = u64;

/// How a fill ended, as its followers need to know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The answer is in the cache.
    Stored,
    /// The answer may not be stored, so each follower needs its own.
    Unshared,
    /// The origin failed with this status. The followers share the failure.
    Failed(u16),
    /// The leader, of this priority, waited for a slot in vain.
    Refused(Priority),
    /// The leader went away. One follower takes over.
    Abandoned,
}

/// What a waiting request listens for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// The end of a fill.
    Fill(Key),
    /// A change in a queued ticket's standing.
    Turn(Ticket),
}

/// One piece of news.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    /// A fill ended.
    Fill(Key, Ending),
    /// A queued ticket got a slot, or lost its place.
    Turn(Ticket),
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    /// For a turn, `cache` holds the ticket's serial.
    key: Key,
    kind: u32,
    detail: u32,
}

impl From<Notice> for Record {
    fn from(notice: Notice) -> Self {
        let (key, kind, detail) = match notice {
            Notice::Turn(ticket) => (Key { cache: ticket.serial, ..Key::default() }, 0, ticket.index as u32),
            Notice::Fill(key, Ending::Stored) => (key, 1, 0),
            Notice::Fill(key, Ending::Unshared) => (key, 2, 0),
            Notice::Fill(key, Ending::Failed(status)) => (key, 3, status.into()),
            Notice::Fill(key, Ending::Refused(priority)) => (key, 4, priority as u32),
            Notice::Fill(key, Ending::Abandoned) => (key, 5, 0),
        };
        Self { key, kind, detail }
    }
}

impl From<Record> for Notice {
    fn from(Record { key, kind, detail }: Record) -> Self {
        let ending = match kind {
            0 => return Self::Turn(Ticket { serial: key.cache, index: detail as usize }),
            1 => Ending::Stored,
            2 => Ending::Unshared,
            3 => Ending::Failed(detail as u16),
            4 if detail == Priority::Live as u32 => Ending::Refused(Priority::Live),
            4 => Ending::Refused(Priority::Low),
            _ => Ending::Abandoned,
        };
        Self::Fill(key, ending)
    }
}

pub(crate) struct Notices<'a> {
    published: &'a mut Cursor,
    ring: &'a mut [Record],
}

impl<'a> Notices<'a> {
    pub fn new(arena: &mut Arena<'a>, len: usize) -> Self {
        Self { published: arena.value(), ring: arena.array(len) }
    }

    pub fn cursor(&self) -> Cursor {
        *self.published
    }

    pub fn publish(&mut self, notice: Notice) {
        self.ring[self.position(*self.published)] = notice.into();
        *self.published += 1;
    }

    /// The notices from `cursor` on, or `None` if some of them have been overwritten.
    pub fn since(&self, cursor: Cursor) -> Option<impl Iterator<Item = (Cursor, Notice)>> {
        (self.cursor().saturating_sub(cursor) <= self.ring.len() as u64)
            .then(|| (cursor..self.cursor()).map(|at| (at, self.ring[self.position(at)].into())))
    }

    fn position(&self, cursor: Cursor) -> usize {
        (cursor % self.ring.len() as u64) as usize
    }
}
