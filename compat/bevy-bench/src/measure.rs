//! Times a row in this process. Bevy's pools are global, so a process has one pool size.

use std::time::{Duration, Instant};

use bevy_app::TaskPoolOptions;

use crate::rows;

const WARM_UP: Duration = Duration::from_millis(15);
const MEASURE: Duration = Duration::from_millis(40);

/// The median frame of a row, in microseconds. `compute_threads` is the size of the compute pool, or `None` for
/// Bevy's default.
pub fn time_row(row: &rows::Row, compute_threads: Option<usize>, steps: u32) -> f64 {
    let mut options = TaskPoolOptions::default();
    if let Some(count) = compute_threads {
        (options.compute.min_threads, options.compute.max_threads) = (count, count);
    }
    options.create_default_pools();
    let mut frame = (row.build)(steps);
    time_frames(&mut frame, WARM_UP);
    median(time_frames(&mut frame, MEASURE))
}

/// Runs frames for `span`, and at least three.
fn time_frames(frame: &mut rows::Frame, span: Duration) -> Vec<f64> {
    let (begin, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || begin.elapsed() < span {
        let start = Instant::now();
        frame();
        times.push(start.elapsed().as_secs_f64() * 1e6);
    }
    times
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
