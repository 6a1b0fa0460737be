//! Frames: back to back, after a sleep, and beside long jobs of low priority.

use std::time::Duration;

use vgjs::{JobExt, Priority};

use super::phases::Shape;
use crate::measure::{Meter, Metric, Setup, work};
use crate::row::{Row, Scores};
use crate::target::Target;

pub const FRAME: Shape =
    Shape { phases: 8, jobs: 64, job_nanos: 1_000, serial_nanos: 5_000, meter: Meter::frames, prelude: |_| () };

pub fn rows() -> Vec<Row> {
    let after_sleep = Shape { meter: |setup| Meter::frames(setup).pausing(Duration::from_millis(3)), ..FRAME };
    let cpu = |ours| {
        Target::new(format!("{ours} / rayon, CPU time"), move |scores| {
            Some(scores.get(ours, Metric::Cpu)? / scores.get("rayon", Metric::Cpu)?)
        })
    };
    vec![
        row("frame/busy", FRAME)
            .targets(|ours| Target::against_any(ours).need(1.0))
            .target(over_ideal("vgjs").floor(0.5).goal(0.25))
            .target(over_ideal("vgjs:schedule").floor(0.5).goal(0.25))
            .scaling(),
        row("frame/after-sleep", after_sleep)
            .target(over_ideal("vgjs").floor(0.75).goal(0.5))
            .target(over_ideal("vgjs:schedule").floor(0.75).goal(0.5))
            .targets(|ours| cpu(ours).floor(1.0))
            .close(),
        background(),
    ]
}

fn row(name: &str, shape: Shape) -> Row {
    Row::new(name, "frame", 1)
        .entries(shape.entries(["vgjs", "vgjs:schedule", "vgjs:loop", "rayon", "tokio", "async-executor"]))
        .entries(shape.entries(["bevy_tasks", "micropool:loop", "forte", "serial"]))
        .showing(&[Metric::P99, Metric::Cpu])
}

/// The ideal is scaled from the serial entry's time, so that a drift in the clock rate does not count as overhead.
fn over_ideal(ours: &'static str) -> Target {
    Target::new(format!("{ours} / best peer with a job an item, time over the ideal"), move |scores: &Scores| {
        let ideal = scores.time("serial")? * FRAME.ideal_nanos(scores.cores()) / FRAME.ideal_nanos(1);
        let (_, best) = scores.best_peer(Metric::Time, |peer| !peer.name.ends_with(":loop"))?;
        Some((scores.time(ours)? - ideal) / (best - ideal))
    })
}

const LOADS: usize = 4;
const LOAD_MILLIS: u64 = 300;

fn loads(setup: Setup) -> impl Iterator<Item = impl FnOnce() + Send + 'static> {
    (0..LOADS).map(move |_| move || work(setup.steps(LOAD_MILLIS * 1_000_000)))
}

/// Measures for as long as the loads take on all workers but one.
fn while_loading(setup: Setup) -> Meter {
    let waves = LOADS.div_ceil(setup.threads - 1) as u64;
    Meter::frames(setup).lasting(Duration::from_millis(waves * LOAD_MILLIS - 50))
}

fn background() -> Row {
    let frame = Shape { meter: Meter::frames, ..Shape::batch(100, 20_000) };
    let loaded = |name, prelude| Shape { meter: while_loading, prelude, ..frame }.entry(name, name);
    let target = Target::new("vgjs, p99 / a frame on one worker", |scores| {
        Some(scores.get("vgjs", Metric::P99)? / scores.time("one-worker")?)
    });
    Row::new("frame/background", "frame", 1)
        .entries([
            loaded("vgjs", |setup| {
                loads(setup).for_each(|it| drop(vgjs::spawn(it.with_priority(Priority::Background))))
            }),
            loaded("micropool", |setup| loads(setup).for_each(|it| std::mem::forget(micropool::spawn_owned(it)))),
            frame.entry("vgjs", "one-worker").with_threads(|_| 1),
        ])
        .showing(&[Metric::P99])
        .target(target.need(1.2))
        .needing_two_workers()
        .large_if(true)
}
