//! A gate in ordinary memory, with a clock that the test moves.

use coldgate_admission::{Arrival, Class, Gate, Key, Limits, Millis, Priority, Sharing, Verdict};

pub struct Rig {
    memory: Vec<u64>,
    pub now: Millis,
}

impl Rig {
    pub fn new(bytes: usize, limits: Limits) -> Self {
        let mut rig = Self { memory: vec![0; bytes / 8], now: 1 };
        rig.with(|gate| gate.set_limits(limits));
        rig
    }

    pub fn with<T>(&mut self, work: impl FnOnce(&mut Gate<'_>) -> T) -> T {
        Gate::with(bytemuck::cast_slice_mut(&mut self.memory), self.now, work)
    }

    /// A request that has just looked into the cache.
    pub fn arrival(&mut self, number: u64, tenant: u64, priority: Priority) -> Arrival {
        Arrival {
            key: key(number),
            sharing: Sharing::Leads,
            class: Class { tenant, priority },
            since: self.with(|gate| gate.cursor()),
            owner: 1,
            lock: None,
            may_wait: true,
        }
    }

    pub fn ask(&mut self, number: u64, tenant: u64, priority: Priority) -> Verdict {
        let arrival = self.arrival(number, tenant, priority);
        self.with(|gate| gate.arrive(&arrival))
    }
}

pub fn key(number: u64) -> Key {
    Key { cache: 0, digest: u128::from(number).to_le_bytes() }
}
