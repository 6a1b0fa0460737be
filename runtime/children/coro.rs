//! Making one coroutine of other children.

use std::fmt;

use crate::markers::{IsClosure, IsFuture};
use crate::unstarted::watched::{self, Watched, holds_coroutine};
use crate::{Children, LocalCoro, ScopedCoro};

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
            return LocalCoro::closure(move || watched::call(self));
        }
        LocalCoro::closure(self)
    }
}

impl<'a, F: Future + 'a> LocalBody<'a, IsFuture<F::Output>, F::Output> for F {
    #[inline]
    fn into_local(self) -> LocalCoro<'a, F::Output> {
        if holds_coroutine::<F::Output>() {
            return LocalCoro::future::<false>(Watched { future: self });
        }
        LocalCoro::future::<false>(self)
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
    ScopedCoro::of(children)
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

impl<T> fmt::Debug for ScopedCoro<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedCoro").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for LocalCoro<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalCoro").finish_non_exhaustive()
    }
}
