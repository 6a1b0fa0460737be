//! The one loop in which a worker runs jobs, whether it is idle, blocked, or the main thread in `block_on`.

use std::ptr::NonNull;

use super::context::{Context, Executor};
use super::reservation::Reserved;
use crate::pool::{Filter, Lane, Place, Worker};
use crate::raw::job::Runnable;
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
        // SAFETY: the pointers are replaced below, while the filters still live.
        let erase = |filter: &dyn Filter<Runnable>| unsafe {
            std::mem::transmute::<NonNull<dyn Filter<_> + '_>, _>(filter.into())
        };
        let reserved;
        let (filter, reservation) = match policy {
            HelpPolicy::Any => (None, None),
            HelpPolicy::Only(filter) => (Some(erase(filter)), None),
            HelpPolicy::Reserved(filter) => {
                reserved = Reserved(self, filter);
                (None, Some(erase(&reserved)))
            }
        };
        let filters = (local.filter.replace(filter), local.reservation.filter.replace(reservation));
        let outer = self.worker().begin_loop(stack_position().saturating_sub(STACK_BUDGET));
        let _allocator = alloc::choose(self.registry().config.allocator);
        let result = self.with_running(None, body);
        self.worker().end_loop(&outer);
        local.filter.set(filters.0);
        local.reservation.filter.set(filters.1);
        guard.disarm();
        result
    }

    /// Runs `first`, and then other jobs, until `done`. Whoever makes that true unparks this worker, which
    /// `before_sleep` may arrange. It is called inside [`Self::nest`].
    pub fn work_until(&self, first: Option<Runnable>, done: &dyn Fn() -> bool, before_sleep: &dyn Fn()) {
        self.work(first, done, &|| {
            let queued = self.worker().take_queued().or_else(|| self.keep_if_here(self.flush()));
            queued.or_else(|| self.worker().search(done, before_sleep))
        });
    }

    /// Follows one stack after another until `done`, and gets the first job of each from `begin`.
    pub(super) fn work(
        &self,
        mut ready: Option<Runnable>,
        done: &dyn Fn() -> bool,
        begin: &dyn Fn() -> Option<Runnable>,
    ) {
        while !done() {
            let Some(job) = self.next_job(ready.take(), begin) else { continue };
            if self.must_flush_before(job.view())
                && let Some(resumed) = self.flush()
            {
                self.push(job);
                ready = Some(resumed);
            } else {
                ready = self.run(job);
            }
        }
        self.flush_ready(ready);
    }

    /// Runs the next job of the stack, or else one that is queued. False if there is none.
    pub(super) fn run_one(&self, may_steal: bool) -> bool {
        self.nest(HelpPolicy::Only(&self.worker().any_task()), || {
            self.flush_ready(None);
            let job = self.pop().or_else(|| self.worker().take_single(may_steal));
            job.map(|job| self.flush_ready(self.run(job))).is_some()
        })
    }

    /// Puts all that has become ready on the stack, before the worker turns to something else.
    pub fn flush_ready(&self, ready: Option<Runnable>) {
        ready.into_iter().chain(self.flush()).for_each(|job| self.push(job));
    }

    /// `ready` is what the last job made ready.
    #[inline(always)]
    fn next_job(&self, ready: Option<Runnable>, begin: &dyn Fn() -> Option<Runnable>) -> Option<Runnable> {
        if self.is_check_due() && self.should_switch() {
            self.flush_ready(ready);
            return self.worker().switch();
        }
        if let job @ Some(_) = self.keep_if_here(ready).or_else(|| self.pop()) {
            return job;
        }
        // Finished children not yet subtracted from their parent: flush them before taking other work, or the parent
        // would wait for it. Those of the runtime itself can wait until the run queues are empty.
        if self.local().deferred.get().0.is_some() {
            return self.keep_if_here(self.flush());
        }
        begin()
    }

    #[cold]
    #[inline(never)]
    fn should_switch(&self) -> bool {
        self.worker().should_switch()
    }

    /// The next job of the stack, unless the filter refuses it.
    #[inline(always)]
    fn pop(&self) -> Option<Runnable> {
        let job = Worker::<Executor>::pop(&self.0, || self.notify_published())?;
        if self.local().filter.get().is_none() || self.worker().accepts(&job) {
            return Some(job);
        }
        self.push(job);
        None
    }

    /// Returns the job if it may run next on this stack, and otherwise queues it where it belongs.
    #[inline(always)]
    fn keep_if_here(&self, job: Option<Runnable>) -> Option<Runnable> {
        let job = job?;
        if self.worker().place(&job) != Place::Elsewhere && self.worker().accepts(&job) {
            return Some(job);
        }
        self.enqueue(job, Lane::Woken);
        None
    }
}
