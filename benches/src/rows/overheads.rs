//! What generators, allocation, tracing, too many workers, and starting a runtime cost.

use std::hint::black_box;
use std::io;
use std::path::{Path, PathBuf};

use vgjs::{Generator, Yielder};

use super::phases::Shape;
use super::{fib, frames, graphs};
use crate::measure::{Meter, Metric, Sample, Setup};
use crate::row::{Entry, Row};
use crate::runtimes::{Bevy, Chili, FORTE, Forte, Micropool, Rayon, Tokio, Vgjs};
use crate::target::Target;

fn counting(setup: Setup) -> Meter {
    Meter::new(setup).counting_allocations()
}

pub fn allocation_rows() -> Vec<Row> {
    let row = |name, unit, units: usize, entry, bound| {
        let per_100k = move |allocations| allocations * 1e5 / units as f64;
        let target = Target::new(format!("vgjs, allocations / 100,000 {unit}s"), move |scores| {
            scores.get("vgjs", Metric::Allocations).map(per_100k)
        });
        Row::new(name, unit, units).entries([entry]).showing(&[Metric::Allocations]).target(target.need(bound))
    };
    let generator = Entry::new("vgjs", |setup| Vgjs::run(setup.threads, resume(counting(setup))));
    let fib = Entry::new("vgjs", |setup| Vgjs::run(setup.threads, fib::repeat(counting(setup), fib::SMALL)));
    let schedule = Shape { meter: counting, ..Shape::batch(1_000, 0) }.entry("vgjs:schedule", "vgjs");
    let graph = Entry::new("vgjs", |setup| Vgjs::run(setup.threads, graphs::repeat(counting(setup), graphs::layers)));
    vec![
        row("generator/resume", "resume", 1, generator, 0.0)
            .entries([Entry::new("new-coroutine", |setup| Vgjs::run(setup.threads, await_new(counting(setup))))])
            .target(Target::against("vgjs", "new-coroutine").need(1.0)),
        row("allocations/fib", "job", fib::calls(fib::SMALL), fib, 1.0),
        row("allocations/schedule", "job", 1_000, schedule, 1.0),
        row("allocations/graph", "node", graphs::NODES, graph, 1.0),
    ]
}

#[vgjs::coro]
async fn resume(mut meter: Meter) -> Sample {
    #[vgjs::coro]
    async fn successors(mut co: Yielder<u64, u64>, mut number: u64) {
        loop {
            number = co.yield_(black_box(number) + 1).await;
        }
    }
    let (mut generator, mut count) = (Generator::new(successors), 0);
    while meter.again() {
        count = generator.resume(count).await.unwrap();
    }
    assert_eq!(count, meter.iterations());
    meter.finish()
}

#[vgjs::coro]
async fn await_new(mut meter: Meter) -> Sample {
    #[vgjs::coro]
    async fn successor(number: u64) -> u64 {
        black_box(number) + 1
    }
    let mut count = 0;
    while meter.again() {
        count = successor(count).await;
    }
    assert_eq!(count, meter.iterations());
    meter.finish()
}

/// Small, since tracing-chrome queues every event in memory.
const TRACED_FIB: u32 = 20;

pub fn tracing_rows() -> Vec<Row> {
    let calls = fib::calls(TRACED_FIB);
    let added = |name: &'static str| {
        Target::new(format!("{name}, ns of a worker added to a job"), move |scores| {
            Some((scores.time(name)? - scores.time("not-recording")?) * scores.cores() as f64 / calls as f64)
        })
    };
    vec![
        Row::new("trace/recording", "job", calls)
            .entries([
                Entry::new("vgjs", recording),
                #[cfg(feature = "tracing")]
                Entry::new("tracing-chrome", with_chrome_layer),
                fib::ours(TRACED_FIB).named("not-recording"),
            ])
            .target(added("vgjs").need(100.0))
            .target(added("tracing-chrome")),
        Row::new("trace/feature", "job", fib::calls(fib::SMALL))
            .entries([fib::ours(fib::SMALL), fib::ours(fib::SMALL).named(Entry::UNTRACED)])
            .target(Target::against("vgjs", Entry::UNTRACED).need(1.05)),
    ]
}

