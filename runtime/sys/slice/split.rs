//! A [`StealRange`] of a chunk's items, rather than of indices.

use std::marker::PhantomData;
use std::time::Duration;

use super::chunk::Chunk;
use super::producer::RawIter;
use super::range::{Cursor, StealRange};
use crate::sys::fence::AsymmetricFence;

/// A chunk that one worker takes from the front, and others from the back.
pub(crate) struct SplitChunk<'s, V: RawIter> {
    back: Stealer<'s, V>,
    cursor: Cursor,
}

/// The thieves' side of a [`SplitChunk`].
pub(crate) struct Stealer<'s, V> {
    range: StealRange,
    view: V,
    source: PhantomData<&'s ()>,
}

// SAFETY: as for a chunk. The range gives each index to one caller.
unsafe impl<V: RawIter<Item: Send>> Send for Stealer<'_, V> {}
// SAFETY: as above.
unsafe impl<V: RawIter<Item: Send>> Sync for Stealer<'_, V> {}

/// The owner's side of a [`SplitChunk`].
pub(crate) struct Owner<'a, 's, V>(&'a Stealer<'s, V>, &'a mut Cursor);

impl<'s, V: RawIter> SplitChunk<'s, V> {
    /// The owner takes at most `step` items at a time, which is not zero.
    #[inline(always)]
    pub(crate) fn new(mut items: Chunk<'s, V>, step: usize, were_stolen: bool, fence: AsymmetricFence) -> Self {
        let (view, len) = items.release();
        let (range, cursor) = StealRange::new(len, step, were_stolen, fence);
        Self { back: Stealer { range, view, source: PhantomData }, cursor }
    }

    #[inline(always)]
    pub(crate) fn sides(&mut self) -> (Owner<'_, 's, V>, &Stealer<'s, V>) {
        (Owner(&self.back, &mut self.cursor), &self.back)
    }
}

impl<V: RawIter> Drop for SplitChunk<'_, V> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: nobody has taken these, and with both sides gone nobody is taking any.
        drop(unsafe { Chunk::of(self.back.view, self.back.range.left()) });
    }
}

impl<'s, V: RawIter> Owner<'_, 's, V> {
    #[inline(always)]
    pub(crate) fn claim(&mut self) -> Option<Chunk<'s, V>> {
        // SAFETY: the range gives each index once, since this is its one cursor.
        self.0.range.claim(self.1).map(|indices| unsafe { Chunk::of(self.0.view, indices) })
    }
}

impl<'s, V: RawIter> Stealer<'s, V> {
    /// About how many items nobody has taken.
    #[inline]
    pub(crate) fn left(&self) -> usize {
        self.range.left().size_hint().0
    }

    /// Takes up to half of them.
    #[inline]
    pub(crate) fn steal(&self, patience: Duration) -> Option<Chunk<'s, V>> {
        // SAFETY: the range gives each index once.
        self.range.steal(patience).map(|indices| unsafe { Chunk::of(self.view, indices) })
    }
}
