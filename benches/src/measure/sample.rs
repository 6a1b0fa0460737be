//! What one child found, and its text form.

use std::collections::BTreeMap;
use std::fmt;

/// Times are in nanoseconds an iteration, and memory is in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Metric {
    /// The median.
    Time,
    P99,
    /// Of all threads, pauses between iterations included.
    Cpu,
    /// Calls of the allocator an iteration.
    Allocations,
    /// The most resident memory that the process ever had.
    Peak,
    /// Resident memory once the work is over.
    After,
    /// Memory a suspended coroutine, beyond its own state.
    Overhead,
    /// Of a result that the driver compares between entries.
    Checksum,
}

impl Metric {
    const ALL: [Self; 8] =
        [Self::Time, Self::P99, Self::Cpu, Self::Allocations, Self::Peak, Self::After, Self::Overhead, Self::Checksum];
}

#[derive(Default)]
pub struct Sample(BTreeMap<Metric, f64>);

impl Sample {
    /// Adds a value, unless it is NaN.
    pub fn with(mut self, metric: Metric, value: f64) -> Self {
        if !value.is_nan() {
            self.0.insert(metric, value);
        }
        self
    }

    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.0.get(&metric).copied()
    }

    pub fn parse(text: &str) -> Option<Self> {
        let sample = text.lines().try_fold(Self::default(), |sample, line| {
            let (name, value) = line.split_once(' ')?;
            let metric = Metric::ALL.into_iter().find(|metric| format!("{metric:?}") == name)?;
            Some(sample.with(metric, value.parse().ok()?))
        })?;
        sample.get(Metric::Time).map(|_| sample)
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(metric, value)| writeln!(f, "{metric:?} {value}"))
    }
}

/// Interpolates between the two nearest values, of which there must be at least one.
pub fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    let rank = ((values.len() - 1) * percent) as f64 / 100.0;
    let (below, above) = (values[rank.floor() as usize], values[rank.ceil() as usize]);
    below + (above - below) * rank.fract()
}
