//! The types that tell the kinds of children apart, and which children give nothing.
//!
//! A marker is the `M` of [`Children<M>`](crate::Children). It has the children's shape, with the type of each value at
//! the leaves. It is always inferred, and never made.

use std::convert::Infallible;
use std::marker::PhantomData;

use crate::sys::for_each_tuple;

pub struct IsClosure<T>(PhantomData<T>);
pub struct IsFuture<T>(PhantomData<T>);
pub struct IsCoroutine<T>(PhantomData<T>);
pub struct Holds<M>(PhantomData<M>);

/// The marker of children that have no value to lose, for calls that give nothing back.
///
/// Each closure, future and coroutine must give `()`, or never end. Tuples, arrays and `Vec`s of `()` count too, as
/// [`parallel`](crate::parallel) and [`join_all`](crate::join_all) give them. This stops `schedule(|| save())`, which
/// would never run the coroutine, and `schedule(async { fs::write(…) })`, which would lose the error.
///
/// ```
/// use vgjs::prelude::*;
///
/// fn urgently<M: vgjs::GivesNothing>(children: impl Children<M, Output: 'static> + 'static) {
///     schedule(children.with_priority(Priority::High));
/// }
/// block_on(|| urgently((|| println!("input"), async { println!("audio") })));
/// ```
pub trait GivesNothing {}

impl<T: Nothing> GivesNothing for IsClosure<T> {}
impl<T: Nothing> GivesNothing for IsFuture<T> {}
impl<T: Nothing> GivesNothing for IsCoroutine<T> {}
impl<M: GivesNothing> GivesNothing for Holds<M> {}

/// A value that says nothing. `Option<()>` is not one: `None` is how `?` reports a failure.
#[diagnostic::on_unimplemented(
    message = "this call gives nothing back, so its children must give `()`, not `{Self}`",
    label = "a child in here gives a value, which would be lost",
    note = "to get the value use `schedule_with_handle` or `spawn`; to drop it, say so: `|| _ = work()` or `async {{ _ = work().await }}`",
    note = "to run a coroutine pass it directly, as in `schedule(work())`"
)]
pub trait Nothing {}

#[diagnostic::do_not_recommend]
impl Nothing for () {}
#[diagnostic::do_not_recommend]
impl<T: Nothing> Nothing for Vec<T> {}
#[diagnostic::do_not_recommend]
impl<T: Nothing, const N: usize> Nothing for [T; N] {}
/// What a `#[coro]` function that is declared `-> !` gives.
#[diagnostic::do_not_recommend]
impl Nothing for Infallible {}
/// What `|| loop { … }` gives.
#[diagnostic::do_not_recommend]
impl Nothing for never::UnlessInfallible {}

macro_rules! tuples {
    ($(($member:ident $marker:ident $index:tt))+) => {
        impl<$($marker: GivesNothing),+> GivesNothing for ($($marker,)+) {}

        #[diagnostic::do_not_recommend]
        impl<$($member: Nothing),+> Nothing for ($($member,)+) {}
    };
}
for_each_tuple!(tuples);

/// A name for `!`, which stable Rust can write only as a return type.
mod never {
    use std::convert::Infallible;

    /// `!`, or an unused type once Rust makes `Infallible` an alias of it, as it plans to. Two implementations for one
    /// type would not compile.
    pub(super) type UnlessInfallible = <fn() -> ! as Output<{ Probe::<fn() -> !>::IS_INFALLIBLE }>>::Type;

    pub trait Output<const IS_INFALLIBLE: bool> {
        type Type;
    }

    impl<T> Output<false> for fn() -> T {
        type Type = T;
    }

    impl<T> Output<true> for fn() -> T {
        type Type = Probe<T>;
    }

    /// Its own constant, where it has one, hides that of the trait.
    pub struct Probe<F>(F);

    #[allow(dead_code, reason = "a compiler uses one of the two constants")]
    impl Probe<fn() -> Infallible> {
        const IS_INFALLIBLE: bool = true;
    }

    #[allow(dead_code, reason = "a compiler uses one of the two constants")]
    trait Otherwise {
        const IS_INFALLIBLE: bool = false;
    }

    impl<F> Otherwise for Probe<F> {}
}
