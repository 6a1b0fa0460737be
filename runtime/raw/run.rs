//! Running a job once, and suspending it if it is not done.

use super::extra::{Extra, Pending, Stage};
use super::job::{IDLE, Job, LISTED, NAMED, NOTIFIED, Status, VISIBLE};
use super::worker::Worker;
use super::{thread, tree};
use crate::pool::Queue;
use crate::sys::slow_path;
use crate::sys::sync::atomic::Ordering::AcqRel;
use crate::trace::{self, Cause, Label, UserSpan};

impl Extra {
    /// Whether the job is not `Send` and this is not its thread, which can only be because another
    /// thread stands in for worker 0 while the runtime ends; or whether that was so for a child.
    #[inline]
    pub(super) fn is_stranded(&self) -> bool {
        self.local_to.get().is_some_and(|home| self.has_orphan.get() || home != thread::token())
    }
}

impl Worker {
    /// Runs a job that the caller holds, and that belongs on this worker. Returns a job that became
    /// ready as a result, which the caller then holds. Never unwinds.
    #[inline(always)]
    pub(super) fn run(&self, job: Job) -> Option<Job> {
        let status = self.poll(job);
        if status == Status::Returned && self.finish_simply(job) {
            self.job.set(None);
            return None;
        }
        self.conclude(job, status)
    }

    /// Polls a job that the caller holds, unless it must not be. Leaves it as the running job.
    #[inline(always)]
    pub(super) fn poll(&self, job: Job) -> Status {
        if job.is(IDLE | NOTIFIED) {
            // Before the test for cancelling, whose wake this may be.
            job.header().state.fetch_and(!(IDLE | NOTIFIED), AcqRel);
        }
        self.watch_forks_of(job);
        self.job.set(Some(job));
        if job.extra_bits() | job.tree().cancel_bits() | slow_path::flags() == 0 {
            // SAFETY: a job without an `Extra` is queued only with a body and no children left.
            unsafe { job.poll() }
        } else {
            self.poll_with_care(job)
        }
    }

    pub(super) fn poll_with_care(&self, job: Job) -> Status {
        if let Some(extra) = job.extra() {
            if extra.stage.get() != Stage::Live {
                return Status::Ended;
            }
            if extra.is_stranded() {
                tree::wake_all(job.tree().root().map_or(job, |root| root.job()), true);
                return Status::Cancelled;
            }
        }
        if job.tree().is_cancelled() {
            return Status::Cancelled;
        }
        if !slow_path::tracing() || !job.is(VISIBLE) {
            // SAFETY: the body is live, and may be used on this thread.
            return unsafe { job.poll() };
        }
        let sink = &self.runtime().config.on_panic;
        let run = sink.guard(|| begin_traced(job));
        // SAFETY: as above.
        let status = unsafe { job.poll() };
        // A subscriber may use this crate, so it must not find the body's message to `conclude`.
        let (joining, running) = (self.joining.take(), self.job.take());
        sink.guard(|| drop(run));
        self.joining.set(joining);
        self.job.set(running);
        status
    }

    /// Does what follows from a poll. Returns a job that became ready, which may be this one.
    #[inline(never)]
    pub(super) fn conclude(&self, job: Job, status: Status) -> Option<Job> {
        self.job.set(None);
        let stage = match status {
            Status::Suspended => return self.suspend(job),
            Status::Ended => return self.finish(job),
            Status::Cancelled if job.extra().is_none() => {
                // SAFETY: the job has a body and no children, and is `Send`.
                unsafe { job.drop_body() };
                Stage::Ended
            }
            Status::Cancelled => Stage::Abandoned,
            Status::Returned | Status::Panicked => {
                self.count_jobs(job.state() & VISIBLE);
                Stage::Ended
            }
        };
        if let Some(extra) = job.extra() {
            extra.stage.set(stage);
            if !Pending::close(&raw const extra.pending) {
                return None;
            }
        }
        self.finish(job)
    }

    /// Lets go of a job whose poll returned `Pending`. Returns it if it can go on at once.
    fn suspend(&self, job: Job) -> Option<Job> {
        let woke_itself = self.self_woken.get() == Some(job);
        if woke_itself {
            self.self_woken.set(None);
        }
        if let Some(children) = self.joining.take() {
            return (children == 0 || job.header().awaited.fetch_add(children, AcqRel) == -children).then_some(job);
        }
        if !woke_itself && !job.is(NOTIFIED) {
            if !job.is(LISTED) {
                tree::list(self, job);
            }
            if job.tree().is_cancelled() {
                return Some(job);
            }
            if job.mark(IDLE) & NOTIFIED == 0 {
                return None;
            }
        }
        job.note_cause();
        self.runtime().enqueue(Some(self), job, Queue::Yielded);
        None
    }
}

fn begin_traced(job: Job) -> trace::Run {
    let type_name = (job.header().vtable.type_name)();
    let Some(extra) = job.extra() else {
        let label = Label { name: None, origin: None, type_name, id: None };
        return trace::begin(label, Cause::default(), &UserSpan::default());
    };
    let options = extra.options.get();
    let origin = extra.origin.get().filter(|_| !job.is(NAMED));
    let label = Label { name: options.name, origin, type_name, id: options.id };
    trace::begin(label, extra.cause.take(), &extra.with_span(UserSpan::clone))
}
