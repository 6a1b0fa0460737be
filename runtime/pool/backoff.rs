//! How long a waiting thread spins, and how eagerly a thief steals.

use std::cell::Cell;
use std::time::Duration;

use super::guest;
use super::tuning::{HANDOVER, SPIN};
use crate::sys::clock::{self, Instant};
use crate::sys::thread;

/// Who else may want the core of a spinning thread. Offering it when nobody of this program does would
/// only hand a whole time slice to another process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cores {
    /// Nobody: each worker has one, and the main thread is a worker.
    Own,
    /// A thread outside the pool, now and then.
    Shared,
    /// Other workers, which outnumber the cores.
    Crowded,
}

/// Paces a thread that looks for something again and again before it goes to sleep.
pub(crate) struct Backoff {
    /// The last reading of the clock.
    pub(super) now: Instant,
    /// When the thread last saw anything happen, and when it last offered its core.
    active: Instant,
    yielded: Instant,
    cores: Cores,
    /// It has not yet waited in vain for an owner to publish its private tasks.
    pub(super) awaits_publication: bool,
}

impl Backoff {
    pub(crate) fn new(cores: Cores) -> Self {
        let now = Instant::now();
        Self { now, active: now, yielded: now, cores, awaits_publication: true }
    }

    /// Pauses for `interval`, or until `stop`. False when it is time to sleep instead.
    pub(crate) fn pause(&mut self, interval: Duration, stop: impl Fn() -> bool) -> bool {
        if !clock::IS_REAL || self.now - self.active > SPIN {
            return false;
        }
        let is_wanted = || self.now - self.yielded > SPIN / 4 || guest::is_any_yielding();
        if self.cores == Cores::Crowded || self.cores == Cores::Shared && is_wanted() {
            self.yielded = self.now;
            thread::yield_now();
        }
        let end = self.now + interval;
        loop {
            clock::spin_loop();
            self.now = Instant::now();
            if self.now >= end || stop() {
                return true;
            }
        }
    }

    /// Puts sleep off, because work keeps appearing and each piece would wake a sleeper.
    pub(super) fn stay_awake(&mut self) {
        if self.cores != Cores::Crowded {
            self.active = self.now;
        }
    }
}

/// The one rule by which a thief holds back.
///
/// Work that its owner soon takes back is not worth moving, and even a look costs the owner a cache miss. So a thief
/// that meets such work is *throttled*: it doubles the pause between its looks, and takes only what it sees twice.
/// A look at a quiet pool halves the pause, and a steal that pays or a sleep ends it.
pub(super) struct StealPolicy {
    random: Cell<u32>,
    pause: Cell<Duration>,
    /// When it last stole, until that steal has been judged.
    stole: Cell<Option<Instant>>,
}

impl StealPolicy {
    /// About one cache miss: looking more often would learn nothing.
    const SHORTEST: Duration = Duration::from_nanos(HANDOVER.as_nanos() as u64 / 16);
    const LONGEST: Duration = Duration::from_nanos(HANDOVER.as_nanos() as u64 * 2);

    pub(super) fn new(index: usize) -> Self {
        let seed = (index as u32 + 1).wrapping_mul(0x9E37_79B9);
        Self { random: Cell::new(seed), pause: Cell::default(), stole: Cell::default() }
    }

    /// A linear congruential generator's high bits.
    pub(super) fn random_below(&self, bound: usize) -> usize {
        self.random.update(|state| state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
        ((u64::from(self.random.get()) * bound as u64) >> 32) as usize
    }

    pub(super) fn pause(&self) -> Duration {
        self.pause.get()
    }

    pub(super) fn is_throttled(&self) -> bool {
        !self.pause.get().is_zero()
    }

    pub(super) fn throttle(&self) {
        self.pause.set((self.pause.get() * 2).clamp(Self::SHORTEST, Self::LONGEST));
    }

    pub(super) fn relax(&self) {
        self.pause.set(Some(self.pause.get() / 2).filter(|&half| half >= Self::SHORTEST).unwrap_or_default());
    }

    pub(super) fn reset(&self) {
        self.pause.take();
    }

    /// What it has stolen was not worth it, however long that takes.
    pub(super) fn throttle_fully(&self) {
        self.stole.set(None);
        self.pause.set(Self::LONGEST);
    }

    pub(super) fn note_steal(&self, now: Instant) {
        self.stole.set(Some(now));
    }

    /// The thief has run out of work.
    pub(super) fn judge_last_steal(&self, now: Instant) {
        match self.stole.take() {
            Some(then) if now - then < HANDOVER => self.throttle(),
            Some(_) => self.reset(),
            None => {}
        }
    }
}
