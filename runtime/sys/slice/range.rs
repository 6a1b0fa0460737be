//! A run of indices that one worker takes from the front, and others take from the back.
//!
//! ```text
//!   claimed | window: the owner's | public: under the lock | stolen
//!         front                 split                     end
//! ```
//!
//! A lock for each claim would cost a short loop more than its items do. So until a thief first comes, the
//! owner opens a *window* under the lock, and claims inside it with a plain store, after which it reads
//! `has_thief`. A thief sets that flag, and the owner's next claim gives the window back. If the owner is
//! stuck in a long item, the thief takes the window back for it, as in the [`deque`](crate::sys::deque): after a
//! process-wide fence, either the thief sees the owner's `front`, or the owner sees the flag.

use std::ops::Range;
use std::time::Duration;

use crate::sys::clock::{self, Instant, Stopwatch};
use crate::sys::fence::AsymmetricFence;
use crate::sys::sync::Lock;
use crate::sys::sync::atomic::Ordering::Relaxed;
use crate::sys::sync::atomic::{AtomicBool, AtomicUsize};

/// Relaxed throughout: the lock and the fences order the claims, and nothing else is handed over here.
/// It has a cache line to itself, since the owner writes it at each claim while thieves read what lies beside it.
#[repr(align(64))]
pub(super) struct StealRange {
    /// Written by the owner.
    front: AtomicUsize,
    /// This and `has_thief` are written under the lock.
    end: AtomicUsize,
    has_thief: AtomicBool,
    split: Lock<usize>,
    fence: AsymmetricFence,
}

/// The owner's memory of a [`StealRange`], of which there is one.
pub(super) struct Cursor {
    front: usize,
    /// As they were when the owner last had the lock. Others only lower them.
    split: usize,
    end: usize,
    /// The most indices in a claim. It is not zero.
    step: usize,
}

impl StealRange {
    /// The first window is one `step`, so that a loop of costly items is shared before it has another. Indices
    /// that were stolen get none, since more thieves are likely to follow.
    #[inline]
    pub(super) fn new(len: usize, step: usize, were_stolen: bool, fence: AsymmetricFence) -> (Self, Cursor) {
        let split = if were_stolen { 0 } else { step.min(len) };
        let range = Self {
            front: AtomicUsize::new(0),
            end: AtomicUsize::new(len),
            has_thief: AtomicBool::new(were_stolen),
            split: Lock::new(split),
            fence,
        };
        (range, Cursor { front: 0, split, end: len, step })
    }

    /// What nobody has taken. Exact only if nobody is taking any.
    #[inline]
    pub(super) fn left(&self) -> Range<usize> {
        self.front.load(Relaxed)..self.end.load(Relaxed)
    }

    /// The owner's next indices.
    #[inline(always)]
    pub(super) fn claim(&self, cursor: &mut Cursor) -> Option<Range<usize>> {
        let (start, step) = (cursor.front, cursor.step);
        if step <= cursor.split - start {
            self.front.store(start + step, Relaxed);
            self.fence.light();
            if !self.has_thief.load(Relaxed) {
                cursor.front = start + step;
                return Some(start..start + step);
            }
        } else if start == cursor.end {
            return None;
        }
        *cursor = self.claim_locked(start, step);
        (cursor.front != start).then_some(start..cursor.front)
    }

    #[inline]
    fn claim_locked(&self, start: usize, step: usize) -> Cursor {
        let mut split = self.split.lock();
        let end = self.end.load(Relaxed);
        let left = end - start;
        let (count, window) = if self.has_thief.load(Relaxed) {
            // Claims shrink towards the end, so that the workers finish together.
            (step.min(left / 2).max(1).min(left), 0)
        } else {
            // A quarter stays public, so that a late thief has work until the owner gives the window back.
            (step.min(left), if left / 4 > step { left - left / 4 } else { left })
        };
        *split = start + count.max(window);
        self.front.store(start + count, Relaxed);
        Cursor { front: start + count, split: *split, end, step }
    }

    /// Takes up to the back half of what is left. After `None`, the owner has at most one more `step` to run.
    /// The owner has `patience` to give its window back, before the thief takes it.
    pub(super) fn steal(&self, patience: Duration) -> Option<Range<usize>> {
        let waiting = Stopwatch::default();
        while !self.left().is_empty() {
            let mut split = self.split.lock();
            self.has_thief.store(true, Relaxed);
            let end = self.end.load(Relaxed);
            if *split == end
                && self.front.load(Relaxed) < end
                && (!clock::IS_REAL || waiting.elapsed(Instant::now()) >= patience)
            {
                self.fence.heavy();
                *split = self.front.load(Relaxed).min(end);
            }
            // A stale `front` only makes this too much, and `split` bounds it.
            let start = (*split).max(end - end.saturating_sub(self.front.load(Relaxed)).div_ceil(2));
            if start < end {
                self.end.store(start, Relaxed);
                return Some(start..end);
            }
            drop(split);
            clock::spin_loop();
        }
        None
    }
}
