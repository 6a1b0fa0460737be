//! The one way in which every job ends, whether it returned, panicked or was cancelled.
//!
//! A job's end may complete its parent, and that one's parent. This is a loop, so depth costs no stack.

use std::ops::ControlFlow::{self, Break, Continue};

use super::cancel::{drop_body, fail, is_cancelled};
use super::context::Context;
use super::live::{DeferredDrop, Lifecycle};
use super::{traced, waker};
use crate::raw::job::{JobRef, JobView, Latch, RawJob, Runnable, ScheduledCount, Snapshot, Stage, Trailer};
use crate::sys::slow_path;
use crate::sys::sync::atomic::Ordering::{AcqRel, Relaxed, Release, SeqCst};
use crate::sys::sync::atomic::fence;
use crate::sys::unwind::Panic;
use crate::trace::Start;

impl Context {
    /// Finishes a job. Returns one that became ready as a result.
    ///
    /// # Safety
    /// The caller has the right to run the job. Its body has ended or is being cancelled, and it has no children left.
    #[inline]
    pub(in crate::raw) unsafe fn finish(&self, mut job: RawJob) -> Option<Runnable> {
        // SAFETY: each job that the loop comes to meets the caller's promise. Its view is not used once it has been
        // released or its parent told, and a parent is used only while this job is still counted in it.
        unsafe {
            loop {
                let view = job.view();
                if let Some(trailer) = view.trailer()
                    && let Break(next) = self.run_continuations(view, trailer)
                {
                    return Some(next);
                }
                let (state, parent) = (view.state(), view.parent().map(JobView::raw));
                if state.is_registered() {
                    self.unregister(view);
                }
                if state.is_root() {
                    let cancels_on_terminate = view.scope().cancels_on_terminate();
                    let woken = self.finish_root(view, state);
                    if !state.is_scheduled() {
                        self.count_finished_root(cancels_on_terminate);
                        return woken;
                    }
                    woken.into_iter().for_each(|woken| self.push(woken));
                } else {
                    // A walk of its list may have taken a reference before it left that.
                    if state.has_refs() || state.is_registered() && view.state().has_refs() {
                        view.state.finish();
                    }
                    if !state.is_scheduled() {
                        return awaited_child_finished(parent?);
                    }
                    self.discard_result(view, state);
                    job.release();
                }
                job = match parent {
                    // It was the only child, and is not counted.
                    Some(parent) if state.is_continuation() => parent,
                    _ if self.defer_decrement(parent) => return None,
                    _ => self.scheduled_children_finished(parent, 1)?,
                };
            }
        }
    }

    /// [`Self::finish`] for a job that has returned and to which nothing else has happened, as is so for nearly all.
    /// An awaited one must be running `inline`: its parent takes the output without being told. False if it is not so.
    ///
    /// # Safety
    /// The caller has the right to run the job, and gives it up if this is true.
    #[inline(always)]
    pub(super) unsafe fn finish_fast(&self, job: JobView<'_>, inline: bool) -> bool {
        let state = job.state();
        let is_plain = if inline {
            state.unless_plain_awaited() == 0 && job.trailer().is_none_or(|it| !it.has_dependents() && !it.has_panic())
        } else {
            state.unless_plain_scheduled() | job.trailer_bits() as u64 == 0
                && job.vtable.drop_output.is_none()
                && self.defer_decrement(job.parent().map(JobView::raw))
        };
        if is_plain {
            self.local().running.set(None);
            self.count_jobs(state.count());
            if inline {
                job.trailer().inspect(|trailer| self.close_span(trailer));
            } else {
                // SAFETY: the runtime owns a scheduled job, and this one has nothing to drop.
                unsafe { job.raw().free_plain() };
            }
        }
        is_plain
    }

    /// Closing a span calls the subscriber, which must not happen wherever the job is freed.
    #[inline]
    fn close_span(&self, trailer: &Trailer) {
        self.registry().config.on_panic.guard(|| _ = trailer.notes.span.take());
    }

