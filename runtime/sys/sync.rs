//! The synchronisation primitives that the runtime is built on, or loom's or the simulator's models of them.

#[cfg(loom)]
pub(crate) use loom::{alloc, sync::Mutex, sync::atomic};
#[cfg(not(any(loom, sim)))]
pub(crate) use std::{alloc, sync::Mutex, sync::atomic};

#[cfg(loom)]
pub(crate) use model::{Injector, Lock};
#[cfg(not(any(loom, sim)))]
pub(crate) use real::{Injector, Lock};

#[cfg(sim)]
pub(crate) use {
    super::sim::sync::{Injector, Lock, lock, lock_std},
    super::sim::{atomic, atomic as hint, heap as alloc},
    std::sync::Mutex,
};

/// Atomics that order nothing and on which no wake-up depends. loom does not see them: each stale
/// value that it could read from one would multiply the schedules of every model.
#[cfg(not(sim))]
pub(crate) use std::sync::atomic as hint;

/// Declares a thread-local that has a constant initial value.
macro_rules! per_thread {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
        #[cfg(sim)]
        static $name: $crate::sys::sim::local::LocalKey<$type> = $crate::sys::sim::local::LocalKey::new(|| $value);
        #[cfg(not(any(loom, sim)))]
        std::thread_local!($(#[$doc])* static $name: $type = const { $value });
        #[cfg(loom)]
        loom::thread_local!(static $name: $type = $value);
    };
}
pub(crate) use per_thread;

/// Locks one of std's mutexes, which loom does not see, whose data stays valid across a panic.
#[cfg(not(sim))]
pub(crate) fn lock_std<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

#[cfg(not(any(loom, sim)))]
pub(crate) use lock_std as lock;

/// The same for a [`Mutex`] that loom models.
#[cfg(loom)]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> impl std::ops::DerefMut<Target = T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

#[cfg(not(any(loom, sim)))]
mod real {
    use std::ops::DerefMut;

    use crossbeam_deque::Steal;
    use crossbeam_utils::Backoff;

    /// A lock for a few instructions' worth of work: one atomic operation when uncontended, where a
    /// mutex needs two. A waiter yields its core, so a preempted holder gets to run.
    #[derive(Default)]
    pub(crate) struct Lock<T>(spin::mutex::SpinMutex<T>);

    impl<T> Lock<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(spin::mutex::SpinMutex::new(value))
        }

        #[inline(always)]
        pub(crate) fn lock(&self) -> impl DerefMut<Target = T> {
            self.0.try_lock().unwrap_or_else(|| self.lock_contended())
        }

        #[cold]
        fn lock_contended(&self) -> spin::mutex::SpinMutexGuard<'_, T> {
            let backoff = Backoff::new();
            loop {
                if let Some(guard) = self.0.try_lock() {
                    return guard;
                }
                while self.0.is_locked() {
                    backoff.snooze();
                }
            }
        }
    }

    /// The lock-free queue through which other threads hand work to the workers.
    pub(crate) struct Injector<T>(crossbeam_deque::Injector<T>);

    impl<T> Injector<T> {
        pub(crate) fn new() -> Self {
            Self(crossbeam_deque::Injector::new())
        }

        pub(crate) fn push(&self, item: T) {
            self.0.push(item);
        }

        pub(crate) fn pop(&self) -> Option<T> {
            std::iter::repeat_with(|| self.0.steal()).find(|steal| !steal.is_retry()).and_then(Steal::success)
        }

        pub(crate) fn len(&self) -> usize {
            self.0.len()
        }

        pub(crate) fn is_empty(&self) -> bool {
            self.0.is_empty()
        }
    }
}

#[cfg(loom)]
mod model {
    use std::collections::VecDeque;
    use std::ops::DerefMut;

    use super::Mutex;
    use super::atomic::{AtomicUsize, Ordering::Relaxed};

    #[derive(Default)]
    pub(crate) struct Lock<T>(Mutex<T>);

    impl<T> Lock<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(Mutex::new(value))
        }

        pub(crate) fn lock(&self) -> impl DerefMut<Target = T> {
            super::lock(&self.0)
        }
    }

    /// The length is read without the lock, so that looking at the queue orders nothing.
    pub(crate) struct Injector<T>(Lock<VecDeque<T>>, AtomicUsize);

    impl<T> Injector<T> {
        pub(crate) fn new() -> Self {
            Self(Lock::new(VecDeque::new()), AtomicUsize::new(0))
        }

        pub(crate) fn push(&self, item: T) {
            let mut items = self.0.lock();
            items.push_back(item);
            self.1.store(items.len(), Relaxed);
        }

        pub(crate) fn pop(&self) -> Option<T> {
            let mut items = self.0.lock();
            let item = items.pop_front()?;
            self.1.store(items.len(), Relaxed);
            Some(item)
        }

        pub(crate) fn len(&self) -> usize {
            self.1.load(Relaxed)
        }

        pub(crate) fn is_empty(&self) -> bool {
            self.len() == 0
        }
    }
}
