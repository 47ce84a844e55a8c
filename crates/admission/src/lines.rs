//! One process's waiting requests, and which of them a notice concerns.

use std::collections::BTreeMap;

use crate::{Cursor, Ending, Key, Notice, Topic};

/// Where a waiter stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    topic: Topic,
    number: u64,
}

/// A line of waiters for each topic, in order of arrival.
pub struct Lines<W> {
    waiters: BTreeMap<Place, (Cursor, W)>,
    issued: u64,
}

impl<W> Default for Lines<W> {
    fn default() -> Self {
        Self { waiters: BTreeMap::new(), issued: 0 }
    }
}

impl<W> Lines<W> {
    /// Adds a waiter, whom notices from `since` on concern.
    pub fn join(&mut self, topic: Topic, since: Cursor, waiter: W) -> Place {
        self.issued += 1;
        let place = Place { topic, number: self.issued };
        self.waiters.insert(place, (since, waiter));
        place
    }

    /// Removes a waiter, if it is still there.
    pub fn leave(&mut self, place: Place) {
        self.waiters.remove(&place);
    }

    /// Removes and returns the waiters that must act on the notice published at `cursor`.
    pub fn call(&mut self, cursor: Cursor, notice: Notice) -> Vec<W> {
        let (topic, most) = match notice {
            // One successor is enough. Waking all would cost the square of their number if they too leave.
            Notice::Fill(key, Ending::Abandoned) => (Topic::Fill(key), 1),
            Notice::Fill(key, _) => (Topic::Fill(key), usize::MAX),
            Notice::Turn(ticket) => (Topic::Turn(ticket), 1),
        };
        let line = self.waiters.range(Place { topic, number: 0 }..=Place { topic, number: u64::MAX });
        let called: Vec<Place> =
            line.filter(|(_, (since, _))| *since <= cursor).map(|(place, _)| *place).take(most).collect();
        called.iter().filter_map(|place| self.waiters.remove(place)).map(|(_, waiter)| waiter).collect()
    }

    /// Removes and returns the next follower of `key`, in place of a successor that left before it could act.
    pub fn call_next(&mut self, key: Key) -> Option<W> {
        self.call(Cursor::MAX, Notice::Fill(key, Ending::Abandoned)).pop()
    }

    /// Every waiter, for when notices were lost.
    pub fn all(&self) -> impl Iterator<Item = &W> {
        self.waiters.values().map(|(_, waiter)| waiter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: Key = Key { cache: 1, digest: [7; 16] };

    fn three_followers() -> Lines<&'static str> {
        let mut lines = Lines::default();
        lines.join(Topic::Fill(Key { cache: 2, ..KEY }), 0, "other cache");
        for (since, name) in [(0, "first"), (0, "second"), (5, "late")] {
            lines.join(Topic::Fill(KEY), since, name);
        }
        lines
    }

    #[test]
    fn an_ending_calls_those_who_came_before_it() {
        let mut lines = three_followers();
        assert_eq!(lines.call(4, Notice::Fill(KEY, Ending::Failed(502))), ["first", "second"]);
        assert_eq!(lines.call(5, Notice::Fill(KEY, Ending::Stored)), ["late"]);
        assert_eq!(lines.all().collect::<Vec<_>>(), [&"other cache"]);
    }

    #[test]
    fn an_abandoned_fill_calls_one_successor_at_a_time() {
        let mut lines = three_followers();
        assert_eq!(lines.call(9, Notice::Fill(KEY, Ending::Abandoned)), ["first"]);
        assert_eq!(lines.call_next(KEY), Some("second"));
    }
}
