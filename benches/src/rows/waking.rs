//! How soon a pool that has gone to sleep is at work again. The items sleep, so two cores can show 64 workers.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::measure::{Metric, Sample, Setup, percentile, tally};
use crate::row::{Entry, Row};
use crate::runtimes::{Rayon, Vgjs};
use crate::target::Target;

/// Long enough for every worker to fall asleep.
const GAP: Duration = Duration::from_millis(5);
/// Longer than any runtime takes to start all the items, so that each needs a worker of its own.
const ITEM: Duration = Duration::from_millis(5);
const LAPS: u64 = 15;

pub fn rows() -> Vec<Row> {
    [16, 64].map(row).into()
}

fn row(workers: usize) -> Row {
    let entry = |name, run: fn(Laps) -> Sample| Entry::new(name, move |setup| run(Laps::new(setup, workers)));
    Row::new(format!("wake/{workers}"), "last start", 1)
        .entries([
            entry("vgjs", |laps| Vgjs::run(laps.workers, vgjs_vector(laps))),
            entry("vgjs:loop", |laps| Vgjs::run(laps.workers, vgjs_loop(laps))),
            entry("vgjs:schedule", |laps| Vgjs::run(laps.workers, vgjs_schedule(laps))),
            entry("rayon", |laps| {
                on_rayon(laps, |lap| rayon::scope(|scope| lap.jobs().for_each(|job| scope.spawn(|_| job()))))
            }),
            entry("rayon:loop", |laps| {
                on_rayon(laps, |lap| (0..lap.items).into_par_iter().with_max_len(1).for_each(|index| lap.item(index)))
            }),
        ])
        .targets(|ours| Target::against_any(ours).need(1.0).within_noise())
}

/// Nanoseconds from the start of this lap to the latest start of an item.
static LAST_START: AtomicU64 = AtomicU64::new(0);

/// One item for each worker.
#[derive(Clone, Copy)]
struct Lap {
    items: usize,
    start: Instant,
}

impl Lap {
    fn item(self, index: usize) {
        LAST_START.fetch_max(self.start.elapsed().as_nanos() as u64, Relaxed);
        sleep(ITEM);
        tally::ran(index);
    }

    fn jobs(self) -> impl Iterator<Item = impl FnOnce() + Send + 'static> {
        (0..self.items).map(move |index| move || self.item(index))
    }
}

struct Laps {
    workers: usize,
    wanted: u64,
    begun: u64,
    times: Vec<f64>,
}

impl Laps {
    fn new(setup: Setup, workers: usize) -> Self {
        Self { workers, wanted: setup.iterations.unwrap_or(LAPS), begun: 0, times: Vec::new() }
    }

    /// Ends a lap, and begins the next after a gap. The first only warms up.
    fn next(&mut self) -> Option<Lap> {
        let last_start = LAST_START.swap(0, Relaxed);
        self.times.extend((self.begun > 1).then_some(last_start as f64));
        (self.begun <= self.wanted).then(|| {
            self.begun += 1;
            sleep(GAP);
            Lap { items: self.workers, start: Instant::now() }
        })
    }

    fn finish(mut self) -> Sample {
        tally::check(self.workers, self.begun);
        Sample::default().with(Metric::Time, percentile(&mut self.times, 50))
    }
}

#[vgjs::coro]
async fn vgjs_vector(mut laps: Laps) -> Sample {
    while let Some(lap) = laps.next() {
        lap.jobs().collect::<Vec<_>>().await;
    }
    laps.finish()
}

#[vgjs::coro]
async fn vgjs_loop(mut laps: Laps) -> Sample {
    while let Some(lap) = laps.next() {
        vgjs::par_for_each(0..lap.items, move |index| lap.item(index)).await;
    }
    laps.finish()
}

#[vgjs::coro]
async fn vgjs_schedule(mut laps: Laps) -> Sample {
    while let Some(lap) = laps.next() {
        (move || lap.jobs().for_each(vgjs::schedule)).await;
    }
    laps.finish()
}

/// From inside the pool, as vgjs's entries are.
fn on_rayon(mut laps: Laps, run: fn(Lap)) -> Sample {
    Rayon::pool(laps.workers).install(|| {
        while let Some(lap) = laps.next() {
            run(lap);
        }
        laps.finish()
    })
}
