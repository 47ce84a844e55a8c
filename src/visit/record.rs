//! What happened to a request at the gate, for `$limit_cold_status` and `$limit_cold_wait`.

use std::cell::Cell;

use coldgate_admission::Millis;
use coldgate_telemetry::Outcome;

use crate::nginx::process;

#[derive(Default)]
pub struct Record {
    outcome: Cell<Outcome>,
    first_waited: Cell<Option<Millis>>,
    waiting_since: Cell<Option<Millis>>,
    waited: Cell<Millis>,
    admitted: Cell<Millis>,
}

impl Record {
    pub fn outcome(&self) -> Outcome {
        self.outcome.get()
    }

    /// Its time in the queue and as a follower.
    pub fn waited(&self) -> Millis {
        self.waited.get()
    }

    pub(super) fn note(&self, outcome: Outcome) {
        self.outcome.set(self.outcome.get().max(outcome));
    }

    /// It goes to the origin itself. If it had waited for another's fill, that was a mere delay.
    pub(super) fn note_admitted(&self) {
        self.stop_clock();
        self.admitted.set(process::now());
        self.note(if self.first_waited().is_some() { Outcome::Delayed } else { Outcome::Passed });
    }

    /// A shared store answers it, with no slot.
    pub(super) fn note_found(&self) {
        self.stop_clock();
        self.admitted.set(process::now());
        self.note(Outcome::Passed);
    }

    /// When it got its slot.
    pub(super) fn admitted(&self) -> Millis {
        self.admitted.get()
    }

    pub(super) fn first_waited(&self) -> Option<Millis> {
        self.first_waited.get()
    }

    pub(super) fn start_clock(&self) {
        for start in [&self.first_waited, &self.waiting_since] {
            start.set(start.get().or(Some(process::now())));
        }
    }

    pub(super) fn stop_clock(&self) {
        if let Some(since) = self.waiting_since.take() {
            self.waited.set(self.waited.get() + process::now() - since);
        }
    }
}
