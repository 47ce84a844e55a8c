//! Answering a request that gets nothing fresh.

use coldgate_admission::{Ending, Refusal};
use coldgate_telemetry::Outcome;

use super::{Fault, Visit, is_refresh, stale};
use crate::gate::Seat;
use crate::nginx::{Code, Exchange};

/// Why a request gets no fresh answer.
#[derive(Clone, Copy)]
pub enum Denial {
    Refused(Refusal),
    /// The fill that it made or followed failed with this status.
    Failed(u16),
}

impl Visit {
    /// In a dry run it fetches all the same.
    pub(super) fn refuse(&self, exchange: &Exchange, seat: &Seat, refusal: Refusal) {
        if seat.rule.dry_run {
            seat.rule.log_refusal(exchange.request(), refusal);
            self.record.note(Outcome::RejectedDryRun);
            self.tell_refusal(exchange, refusal);
            self.fill(exchange);
        } else {
            self.deny(exchange, Denial::Refused(refusal));
        }
    }

    /// Refuses a request that leads its key, and its followers with it.
    pub(super) fn turn_away(&self, exchange: &Exchange, refusal: Refusal) {
        let priority = self.seat.as_ref().map(|seat| seat.class(exchange.request()).priority);
        self.end(exchange, priority.map_or(Ending::Abandoned, Ending::Refused));
        self.deny(exchange, Denial::Refused(refusal));
    }

    /// Answers with the expired copy where that is allowed, and otherwise with an error.
    pub(super) fn deny(&self, exchange: &Exchange, denial: Denial) {
        self.end(exchange, Ending::Abandoned);
        if let Denial::Refused(refusal) = denial {
            self.tell_refusal(exchange, refusal);
        }
        let request = exchange.request();
        if is_refresh(exchange) {
            return exchange.finish(Code::OK);
        }
        let failed_with = match denial {
            Denial::Refused(_) => None,
            Denial::Failed(status) => Some(status),
        };
        if !self.storage.purges.has_removed_copy() && stale::may_stand_in(self.plan, exchange, failed_with) {
            self.record.note(Outcome::Stale);
            return exchange.serve_stale();
        }
        if let (Denial::Refused(refusal), Some(seat)) = (denial, &self.seat) {
            self.record.note(Outcome::Rejected);
            seat.rule.log_refusal(request, refusal);
            return exchange.finish(seat.rule.refuse(request));
        }
        self.fault.set(Some(Fault::Silence));
        let (status, text) = match failed_with {
            Some(504) => (504, "The origin did not answer in time."),
            // An image's origin is not the client's, so its failure is always a bad gateway.
            status => (
                status.filter(|&status| status >= 500 && !self.is_for_image()).unwrap_or(502),
                "The origin gave no usable answer.",
            ),
        };
        if let Some(seat) = self.seat.as_ref().filter(|_| status == 503) {
            seat.rule.ask_to_wait(request);
        }
        if self.is_for_image() {
            request.assign("image_error", || text.into());
        }
        exchange.finish(request.send_error(status, text.as_bytes()));
    }
}
