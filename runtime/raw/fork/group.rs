//! Awaited children that can be cancelled without the jobs that await them.
//!
//! A *group* is a scope that a job opens for the length of one await. Jobs that are outside it fork their children into it,
//! and so outlive its cancel, and get its panics as any parent does. Cancelling, priorities and shutdown find a scope by its
//! root, so a job that never runs stands in as that.

use std::future::{pending, poll_fn};

use super::body::{AsClosure, Body};
use super::child::EraseToken;
use super::children::Children;
use super::coro::ScopedCoro;
use super::fork::JoinChildren;
use crate::raw::exec::{Context, Registry, cancel};
use crate::raw::job::{CancelScope, JobRef, JoinScope, Kind, ScopeRef};
use crate::sys::sync::atomic::{AtomicBool, Ordering::Relaxed};
use crate::unstarted::Quiet;

/// An open group, whose members may borrow for `'a`.
pub(crate) struct Group<'a> {
    root: JobRef,
    /// The scope of the job that opened it.
    around: ScopeRef<'a>,
    /// Whether [`Self::cancel`] has been called. Relaxed: it only picks one of the callers.
    is_decided: AtomicBool,
}

// SAFETY: it uses only the atomics and the locks of the two scopes, which outlive it.
unsafe impl Send for Group<'_> {}
// SAFETY: as above.
unsafe impl Sync for Group<'_> {}

/// Cancels a group from anywhere, or does nothing once that has closed.
pub(crate) struct Canceller(JobRef);

impl Canceller {
    pub(crate) fn cancel(&self) {
        cancel::change_tree(&self.0, CancelScope::set_cancelled);
    }
}

impl<'a> Group<'a> {
    /// A job that opens a group, and awaits what `body` makes of it.
    #[inline]
    #[track_caller]
    pub(crate) fn open<T: Send + 'a>(
        body: impl for<'g> FnOnce(&'g Self) -> ScopedCoro<'g, T> + Send + 'a,
    ) -> ScopedCoro<'a, T> {
        // SAFETY: the group is a variable of this job's body, and the child is awaited directly there.
        ScopedCoro::new(async move { unsafe { JoinChildren::<_>::new(body(&Self::new()).0).await } }).transparent()
    }

    /// # Safety
    /// It is called and kept by the body of the running job, which keeps its scope until that body has been dropped.
    unsafe fn new() -> Self {
        let job = Body::<AsClosure, _>::internal_job(|| (), Kind::Closure);
        // SAFETY: the caller's promise. The root is new, has nothing to drop, and gives up the second of its counts. Its
        // parent is the opener or an ancestor, and is read only by the members, which finish before those do.
        unsafe {
            let (context, opener) = Context::in_job().unwrap_unchecked();
            let around = opener.scope();
            let outer_group = around.join_scope().filter(|_| around.get().is_group());
            JoinScope::attach(job, context.registry().as_ptr());
            job.view().scope().get().init_group();
            job.set_parent(outer_group.map_or(Some(opener), |it| it.job().view().parent()).map(|it| it.raw()));
            drop(JobRef::from_counted(job));
            context.register_nested(job.view(), Some(around));
            Self { root: JobRef::from_counted(job), around, is_decided: AtomicBool::new(false) }
        }
    }

    fn scope(&self) -> ScopeRef<'_> {
        // SAFETY: the count keeps the root and its scope, and the opener those around it.
        unsafe { self.root.raw().view() }.scope()
    }

    /// Cancels the members. True for the first caller only.
    pub(crate) fn cancel(&self) -> bool {
        let is_first = !self.is_decided.swap(true, Relaxed);
        if is_first {
            cancel::change_tree(&self.root, CancelScope::set_cancelled);
        }
        is_first
    }

    pub(crate) fn canceller(&self) -> Canceller {
        Canceller(self.root.clone())
    }

    /// A job that runs `children` in the group, and gives what `then` makes of their values. Those are `None` if the group
    /// has been cancelled by their end. If the children panic, it cancels the group.
    #[inline]
    pub(crate) fn member<'g, M: 'g, C: Children<M> + 'g, T: Send>(
        &'g self,
        children: C,
        then: impl FnOnce(Option<C::Output>) -> T + Send + 'g,
    ) -> ScopedCoro<'g, T> {
        let body = async move {
            let is_beside = Context::with_job(|_, job| job.scope().as_ptr() == self.around.as_ptr());
            assert!(is_beside == Some(true), "a group's member is awaited in the scope that the group was opened in");
            let failure = CancelOnDrop(self);
            let values = if self.scope().get().is_cancelled() {
                let _quiet = Quiet::new();
                drop(children);
                None
            } else {
                // SAFETY: the children are `Send`, and are awaited directly in this job's body, which borrows the group.
                let mut join = unsafe { JoinChildren::<_>::new(children.into_parts(EraseToken::new())) };
                // SAFETY: as above, and the group is directly inside this job's scope.
                poll_fn(|_| unsafe { join.poll_in(self.scope()) }).await.filter(|_| !self.scope().get().is_cancelled())
            };
            std::mem::forget(failure);
            // A cancel that came from further out is not the group's own, and drops this job too.
            if values.is_none() && Context::with_job(|_, job| cancel::is_cancelled(job.scope())) == Some(true) {
                return pending().await;
            }
            then(values)
        };
        ScopedCoro::new(body).transparent()
    }
}

impl Drop for Group<'_> {
    fn drop(&mut self) {
        if self.root.state().load().is_registered() {
            // SAFETY: the opener keeps `around`. It is unfinished, or else it is the root of `spawn_local`, whose drop has been
            // deferred: `around` is then its own scope, which is freed after its body.
            unsafe { Registry::unregister(self.root.raw().view(), Some(self.around)) }
        }
    }
}

struct CancelOnDrop<'g, 'a>(&'g Group<'a>);

impl Drop for CancelOnDrop<'_, '_> {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
