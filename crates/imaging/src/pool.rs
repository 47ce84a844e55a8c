//! The threads that transforms run on.

use std::collections::VecDeque;
use std::io;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, TryRecvError};

/// libaom keeps large arrays on the stack. Pages that are never touched cost nothing.
const STACK_BYTES: usize = 8 << 20;

const IDLE_AFTER: Duration = Duration::from_secs(1);

/// What a job waits for may happen in another process, and takes ten times as long.
const LOOK_EVERY: Duration = Duration::from_millis(4);

/// Work that may have to wait, and gives its thread back meanwhile.
pub trait Job: Send {
    /// Works, and says whether it is done. `is_crowded` tells whether other jobs wait for a thread.
    fn advance(&mut self, is_crowded: &dyn Fn() -> bool) -> bool;

    /// Whether a job that is not done can go on. It must be quick.
    fn is_ready(&mut self) -> bool;
}

/// A fixed number of threads. A new job is advanced before any other, so that it can make known what it will
/// need. Those that are not done then go on in the order of their submission, as soon as they are ready.
///
/// Dropping the pool finishes the queued jobs and joins the threads.
pub struct Pool {
    // Fields drop in order: the queue must close before the threads can be joined.
    queue: Sender<Box<dyn Job>>,
    threads: Threads,
}

struct Threads(Vec<JoinHandle<()>>, Arc<Queues>);

struct Queues {
    new: Receiver<Box<dyn Job>>,
    begun: Mutex<VecDeque<Box<dyn Job>>>,
    /// The last to fall asleep is woken first. Its memory is still mapped, and the others can give theirs back.
    sleepers: Mutex<Vec<Thread>>,
}

impl Pool {
    /// Starts the threads. Each calls `on_thread_start` before its first job, and `on_idle` a second after its
    /// last, and every second for as long as that returns true.
    pub fn start(threads: NonZeroUsize, on_thread_start: fn(), on_idle: fn() -> bool) -> io::Result<Self> {
        let (queue, new) = crossbeam_channel::unbounded();
        let queues = Arc::new(Queues { new, begun: Mutex::default(), sleepers: Mutex::default() });
        let mut pool = Self { queue, threads: Threads(Vec::new(), Arc::clone(&queues)) };
        for number in 0..threads.get() {
            let queues = Arc::clone(&queues);
            let builder = thread::Builder::new().name(format!("coldgate-{number}")).stack_size(STACK_BYTES);
            pool.threads.0.push(builder.spawn(move || {
                on_thread_start();
                while let Some(job) = queues.next(on_idle) {
                    queues.advance(job);
                }
            })?);
        }
        Ok(pool)
    }

    /// Queues a job without blocking. The queue has no bound of its own.
    ///
    /// A panic costs that job alone.
    pub fn submit(&self, job: impl Job + 'static) {
        // Fails only if every thread died in `on_thread_start`; the job is then dropped unrun.
        let _ = self.queue.send(Box::new(job));
        self.threads.1.wake();
    }
}

impl Queues {
    fn advance(&self, mut job: Box<dyn Job>) {
        let is_crowded = || !self.new.is_empty() || !locked(&self.begun).is_empty();
        // This thread may have been woken for several jobs.
        if is_crowded() {
            self.wake();
        }
        // The panic hook has reported a panic.
        if !catch_unwind(AssertUnwindSafe(|| job.advance(&is_crowded))).unwrap_or(true) {
            locked(&self.begun).push_back(job);
        }
    }

    /// `None` once the pool has been dropped and no job is left.
    fn next(&self, on_idle: fn() -> bool) -> Option<Box<dyn Job>> {
        let (own, mut tidy_at) = (thread::current(), Some(Instant::now() + IDLE_AFTER));
        // Listed before it looks, so that no job can slip in unnoticed.
        locked(&self.sleepers).push(own.clone());
        let job = loop {
            let new = self.new.try_recv();
            let is_closed = matches!(new, Err(TryRecvError::Disconnected));
            if let Some(job) = new.ok().or_else(|| self.first_ready()) {
                break Some(job);
            }
            let some_wait = !locked(&self.begun).is_empty();
            match tidy_at {
                _ if some_wait => thread::park_timeout(LOOK_EVERY),
                _ if is_closed => break None,
                Some(at) if at <= Instant::now() => tidy_at = on_idle().then(|| Instant::now() + IDLE_AFTER),
                Some(at) => thread::park_timeout(at.saturating_duration_since(Instant::now())),
                None => thread::park(),
            }
        };
        locked(&self.sleepers).retain(|sleeper| sleeper.id() != own.id());
        job
    }

