//! The three kinds of coroutine: owned, borrowing and local.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use super::markers::{IsClosure, IsCoroutine, IsFuture};
use super::options::option_methods;
use super::watched::{self, Watched, holds_coroutine};
use crate::Priority;
use crate::raw::{
    Child, Children, Erase, Failure, Kind, LocalChildren, Options, RawHandle, Sendable, Unsendable, current,
};

/// How the names of the coroutine types begin.
pub(super) const MODULE: &str = module_path!();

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
pub struct Coro<T>(Progress<T>);

enum Progress<T> {
    Unstarted(Sendable<'static, T>),
    Started(CancelOnDrop<T>),
    Finished,
    Cancelled,
}

struct CancelOnDrop<T>(RawHandle<T>);

impl<T> Drop for CancelOnDrop<T> {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl<T: Send + 'static> Coro<T> {
    /// Makes a coroutine of a future.
    #[inline(always)]
    #[track_caller]
    pub fn new(future: impl Future<Output = T> + Send + 'static) -> Self {
        ScopedCoro::new(future).into_future()
    }

    /// Options reach a coroutine that foreign code has started only as far as a new job around it.
    fn set(self, options: Options) -> Self {
        match self.0 {
            Progress::Unstarted(job) => Self(Progress::Unstarted(job.set(options))),
            started => Self::new(Self(started)).set(options),
        }
    }

    option_methods!(on_thread);
}

impl<T> Coro<T> {
    /// One that foreign code has started is not started again, but awaited by a new job.
    #[inline(always)]
    #[track_caller]
    pub(super) fn into_child(self, erase: Erase) -> Child<T> {
        #[cold]
        #[track_caller]
        fn wrap<T>(started: Progress<T>, erase: Erase) -> Child<T> {
            Child::future(Coro(started), erase)
        }
        match self.0 {
            Progress::Unstarted(job) => job.into_child(erase),
            started => wrap(started, erase),
        }
    }

    #[inline]
    pub(super) fn is_routed(&self) -> bool {
        matches!(&self.0, Progress::Unstarted(job) if job.is_routed())
    }
}

impl<T> Unpin for Coro<T> {}

impl<T> Future for Coro<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        self.0 = match std::mem::replace(&mut self.0, Progress::Finished) {
            Progress::Unstarted(job) => Progress::Started(CancelOnDrop(current::runtime().start_polled(job))),
            other => other,
        };
        let result = match &mut self.0 {
            Progress::Started(started) => ready!(started.0.poll(context.waker())),
            Progress::Cancelled => Err(Failure::Cancelled),
            _ => panic!("a `Coro` was polled after it had finished"),
        };
        self.0 = if matches!(result, Err(Failure::Cancelled)) { Progress::Cancelled } else { Progress::Finished };
        output_or_panic(result, context.waker())
    }
}

/// What a future that has no way to give an error makes of a root's result.
pub(crate) fn output_or_panic<T>(result: Result<T, Failure>, waker: &Waker) -> Poll<T> {
    match result {
        Ok(output) => Poll::Ready(output),
        Err(Failure::Panicked(payload)) => std::panic::resume_unwind(payload),
        Err(Failure::Cancelled) if current::will_be_dropped(waker) => Poll::Pending,
        Err(Failure::Cancelled) => panic!(
            "a coroutine was cancelled because its runtime was terminated, so it has no value: \
             `spawn` it and await the handle to get an error instead"
        ),
    }
}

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
pub struct ScopedCoro<'a, T>(Sendable<'a, T>);

impl<'a, T: Send> ScopedCoro<'a, T> {
    /// Makes a coroutine of a future that may borrow.
    #[inline(always)]
    #[track_caller]
    pub fn new(future: impl Future<Output = T> + Send + 'a) -> Self {
        Self(Sendable::new(future, Kind::Plain))
    }

    /// The body of a `#[coro]` function.
    #[inline(always)]
    pub(crate) fn named(body: impl Future<Output = T> + Send + 'a) -> Self {
        Self(Sendable::new(body, Kind::Named))
    }
}

impl<'a, T> ScopedCoro<'a, T> {
    /// Hides a coroutine that only starts others. Its options then hold for each of them.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn grouped(self) -> Self {
        Self(self.0.grouped())
    }

    pub(crate) fn set(self, options: Options) -> Self {
        Self(self.0.set(options))
    }

    pub(crate) fn into_raw(self) -> Sendable<'a, T> {
        self.0
    }

    option_methods!(on_thread);
}

impl<T: 'static> IntoFuture for ScopedCoro<'static, T> {
    type Output = T;
    type IntoFuture = Coro<T>;

    #[inline(always)]
    fn into_future(self) -> Coro<T> {
        Coro(Progress::Unstarted(self.0))
    }
}

