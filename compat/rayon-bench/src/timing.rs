//! Clocks, percentiles, and a fixed amount of computation.

use std::hint::black_box;
use std::time::{Duration, Instant};

const WARM_UP: Duration = Duration::from_millis(40);
const MEASURE: Duration = Duration::from_millis(120);

/// Sorts `values`, and gives the one that `percent` of them lie below.
pub fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent / 100).min(values.len() - 1)]
}

/// How long `call` takes, in microseconds. Its value is dropped after that.
pub fn micros<T>(call: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let _value = black_box(call());
    start.elapsed().as_secs_f64() * 1e6
}

/// The median of the times that `lap` gives when it is called back to back, after a warm-up.
pub fn median_lap(mut lap: impl FnMut() -> f64) -> f64 {
    let mut laps_for = |span| {
        let start = Instant::now();
        std::iter::from_fn(|| (start.elapsed() < span).then(&mut lap)).collect::<Vec<_>>()
    };
    laps_for(WARM_UP);
    percentile(&mut laps_for(MEASURE), 50)
}

/// A chain of `steps` dependent multiplications, of one or two nanoseconds each.
#[inline(never)]
pub fn work(seed: u64, steps: u32) -> u64 {
    (0..black_box(steps)).fold(seed | 1, |state, _| (state ^ (state >> 29)).wrapping_mul(0x9E37_79B9_7F4A_7C15))
}
