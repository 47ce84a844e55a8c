//! The threads that transforms run on.

use std::io;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::Sender;

/// libaom keeps large arrays on the stack. Pages that are never touched cost nothing.
const STACK_BYTES: usize = 8 << 20;

const IDLE_AFTER: Duration = Duration::from_secs(1);

type Job = Box<dyn FnOnce() + Send>;

/// A fixed number of threads that take jobs in the order of their submission.
///
/// Dropping the pool finishes the queued jobs and joins the threads.
#[derive(Debug)]
pub struct Pool {
    // Fields drop in order: the queue must close before the threads can be joined.
    queue: Sender<Job>,
    threads: Threads,
}

#[derive(Debug)]
struct Threads(Vec<JoinHandle<()>>);

impl Pool {
    /// Starts the threads. Each calls `on_thread_start` before its first job, and `on_idle` whenever a second has
    /// passed since its last.
    pub fn start(threads: NonZeroUsize, on_thread_start: fn(), on_idle: fn()) -> io::Result<Self> {
        let (queue, jobs) = crossbeam_channel::unbounded::<Job>();
        let mut pool = Self { queue, threads: Threads(Vec::new()) };
        for number in 0..threads.get() {
            let jobs = jobs.clone();
            let builder = thread::Builder::new().name(format!("coldgate-{number}")).stack_size(STACK_BYTES);
            pool.threads.0.push(builder.spawn(move || {
                on_thread_start();
                let next =
                    || jobs.recv_timeout(IDLE_AFTER).inspect_err(|_| on_idle()).or_else(|_| jobs.recv()).ok();
                for job in jobs.recv().into_iter().chain(std::iter::from_fn(next)) {
                    // The panic hook has reported it, and what the job owned has been dropped.
                    let _ = catch_unwind(AssertUnwindSafe(job));
                }
            })?);
        }
        Ok(pool)
    }

    /// Queues a job without blocking. The queue has no bound of its own.
    ///
    /// A panic costs that job alone.
    pub fn submit(&self, job: impl FnOnce() + Send + 'static) {
        // Fails only if every thread died in `on_thread_start`; the job is then dropped unrun.
        let _ = self.queue.send(Box::new(job));
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        for thread in self.0.drain(..) {
            let _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::sync::{Arc, Barrier, mpsc};

    use super::*;

    #[test]
    fn a_panic_costs_one_job_and_drop_finishes_the_rest_in_order() {
        let pool = Pool::start(NonZeroUsize::MIN, || (), || ()).unwrap();
        let (done, results) = mpsc::channel();
        for number in 0..5 {
            let done = done.clone();
            pool.submit(move || {
                assert_ne!(number, 2, "this job is meant to panic");
                done.send(number).unwrap();
            });
        }
        drop(pool);
        assert_eq!(results.try_iter().collect::<Vec<_>>(), [0, 1, 3, 4]);
    }

    #[test]
    fn every_thread_is_set_up_and_they_work_at_once() {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let count = || _ = STARTED.fetch_add(1, Ordering::SeqCst);
        let pool = Pool::start(NonZeroUsize::new(3).unwrap(), count, || ()).unwrap();
        let all_running = Arc::new(Barrier::new(4));
        for _ in 0..3 {
            let all_running = Arc::clone(&all_running);
            pool.submit(move || _ = all_running.wait());
        }
        all_running.wait();
        assert_eq!(STARTED.load(Ordering::SeqCst), 3);
    }
}
