//! Seeded runs of random arrivals, departures, deaths and clock steps.

mod common;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use coldgate_admission::Priority::{Live, Low, Refresh};
use coldgate_admission::{
    Arrival, Cursor, Ending, Key, Limits, Lines, Notice, Standing, Ticket, Topic, Verdict,
};
use common::Rig;
use fastrand::Rng;

/// What the test believes of a ticket. It learns of changes only through notices, as a worker does.
struct Holder {
    arrival: Arrival,
    standing: Standing,
}

struct World {
    rng: Rng,
    rig: Rig,
    limits: Limits,
    holders: BTreeMap<Ticket, Holder>,
    followers: Lines<Arrival>,
    read: Cursor,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let limits = Limits { slots: rng.u32(1..6), queue: rng.u32(0..12), wait: 500 };
        let rig = Rig::new(8192, limits);
        Self { rng, rig, limits, holders: BTreeMap::new(), followers: Lines::default(), read: 0 }
    }

    fn step(&mut self) {
        match self.rng.u32(0..100) {
            0..55 => {
                let priority = [Live, Live, Low, Refresh][self.rng.usize(..4)];
                let arrival = self.rig.arrival(self.rng.u64(..30), self.rng.u64(..4), priority);
                let owner = self.rng.u32(..3);
                self.arrive(Arrival { owner, ..arrival });
            }
            55..88 => self.depart(),
            88..90 => {
                let dead = self.rng.u32(..3);
                self.holders.retain(|_, holder| holder.arrival.owner != dead);
                self.rig.with(|gate| gate.reap(|owner| owner != dead, |_| {}));
            }
            90..93 => {
                // As if killed with the lock held: the next call must rebuild the indexes.
                let killed = AssertUnwindSafe(|| self.rig.with(|_| resume_unwind(Box::new(()))));
                catch_unwind(killed).unwrap_err();
            }
            _ => self.rig.now += self.rng.u64(..400),
        }
        self.read_notices();
    }

    fn arrive(&mut self, arrival: Arrival) {
        let arrival = Arrival { since: self.rig.with(|gate| gate.cursor()), ..arrival };
        let (ticket, standing) = match self.rig.with(|gate| gate.arrive(&arrival)) {
            Verdict::Go(ticket) => (ticket, Standing::Working),
            Verdict::Queue(ticket) => (ticket, Standing::Waiting),
            Verdict::Follow => {
                self.rig.with(|gate| gate.follow(arrival.key, arrival.class));
                self.followers.join(Topic::Fill(arrival.key), arrival.since, arrival);
                return;
            }
            Verdict::Refuse(_) => {
                return self.rig.with(|gate| gate.settle(arrival.key, None, Ending::Abandoned));
            }
            Verdict::LookAgain => panic!("nothing happened between lookup and gate"),
        };
        assert!(standing == Standing::Working || arrival.class.priority != Refresh, "a refresh was queued");
        self.holders.insert(ticket, Holder { arrival, standing });
    }

    fn depart(&mut self) {
        let Some(&ticket) = self.rng.choice(self.holders.keys()) else { return };
        let key = self.holders.remove(&ticket).unwrap().arrival.key;
        let ending = self.rng.choice([Ending::Stored, Ending::Failed(502), Ending::Abandoned]).unwrap();
        self.rig.with(|gate| {
            gate.settle(key, Some(ticket), ending);
            gate.leave(ticket);
        });
    }

    fn read_notices(&mut self) {
        while let Some(&(cursor, notice)) =
            self.rig.with(|gate| gate.notices_since(self.read)).unwrap().first()
        {
            self.read = cursor + 1;
            let called = self.followers.call(cursor, notice);
            match notice {
                Notice::Fill(_, Ending::Abandoned) => called.into_iter().for_each(|next| self.arrive(next)),
                Notice::Fill(..) => {}
                Notice::Turn(ticket) => self.take_turn(ticket),
            }
        }
    }

    fn take_turn(&mut self, ticket: Ticket) {
        let holder = self.holders.get_mut(&ticket).unwrap();
        holder.standing = self.rig.with(|gate| gate.standing(ticket));
        if holder.standing == Standing::Void {
            let Arrival { key, class, .. } = self.holders.remove(&ticket).unwrap().arrival;
            self.rig.with(|gate| gate.settle(key, Some(ticket), Ending::Refused(class.priority)));
        }
    }

    fn count(&self, standing: Standing) -> u32 {
        self.holders.values().filter(|holder| holder.standing == standing).count() as u32
    }

    fn check(&mut self) {
        for (&ticket, holder) in &self.holders {
            assert_eq!(self.rig.with(|gate| gate.standing(ticket)), holder.standing, "a holder was not told");
        }
        let (working, waiting) = (self.count(Standing::Working), self.count(Standing::Waiting));
        assert!(working <= self.limits.slots && waiting <= self.limits.queue, "over the limits");
        assert!(waiting == 0 || working == self.limits.slots, "a slot is idle or lost");
        let keys: BTreeSet<Key> = self.holders.values().map(|holder| holder.arrival.key).collect();
        assert_eq!(keys.len(), self.holders.len(), "two fetches for one key");
        assert!(
            self.followers.all().all(|follower| keys.contains(&follower.key)),
            "a follower was forgotten"
        );
    }
}

