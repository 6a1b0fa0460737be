//! Locks, with the memory traffic of the real ones.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::Duration;

use super::atomic::Ordering::{Acquire, Relaxed};
use super::atomic::{Access, AtomicBool, access};
use super::machine::{Place, cost, is_running, step};
use super::profile::Kind;

/// Locks one of std's mutexes for free. Its holder may be a suspended virtual thread, so a waiter sleeps in virtual time.
pub(crate) fn lock_std<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    if !is_running() {
        return mutex.lock().unwrap_or_else(PoisonError::into_inner);
    }
    let mut guard = None;
    super::wait_until(Duration::MAX, || {
        guard = match mutex.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(error)) => Some(error.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        };
        guard.is_some()
    });
    guard.expect("the wait has no limit")
}

/// The same, charged as the two locked instructions of locking and unlocking.
#[track_caller]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let (address, place) = (std::ptr::from_ref(mutex).addr(), Location::caller());
    access(address, Access::Update, place);
    let guard = lock_std(mutex);
    access(address, Access::Update, place);
    guard
}

/// A spin lock that backs off as the real one does.
#[derive(Default)]
pub(crate) struct Lock<T> {
    is_locked: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the one guard reaches the value.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self { is_locked: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    /// Virtual threads have no priorities, so a holder always gets to run.
    pub(crate) fn wait_for_holder(&self) {}

    #[track_caller]
    pub(crate) fn try_lock(&self) -> Option<impl DerefMut<Target = T>> {
        if self.is_locked.load(Relaxed) { None } else { self.acquire() }
    }

    #[track_caller]
    fn acquire(&self) -> Option<impl DerefMut<Target = T>> {
        let place = Location::caller();
        self.is_locked.compare_exchange(false, true, Acquire, Relaxed).ok().map(|_| Guard(&self.value, self, place))
    }

    #[track_caller]
    pub(crate) fn lock(&self) -> impl DerefMut<Target = T> {
        let mut round = 0;
        loop {
            if let Some(guard) = self.acquire() {
                return guard;
            }
            while self.is_locked.load(Relaxed) {
                back_off(round, Location::caller());
                round += 1;
            }
        }
    }
}

/// As crossbeam's `Backoff::snooze`: twice the pauses each round, up to 64, and then yielding.
fn back_off(round: u64, place: Place) {
    step(|machine| {
        let costs = &machine.sim.costs;
        let time = if round <= 6 { cost(costs.pause) << round } else { cost(costs.yield_now) };
        machine.charge(Kind::LockWait, time);
        machine.tally.site(place).lock_wait += time;
        machine.core().accesses.end_run_of_loads();
    });
}

/// The first field keeps it from being `Sync`, which would need `T: Sync`.
struct Guard<'a, T>(&'a UnsafeCell<T>, &'a Lock<T>, Place);

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the lock is held.
        unsafe { &*self.0.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held, and this borrows its only guard.
        unsafe { &mut *self.0.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        let is_locked = &self.1.is_locked;
        access(is_locked.as_ptr().addr(), Access::Store, self.2);
        is_locked.uncharged().store(false, std::sync::atomic::Ordering::Release);
    }
}
