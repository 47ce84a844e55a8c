//! The most frequent keys or tenants of the last minute, in fixed space.
//!
//! Each ten seconds have a Space-Saving table (Metwally, Agrawal and El Abbadi, 2005): a newcomer replaces the
//! lowest row and inherits its count, so whatever makes up more than one part in [`ROWS`] is sure to be there.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use coldgate_admission::Millis;

use crate::label::Label;

const ROWS: usize = 32;
const PERIOD: Millis = 10_000;
/// A minute's worth.
pub(crate) const PERIODS: usize = 6;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Row {
    id: u64,
    count: u64,
    inherited: u64,
    label: Label,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Period {
    number: u64,
    rows: [Row; ROWS],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Hottest([Period; PERIODS]);

#[derive(Clone)]
pub(crate) struct Ranked {
    pub id: u64,
    pub name: String,
    /// Never too high, and too low only by what it had before it last entered a table.
    pub count: u64,
    /// The last period that it is in.
    period: u64,
}

#[derive(Default)]
pub(crate) struct Ranking {
    /// Highest first. Of equals the latest come first, so that a flood of unique keys shows a sample of itself.
    pub rows: Vec<Ranked>,
    /// The count of all, ranked or not.
    pub total: u64,
}

impl Hottest {
    pub fn add(&mut self, id: u64, label: impl FnOnce() -> Label, now: Millis) {
        let number = now / PERIOD;
        let period = &mut self.0[number as usize % PERIODS];
        if period.number != number {
            *period = Period { number, ..Period::zeroed() };
        }
        let is_other = |row: &Row| row.id != id || row.count == 0;
        let row = period.rows.iter_mut().min_by_key(|row| (is_other(row), row.count)).expect("it has rows");
        if is_other(row) {
            (row.id, row.inherited, row.label) = (id, row.count, label());
        }
        row.count += 1;
    }

    /// The ranking over this many periods, of which the last is still running.
    pub fn rank(&self, periods: usize, now: Millis) -> Ranking {
        let (mut merged, mut total) = (BTreeMap::<u64, Ranked>::new(), 0);
        let recent = self.0.iter().filter(|period| period.number + periods as u64 > now / PERIOD);
        for period in recent {
            for row in period.rows.iter().filter(|row| row.count > 0) {
                let new = || Ranked { id: row.id, name: row.label.text(), count: 0, period: 0 };
                let ranked = merged.entry(row.id).or_insert_with(new);
                ranked.count += row.count.saturating_sub(row.inherited);
                ranked.period = ranked.period.max(period.number);
                total += row.count;
            }
        }
        let mut rows: Vec<Ranked> = merged.into_values().collect();
        rows.sort_by_key(|row| std::cmp::Reverse((row.count, row.period)));
        Ranking { rows, total }
    }
}
