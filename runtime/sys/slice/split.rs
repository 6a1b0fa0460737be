//! A [`StealRange`] of a chunk's items, rather than of indices.

use std::marker::PhantomData;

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

impl<'s, V: RawIter> SplitChunk<'s, V> {
    #[inline(always)]
    pub(crate) fn new(mut items: Chunk<'s, V>, were_stolen: bool) -> Self {
        let (view, len) = items.release();
        Self { range: StealRange::new(len, were_stolen), view, source: PhantomData }
    }

    /// At least as many items as nobody has taken.
    #[inline]
    pub(crate) fn left(&self) -> usize {
        self.range.left().size_hint().0
    }

    /// Takes the next item, or up to `most` of them.
    #[inline(always)]
    pub(crate) fn claim(&self, most: usize) -> Option<Chunk<'s, V>> {
        // SAFETY: the range gives each index once.
        self.range.claim(most).map(|indices| unsafe { Chunk::of(self.view, indices) })
    }

    /// Takes the back half.
    #[inline]
    pub(crate) fn steal(&self) -> Option<Chunk<'s, V>> {
        // SAFETY: the range gives each index once.
        self.range.steal().map(|indices| unsafe { Chunk::of(self.view, indices) })
    }
}

impl<V: RawIter> Drop for SplitChunk<'_, V> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: nobody has taken these, and nobody is taking any.
        drop(unsafe { Chunk::of(self.view, self.range.left()) });
    }
}
