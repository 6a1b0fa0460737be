//! Who sleeps, and whom to wake.
//!
//! The rule is: while queued work is visible and an idle worker sleeps, some worker is *searching*.
//! Three steps keep it, and each is a write, a `SeqCst` fence, and a read:
//!
//! | Who | Writes | Then reads |
//! |---|---|---|
//! | a producer ([`Sleep::notify`]) | the work | who sleeps and who searches |
//! | a worker about to park ([`Sleep::prepare_park`]) | that it sleeps, and no longer searches | every queue |
//! | the last searcher to stop ([`Sleep::stop_searching`]) | that it no longer searches | who sleeps, and every queue |
//!
//! Fences are totally ordered, and the reads after the later of two see the writes before the
//! earlier. So a producer that wakes nobody either saw no sleeper, and whoever parks later sees
//! the work; or it saw a searcher, which sees the work when it stops or parks.
//!
//! A worker counts as searching from the moment that it is woken, but takes tens of microseconds to arrive. Producers
//! do not wait for it: each busy worker may have [`WAKE_FANOUT`] on their way, so that a pool wakes as a tree.

use crossbeam_utils::CachePadded;

use super::tuning::WAKE_FANOUT;
use crate::sys::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sys::sync::atomic::{AtomicUsize, fence};
use crate::sys::sync::{Lock, Summary};

/// What a sleeping worker can be woken for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sleeper {
    /// Any work.
    Idle,
    /// Only what its filter accepts, which it alone can tell. It never counts as searching.
    Blocked,
}

/// In [`Sleep::searching`], the unit in which the searchers that have yet to arrive are counted a second time.
const WAKING: usize = 1 << 16;

#[derive(Default)]
struct Sleepers {
    /// The latest to park is last, and is woken first: its core is the least deeply asleep.
    idle: Vec<usize>,
    blocked: Vec<usize>,
}

impl Sleepers {
    fn of(&mut self, sleeper: Sleeper) -> &mut Vec<usize> {
        if sleeper == Sleeper::Idle { &mut self.idle } else { &mut self.blocked }
    }
}

/// The sleeping workers of a pool, by index. Parking and unparking their threads is up to the caller.
#[derive(Default)]
pub(super) struct Sleep {
    /// The lengths of the two lists, written under the lock.
    idle: Summary,
    blocked: Summary,
    /// On a line of its own, which producers read only while somebody sleeps.
    searching: CachePadded<AtomicUsize>,
    sleepers: Lock<Sleepers>,
}

impl Sleep {
    fn change<R>(&self, change: impl FnOnce(&mut Sleepers) -> R) -> R {
        let mut sleepers = self.sleepers.lock();
        let result = change(&mut sleepers);
        self.idle.store(sleepers.idle.len(), Relaxed);
        self.blocked.store(sleepers.blocked.len(), Relaxed);
        result
    }

    #[inline]
    pub(super) fn has_sleepers(&self) -> bool {
        self.idle.load(Relaxed) | self.blocked.load(Relaxed) != 0
    }

    #[inline]
    pub(super) fn has_idle_sleepers(&self) -> bool {
        self.idle.load(Relaxed) != 0
    }

    /// Called after queueing `tasks` tasks that any of the pool's `workers` may run. True if an idle worker is known
    /// to be on its way to them.
    #[inline]
    pub(super) fn notify(&self, tasks: usize, workers: impl Fn() -> usize, unpark: impl Fn(usize)) -> bool {
        fence(SeqCst);
        self.has_sleepers() && self.wake_for(tasks, workers(), &unpark)
    }

    #[cold]
    fn wake_for(&self, tasks: usize, workers: usize, unpark: &dyn Fn(usize)) -> bool {
        let counts = self.searching.load(Relaxed);
        let (searching, waking) = (counts % WAKING, counts / WAKING);
        if searching > waking {
            return true;
        }
        let idle = self.idle.load(Relaxed);
        let busy = workers.saturating_sub(idle + searching).max(1);
        let wanted = tasks.min(WAKE_FANOUT).min((busy * WAKE_FANOUT).saturating_sub(waking));
        // A blocked worker may find nothing that it accepts, so it is woken only if there is nobody else.
        let woken = (0..wanted.min(idle)).take_while(|_| self.wake_idle(|_| true, unpark)).count();
        if searching + woken == 0 {
            self.wake_blocked(unpark);
        }
        searching + woken != 0
    }

    /// Wakes one `eligible` idle worker, as a searcher. False if there is none.
    pub(super) fn wake_idle(&self, eligible: impl Fn(usize) -> bool, unpark: impl Fn(usize)) -> bool {
        let wake = |sleepers: &mut Sleepers| {
            let place = sleepers.idle.iter().rposition(|&index| eligible(index))?;
            self.searching.fetch_add(1 + WAKING, Relaxed);
            Some(sleepers.idle.remove(place))
        };
        self.idle.load(Relaxed) != 0 && self.change(wake).map(unpark).is_some()
    }

    /// Wakes every blocked worker. The caller has fenced since it queued the work.
    #[inline]
    pub(super) fn wake_blocked(&self, unpark: impl Fn(usize)) {
        // One at a time and oldest first, so that the list keeps its memory and no unpark is under its lock.
        let oldest = |sleepers: &mut Sleepers| (!sleepers.blocked.is_empty()).then(|| sleepers.blocked.remove(0));
        (0..self.blocked.load(Relaxed)).map_while(|_| self.change(oldest)).for_each(unpark);
    }

    /// Lets producers rely on the caller to find their work. A worker may search without saying so:
    /// at worst a sleeper is woken for nothing.
    pub(super) fn start_searching(&self) {
        self.searching.fetch_add(1, Relaxed);
    }

    /// If the caller must now look at every queue, and notify if it sees work: how many workers are waking already.
    #[must_use]
    pub(super) fn stop_searching(&self) -> Option<usize> {
        // Acquire and release: the last searcher answers for the ones that stopped before it.
        let before = self.searching.fetch_sub(1, SeqCst);
        fence(SeqCst);
        (before % WAKING - before / WAKING == 1).then_some(before / WAKING)
    }

    /// Lists a worker as asleep. It must then look at every queue once more before it parks.
    pub(super) fn prepare_park(&self, index: usize, sleeper: Sleeper, searching: bool) {
        self.change(|sleepers| sleepers.of(sleeper).push(index));
        if searching {
            self.searching.fetch_sub(1, SeqCst);
        }
        fence(SeqCst);
    }

    /// False once a producer has woken the worker.
    pub(super) fn is_asleep(&self, index: usize, sleeper: Sleeper) -> bool {
        self.sleepers.lock().of(sleeper).contains(&index)
    }

    /// Ends a sleep, whoever ended it. An idle worker is searching afterwards.
    pub(super) fn finish_park(&self, index: usize, sleeper: Sleeper) {
        self.change(|sleepers| {
            let list = sleepers.of(sleeper);
            let was_listed = list.iter().position(|&other| other == index).map(|place| list.remove(place)).is_some();
            match (sleeper, was_listed) {
                (Sleeper::Idle, true) => self.start_searching(),
                (Sleeper::Idle, false) => _ = self.searching.fetch_sub(WAKING, Relaxed),
                (Sleeper::Blocked, _) => {}
            }
        });
    }
}
