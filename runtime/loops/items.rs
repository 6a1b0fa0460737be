//! What a parallel loop can run over, and how that is split.

use std::iter::Enumerate;
use std::ops::Range;
use std::slice;

use crate::raw::{Filling, Portion};

/// Something that can be cut in two at any index.
pub trait Split: Send + Sized {
    fn split_at(self, index: usize) -> (Self, Self);
}

/// A run of items. Its iterator is one of std's own wherever it can be, since loops over those vectorise.
pub trait Piece: Split {
    type Item;

    fn len(&self) -> usize;

    fn iterate(self) -> impl Iterator<Item = Self::Item>;
}

/// What [`par_for_each`](crate::par_for_each), [`par_map`](crate::par_map) and
/// [`par_reduce`](crate::par_reduce) run over:
///
/// | Items | Each is |
/// |---|---|
/// | `a..b` | `usize` |
/// | `slice`, `&vector`, `&array`, `slice.iter()` | `&T` |
/// | a mutable `slice`, `&mut vector`, `&mut array`, `slice.iter_mut()` | `&mut T` |
/// | `vector` | `T` |
/// | `slice.chunks(n)`, `slice.chunks_exact(n)` | `&[T]` |
/// | `slice.chunks_mut(n)`, `slice.chunks_exact_mut(n)` | `&mut [T]` |
/// | any of those chunks with `.enumerate()` | `(usize, chunk)` |
/// | a tuple of 2 to 6 of these, of equal length | a tuple of their items |
///
/// Other crates cannot implement it.
#[diagnostic::on_unimplemented(
    message = "a parallel loop cannot run over `{Self}`",
    note = "pass a `Range<usize>`, a slice such as `&values` or `&mut values`, chunks of one, a `Vec`, or a tuple of these",
    note = "for an index as well, zip with a range: `(0..values.len(), &values)`; collect any other iterator into a `Vec`"
)]
pub trait Items {
    /// What the loop's closure is given.
    type Item;

    #[doc(hidden)]
    type Piece: Piece<Item = Self::Item>;

    #[doc(hidden)]
    #[track_caller]
    fn into_piece(self, _: Seal) -> Self::Piece;
}

/// Users cannot name this, so they cannot implement [`Items`].
#[derive(Clone, Copy)]
pub struct Seal;

impl Split for Range<usize> {
    #[inline]
    fn split_at(self, index: usize) -> (Self, Self) {
        (self.start..self.start + index, self.start + index..self.end)
    }
}

impl<T: Sync> Split for &[T] {
    #[inline]
    fn split_at(self, index: usize) -> (Self, Self) {
        <[T]>::split_at(self, index)
    }
}

impl<T: Send> Split for &mut [T] {
    #[inline]
    fn split_at(self, index: usize) -> (Self, Self) {
        self.split_at_mut(index)
    }
}

impl<T: Send> Split for Portion<T> {
    fn split_at(mut self, index: usize) -> (Self, Self) {
        let rest = self.split_off(index);
        (self, rest)
    }
}

impl<T: Send> Split for Filling<'_, T> {
    #[inline]
    fn split_at(mut self, index: usize) -> (Self, Self) {
        let rest = self.split_off(index);
        (self, rest)
    }
}

macro_rules! pieces {
    ($([$($generics:tt)*] $type:ty, |$this:ident| $len:expr;)+) => {$(
        impl<$($generics)*> Piece for $type {
            type Item = <Self as IntoIterator>::Item;

            #[inline]
            fn len(&self) -> usize {
                let $this = self;
                $len
            }

            #[inline(always)]
            fn iterate(self) -> impl Iterator<Item = Self::Item> {
                self.into_iter()
            }
        }
    )+};
}

pieces! {
    [] Range<usize>, |range| range.size_hint().0;
    [T: Sync] &[T], |slice| <[T]>::len(slice);
    [T: Send] &mut [T], |slice| <[T]>::len(slice);
    [T: Send] Portion<T>, |portion| portion.size_hint().0;
}

