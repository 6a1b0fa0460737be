//! Getting the tasks of a queue run by a runtime's workers.
//!
//! The vgjs job that is spawned for a task does not own it, but takes whatever is first in the queue. So another
//! thread can take the task instead, if no worker comes.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicUsize, fence};
use std::time::{Duration, Instant};

use async_task::Runnable;
use vgjs::{Handle, JobExt, Priority};

use super::queue::{Queue, Schedule};

/// How long one job goes on taking tasks. Without it, each short poll of an I/O task would wait for a turn of its
/// own behind long computations.
const TIME_SLICE: Duration = Duration::from_micros(100);

/// The workers that serve a queue.
#[derive(Clone)]
pub(super) struct Workers {
    pub(super) runtime: Handle,
    pub(super) priority: Priority,
    /// What the jobs are called in a trace.
    pub(super) name: &'static str,
}

pub(super) struct Dispatcher {
    pub(super) queue: Queue,
    workers: Option<Workers>,
    /// Jobs that are spawned and have not started. There is one whenever the queue has a task.
    waiting_jobs: AtomicUsize,
    started_jobs: AtomicUsize,
    /// How many threads are in a task now.
    running: AtomicUsize,
}

impl Dispatcher {
    /// Without `workers`, a task waits until somebody ticks the queue.
    pub(super) fn new(workers: Option<Workers>) -> Arc<Self> {
        let [waiting_jobs, started_jobs, running] = Default::default();
        Arc::new(Self { queue: Queue::default(), workers, waiting_jobs, started_jobs, running })
    }

    fn request_worker(self: &Arc<Self>) {
        let Some(Workers { runtime, priority, name }) = &self.workers else { return };
        // Pairs with the fence in `work`: this sees that a job has started, or that job sees the task.
        fence(SeqCst);
        let one_more = |waiting| (waiting < runtime.num_threads()).then_some(waiting + 1);
        if self.waiting_jobs.fetch_update(Relaxed, Relaxed, one_more).is_ok() {
            let this = self.clone();
            drop(runtime.spawn((move || this.work()).with_priority(*priority).with_name(name)));
        }
    }

    fn work(self: &Arc<Self>) {
        self.started_jobs.fetch_add(1, Relaxed);
        self.waiting_jobs.fetch_sub(1, Relaxed);
        fence(SeqCst);
        let start = Instant::now();
        while let Some(task) = self.queue.pop() {
            // The task may be long, so the rest must not depend on this job.
            if !self.queue.is_empty() {
                self.request_worker();
            }
            self.start(task).run();
            if start.elapsed() > TIME_SLICE {
                break;
            }
        }
    }

    /// Counts a task from the queue as running until it has been polled.
    pub(super) fn start(&self, task: Runnable) -> Started<'_> {
        self.running.fetch_add(1, Relaxed);
        Started(self, task)
    }

    pub(super) fn running(&self) -> usize {
        self.running.load(Relaxed)
    }

    /// A number that changes whenever a worker comes to the queue.
    pub(super) fn visits(&self) -> usize {
        self.started_jobs.load(Relaxed)
    }
}

impl Schedule for Dispatcher {
    fn queue(&self) -> &Queue {
        &self.queue
    }

    fn task_arrived(self: &Arc<Self>) {
        self.request_worker();
    }
}

/// A task that is counted in [`Dispatcher::running`].
#[must_use]
pub(super) struct Started<'a>(&'a Dispatcher, Runnable);

impl Started<'_> {
    pub(super) fn run(self) {
        self.1.run();
        self.0.running.fetch_sub(1, Relaxed);
    }
}
