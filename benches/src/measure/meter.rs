//! The timing loop, in a form that blocking and async code can both use: `while meter.again() { … }`.

use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use super::{Metric, Sample, Setup, allocations, memory, percentile};

/// A lap is the iterations between two readings of the clock. Warming up doubles them until it lasts this long.
const LAP: Duration = Duration::from_millis(1);

enum Stage {
    Unstarted,
    Warming(Instant),
    Measuring(Instant, ProcessTime),
}

pub struct Meter {
    /// Iterations that this lap has yet to start.
    left: u64,
    lap_length: u64,
    lap_start: Instant,
    /// Nanoseconds an iteration, for each measured lap.
    laps: Vec<f64>,
    /// All that have finished, while warming up too.
    iterations: u64,
    stage: Stage,
    warm_up: Duration,
    duration: Duration,
    fewest_laps: usize,
    /// Whether each iteration is a lap of its own.
    singly: bool,
    pause: Duration,
    counts_allocations: bool,
    fixed_iterations: Option<u64>,
}

impl Meter {
    pub fn new(setup: Setup) -> Self {
        let duration = Duration::from_millis(setup.millis);
        Self {
            left: 0,
            lap_length: 1,
            lap_start: Instant::now(),
            laps: Vec::with_capacity(1 << 14),
            iterations: 0,
            stage: Stage::Unstarted,
            warm_up: duration / 3,
            duration,
            fewest_laps: 1,
            singly: false,
            pause: Duration::ZERO,
            counts_allocations: false,
            fixed_iterations: setup.iterations,
        }
    }

    /// One iteration, with no warm-up.
    pub fn once(setup: Setup) -> Self {
        Self::new(Setup { iterations: setup.iterations.or(Some(1)), ..setup })
    }

    /// Times each iteration alone, and enough of them for a 99th percentile.
    pub fn frames(setup: Setup) -> Self {
        Self { singly: true, fewest_laps: 100, ..Self::new(setup) }
    }

    /// Sleeps before each lap, off the clock.
    pub fn pausing(self, pause: Duration) -> Self {
        Self { pause, ..self }
    }

    pub fn lasting(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }

    /// Warms up for longer, so that the pools and queues have reached their full size.
    pub fn counting_allocations(self) -> Self {
        Self { counts_allocations: true, warm_up: self.duration, ..self }
    }

    /// Whether to run another iteration.
    #[inline(always)]
    pub fn again(&mut self) -> bool {
        if self.left == 0 && !self.next_lap() {
            return false;
        }
        self.left -= 1;
        true
    }

    /// Runs part of an iteration off the clock.
    pub fn untimed(&mut self, part: impl FnOnce()) {
        let start = Instant::now();
        part();
        self.lap_start += start.elapsed();
    }

    #[cold]
    fn next_lap(&mut self) -> bool {
        let lap = self.lap_start.elapsed();
        match self.stage {
            Stage::Unstarted if self.fixed_iterations.is_some() => self.start_measuring(),
            Stage::Unstarted => self.stage = Stage::Warming(Instant::now()),
            Stage::Warming(start) => {
                self.iterations += self.lap_length;
                if lap < LAP && !self.singly {
                    self.lap_length *= 2;
                } else if start.elapsed() >= self.warm_up {
                    self.start_measuring();
                }
            }
            Stage::Measuring(start, _) => {
                self.iterations += self.lap_length;
                self.laps.push(lap.as_nanos() as f64 / self.lap_length as f64);
                let enough = || start.elapsed() >= self.duration && self.laps.len() >= self.fewest_laps;
                if self.fixed_iterations.map_or_else(enough, |fixed| self.iterations >= fixed) {
                    return false;
                }
            }
        }
        std::thread::sleep(self.pause);
        (self.left, self.lap_start) = (self.lap_length, Instant::now());
        true
    }

    fn start_measuring(&mut self) {
        if let Some(fixed) = self.fixed_iterations.filter(|_| !self.singly) {
            self.lap_length = fixed;
        }
        if self.counts_allocations {
            allocations::start();
        }
        self.stage = Stage::Measuring(Instant::now(), ProcessTime::now());
    }

    /// How many iterations have run, those of the warm-up included.
    pub fn iterations(&self) -> u64 {
        self.iterations
    }

    /// Call this as soon as [`again`](Self::again) has returned false.
    pub fn finish(&mut self) -> Sample {
        let Stage::Measuring(_, cpu) = self.stage else { panic!("nothing was measured") };
        let (cpu, allocations) = (cpu.elapsed(), allocations::stop());
        let measured = self.laps.len() as f64 * self.lap_length as f64;
        Sample::default()
            .with(Metric::Time, percentile(&mut self.laps, 50))
            .with(Metric::P99, if self.singly { percentile(&mut self.laps, 99) } else { f64::NAN })
            .with(Metric::Cpu, cpu.as_nanos() as f64 / measured)
            .with(Metric::Allocations, if self.counts_allocations { allocations as f64 / measured } else { f64::NAN })
            .with(Metric::Peak, memory::peak())
    }

    /// The whole loop, for blocking code.
    #[inline(always)]
    pub fn time(&mut self, mut iteration: impl FnMut()) -> Sample {
        while self.again() {
            iteration();
        }
        self.finish()
    }
}
