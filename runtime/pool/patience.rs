//! Waiting for short spans of time: the only code in the pool that reads a clock.

use std::cell::Cell;
use std::time::Duration;

use crate::sys::clock::Instant;

/// Without a clock (a browser's WebAssembly, or a loom model) every wait is over at once.
const HAS_CLOCK: bool = cfg!(not(any(loom, all(target_family = "wasm", target_os = "unknown"))));

/// The time, where there is a clock.
#[inline]
fn now() -> Option<Instant> {
    HAS_CLOCK.then(Instant::now)
}

/// False, at once, where there is no clock.
pub(crate) fn spin_for(span: Duration) -> bool {
    let Some(start) = now() else { return false };
    while start.elapsed() < span {
        crate::sys::clock::spin_loop();
    }
    true
}

/// Measures how long a condition has held.
#[derive(Default)]
pub(crate) struct Timer(Cell<Option<Instant>>);

impl Timer {
    /// Whether `span` has passed since the first call after the last reset.
    pub(crate) fn has_run_for(&self, span: Duration) -> bool {
        let Some(now) = now() else { return true };
        let start = self.0.get().unwrap_or(now);
        self.0.set(Some(start));
        now - start >= span
    }

    pub(crate) fn is_running(&self) -> bool {
        self.0.get().is_some()
    }

    pub(crate) fn restart(&self) {
        self.0.set(now());
    }

    pub(crate) fn reset(&self) {
        self.0.set(None);
    }
}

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
pub(crate) struct Spin {
    /// When the thread last saw anything happen, and when it last offered its core.
    times: Option<(Instant, Instant)>,
    /// When the last pause began.
    paused: Option<Instant>,
    /// The same, when it last backed off.
    backed_off: Option<Instant>,
    interval: Duration,
    limit: Duration,
    cores: Cores,
}

impl Spin {
    /// A few times what it costs to wake a thread, so that gaps within a frame wake nobody.
    const LIMIT: Duration = Duration::from_micros(50);
    /// About one cache miss: looking more often would learn nothing.
    const SHORTEST: Duration = Duration::from_nanos(150);
    const LONGEST: Duration = Duration::from_micros(5);
    /// How often the core is offered to threads outside the pool.
    const YIELD_EVERY: Duration = Duration::from_micros(8);

    pub(crate) fn new(cores: Cores) -> Self {
        Self { times: None, paused: None, backed_off: None, interval: Self::SHORTEST, limit: Self::LIMIT, cores }
    }

    /// Pauses until it is time to look again, or until `stop`. False when it is time to sleep.
    pub(crate) fn pause(&mut self, stop: impl Fn() -> bool) -> bool {
        let Some(now) = now() else { return false };
        self.paused = Some(now);
        let (active, yielded) = self.times.get_or_insert((now, now));
        if now - *active > self.limit {
            return false;
        }
        if self.cores == Cores::Crowded || now - *yielded > Self::YIELD_EVERY {
            *yielded = now;
            if self.cores != Cores::Own {
                crate::sys::thread::yield_now();
            }
        }
        while !stop() && now.elapsed() < self.interval {
            crate::sys::clock::spin_loop();
        }
        true
    }

    /// Whether there has been an earlier look to compare this one with.
    pub(crate) fn has_paused(&self) -> bool {
        self.paused.is_some()
    }

    /// Looks less often from now on: each look costs the thread that is looked at a cache miss.
    pub(crate) fn back_off(&mut self) {
        self.backed_off = self.paused;
        self.interval = (self.interval * 2).min(Self::LONGEST);
    }

    /// Puts sleep off, because work keeps appearing and each piece would wake a sleeper.
    pub(crate) fn stay_awake(&mut self) {
        if let (Some((active, yielded)), false) = (&mut self.times, self.cores == Cores::Crowded) {
            *active = *yielded;
        }
    }
}

/// What a worker has learnt from its steals and its sleeps.
///
/// Work that its owner soon takes back is not worth the cache misses of moving it, so a thief wants to see an offer
/// twice. But the first offer after a lull is most often a frame's next phase, which ends as much later as the thief
/// joins it. So that one is taken at first sight, until doing so has not paid.
///
/// Spinning through the long gap between two frames only wastes power, so it spins briefly, unless it has lately
/// met a gap that was a little too long for that.
#[derive(Default)]
pub(crate) struct Temper {
    wary: Cell<bool>,
    regrets: Cell<bool>,
    /// Its next look takes any offer: it has been woken, or has stolen some of many siblings.
    pub(crate) expects_work: Cell<bool>,
    /// How many more long sleeps it takes to forget a gap that was worth spinning through.
    patience: Cell<u8>,
    /// When it last stole, and whether at first sight.
    last: Cell<Option<(Instant, bool)>>,
}

impl Temper {
    /// Less work than this is done sooner than it can move to another core.
    pub(crate) const WORTH_STEALING: Duration = Duration::from_micros(2);
    const PATIENCE: u8 = 4;
    const LULL: Duration = Duration::from_micros(1);
    /// About what it costs to wake a thread from a deep sleep.
    const BRIEF_SPIN: Duration = Duration::from_micros(20);

    /// Called when the worker has run out of work, to judge its last steal and set the pace of its search.
    pub(crate) fn review(&self, spin: &mut Spin) {
        if self.patience.get() == 0 {
            spin.limit = Self::BRIEF_SPIN;
        }
        if let Some((time, at_first_sight)) = self.last.take() {
            let paid = time.elapsed() >= Self::WORTH_STEALING;
            self.wary.set(!paid && (at_first_sight || self.wary.get()));
        }
        if self.regrets.take() {
            self.wary.set(true);
            spin.interval = Spin::LONGEST;
        }
    }

    /// Whether it would take an offer that follows a look at nothing.
    pub(crate) fn is_eager(&self, spin: &Spin) -> bool {
        let is_lull = |now| spin.backed_off.is_none_or(|then| now - then >= Self::LULL);
        !self.wary.get() && spin.paused.is_some_and(is_lull)
    }

    pub(crate) fn note_steal(&self, spin: &Spin, at_first_sight: bool) {
        self.last.set(spin.paused.map(|time| (time, at_first_sight)));
    }

    /// Called when a spin has ended with something to do.
    pub(crate) fn note_success(&self, spin: &Spin) {
        if spin.paused.zip(spin.times).is_some_and(|(now, (active, _))| now - active > Self::BRIEF_SPIN) {
            self.patience.set(Self::PATIENCE);
        }
    }

    pub(crate) fn note_sleep(&self, span: Duration) {
        self.expects_work.set(true);
        self.patience.set(if span < Spin::LIMIT { Self::PATIENCE } else { self.patience.get().saturating_sub(1) });
    }

    /// What it has stolen was not worth it, however long that takes.
    pub(crate) fn regret(&self) {
        self.regrets.set(true);
    }
}
