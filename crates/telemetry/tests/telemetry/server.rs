//! A journal with a clock, and the events of whole requests.

use coldgate_admission::{Key, Millis, Refusal};
use coldgate_telemetry::{
    Answer, Ask, Cause, Event, Gauges, Host, Journal, Kind, Outcome, Report, Role, Snapshot, Stay, Subject,
    status,
};
use serde_json::Value;

pub struct Server {
    memory: Vec<u64>,
    pub now: Millis,
    pub hits: u64,
    pub gauges: Gauges,
}

pub fn key(number: u64) -> Key {
    Key { cache: 1, digest: u128::from(number).to_le_bytes() }
}

pub fn ask(number: u64, client: u64, cause: Cause, path: &[u8]) -> Ask<'_> {
    let subject = Subject { key: Some(key(number)), client };
    Ask { subject, cause, host: b"shop", path, query: b"", options: b"", tenant: b"" }
}

impl Server {
    pub fn new() -> Self {
        let gauges = Gauges { slots: 16, queue: 256, ..Gauges::default() };
        let mut server = Self { memory: vec![0; Journal::BYTES / 8], now: 1_000_000, hits: 0, gauges };
        server.pass(1);
        server
    }

    pub fn journal(&mut self) -> &mut Journal {
        Journal::over(bytemuck::cast_slice_mut(&mut self.memory))
    }

    /// Lets seconds go by, in each of which two workers tick.
    pub fn pass(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.now += 1000;
            let (now, hits, gauges) = (self.now, self.hits, self.gauges);
            (1..=2).for_each(|worker| self.journal().tick(now, worker, hits, &gauges));
        }
    }

    pub fn note(&mut self, event: Event<'_>) {
        let now = self.now;
        self.journal().note(event, now);
    }

    pub fn record(&mut self, ask: &Ask<'_>) {
        let now = self.now;
        self.journal().ask(ask, now);
    }

    /// A whole cold request.
    pub fn request(&mut self, number: u64, client: u64, cause: Cause, outcome: Outcome) {
        let (path, now) = (format!("/{number}"), self.now);
        let ask = ask(number, client, cause, path.as_bytes());
        self.record(&ask);
        match outcome {
            Outcome::Rejected => self.note(Event::Refused(Refusal::QueueFull)),
            Outcome::Coalesced => {}
            _ => self.note(Event::OriginRequest),
        }
        let turned_away = outcome == Outcome::Rejected;
        self.journal().answer(&Answer { subject: ask.subject, outcome, waited: 0, turned_away }, now);
    }

    /// One fill that all these clients share.
    pub fn crowd(&mut self, number: u64, clients: impl IntoIterator<Item = u64>, cause: Cause) {
        let mut stays: Vec<Stay> = Vec::new();
        for client in clients {
            let (role, outcome) = if stays.is_empty() {
                (Role::Fetching, Outcome::Passed)
            } else {
                (Role::Waiting, Outcome::Coalesced)
            };
            self.request(number, client, cause, outcome);
            stays.extend(self.journal().enter(role, key(number), 1 + client as u32 % 2));
        }
        stays.into_iter().for_each(|stay| self.journal().leave(stay));
    }

    pub fn snapshot(&mut self) -> Snapshot {
        let (now, hits, gauges) = (self.now, self.hits, self.gauges);
        self.journal().snapshot("cold", now, hits, &gauges)
    }

    pub fn kinds(&mut self) -> Vec<Kind> {
        self.snapshot().findings().iter().map(|finding| finding.kind).collect()
    }

    pub fn report(&mut self) -> Report {
        let (zones, host) = (vec![self.snapshot()], Host::default());
        Report {
            zones,
            unix_millis: 1_800_000_000_000,
            memory_reserved: 0,
            memory_budget: 0,
            host,
            stores: Default::default(),
        }
    }

    pub fn metric(&mut self, series: &str) -> f64 {
        let (text, start) = (self.report().metrics().body, format!("coldgate_{series} "));
        text.lines().find_map(|line| line.strip_prefix(&start)).expect(series).parse().unwrap()
    }

    /// The zone's part of the status.
    pub fn json(&mut self) -> Value {
        let reply = status(b"application/json", b"", || self.report());
        serde_json::from_str::<Value>(&reply.body).unwrap()["zones"][0].take()
    }
}
