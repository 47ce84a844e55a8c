//! Memory reservations, and sources that kill their readers.

use coldgate_admission::{Booking, Ledger, Suspect};

const BUDGET: u64 = 100;

fn with_ledger(test: impl FnOnce(&mut Ledger<'_>)) {
    test(&mut Ledger::new(bytemuck::cast_slice_mut(&mut [0_u64; 2048])));
}

fn decoding(ledger: &mut Ledger<'_>, owner: u32, source: Suspect) -> Booking {
    let booking = ledger.open(owner).unwrap();
    ledger.suspect(booking, source);
    booking
}

#[test]
fn small_work_passes_large_work_only_if_that_costs_it_nothing() {
    with_ledger(|ledger| {
        let [running, large, small, another] = [(); 4].map(|()| ledger.open(1).unwrap());
        assert!(ledger.reserve(running, 40, BUDGET));
        assert!(!ledger.reserve(large, 80, BUDGET));
        assert!(ledger.reserve(small, 15, BUDGET));
        assert!(!ledger.reserve(another, 15, BUDGET), "it would be in the large one's way");
        ledger.close(running);
        assert!(ledger.reserve(large, 80, BUDGET));
        assert!(!ledger.reserve(another, 15, BUDGET));
        ledger.close(small);
        assert!(ledger.reserve(another, 15, BUDGET));
    });
}

#[test]
fn the_budget_holds_and_everyone_gets_a_turn() {
    let mut random = fastrand::Rng::with_seed(4);
    with_ledger(|ledger| {
        let (mut waiting, mut running, mut longest) = (Vec::new(), Vec::new(), 0);
        for step in 0..20_000 {
            if waiting.len() + running.len() < 8 {
                let bytes = if random.u8(..10) == 0 { random.u64(50..=BUDGET) } else { random.u64(1..20) };
                waiting.push((ledger.open(1).unwrap(), bytes, step));
            }
            random.shuffle(&mut waiting);
            waiting.retain(|&(booking, bytes, since)| {
                longest = longest.max(step - since);
                let granted = ledger.reserve(booking, bytes, BUDGET);
                running.extend(granted.then(|| (booking, bytes, step + random.u32(1..=10))));
                !granted
            });
            assert!(running.iter().map(|(_, bytes, _)| bytes).sum::<u64>() <= BUDGET);
            running
                .extract_if(.., |(.., until)| *until <= step)
                .for_each(|(booking, ..)| ledger.close(booking));
        }
        // At worst the seven others run one after another.
        assert!((10..=7 * 11).contains(&longest), "{longest}");
    });
}

#[test]
fn two_deaths_bar_a_source_for_ten_minutes() {
    let (killer, waiter) = ([1; 16], [2; 16]);
    with_ledger(|ledger| {
        for (owner, now) in [(1, 0), (2, 1000)] {
            assert!(!ledger.is_barred(killer, now));
            let [first, _, blocked] = [killer, killer, waiter].map(|source| decoding(ledger, owner, source));
            assert!(ledger.reserve(first, BUDGET, BUDGET), "the dead one's memory is free");
            assert!(!ledger.reserve(blocked, 1, BUDGET));
            ledger.reap(|_| false, now);
        }
        assert!(ledger.is_barred(killer, 600_999));
        assert!(!ledger.is_barred(killer, 601_000));
        assert!(!ledger.is_barred(waiter, 1000));
    });
}

#[test]
fn an_orderly_exit_blames_nobody() {
    with_ledger(|ledger| {
        for owner in 1..4 {
            decoding(ledger, owner, [1; 16]);
            ledger.close_all(owner);
            ledger.reap(|_| false, 0);
        }
        assert!(!ledger.is_barred([1; 16], 0));
    });
}
