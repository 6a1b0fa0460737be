//! What the pool's loop needs in order to run jobs, and setting a thread up for that loop.

use std::ptr::NonNull;

use super::context::{Context, Executor};
use crate::pool::{Filter, Reserved, Reserving, Runner, Worker};
use crate::raw::job::{JobView, Runnable};
use crate::sys::alloc;
use crate::sys::thread::stack_position;
use crate::sys::unwind::AbortOnUnwind;

/// How much of the thread's stack children that are polled inline may use before a fork queues them instead.
const STACK_BUDGET: usize = 32 * 1024;

/// Which jobs a loop starts.
#[derive(Clone, Copy)]
pub enum HelpPolicy<'a> {
    Any,
    /// Only what a blocking call waits for.
    Only(&'a dyn Filter<Runnable>),
    /// The same while worker 0 is kept for its caller, and otherwise any.
    Reserved(&'a dyn Filter<Runnable>),
}

impl Context {
    /// Calls `body`, which starts or runs jobs, with no running job, a fresh budget of stack, the runtime's own
    /// allocator, and `policy`. An unwind aborts.
    pub fn nest<R>(&self, policy: HelpPolicy<'_>, body: impl FnOnce() -> R) -> R {
        let (guard, local) = (AbortOnUnwind, self.local());
        // SAFETY: the pointer is replaced below, while the filter still lives.
        let erase = |filter: &dyn Filter<Runnable>| unsafe {
            std::mem::transmute::<NonNull<dyn Filter<_> + '_>, _>(filter.into())
        };
        let reserved;
        let (filter, reserving) = match policy {
            HelpPolicy::Any => (None, Reserving::Never),
            HelpPolicy::Only(filter) => (Some(erase(filter)), Reserving::Never),
            HelpPolicy::Reserved(call) => {
                let (pool, reservation) = (&self.registry().pool, &local.reservation);
                reserved = Reserved { pool, reservation, call, is_scheduled_by_body };
                (Some(erase(&reserved)), Reserving::NotNow)
            }
        };
        let before = (local.filter.replace(filter), local.reservation.reserving.replace(reserving));
        let outer = self.worker().begin_loop(stack_position().saturating_sub(STACK_BUDGET));
        let _allocator = alloc::choose(self.registry().config.allocator);
        let result = self.with_running(None, body);
        self.worker().end_loop(&outer);
        local.filter.set(before.0);
        local.reservation.reserving.set(before.1);
        guard.disarm();
        result
    }
}

fn is_scheduled_by_body(job: &Runnable) -> bool {
    let is_main_body = |parent: JobView<'_>| parent.trailer().is_some_and(|it| it.is_main_body.get());
    job.view().state().is_scheduled() && job.view().parent().is_some_and(is_main_body)
}

impl Runner<Executor> for Context {
    #[inline(always)]
    fn worker(&self) -> Worker<'_, Executor> {
        self.worker()
    }

    #[inline(always)]
    fn run(&self, job: Runnable) -> Option<Runnable> {
        self.run(job)
    }

    /// Not inline, so that finishing is not compiled again in the user's crate.
    fn flush(&self) -> Option<Runnable> {
        self.flush_deferred()
    }

    /// Only another scheduled child of the same parent, which could not have finished anyway, may go first.
    #[inline]
    fn must_flush_before(&self, next: &Runnable) -> bool {
        let ((parent, count), next) = (self.local().deferred.get(), next.view());
        count != 0 && (next.parent().map(JobView::raw) != parent || !next.state().is_scheduled())
    }

    /// A parent would wait for the other work. The children of the runtime itself can wait.
    #[inline]
    fn must_flush_with_stack(&self) -> bool {
        self.local().deferred.get().0.is_some()
    }
}
