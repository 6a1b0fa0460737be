//! The filter of a worker that is blocked, and when it must look again without being woken.

use std::time::Duration;

use super::tuning::{FRAME_WINDOW, SLICE};
use super::{Filter, Hooks, Pool};
use crate::sys::clock::{Instant, Stopwatch};
use crate::sys::sync::atomic::AtomicBool;
use crate::sys::sync::atomic::Ordering::Relaxed;

/// Whether a task or worker of a pool has ever waited for work of another pool.
///
/// Such a chain of waits may later lead back, by a link that is made in a pool that knows nothing of this one. So from
/// then on this one's blocked workers sleep only for a while, and look again.
#[derive(Default)]
pub(crate) struct ForeignWaits(AtomicBool);

impl ForeignWaits {
    /// Such a wait begins in `pool`, to which this belongs.
    #[cold]
    pub(crate) fn note<H: Hooks>(&self, pool: &Pool<H>) {
        if !self.0.load(Relaxed) {
            // The fence in `notify_blocked` pairs with that of a worker about to sleep: it sees this, or is woken.
            self.0.store(true, Relaxed);
            pool.notify_blocked();
        }
    }
}

/// Limits a worker to the tasks that its function accepts, for as long as one blocking call lasts.
pub(crate) struct Blocked<'a, F> {
    accepts: F,
    waited: Stopwatch,
    foreign_waits: &'a ForeignWaits,
}

impl<'a, F> Blocked<'a, F> {
    #[inline]
    pub(crate) fn new(foreign_waits: &'a ForeignWaits, accepts: F) -> Self {
        Self { accepts, waited: Stopwatch::default(), foreign_waits }
    }
}

impl<T, F: Fn(&T) -> bool> Filter<T> for Blocked<'_, F> {
    fn accepts(&self, task: &T) -> bool {
        (self.accepts)(task)
    }

    fn waited(&self, now: Instant) -> Duration {
        self.waited.elapsed(now)
    }

    fn changes_within(&self, now: Instant) -> Option<Duration> {
        self.foreign_waits.0.load(Relaxed).then(|| self.waited.elapsed(now).clamp(SLICE, FRAME_WINDOW))
    }
}
