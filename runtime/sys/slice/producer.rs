//! Ranges, slices and vectors, and tuples of them, as runs of items that can be cut anywhere.
//!
//! A run is a start and a length, even for a tuple, so it makes a counted loop that the compiler can vectorise.

use std::marker::PhantomData;
use std::mem;
use std::ptr::NonNull;

use crate::sys::for_each_tuple;

/// Where a run of items starts. It owns none.
pub trait RawIter: Copy {
    type Item;

    /// # Safety
    /// The caller owns the first item, and gives it up.
    unsafe fn first(self) -> Self::Item;

    /// # Safety
    /// The run has at least `count` items, be they owned or not.
    unsafe fn skip(self, count: usize) -> Self;
}

/// Has items.
///
/// # Safety
/// The iterator that `release` gives has as many items as it says, and the caller owns them.
pub unsafe trait Producer {
    type Iter: RawIter;

    fn len(&self) -> usize;

    /// Passes the items, and their number, to the caller. The iterator is valid until the source is next used.
    fn release(&mut self) -> (Self::Iter, usize);
}

/// The start of an array, whose items are made into `I`s.
pub struct Start<T, I>(pub(super) NonNull<T>, pub(super) PhantomData<(I, *mut T)>);
/// Items that are moved out of the array.
pub struct Moved;

impl<T, I> Clone for Start<T, I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, I> Copy for Start<T, I> {}

/// A primitive integer. As the start of a run, its items are itself and those that follow.
pub trait Integer: RawIter<Item = Self> + Ord + Send {
    /// How far `end`, which is not less, is from it, if that fits.
    fn distance_to(self, end: Self) -> Option<usize>;
}

macro_rules! integers {
    ($($type:ty),+) => {$(
        impl RawIter for $type {
            type Item = Self;

            #[inline(always)]
            unsafe fn first(self) -> Self {
                self
            }

            /// It wraps only past the last item of a range that includes the type's maximum.
            #[inline(always)]
            unsafe fn skip(self, count: usize) -> Self {
                self.wrapping_add(count as Self)
            }
        }

        impl Integer for $type {
            #[inline]
            fn distance_to(self, end: Self) -> Option<usize> {
                end.abs_diff(self).try_into().ok()
            }
        }
    )+};
}

integers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);

/// Consecutive integers: the first, and how many there are.
pub struct Integers<T>(pub(crate) T, pub(crate) usize);

macro_rules! array_views {
    ($([$($generics:tt)*] $how:ty => $item:ty, |$first:ident| $make:expr;)+) => {$(
        impl<$($generics)*> RawIter for Start<T, $how> {
            type Item = $item;

            #[inline(always)]
            unsafe fn first(self) -> $item {
                let $first = self.0;
                // SAFETY: the caller's promise.
                unsafe { $make }
            }

            #[inline(always)]
            unsafe fn skip(self, count: usize) -> Self {
                // SAFETY: the caller's promise.
                Self(unsafe { self.0.add(count) }, PhantomData)
            }
        }
    )+};
}

array_views! {
    ['a, T] &'a T => &'a T, |first| first.as_ref();
    ['a, T] &'a mut T => &'a mut T, |first| { first }.as_mut();
    [T] Moved => T, |first| first.read();
}

// SAFETY: the number is that of the items.
unsafe impl<T: Integer> Producer for Integers<T> {
    type Iter = T;

    #[inline]
    fn len(&self) -> usize {
        self.1
    }

    #[inline]
    fn release(&mut self) -> (T, usize) {
        (self.0, self.1)
    }
}

// SAFETY: the number is that of the items.
unsafe impl<'a, T> Producer for &'a [T] {
    type Iter = Start<T, &'a T>;

    fn len(&self) -> usize {
        <[T]>::len(self)
    }

    fn release(&mut self) -> (Self::Iter, usize) {
        (Start(NonNull::from(*self).cast(), PhantomData), Producer::len(self))
    }
}

// SAFETY: the number is that of the items.
unsafe impl<'a, T> Producer for &'a mut [T] {
    type Iter = Start<T, &'a mut T>;

    fn len(&self) -> usize {
        <[T]>::len(self)
    }

    fn release(&mut self) -> (Self::Iter, usize) {
        let len = Producer::len(self);
        (Start(NonNull::from(mem::take(self)).cast(), PhantomData), len)
    }
}

// SAFETY: the number is that of the items.
unsafe impl<T> Producer for Vec<T> {
    type Iter = Start<T, Moved>;

    fn len(&self) -> usize {
        Vec::len(self)
    }

    fn release(&mut self) -> (Self::Iter, usize) {
        let len = Vec::len(self);
        // SAFETY: the values pass to the caller.
        unsafe { self.set_len(0) };
        (Start(NonNull::from(self.spare_capacity_mut()).cast(), PhantomData), len)
    }
}

macro_rules! zipped {
    ($(($member:ident $marker:ident $index:tt))+) => {
        impl<$($member: RawIter),+> RawIter for ($($member,)+) {
            type Item = ($($member::Item,)+);

            #[inline(always)]
            unsafe fn first(self) -> Self::Item {
                // SAFETY: the caller's promise.
                unsafe { ($(self.$index.first(),)+) }
            }

            #[inline(always)]
            unsafe fn skip(self, count: usize) -> Self {
                // SAFETY: the caller's promise.
                unsafe { ($(self.$index.skip(count),)+) }
            }
        }

        // SAFETY: the number is that of the items.
        unsafe impl<$($member: Producer),+> Producer for ($($member,)+) {
            type Iter = ($($member::Iter,)+);

            #[inline]
            fn len(&self) -> usize {
                self.0.len()
            }

            #[inline]
            fn release(&mut self) -> (Self::Iter, usize) {
                let released = ($(self.$index.release(),)+);
                (($(released.$index.0,)+), usize::MAX$(.min(released.$index.1))+)
            }
        }
    };
}
for_each_tuple!(zipped);
