//! A fixed amount of computation, which stands for a job's own work.

use std::cell::Cell;
use std::hint::black_box;
use std::time::Instant;

use super::percentile;

thread_local! {
    /// Each call starts from the last one's result, so the processor cannot overlap two short jobs.
    static STATE: Cell<u64> = const { Cell::new(1) };
}

/// A chain of `steps` dependent multiplications.
#[inline(always)]
pub fn work(steps: u32) {
    #[inline(never)]
    fn chain(steps: u32) {
        let step = |state: u64, _| (state ^ (state >> 29)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        STATE.set(black_box((0..steps).fold(STATE.get(), step)));
    }
    if steps > 0 {
        chain(steps);
    }
}

/// How many steps take a microsecond. The timings are short, so that most escape being preempted.
pub fn calibrate() -> f64 {
    const STEPS: u32 = 100_000;
    let time = |_| {
        let start = Instant::now();
        work(black_box(STEPS));
        start.elapsed().as_secs_f64() * 1e6
    };
    f64::from(STEPS) / percentile(&mut (0..200).map(time).collect::<Vec<_>>(), 50)
}
