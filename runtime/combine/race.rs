//! Children of which one can end the others: by being the first to end, or the first to fail.

use crate::raw::Group;
use crate::sys::for_each_tuple;
use crate::{Children, ScopedCoro};

/// Runs children in parallel, and gives the value of the first to end. They may borrow.
///
/// They are a tuple, array or `Vec` whose members give one type. The others are cancelled, and have ended when this does:
/// a coroutine is dropped at its next boundary, and a closure that is running is waited for, so a long one should ask
/// [`is_cancelled`](crate::is_cancelled). If a member ends before another has found a worker, that one never starts.
///
/// ```
/// use vgjs::prelude::*;
///
/// let ids: Vec<u32> = (0..100_000).collect();
/// let is_wanted = |id: &&u32| **id == 99_000 || vgjs::is_cancelled();
/// let found = block_on(vgjs::race((|| ids.iter().find(is_wanted), || ids.iter().rfind(is_wanted))));
/// assert_eq!(found, Some(&99_000));
/// ```
///
/// # Panics
/// At once, if there are no children. If a member panics, even after it has lost, the others are cancelled and the panic
/// reaches whoever awaits this. A panic further down, whose parent is cancelled before it can raise that, goes to
/// [`on_panic`](crate::Builder::on_panic).
#[inline]
#[track_caller]
pub fn race<'a, M, C: RaceChildren<'a, M>>(children: C) -> ScopedCoro<'a, C::Output> {
    children.into_race()
}

/// Runs children that give `Result`s in parallel, and gives all their values, or the first error. They may borrow.
///
/// They are a tuple, array or `Vec` whose members have one error type. After an error the others are cancelled, and have ended
/// when this does, as in a [`race`].
///
/// ```
/// use vgjs::prelude::*;
///
/// let (width, height) = (String::from("640"), String::from("tall"));
/// assert_eq!(block_on(vgjs::try_join((|| width.parse::<u16>(), || width.parse::<i64>()))), Ok((640, 640)));
/// assert!(block_on(vgjs::try_join([&width, &height].map(|text| || text.parse::<u16>()))).is_err());
/// ```
///
/// # Panics
/// If a member does, as in a [`race`].
#[inline]
#[track_caller]
pub fn try_join<'a, M, C: TryChildren<'a, M>>(children: C) -> ScopedCoro<'a, Result<C::Values, C::Error>> {
    children.into_try_join()
}

/// What [`race`] takes: a tuple (of 1 to 12), array or `Vec` of [`Children`] that give one type.
#[diagnostic::on_unimplemented(
    message = "`race` takes a tuple, array or `Vec` of at least one child, not `{Self}`",
    note = "write `race((a, b))`, or collect an iterator into a `Vec`; to race different types, wrap them in one enum"
)]
pub trait RaceChildren<'a, M> {
    /// What each member gives.
    type Output;

    #[doc(hidden)]
    #[track_caller]
    fn into_race(self) -> ScopedCoro<'a, Self::Output>;
}

/// What [`try_join`] takes: a tuple (of 1 to 12), array or `Vec` of [`Children`] that give `Result`s with one error type.
#[diagnostic::on_unimplemented(
    message = "`try_join` takes a tuple, array or `Vec` of children, not `{Self}`",
    note = "write `try_join((a, b))`, or collect an iterator into a `Vec`"
)]
pub trait TryChildren<'a, M> {
    /// What the members give in `Ok`, in their own shape and order.
    type Values;
    /// What each member gives in `Err`.
    type Error;

    #[doc(hidden)]
    #[track_caller]
    fn into_try_join(self) -> ScopedCoro<'a, Result<Self::Values, Self::Error>>;
}

/// A `Result`.
#[diagnostic::on_unimplemented(
    message = "each member of `try_join` must give a `Result`, not `{Self}`",
    note = "wrap a value that cannot fail in `Ok`"
)]
pub trait Fallible {
    type Value: Send;
    type Error: Send;

    fn into_result(self) -> Result<Self::Value, Self::Error>;
}

impl<T: Send, E: Send> Fallible for Result<T, E> {
    type Value = T;
    type Error = E;

    fn into_result(self) -> Self {
        self
    }
}

type Value<C, M> = <<C as crate::LocalChildren<M>>::Output as Fallible>::Value;

/// Gives a value only if it is the first to end.
#[inline]
fn racer<'g, M: 'g, C: Children<M> + 'g>(group: &'g Group<'_>, child: C) -> ScopedCoro<'g, Option<C::Output>> {
    group.member(child, |value| value.filter(|_| group.cancel()))
}

#[crate::coro]
async fn winner<M, T: Send>(racers: impl Children<M, Output: IntoIterator<Item = Option<T>>>) -> T {
    racers.await.into_iter().flatten().next().expect("a race that has not been cancelled has a winner")
}

