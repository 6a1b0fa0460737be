//! What other threads may use of a worker: its run queues, what it is doing, and its statistics.

use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::run_queue::RunQueue;
use super::{Hooks, Priority};
use crate::sys::clock::{AtomicInstant, Instant};
use crate::sys::park::Unparker;
use crate::sys::sync::hint::Ordering::{Relaxed, Release};
use crate::sys::sync::{hint, lock_std};

/// What one worker has done since its runtime started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkerStats {
    /// The closures and coroutines whose bodies ended on this worker, by returning or panicking.
    pub jobs_run: u64,
    /// How often it took work from another worker, be it one job or a batch.
    pub steals: u64,
    /// How often it went to sleep.
    pub sleeps: u64,
    /// How long it has slept, its present sleep included.
    pub time_asleep: Duration,
    /// Whether it is running a job now.
    pub is_busy: bool,
}

#[derive(Default)]
struct Sleeps {
    count: u64,
    total: Duration,
    since: Option<Instant>,
}

/// The part of a worker that any thread may use.
#[repr(C)]
pub(crate) struct Remote<H: Hooks> {
    /// A boundary calls `Worker::should_switch` if the thread's stack has grown below this address. Others set it to
    /// the maximum to ask for that call, so one comparison tests for both.
    pub(super) preempt_check: hint::AtomicUsize,
    /// Only the worker writes this and the next two.
    jobs_run: hint::AtomicU64,
    steals: hint::AtomicU64,
    /// The priority of what it is running, plus one, or zero while it is idle.
    activity: hint::AtomicU8,
    /// A worker whose last tick is long ago is in a long task, or away, and does not serve its queues.
    pub(super) last_tick: AtomicInstant,
    pub(crate) hooks: H::Remote,
    pub(crate) index: usize,
    /// Work that only this worker may run.
    pub(super) bound: CachePadded<RunQueue<H::Task>>,
    /// Work that any worker may run.
    pub(super) stealable: CachePadded<RunQueue<H::Task>>,
    pub(crate) unparker: Unparker,
    sleeps: std::sync::Mutex<Sleeps>,
}

impl<H: Hooks> Remote<H> {
    pub(super) fn new(index: usize, unparker: Unparker) -> Self {
        Self {
            preempt_check: hint::AtomicUsize::new(usize::MAX),
            jobs_run: hint::AtomicU64::new(0),
            steals: hint::AtomicU64::new(0),
            activity: hint::AtomicU8::new(0),
            last_tick: AtomicInstant::default(),
            hooks: H::Remote::default(),
            index,
            bound: CachePadded::new(RunQueue::new(2 + 2 * index)),
            stealable: CachePadded::new(RunQueue::new(1 + 2 * index)),
            unparker,
            sleeps: std::sync::Mutex::default(),
        }
    }

    /// Makes the worker look at its queues at its next boundary. Pairs with the swap in `should_switch`.
    #[inline]
    pub(crate) fn request_preempt(&self) {
        self.preempt_check.store(usize::MAX, Release);
    }

    #[inline]
    pub(crate) fn unpark(&self) {
        self.unparker.unpark();
    }

    /// For the worker itself.
    #[inline(always)]
    pub(crate) fn count_jobs(&self, count: u64) {
        self.jobs_run.store(self.jobs_run.load(Relaxed) + count, Relaxed);
    }

    pub(super) fn count_steal(&self) {
        self.steals.store(self.steals.load(Relaxed) + 1, Relaxed);
    }

    pub(super) fn activity(&self) -> Option<Priority> {
        self.activity.load(Relaxed).checked_sub(1).map(Priority::from_bits)
    }

    #[inline]
    pub(super) fn set_activity(&self, activity: Option<Priority>) {
        self.activity.store(activity.map_or(0, |priority| priority as u8 + 1), Relaxed);
    }

    pub(super) fn stats(&self) -> WorkerStats {
        let (jobs_run, steals) = (self.jobs_run.load(Relaxed), self.steals.load(Relaxed));
        let (is_busy, now) = (self.activity().is_some(), Instant::now());
        let sleeps = lock_std(&self.sleeps);
        let time_asleep = sleeps.total + sleeps.since.map_or(Duration::ZERO, |since| now - since);
        WorkerStats { jobs_run, steals, sleeps: sleeps.count, time_asleep, is_busy }
    }

    /// Counts the call of `sleep` as one.
    pub(super) fn count_sleep(&self, sleep: impl FnOnce()) {
        let since = Instant::now();
        let mut sleeps = lock_std(&self.sleeps);
        (sleeps.count, sleeps.since) = (sleeps.count + 1, Some(since));
        drop(sleeps);
        sleep();
        let span = since.elapsed();
        let mut sleeps = lock_std(&self.sleeps);
        (sleeps.total, sleeps.since) = (sleeps.total + span, None);
    }
}
