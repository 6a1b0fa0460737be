//! The handle of a root.
//!
//! The runtime and the handle each have a count on the job. Whichever comes second, the job's completion or the handle's
//! drop, disposes of the result.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::task::{Poll, Waker};

use crate::pool::{Lane, Priority, Runner};
use crate::raw::block::{WaiterStub, wait, waiter_left};
use crate::raw::exec::{Context, InlineRun, Registry, cancel, current, traced, waker};
use crate::raw::fork::Child;
use crate::raw::job::{CancelScope, Header, JobRef, JoinScope, RawJob, Runnable, ScopeRef};
use crate::sys::origin::Origin;
use crate::sys::slow_path;
use crate::sys::unwind::Panic;
use crate::trace;

/// Why a job has no output.
pub enum Failure {
    Cancelled,
    Panicked(Box<Panic>),
}

/// A started job's result, to be taken once. Dropping it detaches the job.
pub struct RawHandle<T> {
    /// A counted job, with the two flags below in its low bits: a coroutine, which may have one of
    /// these, then fits two registers.
    tagged: NonNull<Header>,
    output: PhantomData<T>,
}

/// The result has been taken.
const TAKEN: usize = 1;
/// A waker may still be stored.
const WAITING: usize = 2;

// SAFETY: the output moves to the thread that has the handle; all else that it touches is atomic or locked.
unsafe impl<T: Send> Send for RawHandle<T> {}
// SAFETY: `&self` gives no access to the output.
unsafe impl<T: Send> Sync for RawHandle<T> {}
impl<T> Unpin for RawHandle<T> {}

impl<T> RawHandle<T> {
    /// Makes `child` a root. The caller must start or refuse [`Self::job`] exactly once.
    #[inline]
    pub(super) fn attach(child: Child<T>, registry: &Registry) -> Self {
        let job = child.into_job();
        // SAFETY: the child owned it, and it has not started.
        unsafe { JoinScope::attach(job, registry.as_ptr()) };
        Self { tagged: job.0, output: PhantomData }
    }

    #[inline(always)]
    pub(super) fn job(&self) -> RawJob {
        // SAFETY: without the flags this is the job's address.
        RawJob(unsafe { NonNull::new_unchecked(self.tagged.as_ptr().map_addr(|address| address & !(TAKEN | WAITING))) })
    }

    #[inline(always)]
    fn counted(&self) -> ManuallyDrop<JobRef> {
        // SAFETY: the handle has a count, which this only borrows.
        ManuallyDrop::new(unsafe { JobRef::from_counted(self.job()) })
    }

