//! Owning a part of a source's items, so that different workers can have different parts.

use std::marker::PhantomData;
use std::mem;
use std::ops::Range;

use super::collect::CollectTarget;
use super::producer::{Moved, Producer, RawIter, Start};

/// Owns some neighbouring items of a source.
pub(crate) struct Chunk<'s, V: RawIter> {
    view: V,
    len: usize,
    source: PhantomData<&'s ()>,
}

// SAFETY: it owns its items, which are `Send`, and reaches no others.
unsafe impl<V: RawIter<Item: Send>> Send for Chunk<'_, V> {}

impl<'s, V: RawIter> Chunk<'s, V> {
    #[inline]
    pub(crate) fn new(source: &'s mut impl Producer<Iter = V>) -> Self {
        let (view, len) = source.release();
        Self { view, len, source: PhantomData }
    }

    /// # Safety
    /// The caller owns these items of the view, which is valid for `'s`, and gives them up.
    #[inline(always)]
    pub(super) unsafe fn of(view: V, Range { start, end }: Range<usize>) -> Self {
        // SAFETY: the caller's promise.
        Self { view: unsafe { view.skip(start) }, len: end - start, source: PhantomData }
    }

    /// # Safety
    /// The chunk is not empty.
    #[inline(always)]
    pub(super) unsafe fn take_first(&mut self) -> V::Item {
        self.len -= 1;
        // SAFETY: there was a first item, and it leaves the chunk here.
        unsafe {
            let rest = self.view.skip(1);
            mem::replace(&mut self.view, rest).first()
        }
    }

    /// Passes the items to the caller.
    #[inline(always)]
    pub(super) fn release(&mut self) -> (V, usize) {
        (self.view, mem::take(&mut self.len))
    }

    #[inline(always)]
    pub(super) fn take_all(&mut self) -> Self {
        let (view, len) = self.release();
        Self { view, len, source: PhantomData }
    }

    #[inline]
    pub(crate) fn split_at(mut self, index: usize) -> (Self, Self) {
        assert!(index <= self.len);
        let (view, len) = self.release();
        // SAFETY: each item is in one of the two.
        unsafe { (Self::of(view, 0..index), Self::of(view, index..len)) }
    }

    /// Takes `count` items from the front, or all if there are fewer.
    #[inline]
    pub(crate) fn take_front(&mut self, count: usize) -> Self {
        let count = count.min(self.len);
        let (front, rest) = self.take_all().split_at(count);
        *self = rest;
        front
    }

    /// Four equal runs of the items side by side, and the few that are left at the end.
    #[inline(always)]
    pub(crate) fn quarters(mut self) -> (Chunk<'s, (V, V, V, V)>, Self) {
        let (view, len) = self.release();
        let quarter = len / 4;
        // SAFETY: each item is in one of the five runs.
        unsafe {
            let starts = (view, view.skip(quarter), view.skip(2 * quarter), view.skip(3 * quarter));
            (Chunk::of(starts, 0..quarter), Self::of(view, 4 * quarter..len))
        }
    }

    /// The items in groups of `size`, of which the last may be shorter.
    #[inline]
    pub(crate) fn groups(mut self, size: usize) -> Chunk<'s, Groups<'s, V>> {
        let count = self.len.div_ceil(size);
        let (view, items) = self.release();
        // SAFETY: each item is in one group.
        unsafe { Chunk::of(Groups { view, items, size, source: PhantomData }, 0..count) }
    }

    /// Gives each item a place in an empty vector, for [`Chunk::fill`].
    #[inline]
    pub(crate) fn placed<T: Send>(mut self, vector: &'s mut Vec<T>) -> Chunk<'s, Placed<V, T>> {
        assert!(vector.is_empty());
        vector.reserve_exact(self.len);
        let (view, len) = self.release();
        // SAFETY: the items are the same, and the vector has room for them.
        unsafe { Chunk::of(Placed(view, vector.as_mut_ptr()), 0..len) }
    }
}

/// Values that are moved out of an array or a vector.
pub(crate) type Moving<'s, T> = Chunk<'s, Start<T, Moved>>;

impl<T> Moving<'_, T> {
    #[inline(always)]
    pub(super) fn start(&self) -> *mut T {
        self.view.0.as_ptr()
    }
}