/// Gives an error only if it is the first to fail, and `Err(None)` if another has.
#[inline]
fn attempt<'g, M: 'g, E: Send, C: Children<M, Output: Fallible<Error = E>> + 'g>(
    group: &'g Group<'_>,
    child: C,
) -> ScopedCoro<'g, Result<Value<C, M>, Option<E>>> {
    group.member(child, |result| result.ok_or(None)?.into_result().map_err(|error| group.cancel().then_some(error)))
}

/// The value of an [`attempt`], if it has one. Its error is kept in `first_error`.
fn sift<T, E>(result: Result<T, Option<E>>, first_error: &mut Option<E>) -> Option<T> {
    result.map_err(|error| *first_error = first_error.take().or(error)).ok()
}

/// `values` applies [`sift`] to each of the results.
#[crate::coro]
async fn values_or_error<M, C: Children<M>, T: Send, E: Send>(
    attempts: C,
    values: impl FnOnce(C::Output, &mut Option<E>) -> Option<T> + Send,
) -> Result<T, E> {
    let (results, mut error) = (attempts.await, None);
    values(results, &mut error).ok_or_else(|| error.expect("only an error cancels members whose parent goes on"))
}

const EMPTY_RACE: &str =
    "a `race` of no children would never end: give it at least one, or test for an empty list first";

impl<'a, M: 'a, C: Children<M> + 'a, const N: usize> RaceChildren<'a, M> for [C; N] {
    type Output = C::Output;

    #[inline]
    fn into_race(self) -> ScopedCoro<'a, C::Output> {
        assert!(N > 0, "{EMPTY_RACE}");
        Group::open(|group| winner(self.map(|child| racer(group, child))).transparent())
    }
}

impl<'a, M: 'a, C: Children<M> + 'a> RaceChildren<'a, M> for Vec<C> {
    type Output = C::Output;

    fn into_race(self) -> ScopedCoro<'a, C::Output> {
        assert!(!self.is_empty(), "{EMPTY_RACE}");
        Group::open(|group| winner(Vec::from_iter(self.into_iter().map(|child| racer(group, child)))).transparent())
    }
}

impl<'a, M: 'a, E: Send + 'a, C, const N: usize> TryChildren<'a, M> for [C; N]
where
    C: Children<M, Output: Fallible<Error = E>> + 'a,
{
    type Values = [Value<C, M>; N];
    type Error = E;

    #[inline]
    fn into_try_join(self) -> ScopedCoro<'a, Result<Self::Values, E>> {
        Group::open(|group| {
            let all = values_or_error(self.map(|child| attempt(group, child)), |results, error| {
                let values = results.map(|result| sift(result, error));
                values.iter().all(Option::is_some).then(|| values.map(Option::unwrap))
            });
            all.transparent()
        })
    }
}

impl<'a, M: 'a, E: Send + 'a, C: Children<M, Output: Fallible<Error = E>> + 'a> TryChildren<'a, M> for Vec<C> {
    type Values = Vec<Value<C, M>>;
    type Error = E;

    fn into_try_join(self) -> ScopedCoro<'a, Result<Self::Values, E>> {
        Group::open(|group| {
            let attempts = Vec::from_iter(self.into_iter().map(|child| attempt(group, child)));
            let all = values_or_error(attempts, |results, error| {
                let len = results.len();
                let values = Vec::from_iter(results.into_iter().filter_map(|result| sift(result, error)));
                (values.len() == len).then_some(values)
            });
            all.transparent()
        })
    }
}

macro_rules! tuples {
    ($(($member:ident $marker:ident $index:tt))+) => {
        impl<'a, T: Send + 'a, $($marker: 'a, $member),+> RaceChildren<'a, ($($marker,)+)> for ($($member,)+)
        where
            $($member: Children<$marker, Output = T> + 'a),+
        {
            type Output = T;

            #[inline]
            fn into_race(self) -> ScopedCoro<'a, T> {
                Group::open(|group| winner([$(racer(group, self.$index)),+]).transparent())
            }
        }

        impl<'a, Error: Send + 'a, $($marker: 'a, $member),+> TryChildren<'a, ($($marker,)+)> for ($($member,)+)
        where
            $($member: Children<$marker, Output: Fallible<Error = Error>> + 'a),+
        {
            type Values = ($(Value<$member, $marker>,)+);
            type Error = Error;

            #[inline]
            fn into_try_join(self) -> ScopedCoro<'a, Result<Self::Values, Error>> {
                Group::open(|group| {
                    let all = values_or_error(($(attempt(group, self.$index),)+), |results, error| {
                        let values = ($(sift(results.$index, error),)+);
                        Some(($(values.$index?,)+))
                    });
                    all.transparent()
                })
            }
        }
    };
}
for_each_tuple!(tuples);
