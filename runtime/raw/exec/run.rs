//! Running a job once, suspending it if it is not done, and the boundaries at which it gives way.

use std::sync::atomic::Ordering::Relaxed;

use super::cancel::{self, is_cancelled, is_inline_caller_cancelled};
use super::context::Context;
use crate::pool::tuning::MAX_SCHEDULED;
use crate::pool::{Lane, Priority};
use crate::raw::job::{CancelScope, JobRef, JobView, Runnable, ScheduledCount, Stage, Status, Trailer};
use crate::sys::slow_path;
use crate::sys::thread::stack_position;
use crate::sys::unwind::AbortOnUnwind;

/// What a body does at an await.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Boundary {
    GoOn,
    /// It returns `Pending`. The runtime has arranged to poll it again, or to drop it.
    GiveWay,
}

impl Context {
    /// Runs a job that belongs on this worker. Returns a job that became ready as a result. Never unwinds.
    #[inline(always)]
    pub fn run(&self, job: Runnable) -> Option<Runnable> {
        let outer = self.remote().outermost.load(Relaxed);
        self.remote().outermost.store(std::ptr::from_ref(job.view().vtable).cast_mut(), Relaxed);
        let status = self.poll(&job);
        self.remote().outermost.store(outer, Relaxed);
        // SAFETY: `job` is not used again if that is true.
        if status == Status::Returned && unsafe { self.finish_fast(job.view(), false) } {
            return None;
        }
        // SAFETY: that is the status of its poll.
        unsafe { self.after_poll(job, status) }
    }

    /// Runs an awaited child on its parent's stack. True if it has finished without being subtracted from the parent.
    pub fn run_inline(&self, job: Runnable) -> bool {
        let status = self.poll(&job);
        // SAFETY: as in `run`.
        unsafe {
            let is_finished = status == Status::Returned && self.finish_fast(job.view(), true);
            if !is_finished {
                self.after_inline_poll(job, status);
            }
            is_finished
        }
    }

    /// Polls a job, unless it must not be. Leaves it as the running job.
    #[inline(always)]
    fn poll(&self, job: &Runnable) -> Status {
        let job = job.view();
        // Before the test for cancelling, whose wake this may be.
        job.state.begin_poll();
        self.watch_forks_of(job);
        self.local().running.set(Some(job.raw()));
        // SAFETY: the callers have the `Runnable`, and act on the status. Without a trailer the job is `Send`, and is
        // queued only with a body.
        unsafe {
            if job.trailer_bits() | self.slow_bits(job.scope()) == 0 {
                (job.vtable.poll)(job.raw())
            } else {
                self.poll_slow(job)
            }
        }
    }

    /// # Safety
    /// The caller has the right to run the job, which is the running one, and passes the result to [`Self::after_poll`].
    pub unsafe fn poll_slow(&self, job: JobView<'_>) -> Status {
        if let Some(trailer) = job.trailer() {
            if trailer.stage.get() != Stage::Live {
                return Status::Ended;
            }
            if trailer.is_off_thread() {
                // SAFETY: the root is unfinished, since this job is in its scope.
                let root = unsafe { JobRef::new(job.scope().join_scope().map_or(job.raw(), |root| root.job())) };
                cancel::change_tree(&root, CancelScope::set_cancelled);
                return Status::Cancelled;
            }
        }
        if is_cancelled(job.scope()) {
            return Status::Cancelled;
        }
        if self.follow_priority_of(job) == Boundary::GiveWay {
            self.give_way();
            return Status::Suspended;
        }
        // SAFETY: the body is live, and may be used on this thread.
        let poll = || unsafe { (job.vtable.poll)(job.raw()) };
        if !slow_path::tracing() || job.state().is_transparent() {
            return poll();
        }
        self.poll_traced(job, poll)
    }

    /// Does what follows from a poll. Returns a job that became ready, which may be this one.
    ///
    /// # Safety
    /// `status` is that of the job's last poll, on this worker.
    #[inline(never)]
    unsafe fn after_poll(&self, job: Runnable, status: Status) -> Option<Runnable> {
        self.local().running.set(None);
        let view = job.view();
        if view.trailer().is_some_and(|it| it.is_main_body.get()) && self.local().joining.get().is_none() {
            self.local().reservation.end(self.registry().num_threads());
        }
        // SAFETY: the status says what has become of the body. A job without a trailer is `Send`, and has no children.
        unsafe {
            let stage = match status {
                Status::Suspended => return self.suspend(job),
                Status::Ended => return self.finish(job.into_job()),
                Status::Cancelled if view.trailer().is_none() => {
                    cancel::drop_body(view);
                    Stage::Ended
                }
                Status::Cancelled => Stage::Cancelling,
                Status::Returned | Status::Panicked => {
                    self.count_jobs(view.state().count());
                    Stage::Ended
                }
            };
            if let Some(trailer) = view.trailer() {
                trailer.stage.set(stage);
                if !ScheduledCount::close(&raw const trailer.scheduled) {
                    return None;
                }
            }
            self.finish(job.into_job())
        }
    }

    /// [`Self::after_poll`] for a job that ran on another's stack, which has no use for a ready job.
    ///
    /// # Safety
    /// The same.
    #[cold]
    pub unsafe fn after_inline_poll(&self, job: Runnable, status: Status) {
        let guard = AbortOnUnwind;
        // SAFETY: the caller's promise.
        unsafe { self.after_poll(job, status) }.into_iter().for_each(|ready| self.push(ready));
        guard.disarm();
    }

