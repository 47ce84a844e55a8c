//! The log's rules, over a map in place of a store. `t/stores.t` has the real ones.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;

use super::*;

#[derive(Default)]
struct Map(RefCell<BTreeMap<String, Vec<u8>>>);

impl Objects for Map {
    fn get(&self, _: &str) -> Answer<Option<Vec<u8>>> {
        Ok(None)
    }

    fn put(&self, _: &str, _: &[u8], _: u64) -> Answer<()> {
        Ok(())
    }

    fn remove_under(&self, _: &[String]) -> Answer<()> {
        Ok(())
    }

    fn purge_ids(&self) -> Answer<Vec<String>> {
        Ok(self.0.borrow().keys().cloned().collect())
    }

    fn get_purge(&self, id: &str) -> Answer<Option<Vec<u8>>> {
        Ok(self.0.borrow().get(id).cloned())
    }

    fn put_purge(&self, id: &str, bytes: &[u8]) -> Answer<()> {
        self.0.borrow_mut().insert(id.into(), bytes.into());
        Ok(())
    }

    fn remove_purges(&self, ids: &[String]) -> Answer<()> {
        self.0.borrow_mut().retain(|id, _| !ids.contains(id));
        Ok(())
    }
}

/// A purge is of the key that is its text.
struct Replica(PurgeLog<String>);

impl Replica {
    fn new() -> Self {
        let parse = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or(b"damaged")).into();
        Self(PurgeLog::new(std::env::temp_dir().join(format!("coldgate-{}", token())), parse))
    }

    fn sync(&self, store: &Map) {
        assert!(self.0.exchange(store).is_ok());
    }

    fn carry_out(&self) -> Vec<String> {
        let finish = |(id, key): (PurgeId, Arc<String>)| {
            self.0.finish(&id);
            key.to_string()
        };
        self.0.pending().0.into_iter().map(finish).collect()
    }

    fn stamp(&self, key: &str) -> Stamp {
        self.0.standing(&|purged| purged == key).0.unwrap()
    }

    fn judge(&self, key: &str, stamp: &Stamp) -> Option<bool> {
        self.0.standing(&|purged| purged == key).1(stamp)
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0.copy.directory);
    }
}

#[test]
fn a_result_is_void_unless_its_maker_had_carried_out_the_purge() {
    let (purger, maker, store) = (Replica::new(), Replica::new(), Map::default());
    purger.0.add(b"a").1.unwrap();
    let unaware = maker.stamp("a");
    purger.sync(&store);
    maker.sync(&store);
    assert_eq!(maker.0.standing(&|purged| purged == "a").0, None);
    assert_eq!(maker.carry_out(), ["a"]);
    let stamps = [&unaware, &maker.stamp("a")];
    assert_eq!(stamps.map(|stamp| purger.judge("a", stamp)), [None, Some(true)]);
    assert_eq!(purger.judge("b", &unaware), Some(true));
}

#[test]
fn every_replica_carries_out_every_purge_once_whatever_the_stores_lose() {
    let mut random = fastrand::Rng::with_seed(1);
    let (replicas, stores) = ([(); 3].map(|()| Replica::new()), [(); 2].map(|()| Map::default()));
    let (mut added, mut done) = (Vec::new(), [(); 3].map(|()| Vec::new()));
    for step in 0..300 {
        let (at, store) = (random.usize(..3), &stores[random.usize(..2)]);
        match random.u8(..6) {
            0 => added
                .push(replicas[at].0.add(step.to_string().as_bytes()).1.map(|_| step.to_string()).unwrap()),
            1 => store.0.borrow_mut().clear(),
            2 => done[at].extend(replicas[at].carry_out()),
            _ => replicas[at].sync(store),
        }
    }
    replicas.iter().chain(&replicas).for_each(|replica| replica.sync(&stores[0]));
    added.sort();
    for (replica, mut done) in replicas.iter().zip(done) {
        done.extend(replica.carry_out());
        done.sort();
        assert_eq!(done, added);
    }
}

#[test]
fn past_the_logs_end_nothing_is_taken_on_trust() {
    let (replica, store) = (Replica::new(), Map::default());
    let (old, start) = (Stamp::default(), now().as_millis() as u64);
    for number in 0..KEPT as u64 + 5 {
        store.0.borrow_mut().insert(format!("{:012x}{number:020}", start + number), seal(b"other"));
    }
    replica.sync(&store);
    assert_eq!((store.0.borrow().len(), replica.0.pending().1), (KEPT, true));
    replica.carry_out();
    assert_eq!([&old, &replica.stamp("a")].map(|stamp| replica.judge("a", stamp)), [Some(false), Some(true)]);
}

#[test]
fn a_damaged_purge_is_told_as_such_and_a_strange_name_is_ignored() {
    let (replica, store) = (Replica::new(), Map::default());
    store.0.borrow_mut().extend([(token(), b"a".to_vec()), ("../escape".into(), seal(b"b"))]);
    replica.sync(&store);
    assert_eq!(replica.carry_out(), ["damaged"]);
}

#[test]
fn a_purge_is_pending_only_once_whoever_began_it_has_gone() {
    let replica = Replica::new();
    let begun = replica.0.add(b"a").1.unwrap();
    assert!(replica.carry_out().is_empty());
    drop(begun);
    assert_eq!(replica.carry_out(), ["a"]);
}

#[test]
fn a_store_that_has_lost_its_log_is_swept_only_for_recent_purges() {
    let (replica, store) = (Replica::new(), Map::default());
    replica.0.copy.enter(&format!("{:032}", 1), &seal(b"old")).unwrap();
    replica.0.add(b"recent").1.unwrap();
    let news = replica.0.exchange(&store).ok().unwrap();
    assert_eq!((news, store.0.borrow().len()), (vec![Arc::new("recent".into())], 2));
}

#[test]
fn a_replica_that_cannot_write_carries_out_purges_and_records_them_later() {
    let (purger, full, store) = (Replica::new(), Replica::new(), Map::default());
    fs::write(&full.0.copy.directory, "in the way").unwrap();
    let unaware = full.stamp("a");
    purger.0.add(b"a").1.unwrap();
    purger.sync(&store);
    full.sync(&store);
    assert_eq!(full.carry_out(), ["a"]);
    assert!(full.0.write_back().is_err() && full.carry_out().is_empty());
    assert_eq!(full.judge("a", &unaware), None);

    assert!(full.0.add(b"b").1.is_err());
    full.sync(&store);
    purger.sync(&store);
    assert!(purger.carry_out().contains(&"b".into()));

    fs::remove_file(&full.0.copy.directory).unwrap();
    full.0.write_back().unwrap();
    assert_eq!(full.carry_out(), ["a", "b"]);
    let restarted = Replica(PurgeLog::new(full.0.copy.directory.clone(), |_| "a".into()));
    assert_eq!((restarted.carry_out().len(), restarted.stamp("a").purges.len()), (0, 2));
}
