//! How a *guest* spins: a thread that is no worker, and waits for the pool.
//!
//! The workers have a core each, so a guest shares its own with one of them. Each must hand that core to the other
//! as soon as it has nothing to do, or a short call would last as long as that worker's spin.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::tuning::HANDOVER;
use super::{Backoff, Cores};

/// The guests that have offered their core and want it back, of any pool. Relaxed: it only paces spinning.
static YIELDING: AtomicUsize = AtomicUsize::new(0);

pub(super) fn is_any_yielding() -> bool {
    YIELDING.load(Relaxed) != 0
}

/// Returns when `done`, or when it is time to sleep.
pub(crate) fn spin_until(done: &dyn Fn() -> bool) {
    // A worker on another core may finish a short job in less time than giving this core away takes.
    if done() || !Backoff::new(Cores::Own).pause(HANDOVER, done) || done() {
        return;
    }
    YIELDING.fetch_add(1, Relaxed);
    let mut backoff = Backoff::new(Cores::Crowded);
    while !done() && backoff.pause(Duration::ZERO, done) {}
    YIELDING.fetch_sub(1, Relaxed);
}
