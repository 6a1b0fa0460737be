//! A clock for traces, which read it three times a job.
//!
//! Where the processor's time-stamp counter runs at one rate on all cores, reading that directly takes less than half
//! as long as asking the system, which reads it too.

use super::clock::Instant;

/// Gives nanoseconds since it started.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    start: Instant,
    /// The counter at the start, and 2^32 times the nanoseconds of a tick.
    counter: Option<(u64, u64)>,
}

impl Clock {
    /// It may take a quarter of a millisecond, to measure the counter's rate.
    pub(crate) fn start() -> Self {
        let rate = counter::is_steady().then(measure_rate).flatten();
        Self { start: Instant::now(), counter: rate.map(|rate| (counter::read(), rate)) }
    }

    #[inline(always)]
    pub(crate) fn now(&self) -> u64 {
        match self.counter {
            Some((start, rate)) => {
                ((u128::from(counter::read().saturating_sub(start)) * u128::from(rate)) >> 32) as u64
            }
            None => self.start.elapsed().as_nanos() as u64,
        }
    }
}

/// To about one part in ten thousand, if the system's clock counts nanoseconds.
fn measure_rate() -> Option<u64> {
    // Of a few tries, the one that was least disturbed.
    let reading = || {
        let tries = [(); 8].map(|()| (counter::read(), Instant::now(), counter::read()));
        let best = tries.into_iter().min_by_key(|&(before, _, after)| after.wrapping_sub(before));
        best.map(|(before, time, after)| (before.midpoint(after), time))
    };
    let first = reading()?;
    super::clock::spin_for(std::time::Duration::from_micros(250));
    let second = reading()?;
    let rate = ((second.1 - first.1).as_nanos() << 32).checked_div(second.0.checked_sub(first.0)?.into())?;
    u64::try_from(rate).ok().filter(|&rate| rate != 0)
}

#[cfg(all(target_arch = "x86_64", target_os = "linux", not(any(miri, loom, sim))))]
mod counter {
    /// The kernel keeps time by the counter only once it has found the cores to agree.
    pub(super) fn is_steady() -> bool {
        std::fs::read("/sys/devices/system/clocksource/clocksource0/current_clocksource").is_ok_and(|it| it == b"tsc\n")
    }

    #[inline(always)]
    pub(super) fn read() -> u64 {
        // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
        unsafe { std::arch::x86_64::_rdtsc() }
    }
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux", not(any(miri, loom, sim)))))]
mod counter {
    pub(super) fn is_steady() -> bool {
        false
    }

    pub(super) fn read() -> u64 {
        0
    }
}

#[cfg(all(test, not(any(loom, sim))))]
mod tests {
    use std::time::{Duration, Instant};

    #[test]
    fn it_keeps_the_systems_time_to_a_hundredth() {
        let clock = super::Clock::start();
        let reading = || (Instant::now(), clock.now(), Instant::now());
        let first = reading();
        std::thread::sleep(Duration::from_millis(20));
        let second = reading();
        let bounds = (second.0 - first.2).mul_f64(0.99)..(second.2 - first.0).mul_f64(1.01);
        assert!(bounds.contains(&Duration::from_nanos(second.1 - first.1)), "{bounds:?}: {}", second.1 - first.1);
    }
}
