//! Who sleeps, and whom to wake.
//!
//! The rule is: while queued work is visible and an idle worker sleeps, some worker is *searching*.
//! Three steps keep it, and each is a write, a `SeqCst` fence, and a read:
//!
//! | Who | Writes | Then reads |
//! |---|---|---|
//! | a producer ([`Sleep::notify`]) | the work | who sleeps and who searches |
//! | a worker that lies down ([`Sleep::lie_down`]) | that it sleeps, and no longer searches | every queue |
//! | the last searcher to stop ([`Sleep::stop_searching`]) | that it no longer searches | who sleeps, and every queue |
//!
//! Fences are totally ordered, and the reads after the later of two see the writes before the
//! earlier. So a producer that wakes nobody either saw no sleeper, and whoever lies down later sees
//! the work; or it saw a searcher, which sees the work when it stops or lies down.

use crossbeam_utils::CachePadded;

use crate::sys::sync::Lock;
use crate::sys::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sys::sync::atomic::{AtomicUsize, fence};

/// What a sleeping worker can be woken for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sleeper {
    /// Any work.
    Idle,
    /// Only what it waits for, which it alone can recognise. It never counts as searching.
    Blocked,
}

#[derive(Default)]
struct Beds {
    /// The latest to lie down is last, and is woken first: its core is the least deeply asleep.
    idle: Vec<usize>,
    blocked: Vec<usize>,
}

impl Beds {
    fn of(&mut self, sleeper: Sleeper) -> &mut Vec<usize> {
        if sleeper == Sleeper::Idle { &mut self.idle } else { &mut self.blocked }
    }
}

/// The sleeping workers of a pool, by index. Parking and unparking their threads is up to the caller.
#[derive(Default)]
pub(crate) struct Sleep {
    /// The lengths of the two lists, written under the lock.
    idle: AtomicUsize,
    blocked: AtomicUsize,
    /// On a line of its own, which producers read only while somebody sleeps.
    searching: CachePadded<AtomicUsize>,
    beds: Lock<Beds>,
}

impl Sleep {
    fn change<R>(&self, change: impl FnOnce(&mut Beds) -> R) -> R {
        let mut beds = self.beds.lock();
        let result = change(&mut beds);
        self.idle.store(beds.idle.len(), Relaxed);
        self.blocked.store(beds.blocked.len(), Relaxed);
        result
    }

    #[inline]
    pub(crate) fn has_sleepers(&self) -> bool {
        self.idle.load(Relaxed) | self.blocked.load(Relaxed) != 0
    }

    /// Called after queueing work that any worker may run.
    #[inline]
    pub(crate) fn notify(&self, unpark: impl Fn(usize)) {
        fence(SeqCst);
        if self.has_sleepers() && self.searching.load(Relaxed) == 0 {
            self.wake(|_| true, unpark);
        }
    }

    /// Called after queueing work that only `eligible` workers may run. A searcher may not be one.
    pub(crate) fn notify_eligible(&self, eligible: impl Fn(usize) -> bool, unpark: impl Fn(usize)) {
        fence(SeqCst);
        if self.has_sleepers() {
            self.wake(eligible, unpark);
        }
    }

    /// Called after queued work has become something that a blocked worker may be waiting for.
    #[inline]
    pub(crate) fn notify_blocked(&self, unpark: impl Fn(usize)) {
        fence(SeqCst);
        if self.blocked.load(Relaxed) != 0 {
            self.wake(|_| false, unpark);
        }
    }

    /// Wakes one idle worker, as a searcher, or failing that every blocked one.
    #[cold]
    fn wake(&self, eligible: impl Fn(usize) -> bool, unpark: impl Fn(usize)) {
        let (idle, blocked) = self.change(|beds| match beds.idle.iter().rposition(|&index| eligible(index)) {
            Some(bed) => {
                self.start_searching();
                (Some(beds.idle.remove(bed)), Vec::new())
            }
            None => (None, std::mem::take(&mut beds.blocked)),
        });
        idle.into_iter().chain(blocked).for_each(unpark);
    }

    /// Lets producers rely on the caller to find their work. A worker may search without saying so:
    /// at worst a sleeper is woken for nothing.
    pub(crate) fn start_searching(&self) {
        self.searching.fetch_add(1, Relaxed);
    }

    /// True if the caller must now look at every queue, and notify if it sees work.
    #[must_use]
    pub(crate) fn stop_searching(&self) -> bool {
        // Acquire and release: the last searcher answers for the ones that stopped before it.
        let last = self.searching.fetch_sub(1, SeqCst) == 1;
        fence(SeqCst);
        last && self.has_sleepers()
    }

    /// Lists a worker as asleep. It must then look at every queue once more before it parks.
    pub(crate) fn lie_down(&self, index: usize, sleeper: Sleeper, searching: bool) {
        self.change(|beds| beds.of(sleeper).push(index));
        if searching {
            self.searching.fetch_sub(1, SeqCst);
        }
        fence(SeqCst);
    }

    /// False once a producer has woken the worker.
    pub(crate) fn is_asleep(&self, index: usize, sleeper: Sleeper) -> bool {
        self.beds.lock().of(sleeper).contains(&index)
    }

    /// Ends a sleep, whoever ended it. An idle worker is searching afterwards.
    pub(crate) fn get_up(&self, index: usize, sleeper: Sleeper) {
        self.change(|beds| {
            let beds = beds.of(sleeper);
            if let Some(bed) = beds.iter().position(|&sleeper| sleeper == index) {
                beds.remove(bed);
                if sleeper == Sleeper::Idle {
                    self.start_searching();
                }
            }
        });
    }
}
