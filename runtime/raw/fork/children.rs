//! The traits by which work becomes jobs, and the token with which a body awaits them.

use super::child::{Child, EraseToken, Parts};
use super::fork::JoinChildren;
use crate::raw::job::Kind;

/// [`Children`], or a group that also holds [`LocalCoro`](crate::LocalCoro)s, which are not `Send`.
///
/// Local bodies, `#[main]`, `#[test]`, [`block_on`](crate::block_on) and
/// [`spawn_local`](crate::spawn_local) take these. Other crates cannot implement it.
///
/// # Safety
/// For vgjs's own implementations: each job is `Send` or marked as local, and `is_routed` is true if any is local.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not something that can run as a child",
    label = "not a child",
    note = "children are closures and futures that are `Send` and give `Send` values, coroutines, and tuples, arrays, `Vec`s and `Option`s of children",
    note = "for an iterator of children write `join_all(iterator)`; for what is not `Send`, `local(…)`"
)]
pub unsafe trait LocalChildren<M>: Sized {
    /// What the children give, in their own shape and order.
    type Output;

    #[doc(hidden)]
    type Parts: Parts<Output = Self::Output>;

    #[doc(hidden)]
    const IS_CLOSURE: bool = false;

    /// It is one closure or future, for which [`is_large`] holds.
    #[doc(hidden)]
    const IS_LARGE: bool = false;

    /// Makes a job of each member.
    #[doc(hidden)]
    #[track_caller]
    fn into_parts(self, erase: EraseToken) -> Self::Parts;

    /// Makes one job of them all.
    #[doc(hidden)]
    #[track_caller]
    #[inline]
    fn into_job(self, erase: EraseToken) -> Child<Self::Output> {
        splitter(self.into_parts(erase), erase)
    }

    /// [`Self::into_job`], leaving a closure or a future in its box.
    #[doc(hidden)]
    #[track_caller]
    fn boxed_into_job(self: Box<Self>, erase: EraseToken) -> Child<Self::Output> {
        (*self).into_job(erase)
    }

    /// Whether any member is bound, local, or has a priority. If none is, they are all `Send`.
    #[doc(hidden)]
    fn is_routed(&self) -> bool;

    /// Calls a closure directly.
    #[doc(hidden)]
    fn call(self) -> Self::Output {
        unreachable!("only closures are called")
    }
}

/// Work that can run on any worker: a closure, a future, a coroutine, or a tuple (of 1 to 12), array,
/// `Vec` or `Option` of children, nested freely. The output has the same shape and order.
///
/// `M` only tells those cases apart, and is always inferred. Other crates cannot implement this.
///
/// ```
/// use vgjs::prelude::*;
///
/// fn twice<M, C: Children<M> + Clone>(children: C) -> (C::Output, C::Output) {
///     block_on((children.clone(), children))
/// }
/// assert_eq!(twice([|| 1, || 2]), ([1, 2], [1, 2]));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not something that can run as a child on any worker",
    label = "not a child, or not `Send`",
    note = "children are closures and futures that are `Send` and give `Send` values, coroutines, and tuples, arrays, `Vec`s and `Option`s of children",
    note = "for an iterator of children write `join_all(iterator)`; a local coroutine needs a local body or `spawn_local`"
)]
pub trait Children<M>: LocalChildren<M, Output: Send> + Send {}

#[diagnostic::do_not_recommend]
impl<M, C: LocalChildren<M, Output: Send> + Send> Children<M> for C {}

/// Whether a body is boxed as soon as vgjs gets it. Unoptimised code copies it at each call, and could overflow the stack.
pub const fn is_large<B>() -> bool {
    cfg!(debug_assertions) && size_of::<B>() > 16 * 1024
}

/// One transparent job that awaits `parts`.
#[inline]
#[track_caller]
pub fn splitter<P: Parts>(parts: P, erase: EraseToken) -> Child<P::Output> {
    // SAFETY: the future is itself the job's body. Whoever gave `erase` answers for the rest.
    Child::future(unsafe { JoinChildren::<_>::new(parts) }, Kind::Transparent, erase)
}

/// What the `#[coro]` macro passes to show that an `await` stands directly in a job's body.
pub struct AwaitToken(());

impl AwaitToken {
    /// # Safety
    /// The token goes straight to `wait` or `wait_local`, whose result is awaited in the same
    /// expression, directly in an `async` block that is given to the matching constructor.
    #[inline(always)]
    pub unsafe fn new() -> Self {
        Self(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub(crate) fn wait<'a, M, C: Children<M> + 'a>(self, children: C) -> JoinChildren<'a, C::Parts> {
        // SAFETY: the token's promise, and the children are `Send`.
        unsafe { JoinChildren::new(children.into_parts(EraseToken::new())) }
    }

    /// The result is not `Send`, so neither is a body that awaits it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub(crate) fn wait_local<'a, M, C: LocalChildren<M> + 'a>(
        self,
        children: C,
    ) -> JoinChildren<'a, C::Parts, *mut ()> {
        // SAFETY: the token's promise.
        unsafe { JoinChildren::new(children.into_parts(EraseToken::new())) }
    }
}