macro_rules! items {
    ($([$($generics:tt)*] $type:ty => $piece:ty, |$this:ident| $convert:expr;)+) => {$(
        impl<$($generics)*> Items for $type {
            type Item = <$type as IntoIterator>::Item;
            type Piece = $piece;

            #[inline]
            fn into_piece(self, _: Seal) -> Self::Piece {
                let $this = self;
                $convert
            }
        }
    )+};
}

items! {
    [] Range<usize> => Self, |range| range;
    ['a, T: Sync] &'a [T] => Self, |slice| slice;
    ['a, T: Sync] &'a Vec<T> => &'a [T], |vector| vector;
    ['a, T: Sync, const N: usize] &'a [T; N] => &'a [T], |array| array;
    ['a, T: Send] &'a mut [T] => Self, |slice| slice;
    ['a, T: Send] &'a mut Vec<T> => &'a mut [T], |vector| vector;
    ['a, T: Send, const N: usize] &'a mut [T; N] => &'a mut [T], |array| array;
    ['a, T: Sync] slice::Iter<'a, T> => &'a [T], |iterator| iterator.as_slice();
    ['a, T: Send] slice::IterMut<'a, T> => &'a mut [T], |iterator| iterator.into_slice();
    [T: Send] Vec<T> => Portion<T>, |vector| Portion::new(vector);
}

/// std's iterators over chunks cannot be split, so their chunks are collected first.
macro_rules! chunks {
    ($($iterator:ident: $bound:ident),+) => {
        items! {$(
            ['a, T: $bound] slice::$iterator<'a, T> => Portion<Self::Item>, |chunks| Portion::new(chunks.collect());
            ['a, T: $bound] Enumerate<slice::$iterator<'a, T>> => Portion<Self::Item>, |chunks| Portion::new(chunks.collect());
        )+}
    };
}

chunks!(Chunks: Sync, ChunksExact: Sync, ChunksMut: Send, ChunksExactMut: Send);

macro_rules! zipped {
    ($(($first:ident $a:ident $(, $rest:ident $b:ident)+) $nested:tt;)+) => {$(
        impl<$first: Split, $($rest: Split),+> Split for ($first, $($rest),+) {
            #[inline]
            fn split_at(self, index: usize) -> (Self, Self) {
                let ($a, $($b),+) = self;
                let ($a, $($b),+) = ($a.split_at(index), $($b.split_at(index)),+);
                (($a.0, $($b.0),+), ($a.1, $($b.1),+))
            }
        }

        impl<$first: Piece, $($rest: Piece),+> Piece for ($first, $($rest),+) {
            type Item = ($first::Item, $($rest::Item),+);

            #[inline]
            fn len(&self) -> usize {
                self.0.len()
            }

            #[inline(always)]
            fn iterate(self) -> impl Iterator<Item = Self::Item> {
                let ($a, $($b),+) = self;
                $a.iterate()$(.zip($b.iterate()))+.map(|$nested| ($a, $($b),+))
            }
        }

        impl<$first: Items, $($rest: Items),+> Items for ($first, $($rest),+) {
            type Item = ($first::Item, $($rest::Item),+);
            type Piece = ($first::Piece, $($rest::Piece),+);

            #[inline]
            fn into_piece(self, seal: Seal) -> Self::Piece {
                let ($a, $($b),+) = self;
                let ($a, $($b),+) = ($a.into_piece(seal), $($b.into_piece(seal)),+);
                $(check_lengths($a.len(), $b.len());)+
                ($a, $($b),+)
            }
        }
    )+};
}

zipped! {
    (A a, B b) (a, b);
    (A a, B b, C c) ((a, b), c);
    (A a, B b, C c, D d) (((a, b), c), d);
    (A a, B b, C c, D d, E e) ((((a, b), c), d), e);
    (A a, B b, C c, D d, E e, F f) (((((a, b), c), d), e), f);
}

#[inline]
#[track_caller]
fn check_lengths(first: usize, other: usize) {
    assert!(first == other, "cannot zip {first} items with {other}: slice them to the same length first");
}
