//! The simulator's error: rows of the real benchmark, beside the same work simulated.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use vgjs::sim::{Costs, Sim};

use crate::workloads::{Frame, Way, median};
use crate::{Options, Result};

const COSTS: [(&str, Costs); 2] = [("far", Costs::FAR), ("near", Costs::NEAR)];
const ROUNDS: usize = 5;

/// A row and an entry of the real benchmark, and its shape there.
fn rows() -> Vec<(String, &'static str, Frame)> {
    let (nanos, zero) = (Duration::from_nanos, Duration::ZERO);
    let mut rows = Vec::new();
    for (row, gap) in [("frame/busy", zero), ("frame/after-sleep", Duration::from_millis(3))] {
        for (entry, way) in [("vgjs", Way::Vector), ("vgjs:loop", Way::Loop), ("vgjs:schedule", Way::Schedule)] {
            rows.push((
                row.into(),
                entry,
                Frame { way, phases: 8, jobs: 64, job: nanos(1000), serial: nanos(5000), gap },
            ));
        }
    }
    let batch = |way, jobs, job| Frame { way, phases: 1, jobs, job, serial: zero, gap: zero };
    for size in [50, 100, 200, 500, 1_000, 3_000, 10_000, 100_000] {
        let name = if size < 1_000 { format!("{size}ns") } else { format!("{}us", size / 1_000) };
        let jobs = if size == 1_000 { 100_000 } else { (20_000_000 / size as usize).min(20_000) };
        rows.push((format!("efficiency/{name}"), "vgjs", batch(Way::Vector, jobs, nanos(size))));
    }
    for (row, jobs) in [("schedule/1k", 1_000), ("schedule/1m", 1_000_000)] {
        rows.push((row.into(), "vgjs", batch(Way::Schedule, jobs, zero)));
    }
    rows
}

/// The time of one iteration.
fn real_time(program: &Path, row: &str, entry: &str, workers: usize) -> Result<Duration> {
    let output = Command::new(program).args(["--child", row, entry, &format!("--threads={workers}")]).output();
    let output = output.map_err(|error| format!("cannot run {}: {error}", program.display()))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let nanos = text.lines().find_map(|line| line.strip_prefix("Time ")?.parse::<f64>().ok());
    let failed = || format!("{row} on {entry} gave no time: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(Duration::from_nanos(nanos.ok_or_else(failed)? as u64))
}

/// The real time of a row, and its frame with the work that a job then took: calibration is never exact.
fn measure(program: &Path, row: &str, entry: &str, workers: usize, frame: Frame) -> Result<(Duration, Frame)> {
    let declared = (frame.serial + frame.job * frame.jobs as u32) * frame.phases as u32;
    let (mut times, mut serial_times) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        times.push(real_time(program, row, entry, workers)?);
        serial_times.push(if declared.is_zero() { declared } else { real_time(program, row, "serial", workers)? });
    }
    let scale = if declared.is_zero() { 1.0 } else { median(serial_times).div_duration_f64(declared) };
    Ok((median(times), Frame { job: frame.job.mul_f64(scale), serial: frame.serial.mul_f64(scale), ..frame }))
}

pub fn run(options: &Options, program: &Path) -> Result<()> {
    let rows: Vec<_> = rows().into_iter().filter(|(row, ..)| options.wants(row)).collect();
    if rows.is_empty() {
        return Err("no row has such a name".into());
    }
    let workers = options.cores.first().map_or(2, |&cores| cores.into());
    println!("### Real and simulated µs, with {workers} workers\n");
    println!(
        "| row               | entry         |     ideal |      real | simulated, far |   error | simulated, near |   error |"
    );
    println!(
        "| ----------------- | ------------- | --------: | --------: | -------------: | ------: | --------------: | ------: |"
    );
    let micros = |time: Duration| time.as_secs_f64() * 1e6;
    let mut errors = [Vec::new(), Vec::new()];
    for (row, entry, frame) in rows {
        let (real, frame) = measure(program, &row, entry, workers, frame)?;
        let laps = (1_000_000 / (frame.phases * frame.jobs)).clamp(3, 101);
        let ideal = (frame.serial + frame.job * frame.jobs.div_ceil(workers) as u32) * frame.phases as u32;
        print!("| {row:17} | {entry:13} | {:9.1} | {:9.1} |", micros(ideal), micros(real));
        for ((name, costs), errors) in COSTS.into_iter().zip(&mut errors) {
            let sim = Sim { costs, ..Sim::new(workers, options.seed) };
            let (simulated, _) = sim.try_run(move || frame.time(workers, laps))?;
            let error = 100.0 * (simulated.div_duration_f64(real) - 1.0);
            print!(" {:1$.1} | {error:+6.1}% |", micros(simulated), "simulated, ".len() + name.len());
            errors.push(error.abs());
        }
        println!();
    }
    println!();
    for ((name, _), mut errors) in COSTS.into_iter().zip(errors) {
        errors.sort_by(f64::total_cmp);
        let (middle, worst) = (errors[errors.len() / 2], errors[errors.len() - 1]);
        println!(
            "With {name} cores, the simulated time is off by {middle:.1}% in the median row and {worst:.1}% in the worst."
        );
    }
    Ok(())
}
