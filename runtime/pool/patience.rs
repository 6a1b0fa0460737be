//! Waiting for short spans of time: the only code in the pool that reads a clock.

use std::cell::Cell;
use std::time::{Duration, Instant};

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
        std::hint::spin_loop();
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
    interval: Duration,
    cores: Cores,
}

impl Spin {
    /// A few times what it costs to wake a thread, so that gaps within a frame wake nobody.
    const LIMIT: Duration = Duration::from_micros(40);
    /// About one cache miss: looking more often would learn nothing.
    const SHORTEST: Duration = Duration::from_nanos(150);
    const LONGEST: Duration = Duration::from_micros(5);
    /// How often the core is offered to threads outside the pool.
    const YIELD_EVERY: Duration = Duration::from_micros(8);

    pub(crate) fn new(cores: Cores) -> Self {
        Self { times: None, interval: Self::SHORTEST, cores }
    }

    /// Pauses until it is time to look again, or until `stop`. False when it is time to sleep.
    pub(crate) fn pause(&mut self, stop: impl Fn() -> bool) -> bool {
        let Some(now) = now() else { return false };
        let (active, yielded) = self.times.get_or_insert((now, now));
        if now - *active > Self::LIMIT {
            return false;
        }
        if self.cores == Cores::Crowded || now - *yielded > Self::YIELD_EVERY {
            *yielded = now;
            if self.cores != Cores::Own {
                std::thread::yield_now();
            }
        }
        while !stop() && now.elapsed() < self.interval {
            std::hint::spin_loop();
        }
        true
    }

    /// Looks less often from now on: each look costs the thread that is looked at a cache miss.
    pub(crate) fn back_off(&mut self) {
        self.interval = (self.interval * 2).min(Self::LONGEST);
    }

    /// Looks as seldom as it ever does.
    pub(crate) fn back_off_fully(&mut self) {
        self.interval = Self::LONGEST;
    }

    /// Puts sleep off, because work keeps appearing and each piece would wake a sleeper.
    pub(crate) fn stay_awake(&mut self) {
        if let (Some((active, yielded)), false) = (&mut self.times, self.cores == Cores::Crowded) {
            *active = *yielded;
        }
    }
}
