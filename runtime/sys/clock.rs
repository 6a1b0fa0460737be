//! The time, for the scheduler's decisions, and waiting for moments too short to sleep through.

use std::cell::Cell;
use std::ops::{Add, Sub};
use std::time::Duration;

use super::sync::hint;

/// False in a loom model and in a browser's WebAssembly. Nothing spins there, and time moves a step at each reading.
pub(crate) const IS_REAL: bool = cfg!(not(any(loom, all(target_family = "wasm", target_os = "unknown"))));

/// A reading of a monotonic clock. Unlike std's, it fits an atomic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Instant(u64);

impl Instant {
    /// The earliest reading, in nanoseconds. The default is zero, and so further back than any span that matters.
    const START: u64 = 1 << 50;

    #[inline]
    pub(crate) fn now() -> Self {
        Self(Self::START + nanos_since_start())
    }

    #[inline]
    pub(crate) fn elapsed(self) -> Duration {
        Self::now() - self
    }
}

impl Sub for Instant {
    type Output = Duration;

    /// Zero if `earlier` is later.
    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, span: Duration) -> Self {
        Self(self.0 + span.as_nanos() as u64)
    }
}

/// An [`Instant`] that threads share. It orders nothing.
#[derive(Default)]
pub(crate) struct AtomicInstant(hint::AtomicU64);

impl AtomicInstant {
    pub(crate) fn load(&self) -> Instant {
        Instant(self.0.load(hint::Ordering::Relaxed))
    }

    pub(crate) fn store(&self, time: Instant) {
        self.0.store(time.0, hint::Ordering::Relaxed);
    }
}

/// Measures how long something has been so. It starts when it is first read, so resetting it reads no clock.
#[derive(Default)]
pub(crate) struct Stopwatch(Cell<Option<Instant>>);

impl Stopwatch {
    #[inline]
    pub(crate) fn elapsed(&self, now: Instant) -> Duration {
        let start = self.0.get().unwrap_or(now);
        self.0.set(Some(start));
        now - start
    }

    #[inline]
    pub(crate) fn reset(&self) {
        self.0.set(None);
    }

    pub(crate) fn take(&self) -> Self {
        Self(Cell::new(self.0.take()))
    }

    pub(crate) fn set_to(&self, other: &Self) {
        self.0.set(other.0.get());
    }

    pub(crate) fn restart(&self, now: Instant) {
        self.0.set(Some(now));
    }
}

#[cfg(sim)]
use super::sim::machine::read_clock as nanos_since_start;

#[cfg(not(sim))]
#[inline]
fn nanos_since_start() -> u64 {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    static START: std::sync::OnceLock<std::time::Instant> = std::sync::OnceLock::new();
    static STEPPED: AtomicU64 = AtomicU64::new(0);
    if IS_REAL {
        START.get_or_init(std::time::Instant::now).elapsed().as_nanos() as u64
    } else {
        // A model's steps are long, so that a few readings end a time slice.
        STEPPED.fetch_add(if cfg!(loom) { 1_000_000 } else { 10_000 }, Relaxed)
    }
}

/// One round of a loop that waits for another core.
#[inline(always)]
pub(crate) fn spin_loop() {
    #[cfg(sim)]
    super::sim::machine::spin_loop();
    #[cfg(not(sim))]
    std::hint::spin_loop();
}

/// False, at once, where there is no real clock.
pub(crate) fn spin_for(span: Duration) -> bool {
    let end = Instant::now() + span;
    while IS_REAL && Instant::now() < end {
        spin_loop();
    }
    IS_REAL
}
