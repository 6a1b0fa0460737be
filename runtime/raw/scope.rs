//! `blocking::scope`: scheduled children that may borrow, under a blocking call.

use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use super::blocker::Blocker;
use super::child::{Erase, Parts};
use super::grammar::Children;
use super::job::Job;
use super::panic::AbortOnUnwind;
use super::route::check_all;
use super::seat::Visit;
use super::shared::Shared;
use super::worker::Worker;

/// Starts children that may borrow for `'scope`.
pub(crate) struct RawScope<'scope> {
    parent: Job,
    /// The worker whose thread runs the scope's closure. It counts children with plain writes.
    owner: *const Worker,
    /// Whether that closure is still running. Only the owner reads it.
    open: Cell<bool>,
    invariant: PhantomData<&'scope mut &'scope ()>,
}

// SAFETY: see the fields. Other threads use only the parent's tree and its atomic count.
unsafe impl Sync for RawScope<'_> {}

impl<'scope> RawScope<'scope> {
    #[inline]
    #[track_caller]
    pub(crate) fn spawn<M, C: Children<M> + 'scope>(&self, children: C)
    where
        C::Output: 'scope,
    {
        let tree = self.parent.tree();
        let runtime = tree.runtime();
        let allocator = runtime.choose_allocator();
        // SAFETY: the children are `Send`, and the scope waits for them within `'scope`.
        let parts = children.into_parts(unsafe { Erase::new() });
        drop(allocator);
        check_all(&parts, runtime, None);
        let worker = Worker::of(runtime);
        let is_owner = worker.is_some_and(|worker| ptr::eq(worker, self.owner)) && self.open.get();
        let pending = &self.parent.ensure_extra().pending;
        parts.into_jobs(&mut |job| {
            // A caller with `&self` is the closure, a child, or something that one of them waits for.
            if is_owner {
                pending.add_as_holder();
            } else {
                pending.add();
            }
            runtime.start_scheduled(worker, job, Some(self.parent), tree);
        });
    }
}

impl Shared {
    /// Calls `body` with a new scope, and waits for the scope's children.
    #[track_caller]
    pub(crate) fn scope<'env, R>(&self, body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R) -> R {
        let visit = Visit::for_blocking_call(self);
        let worker = visit.worker();
        let blocker = Blocker::under(self, worker);
        let parent = blocker.start();
        parent.ensure_extra();
        let owner = worker.map_or(ptr::null(), ptr::from_ref);
        let raw = RawScope { parent, owner, open: Cell::new(true), invariant: PhantomData };
        let scope = Scope { raw, env: PhantomData };

        let guard = AbortOnUnwind;
        let result = catch_unwind(AssertUnwindSafe(|| body(&scope)));
        scope.raw.open.set(false);
        blocker.wait(worker, blocker.close(worker), false);
        guard.disarm();
        match (result, blocker.take_panic()) {
            (Ok(output), None) => output,
            (Ok(output), Some(panic)) => {
                drop(output);
                panic.resume()
            }
            (Err(own), of_child) => {
                drop(of_child);
                std::panic::resume_unwind(own)
            }
        }
    }
}

/// Starts children that may borrow from outside the call to [`scope`](crate::blocking::scope).
pub struct Scope<'scope, 'env: 'scope> {
    pub(crate) raw: RawScope<'scope>,
    env: PhantomData<&'env mut &'env ()>,
}