/// A coroutine that is not `Send`: it runs, and is dropped, on the worker that made it.
///
/// It can be a child in local, `#[main]` and `#[test]` bodies, and of [`block_on`](crate::block_on)
/// and [`spawn_local`](crate::spawn_local). `#[coro(local)]` and [`local`] make one.
#[must_use = "a coroutine does nothing until it is awaited or started"]
pub struct LocalCoro<'a, T>(Unsendable<'a, T>);

impl<'a, T> LocalCoro<'a, T> {
    /// The body of a `#[coro(local)]` function.
    #[inline]
    pub(crate) fn named(body: impl Future<Output = T> + 'a) -> Self {
        Self(Unsendable::future(body, Kind::Named))
    }

    /// For the body of `#[main]` or `#[test]`, whose panic terminates the runtime.
    pub(crate) fn vital(self) -> Self {
        Self(self.0.vital())
    }

    fn set(self, options: Options) -> Self {
        Self(self.0.set(options))
    }

    option_methods!();
}

macro_rules! coroutine_child {
    ($type:ident) => {
        #[diagnostic::do_not_recommend]
        impl<T> LocalChildren<IsCoroutine<T>> for $type<'_, T> {
            type Output = T;
            type Parts = Child<T>;

            #[inline(always)]
            fn into_parts(self, erase: Erase) -> Child<T> {
                self.0.into_child(erase)
            }

            #[inline(always)]
            fn into_job(self, erase: Erase) -> Child<T> {
                self.into_parts(erase)
            }

            #[inline]
            fn is_routed(&self) -> bool {
                self.0.is_routed()
            }
        }

        impl<T> fmt::Debug for $type<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($type)).finish_non_exhaustive()
            }
        }
    };
}
coroutine_child!(ScopedCoro);
coroutine_child!(LocalCoro);

impl<T> fmt::Debug for Coro<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Coro").field("started", &!matches!(self.0, Progress::Unstarted(_))).finish_non_exhaustive()
    }
}

/// A closure or a future, `Send` or not: what [`local`] takes.
#[diagnostic::on_unimplemented(message = "`local` takes a closure without arguments or a future, not `{Self}`")]
pub trait LocalBody<'a, M, T>: 'a {
    #[doc(hidden)]
    #[track_caller]
    fn into_local(self) -> LocalCoro<'a, T>;
}

impl<'a, F: FnOnce() -> T + 'a, T> LocalBody<'a, IsClosure<T>, T> for F {
    #[inline]
    fn into_local(self) -> LocalCoro<'a, T> {
        if holds_coroutine::<T>() {
            return LocalCoro(Unsendable::closure(move || watched::call(self)));
        }
        LocalCoro(Unsendable::closure(self))
    }
}

impl<'a, F: Future + 'a> LocalBody<'a, IsFuture<F::Output>, F::Output> for F {
    #[inline]
    fn into_local(self) -> LocalCoro<'a, F::Output> {
        if holds_coroutine::<F::Output>() {
            return LocalCoro(Unsendable::future(Watched { future: self }, Kind::Plain));
        }
        LocalCoro(Unsendable::future(self, Kind::Plain))
    }
}

/// Makes a child of a closure or future that is not `Send`. It runs on the worker that calls this.
///
/// ```
/// use std::rc::Rc;
/// use vgjs::prelude::*;
///
/// #[vgjs::main]
/// async fn main() {
///     let title = Rc::new("game");
///     let (length, sum) = (local(|| title.len()), || 1 + 2).await;
///     assert_eq!((length, sum), (4, 3));
/// }
/// ```
#[inline]
#[track_caller]
pub fn local<'a, M, T>(body: impl LocalBody<'a, M, T>) -> LocalCoro<'a, T> {
    body.into_local()
}

/// Makes one coroutine of any children, so that ordinary async code can await them in parallel.
///
/// They may borrow only where the result is awaited in a `#[coro]`, `#[main]` or `#[test]` body, or
/// passed to a blocking call. Options on the result hold for each of the children.
///
/// ```
/// use vgjs::prelude::*;
///
/// let both = async { parallel((|| 6, async { 7 })).await };
/// assert_eq!(futures::executor::block_on(both), (6, 7));
/// ```
#[inline(always)]
#[track_caller]
pub fn parallel<'a, M, C: Children<M> + 'a>(children: C) -> ScopedCoro<'a, C::Output> {
    ScopedCoro(Sendable::of(children))
}

/// Runs the children that an iterator gives in parallel, and gives their values in order.
///
/// This is [`parallel`] of a `Vec`. For many small pieces of work, [`par_map`](crate::par_map) is cheaper.
///
/// ```
/// use vgjs::prelude::*;
///
/// let words = ["one", "three"];
/// assert_eq!(block_on(join_all(words.iter().map(|word| || word.len()))), [3, 5]);
/// ```
#[inline]
#[track_caller]
pub fn join_all<'a, M, C: Children<M> + 'a>(children: impl IntoIterator<Item = C>) -> ScopedCoro<'a, Vec<C::Output>> {
    parallel(children.into_iter().collect::<Vec<_>>())
}
