//! Two long jobs on idle workers. They take twice as long on a runtime that hides one of them.

use std::time::Duration;

use crate::measure::{Meter, Sample, Setup, tally, work};
use crate::row::{Entry, Row};
use crate::runtimes::{AsyncExecutor, Bevy, Chili, Executor, ForkJoin, Forte, Micropool, Rayon, Tokio, Vgjs, entries};
use crate::target::Target;

pub fn rows() -> Vec<Row> {
    let in_parallel = |ours| Target::against(ours, "one-child").need(1.0).within_noise();
    let one_child = || Entry::new("one-child", |setup| meter(setup).time(|| child(setup, 0)));
    vec![
        Row::new("hidden/two-children", "pair", 1)
            .entries([
                Entry::new("vgjs", |setup| Vgjs::run(setup.threads, awaited(setup))),
                Entry::new("vgjs:join", joined::<Vgjs>),
                one_child(),
            ])
            .entries(entries!(joined(): Rayon, Chili, Micropool, Forte))
            .entries(entries!(spawned(true): Tokio, AsyncExecutor, Bevy))
            .targets(in_parallel)
            .needing_two_workers(),
        Row::new("hidden/busy-parent", "pair", 1)
            .entries(entries!(spawned(false): Vgjs, Tokio, AsyncExecutor, Bevy, Forte))
            .entries([one_child()])
            .targets(in_parallel)
            .using_lifo_slot()
            .needing_two_workers(),
    ]
}

/// The pause lets the other workers fall asleep.
fn meter(setup: Setup) -> Meter {
    Meter::new(setup).pausing(Duration::from_millis(1))
}

fn child(setup: Setup, index: usize) {
    work(setup.steps(5_000_000));
    tally::ran(index);
}

fn finish(mut meter: Meter) -> Sample {
    tally::check(2, meter.iterations());
    meter.finish()
}

#[vgjs::coro]
async fn awaited(setup: Setup) -> Sample {
    let mut meter = meter(setup);
    while meter.again() {
        (|| child(setup, 0), || child(setup, 1)).await;
    }
    finish(meter)
}

fn joined<R: ForkJoin>(setup: Setup) -> Sample {
    R::enter(setup.threads, |worker| {
        let mut meter = meter(setup);
        while meter.again() {
            R::join(worker, |_| child(setup, 0), |_| child(setup, 1));
        }
        finish(meter)
    })
}

/// The parent spawns both children, or spawns one and does the other's work itself.
fn spawned<R: Executor>(setup: Setup, both: bool) -> Sample {
    R::run_task(setup.threads, async move {
        let mut meter = meter(setup);
        while meter.again() {
            let (first, second) = (R::spawn(async move { child(setup, 0) }), async move { child(setup, 1) });
            if both {
                R::spawn(second).await
            } else {
                second.await
            }
            first.await;
        }
        finish(meter)
    })
}
