//! What a parallel loop can run over.

use std::iter::Enumerate;
use std::ops::{Range, RangeInclusive};
use std::slice;

use crate::sys::slice::{Integer, Integers, Producer, RawIter};

/// What [`par_for_each`](crate::par_for_each) and the other parallel loops run over:
///
/// | Items | Each is |
/// |---|---|
/// | `a..b`, `a..=b`, of any integer type and at most `usize::MAX` items | that type |
/// | `slice`, `&vector`, `&array`, `slice.iter()` | `&T` |
/// | a mutable `slice`, `&mut vector`, `&mut array`, `slice.iter_mut()` | `&mut T` |
/// | `vector` | `T` |
/// | `slice.chunks(n)`, `slice.chunks_exact(n)` | `&[T]` |
/// | `slice.chunks_mut(n)`, `slice.chunks_exact_mut(n)` | `&mut [T]` |
/// | `slice.iter()`, `slice.iter_mut()` or any of those chunks, with `.enumerate()` | `(usize, item)` |
/// | a tuple of 2 to 6 of these, of equal length | a tuple of their items |
///
/// Other crates cannot implement it.
#[diagnostic::on_unimplemented(
    message = "a parallel loop cannot run over `{Self}`",
    note = "pass a range of integers, a slice such as `&values` or `&mut values`, chunks of one, a `Vec`, or a tuple of these",
    note = "for an index as well, write `values.iter().enumerate()`; collect any other iterator into a `Vec`"
)]
pub trait Items {
    /// What the loop's closure is given.
    type Item: Send;

    #[doc(hidden)]
    type Producer: Producer<Iter: RawIter<Item = Self::Item>> + Send;

    #[doc(hidden)]
    #[track_caller]
    fn into_source(self, _: Seal) -> Self::Producer;
}

/// Users cannot name this, so they cannot implement [`Items`].
#[derive(Clone, Copy)]
pub struct Seal;

macro_rules! items {
    ($([$($generics:tt)*] $type:ty => $source:ty, |$this:ident| $convert:expr;)+) => {$(
        impl<$($generics)*> Items for $type {
            type Item = <$type as IntoIterator>::Item;
            type Producer = $source;

            #[inline]
            fn into_source(self, _: Seal) -> Self::Producer {
                let $this = self;
                $convert
            }
        }
    )+};
}

items! {
    ['a, T: Sync] &'a [T] => Self, |slice| slice;
    ['a, T: Sync] &'a Vec<T> => &'a [T], |vector| vector;
    ['a, T: Sync, const N: usize] &'a [T; N] => &'a [T], |array| array;
    ['a, T: Send] &'a mut [T] => Self, |slice| slice;
    ['a, T: Send] &'a mut Vec<T> => &'a mut [T], |vector| vector;
    ['a, T: Send, const N: usize] &'a mut [T; N] => &'a mut [T], |array| array;
    ['a, T: Sync] slice::Iter<'a, T> => &'a [T], |iterator| iterator.as_slice();
    ['a, T: Send] slice::IterMut<'a, T> => &'a mut [T], |iterator| iterator.into_slice();
    ['a, T: Sync] Enumerate<slice::Iter<'a, T>> => Self, |iterator| iterator;
    ['a, T: Send] Enumerate<slice::IterMut<'a, T>> => Self, |iterator| iterator;
    [T: Send] Vec<T> => Self, |vector| vector;
}

// One implementation for all the types, so that the use of an item can decide the type of `0..10`.
impl<T: Integer> Items for Range<T> {
    type Item = T;
    type Producer = Integers<T>;

    #[inline]
    fn into_source(self, _: Seal) -> Integers<T> {
        Integers(self.start, self.start.distance_to(self.end.max(self.start)).expect(RANGE_TOO_LONG))
    }
}

impl<T: Integer> Items for RangeInclusive<T> {
    type Item = T;
    type Producer = Integers<T>;

    #[inline]
    fn into_source(self, _: Seal) -> Integers<T> {
        let len = if self.is_empty() {
            Some(0)
        } else {
            self.start().distance_to(*self.end()).and_then(|it| it.checked_add(1))
        };
        Integers(*self.start(), len.expect(RANGE_TOO_LONG))
    }
}

const RANGE_TOO_LONG: &str =
    "a parallel loop takes at most `usize::MAX` items: split the range, and run a loop for each part";

/// std's iterators over chunks cannot be split, so their chunks are collected first.
macro_rules! chunks {
    ($($iterator:ident: $bound:ident),+) => {
        items! {$(
            ['a, T: $bound] slice::$iterator<'a, T> => Vec<Self::Item>, |chunks| chunks.collect();
            ['a, T: $bound] Enumerate<slice::$iterator<'a, T>> => Vec<Self::Item>, |chunks| chunks.collect();
        )+}
    };
}

chunks!(Chunks: Sync, ChunksExact: Sync, ChunksMut: Send, ChunksExactMut: Send);

macro_rules! zipped {
    ($($first:ident $a:ident $(, $rest:ident $b:ident)+;)+) => {$(
        impl<$first: Items, $($rest: Items),+> Items for ($first, $($rest),+) {
            type Item = ($first::Item, $($rest::Item),+);
            type Producer = ($first::Producer, $($rest::Producer),+);

            #[inline]
            fn into_source(self, seal: Seal) -> Self::Producer {
                let ($a, $($b),+) = self;
                let ($a, $($b),+) = ($a.into_source(seal), $($b.into_source(seal)),+);
                $(check_lengths($a.len(), $b.len());)+
                ($a, $($b),+)
            }
        }
    )+};
}

zipped! {
    A a, B b;
    A a, B b, C c;
    A a, B b, C c, D d;
    A a, B b, C c, D d, E e;
    A a, B b, C c, D d, E e, F f;
}

#[inline]
#[track_caller]
fn check_lengths(first: usize, other: usize) {
    assert!(first == other, "cannot zip {first} items with {other}: slice them to the same length first");
}
