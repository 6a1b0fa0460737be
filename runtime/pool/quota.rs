//! Which workers may start which work. Background work needs a *permit*, and there are few while frames are going on.

use std::time::Duration;

use super::tuning::FRAME_WINDOW;
use super::{Hooks, Pool, Priority, Worker};
use crate::sys::clock::{AtomicInstant, Instant};
use crate::sys::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sys::sync::atomic::{AtomicBool, AtomicUsize};

/// All of it is read far more often than written.
#[derive(Default)]
pub(super) struct Quota {
    /// The workers that have a permit. Changed with `SeqCst`, and read after the sleep protocol's fences.
    holders: AtomicUsize,
    /// About when more urgent work last ran.
    urgent_at: AtomicInstant,
    /// A sleeper has set a timer for when that will have been [`FRAME_WINDOW`] ago.
    pub(super) has_timer: AtomicBool,
}

impl<H: Hooks> Pool<H> {
    /// The permits that there always are.
    fn least_permits(&self) -> usize {
        self.settings.background_workers.unwrap_or(self.num_workers() / 4).max(1)
    }

    #[inline]
    pub(super) fn has_background_workers(&self) -> bool {
        self.quota.holders.load(Relaxed) != 0
    }

    /// Called now and then while work above background priority runs. It writes at most 32 times a window.
    #[inline]
    pub(super) fn note_urgent_work(&self, now: Instant) {
        if now - self.quota.urgent_at.load() > FRAME_WINDOW / 32 {
            self.quota.urgent_at.store(now);
        }
    }

    /// How much longer background work is limited, unless more urgent work runs again.
    pub(super) fn quota_lasts(&self) -> Duration {
        let now = Instant::now();
        let left = || self.quota.urgent_at.load() + FRAME_WINDOW + FRAME_WINDOW / 32 - now;
        // A worker that is inside one long closure has had no chance to say so.
        let is_urgent = |activity| activity > Some(Priority::Background);
        if left().is_zero() && self.slots().iter().any(|slot| is_urgent(slot.remote().activity())) {
            self.note_urgent_work(now);
        }
        left()
    }

    fn allows(&self, holders: usize) -> bool {
        holders <= self.least_permits() || self.quota_lasts().is_zero()
    }

    pub(super) fn has_free_permit(&self) -> bool {
        self.allows(self.quota.holders.load(Relaxed) + 1)
    }

    /// Replaces the number of holders by what `change` makes of it, if anything.
    fn change_holders(&self, change: impl FnMut(usize) -> Option<usize>) -> bool {
        self.quota.holders.fetch_update(SeqCst, Relaxed, change).is_ok()
    }
}

/// A worker with a filter is waiting anyway. It needs no permit, and keeps that of the task it is in until it sleeps.
impl<H: Hooks> Worker<'_, H> {
    pub(super) fn is_retired(&self) -> bool {
        self.remote().index >= self.pool.num_workers()
    }

    /// Whether this worker may start work of this priority that is not bound to it, given a permit.
    #[inline]
    pub(super) fn is_eligible(&self, priority: Priority) -> bool {
        let is_kept_free = || self.remote().index == 0 && self.pool.num_workers() > 1;
        match self.filter {
            Some(filter) => filter.allows(priority),
            None => {
                !(self.is_retired()
                    || self.local().is_bound_only.get()
                    || priority == Priority::Background && is_kept_free())
            }
        }
    }

    /// The same, as the permits are now.
    #[inline]
    pub(super) fn may_start(&self, priority: Priority) -> bool {
        self.is_eligible(priority) && (!self.lacks_permit(priority) || self.pool.has_free_permit())
    }

    #[inline]
    pub(super) fn lacks_permit(&self, priority: Priority) -> bool {
        priority == Priority::Background && self.filter.is_none() && !self.local().has_permit.get()
    }

    /// Takes a permit if work of this priority needs one. False if there is none for this worker.
    #[inline]
    pub(super) fn take_permit(&self, priority: Priority) -> bool {
        if self.lacks_permit(priority) && self.is_eligible(priority) {
            let is_taken = self.pool.change_holders(|now| self.pool.allows(now + 1).then_some(now + 1));
            self.local().has_permit.set(is_taken);
        }
        !self.lacks_permit(priority)
    }

    /// Takes or gives back a permit, as what the worker is running needs. False if it goes without one that it needs.
    #[inline]
    pub(super) fn settle_permit(&self) -> bool {
        if self.remote().activity() == Some(Priority::Background) {
            return self.take_permit(Priority::Background);
        }
        if self.local().has_permit.get() && self.filter.is_none() {
            self.release_permit();
        }
        true
    }

    /// Returns whether it had one. An idle worker tells nobody, since it goes on to look for background work itself.
    pub(super) fn release_permit(&self) -> bool {
        let had_permit = self.local().has_permit.take();
        if had_permit {
            self.pool.quota.holders.fetch_sub(1, SeqCst);
            if self.remote().activity().is_some() && self.pool.has_stealable_work(Priority::Background) {
                self.pool.notify_work(Priority::Background, 1);
            }
        }
        had_permit
    }

    /// Gives this worker's permit back if too many are out.
    pub(super) fn shed_permit(&self) {
        let has_permit = &self.local().has_permit;
        if has_permit.get() && self.pool.change_holders(|now| (!self.pool.allows(now)).then_some(now - 1)) {
            has_permit.set(false);
        }
    }
}
