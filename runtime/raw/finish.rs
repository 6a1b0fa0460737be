//! The one way in which every job ends, whether it returned, panicked or was cancelled.
//!
//! A job's end may complete its parent, and that one's parent. This is a loop, so depth costs no stack.

use std::ops::ControlFlow::{self, Break, Continue};

use super::child::drop_unstarted;
use super::entry::Entry;
use super::extra::{Extra, Pending, Stage};
use super::job::{
    AWAITED, BLOCKER, CONTINUATION, DETACHED, DONE, EMPTY, Job, JobRef, KIND, LISTED, REF, ROOT, SCHEDULED, VISIBLE,
};
use super::panic::Panic;
use super::worker::Worker;
use super::{blocker, kin, tree, waker};
use crate::sys::sync::atomic::Ordering::AcqRel;

impl Worker {
    /// The short way for a scheduled job that has returned, if nothing else is the matter with it.
    #[inline(always)]
    pub(super) fn finish_simply(&self, job: Job) -> bool {
        let state = job.state();
        let simple =
            job.is_plain(state ^ SCHEDULED) && job.header().vtable.drop_output.is_none() && self.owe(job.parent());
        if simple {
            self.count_jobs(state & VISIBLE);
            // SAFETY: the runtime owns a scheduled job, and this one has nothing to drop.
            unsafe { job.free_plain() };
        }
        simple
    }

    /// The short way for an awaited child that has returned on its parent's stack, and has at most options
    /// and trace data attached.
    #[inline]
    pub(super) fn finish_in_place(&self, job: Job) -> bool {
        let state = job.state();
        let simple =
            state & !KIND == 0 && job.extra().is_none_or(|extra| !extra.has_dependents() && !extra.has_panic());
        if simple {
            self.job.set(None);
            self.count_jobs(state & VISIBLE);
            job.extra().inspect(|extra| self.close_span(extra));
        }
        simple
    }

    /// Closing a span calls the subscriber, which must not happen wherever the job is freed.
    #[inline]
    fn close_span(&self, extra: &Extra) {
        self.runtime().config.on_panic.guard(|| _ = extra.span.take());
    }

    /// Finishes a job whose body has ended and that has no children left. Returns a job that became
    /// ready as a result.
    #[inline]
    pub(super) fn finish(&self, mut job: Job) -> Option<Job> {
        loop {
            if let Some(extra) = job.extra()
                && let Break(next) = self.wind_up(job, extra)
            {
                return next;
            }
            let (state, parent) = (job.state(), job.parent());
            if state & LISTED != 0 {
                tree::unlist(job, state);
            }
            if state & ROOT != 0 {
                let is_loose = job.tree().is_loose();
                let woken = self.finish_root(job, state);
                if state & SCHEDULED == 0 {
                    self.runtime().root_finished(self, is_loose);
                    return woken;
                }
                woken.into_iter().for_each(|woken| self.dispatch(Entry::single(woken)));
            } else {
                if state >= REF {
                    kin::end_inspections(job, 0);
                }
                if state & SCHEDULED == 0 {
                    return awaited_child_finished(parent?);
                }
                self.discard_result(job, state);
                // SAFETY: the runtime owns a scheduled job, and its body and output are gone.
                unsafe { job.release() };
            }
            job = match parent {
                // It was the only child, and is not counted.
                Some(parent) if state & CONTINUATION != 0 => parent,
                _ if self.owe(parent) => return None,
                _ => self.scheduled_children_finished(parent, 1)?,
            };
        }
    }

    /// Deals with what is in a finishing job's [`Extra`]. Breaks if the job is not finished after all.
    fn wind_up(&self, job: Job, extra: &Extra) -> ControlFlow<Option<Job>> {
        let abandoned = extra.stage.get() == Stage::Abandoned;
        if (abandoned || extra.local_to.get().is_some()) && extra.thread().is_some_and(|index| index != self.index) {
            // The caller queues it on its own worker, where it finishes.
            return Break(Some(job));
        }
        extra.stage.set(Stage::Ended);
        if extra.is_stranded() {
            if job.mark(EMPTY) & EMPTY == 0 {
                self.runtime().add_orphan(job, abandoned);
            }
            // What the orphan borrows must outlive it, even if its parent now ends at home.
            let awaiting = job.parent().filter(|_| !job.is(SCHEDULED)).and_then(Job::extra);
            awaiting.inspect(|parent| parent.has_orphan.set(true));
        } else if abandoned {
            // SAFETY: the body is live, no child is left, and this thread may drop it.
            unsafe { job.drop_body() };
        }
        if extra.has_panic() || job.is(EMPTY) || extra.has_dependents() && job.tree().is_cancelled() {
            self.abandon_rest(job, extra);
        } else if job.is(CONTINUATION) {
            // Its parent has no other child, so this job speaks for it.
            job.parent().and_then(Job::extra).inspect(|parent| parent.continuations.prepend(&extra.continuations));
        } else if let Some(next) = extra.continuations.pop() {
            extra.lends_chain.set(extra.continuations.is_empty());
            next.set_parent(Some(job));
            next.note_cause();
            return Break(Some(next));
        }
        self.close_span(extra);
        Continue(())
    }

