//! The edges of the pool's wait-for graph: which job waits on the handle of a root.

use std::marker::PhantomData;

use crate::pool::wait_graph;
use crate::raw::exec::{inline_runs, waker};
use crate::raw::fork::{AsClosure, Body};
use crate::raw::job::{JobRef, JobView, JoinScope, Kind, ScopeRef};

/// Called after taking the waiter from an unfinished root.
#[inline]
pub fn waiter_left(root: &JoinScope) {
    wait_graph::waiter_left(&root.scope.memo);
}

impl wait_graph::Scope for ScopeRef<'_> {
    #[inline]
    fn id(self) -> usize {
        self.as_ptr().addr()
    }

    fn outer(self) -> Option<Self> {
        self.outer()
    }

    fn memo(&self) -> &wait_graph::Memo {
        &self.get().memo
    }
}

impl wait_graph::Waiter for JobRef {
    type Scope<'a> = ScopeRef<'a>;

    fn of(scope: ScopeRef<'_>) -> Option<Self> {
        let state = scope.join_scope()?.state.lock();
        // SAFETY: a stored waker has been cloned, and so has a count.
        let of_waker = || waker::job_of(state.waker.as_ref()?).map(|job| unsafe { JobRef::new(job) });
        state.rare.as_ref().and_then(|rare| rare.waiter.clone()).or_else(of_waker)
    }

    fn id(&self) -> usize {
        self.raw().id()
    }

    fn with_scope<R>(&self, read: impl FnOnce(ScopeRef<'_>) -> R) -> Option<R> {
        self.with_scope_locked(read)
    }

    fn drop_unless_last(self) -> Option<Self> {
        self.drop_unless_last()
    }
}

/// Stands for a job that blocks on a handle. That job may live on a stack, where no count can keep it.
pub struct WaiterStub<'a>(JobRef, PhantomData<JobView<'a>>);

impl<'a> WaiterStub<'a> {
    pub fn new(job: JobView<'a>) -> Self {
        let stub = Body::<AsClosure, _>::internal_job(|| (), Kind::Closure);
        // SAFETY: the stub is new, never starts, and has nothing to drop. It is marked as finished before its scope can go.
        unsafe {
            stub.adopt(None, job.scope());
            (Self(JobRef::new(stub), PhantomData), stub.release()).0
        }
    }

    pub fn counted(&self) -> JobRef {
        self.0.clone()
    }
}

impl Drop for WaiterStub<'_> {
    fn drop(&mut self) {
        self.0.state().finish();
    }
}

/// Shows blocked workers who waits for the roots that run inline on this thread's stack, until it is dropped.
pub struct PublishedWaiters(Vec<(JobRef, Option<JobRef>, WaiterStub<'static>)>);

impl PublishedWaiters {
    /// `None` if there is nothing to show.
    ///
    /// # Safety
    /// The result is dropped before the caller's caller returns to any of those roots.
    pub unsafe fn new() -> Option<Self> {
        let mut all = Vec::new();
        inline_runs(|root, caller| {
            // SAFETY: both are running, further up this stack.
            let (root, stub) = unsafe { (JobRef::new(root), WaiterStub::new(caller.raw().view())) };
            let before = root.join_scope().and_then(|it| it.state.lock().replace_waiter(Some(stub.counted())));
            all.push((root, before, stub));
            false
        });
        (!all.is_empty()).then(|| Self(all))
    }
}

impl Drop for PublishedWaiters {
    fn drop(&mut self) {
        for (root, before, _stub) in self.0.drain(..) {
            let Some(root) = root.join_scope() else { continue };
            let _replaced = root.state.lock().replace_waiter(before);
            waiter_left(root);
        }
    }
}
