//! Who holds how many slots and queue places, and so who is next and who gives way.
//!
//! Each tenant has an account for its live requests and one for the rest. Accounts are filed by the number
//! of slots and of places that they hold, so no step here looks at more than one waiting request.

use bytemuck::{Pod, Zeroable};

use crate::arena::Arena;
use crate::lists::Lists;
use crate::{Class, Priority};

/// Live requests are tier 0, the rest tier 1.
const TIERS: usize = 2;

fn tier(priority: Priority) -> usize {
    usize::from(priority != Priority::Live)
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Account {
    tenant: u64,
    tier: u64,
    slots: u32,
    places: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tier {
    places: u32,
    /// The most places that one account holds.
    longest: u32,
}

pub(crate) struct Shares<'a> {
    tiers: &'a mut [Tier],
    accounts: &'a mut [Account],
    /// Hash chains of the accounts in use. One more list holds the unused ones.
    by_tenant: Lists<'a>,
    /// Accounts that wait, by tier and slots held, longest waiting first.
    by_slots: Lists<'a>,
    /// Accounts that wait, by tier and places held.
    by_places: Lists<'a>,
    /// Each account's waiting entries, oldest first.
    queues: Lists<'a>,
}

impl<'a> Shares<'a> {
    /// An account holds at least one entry, so `entries` accounts are enough.
    pub fn new(arena: &mut Arena<'a>, entries: usize) -> Self {
        Self {
            tiers: arena.array(TIERS),
            accounts: arena.array(entries),
            by_tenant: Lists::new(arena, entries + 1, entries),
            by_slots: Lists::new(arena, TIERS * (entries + 1), entries),
            by_places: Lists::new(arena, TIERS * (entries + 1), entries),
            queues: Lists::new(arena, entries, entries),
        }
    }

    pub fn clear(&mut self) {
        self.tiers.fill(Tier::zeroed());
        for lists in [&mut self.by_tenant, &mut self.by_slots, &mut self.by_places, &mut self.queues] {
            lists.clear();
        }
        (0..self.accounts.len()).for_each(|account| self.by_tenant.push(self.unused(), account));
    }

    pub fn waiting(&self) -> u32 {
        self.tiers.iter().map(|tier| tier.places).sum()
    }

    /// How many waiting requests are sure to be served before a new one of `class`.
    pub fn ahead_of(&self, class: Class) -> u32 {
        let live = if tier(class.priority) > 0 { self.tiers[0].places } else { 0 };
        live + self.holdings(class).places
    }

    /// The entry that the next free slot goes to: the oldest of the account that holds the fewest slots.
    pub fn next(&self) -> Option<usize> {
        let tier = self.tiers.iter().position(|tier| tier.places > 0)?;
        let account = (0..).find_map(|slots| self.by_slots.first(self.shelf(tier, slots)))?;
        self.queues.first(account)
    }

    /// The entry that must give its place to a request of `class`: the newest of the account that holds the
    /// most places, in the least urgent tier, provided that this leaves the shares more even.
    pub fn victim(&self, class: Class) -> Option<usize> {
        let tier = self.tiers.iter().rposition(|tier| tier.places > 0)?;
        let account = self.by_places.first(self.shelf(tier, self.tiers[tier].longest))?;
        let (theirs, ours) = (self.accounts[account], self.holdings(class));
        let gives_way = (theirs.tier, theirs.places, theirs.slots) > (ours.tier, ours.places + 1, ours.slots);
        self.queues.last(account).filter(|_| gives_way)
    }

    /// Whether an entry that waits as `from` would be served sooner as a new one of `to`.
    pub fn is_better(&self, to: Class, from: Class) -> bool {
        let (to, from) = (self.holdings(to), self.holdings(from));
        (to.tier, to.places + 1) < (from.tier, from.places)
    }

    pub fn add_slot(&mut self, class: Class) {
        self.change(class, |account| account.slots += 1);
    }

    pub fn remove_slot(&mut self, class: Class) {
        self.change(class, |account| account.slots -= 1);
    }

    pub fn add_place(&mut self, class: Class, entry: usize) {
        let account = self.change(class, |account| account.places += 1);
        self.queues.push(account, entry);
    }

    pub fn remove_place(&mut self, class: Class, entry: usize) {
        let account = self.change(class, |account| account.places -= 1);
        self.queues.remove(account, entry);
    }

    /// Changes one of an account's numbers by one, and files the account anew.
    fn change(&mut self, class: Class, change: impl FnOnce(&mut Account)) -> usize {
        let index = self.find(class).unwrap_or_else(|| self.open(class));
        let old = self.accounts[index];
        change(&mut self.accounts[index]);
        let new = self.accounts[index];

        let tier = tier(class.priority);
        let shelves = |account: Account, count| (account.places > 0).then(|| self.shelf(tier, count));
        let by_slots = (shelves(old, old.slots), shelves(new, new.slots));
        let by_places = (shelves(old, old.places), shelves(new, new.places));
        refile(&mut self.by_slots, index, by_slots);
        refile(&mut self.by_places, index, by_places);

        let longest = self.tiers[tier].longest;
        let still_longest = self.by_places.first(self.shelf(tier, longest)).is_some();
        self.tiers[tier] = Tier {
            places: self.tiers[tier].places + new.places - old.places,
            longest: if still_longest { longest.max(new.places) } else { new.places },
        };
        if new.slots + new.places == 0 {
            self.by_tenant.remove(self.chain(class), index);
            self.by_tenant.push(self.unused(), index);
        }
        index
    }

    fn open(&mut self, class: Class) -> usize {
        let index = self.by_tenant.last(self.unused()).expect("there are as many accounts as entries");
        self.accounts[index] = self.holdings(class);
        self.by_tenant.remove(self.unused(), index);
        self.by_tenant.push(self.chain(class), index);
        index
    }

    fn holdings(&self, class: Class) -> Account {
        let empty = Account { tenant: class.tenant, tier: tier(class.priority) as u64, slots: 0, places: 0 };
        self.find(class).map_or(empty, |index| self.accounts[index])
    }

    fn find(&self, class: Class) -> Option<usize> {
        let wanted = (class.tenant, tier(class.priority) as u64);
        let mut chain = self.by_tenant.iter(self.chain(class));
        chain.find(|&index| (self.accounts[index].tenant, self.accounts[index].tier) == wanted)
    }

    fn chain(&self, class: Class) -> usize {
        (class.tenant % self.accounts.len() as u64) as usize
    }

    fn unused(&self) -> usize {
        self.accounts.len()
    }

    fn shelf(&self, tier: usize, count: u32) -> usize {
        tier * (self.accounts.len() + 1) + count as usize
    }
}

/// An account that stays on its shelf keeps its turn there, however many requests it adds.
fn refile(lists: &mut Lists<'_>, account: usize, (from, to): (Option<usize>, Option<usize>)) {
    if from != to {
        from.into_iter().for_each(|shelf| lists.remove(shelf, account));
        to.into_iter().for_each(|shelf| lists.push(shelf, account));
    }
}
