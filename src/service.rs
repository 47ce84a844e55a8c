//! The locations for operators, which no gate guards, and what each worker does for them.

use std::cell::OnceCell;
use std::path::Path;
use std::{fs, io};

use coldgate_admission::origins::Origin;
use coldgate_admission::sizing;
use coldgate_telemetry::{Gauges, Host, Reply, Report, health, status};

use crate::config::MainConf;
use crate::meter::Meter;
use crate::nginx::{Code, Event, Request, main_conf, process, volume, wakeup};
use crate::purge::{self, Token};
use crate::reply::send_uncacheable;
use crate::{cluster, disk, image};

const TICK_EVERY: u64 = 1000;

thread_local! {
    static TICKER: OnceCell<Event> = const { OnceCell::new() };
}

/// A content handler of the module's own.
#[derive(Clone)]
pub enum Service {
    Metrics,
    Status,
    Health,
    Purge(Token),
}

impl Service {
    pub fn serve(&self, request: Request<'_>) -> Code {
        let main = main_conf().expect("a request has a configuration");
        let Reply { status, content_type, headers, body } = match self {
            Self::Purge(token) => return purge::serve(request, token),
            _ if !request.only_reads() => {
                request.add_header("Allow", "GET, HEAD");
                return send_uncacheable(request, 405, "This is served for GET and HEAD only.");
            }
            Self::Metrics => report(main).metrics(),
            Self::Status => {
                status(request.headers().get("Accept").unwrap_or_default(), request.args(), || report(main))
            }
            Self::Health => {
                health(request.args(), disk::is_unwritable(), open_breakers(main), &cluster::report(main))
            }
        };
        headers.iter().for_each(|(name, value)| request.add_header(name, value));
        request.send(status, content_type, body.as_bytes())
    }
}

/// Runs as a worker starts, once its gates are open.
pub fn start(main: &'static MainConf) -> io::Result<()> {
    if !main.is_used() {
        return Ok(());
    }
    volume::survive_size_limit();
    // Anything held in this process's name was a dead namesake's.
    meters(main).for_each(|(meter, _)| meter.with(|journal| journal.reap(|owner| owner != process::id())));
    TICKER.with(|ticker| ticker.get_or_init(|| Event::background(move || tick(main))).post());
    wakeup::listen(purge::wake_fills)
}

/// Tells every gate of a purge, since it is not known whose entries it took.
pub fn note_purge(entries: u64) {
    let all = || main_conf().into_iter().flat_map(meters).map(|(meter, _)| meter);
    let fills = all().map(|meter| meter.with(|journal| journal.fills())).sum();
    all().for_each(|meter| meter.note(coldgate_telemetry::Event::Purge { entries, fills }));
}

fn tick(main: &'static MainConf) {
    TICKER.with(|ticker| ticker.get().map(|ticker| ticker.post_after(TICK_EVERY)));
    if process::is_first_worker() {
        disk::look_again();
    }
    meters(main).for_each(|(meter, gauges)| meter.tick(&gauges));
}

fn open_breakers(main: &MainConf) -> u32 {
    main.origins
        .get()
        .map_or(0, |table| table.bytes().lock(|bytes| Origin::count_open(bytes, process::now())))
}

/// Each gate's meter, and that of the locations which have no gate.
fn meters(main: &MainConf) -> impl Iterator<Item = (std::rc::Rc<Meter>, Gauges)> {
    let common = Gauges {
        open_breakers: open_breakers(main),
        cache_unwritable: disk::is_unwritable(),
        ..Gauges::default()
    };
    let gated =
        main.zones.borrow().clone().into_iter().map(move |zone| (zone.meter.clone(), zone.gauges(common)));
    gated.chain(main.ungated.get().map(|meter| (meter.clone(), common)))
}

fn report(main: &MainConf) -> Report {
    main.zones.borrow().iter().for_each(|zone| zone.reap());
    let zones: Vec<_> = meters(main).map(|(meter, gauges)| meter.snapshot(&gauges)).collect();
    let (memory_reserved, memory_budget) = image::reserved_memory().unwrap_or_default();
    let read = |path: &Path| fs::read_to_string(path).ok();
    let host = Host::read(&zones, sizing::memory_limit(read), read);
    Report {
        zones,
        unix_millis: process::unix_millis(),
        memory_reserved,
        memory_budget,
        host,
        stores: cluster::report(main),
    }
}
