//! Ending a runtime, in four steps:
//!
//! 1. *Terminate*: what was scheduled or spawned is cancelled, and idle jobs are woken to see it.
//! 2. When those jobs and all blocking calls have finished, *close*: coroutines that foreign code
//!    started on behalf of a blocking call are cancelled too, and new work is refused.
//! 3. When no job is left, the threads are told to end, and joined.
//! 4. Local jobs that another thread had to cancel are dropped, if this is their thread.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

use super::context::Registry;
use super::live::{DeferredDrop, Lifecycle};
use super::main_loop::HelpPolicy;
use crate::pool::Runner;
use crate::sys::sync::atomic::Ordering::{Acquire, Relaxed};
use crate::sys::unwind::{AbortOnUnwind, Panic};
use crate::sys::{exit, park, thread};
use crate::trace;

/// Shuts its runtime down when it is dropped. Jobs point to their runtime without a count, and this is what keeps it
/// alive for them: if it is leaked, so is the runtime.
pub struct Owner(Arc<Registry>);

impl Owner {
    pub(crate) fn new(registry: Arc<Registry>) -> Self {
        Self(registry)
    }

    /// Lets the runtime live for ever.
    pub(super) fn leak(self) -> Arc<Registry> {
        ManuallyDrop::new(self).0.clone()
    }
}

impl Deref for Owner {
    type Target = Registry;

    fn deref(&self) -> &Registry {
        &self.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.shut_down();
    }
}

impl Registry {
    /// Whether anything is left that step 2 waits for. A job counts a new root before it finishes, so
    /// the roots are read last.
    fn has_terminating_work(&self) -> bool {
        self.shutdown.has_blocking_calls() || self.shutdown.has_scheduled() || self.has_roots(true)
    }

    fn roots_started(&self) -> u64 {
        self.pool.slots().iter().flat_map(|slot| &slot.remote().hooks.roots.started).map(|it| it.load(Acquire)).sum()
    }

    /// Blocks until `done`. Worker 0's thread works meanwhile; with `stand_in`, so does any other
    /// thread while worker 0 is away, since work that is bound to it would never end otherwise.
    fn wait_until(&self, stand_in: bool, done: &dyn Fn() -> bool) {
        let may_work = self.threads.main.is_some() && (stand_in || self.is_main_thread());
        let ((parker, unparker), guard) = (park::pair(), AbortOnUnwind);
        self.shutdown.waiters.during(&unparker, || {
            if done() {
                return;
            }
            // Pairs with the light fence of a finishing root. It interrupts every core, so an idle runtime ends without it.
            self.pool.settings.fence.heavy();
            while !done() {
                // SAFETY: it is dropped at the end of this round.
                let Some(entered) = may_work.then(|| unsafe { self.enter(0) }).flatten() else {
                    parker.park();
                    continue;
                };
                let context = entered.context();
                let work = || context.nest(HelpPolicy::Any, || context.work_until(None, done, &|| ()));
                self.shutdown.waiters.during(&context.0.remote().unparker, work);
            }
        });
        guard.disarm();
    }

    /// All four steps. Returns the panic of a job that was scheduled outside any job.
    pub(super) fn end(&self) -> Option<Box<Panic>> {
        let guard = AbortOnUnwind;
        self.terminate();
        self.wait_until(true, &|| !self.has_terminating_work());
        if self.shutdown.advance(Lifecycle::Closed) {
            self.wake_idle_jobs();
        }
        // A job of either kind may start one of the other, so nothing may start between the looks.
        self.wait_until(true, &|| {
            let before = self.roots_started();
            !self.has_terminating_work() && !self.has_roots(false) && self.roots_started() == before
        });
        guard.disarm();
        self.end_threads();
        self.run_deferred_drops();
        self.shutdown.panic.lock().take()
    }

    /// Step 3.
    fn end_threads(&self) {
        let stop = || _ = self.shutdown.advance(Lifecycle::Ended);
        let panics = self.threads.join(&self.pool, stop, || trace::runtime_ended(self.id));
        panics.into_iter().for_each(|panic| self.config.on_panic.report(panic));
    }

    /// Step 4. Children were added before their parents.
    fn run_deferred_drops(&self) {
        let caller = Some(thread::id());
        let own: Vec<_> = self.shutdown.deferred_drops.lock().extract_if(.., |it| it.thread == caller).collect();
        for DeferredDrop { job, is_body, .. } in own {
            // SAFETY: this is the job's thread, it has what `is_body` says, and nothing else drops that.
            unsafe {
                let vtable = job.raw().header().vtable;
                let drop = if is_body { Some(vtable.drop_body) } else { vtable.drop_output };
                self.config.on_panic.guard(|| drop.map(|drop| drop(job.raw())));
            }
        }
    }

    /// Waits for a call of `terminate`, or a panic with nowhere else to go, and ends the runtime.
    #[track_caller]
    pub(crate) fn wait_for_termination(&self) {
        assert!(
            self.claimed_by_caller().is_none(),
            "`wait_for_termination` inside a job would wait for itself: call it outside the runtime, or just return"
        );
        self.wait_until(false, &|| self.is_terminated() || self.shutdown.panic.lock().is_some());
        if let Some(panic) = self.end() {
            panic.resume();
        }
    }

    fn has_scheduled_work(&self) -> bool {
        self.shutdown.has_scheduled() && !self.is_terminated()
    }

    /// Starts a thread that waits while the runtime `has_work`, and then ends it.
    fn end_on_new_thread(&self, has_work: fn(&Self) -> bool) {
        let registry = self.arc();
        let end = move || {
            registry.wait_until(true, &|| !has_work(&registry));
            drop(registry.end());
        };
        if thread::Builder::new().spawn(end).is_err() {
            // Nobody will wait for its jobs now, and they point to it.
            std::mem::forget(self.arc());
        }
    }

    /// Makes [`Self::shut_down`] leave the runtime to end by itself.
    pub(crate) fn detach(&self) {
        self.shutdown.is_detached.store(true, Relaxed);
    }

    /// What dropping the [`Owner`] does.
    fn shut_down(&self) {
        let panicking = std::thread::panicking();
        if !self.origin.is_current() {
            // Only its own process and copy of vgjs can end it. A child of `fork()` cannot help dropping it.
            std::mem::forget(self.arc());
            if !self.origin.is_this_copy() && !panicking {
                self.origin.check();
            }
            return;
        }
        if self.is_detached() {
            return self.end_on_new_thread(Self::has_terminating_work);
        }
        if self.claimed_by_caller().is_some() {
            self.terminate();
            self.end_on_new_thread(Self::has_terminating_work);
            assert!(panicking, "a runtime cannot be dropped by one of its own jobs: give the job a `Handle` instead");
            return;
        }
        if exit::holds_loader_lock() {
            // The workers cannot end before this returns, or have been killed.
            self.detach();
            return self.end_on_new_thread(Self::has_scheduled_work);
        }
        if !panicking {
            self.wait_until(true, &|| !self.has_scheduled_work());
        }
        if let Some(panic) = self.end().filter(|_| !panicking) {
            panic.resume();
        }
    }
}
