//! When a busy worker reads the clock.
//!
//! Every boundary counts down a budget. When that runs out comes a *tick*: the worker reads the clock, and sets the next
//! budget from the pace that it has measured. So ticks come about every [`TICK`], or at every boundary of longer tasks.

use std::cell::Cell;
use std::time::Duration;

use super::tuning::{FIRST_STRIDE, MAX_STRIDE, PRIVATE_PACE, PUBLICATIONS, STACK_WEIGHT, TICK};
use crate::sys::clock::{self, Instant};

#[derive(Default)]
#[repr(C)]
pub(super) struct Pace {
    /// The boundaries left until the next tick.
    budget: Cell<i32>,
    /// What has been taken off the budget to bring that tick forward.
    withheld: Cell<i32>,
    /// The budget after the last tick, and its time.
    stride: Cell<i32>,
    pub(super) last_tick: Cell<Instant>,
    /// How often the deque has been published since some time.
    publications: Cell<(u32, Instant)>,
}

impl Pace {
    /// True if it is time for a tick.
    #[inline(always)]
    pub(super) fn count_boundary(&self) -> bool {
        let left = self.budget.get().wrapping_sub(1);
        self.budget.set(left);
        left < 0
    }

    pub(super) fn is_tick_due(&self) -> bool {
        self.budget.get() < 0
    }

    /// Makes the next tick come within so many boundaries.
    pub(super) fn tick_within(&self, boundaries: i32) {
        let excess = (self.budget.get() - boundaries).max(0);
        self.budget.set(self.budget.get() - excess);
        self.stride.set(self.stride.get() - excess - self.withheld.take());
    }

    /// Brings the next tick forward, because the pace of what comes next is unknown.
    #[inline]
    pub(super) fn probe(&self) {
        let excess = (self.budget.get() - FIRST_STRIDE).max(0);
        self.budget.set(self.budget.get() - excess);
        self.withheld.set(self.withheld.get() + excess);
    }

    /// Other work begins. If the last has ended before its probe, that tick is put off again.
    #[inline]
    pub(super) fn begin_work(&self) {
        self.budget.set(self.budget.get() + self.withheld.take() - STACK_WEIGHT);
        self.probe();
    }

    /// True now and then if the deque is published at a pace at which its entries should be private. Blocking joins
    /// push without ever coming to a tick.
    pub(super) fn publishes_quickly(&self) -> bool {
        let (count, since) = self.publications.get();
        if count < PUBLICATIONS {
            self.publications.set((count + 1, since));
            return false;
        }
        let now = Instant::now();
        self.publications.set((1, now));
        now - since < PRIVATE_PACE * PUBLICATIONS
    }

    /// The time since the last tick has not been spent on tasks.
    pub(super) fn resume_at(&self, now: Instant) {
        self.last_tick.set(now);
        self.stride.set(self.budget.get() + self.withheld.get());
    }

    /// Sets the next budget. Returns the time since the last tick, and how many boundaries that had.
    pub(super) fn tick(&self, now: Instant) -> (Duration, u32) {
        let elapsed = now - self.last_tick.replace(now);
        let granted = i64::from(self.stride.get() - self.withheld.take());
        let passed = (granted - i64::from(self.budget.get())).max(1);
        let at_this_pace = passed * TICK.as_nanos() as i64 / (elapsed.as_nanos() as i64).max(1);
        // A few quick boundaries say little about the next many.
        let stride = if clock::IS_REAL {
            at_this_pace.min(8 * (granted.max(0) + 1)).min(MAX_STRIDE.into()) as i32
        } else {
            MAX_STRIDE
        };
        self.stride.set(stride);
        self.budget.set(stride);
        (elapsed, passed as u32)
    }
}
