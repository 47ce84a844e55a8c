//! Each of the gate's rules, on a case worked out by hand.

mod common;

use coldgate_admission::Priority::{Live, Low, Refresh};
use coldgate_admission::{
    Arrival, Class, Ending, Gate, Limits, Notice, Orphan, Refusal, Sharing, Standing, Ticket, Verdict,
};
use common::{Rig, key};

fn rig(slots: u32, queue: u32) -> Rig {
    Rig::new(32_768, Limits { slots, queue, wait: 1000 })
}

#[track_caller]
fn slot(verdict: Verdict) -> Ticket {
    let Verdict::Go(ticket) = verdict else { panic!("expected a slot, got {verdict:?}") };
    ticket
}

#[track_caller]
fn place(verdict: Verdict) -> Ticket {
    let Verdict::Queue(ticket) = verdict else { panic!("expected a place, got {verdict:?}") };
    ticket
}

fn standings<const N: usize>(rig: &mut Rig, tickets: [Ticket; N]) -> [Standing; N] {
    rig.with(|gate| tickets.map(|ticket| gate.standing(ticket)))
}

#[test]
fn every_size_holds_its_capacity() {
    for bytes in (1024..20_000).step_by(8) {
        let capacity = Gate::capacity(bytes) as u64;
        let mut rig = Rig::new(bytes, Limits { slots: u32::MAX, queue: 0, wait: 0 });
        let admitted = (0..=capacity).filter(|&n| matches!(rig.ask(n, n, Live), Verdict::Go(_))).count();
        assert_eq!(admitted as u64, capacity);
    }
}

#[test]
fn slots_then_queue_then_refusal() {
    let mut rig = rig(1, 2);
    let first = slot(rig.ask(1, 0, Live));
    let queued = [place(rig.ask(2, 0, Live)), place(rig.ask(3, 0, Live))];
    assert_eq!(rig.ask(4, 0, Live), Verdict::Refuse(Refusal::QueueFull));
    assert_eq!([rig.ask(1, 0, Live), rig.ask(3, 0, Live)], [Verdict::Follow; 2]);

    rig.with(|gate| (0..2).for_each(|_| gate.leave(first)));
    assert_eq!(standings(&mut rig, queued), [Standing::Working, Standing::Waiting]);
    assert_eq!(rig.with(|gate| gate.notices_since(0)), Some(vec![(0, Notice::Turn(queued[0]))]));
}

#[test]
fn a_fill_that_ends_during_the_lookup_is_not_repeated() {
    let mut rig = rig(2, 0);
    let leader = slot(rig.ask(1, 0, Live));
    let late = rig.arrival(1, 0, Live);
    rig.with(|gate| gate.settle(key(1), Some(leader), Ending::Stored));
    assert_eq!(rig.with(|gate| gate.arrive(&late)), Verdict::LookAgain);
}

#[test]
fn an_unshared_key_runs_side_by_side_until_it_is_stored() {
    let mut rig = rig(9, 0);
    let leader = slot(rig.ask(1, 0, Live));
    rig.with(|gate| gate.settle(key(1), Some(leader), Ending::Unshared));
    let [_, last] = [(); 2].map(|()| slot(rig.ask(1, 0, Live)));
    rig.with(|gate| gate.settle(key(1), Some(last), Ending::Stored));
    slot(rig.ask(1, 0, Live));
    assert_eq!(rig.ask(1, 0, Live), Verdict::Follow);
}

#[test]
fn only_a_leader_is_followed() {
    let mut rig = rig(9, 0);
    let arrival = rig.arrival(1, 0, Live);
    let mut arrive = |sharing| rig.with(|gate| gate.arrive(&Arrival { sharing, ..arrival }));
    for sharing in [Sharing::Alone, Sharing::Follows, Sharing::Leads, Sharing::Alone] {
        slot(arrive(sharing));
    }
    assert_eq!(arrive(Sharing::Follows), Verdict::Follow);
}

#[test]
fn a_modest_tenant_gets_a_place_and_the_next_slot() {
    let mut rig = rig(2, 2);
    let working = [1, 2].map(|n| slot(rig.ask(n, 7, Live)));
    let [older, newer] = [3, 4].map(|n| place(rig.ask(n, 7, Live)));
    let modest = place(rig.ask(5, 8, Live));
    assert_eq!(rig.ask(6, 7, Live), Verdict::Refuse(Refusal::QueueFull));
    rig.with(|gate| gate.leave(working[0]));
    assert_eq!(
        standings(&mut rig, [older, newer, modest]),
        [Standing::Waiting, Standing::Void, Standing::Working]
    );
}

#[test]
fn low_priority_gives_way_unless_a_live_request_waits_for_it() {
    let mut rig = rig(1, 3);
    let working = slot(rig.ask(1, 0, Low));
    let [idle, wanted, newest] = [2, 3, 4].map(|n| place(rig.ask(n, 0, Low)));
    rig.with(|gate| gate.follow(key(3), Class { tenant: 0, priority: Live }));
    let live = place(rig.ask(5, 0, Live));
    rig.with(|gate| gate.leave(working));
    assert_eq!(
        standings(&mut rig, [idle, wanted, newest, live]),
        [Standing::Waiting, Standing::Working, Standing::Void, Standing::Waiting]
    );
}

#[test]
fn refreshes_never_wait_and_leave_half_the_slots() {
    let mut rig = rig(4, 9);
    slot(rig.ask(1, 0, Refresh));
    assert_eq!(rig.ask(1, 0, Refresh), Verdict::Refuse(Refusal::NotNow));
    slot(rig.ask(2, 0, Refresh));
    assert_eq!(rig.ask(3, 0, Refresh), Verdict::Refuse(Refusal::NotNow));
    slot(rig.ask(3, 0, Live));
}

