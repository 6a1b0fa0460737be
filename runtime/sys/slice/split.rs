//! A [`StealRange`] of a chunk's items, rather than of indices.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr;

use super::chunk::Chunk;
use super::producer::RawIter;
use super::range::StealRange;

/// A chunk that one worker takes from the front, and others from the back.
pub(crate) struct SplitChunk<'s, V: RawIter> {
    range: StealRange,
    view: V,
    source: PhantomData<&'s ()>,
}

// SAFETY: as for a chunk. The range gives each index to one caller.
unsafe impl<V: RawIter<Item: Send>> Send for SplitChunk<'_, V> {}
// SAFETY: as above.
unsafe impl<V: RawIter<Item: Send>> Sync for SplitChunk<'_, V> {}

impl<'s, V: RawIter<Item: Send>> SplitChunk<'s, V> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new(mut items: Chunk<'s, V>) -> Self {
        let (view, len) = items.release();
        Self { range: StealRange::new(0..len, false), view, source: PhantomData }
    }

    /// The items that have not been stolen.
    #[inline(always)]
    pub(crate) fn share(&self) -> Share<'_> {
        Share { range: &self.range, owner: self }
    }

    /// Takes the next item of one of this chunk's shares, or up to `most` of them.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn claim(&self, share: Share<'_>, most: usize) -> Option<Chunk<'s, V>> {
        assert!(ptr::addr_eq(share.owner, self));
        // SAFETY: the ranges of this chunk's shares are disjoint parts of it, and each gives an index once.
        Some(unsafe { Chunk::of(self.view, share.range.claim(most)?) })
    }
}

impl<V: RawIter> Drop for SplitChunk<'_, V> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: nobody has taken these, and nobody is taking any.
        drop(unsafe { Chunk::of(self.view, self.range.left()) });
    }
}

/// A [`SplitChunk`] without its type.
trait Owner: Sync {
    /// # Safety
    /// The caller owns these items, and gives them up.
    unsafe fn drop_items(&self, indices: Range<usize>);
}

impl<V: RawIter<Item: Send>> Owner for SplitChunk<'_, V> {
    unsafe fn drop_items(&self, indices: Range<usize>) {
        // SAFETY: the caller's promise.
        drop(unsafe { Chunk::of(self.view, indices) });
    }
}

/// One worker's part of a [`SplitChunk`]. It does not name the items' type, so the code that shares them is compiled once.
#[derive(Clone, Copy)]
pub(crate) struct Share<'a> {
    range: &'a StealRange,
    owner: &'a dyn Owner,
}

impl<'a> Share<'a> {
    /// At least as many items as nobody has taken.
    #[inline]
    pub(crate) fn left(self) -> usize {
        self.range.left().size_hint().0
    }

    /// Takes the back half.
    #[inline]
    pub(crate) fn steal(self) -> Option<Stolen<'a>> {
        Some(Stolen { range: StealRange::new(self.range.steal()?, true), owner: self.owner })
    }
}

/// Owns the items that a thief has taken, until they are claimed or stolen again.
pub(crate) struct Stolen<'a> {
    range: StealRange,
    owner: &'a dyn Owner,
}

impl Stolen<'_> {
    #[inline]
    pub(crate) fn share(&self) -> Share<'_> {
        Share { range: &self.range, owner: self.owner }
    }
}

impl Drop for Stolen<'_> {
    #[inline]
    fn drop(&mut self) {
        let left = self.range.left();
        if !left.is_empty() {
            // SAFETY: nobody has taken these, and nobody is taking any.
            unsafe { self.owner.drop_items(left) }
        }
    }
}
