//! The synchronisation primitives that the runtime is built on, or loom's or the simulator's models of them.

#[cfg(loom)]
pub(crate) use loom::{alloc, sync::Mutex};
#[cfg(not(any(loom, sim)))]
pub(crate) use std::{alloc, sync::Mutex, sync::atomic};

#[cfg(loom)]
pub(crate) use model::{Lock, Summary, advisory, atomic};
#[cfg(not(any(loom, sim)))]
pub(crate) use real::Lock;

#[cfg(sim)]
pub(crate) use {
    super::sim::sync::{Lock, lock, lock_std},
    super::sim::{atomic, atomic as hint, heap as alloc},
    std::sync::Mutex,
};

/// Atomics that order nothing and on which no wake-up depends. loom does not see them: each stale
/// value that it could read from one would multiply the schedules of every model.
#[cfg(not(sim))]
pub(crate) use std::sync::atomic as hint;

/// A word that is written under a lock, and tells threads that do not take the lock what it guards.
#[cfg(not(loom))]
pub(crate) type Summary = atomic::AtomicUsize;

/// Calls `look`, on whose reading of any [`Summary`] no wake-up depends. Under loom it reads their latest values,
/// until it makes a fence: what it reads after that is part of a protocol.
#[cfg(not(loom))]
#[inline(always)]
pub(crate) fn advisory<R>(look: impl FnOnce() -> R) -> R {
    look()
}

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

    use crate::sys::thread::SpinWait;

    /// A lock for a few instructions' worth of work: one atomic operation when uncontended, where a
    /// mutex needs two. A waiter gives up its core, so a preempted holder gets to run.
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

        /// It looks first, so that those who fail do not take the cache line from the holder.
        #[inline(always)]
        pub(crate) fn try_lock(&self) -> Option<impl DerefMut<Target = T>> {
            if self.0.is_locked() { None } else { self.0.try_lock() }
        }

        /// For a caller whose [`Self::try_lock`] may have failed again and again: lets the present holder finish.
        pub(crate) fn wait_for_holder(&self) {
            let mut wait = SpinWait::default();
            while self.0.is_locked() {
                wait.pause();
            }
        }

        #[cold]
        fn lock_contended(&self) -> spin::mutex::SpinMutexGuard<'_, T> {
            let mut wait = SpinWait::default();
            loop {
                if let Some(guard) = self.0.try_lock() {
                    return guard;
                }
                while self.0.is_locked() {
                    wait.pause();
                }
            }
        }
    }
}

#[cfg(all(test, target_os = "linux", not(any(loom, miri, sim))))]
mod tests {
    use std::time::{Duration, Instant};

    use super::Lock;

    #[test]
    fn a_waiter_sleeps_in_the_end() {
        for wait in [|lock: &Lock<()>| drop(lock.lock()), Lock::wait_for_holder] {
            let (lock, (sender, receiver)) = (Lock::new(()), std::sync::mpsc::channel());
            std::thread::scope(|threads| {
                let _held = lock.lock();
                threads.spawn(|| (sender.send(std::fs::canonicalize("/proc/thread-self")), wait(&lock)));
                let (status, start) = (receiver.recv().unwrap().unwrap().join("status"), Instant::now());
                // A yield counts among the other kind of switch.
                let sleeps = || -> u32 {
                    let text = std::fs::read_to_string(&status).unwrap();
                    text.lines()
                        .find_map(|it| it.strip_prefix("voluntary_ctxt_switches:")?.trim().parse().ok())
                        .unwrap()
                };
                while sleeps() < 20 {
                    assert!(start.elapsed() < Duration::from_secs(60), "it only spins and yields");
                    std::thread::sleep(Duration::from_millis(5));
                }
            });
        }
    }
}

#[cfg(loom)]
mod model {
    use std::cell::Cell;
    use std::ops::DerefMut;

    use self::atomic::{AtomicUsize, Ordering};
    use super::{Mutex, hint};

    per_thread! { static IS_ADVISORY: Cell<bool> = Cell::new(false); }

    pub(crate) mod atomic {
        pub(crate) use loom::sync::atomic::*;

        pub(crate) fn fence(order: Ordering) {
            super::IS_ADVISORY.with(|it| it.set(false));
            loom::sync::atomic::fence(order);
        }
    }

    pub(crate) fn advisory<R>(look: impl FnOnce() -> R) -> R {
        IS_ADVISORY.with(|it| it.set(true));
        let result = look();
        IS_ADVISORY.with(|it| it.set(false));
        result
    }

    /// loom tries each stale value at each load, so this spares it the loads and stores that can show nothing new.
    #[derive(Default)]
    pub(crate) struct Summary {
        modelled: AtomicUsize,
        latest: hint::AtomicUsize,
        /// A bit for each thread that has read `latest`, and so cannot read an older value.
        readers: hint::AtomicU64,
    }

    impl Summary {
        pub(crate) fn new(value: usize) -> Self {
            Self { modelled: AtomicUsize::new(value), latest: value.into(), readers: 0.into() }
        }

        pub(crate) fn load(&self, order: Ordering) -> usize {
            let reader = 1 << (crate::sys::thread::id().get() % 64);
            if !IS_ADVISORY.with(Cell::get) {
                // Always made, so that loom may switch threads between two loads of a protocol.
                let value = self.modelled.load(order);
                if self.readers.load(Ordering::Relaxed) & reader == 0 {
                    return value;
                }
            }
            self.readers.fetch_or(reader, Ordering::Relaxed);
            self.latest.load(order)
        }

        pub(crate) fn store(&self, value: usize, order: Ordering) {
            if self.latest.load(Ordering::Relaxed) != value {
                self.modelled.store(value, order);
                self.latest.store(value, order);
                self.readers.store(0, Ordering::Relaxed);
            }
        }
    }

    #[derive(Default)]
    pub(crate) struct Lock<T>(Mutex<T>);

    impl<T> Lock<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(Mutex::new(value))
        }

        pub(crate) fn lock(&self) -> impl DerefMut<Target = T> {
            super::lock(&self.0)
        }

        /// It waits, since a model cannot spin until it succeeds.
        pub(crate) fn try_lock(&self) -> Option<impl DerefMut<Target = T>> {
            Some(self.lock())
        }

        pub(crate) fn wait_for_holder(&self) {}
    }
}