#[test]
fn a_turn_that_cannot_come_in_time_is_refused_at_once() {
    let mut rig = rig(1, 99);
    for number in 0..3 {
        let ticket = slot(rig.ask(number, 0, Live));
        rig.now += 300;
        rig.with(|gate| gate.leave(ticket));
    }
    slot(rig.ask(10, 0, Live));
    for number in 11..14 {
        place(rig.ask(number, 0, Live)); // due at 300, 600 and 900 ms
    }
    assert_eq!(rig.ask(14, 0, Live), Verdict::Refuse(Refusal::OutOfReach));
    place(rig.ask(15, 1, Live)); // another tenant's turn is the next but one
    rig.now += 60_000;
    place(rig.ask(16, 0, Live)); // what was learnt a minute ago no longer counts
}

#[test]
fn a_small_zone_shortens_the_queue() {
    let mut rig = Rig::new(1400, Limits { slots: 1, queue: 99, wait: 1000 });
    slot(rig.ask(1, 0, Live));
    for number in [2, 3] {
        place(rig.ask(number, 0, Live));
    }
    assert_eq!(rig.ask(4, 0, Live), Verdict::Refuse(Refusal::ZoneFull));
}

#[test]
fn a_dead_owner_gives_back_its_slot_and_lock() {
    let mut rig = rig(1, 1);
    let doomed = Arrival { owner: 66, lock: Some(5), ..rig.arrival(1, 0, Live) };
    slot(rig.with(|gate| gate.arrive(&doomed)));
    let queued = place(rig.ask(2, 0, Live));
    let mut unlocked = Vec::new();
    rig.with(|gate| gate.reap(|owner| owner != 66, |orphan| unlocked.push(orphan)));
    assert_eq!(unlocked, [Orphan { key: key(1), lock: 5 }]);
    assert_eq!(
        rig.with(|gate| gate.notices_since(0)),
        Some(vec![(0, Notice::Fill(key(1), Ending::Abandoned)), (1, Notice::Turn(queued))])
    );
}

#[test]
fn a_reader_that_fell_behind_is_told_so() {
    let mut rig = rig(1, 0);
    rig.with(|gate| (0..1000).for_each(|n| gate.settle(key(n), None, Ending::Stored)));
    assert_eq!(rig.with(|gate| gate.notices_since(0)), None);
    assert_eq!(
        rig.with(|gate| gate.notices_since(999)),
        Some(vec![(999, Notice::Fill(key(999), Ending::Stored))])
    );
}

#[test]
fn a_key_can_be_led_without_a_slot_and_passes_on_when_its_owner_dies() {
    let mut rig = rig(1, 0);
    let busy = slot(rig.ask(1, 0, Live));
    let source = Arrival { owner: 2, ..rig.arrival(2, 0, Live) };
    slot(rig.with(|gate| gate.lead(&source)));
    assert_eq!(rig.with(|gate| gate.lead(&source)), Verdict::Follow);
    rig.with(|gate| gate.leave(busy));
    slot(rig.ask(3, 0, Live));

    rig.with(|gate| gate.reap(|owner| owner != 2, drop));
    slot(rig.with(|gate| gate.lead(&source)));
}

#[test]
fn a_leader_knows_whether_it_is_followed() {
    let mut rig = rig(1, 4);
    let leader = slot(rig.ask(1, 0, Live));
    rig.with(|gate| {
        let class = Class { tenant: 0, priority: Live };
        assert_eq!(
            [1, 1, 2].map(|number| gate.follow(key(number), class)),
            [Some(leader), Some(leader), None]
        );
        gate.unfollow(leader);
        assert!(gate.is_followed(leader));
        gate.unfollow(leader);
        assert!(!gate.is_followed(leader));
    });
}

#[test]
fn a_key_is_led_with_a_slot_or_without() {
    let mut rig = rig(1, 1);
    let arrivals = [1, 2, 3].map(|number| rig.arrival(number, 0, Live));
    let [first, second, third] = arrivals.map(|arrival| slot(rig.with(|gate| gate.lead(&arrival))));
    assert_eq!(rig.with(|gate| gate.advance(first, &arrivals[0])), Verdict::Go(first));
    assert_eq!(rig.with(|gate| gate.advance(second, &arrivals[1])), Verdict::Queue(second));
    assert_eq!(rig.with(|gate| gate.advance(third, &arrivals[2])), Verdict::Refuse(Refusal::QueueFull));

    rig.with(|gate| gate.step_back(first));
    assert_eq!(standings(&mut rig, [first, second]), [Standing::Void, Standing::Working]);
    assert_eq!(rig.ask(1, 0, Live), Verdict::Follow);
    assert_eq!(rig.with(|gate| gate.advance(first, &arrivals[0])), Verdict::Queue(first));
}

#[test]
fn a_refresh_that_leads_its_key_queues_only_once_a_client_follows_it() {
    let mut rig = rig(1, 1);
    let arrival = rig.arrival(1, 0, Refresh);
    let ticket = slot(rig.with(|gate| gate.lead(&arrival)));
    slot(rig.ask(2, 0, Live));
    assert_eq!(rig.with(|gate| gate.advance(ticket, &arrival)), Verdict::Refuse(Refusal::NotNow));
    rig.with(|gate| gate.follow(key(1), Class { tenant: 0, priority: Live }));
    assert_eq!(rig.with(|gate| gate.advance(ticket, &arrival)), Verdict::Queue(ticket));
}
