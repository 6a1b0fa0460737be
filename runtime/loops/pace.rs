//! How many items a worker may run between two boundaries, by how long its last ones took.

use std::cell::Cell;
use std::time::Duration;

use crate::pool::tuning::TICK;
use crate::sys::clock::{self, Instant};
use crate::sys::slow_path;
use crate::sys::sync::per_thread;

/// Items that take this long are run one at a time.
const SLOW_ITEM: Duration = Duration::from_micros(1);
/// How many single items are timed together.
const PROBE: usize = 4;
/// A measurement is trusted for this many times the items that it covered.
const GROWTH: usize = 16;
/// The longest chunk where there is no clock.
const UNTIMED: usize = 1 << 15;

per_thread! {
    /// Stands in for a loop's first reading of the clock. An early start can only make items seem slower than they are.
    static LAST_READING: Cell<Option<Instant>> = Cell::new(None);
}

/// One worker's measure of a loop. It reads the clock once a *lap*, which is a few slow items or a tick of cheap ones.
pub(super) struct Pace {
    /// The longest chunk, however cheap the items.
    limit: usize,
    /// The longest chunk in this lap.
    longest: usize,
    /// The items that this lap is to have, and those that it has had.
    planned: usize,
    done: usize,
    start: Instant,
    /// While tracing, how much of this lap has gone into items.
    worked: Option<Duration>,
}

impl Pace {
    #[inline]
    pub(super) fn new(limit: usize) -> Self {
        // Chunks that cannot grow need no clock.
        let planned = if limit > 1 { PROBE } else { usize::MAX };
        Self {
            limit,
            longest: 1,
            planned,
            done: 0,
            start: LAST_READING.with(Cell::get).unwrap_or_default(),
            worked: None,
        }
    }

    /// The most items in the next chunk, which is not zero.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub(super) fn step(&mut self) -> usize {
        if self.done >= self.planned {
            self.next_lap();
        }
        self.longest
    }

    /// Notes that some items are about to be run.
    #[inline(always)]
    pub(super) fn count(&mut self, items: usize) {
        self.done += items;
    }

    /// Runs a chunk that is a job. What tracing adds to that is left out, or cheap items would seem slow, and so stay single.
    #[inline]
    pub(super) fn timed<T>(&mut self, run: impl FnOnce() -> T) -> T {
        let start = slow_path::tracing().then(Instant::now);
        let output = run();
        self.worked = start.map(|start| self.worked.unwrap_or_default() + start.elapsed());
        output
    }

    #[inline(never)]
    fn next_lap(&mut self) {
        let (now, done) = (Instant::now(), std::mem::take(&mut self.done));
        LAST_READING.with(|last| last.set(Some(now)));
        let whole = now - std::mem::replace(&mut self.start, now);
        let elapsed = self.worked.take().unwrap_or(whole).as_nanos() as u64;
        let at_this_pace = |span: Duration| (done as u64).saturating_mul(span.as_nanos() as u64);
        (self.planned, self.longest) = if !clock::IS_REAL {
            (UNTIMED, self.limit.min(UNTIMED))
        } else if elapsed < at_this_pace(SLOW_ITEM) {
            let in_a_tick = usize::try_from(at_this_pace(TICK) / elapsed.max(1)).unwrap_or(usize::MAX);
            // A power of two leaves a vectorised loop no remainder.
            let planned = 1 << in_a_tick.min(done.saturating_mul(GROWTH)).ilog2();
            (planned, self.limit.min(planned))
        } else {
            (PROBE, 1)
        };
    }
}