impl<'s, V: RawIter, T> Chunk<'s, Placed<V, T>> {
    /// The items, and their places.
    #[inline(always)]
    pub(crate) fn unzip(mut self) -> (Chunk<'s, V>, CollectTarget<'s, T>) {
        let (Placed(view, places), len) = self.release();
        // SAFETY: the items are the same, these places go with them, and the vector is borrowed for `'s`.
        unsafe { (Chunk::of(view, 0..len), CollectTarget::at(places, len)) }
    }

    /// Writes what `map` makes of each item into its place.
    #[inline(always)]
    pub(crate) fn fill(self, map: impl Fn(V::Item) -> T) -> CollectTarget<'s, T> {
        let (items, mut room) = self.unzip();
        // SAFETY: there is a place for each item.
        unsafe { room.extend_unchecked(items.map(map)) };
        room
    }
}

impl<V: RawIter> Iterator for Chunk<'_, V> {
    type Item = V::Item;

    #[inline(always)]
    fn next(&mut self) -> Option<V::Item> {
        // SAFETY: there is one.
        (self.len != 0).then(|| unsafe { self.take_first() })
    }

    /// Without the `Option` of `next`, whose test keeps the compiler from vectorising.
    #[inline(always)]
    fn fold<B, F: FnMut(B, V::Item) -> B>(mut self, mut folded: B, mut fold: F) -> B {
        while self.len != 0 {
            // SAFETY: there is one.
            folded = fold(folded, unsafe { self.take_first() });
        }
        // It is empty, and its destructor might be a call.
        mem::forget(self);
        folded
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len, Some(self.len))
    }
}

impl<V: RawIter> ExactSizeIterator for Chunk<'_, V> {}

impl<V: RawIter> Drop for Chunk<'_, V> {
    #[inline(always)]
    fn drop(&mut self) {
        if mem::needs_drop::<V::Item>() && self.len != 0 {
            // The new chunk drops the rest if a destructor panics.
            self.take_all().for_each(drop);
        }
    }
}

/// See [`Chunk::groups`].
#[derive(Clone, Copy)]
pub(crate) struct Groups<'s, V> {
    view: V,
    /// In this group and those after it.
    items: usize,
    size: usize,
    source: PhantomData<&'s ()>,
}

impl<'s, V: RawIter> RawIter for Groups<'s, V> {
    type Item = Chunk<'s, V>;

    #[inline(always)]
    unsafe fn first(self) -> Chunk<'s, V> {
        // SAFETY: whoever owns a group owns its items.
        unsafe { Chunk::of(self.view, 0..self.size.min(self.items)) }
    }

    #[inline(always)]
    unsafe fn skip(self, count: usize) -> Self {
        let skipped = count.saturating_mul(self.size).min(self.items);
        // SAFETY: there are that many.
        Self { view: unsafe { self.view.skip(skipped) }, items: self.items - skipped, ..self }
    }
}

/// See [`Chunk::placed`], which makes sure that `T` is `Send`.
pub(crate) struct Placed<V, T>(V, *mut T);

impl<V: Copy, T> Clone for Placed<V, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V: Copy, T> Copy for Placed<V, T> {}

impl<V: RawIter, T> RawIter for Placed<V, T> {
    type Item = V::Item;

    #[inline(always)]
    unsafe fn first(self) -> V::Item {
        // SAFETY: the caller's promise.
        unsafe { self.0.first() }
    }

    #[inline(always)]
    unsafe fn skip(self, count: usize) -> Self {
        // SAFETY: the caller's promise, and there is a place for each item.
        unsafe { Self(self.0.skip(count), self.1.add(count)) }
    }
}
