//! `blocking::scope`: scheduled children that may borrow, under a latch.

use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use super::block_on::blocking_scope;
use super::help::close_latch;
use crate::markers::GivesNothing;
use crate::raw::exec::{Context, Registry, current, traced};
use crate::raw::fork::{Children, EraseToken, Parts, check_all};
use crate::raw::job::{Latch, RawJob};
use crate::sys::unwind::AbortOnUnwind;

/// Starts children that may borrow from outside the call to [`scope`](crate::blocking::scope).
pub struct Scope<'scope, 'env: 'scope> {
    latch: RawJob,
    /// The worker whose thread runs the scope's closure. It counts children with plain writes.
    owner: *const Context,
    /// Whether that closure is still running. Only the owner reads it.
    is_open: Cell<bool>,
    invariant: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

// SAFETY: see the fields. Other threads use only the latch's scope and its atomic count.
unsafe impl Sync for Scope<'_, '_> {}

impl<'scope> Scope<'scope, '_> {
    /// Starts `children`, which must [give nothing](GivesNothing). They may spawn more on the same scope.
    #[inline]
    #[track_caller]
    pub fn spawn<M: GivesNothing, C: Children<M, Output: 'scope> + 'scope>(&self, children: C) {
        // SAFETY: a caller with `&self` is the closure, a child, or something that one of them waits for, so the latch is
        // still waiting. The children are `Send`, and it waits for them within `'scope`.
        unsafe {
            let latch = self.latch.view();
            let registry = Registry::of(latch.scope());
            let allocator = registry.choose_allocator();
            let parts = children.into_parts(EraseToken::new());
            drop(allocator);
            check_all(&parts, registry, None);
            let (context, count) = (registry.context(), &latch.ensure_trailer().scheduled);
            if context.is_none() {
                registry.origin.check();
            }
            let is_owner = context.is_some_and(|context| ptr::eq(context, self.owner)) && self.is_open.get();
            parts.into_jobs(&mut |job| {
                if is_owner {
                    count.add_as_parent()
                } else {
                    count.add()
                }
                registry.start_scheduled(context, job, Some(latch), latch.scope());
            });
        }
    }
}

/// Calls `body` with a new scope on `registry`, or else the current runtime, and waits for the scope's children.
#[track_caller]
pub fn scope<'env, R>(
    registry: Option<&Registry>,
    body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
) -> R {
    // SAFETY: the runtime, the outer scope and the guard are dropped here, in order. The latch is closed once `body` has ended.
    unsafe {
        let registry = current::registry(registry);
        let outer = blocking_scope(&registry);
        let _keep_alive = registry.begin_blocking_call();
        let _entered = registry.enter_as_caller();
        let mut latch = Latch::new(outer, registry.as_ptr());
        let (latch, guard) = (latch.start(), AbortOnUnwind);
        latch.ensure_trailer();
        let owner = registry.context().map_or(ptr::null(), ptr::from_ref);
        let scope = Scope { latch: latch.raw(), owner, is_open: Cell::new(true), invariant: PhantomData };
        let result = catch_unwind(AssertUnwindSafe(|| body(&scope)));
        scope.is_open.set(false);
        let blocked = traced::Blocked::on(latch.raw()).map(|(mut it, _)| (it.joins = Some(traced::family(latch)), it));
        close_latch(latch, 0);
        drop(blocked);
        guard.disarm();
        match (result, latch.raw().free_trailer()) {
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
