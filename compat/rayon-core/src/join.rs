//! Running two closures in parallel.

use std::marker::PhantomData;

use crate::current::{current_thread_index, in_global_pool};

/// Runs both closures, in parallel if a thread is free, and gives both values. They may borrow.
///
/// ```
/// let (mut left, mut right) = ([3, 1, 2], [6, 5, 4]);
/// rayon_core::join(|| left.sort(), || right.sort());
/// assert_eq!([left, right], [[1, 2, 3], [4, 5, 6]]);
/// ```
///
/// # Panics
/// Once both have ended, with the panic of `oper_a`, or else with that of `oper_b`.
#[inline]
#[track_caller]
pub fn join<A, B, RA, RB>(oper_a: A, oper_b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
    RA: Send,
    RB: Send,
{
    if current_thread_index().is_none() {
        return in_global_pool(|| vgjs::blocking::join(oper_a, oper_b));
    }
    vgjs::blocking::join(oper_a, oper_b)
}

/// Like [`join`], and tells each closure whether it has left the caller's thread.
///
/// ```
/// // This thread is in no pool, so neither closure can run on it.
/// assert_eq!(rayon_core::join_context(|a| a.migrated(), |b| b.migrated()), (true, true));
/// ```
#[inline]
#[track_caller]
pub fn join_context<A, B, RA, RB>(oper_a: A, oper_b: B) -> (RA, RB)
where
    A: FnOnce(FnContext) -> RA + Send,
    B: FnOnce(FnContext) -> RB + Send,
    RA: Send,
    RB: Send,
{
    let caller = current_thread_index();
    join(move || oper_a(FnContext::after(caller)), move || oper_b(FnContext::after(caller)))
}

/// Where a closure of [`join_context`] runs.
#[derive(Debug)]
pub struct FnContext {
    migrated: bool,
    not_send: PhantomData<*const ()>,
}

impl FnContext {
    /// For a closure that starts on this thread, and was handed in by the thread with index `caller`.
    #[inline]
    fn after(caller: Option<usize>) -> Self {
        Self { migrated: current_thread_index() != caller, not_send: PhantomData }
    }

    /// Whether this thread is another than the one that called [`join_context`].
    #[inline]
    pub fn migrated(&self) -> bool {
        self.migrated
    }
}
