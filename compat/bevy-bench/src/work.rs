//! A known amount of arithmetic, to stand for what a system does.

use std::hint::black_box;
use std::time::Instant;

/// Does `steps` multiplications, each of which needs the one before.
#[inline(never)]
pub fn compute(steps: u32) {
    let mut state = black_box(1_u64);
    for _ in 0..steps {
        state = (state ^ state >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
    black_box(state);
}

/// How many steps take a microsecond on this machine. It is found once, and given to both builds.
pub fn steps_per_microsecond() -> u32 {
    const STEPS: u32 = 1_000_000;
    let time = |_| {
        let start = Instant::now();
        compute(black_box(STEPS));
        start.elapsed()
    };
    let best = (0..20).map(time).min().expect("the range is not empty");
    (f64::from(STEPS) / best.as_secs_f64() / 1e6).round() as u32
}
