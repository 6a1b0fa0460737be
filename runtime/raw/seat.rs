//! Becoming a worker: a thread takes a worker's seat for as long as it does that worker's work.
//!
//! A runtime's own threads keep theirs for life. With `use_current_thread`, worker 0's is taken anew
//! for each blocking call.

use std::cell::Cell;
use std::sync::Arc;

use super::shared::{Life, Shared};
use super::shutdown::Admission;
use super::turns::Appetite;
use super::worker::Worker;
use super::{memory, thread};
use crate::pool::Priority;
use crate::sys::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::trace::{self, WorkerId};

/// Makes the calling thread a worker until it is dropped.
pub(super) struct Seat<'a> {
    worker: &'a Worker,
    /// Whether this took the seat, rather than went back to one that the thread has further up its stack.
    took: bool,
    before: (*const Worker, Option<WorkerId>),
}

impl<'a> Seat<'a> {
    fn new(worker: &'a Worker, took: bool) -> Self {
        let id = WorkerId { runtime: worker.runtime().id, index: worker.index };
        Self { worker, took, before: (Worker::replace_current(worker), trace::set_worker(Some(id))) }
    }

    pub(super) fn worker(&self) -> &'a Worker {
        self.worker
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let worker = self.worker;
        if self.took {
            // Other workers take turns with a shelf even if they are never idle.
            worker.shelve();
            worker.turns.appetite.set(Appetite::Usual);
            worker.set_busy(false);
        }
        Worker::replace_current(self.before.0);
        trace::set_worker(self.before.1);
        if self.took {
            let (runtime, index) = (worker.runtime(), worker.index);
            // Pairs with `take_seat`, and hands over the worker's cells.
            worker.holder.store(0, Release);
            if memory::release_surplus() && !worker.leave_trimming_to_others() {
                memory::trim();
            }
            if index == 0 && runtime.home.is_some() {
                runtime.call_home_if_needed();
                runtime.notify_waiters();
            }
        }
    }
}

impl Shared {
    /// `None` if another thread has the seat.
    pub(super) fn take_seat(&self, index: usize) -> Option<Seat<'_>> {
        self.slot(index).holder.compare_exchange(0, thread::token().get(), Acquire, Relaxed).ok()?;
        let worker = self.worker(index);
        worker.set_busy(true);
        worker.begin_strand(Priority::Normal);
        Some(Seat::new(worker, true))
    }

    /// The index of the worker whose seat the calling thread has, here or further up its stack.
    pub(super) fn seat_of_caller(&self) -> Option<usize> {
        let (current, token) = (Worker::current()?, thread::token().get());
        if std::ptr::eq(current.runtime(), self) {
            return Some(current.index);
        }
        self.slots().position(|slot| slot.holder.load(Relaxed) == token)
    }

    /// Runs the work that waits for worker 0, and returns how many jobs it took from its queues.
    #[track_caller]
    pub(crate) fn run_pending(&self) -> usize {
        assert!(
            self.home == Some(thread::token()),
            "`run_pending` is for worker 0's thread: call it where the runtime was built with `use_current_thread`"
        );
        assert!(
            self.seat_of_caller().is_none(),
            "`run_pending` cannot be called inside a job: await `yield_now()` instead"
        );
        let Some(seat) = self.take_seat(0) else { return 0 };
        let worker = seat.worker();
        // What arrives later waits for the next call, so that a yielding job cannot keep this one going.
        let mut budget = worker.bound.len();
        if self.num_threads() == 1 {
            budget += self.injector.len() + self.slots().map(|slot| slot.open.len()).sum::<usize>();
        } else {
            worker.turns.appetite.set(Appetite::BoundOnly);
        }
        let (taken, done) = (Cell::new(0), Cell::new(false));
        let _nested = worker.nest(false);
        worker.work(&|| done.get(), || {
            let job = (taken.get() < budget).then(|| worker.take_waiting()).flatten();
            done.set(job.is_none());
            job.inspect(|_| taken.set(taken.get() + 1))
        });
        taken.get()
    }
}

/// A thread's stay in a runtime for one blocking call: as a worker if it is one, or else as a guest.
pub(super) struct Visit<'a> {
    worker: Option<&'a Worker>,
    // Dropped in this order.
    seat: Option<Seat<'a>>,
    _admission: Option<Admission<'a>>,
    _keep_alive: Option<Arc<Shared>>,
}

impl<'a> Visit<'a> {
    #[inline]
    fn new(runtime: &'a Shared) -> Self {
        let inside = Worker::of(runtime);
        let seat = match (inside, runtime.seat_of_caller()) {
            (Some(_), _) => None,
            (None, Some(index)) => Some(Seat::new(runtime.worker(index), false)),
            (None, None) => (runtime.home == Some(thread::token())).then(|| runtime.take_seat(0)).flatten(),
        };
        Self { worker: inside.or(seat.as_ref().map(Seat::worker)), seat, _admission: None, _keep_alive: None }
    }

    /// Keeps the runtime from ending until the visit is over.
    #[inline]
    #[track_caller]
    pub(super) fn for_blocking_call(runtime: &'a Shared) -> Self {
        let admission = runtime.seat_of_caller().is_none().then(|| runtime.admit());
        let refused = runtime.life() >= if admission.is_some() { Life::Closed } else { Life::Ended };
        assert!(
            !refused,
            "this runtime has ended: make blocking calls before it is dropped or waited for, or build another"
        );
        let mut visit = Self::new(runtime);
        visit._admission = admission;
        visit
    }

    /// A visit to `runtime`, which may be gone, if the calling thread is one of its workers.
    pub(super) fn if_worker(runtime: *const Shared) -> Option<Self> {
        if let Some(worker) = Worker::of(runtime) {
            return Some(Self::new(worker.runtime()));
        }
        let home = thread::home(|home| std::ptr::eq(home, runtime))?;
        // SAFETY: the visit keeps the runtime alive for as long as it refers to it.
        let mut visit = Self::new(unsafe { &*Arc::as_ptr(&home) });
        visit._keep_alive = Some(home);
        Some(visit)
    }

    pub(super) fn worker(&self) -> Option<&Worker> {
        self.worker
    }

    /// Whether the thread became a worker for this visit.
    pub(super) fn is_outermost(&self) -> bool {
        self.seat.as_ref().is_some_and(|seat| seat.took)
    }
}