    /// Lets go of a job whose poll returned `Pending`. Returns it if it can go on at once.
    fn suspend(&self, job: Runnable) -> Option<Runnable> {
        let view = job.view();
        if let Some(children) = self.local().joining.take() {
            // SAFETY: `job` is the right to run it, and is forgotten unless that is true.
            return (children == 0 || unsafe { view.raw().begin_join(children) }).then_some(job);
        }
        if !view.state().is_notified() {
            if !view.state().is_registered() {
                self.register_idle(view);
            }
            if is_cancelled(view.scope()) {
                return Some(job);
            }
            if view.state.go_idle() {
                return None;
            }
        }
        self.worker().enqueue(job, Lane::Yielded);
        None
    }

    /// Makes the next fork of `job` look closer, if its children do not belong on this deque.
    #[inline(always)]
    pub fn watch_forks_of(&self, job: JobView<'_>) {
        if !self.accepts_pushes_of(job.scope()) {
            self.0.remote().request_preempt();
        }
    }

    /// Acts on a change of the running job's priority. A raised job takes the stack along, since the rest of that is
    /// most likely of the same tree. A lowered one should give way, and so leave it.
    pub fn follow_priority_of(&self, job: JobView<'_>) -> Boundary {
        let (worker, priority) = (self.worker(), job.scope().priority());
        if priority == Priority::from_bits(job.scope().tagged_priority()) || priority == worker.priority() {
            return Boundary::GoOn;
        }
        if priority < worker.priority() {
            return Boundary::GiveWay;
        }
        worker.set_priority(priority);
        worker.may_pop().then(|| self.publish());
        Boundary::GoOn
    }

    /// Suspends the running job as if it had forked no children, which keeps its place on this worker's stack.
    fn give_way(&self) -> Boundary {
        self.local().joining.set(Some(0));
        Boundary::GiveWay
    }

    /// Counts a boundary. True if the caller must now ask one of the slow functions below.
    #[inline(always)]
    pub fn is_check_due(&self) -> bool {
        self.0.local().is_check_due(self.0.remote())
    }

    /// A boundary: whether the jobs on this thread's stack should suspend, so that the worker's loop can turn elsewhere.
    #[inline(always)]
    pub fn should_yield(&self) -> bool {
        self.is_check_due() && self.should_yield_slow()
    }

    #[cold]
    #[inline(never)]
    fn should_yield_slow(&self) -> bool {
        let should_switch = self.worker().should_switch();
        self.running().inspect(|&job| self.watch_forks_of(job));
        should_switch || !self.is_blocked() && is_inline_caller_cancelled()
    }

    /// For a fork by the running job at which a check is due.
    #[cold]
    #[inline(never)]
    pub fn must_fork_slowly(&self, parent: JobView<'_>) -> bool {
        self.should_yield_slow() || !self.has_stack_room() || !self.accepts_pushes_of(parent.scope())
    }

    /// Whether all `outstanding` children of the running job have finished. Stolen ones are given a moment.
    pub fn joins_soon(&self, parent: JobView<'_>, outstanding: i32) -> bool {
        let (has_joined, guard) = (|| parent.has_joined(outstanding), AbortOnUnwind);
        // A cancelled job further up this stack goes only once the running one has suspended.
        if self.local().was_stolen.take() && !has_joined() && !is_inline_caller_cancelled() {
            self.worker().spin_before_suspend(has_joined);
        }
        guard.disarm();
        parent.try_join(outstanding)
    }

    /// Whether the thread's stack has room for another job that is polled inline.
    #[inline]
    pub fn has_stack_room(&self) -> bool {
        stack_position() >= self.0.local().stack_floor.get()
    }

    /// A boundary: whether a job may be polled inline now.
    pub fn may_run_inline(&self) -> bool {
        !self.should_yield() && self.has_stack_room()
    }

    /// The boundary at an await of something other than children, directly in the body of the running `job`.
    #[inline(always)]
    pub fn await_boundary(&self, job: JobView<'_>) -> Boundary {
        let is_due = self.is_check_due();
        if self.slow_bits(job.scope()) == 0 && !is_due { Boundary::GoOn } else { self.await_boundary_slow(job, is_due) }
    }

    #[cold]
    #[inline(never)]
    fn await_boundary_slow(&self, job: JobView<'_>, is_due: bool) -> Boundary {
        if is_cancelled(job.scope())
            || self.follow_priority_of(job) == Boundary::GiveWay
            || is_due && self.should_yield_slow()
        {
            return self.give_way();
        }
        job.trailer().map_or(Boundary::GoOn, |trailer| self.limit_scheduled(job, trailer))
    }

    /// Makes the running `job` yield if it has scheduled far more than has been run, which would otherwise pile up.
    #[inline]
    pub fn limit_scheduled(&self, job: JobView<'_>, trailer: &Trailer) -> Boundary {
        if trailer.scheduled.exceeds(MAX_SCHEDULED) && self.0.deque().newest_is_batchable() {
            job.state.notify();
            return Boundary::GiveWay;
        }
        Boundary::GoOn
    }
}
