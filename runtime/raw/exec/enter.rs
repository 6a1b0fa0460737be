//! Becoming a worker: a thread claims a worker's slot for as long as it does that worker's work.
//!
//! A runtime's own threads keep theirs for life. With `use_current_thread`, worker 0's is claimed anew
//! for each blocking call.

use std::ptr::{self, NonNull};

use super::context::{Context, Executor, Registry};
use super::live::{KeepAlive, Lifecycle};
use super::main_loop::HelpPolicy;
use crate::pool::{Runner, SlotClaim};
use crate::sys::alloc;
use crate::trace::{self, WorkerId};

/// Makes the calling thread a worker until it is dropped.
pub struct EnterGuard<'a> {
    registry: &'a Registry,
    /// `None` only while it is being dropped.
    claim: Option<SlotClaim<'a, Executor>>,
    before: (*const Context, Option<WorkerId>),
}

impl EnterGuard<'_> {
    pub fn context(&self) -> &Context {
        // SAFETY: the claim is there, and a context is a claimed slot.
        unsafe { &*ptr::from_ref(&**self.claim.as_ref().unwrap_unchecked()).cast() }
    }

    /// Whether the thread was not this worker already, further up its stack.
    pub fn is_outermost(&self) -> bool {
        self.claim.as_ref().is_some_and(SlotClaim::<Executor>::is_only)
    }
}

impl Drop for EnterGuard<'_> {
    fn drop(&mut self) {
        let (is_outermost, index) = (self.is_outermost(), self.context().index());
        if is_outermost {
            self.context().worker().leave();
        }
        // SAFETY: guards are dropped in reverse order, so the one that set that pointer is still there.
        unsafe { Context::replace_current(self.before.0) };
        trace::set_worker(self.before.1);
        self.claim = None;
        if is_outermost {
            if alloc::release_surplus() && !self.registry.leave_trimming_to_others(index) {
                alloc::trim();
            }
            if index == 0 && self.registry.threads.main.is_some() {
                self.registry.notify_main_thread();
                self.registry.shutdown.waiters.notify();
            }
        }
    }
}

impl Registry {
    /// Makes the calling thread worker `index`. `None` if another thread is.
    ///
    /// # Safety
    /// The caller drops the guard before it returns, and after any that it makes later.
    pub(super) unsafe fn enter(&self, index: usize) -> Option<EnterGuard<'_>> {
        let claim = self.pool.slots()[index].claim()?;
        claim.local().hooks.registry.set(Some(NonNull::from(self)));
        // SAFETY: the guard keeps the claim, and puts the pointer back.
        let before = unsafe { Context::replace_current(ptr::from_ref(&*claim).cast()) };
        alloc::set_trim_delegate(|| {
            Context::with(|it| it.registry().leave_trimming_to_others(it.index())) == Some(true)
        });
        let before = (before, trace::set_worker(Some(WorkerId { runtime: self.id, index })));
        Some(EnterGuard { registry: self, claim: Some(claim), before })
    }

    /// The index of the worker whose slot the calling thread has claimed, here or further up its stack.
    pub(super) fn claimed_by_caller(&self) -> Option<usize> {
        Context::with(|context| match ptr::eq(context.registry(), self) {
            true => Some(context.index()),
            false => self.pool.slots().iter().position(|slot| slot.is_claimed_by_caller()),
        })?
    }

    /// The calling thread's index in this runtime, whether or not it is working now.
    pub(crate) fn index_of_caller(&self) -> Option<usize> {
        self.claimed_by_caller().or_else(|| self.is_main_thread().then_some(0))
    }

    /// Makes the calling thread the worker that it is or can be. `None` if there is none, or if it is that already.
    ///
    /// # Safety
    /// As for [`Self::enter`].
    pub(in crate::raw) unsafe fn enter_as_caller(&self) -> Option<EnterGuard<'_>> {
        // SAFETY: the caller's promise, and the context is not kept.
        let guard = unsafe { self.enter(self.context().is_none().then(|| self.index_of_caller())??) }?;
        if guard.is_outermost() {
            guard.context().worker().arrive();
        }
        Some(guard)
    }

    /// Keeps the runtime from ending during a blocking call.
    #[inline]
    #[track_caller]
    pub(in crate::raw) fn begin_blocking_call(&self) -> Option<KeepAlive<'_>> {
        let keep_alive = self.claimed_by_caller().is_none().then(|| self.shutdown.register_blocking_call());
        let is_refused =
            self.shutdown.lifecycle() >= if keep_alive.is_some() { Lifecycle::Closed } else { Lifecycle::Ended };
        assert!(
            !is_refused,
            "this runtime has ended: make blocking calls before it is dropped or waited for, or build another"
        );
        keep_alive
    }

    /// Wakes the other workers, since idle ones give memory back before they park again. False if there is none.
    fn leave_trimming_to_others(&self, caller: usize) -> bool {
        let others = self.pool.slots().iter().filter(|slot| slot.remote().index != caller && slot.is_claimed());
        self.shutdown.lifecycle() != Lifecycle::Ended && others.map(|slot| slot.remote().unpark()).count() != 0
    }

    /// Runs the work that waits for worker 0, and returns how many jobs that was.
    #[track_caller]
    pub(crate) fn run_pending(&self) -> usize {
        assert!(
            self.is_main_thread(),
            "`run_pending` is for worker 0's thread: call it where the runtime was built with `use_current_thread`"
        );
        assert!(
            self.claimed_by_caller().is_none(),
            "`run_pending` cannot be called inside a job: await `yield_now()` instead"
        );
        // SAFETY: it is dropped at the end.
        let Some(guard) = (unsafe { self.enter(0) }) else { return 0 };
        let context = guard.context();
        context.0.local().is_bound_only.set(self.num_threads() > 1);
        context.nest(HelpPolicy::Any, || context.run_queued())
    }
}
