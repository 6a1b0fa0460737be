//! A [`Span`] of a chunk's items, rather than of indices.

use std::marker::PhantomData;

use super::chunk::Chunk;
use super::items::View;
use super::span::{Cursor, Span};
use super::worker::Worker;
use crate::sys::fence::AsymmetricFence;

/// A chunk that one worker takes from the front, and others from the back.
pub(crate) struct Share<'s, V: View> {
    back: Back<'s, V>,
    cursor: Cursor,
}

/// The thieves' side of a [`Share`].
pub(crate) struct Back<'s, V> {
    span: Span,
    view: V,
    source: PhantomData<&'s ()>,
}

// SAFETY: as for a chunk. The span gives each index to one caller.
unsafe impl<V: View<Item: Send>> Send for Back<'_, V> {}
// SAFETY: as above.
unsafe impl<V: View<Item: Send>> Sync for Back<'_, V> {}

/// The owner's side of a [`Share`].
pub(crate) struct Front<'a, 's, V>(&'a Back<'s, V>, &'a mut Cursor);

impl<'s, V: View> Share<'s, V> {
    /// The owner takes at most `step` items at a time, which is not zero.
    #[inline(always)]
    pub(crate) fn new(mut items: Chunk<'s, V>, step: usize, were_stolen: bool) -> Self {
        let (view, len) = items.release();
        let fence = Worker::current().map_or(AsymmetricFence::REAL, |worker| worker.runtime().fence);
        let (span, cursor) = Span::new(len, step, were_stolen, fence);
        Self { back: Back { span, view, source: PhantomData }, cursor }
    }

    #[inline(always)]
    pub(crate) fn sides(&mut self) -> (Front<'_, 's, V>, &Back<'s, V>) {
        (Front(&self.back, &mut self.cursor), &self.back)
    }
}

impl<V: View> Drop for Share<'_, V> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: nobody has taken these, and with both sides gone nobody is taking any.
        drop(unsafe { Chunk::of(self.back.view, self.back.span.left()) });
    }
}

impl<'s, V: View> Front<'_, 's, V> {
    #[inline(always)]
    pub(crate) fn claim(&mut self) -> Option<Chunk<'s, V>> {
        // SAFETY: the span gives each index once, since this is its one cursor.
        self.0.span.claim(self.1).map(|indices| unsafe { Chunk::of(self.0.view, indices) })
    }
}

impl<'s, V: View> Back<'s, V> {
    /// About how many items nobody has taken.
    #[inline]
    pub(crate) fn left(&self) -> usize {
        self.span.left().size_hint().0
    }

    /// Takes up to half of them.
    #[inline]
    pub(crate) fn steal(&self) -> Option<Chunk<'s, V>> {
        // SAFETY: the span gives each index once.
        self.span.steal().map(|indices| unsafe { Chunk::of(self.view, indices) })
    }
}