    /// Deals with what is in a finishing job's trailer. Breaks with a job that must run first: a continuation, or this
    /// one on its own worker.
    unsafe fn run_continuations(&self, job: JobView<'_>, trailer: &Trailer) -> ControlFlow<Runnable> {
        let is_cancelling = trailer.stage.get() == Stage::Cancelling;
        if (is_cancelling || trailer.local_to.get().is_some()) && job.bound_to().is_some_and(|it| it != self.index()) {
            // SAFETY: the caller's right passes on.
            return Break(unsafe { Runnable::new(job.raw()) });
        }
        trailer.stage.set(Stage::Ended);
        if trailer.is_off_thread() {
            if job.state.consume() {
                // SAFETY: the caller has the right to run it, and a local job is not on a stack.
                let counted = unsafe { JobRef::new(job.raw()) };
                let deferred = DeferredDrop { job: counted, is_body: is_cancelling, thread: trailer.local_to.get() };
                self.registry().shutdown.deferred_drops.lock().push(deferred);
            }
            // What it borrows must outlive it, even if its parent now ends on its own thread.
            let awaiting = job.parent().filter(|_| !job.state().is_scheduled()).and_then(|it| it.header().trailer());
            awaiting.inspect(|parent| parent.has_deferred_drop.set(true));
        } else if is_cancelling {
            // SAFETY: the body is live, no child is left, and this thread may drop it.
            unsafe { drop_body(job) };
        }
        if trailer.has_panic() || job.state().is_consumed() || trailer.has_dependents() && is_cancelled(job.scope()) {
            // SAFETY: the body has ended, and a local job is on its thread or has been consumed.
            unsafe { self.skip_continuations(job, trailer) };
        } else if job.state().is_continuation() {
            // Its parent has no other child, so this job may use the parent's list.
            job.parent()
                .and_then(|it| it.header().trailer())
                .inspect(|it| it.continuations.prepend(&trailer.continuations));
        } else if let Some(next) = trailer.continuations.pop() {
            trailer.child_appends_here.set(trailer.continuations.is_empty());
            // SAFETY: the list owned it, and it has its scope. This job goes on finishing when that one has.
            unsafe {
                next.set_parent(Some(job.raw()));
                slow_path::tracing().then(|| traced::start(next, Start::after(traced::family(job))));
                return Break(Runnable::new(next));
            }
        }
        trailer.notes.close(traced::family(job));
        self.close_span(trailer);
        Continue(())
    }

    /// Drops the continuations and the output of a job that has failed.
    #[cold]
    unsafe fn skip_continuations(&self, job: JobView<'_>, trailer: &Trailer) {
        while let Some(skipped) = trailer.continuations.pop() {
            // SAFETY: the list owned it, and it has not started.
            self.registry().config.on_panic.guard(|| unsafe { skipped.drop_unstarted() });
        }
        // SAFETY: the caller may take the output.
        if let Some(panic) = unsafe { job.raw().drop_output() } {
            fail(job, panic);
        }
        job.state.consume();
    }

    /// Hands the result to the handle. Returns the job that was awaiting that, if it can go on.
    unsafe fn finish_root(&self, job: JobView<'_>, state: Snapshot) -> Option<Runnable> {
        // SAFETY: the runtime's count on a root is given up here.
        let counted = unsafe { JobRef::from_counted(job.raw()) };
        let sink = &self.registry().config.on_panic;
        if sink.0.is_some() && job.vtable.drop_output.is_some() && !state.is_detached() && !state.is_consumed() {
            job.ensure_trailer().sink.set(sink.clone());
        }
        let before = job.state.finish_root();
        if before.is_detached() {
            job.trailer().inspect(|trailer| drop(trailer.sink.take()));
            // SAFETY: with the handle gone, the result is this thread's.
            unsafe { self.discard_result(job, state) };
            return None;
        }
        let waker = counted.join_scope().filter(|_| before.has_join_waker())?.take_waker()?;
        match waker::job_of(&waker) {
            // SAFETY: the waker keeps the header.
            Some(waiter) => unsafe { waker::wake_for(waiter, self) },
            None => sink.guard(|| waker.wake()).and(None),
        }
    }

