//! Putting a thread to sleep until another wakes it.
//!
//! A wake that comes first is kept, and ends the next sleep at once.

use std::time::Duration;

pub(crate) use parking::Unparker;

use super::origin::Origin;
#[cfg(sim)]
use super::sim::park as parking;

/// The sleeping side. In the child of a `fork()` it panics instead, since whoever would wake it is not there.
pub(crate) struct Parker(parking::Parker, Origin);

pub(crate) fn pair() -> (Parker, Unparker) {
    let (parker, unparker) = parking::pair();
    (Parker(parker, Origin::current()), unparker)
}

impl Parker {
    #[cfg_attr(sim, track_caller)]
    pub(crate) fn park(&self) {
        self.1.check();
        self.0.park();
    }

    /// Sleeps for at most `limit`. True if it was woken. With no real clock, the limit is reached at once.
    #[cfg_attr(sim, track_caller)]
    pub(crate) fn park_timeout(&self, _limit: Duration) -> bool {
        self.1.check();
        #[cfg(loom)]
        return false;
        #[cfg(not(loom))]
        self.0.park_timeout(if super::clock::IS_REAL { _limit } else { Duration::ZERO })
    }
}