    /// Drops the continuations and the output of a job that has failed.
    #[cold]
    fn abandon_rest(&self, job: Job, extra: &Extra) {
        while let Some(skipped) = extra.continuations.pop() {
            // SAFETY: the list owned it, and it has not started.
            self.runtime().config.on_panic.guard(|| unsafe { drop_unstarted(skipped) });
        }
        // SAFETY: the body has ended, and a local job has come home or is empty.
        if let Some(panic) = unsafe { job.drop_output() } {
            job.fail(panic);
        }
        job.mark(EMPTY);
    }

    /// Hands the result to the handle. Returns the job that was awaiting that, if it can go on.
    fn finish_root(&self, job: Job, state: u64) -> Option<Job> {
        // SAFETY: the runtime's count on a root is given up here.
        let _counted = unsafe { JobRef::from_counted(job) };
        let sink = &self.runtime().config.on_panic;
        if sink.0.is_some() && job.header().vtable.drop_output.is_some() && state & (DETACHED | EMPTY) == 0 {
            job.ensure_extra().sink.set(sink.clone());
        }
        let before = kin::end_inspections(job, DONE);
        if before & DETACHED != 0 {
            job.take_sink();
            self.discard_result(job, state);
            return None;
        }
        let waker = job.tree().root().filter(|_| before & AWAITED != 0)?.take_waker()?;
        match waker::job_of(&waker) {
            Some(awaiter) => waker::wake_for(awaiter, self),
            None => sink.guard(|| waker.wake()).and(None),
        }
    }

    /// Drops an output that nobody will read, and passes a panic up.
    #[inline]
    fn discard_result(&self, job: Job, state: u64) {
        // SAFETY: nobody else will take the output, a local job is at home, and the job is released next.
        let late = unsafe { job.drop_output() }.map(|it| Panic::new(it, &self.runtime().config.on_panic));
        // A spawned job's panic has nowhere to go, so it is dropped, which reports it.
        if let Some(panic) = job.take_panic().or(late).filter(|_| state & SCHEDULED != 0) {
            match job.parent().and_then(Job::extra) {
                Some(parent) => parent.set_panic(panic),
                None => self.runtime().set_panic(panic),
            }
        }
    }

    /// Puts off telling `parent` that a scheduled child has finished, so that a batch of siblings
    /// costs one shared write. The work loop pays before it runs anything but another sibling, whose
    /// parent could not have finished anyway.
    #[inline]
    fn owe(&self, parent: Option<Job>) -> bool {
        let (creditor, count) = self.owed.get();
        let can_owe = !self.blocked.get() && (count == 0 || creditor == parent);
        if can_owe {
            self.owed.set((parent, count + 1));
        }
        can_owe
    }

    /// Whether the debt, if any, must be paid before `next` runs.
    #[inline]
    pub(super) fn must_pay_before(&self, next: Job) -> bool {
        let (creditor, count) = self.owed.get();
        count != 0 && (next.parent() != creditor || !next.is(SCHEDULED))
    }

    /// Tells a parent of the children put off by [`Self::owe`]. Returns a job that became ready.
    #[inline]
    pub(super) fn pay(&self) -> Option<Job> {
        // Finishing the parent may run up a debt to its own parent.
        loop {
            let (creditor, count) = self.owed.replace((None, 0));
            if count == 0 {
                return None;
            }
            if let ready @ Some(_) = self.finish(self.scheduled_children_finished(creditor, count)?) {
                return ready;
            }
        }
    }

    /// Returns the parent if these were its last children and its body has ended.
    fn scheduled_children_finished(&self, parent: Option<Job>, count: u64) -> Option<Job> {
        let Some(parent) = parent else {
            self.runtime().scheduled_finished(count);
            return None;
        };
        Pending::subtract(&raw const parent.extra()?.pending, count).then_some(parent)
    }
}

/// Returns the parent if it can go on.
#[inline]
fn awaited_child_finished(parent: Job) -> Option<Job> {
    if parent.header().awaited.fetch_sub(1, AcqRel) != 1 {
        return None;
    }
    if parent.is(BLOCKER) {
        blocker::signal(parent);
        return None;
    }
    parent.note_cause();
    Some(parent)
}
