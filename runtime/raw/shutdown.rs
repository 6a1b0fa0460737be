//! Ending a runtime, in four steps:
//!
//! 1. *Terminate*: what was scheduled or spawned is cancelled, and suspended jobs are woken to see it.
//! 2. When those jobs and all blocking calls have finished, *close*: coroutines that foreign code
//!    started on behalf of a blocking call are cancelled too, and new work is refused.
//! 3. When no job is left, the threads are told to end, and joined.
//! 4. Local jobs that another thread had to cancel are dropped, if this is their thread.
//!
//! Whoever starts work from outside a job counts it, fences, and reads the runtime's life. Whoever
//! advances that life fences, and reads the counts. So work is either refused or waited for.

use crate::sys::park::Unparker;
use crossbeam_utils::CachePadded;

use super::job::{Job, JobRef};
use super::panic::{AbortOnUnwind, Panic};
use super::shared::{Life, Shared};
use super::thread::{self, ThreadToken};
use super::tree;
use super::worker::Worker;
use crate::sys::slow_path;
use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use crate::sys::sync::atomic::{AtomicU64, AtomicUsize, fence};
use crate::sys::sync::{self, Lock, Mutex};
use crate::trace;

/// How many roots without a parent one thread has started and finished, by whether they are loose.
/// They only grow, so equal sums over all threads, the finished read first, mean that none is left.
#[derive(Default)]
pub(super) struct RootCounts {
    started: [AtomicU64; 2],
    finished: [AtomicU64; 2],
}

/// The body or output of a local job that finished on a thread which could not drop it.
struct Orphan {
    job: JobRef,
    is_body: bool,
    home: Option<ThreadToken>,
}

/// What a runtime needs in order to end.
#[derive(Default)]
pub(super) struct Ending {
    /// Blocking calls that began outside the runtime.
    blocking: CachePadded<AtomicUsize>,
    /// Unfinished jobs that were scheduled outside any job.
    scheduled: CachePadded<AtomicU64>,
    /// For roots that were started outside any job.
    outside: RootCounts,
    /// The first panic of a job that was scheduled outside any job.
    panic: Lock<Option<Box<Panic>>>,
    /// The threads that wait for one of the above to change, and their number.
    waiters: Lock<Vec<Unparker>>,
    waiter_count: AtomicUsize,
    orphans: Lock<Vec<Orphan>>,
    terminating: Lock<Option<slow_path::Terminating>>,
    /// Held while the threads are joined, so that a second caller waits for that too.
    joining: Mutex<()>,
}

impl Drop for Ending {
    fn drop(&mut self) {
        // Their thread never came back. Their memory is pinned, so it must not be reused.
        self.orphans.lock().drain(..).for_each(std::mem::forget);
    }
}

/// A blocking call that the runtime waits for.
pub(super) struct Admission<'a>(&'a Shared);

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        if self.0.ending.blocking.fetch_sub(1, AcqRel) == 1 {
            self.0.notify_waiters();
        }
    }
}

