//! Starting and queueing a job: checking its options, and handing it to the pool.

use super::context::{Context, Registry};
use crate::pool::{Lane, Position};
use crate::raw::job::{Header, RawJob, Runnable, ScopeRef, Trailer};
use crate::sys::sync::atomic::Ordering::Relaxed;
use crate::sys::unwind::AbortOnUnwind;

/// The scope of a job that is starting under `inherited`.
#[inline(always)]
pub fn scope_under<'a>(job: &Header, inherited: ScopeRef<'a>) -> ScopeRef<'a> {
    job.trailer()
        .and_then(|trailer| trailer.options.get().priority)
        .map_or(inherited, |own| inherited.with_priority(own))
}

impl Context {
    /// Queues a job as the next in depth-first order if it belongs on this worker's stack, and otherwise where it does.
    #[inline(never)]
    pub fn push(&self, job: Runnable) {
        self.worker().push(job, Lane::Woken);
    }

    /// Pushes a job that has the priority of the deque, and is not bound.
    #[inline(always)]
    pub fn push_on_deque(&self, job: Runnable, is_batchable: bool) {
        if self.0.deque().push(job, is_batchable) {
            if is_batchable {
                // Many more may follow without a boundary, so the pace of earlier jobs says nothing.
                self.0.deque().allow_private(true);
            }
            self.publish();
        }
    }

    /// Pops the job with this id, if it is the newest on the deque.
    #[inline(always)]
    pub fn pop_if(&self, id: usize) -> Option<Runnable> {
        self.0.deque().pop_if(id, || self.notify_published())
    }

    /// Whether a job in `scope` belongs on the deque, unless it is bound or [`Self::slow_bits`] say otherwise.
    #[inline(always)]
    pub fn accepts_pushes_of(&self, scope: ScopeRef<'_>) -> bool {
        self.0.local().accepts_pushes_of(scope.tagged_priority())
    }

    // The pool is generic. These wrappers keep its cold code from being compiled again in the user's crate.

    #[cold]
    #[inline(never)]
    pub fn publish(&self) {
        let guard = AbortOnUnwind;
        self.worker().publish();
        guard.disarm();
    }

    #[cold]
    #[inline(never)]
    fn notify_published(&self) {
        let guard = AbortOnUnwind;
        self.worker().notify_published();
        guard.disarm();
    }

    #[inline(never)]
    pub fn enqueue(&self, job: Runnable, lane: Lane) {
        self.worker().enqueue(job, lane);
    }

    /// Counts a root without a parent that the running job starts. That job keeps the runtime from ending.
    #[inline]
    pub fn register_root(&self, cancels_on_terminate: bool) {
        let started = &self.remote().roots.started[usize::from(cancels_on_terminate)];
        started.store(started.load(Relaxed) + 1, Relaxed);
    }
}

impl Registry {
    /// Puts one of this runtime's jobs at the back of a run queue, from any thread. The job may finish during the
    /// call, so it must not be what keeps `self` alive.
    #[inline(never)]
    pub(in crate::raw) fn enqueue(&self, job: Runnable, lane: Lane) {
        // SAFETY: it is used only here.
        match unsafe { self.context() } {
            Some(context) => context.worker().enqueue(job, lane),
            None => self.pool.inject(job, lane),
        }
    }

    #[inline(never)]
    pub(in crate::raw) fn dequeue(&self, position: Position, job: RawJob) -> Option<Runnable> {
        self.pool.remove(position, job.id())
    }

    /// Checks the options of an unstarted job, and binds a local one to `here`, the calling worker.
    #[inline]
    #[track_caller]
    pub(in crate::raw) fn check(&self, job: &Header, here: Option<usize>) {
        if let Some(trailer) = job.trailer() {
            self.check_options(trailer, here);
        }
    }

    #[track_caller]
    fn check_options(&self, trailer: &Trailer, here: Option<usize>) {
        let (options, is_local) = (trailer.options.get(), trailer.local_to.get().is_some());
        options.check(self.pool.slots().len());
        if is_local {
            trailer.options.set(options.for_local(here));
        }
    }
}
