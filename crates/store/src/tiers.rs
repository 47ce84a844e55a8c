//! The stores of a location, the quickest first.

use std::ops::Range;
use std::sync::Arc;

use crate::object::MAX_BYTES;
use crate::{Event, Kind, Name, Object, Operation, Store};

/// Valkey serves nobody else while it copies a value.
const MAX_VALKEY_BYTES: usize = 16 << 20;

/// How long the lease's server holds a result for those who wait, if there is no store.
const HAND_OVER_SECONDS: u64 = 60;

/// Where results are looked for and written.
pub struct Tiers {
    stores: Vec<Arc<Store>>,
    longest: u64,
}

/// What the stores have under a name.
pub enum Finding {
    /// A fresh result, from the tier of this number.
    Fresh(Object, usize),
    /// One that is no longer fresh, but may be renewed if its source is unchanged.
    Expired(Object),
    /// Nothing of use.
    Nothing,
}

impl Tiers {
    /// Valkey comes before S3. Otherwise the order stays.
    pub fn new(mut stores: Vec<Arc<Store>>) -> Self {
        stores.sort_by_key(|store| store.address.kind());
        Self { stores, longest: u64::MAX }
    }

    /// A store that only passes results on.
    pub fn hand_over(store: Arc<Store>) -> Self {
        Self { stores: vec![store], longest: HAND_OVER_SECONDS }
    }

    /// The quickest first.
    pub fn stores(&self) -> &[Arc<Store>] {
        &self.stores
    }

    /// The numbers of those of one kind.
    pub fn of(&self, kind: Kind) -> Range<usize> {
        let end = |last: fn(Kind, Kind) -> bool| {
            self.stores.partition_point(|store| last(store.address.kind(), kind))
        };
        end(|own, kind| own < kind)..end(|own, kind| own <= kind)
    }

    /// Looks in these `tiers`. `is_fresh` gives `None` for an object that must not be used at all.
    pub fn find(
        &self,
        name: &Name,
        key: &str,
        tiers: Range<usize>,
        is_fresh: impl Fn(&Object) -> Option<bool>,
    ) -> Finding {
        let mut finding = Finding::Nothing;
        for (tier, store) in tiers.clone().zip(&self.stores[tiers]) {
            let Some(bytes) = store.with(Operation::Read, |objects| objects.get(&name.0)) else { continue };
            let object = bytes.map(|bytes| Object::from_bytes(&bytes).filter(|object| object.key == key));
            let is_damaged = matches!(object, Some(None));
            match object.flatten().and_then(|object| Some((is_fresh(&object)?, object))) {
                Some((true, object)) => {
                    store.tell(Event::Hit);
                    return Finding::Fresh(object, tier);
                }
                Some((false, object)) => finding = Finding::Expired(object),
                None => {}
            }
            store.tell(if is_damaged { Event::Damaged } else { Event::Miss });
        }
        finding
    }

    /// Writes to these `tiers`, the most durable first, and says whether any took it.
    pub fn write(&self, name: &Name, object: &Object, tiers: Range<usize>, now: u64) -> bool {
        let (bytes, seconds) =
            (object.to_bytes(), (object.expires.saturating_sub(now) + 1).min(self.longest));
        let fits = |store: &&Arc<Store>| {
            bytes.len() <= if store.address.kind() == Kind::Valkey { MAX_VALKEY_BYTES } else { MAX_BYTES }
        };
        let put = |store: &Arc<Store>| {
            store.with(Operation::Write, |objects| objects.put(&name.0, &bytes, seconds))
        };
        self.stores[tiers].iter().rev().filter(fits).filter_map(put).count() > 0
    }
}