#[test]
fn limits_hold_and_nothing_is_lost() {
    for seed in 0..200 {
        let mut world = World::new(seed);
        for _ in 0..1000 {
            world.step();
            world.check();
        }
        while !world.holders.is_empty() {
            world.depart();
            world.read_notices();
            world.check();
        }
        let free = (100..200).take_while(|&n| matches!(world.rig.ask(n, 0, Live), Verdict::Go(_))).count();
        assert_eq!(free as u32, world.limits.slots, "seed {seed}");
    }
}

/// Every tenant asks for more than the gate can give, each at its own rate and with its own fill time.
#[test]
fn tenants_that_all_want_more_get_even_slot_time() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let tenants: Vec<(u64, u64)> =
            (0..rng.usize(2..5)).map(|_| (rng.u64(1..9), rng.u64(10..200))).collect();
        let slots = tenants.len() as u32 * rng.u32(1..4);
        let mut rig = Rig::new(32_768, Limits { slots, queue: rng.u32(12..40), wait: u64::MAX });
        let mut held: Vec<(Ticket, usize, u64)> = Vec::new();
        let mut slot_time = vec![0_u64; tenants.len()];
        for tick in 0..4000 {
            rig.now += 1;
            for (tenant, &(rate, fill)) in tenants.iter().enumerate() {
                for _ in 0..rate {
                    if let Verdict::Go(ticket) | Verdict::Queue(ticket) =
                        rig.ask(rng.u64(..), tenant as u64, Live)
                    {
                        held.push((ticket, tenant, fill));
                    }
                }
            }
            rig.with(|gate| {
                held.retain_mut(|(ticket, tenant, left)| {
                    if gate.standing(*ticket) == Standing::Working {
                        slot_time[*tenant] += u64::from(tick >= 500);
                        *left -= 1;
                        if *left == 0 {
                            gate.leave(*ticket);
                        }
                    }
                    gate.standing(*ticket) != Standing::Void
                });
            });
        }
        let (least, most) = (slot_time.iter().min().unwrap(), slot_time.iter().max().unwrap());
        assert!(least * 10 >= most * 9, "seed {seed}: {slot_time:?} for {tenants:?}");
    }
}

#[test]
fn more_tenants_than_slots_take_turns() {
    let mut rig = Rig::new(32_768, Limits { slots: 1, queue: 20, wait: u64::MAX });
    let mut rng = Rng::with_seed(1);
    let mut held = Vec::new();
    let mut served = [0; 5];
    for _ in 0..500 {
        for tenant in [0, 0, 0, 0, 0, 0, 1, 2, 3, 4] {
            if let Verdict::Go(ticket) | Verdict::Queue(ticket) = rig.ask(rng.u64(..), tenant, Live) {
                held.push((ticket, tenant));
            }
        }
        rig.with(|gate| {
            let &(ticket, tenant) =
                held.iter().find(|held| gate.standing(held.0) == Standing::Working).unwrap();
            gate.leave(ticket);
            served[tenant as usize] += 1;
        });
    }
    assert!(served.iter().all(|count| (98..=102).contains(count)), "{served:?}");
}
