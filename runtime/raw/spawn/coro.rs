//! Futures as children, and the coroutine that is a future itself. `children/future.rs` polls that.

use std::mem::{ManuallyDrop, needs_drop};

use super::handle::RawHandle;
use crate::markers::IsFuture;
use crate::options::{Options, option_methods};
use crate::raw::fork::{Child, EraseToken, LocalChildren, ScopedCoro, is_large};
use crate::raw::job::Kind;
use crate::unstarted::watched::{Watched, holds_coroutine};

/// A coroutine that borrows nothing. It does nothing until it is awaited or started.
///
/// It is also an ordinary future. When other code polls it, it starts as a job without a parent, so
/// it runs in parallel there too, and dropping it then cancels it.
///
/// ```
/// use vgjs::prelude::*;
///
/// #[vgjs::coro]
/// async fn square(n: u64) -> u64 {
///     n * n
/// }
///
/// let coroutines: [Coro<u64>; 2] = [square(3), Coro::new(async { 16 })];
/// assert_eq!(futures::executor::block_on(futures::future::join_all(coroutines)), [9, 16]);
/// ```
#[must_use = "a coroutine does nothing until it is awaited or started"]
pub struct Coro<T>(pub(crate) Progress<T>);

pub(crate) enum Progress<T> {
    Unstarted(ScopedCoro<'static, T>),
    Started(CancelOnDrop<T>),
    Finished,
    Cancelled,
}

pub(crate) struct CancelOnDrop<T>(pub(crate) RawHandle<T>);

impl<T> Drop for CancelOnDrop<T> {
    fn drop(&mut self) {
        if !self.0.is_taken() {
            self.0.cancel();
        }
    }
}

impl<T: Send + 'static> Coro<T> {
    /// Makes a coroutine of a future.
    #[inline(always)]
    #[track_caller]
    pub fn new(future: impl Future<Output = T> + Send + 'static) -> Self {
        Self(Progress::Unstarted(ScopedCoro::new(future)))
    }

    /// Options reach a coroutine that foreign code has started only as far as a new job around it.
    #[inline(always)]
    fn set(self, options: Options) -> Self {
        #[cold]
        fn wrap<T: Send + 'static>(started: Coro<T>) -> ScopedCoro<'static, T> {
            ScopedCoro::new(started)
        }
        let job = match self.0 {
            Progress::Unstarted(job) => job,
            started => wrap(Self(started)),
        };
        Self(Progress::Unstarted(job.set(options)))
    }

    option_methods!(on_thread);
}

/// The unstarted job of `future`, if that is a `Coro`.
#[inline(always)]
fn job_of<F: Future>(future: &F) -> Option<&Child<F::Output>> {
    let is_coro = typeid::of::<F>() == typeid::of::<Coro<F::Output>>();
    // SAFETY: the types are the same but for lifetimes, and `F::Output` is among them.
    match is_coro.then(|| unsafe { &*std::ptr::from_ref(future).cast::<Coro<F::Output>>() })? {
        Coro(Progress::Unstarted(job)) => Some(&job.0),
        _ => None,
    }
}

// SAFETY: it is `Send`.
unsafe impl<F: Future<Output: Send> + Send> LocalChildren<IsFuture<F::Output>> for F {
    type Output = F::Output;
    type Parts = Child<F::Output>;
    const IS_LARGE: bool = is_large::<F>();

    /// An unstarted `Coro` is a job already. One that foreign code has started is awaited by a new job, as any future is.
    #[inline(always)]
    fn into_parts(self, erase: EraseToken) -> Child<F::Output> {
        #[cold]
        #[track_caller]
        fn wrap_started<F: Future>(started: F, erase: EraseToken) -> Child<F::Output> {
            Child::future(started, Kind::Future, erase)
        }
        if typeid::of::<F>() == typeid::of::<Coro<F::Output>>() {
            let this = ManuallyDrop::new(self);
            // SAFETY: the job is all that such a coroutine owns, and `this` is not used again.
            let job = job_of(&*this).map(|job| unsafe { std::ptr::read(job) });
            let Some(job) = job else { return wrap_started(ManuallyDrop::into_inner(this), erase) };
            return job;
        }
        // The constant spares the compiler the watched version for most.
        if const { needs_drop::<F::Output>() } && holds_coroutine::<F::Output>() {
            return Child::future(Watched { future: self }, Kind::Future, erase);
        }
        Child::future(self, Kind::Future, erase)
    }

    #[inline(always)]
    fn into_job(self, erase: EraseToken) -> Child<F::Output> {
        self.into_parts(erase)
    }

    fn boxed_into_job(self: Box<Self>, erase: EraseToken) -> Child<F::Output> {
        Box::into_pin(self).into_parts(erase)
    }

    #[inline(always)]
    fn is_routed(&self) -> bool {
        job_of(self).is_some_and(Child::is_routed)
    }
}
