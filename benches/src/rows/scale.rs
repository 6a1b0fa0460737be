//! Millions of jobs at once: time and memory should grow in proportion, and the memory should come back.

use std::sync::{Arc, Barrier, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;

use vgjs::JobExt;

use super::short;
use crate::measure::{Meter, Metric, Sample, Setup, memory, tally};
use crate::row::{Entry, Row};
use crate::runtimes::{Executor, Tokio, Vgjs, entries};
use crate::target::Target;

/// Growth counts as linear if ten times the jobs cost at most this much more each.
const LINEAR: f64 = 1.5;
/// Memory has fallen back if at most this share of the peak is left. The pools keep 8 MB a size class on purpose.
const FALLEN_BACK: f64 = 0.25;

pub fn rows() -> Vec<Row> {
    let suspended = |row: Row| {
        let overhead = Target::new("vgjs, bytes beyond its state", |scores| scores.get("vgjs", Metric::Overhead));
        row.showing(&[Metric::Overhead]).target(overhead.need(128.0))
    };
    let mut rows = Vec::new();
    rows.extend(pair("queued", 1_000_000, |count| vec![Entry::new("vgjs", move |setup| queued(setup, count))]));
    rows.extend(pair("vector", 1_000_000, |count| {
        vec![Entry::new("vgjs", move |setup| Vgjs::run(setup.threads, vector(setup, count)))]
    }));
    rows.extend(
        pair("suspended-spawned", 100_000, |count| entries!(spawned(count): Vgjs, Tokio).into()).map(suspended),
    );
    let as_children = |count| vec![Entry::new("vgjs", move |setup| Vgjs::run(setup.threads, children(setup, count)))];
    rows.extend(pair("suspended-children", 100_000, as_children).map(suspended));
    let scheduled = |count| vec![Entry::new("vgjs", move |setup| Vgjs::run(setup.threads, scheduled(setup, count)))];
    rows.extend(pair("suspended-scheduled", 100_000, scheduled).map(suspended));
    rows
}

/// A row, and another of ten times the size.
fn pair(name: &str, count: usize, entries: fn(usize) -> Vec<Entry>) -> [Row; 2] {
    let [small, large] = [count, 10 * count].map(|count| {
        Row::new(format!("scale/{name}-{}", short(count)), "job", count)
            .entries(entries(count))
            .showing(&[Metric::Peak, Metric::After])
            .large_if(true)
    });
    let growth = |what, metric| {
        let small = small.name.clone();
        Target::across_rows(format!("vgjs, {what} a job / that at a tenth of the size"), move |scores, run| {
            let small = run.iter().find(|other| other.row.name == small)?;
            Some(scores.get("vgjs", metric)? / 10.0 / small.get("vgjs", metric)?)
        })
    };
    let left = Target::new("vgjs, memory afterwards / peak", |scores| {
        Some(scores.get("vgjs", Metric::After)? / scores.get("vgjs", Metric::Peak)?)
    });
    let large = large
        .target(growth("time", Metric::Time).need(LINEAR))
        .target(growth("memory", Metric::Peak).need(LINEAR))
        .target(left.need(FALLEN_BACK));
    [small, large]
}

/// Checks that all ran. The runtime is still up, and has a moment to give memory back.
fn finish(mut meter: Meter, count: usize) -> Sample {
    let sample = meter.finish();
    tally::check(count, meter.iterations());
    std::thread::sleep(Duration::from_millis(100));
    sample.with(Metric::After, memory::resident())
}

/// The other workers are held at a barrier until every job is in the queue.
fn queued(setup: Setup, count: usize) -> Sample {
    let fill = move || {
        let barrier = Arc::new(Barrier::new(setup.threads));
        for worker in 1..setup.threads {
            let barrier = barrier.clone();
            vgjs::schedule((move || (0..2).for_each(|_| _ = barrier.wait())).on_thread(worker));
        }
        barrier.wait();
        (0..count).for_each(|index| vgjs::schedule(move || tally::ran(index)));
        barrier.wait();
    };
    let (runtime, mut meter) = (Vgjs::builder(setup.threads).build().unwrap(), Meter::once(setup));
    while meter.again() {
        runtime.block_on(fill.on_thread(0));
    }
    finish(meter, count)
}

#[vgjs::coro]
async fn vector(setup: Setup, count: usize) -> Sample {
    let mut meter = Meter::once(setup);
    while meter.again() {
        (0..count).map(|index| move || tally::ran(index)).collect::<Vec<_>>().await;
    }
    finish(meter, count)
}

/// Where coroutines wait until all of them are suspended.
struct Gate {
    count: usize,
    wakers: Vec<Waker>,
    is_open: bool,
    /// Resident memory before the coroutines were made, and then what they added.
    bytes: f64,
}

static GATE: Mutex<Gate> = Mutex::new(Gate { count: 0, wakers: Vec::new(), is_open: false, bytes: 0.0 });

impl Gate {
    /// The list of wakers is written once first, so that its memory does not count as the coroutines'.
    fn close(count: usize) {
        let mut wakers = vec![Waker::noop().clone(); count];
        wakers.clear();
        *GATE.lock().unwrap() = Self { count, wakers, is_open: false, bytes: memory::resident() };
    }

    fn pass(waker: &Waker, has_arrived: &mut bool) -> Poll<()> {
        let mut gate = GATE.lock().unwrap();
        if gate.is_open {
            return Poll::Ready(());
        }
        if !std::mem::replace(has_arrived, true) {
            gate.wakers.push(waker.clone());
        }
        if gate.wakers.len() == gate.count {
            (gate.is_open, gate.bytes) = (true, memory::resident() - gate.bytes);
            let wakers = std::mem::take(&mut gate.wakers);
            drop(gate);
            wakers.into_iter().for_each(Waker::wake);
        }
        Poll::Pending
    }

    fn overhead() -> f64 {
        let gate = GATE.lock().unwrap();
        gate.bytes / gate.count as f64 - size_of_val(&waiter(0)) as f64
    }
}

async fn waiter(index: usize) {
    let mut has_arrived = false;
    std::future::poll_fn(move |context| Gate::pass(context.waker(), &mut has_arrived)).await;
    tally::ran(index);
}

fn spawned<R: Executor>(setup: Setup, count: usize) -> Sample {
    R::run_task(setup.threads, async move {
        let mut meter = Meter::once(setup);
        while meter.again() {
            meter.untimed(|| Gate::close(count));
            for task in (0..count).map(|index| R::spawn(waiter(index))).collect::<Vec<_>>() {
                task.await;
            }
        }
        finish(meter, count).with(Metric::Overhead, Gate::overhead())
    })
}

#[vgjs::coro]
async fn children(setup: Setup, count: usize) -> Sample {
    let mut meter = Meter::once(setup);
    while meter.again() {
        meter.untimed(|| Gate::close(count));
        (0..count).map(|index| vgjs::Coro::new(waiter(index))).collect::<Vec<_>>().await;
    }
    finish(meter, count).with(Metric::Overhead, Gate::overhead())
}

#[vgjs::coro]
async fn scheduled(setup: Setup, count: usize) -> Sample {
    let mut meter = Meter::once(setup);
    while meter.again() {
        meter.untimed(|| Gate::close(count));
        (move || (0..count).for_each(|index| vgjs::schedule(waiter(index)))).await;
    }
    finish(meter, count).with(Metric::Overhead, Gate::overhead())
}
