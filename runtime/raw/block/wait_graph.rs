//! The wait-for graph: whether a queued job is something that a blocked thread waits for.
//!
//! It is if its scope lies inside the awaited one, or inside that of a root whose handle a job is waiting on
//! for which the same holds. The search goes outwards from the queued job.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::raw::exec::{inline_runs, waker};
use crate::raw::fork::{AsClosure, Body};
use crate::raw::job::{CancelScope, JobRef, JobView, JoinScope, Kind, ScopeRef};

/// How often a root with a memo has lost its waiter. The memos beyond it cannot be found, so that outdates them all.
static EPOCH: AtomicU32 = AtomicU32::new(0);

/// Called after taking the waiter from an unfinished root.
#[inline]
pub fn waiter_left(root: &JoinScope) {
    if root.scope.memo.load(Relaxed) != 0 {
        EPOCH.fetch_add(1, Relaxed);
    }
}

/// The jobs that one blocking call waits for.
pub struct WaitSet {
    /// It is only compared.
    scope: *const CancelScope,
    /// Marks the scopes found after a long walk, so that a deep chain is not walked again for each link. Zero until then.
    memo: Cell<u32>,
    /// [`EPOCH`] at the last search.
    epoch: Cell<u32>,
    /// Jobs to which a search had the last reference. Searches run under a queue's lock, and freeing a job may call
    /// the user's allocator, so that waits until the blocking call ends.
    to_free: RefCell<Vec<JobRef>>,
}

/// A job that waits on the handle of the root of scope `of`.
struct Waiter {
    job: JobRef,
    of: *const CancelScope,
}

impl WaitSet {
    const LONG_WALK: usize = 64;

    #[inline]
    pub fn new(scope: *const CancelScope) -> Self {
        Self { scope, memo: Cell::new(0), epoch: Cell::new(0), to_free: RefCell::default() }
    }

    #[inline]
    pub fn contains(&self, job: JobView<'_>) -> bool {
        job.scope().as_ptr() == self.scope || self.search(job.scope())
    }

    fn search(&self, start: ScopeRef<'_>) -> bool {
        let epoch = EPOCH.load(Relaxed);
        if self.epoch.replace(epoch) != epoch {
            self.memo.set(0);
        }
        let (mut waiters, mut steps) = (Vec::new(), 0);
        let mut found = self.walk(start, &mut waiters, &mut steps);
        // The waiters that lead from `start` to the one being looked at, each with how many others were left then.
        let mut path: Vec<(Waiter, usize)> = Vec::new();
        // Jobs may await each other's handles in a circle.
        let mut seen = None::<HashSet<_>>;
        while let Some(waiter) = waiters.pop_if(|_| found.is_none()) {
            std::iter::from_fn(|| path.pop_if(|(_, left)| *left > waiters.len()))
                .for_each(|(it, _)| self.let_go(it.job));
            let left = waiters.len();
            if seen.get_or_insert_default().insert(waiter.job.raw().id()) {
                found = waiter.job.with_scope_locked(|scope| self.walk(scope, &mut waiters, &mut steps)).flatten();
            }
            path.push((waiter, left));
        }
        if let Some(found) = found.filter(|_| steps >= Self::LONG_WALK || self.memo.get() != 0) {
            // The jobs on the way are the next to run, one after the other.
            let (mut last, mut is_whole) = (found, true);
            let mut note = |start: ScopeRef<'_>, last| {
                let end = self.note_outwards(start, last);
                // The root's lock orders this against `waiter_left`: one of the two sees the other.
                is_whole &= last == found || end.and_then(waiter_of).map(|job| self.let_go(job)).is_some();
            };
            for (Waiter { job, of }, _) in path.iter().rev() {
                job.with_scope_locked(|scope| note(scope, last));
                last = *of;
            }
            note(start, last);
            if !is_whole {
                self.memo.set(0);
            }
        }
        waiters.into_iter().chain(path.into_iter().map(|(it, _)| it)).for_each(|it| self.let_go(it.job));
        found.is_some()
    }

    /// Looks outwards from `start` for a scope that is waited for, and notes who waits for the roots on the way.
    fn walk(&self, start: ScopeRef<'_>, waiters: &mut Vec<Waiter>, steps: &mut usize) -> Option<*const CancelScope> {
        let memo = self.memo.get();
        outwards(start).find_map(|scope| {
            *steps += 1;
            let of = scope.as_ptr();
            if of == self.scope || memo != 0 && scope.get().memo.load(Relaxed) == memo {
                return Some(of);
            }
            waiters.extend(waiter_of(scope).map(|job| Waiter { job, of }));
            None
        })
    }

    /// Sets the memo of the scopes from `start` to `last`, which a walk from there has reached, and returns that.
    fn note_outwards<'a>(&self, start: ScopeRef<'a>, last: *const CancelScope) -> Option<ScopeRef<'a>> {
        static MEMOS: AtomicU32 = AtomicU32::new(1);
        while self.memo.get() == 0 {
            self.memo.set(MEMOS.fetch_add(1, Relaxed));
        }
        outwards(start).inspect(|scope| scope.get().memo.store(self.memo.get(), Relaxed)).find(|it| it.as_ptr() == last)
    }

    fn let_go(&self, job: JobRef) {
        self.to_free.borrow_mut().extend(job.drop_unless_last());
    }
}

fn outwards(start: ScopeRef<'_>) -> impl Iterator<Item = ScopeRef<'_>> {
    std::iter::successors(Some(start), |scope| scope.outer())
}

/// The job that is waiting on the handle, if this is a root's scope.
fn waiter_of(scope: ScopeRef<'_>) -> Option<JobRef> {
    let state = scope.join_scope()?.state.lock();
    // SAFETY: a stored waker has been cloned, and so has a count.
    let of_waker = || waker::job_of(state.waker.as_ref()?).map(|job| unsafe { JobRef::new(job) });
    state.rare.as_ref().and_then(|rare| rare.waiter.clone()).or_else(of_waker)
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