    fn wake(&self) {
        let last = locked(&self.sleepers).last().cloned();
        last.iter().for_each(Thread::unpark);
    }

    fn first_ready(&self) -> Option<Box<dyn Job>> {
        let mut begun = locked(&self.begun);
        let is_ready =
            |job: &mut Box<dyn Job>| catch_unwind(AssertUnwindSafe(|| job.is_ready())).unwrap_or(true);
        let at = begun.iter_mut().position(is_ready)?;
        begun.remove(at)
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Drop for Threads {
    fn drop(&mut self) {
        for thread in self.0.drain(..) {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
    use std::sync::{Barrier, mpsc};

    use super::*;

    struct Steps<A, R>(A, R);

    impl<A: FnMut(bool) -> bool + Send, R: FnMut() -> bool + Send> Job for Steps<A, R> {
        fn advance(&mut self, is_crowded: &dyn Fn() -> bool) -> bool {
            self.0(is_crowded())
        }

        fn is_ready(&mut self) -> bool {
            self.1()
        }
    }

    fn once(mut work: impl FnMut() + Send) -> impl Job {
        Steps(move |_| (work(), true).1, || true)
    }

    #[test]
    fn a_panic_costs_one_job_and_drop_finishes_the_rest_in_order() {
        let pool = Pool::start(NonZeroUsize::MIN, || (), || false).unwrap();
        let (done, results) = mpsc::channel();
        for number in 0..5 {
            let done = done.clone();
            pool.submit(once(move || {
                assert_ne!(number, 2, "this job is meant to panic");
                done.send(number).unwrap();
            }));
        }
        drop(pool);
        assert_eq!(results.try_iter().collect::<Vec<_>>(), [0, 1, 3, 4]);
    }

    #[test]
    fn every_thread_is_set_up_and_they_work_at_once() {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let count = || _ = STARTED.fetch_add(1, Ordering::SeqCst);
        let pool = Pool::start(NonZeroUsize::new(3).unwrap(), count, || false).unwrap();
        let all_running = Arc::new(Barrier::new(4));
        for _ in 0..3 {
            let all_running = Arc::clone(&all_running);
            pool.submit(once(move || _ = all_running.wait()));
        }
        all_running.wait();
        assert_eq!(STARTED.load(Ordering::SeqCst), 3);
    }

    #[test]
    fn new_jobs_come_first_and_one_that_waits_holds_up_no_other() {
        static LAST_IS_DONE: AtomicBool = AtomicBool::new(false);
        let pool = Pool::start(NonZeroUsize::MIN, || (), || false).unwrap();
        let ((open, gate), (note, notes)) = (mpsc::channel(), mpsc::channel());
        pool.submit(once(move || gate.recv().unwrap()));
        for name in ['a', 'b', 'c'] {
            let (note, mut has_begun) = (note.clone(), false);
            let advance = move |is_crowded| {
                note.send((name, is_crowded)).unwrap();
                LAST_IS_DONE.fetch_or(has_begun && name == 'c', Ordering::SeqCst);
                std::mem::replace(&mut has_begun, true)
            };
            pool.submit(Steps(advance, move || name != 'a' || LAST_IS_DONE.load(Ordering::SeqCst)));
        }
        open.send(()).unwrap();
        drop(pool);
        let wanted = [('a', true), ('b', true), ('c', true), ('b', true), ('c', true), ('a', false)];
        assert_eq!(notes.try_iter().collect::<Vec<_>>(), wanted);
    }
}