/// Runs fib while `start`'s trace is on, and checks the file that the closure from it writes.
fn traced<Stop: FnOnce() -> io::Result<PathBuf>>(setup: Setup, start: impl FnOnce(&Path) -> Stop) -> Sample {
    let folder = tempfile::tempdir().unwrap();
    let stop = start(&folder.path().join("trace.json"));
    let sample = Vgjs::run(setup.threads, fib::repeat(Meter::new(setup), TRACED_FIB));
    assert!(std::fs::read_to_string(stop().unwrap()).unwrap().contains("\"fib\""), "no job was traced");
    sample
}

fn recording(setup: Setup) -> Sample {
    traced(setup, |path| {
        vgjs::trace::enable_logging_to(path);
        || {
            // Writing the whole recording would take longer than making it.
            vgjs::trace::set_memory_cap(1 << 20);
            vgjs::trace::disable_logging()
        }
    })
}

#[cfg(feature = "tracing")]
fn with_chrome_layer(setup: Setup) -> Sample {
    use tracing_subscriber::prelude::*;

    traced(setup, |path| {
        let (layer, guard) = vgjs::trace::chrome_layer(path).unwrap();
        tracing_subscriber::registry().with(layer).init();
        || guard.finish()
    })
}

pub fn crowded_rows() -> Vec<Row> {
    let row = |name, unit, units, ours: &dyn Fn() -> Entry, rayon: Entry| {
        Row::new(name, unit, units)
            .entries([ours(), rayon.named("rayon")].map(|entry| entry.with_threads(|threads| 4 * threads)))
            .entries([ours().named("uncrowded")])
            .target(Target::against("vgjs", "uncrowded").floor(1.2).goal(1.05))
    };
    let phases = |name, unit, units, shape: Shape, ours| {
        row(name, unit, units, &|| shape.entry(ours, "vgjs"), shape.entry("rayon", "rayon"))
    };
    vec![
        row("crowded/fib", "call", fib::calls(fib::SMALL), &|| fib::ours(fib::SMALL), fib::rayon(fib::SMALL)),
        phases("crowded/frame", "frame", 1, Shape { meter: Meter::new, ..frames::FRAME }, "vgjs"),
        phases("crowded/schedule", "job", 10_000, Shape::batch(10_000, 0), "vgjs:schedule"),
    ]
}

/// Each starts its workers, runs one job, and waits until the threads have ended.
pub fn start_and_stop_rows() -> Vec<Row> {
    let entry = |name, cycle: fn(usize) -> u32| {
        Entry::new(name, move |setup| Meter::new(setup).time(|| assert_eq!(cycle(setup.threads), 7)))
    };
    let row = Row::new("runtime/start-stop", "runtime", 1)
        .entries([
            entry("vgjs", |threads| Vgjs::builder(threads).build().unwrap().block_on(|| 7)),
            entry("rayon", |threads| {
                Rayon::builder(threads).build_scoped(|it| it.run(), |it| it.install(|| 7)).unwrap()
            }),
            entry("tokio", |threads| {
                let runtime = Tokio::runtime(threads);
                runtime.block_on(runtime.spawn(async { 7 })).unwrap()
            }),
            entry("bevy_tasks", |threads| Bevy::scope_pool(threads).scope(|scope| scope.spawn(async { 7 }))[0]),
            entry("chili", |threads| Chili::pool(threads).scope().join(|_| 7, |_| ()).0),
            entry("micropool", |threads| Micropool::builder(threads).build().join(|| 7, || ()).0),
            entry("forte", |threads| {
                let value = Forte::run(threads, |worker| worker.join(|_| 7, |_| ()).0);
                FORTE.depopulate();
                value
            }),
        ])
        .targets(Target::usual)
        .close();
    vec![row]
}
