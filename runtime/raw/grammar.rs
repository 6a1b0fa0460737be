//! The traits by which work becomes jobs, and jobs that keep their lifetime in their type.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use super::child::{Child, Erase, Kind, Parts};
use super::extra::Options;
use super::fork::Wait;

/// [`Children`], or a group that also holds [`LocalCoro`](crate::LocalCoro)s, which are not `Send`.
///
/// Local bodies, `#[main]`, `#[test]`, [`block_on`](crate::block_on) and
/// [`spawn_local`](crate::spawn_local) take these. Other crates cannot implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not something that can run as a child",
    label = "not a child",
    note = "children are closures and futures that are `Send` and give `Send` values, coroutines, and tuples, arrays, `Vec`s and `Option`s of children",
    note = "for an iterator of children write `join_all(iterator)`; for what is not `Send`, `local(…)`"
)]
pub trait LocalChildren<M>: Sized {
    /// What the children give, in their own shape and order.
    type Output;

    #[doc(hidden)]
    type Parts: Parts<Output = Self::Output>;

    #[doc(hidden)]
    const IS_CLOSURE: bool = false;

    /// Makes a job of each member.
    #[doc(hidden)]
    #[track_caller]
    fn into_parts(self, erase: Erase) -> Self::Parts;

    /// Makes one job of them all.
    #[doc(hidden)]
    #[track_caller]
    #[inline]
    fn into_job(self, erase: Erase) -> Child<Self::Output> {
        group(self.into_parts(erase), erase)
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

/// One job that awaits `parts`.
#[inline]
#[track_caller]
pub(crate) fn group<P: Parts>(parts: P, erase: Erase) -> Child<P::Output> {
    // SAFETY: the wait is itself the job's body. Whoever gave `erase` answers for the rest.
    Child::of_kind(unsafe { Wait::new(parts) }, Kind::Group, erase)
}

impl Erase {
    /// `value` as a `U`, if that is its type but for lifetimes, which are being erased anyway.
    #[inline(always)]
    pub(crate) fn downcast<T, U>(self, value: T) -> Result<U, T> {
        if typeid::of::<T>() != typeid::of::<U>() {
            return Err(value);
        }
        // SAFETY: the types are the same, and the value is moved.
        Ok(unsafe { std::mem::transmute_copy(&ManuallyDrop::new(value)) })
    }
}

/// Reads `value` as a `U`, if that is its type but for lifetimes. Only for reading options.
#[inline(always)]
pub(crate) fn inspect_as<T, U>(value: &T, read: fn(&U) -> bool) -> bool {
    // SAFETY: the types are the same, and `read` keeps nothing.
    typeid::of::<T>() == typeid::of::<U>() && read(unsafe { &*std::ptr::from_ref(value).cast() })
}

/// An unstarted job whose body may borrow for `'a`. It is `Send` if `S` is.
pub(crate) struct Unstarted<'a, T, S> {
    child: Child<T>,
    /// A box, so that the drop check knows that dropping the body may use what it borrows.
    body: PhantomData<(Box<dyn Send + Sync + 'a>, S)>,
}

pub(crate) type Sendable<'a, T> = Unstarted<'a, T, ()>;
pub(crate) type Unsendable<'a, T> = Unstarted<'a, T, *mut ()>;

impl<'a, T: Send> Sendable<'a, T> {
    #[inline(always)]
    #[track_caller]
    pub(crate) fn new(future: impl Future<Output = T> + Send + 'a, kind: Kind) -> Self {
        // SAFETY: the type keeps the lifetime, and the future is `Send`.
        Self { child: Child::of_kind(future, kind, unsafe { Erase::new() }), body: PhantomData }
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn of<M>(children: impl Children<M, Output = T> + 'a) -> Self {
        // SAFETY: the type keeps the lifetime, and the children are `Send`.
        Self { child: children.into_job(unsafe { Erase::new() }), body: PhantomData }
    }
}

impl<'a, T> Unsendable<'a, T> {
    #[inline]
    #[track_caller]
    pub(crate) fn future(future: impl Future<Output = T> + 'a, kind: Kind) -> Self {
        // SAFETY: the type keeps the lifetime, and the job is marked as local.
        Self { child: Child::of_kind(future, kind, unsafe { Erase::new() }).local(), body: PhantomData }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn closure(closure: impl FnOnce() -> T + 'a) -> Self {
        // SAFETY: the type keeps the lifetime, and the job is marked as local.
        Self { child: Child::closure(closure, unsafe { Erase::new() }).local(), body: PhantomData }
    }
}

impl<T, S> Unstarted<'_, T, S> {
    /// Makes the job a group: it shows nowhere, and hands its options down to its children.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn grouped(self) -> Self {
        Self { child: self.child.grouped(), body: PhantomData }
    }

    /// Makes a panic of the job terminate its runtime, rather than wait for what it has scheduled.
    pub(crate) fn vital(self) -> Self {
        self.child.job().ensure_extra().is_vital.set(true);
        self
    }

    /// Sets the options that `options` has.
    pub(crate) fn set(mut self, options: Options) -> Self {
        self.child.change_options(|old| options.or(old));
        self
    }

    #[inline]
    pub(crate) fn is_routed(&self) -> bool {
        self.child.is_routed()
    }

    #[inline(always)]
    pub(crate) fn into_child(self, _: Erase) -> Child<T> {
        self.child
    }
}

/// What the `#[coro]` macro passes to show that an `await` stands directly in a job's body.
pub struct Token(());

impl Token {
    /// # Safety
    /// The token goes straight to `wait` or `wait_local`, whose result is awaited in the same
    /// expression, directly in an `async` block that is given to the matching constructor.
    #[inline(always)]
    pub unsafe fn new() -> Self {
        Self(())
    }

    /// The caller is `wait`, which has checked that the children are `Send`, or `wait_local`.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn wait<'a, M, C: LocalChildren<M> + 'a>(self, children: C) -> Wait<'a, C::Parts> {
        // SAFETY: the token's promise.
        unsafe { Wait::new(children.into_parts(Erase::new())) }
    }
}
