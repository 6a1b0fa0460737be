//! What a runtime must know in order to end: how far it has got, how much work is unfinished, and who waits for that.
//!
//! Whoever starts work from outside a job counts it, fences, and reads the lifecycle. Whoever advances the lifecycle
//! fences, and reads the counts. So work is either refused or waited for.

use crossbeam_utils::CachePadded;

use crate::raw::job::JobRef;
use crate::sys::sync::Lock;
use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use crate::sys::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, fence};
use crate::sys::thread::ThreadId;
use crate::sys::unwind::Panic;
use crate::threads::Waiters;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lifecycle {
    Running,
    /// What was scheduled or spawned is cancelled.
    Terminated,
    /// No blocking call is left: every root is cancelled, and new work is refused.
    Closed,
    /// No job is left, and the threads end.
    Ended,
}

/// How many roots without a parent one thread has started and finished, by whether `terminate` cancels them.
/// They only grow, so equal sums over all threads, the finished read first, mean that none is left.
#[derive(Default)]
pub struct RootCounts {
    pub started: [AtomicU64; 2],
    pub finished: [AtomicU64; 2],
}

/// The body or output of a local job that finished on a thread which could not drop it.
pub struct DeferredDrop {
    pub job: JobRef,
    pub is_body: bool,
    pub thread: Option<ThreadId>,
}

#[derive(Default)]
pub struct ShutdownState {
    /// A [`Lifecycle`], which only rises, with `Release`.
    lifecycle: AtomicU8,
    /// Nobody owns the runtime, and a thread waits for its work to end. Relaxed: the fence in `wait_until` follows.
    pub is_detached: AtomicBool,
    /// Blocking calls that began outside the runtime.
    blocking: CachePadded<AtomicUsize>,
    /// Unfinished jobs that were scheduled outside any job.
    scheduled: CachePadded<AtomicU64>,
    /// For roots that were started outside any job.
    pub outside: RootCounts,
    /// The first panic of a job that was scheduled outside any job.
    pub panic: Lock<Option<Box<Panic>>>,
    /// The threads that wait for one of the above to change.
    pub(super) waiters: Waiters,
    pub deferred_drops: Lock<Vec<DeferredDrop>>,
}

impl Drop for ShutdownState {
    fn drop(&mut self) {
        // Their thread never came back. Their memory is pinned, so it must not be reused.
        self.deferred_drops.lock().drain(..).for_each(std::mem::forget);
    }
}

/// A blocking call that the runtime waits for.
pub struct KeepAlive<'a>(&'a ShutdownState);

impl Drop for KeepAlive<'_> {
    fn drop(&mut self) {
        if self.0.blocking.fetch_sub(1, AcqRel) == 1 {
            self.0.waiters.notify();
        }
    }
}

impl ShutdownState {
    #[inline]
    pub fn lifecycle(&self) -> Lifecycle {
        match self.lifecycle.load(Acquire) {
            0 => Lifecycle::Running,
            1 => Lifecycle::Terminated,
            2 => Lifecycle::Closed,
            _ => Lifecycle::Ended,
        }
    }

    /// True if this call made the change.
    pub fn advance(&self, to: Lifecycle) -> bool {
        self.lifecycle.fetch_max(to as u8, Release) < to as u8
    }

    /// The caller then checks that the runtime has not closed.
    pub fn register_blocking_call(&self) -> KeepAlive<'_> {
        self.blocking.fetch_add(1, Relaxed);
        fence(SeqCst);
        KeepAlive(self)
    }

    /// Counts a job that is scheduled outside any job. False if it must be dropped instead.
    pub fn register_scheduled(&self) -> bool {
        self.scheduled.fetch_add(1, Relaxed);
        fence(SeqCst);
        let is_open = self.lifecycle() < Lifecycle::Closed;
        if !is_open {
            self.scheduled_finished(1);
        }
        is_open
    }

    pub fn scheduled_finished(&self, count: u64) {
        if self.scheduled.fetch_sub(count, AcqRel) == count {
            self.waiters.notify();
        }
    }

    /// Counts a root that is started outside any job. False if it must be dropped instead.
    pub fn register_root(&self, cancels_on_terminate: bool) -> bool {
        self.outside.started[usize::from(cancels_on_terminate)].fetch_add(1, Relaxed);
        fence(SeqCst);
        let is_open = self.lifecycle() < Lifecycle::Closed;
        if !is_open {
            self.outside.finished[usize::from(cancels_on_terminate)].fetch_add(1, Release);
            self.waiters.notify();
        }
        is_open
    }

    pub fn has_scheduled(&self) -> bool {
        self.scheduled.load(Acquire) != 0
    }

    pub fn has_blocking_calls(&self) -> bool {
        self.blocking.load(Acquire) != 0
    }

    pub fn set_panic(&self, panic: Box<Panic>) {
        let mut first = self.panic.lock();
        let later = if first.is_none() { first.replace(panic) } else { Some(panic) };
        drop(first);
        drop(later);
        self.waiters.notify();
    }
}
