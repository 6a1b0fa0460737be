//! A run of indices that one worker takes from the front, and others take from the back.

use std::ops::Range;

use crate::sys::sync::Lock;
use crate::sys::sync::atomic::AtomicUsize;
use crate::sys::sync::atomic::Ordering::Relaxed;

/// It has a cache line to itself, since the owner writes it at each claim while thieves read what lies beside it.
#[repr(align(64))]
#[cfg_attr(all(target_vendor = "apple", target_arch = "aarch64"), repr(align(128)))]
pub(super) struct StealRange {
    /// These two only move towards each other, under the lock. Relaxed: nothing else is handed over here.
    front: AtomicUsize,
    end: AtomicUsize,
    /// Whether more than one worker has had a part of the loop.
    is_shared: Lock<bool>,
}

impl StealRange {
    #[inline]
    pub(super) fn new(Range { start, end }: Range<usize>, is_shared: bool) -> Self {
        Self { front: AtomicUsize::new(start), end: AtomicUsize::new(end), is_shared: Lock::new(is_shared) }
    }

    /// What nobody has taken. Without the lock it may be too much, but never too little.
    #[inline]
    pub(super) fn left(&self) -> Range<usize> {
        self.front.load(Relaxed)..self.end.load(Relaxed)
    }

    /// Takes at least one index from the front, and at most `most` if that is more.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub(super) fn claim(&self, most: usize) -> Option<Range<usize>> {
        let is_shared = self.is_shared.lock();
        let Range { start, end } = Some(self.left()).filter(|left| !left.is_empty())?;
        // Claims shrink towards the end, so that the workers finish together.
        let count = most.min((end - start) >> u32::from(*is_shared)).max(1);
        self.front.store(start + count, Relaxed);
        Some(start..start + count)
    }

    /// Takes the back half of what is left, rounded up.
    pub(super) fn steal(&self) -> Option<Range<usize>> {
        let mut is_shared = self.is_shared.lock();
        let Range { start, end } = Some(self.left()).filter(|left| !left.is_empty())?;
        let middle = start + (end - start) / 2;
        self.end.store(middle, Relaxed);
        *is_shared = true;
        Some(middle..end)
    }
}
