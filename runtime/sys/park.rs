//! Putting a thread to sleep until another wakes it.
//!
//! A wake that comes first is kept, and ends the next sleep at once.

use std::time::Duration;

pub(crate) use parking::Unparker;

#[cfg(sim)]
use super::sim::park as parking;

/// The sleeping side.
pub(crate) struct Parker(parking::Parker);

pub(crate) fn pair() -> (Parker, Unparker) {
    let (parker, unparker) = parking::pair();
    (Parker(parker), unparker)
}

impl Parker {
    #[cfg_attr(sim, track_caller)]
    pub(crate) fn park(&self) {
        self.0.park();
    }

    /// Sleeps for at most `limit`. True if it was woken. With no real clock, the limit is reached at once.
    #[cfg_attr(sim, track_caller)]
    pub(crate) fn park_timeout(&self, _limit: Duration) -> bool {
        #[cfg(loom)]
        return false;
        #[cfg(not(loom))]
        self.0.park_timeout(if super::clock::IS_REAL { _limit } else { Duration::ZERO })
    }
}
