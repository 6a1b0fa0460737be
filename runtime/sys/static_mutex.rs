//! The mutex for a `static`, which must not make anyone wait for a thread that is gone.
//!
//! A holder can vanish in two ways: it is not in the child of a `fork()`, or Windows kills it as the process exits.
//! The value may then be half-changed, so it is leaked, and a default one takes its place.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Mutex, MutexGuard, TryLockError};

use super::sync::lock_std;
use super::{exit, origin};

/// A mutex whose value starts as the default in each process. The value stays valid across a panic.
pub(crate) struct StaticMutex<T> {
    /// Null until the first use. Replaced with `AcqRel`, and never freed.
    current: AtomicPtr<Instance<T>>,
}

struct Instance<T> {
    generation: u32,
    mutex: Mutex<T>,
    /// The changes that found the mutex locked, the latest first. Pushed with `Release`, and taken all at once.
    deferred: AtomicPtr<Deferred<T>>,
}

struct Deferred<T> {
    change: Box<dyn FnOnce(&mut T) + Send>,
    earlier: *mut Self,
}

impl<T: Default + Send + 'static> StaticMutex<T> {
    pub(crate) const fn new() -> Self {
        Self { current: AtomicPtr::new(ptr::null_mut()) }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'static, T> {
        let mut instance = self.instance();
        if exit::other_threads_were_killed() && instance.try_lock().is_none() {
            instance = self.replace(ptr::from_ref(instance).cast_mut());
        }
        instance.catch_up(lock_std(&instance.mutex))
    }

    /// For the destructor of a thread-local. If the mutex is locked, the next thread to lock it makes the change.
    pub(crate) fn change_without_waiting(&self, change: impl FnOnce(&mut T) + Send + 'static) {
        let instance = self.instance();
        if let Some(guard) = instance.try_lock() {
            return change(&mut instance.catch_up(guard));
        }
        let new = Box::into_raw(Box::new(Deferred { change: Box::new(change), earlier: ptr::null_mut() }));
        let _ = instance.deferred.fetch_update(Release, Relaxed, |earlier| {
            // SAFETY: no other thread knows `new` until this has succeeded.
            unsafe { (*new).earlier = earlier };
            Some(new)
        });
    }

    fn instance(&self) -> &'static Instance<T> {
        let current = self.current.load(Acquire);
        // SAFETY: an instance is never freed once it is there.
        let instance = unsafe { current.as_ref() };
        instance.filter(|it| it.generation == origin::generation()).unwrap_or_else(|| self.replace(current))
    }

    /// Puts a new instance in the place of `old`, unless another thread does so first.
    #[cold]
    fn replace(&self, old: *mut Instance<T>) -> &'static Instance<T> {
        let new =
            Instance { generation: origin::generation(), mutex: Mutex::default(), deferred: AtomicPtr::default() };
        let new = Box::into_raw(Box::new(new));
        // SAFETY: the winner's instance is never freed, and no other thread has seen a loser's.
        unsafe {
            match self.current.compare_exchange(old, new, AcqRel, Acquire) {
                Ok(_) => &*new,
                Err(winner) => {
                    drop(Box::from_raw(new));
                    &*winner
                }
            }
        }
    }
}

impl<T> Instance<T> {
    fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.mutex.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(error)) => Some(error.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Makes the deferred changes, in no particular order.
    fn catch_up<'a>(&self, mut guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        if !self.deferred.load(Relaxed).is_null() {
            let mut next = self.deferred.swap(ptr::null_mut(), Acquire);
            while !next.is_null() {
                // SAFETY: each link came from a box, and the swap has made the whole list this thread's.
                let Deferred { change, earlier } = *unsafe { Box::from_raw(next) };
                change(&mut guard);
                next = earlier;
            }
        }
        guard
    }
}

#[cfg(all(test, not(any(loom, sim))))]
mod tests {
    use super::StaticMutex;

    #[test]
    fn changes_that_find_it_locked_return_at_once_and_are_made_by_the_next_holder() {
        static NUMBERS: StaticMutex<Vec<u32>> = StaticMutex::new();
        NUMBERS.change_without_waiting(|numbers| numbers.push(0));
        let held = NUMBERS.lock();
        std::thread::scope(|threads| {
            for number in 1..4 {
                threads.spawn(move || NUMBERS.change_without_waiting(move |numbers| numbers.push(number)));
            }
        });
        assert_eq!(*held, [0]);
        drop(held);
        NUMBERS.lock().sort();
        assert_eq!(*NUMBERS.lock(), [0, 1, 2, 3]);
    }
}