impl Shared {
    /// The caller then checks that the runtime has not closed.
    pub(super) fn admit(&self) -> Admission<'_> {
        self.ending.blocking.fetch_add(1, Relaxed);
        fence(SeqCst);
        Admission(self)
    }

    /// Counts a job that is scheduled outside any job. False if it must be dropped instead.
    pub(super) fn admit_scheduled(&self) -> bool {
        self.ending.scheduled.fetch_add(1, Relaxed);
        fence(SeqCst);
        let open = self.life() < Life::Closed;
        if !open {
            self.scheduled_finished(1);
        }
        open
    }

    pub(super) fn scheduled_finished(&self, count: u64) {
        if self.ending.scheduled.fetch_sub(count, AcqRel) == count {
            self.notify_waiters();
        }
    }

    /// Counts a root without a parent. False if it must be dropped instead. `worker` is the caller, if
    /// it is running a job, which keeps the runtime from ending.
    #[inline]
    pub(super) fn admit_root(&self, worker: Option<&Worker>, is_loose: bool) -> bool {
        let kind = usize::from(is_loose);
        if let Some(worker) = worker {
            worker.roots.started[kind].store(worker.roots.started[kind].load(Relaxed) + 1, Relaxed);
            return true;
        }
        self.ending.outside.started[kind].fetch_add(1, Relaxed);
        fence(SeqCst);
        let open = self.life() < Life::Closed;
        if !open {
            self.ending.outside.finished[kind].fetch_add(1, Release);
            self.notify_waiters();
        }
        open
    }

    #[inline]
    pub(super) fn root_finished(&self, worker: &Worker, is_loose: bool) {
        let finished = &worker.roots.finished[usize::from(is_loose)];
        finished.store(finished.load(Relaxed) + 1, Release);
        // Pairs with the heavy fence in `wait_until`: either that thread sees the count, or this one the life.
        self.fence.light();
        if self.life() != Life::Running {
            fence(SeqCst);
            if !self.has_roots(is_loose) {
                self.notify_waiters();
            }
        }
    }

    fn has_roots(&self, is_loose: bool) -> bool {
        let sum = |count: fn(&RootCounts) -> &[AtomicU64; 2]| {
            let all = self.slots().map(|slot| &slot.roots).chain([&self.ending.outside]);
            all.map(|counts| count(counts)[usize::from(is_loose)].load(Acquire)).sum::<u64>()
        };
        sum(|counts| &counts.finished) != sum(|counts| &counts.started)
    }

    fn has_scheduled(&self) -> bool {
        self.ending.scheduled.load(Acquire) != 0
    }

    /// Whether anything is left that step 2 waits for. A job counts a new root before it finishes, so
    /// the roots are read last.
    fn has_loose_work(&self) -> bool {
        self.ending.blocking.load(Acquire) != 0 || self.has_scheduled() || self.has_roots(true)
    }

    pub(super) fn set_panic(&self, panic: Box<Panic>) {
        let mut first = self.ending.panic.lock();
        let later = if first.is_none() { first.replace(panic) } else { Some(panic) };
        drop(first);
        drop(later);
        self.notify_waiters();
    }

    pub(super) fn add_orphan(&self, job: Job, is_body: bool) {
        let home = job.extra().and_then(|extra| extra.local_to.get());
        self.ending.orphans.lock().push(Orphan { job: JobRef::new(job), is_body, home });
    }

    /// Called after changing something that [`Self::wait_until`] may be waiting for.
    pub(super) fn notify_waiters(&self) {
        fence(SeqCst);
        if self.ending.waiter_count.load(Relaxed) != 0 {
            for waiter in self.ending.waiters.lock().iter() {
                waiter.unpark();
            }
        }
    }

    /// Blocks until `done`. Worker 0's thread works meanwhile; with `stand_in`, so does any other
    /// thread while worker 0 is away, since work that is bound to it would never end otherwise.
    fn wait_until(&self, stand_in: bool, done: impl Fn() -> bool) {
        let may_work = self.home.is_some_and(|home| stand_in || home == thread::token());
        let (parker, unparker) = crate::sys::park::pair();
        let change_waiters = |change: &dyn Fn(&mut Vec<Unparker>, Unparker), unparker: &Unparker| {
            let mut waiters = self.ending.waiters.lock();
            change(&mut waiters, unparker.clone());
            self.ending.waiter_count.store(waiters.len(), Relaxed);
            drop(waiters);
            fence(SeqCst);
        };
        let leave = |waiters: &mut Vec<Unparker>, mine: Unparker| waiters.retain(|it| !it.same_parker(&mine));
        change_waiters(&Vec::push, &unparker);
        let mut has_fenced = false;
        while !done() {
            if !std::mem::replace(&mut has_fenced, true) {
                // It interrupts every core, so a runtime that has nothing to wait for ends without it.
                self.fence.heavy();
                continue;
            }
            match may_work.then(|| self.take_seat(0)).flatten() {
                Some(seat) => {
                    change_waiters(&Vec::push, &seat.worker().unparker);
                    seat.worker().work_until(&done);
                    change_waiters(&leave, &seat.worker().unparker);
                }
                None => parker.park(),
            }
        }
        change_waiters(&leave, &unparker);
    }

    pub(crate) fn is_terminated(&self) -> bool {
        self.life() >= Life::Terminated
    }

    /// Step 1.
    pub(crate) fn terminate(&self) {
        // Before the life changes, so that a job that could see the change takes the slow path.
        let mut terminating = self.ending.terminating.lock();
        if self.life() == Life::Running {
            *terminating = Some(slow_path::Terminating::new());
        }
        let first = self.advance(Life::Terminated);
        drop(terminating);
        if first {
            self.wake_suspended();
            self.notify_waiters();
        }
    }

    fn wake_suspended(&self) {
        fence(SeqCst);
        for slot in self.slots() {
            let jobs: Vec<_> = slot.suspended.lock().counted().collect();
            jobs.into_iter().for_each(|job| tree::wake_all(job.job(), false));
        }
    }

    /// All four steps. Returns the panic of a job that was scheduled outside any job.
    pub(super) fn end(&self) -> Option<Box<Panic>> {
        let guard = AbortOnUnwind;
        self.terminate();
        self.wait_until(true, || !self.has_loose_work());
        if self.advance(Life::Closed) {
            self.wake_suspended();
        }
        // A job of either kind may start one of the other, so nothing may start between the looks.
        self.wait_until(true, || {
            let before = self.roots_started();
            !self.has_loose_work() && !self.has_roots(false) && self.roots_started() == before
        });
        guard.disarm();
        self.end_threads();
        self.drop_orphans();
        self.ending.panic.lock().take()
    }

    fn roots_started(&self) -> u64 {
        self.slots().flat_map(|slot| &slot.roots.started).map(|count| count.load(Acquire)).sum()
    }

    /// Step 3.
    fn end_threads(&self) {
        let joining = sync::lock(&self.ending.joining);
        let mut threads = sync::lock(&self.threads);
        let first = self.advance(Life::Ended);
        let ending = std::mem::take(&mut *threads);
        drop(threads);
        self.slots().for_each(|slot| slot.unpark());
        let panics: Vec<_> = ending.into_iter().filter_map(|thread| thread.join().err()).collect();
        self.ending.terminating.lock().take();
        if first {
            trace::runtime_ended(self.id);
        }
        drop(joining);
        panics.into_iter().for_each(|panic| self.config.on_panic.report(panic));
    }

    /// Step 4. Children were added before their parents.
    fn drop_orphans(&self) {
        let token = Some(thread::token());
        let mine: Vec<_> = self.ending.orphans.lock().extract_if(.., |orphan| orphan.home == token).collect();
        for Orphan { job, is_body, .. } in mine {
            let vtable = job.job().header().vtable;
            let drop = if is_body { Some(vtable.drop_body) } else { vtable.drop_output };
            // SAFETY: this is the job's thread, it holds what `is_body` says, and nothing else drops that.
            self.config.on_panic.guard(|| drop.map(|drop| unsafe { drop(job.job()) }));
        }
    }

    /// Waits for a call of `terminate`, or a panic with nowhere else to go, and ends the runtime.
    #[track_caller]
    pub(crate) fn wait_for_termination(&self) {
        assert!(
            self.seat_of_caller().is_none(),
            "`wait_for_termination` inside a job would wait for itself: call it outside the runtime, or just return"
        );
        self.wait_until(false, || self.is_terminated() || self.ending.panic.lock().is_some());
        if let Some(panic) = self.end() {
            panic.resume();
        }
    }

    /// What dropping a [`Runtime`](crate::Runtime) does.
    pub(crate) fn shut_down(&self) {
        let panicking = std::thread::panicking();
        if self.seat_of_caller().is_some() {
            self.terminate();
            let runtime = self.arc();
            if std::thread::Builder::new().spawn(move || drop(runtime.end())).is_err() {
                // Nobody will wait for its jobs now, and they point to it.
                std::mem::forget(self.arc());
            }
            assert!(panicking, "a runtime cannot be dropped by one of its own jobs: give the job a `Handle` instead");
            return;
        }
        if !panicking {
            let guard = AbortOnUnwind;
            self.wait_until(true, || !self.has_scheduled() || self.is_terminated());
            guard.disarm();
        }
        if let Some(panic) = self.end().filter(|_| !panicking) {
            panic.resume();
        }
    }
}
