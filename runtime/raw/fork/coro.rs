//! Children that keep their lifetime in their type: borrowing and local coroutines. Also how a [`Job`]'s options reach
//! its members.

use std::marker::PhantomData;
use std::panic::Location;

use super::child::{Child, EraseToken, Parts};
use super::children::{Children, LocalChildren};
use crate::markers::{Holds, IsCoroutine};
use crate::options::{Job, Options, option_methods};
use crate::raw::exec::Context;
use crate::raw::job::Kind;

/// Makes the drop check see that dropping a body may use what it borrows.
type Borrows<'a> = PhantomData<Box<dyn Send + Sync + 'a>>;

/// A coroutine that may borrow for `'a`. It does nothing until it is awaited or started.
///
/// It is not a [`Future`]: one could be polled and then leaked while its jobs still use what it
/// borrows. Await it in a `#[coro]`, `#[main]` or `#[test]` body, or pass it to a blocking call. If
/// it borrows nothing, it can be awaited anywhere.
///
/// ```
/// use vgjs::prelude::*;
///
/// #[vgjs::coro]
/// async fn length(text: &str) -> usize {
///     text.len()
/// }
///
/// let text = String::from("frame");
/// let coroutine: ScopedCoro<'_, usize> = length(&text);
/// assert_eq!(block_on(coroutine), 5);
/// ```
#[must_use = "a coroutine does nothing until it is awaited or started"]
pub struct ScopedCoro<'a, T>(pub(in crate::raw) Child<T>, Borrows<'a>);

/// A coroutine that is not `Send`: it runs, and is dropped, on the worker that made it.
///
/// It can be a child in local, `#[main]` and `#[test]` bodies, and of [`block_on`](crate::block_on)
/// and [`spawn_local`](crate::spawn_local). `#[coro(local)]` and [`local`](crate::local) make one.
#[must_use = "a coroutine does nothing until it is awaited or started"]
pub struct LocalCoro<'a, T>(Child<T>, Borrows<'a>, PhantomData<*mut ()>);

impl<'a, T: Send> ScopedCoro<'a, T> {
    /// Makes a coroutine of a future that may borrow.
    #[inline(always)]
    #[track_caller]
    pub fn new(future: impl Future<Output = T> + Send + 'a) -> Self {
        // SAFETY: the type keeps the lifetime, and the future is `Send`.
        Self(Child::future(future, Kind::Future, unsafe { EraseToken::new() }), PhantomData)
    }

    /// The body of a `#[coro]` function.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn named(body: impl Future<Output = T> + Send + 'a) -> Self {
        // SAFETY: as above.
        Self(Child::coroutine(body, unsafe { EraseToken::new() }), PhantomData)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn of<M>(children: impl Children<M, Output = T> + 'a) -> Self {
        // SAFETY: as above.
        Self(children.into_job(unsafe { EraseToken::new() }), PhantomData)
    }

    #[track_caller]
    pub(crate) fn of_boxed<M>(children: Box<impl Children<M, Output = T> + 'a>) -> Self {
        // SAFETY: as above.
        Self(children.boxed_into_job(unsafe { EraseToken::new() }), PhantomData)
    }
}

impl<T> ScopedCoro<'_, T> {
    /// Hides a coroutine that only starts others, and counts it as made by the caller. Its options then hold for each of them.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub(crate) fn transparent(self) -> Self {
        self.0.as_ref().state.init_transparent();
        if let Some(trailer) = self.0.as_ref().trailer()
            && Context::with_job(|_, maker| maker.state().is_transparent()) != Some(true)
        {
            trailer.notes.set_origin(Location::caller());
        }
        self
    }

    option_methods!(on_thread);
}

impl<'a, T> LocalCoro<'a, T> {
    /// With `IS_NAMED`, it is the body of a `#[coro(local)]` function.
    #[inline]
    #[track_caller]
    pub(crate) fn future<const IS_NAMED: bool>(future: impl Future<Output = T> + 'a) -> Self {
        // SAFETY: the type keeps the lifetime, and the job is marked as local.
        let erase = unsafe { EraseToken::new() };
        let job = if IS_NAMED { Child::coroutine(future, erase) } else { Child::future(future, Kind::Future, erase) };
        Self(job.local(), PhantomData, PhantomData)
    }

    #[inline]
    #[track_caller]
    pub(crate) fn closure(closure: impl FnOnce() -> T + 'a) -> Self {
        // SAFETY: as above.
        Self(Child::closure(closure, unsafe { EraseToken::new() }).local(), PhantomData, PhantomData)
    }

    /// For the body of `#[main]` or `#[test]`, whose panic does not wait for what it has scheduled.
    pub(crate) fn terminating_on_panic(self) -> Self {
        self.0.as_ref().ensure_trailer().terminate_on_panic.set(true);
        self
    }

    option_methods!();
}

macro_rules! coroutines {
    ($($type:ident),+) => {$(
        impl<T> $type<'_, T> {
            /// Sets the options that `options` has.
            #[inline(always)]
            pub(crate) fn set(self, options: Options) -> Self {
                // SAFETY: a coroutine owns its job, which has not started.
                unsafe { self.0.as_ref().0.set_options(options) };
                self
            }
        }

        // SAFETY: the constructors see to it that the job is `Send` or local.
        #[diagnostic::do_not_recommend]
        unsafe impl<T> LocalChildren<IsCoroutine<T>> for $type<'_, T> {
            type Output = T;
            type Parts = Child<T>;

            #[inline(always)]
            fn into_parts(self, _: EraseToken) -> Child<T> {
                self.0
            }

            #[inline(always)]
            fn into_job(self, _: EraseToken) -> Child<T> {
                self.0
            }

            #[inline]
            fn is_routed(&self) -> bool {
                self.0.is_routed()
            }
        }
    )+};
}
coroutines!(ScopedCoro, LocalCoro);

#[inline]
fn inheriting<P: Parts>(parts: P, options: Options) -> P {
    // SAFETY: they have just been made.
    parts.each(&mut |job| unsafe { job.inherit(options) });
    parts
}

// SAFETY: it passes on what its members do.
#[diagnostic::do_not_recommend]
unsafe impl<M, C: LocalChildren<M>> LocalChildren<Holds<M>> for Job<C> {
    type Output = C::Output;
    type Parts = C::Parts;
    const IS_LARGE: bool = C::IS_LARGE;

    #[inline]
    fn into_parts(self, erase: EraseToken) -> C::Parts {
        inheriting(self.0.into_parts(erase), self.1)
    }

    #[inline]
    fn into_job(self, erase: EraseToken) -> Child<C::Output> {
        inheriting(self.0.into_job(erase), self.1)
    }

    fn boxed_into_job(self: Box<Self>, erase: EraseToken) -> Child<C::Output> {
        inheriting(Box::new(self.0).boxed_into_job(erase), self.1)
    }

    #[inline]
    fn is_routed(&self) -> bool {
        self.1.affect_routing() || self.0.is_routed()
    }
}