    #[inline]
    fn count_finished_root(&self, cancels_on_terminate: bool) {
        let (registry, finished) = (self.registry(), &self.remote().roots.finished[usize::from(cancels_on_terminate)]);
        finished.store(finished.load(Relaxed) + 1, Release);
        // Pairs with the heavy fence in `wait_until`: either that thread sees the count, or this one the lifecycle.
        registry.pool.settings.fence.light();
        if registry.shutdown.lifecycle() != Lifecycle::Running || registry.is_detached() {
            fence(SeqCst);
            if !registry.has_roots(cancels_on_terminate) {
                registry.shutdown.waiters.notify();
            }
        }
    }

    /// Drops an output that nobody will read, and passes a panic up. The job is released next.
    #[inline]
    unsafe fn discard_result(&self, job: JobView<'_>, state: Snapshot) {
        // SAFETY: nobody else will take the output, and a local job is on its thread.
        let late = unsafe { job.raw().drop_output() }.map(|it| Panic::new(it, &self.registry().config.on_panic));
        // A spawned job's panic has nowhere to go, so it is dropped, which reports it.
        if let Some(panic) = job.take_panic().or(late).filter(|_| state.is_scheduled()) {
            match job.parent().and_then(|parent| parent.header().trailer()) {
                Some(parent) => parent.set_panic(panic),
                None => self.registry().shutdown.set_panic(panic),
            }
        }
    }

    /// Puts off subtracting a finished scheduled child from `parent`, so that a batch of siblings costs one shared
    /// write. The loop flushes the count before it runs anything but another sibling, whose parent could not have
    /// finished anyway. False if another parent's children are waiting to be subtracted.
    #[inline]
    fn defer_decrement(&self, parent: Option<RawJob>) -> bool {
        let (deferred_for, count) = self.local().deferred.get();
        let can_defer = count == 0 || deferred_for == parent;
        if can_defer {
            self.local().deferred.set((parent, count + 1));
        }
        can_defer
    }

    /// Subtracts the deferred children from their parent. Returns a job that became ready.
    #[inline]
    pub(super) fn flush_deferred(&self) -> Option<Runnable> {
        // Finishing the parent may defer a decrement of its own parent.
        loop {
            let (parent, count) = self.local().deferred.replace((None, 0));
            if count == 0 {
                return None;
            }
            // SAFETY: that many children have finished. The parent is returned only if it must now be finished.
            if let ready @ Some(_) = unsafe { self.finish(self.scheduled_children_finished(parent, count)?) } {
                return ready;
            }
        }
    }

    /// Returns the parent if these were its last children and its body has ended.
    unsafe fn scheduled_children_finished(&self, parent: Option<RawJob>, count: u64) -> Option<RawJob> {
        let Some(parent) = parent else {
            self.registry().shutdown.scheduled_finished(count);
            return None;
        };
        // SAFETY: the children are still counted in the parent.
        unsafe { ScheduledCount::subtract(&raw const parent.header().trailer()?.scheduled, count) }.then_some(parent)
    }
}

/// Returns the parent if it can go on.
#[inline]
unsafe fn awaited_child_finished(parent: RawJob) -> Option<Runnable> {
    // SAFETY: the child is still counted in the parent, and whoever brings the counter to zero has the right to run it.
    unsafe {
        if parent.header().join_counter.fetch_sub(1, AcqRel) != 1 {
            return None;
        }
        if parent.header().state().is_latch() {
            Latch::set(parent).unpark();
            return None;
        }
        Some(Runnable::new(parent))
    }
}
