//! Lets a long command end in good order. A second signal ends it at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

static ASKED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn listen() {
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, Arc::clone(&ASKED))
            .and_then(|_| flag::register(signal, Arc::clone(&ASKED)))
            .expect("these signals can be caught");
    }
}

pub fn is_asked() -> bool {
    ASKED.load(Ordering::Relaxed)
}

/// Returns early if interrupted.
pub fn sleep(time: Duration) {
    let started = Instant::now();
    while let Some(left) = time.checked_sub(started.elapsed()).filter(|_| !is_asked()) {
        thread::sleep(left.min(Duration::from_millis(50)));
    }
}
