//! Parking a virtual thread, with the methods of the `parking` crate.

#![allow(dead_code, reason = "the runtime may use any of that crate's methods")]

use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};
use std::time::Duration;

use super::atomic::{AtomicBool, Ordering::SeqCst};
use super::machine::{picos, step, with};
use super::sync::lock_std;

#[derive(Debug, Default)]
struct Inner {
    is_notified: AtomicBool,
    /// The thread that is parked here, until somebody wakes it.
    sleeper: Mutex<Option<usize>>,
}

#[derive(Debug)]
pub(crate) struct Parker(Arc<Inner>);

#[derive(Clone, Debug)]
pub(crate) struct Unparker(Arc<Inner>);

pub(crate) fn pair() -> (Parker, Unparker) {
    let inner = Arc::<Inner>::default();
    (Parker(inner.clone()), Unparker(inner))
}

impl Parker {
    #[track_caller]
    pub(crate) fn park(&self) {
        self.park_for(None);
    }

    #[track_caller]
    pub(crate) fn park_timeout(&self, limit: Duration) -> bool {
        self.park_for(Some(limit))
    }

    #[track_caller]
    fn park_for(&self, limit: Option<Duration>) -> bool {
        if self.0.is_notified.swap(false, SeqCst) {
            return true;
        } else if limit == Some(Duration::ZERO) {
            return false;
        }
        *lock_std(&self.0.sleeper) = Some(with(|machine| machine.current));
        step(|machine| {
            // A timer's wake is as late as another thread's.
            let delay = machine.vary(machine.sim.costs.deep_wake_delay);
            machine.block(limit.map(|limit| picos(limit) + delay));
        });
        *lock_std(&self.0.sleeper) = None;
        self.0.is_notified.swap(false, SeqCst)
    }
}

impl Unparker {
    /// True if this is the first call since the parker last took one.
    #[track_caller]
    pub(crate) fn unpark(&self) -> bool {
        let was_notified = self.0.is_notified.swap(true, SeqCst);
        let sleeper = lock_std(&self.0.sleeper).take();
        if let Some(thread) = sleeper {
            step(|machine| machine.wake(thread));
        }
        !was_notified
    }

    pub(crate) fn same_parker(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Wake for Inner {
    fn wake(self: Arc<Self>) {
        Unparker(self).unpark();
    }
}

impl From<Unparker> for Waker {
    fn from(unparker: Unparker) -> Self {
        unparker.0.into()
    }
}
