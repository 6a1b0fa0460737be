//! What a child measures with: a clock, calibrated work, and counts of jobs, allocations and memory.

mod allocations;
pub mod memory;
mod meter;
mod sample;
pub mod tally;
mod work;

pub use meter::Meter;
pub use sample::{Metric, Sample, percentile};
pub use work::{calibrate, work};

/// What the driver tells every child.
#[derive(Clone, Copy)]
pub struct Setup {
    /// Every thread that runs jobs counts, the caller's too.
    pub threads: usize,
    pub steps_per_us: f64,
    pub millis: u64,
    pub iterations: Option<u64>,
}

impl Setup {
    /// The argument of [`work`] that takes this long.
    pub fn steps(self, nanos: u64) -> u32 {
        (nanos as f64 * self.steps_per_us / 1e3).round() as u32
    }

    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }
}

pub fn cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
