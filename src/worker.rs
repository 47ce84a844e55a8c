//! What each worker runs beside its requests.

use std::cell::OnceCell;
use std::io;
use std::num::NonZeroUsize;
use std::path::Path;

use coldgate_admission::sizing;

use crate::config::MainConf;
use crate::nginx::log::{self, Level};
use crate::nginx::{Event, main_conf, process, unmet, wakeup};
use crate::{cluster, image};

/// How often to look for workers that have died. One of an old generation has no successor to notice.
const REAP_EVERY: u64 = 1000;

thread_local! {
    static REAPER: OnceCell<Event> = const { OnceCell::new() };
}

pub fn start(main: &MainConf) -> io::Result<()> {
    if !main.is_used() {
        return Ok(());
    }
    unmet::install();
    let cores = main.cores.get().copied().unwrap_or(NonZeroUsize::MIN);
    let memory = sizing::memory_limit(|path: &Path| std::fs::read_to_string(path).ok());
    if let Some(ledger) = main.ledger.get() {
        // One worker may get all the work, as from one HTTP/2 client, so each has more than its share.
        let auto =
            NonZeroUsize::new(4 * cores.get() / process::workers()).unwrap_or(NonZeroUsize::MIN).min(cores);
        let threads = main.image_threads.get().copied().flatten().unwrap_or(auto);
        let budget = main.image_memory.get().copied().flatten().unwrap_or(sizing::transform_memory(memory));
        image::start_pool(threads, ledger.bytes(), budget, cores.get())?;
        if process::is_first_worker() {
            log::write(
                Level::Notice,
                format_args!("image_threads {threads}, image_memory {}m", budget >> 20),
            );
        }
    }

    let zones = main.zones.borrow();
    if !zones.is_empty() {
        zones.iter().for_each(|zone| zone.open(cores.get(), memory));
        wakeup::listen(deliver_notices)?;
        reap();
    }
    Ok(())
}

pub fn stop() {
    image::stop_pool();
    main_conf().into_iter().for_each(cluster::stop);
}

fn deliver_notices() {
    main_conf().into_iter().for_each(|main| main.zones.borrow().iter().for_each(|zone| zone.deliver()));
}

fn reap() {
    main_conf().into_iter().for_each(|main| main.zones.borrow().iter().for_each(|zone| zone.reap()));
    REAPER.with(|reaper| reaper.get_or_init(|| Event::background(reap)).post_after(REAP_EVERY));
}