    /// The job's own scope. Those around it may be gone.
    #[inline(always)]
    pub(super) fn scope(&self) -> ScopeRef<'_> {
        // SAFETY: a root's scope is freed with its header.
        unsafe { self.job().view() }.scope()
    }

    #[inline(always)]
    fn root(&self) -> &JoinScope {
        // SAFETY: the job is a root.
        unsafe { &*self.scope().as_ptr().cast() }
    }

    fn has(&self, flag: usize) -> bool {
        self.tagged.addr().get() & flag != 0
    }

    #[inline]
    pub fn is_finished(&self) -> bool {
        self.counted().state().load().is_complete()
    }

    pub fn is_taken(&self) -> bool {
        self.has(TAKEN)
    }

    pub fn cancel(&self) {
        if self.is_finished() {
            self.root().scope.set_cancelled()
        } else {
            cancel::change_tree(&self.counted(), CancelScope::set_cancelled)
        }
    }

    /// Whether the job has been told to cancel, even if it had finished by then.
    pub fn was_cancelled(&self) -> bool {
        self.root().scope.is_cancelled()
    }

    pub fn set_priority(&self, priority: Priority) {
        cancel::change_priorities(&self.counted(), |_| priority);
    }

    /// Raises the job's tree to the priority of a waiter, if the job's own is lower.
    #[inline]
    fn lend(&self, priority: Priority) {
        if self.scope().priority() < priority {
            cancel::change_priorities(&self.counted(), |own| own.max(priority));
        }
    }

    /// Takes the job out of its run queue, if it is in one and any worker of `context`'s runtime may run it.
    #[inline]
    fn dequeue(&self, context: &Context) -> Option<Runnable> {
        let (registry, position) = (context.registry(), self.root().position());
        let may_run = self.root().scope.registry == registry.as_ptr() && position.is_served_by(context.index());
        may_run.then(|| registry.dequeue(position, self.job()))?
    }

    /// The result, if the job has finished and it has not been taken.
    #[inline]
    pub fn try_take(&mut self) -> Option<Result<T, Failure>> {
        let state = self.counted().state().load();
        if !state.is_complete() || self.has(TAKEN) {
            return None;
        }
        self.tagged = self.tagged.map_addr(|address| address | TAKEN);
        // SAFETY: the job is complete, so its result is the handle's, and the flag keeps it from a second read.
        Some(unsafe {
            if slow_path::tracing() {
                trace::join(self.job().header().trailer().map(|it| it.notes.closed()).unwrap_or_default().into());
            }
            match state.is_consumed() {
                true => Err(self.job().header().take_panic().map_or(Failure::Cancelled, Failure::Panicked)),
                false => Ok(self.job().payload::<T>().read()),
            }
        })
    }

    /// The result must not have been taken.
    #[inline]
    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<T, Failure>> {
        self.begin_wait(waker);
        self.try_take().map_or(Poll::Pending, Poll::Ready)
    }

    /// Makes the running job, and `waker`, the waiter of this one, unless that has finished.
    #[inline]
    pub fn begin_wait(&mut self, waker: &Waker) {
        if !self.is_finished() {
            // A poll with a waker that does nothing is a peek, not a wait.
            let (is_wait, is_first) = (!waker.data().is_null(), !self.has(WAITING));
            let waker = waker.clone();
            let waiter = Context::with_job(|_, job| {
                let is_unnamed = is_wait && !job.state().is_closure() && waker::job_of(&waker) != Some(job.raw());
                // SAFETY: it is running, and only closures live on stacks.
                is_unnamed.then(|| unsafe { JobRef::new(job.raw()) })
            });
            self.register(waker, waiter.flatten());
            Context::with(|context| {
                // A blocked worker looks only at the ends of the queues.
                let queued = (is_wait && is_first && context.is_blocked()).then(|| self.dequeue(context)).flatten();
                queued.into_iter().for_each(|job| context.enqueue(job, Lane::Woken));
                self.notify_blocked(context);
            });
        }
    }

    /// Lends the job the running one's priority, and runs it here if it is still queued. Only for a body that has
    /// nothing to do but await this handle: any other poll must not take as long as the job does.
    #[inline]
    pub fn help(&self) {
        Context::with_job(|context, running| {
            if self.is_finished() {
                return;
            }
            let priority = running.scope().priority();
            self.lend(priority);
            // A job that a handle can cancel must be free to go while this one runs on.
            let may_inline = running.scope().join_scope().is_none() && self.scope().priority() == priority;
            let is_bound = self.root().position().is_bound();
            if may_inline
                && !is_bound
                && context.accepts_pushes_of(running.scope())
                && context.may_run_inline()
                && let Some(job) = self.dequeue(context)
            {
                let run = InlineRun::new(self.job(), running, 0);
                // SAFETY: it was just made, and the handle keeps the header.
                let poll = || unsafe { InlineRun::during(&raw const run, || context.run(job)) };
                context.with_running(None, || context.flush_ready(poll()));
                context.watch_forks_of(running);
            }
        });
    }

    /// A job of `context`'s runtime now waits for this one, so blocked workers of either runtime may have more to run.
    #[inline]
    fn notify_blocked(&self, context: &Context) {
        context.registry().pool.notify_blocked();
        if context.registry().note_wait_on(self.root().scope.registry) {
            Registry::of_root(&self.counted()).inspect(|other| other.pool.notify_blocked());
        }
    }

    /// The caller then looks again: if the job was complete before this, nobody wakes it.
    fn register(&mut self, waker: Waker, waiter: Option<JobRef>) {
        let is_first = !self.has(WAITING);
        self.tagged = self.tagged.map_addr(|address| address | WAITING);
        self.store_waker(waker, waiter, is_first);
    }

    fn store_waker(&self, waker: Waker, waiter: Option<JobRef>, is_first: bool) {
        let mut state = self.root().state.lock();
        let _replaced = (state.waker.replace(waker), state.replace_waiter(waiter));
        drop(state);
        if is_first {
            self.counted().state().set_join_waker();
        }
        if self.is_finished() {
            // Otherwise it would be dropped wherever the job is freed, perhaps under a lock.
            drop(self.root().take_waker());
        }
    }

    /// Blocks until the job has finished. A worker runs the job's tree meanwhile.
    pub fn block(&mut self) {
        if self.is_finished() {
            return;
        }
        let address = self.root().scope.registry;
        let is_inside = Context::with(|context| context.registry().as_ptr() == address) == Some(true);
        let own = (!is_inside).then(|| current::own_registry_at(address)).flatten();
        let other = (Origin::MAY_DIFFER && !is_inside && own.is_none()).then(|| Registry::of_root(&self.counted()));
        own.iter().chain(&other.flatten()).for_each(|registry| registry.origin.check());
        let is_first = !self.has(WAITING);
        // The waker of an earlier poll. Its destructor may panic, which it must not do inside the worker's loop.
        drop((!is_first).then(|| self.root().take_waker()));
        self.tagged = self.tagged.map_addr(|address| address | WAITING);
        // SAFETY: the job is used only here, and the guard is dropped here.
        unsafe {
            let (running, _blocked) = (Context::in_job(), traced::Blocked::on(self.job()));
            self.lend(running.map_or(Priority::Normal, |(_, job)| job.scope().priority()));
            // Other blocked workers are told at once, since this one may get stuck inside the job.
            let stub = running.map(|(context, job)| {
                let stub = WaiterStub::new(job);
                let _replaced = self.root().state.lock().replace_waiter(Some(stub.counted()));
                self.notify_blocked(context);
                stub
            });
            let _entered = own.as_ref().and_then(|registry| registry.enter_as_caller());
            let register =
                |unparker| self.store_waker(Waker::from(unparker), stub.as_ref().map(WaiterStub::counted), is_first);
            let first = |context: &Context| self.dequeue(context).map(|job| context.worker().begin_with(job));
            wait(&self.root().scope, first, &|| self.is_finished(), &register);
        }
    }
}

impl<T> Drop for RawHandle<T> {
    #[inline]
    fn drop(&mut self) {
        let counted = ManuallyDrop::into_inner(self.counted());
        // Dropped after the result has been disposed of, since its destructor may panic.
        let _waker = (self.has(WAITING) && !self.has(TAKEN)).then(|| self.root().take_waker());
        if self.has(WAITING) && !self.is_finished() {
            waiter_left(self.root());
        }
        if self.has(TAKEN) || counted.state().detach() {
            // SAFETY: the job is complete, so its trailer is the handle's, and so is its output unless that has been taken.
            unsafe {
                let header = self.job().header();
                // The last reference to a sink runs the user's destructor, which must not happen wherever the job is freed.
                let sink = header.trailer().map(|trailer| (drop(header.take_panic()), trailer.sink.take()).1);
                let late = (!self.has(TAKEN)).then(|| self.job().drop_output()).flatten();
                late.into_iter().for_each(|panic| sink.clone().unwrap_or_default().report(panic));
            }
        }
    }
}
