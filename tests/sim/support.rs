//! Running a scenario with many numbers of workers and seeds, and the loads and gauges that scenarios share.
//!
//! Gauges use std's atomics, which cost no virtual time.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use futures::FutureExt;
use vgjs::prelude::*;
use vgjs::sim::{self, Sim};

pub const SEVERAL: &[usize] = &[2, 3, 8, 32];
pub const ONE_OR_MORE: &[usize] = &[1, 2, 3, 8, 32];

pub const fn us(micros: u64) -> Duration {
    Duration::from_micros(micros)
}

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Something that a scenario has measured, and what it should be.
pub struct Figure {
    what: String,
    value: f64,
    bound: f64,
    is_minimum: bool,
}

pub fn at_most(what: impl Into<String>, value: impl Number, bound: impl Number) -> Figure {
    Figure { what: what.into() + value.unit(), value: value.number(), bound: bound.number(), is_minimum: false }
}

pub fn at_least(what: impl Into<String>, value: impl Number, bound: impl Number) -> Figure {
    Figure { is_minimum: true, ..at_most(what, value, bound) }
}

impl Figure {
    /// Above zero if it misses its bound.
    fn excess(&self) -> f64 {
        if self.is_minimum { self.bound - self.value } else { self.value - self.bound }
    }
}

pub trait Number {
    fn number(&self) -> f64;

    fn unit(&self) -> &'static str {
        ""
    }
}

impl Number for f64 {
    fn number(&self) -> f64 {
        *self
    }
}

impl Number for usize {
    fn number(&self) -> f64 {
        *self as f64
    }
}

impl Number for Duration {
    fn number(&self) -> f64 {
        self.as_nanos() as f64 / 1e6
    }

    fn unit(&self) -> &'static str {
        " (simulated ms)"
    }
}

/// `None` is a time that never came.
impl Number for Option<Duration> {
    fn number(&self) -> f64 {
        self.map_or(f64::INFINITY, |time| time.number())
    }

    fn unit(&self) -> &'static str {
        Duration::ZERO.unit()
    }
}

/// Runs `scenario(workers, case)` for every number of workers and case, with three seeds or `SIM_SEEDS`.
/// Prints the worst of each figure, and fails afterwards if any misses its bound or a run does not end.
#[track_caller]
pub fn judge<C, const N: usize>(workers: &[usize], cases: &[C], scenario: fn(usize, C) -> [Figure; N])
where
    C: Copy + std::fmt::Debug + Send + 'static,
{
    judge_with_seeds(3, workers, cases, scenario);
}

/// The same, for a scenario that takes too long for three.
#[track_caller]
pub fn judge_with_seeds<C, const N: usize>(
    seeds: u64,
    workers: &[usize],
    cases: &[C],
    scenario: fn(usize, C) -> [Figure; N],
) where
    C: Copy + std::fmt::Debug + Send + 'static,
{
    let seeds = std::env::var("SIM_SEEDS").map_or(seeds, |it| it.parse().expect("SIM_SEEDS is a number"));
    assert!(seeds > 0, "SIM_SEEDS is at least 1");
    let mut failures = 0;
    println!();
    for (&case, &workers) in cases.iter().flat_map(|case| workers.iter().map(move |workers| (case, workers))) {
        let label = format!("{case:?}, {workers} workers");
        let run = |seed| {
            let sim = Sim { step_limit: 200_000_000, ..Sim::new(workers, seed) };
            sim.try_run(move || scenario(workers, case)).map_err(|failure| format!("seed {seed}: {failure}"))
        };
        match (1..=seeds).map(run).collect::<Result<Vec<_>, _>>() {
            Ok(runs) => {
                for index in 0..N {
                    let figures = runs.iter().map(|figures| &figures[index]).zip(1..);
                    let (worst, seed) = figures.max_by(|a, b| a.0.excess().total_cmp(&b.0.excess())).unwrap();
                    let holds = worst.excess() <= 0.0;
                    let (verdict, relation) =
                        (if holds { "ok  " } else { "FAIL" }, if worst.is_minimum { '≥' } else { '≤' });
                    let [value, bound] = [worst.value, worst.bound].map(|it| (it * 1e3).round() / 1e3);
                    println!("{verdict} {label}, seed {seed}: {}: {value}, to be {relation} {bound}", worst.what);
                    failures += usize::from(!holds);
                }
            }
            Err(failure) => {
                println!("FAIL {label}, {}", failure.lines().take(6).collect::<Vec<_>>().join("\n"));
                failures += 1;
            }
        }
    }
    assert!(failures == 0, "{failures} of the figures above miss their bounds");
}

/// A runtime whose workers are all threads of its own, and asleep.
pub fn pool(workers: usize) -> Runtime {
    settled(Runtime::builder().num_threads(workers))
}

/// A runtime whose worker 0 is the caller, as under `#[vgjs::main]`.
pub fn with_caller(workers: usize) -> Runtime {
    settled(Runtime::builder().num_threads(workers).use_current_thread())
}

pub fn settled(builder: vgjs::Builder) -> Runtime {
    let runtime = builder.build().unwrap();
    sim::sleep(ms(2));
    runtime
}

/// How many workers Background work may hold beside more urgent work.
pub fn quota(workers: usize) -> usize {
    (workers / 4).max(1)
}

/// A gauge that any job can copy a reference to.
pub fn shared<T: Default>() -> &'static T {
    Box::leak(Box::default())
}

#[derive(Default)]
pub struct Flag(AtomicBool);

impl Flag {
    pub fn set(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// Sets it later, so that a scenario which is stuck until then gives a figure.
    pub fn set_after(&'static self, time: Duration) {
        sim::spawn(move || (sim::sleep(time), self.set()));
    }

    /// Works, unless the flag is set: so a load that is no longer needed ends at once.
    pub fn work(&self, cost: Duration) {
        if !self.is_set() {
            sim::work(cost);
        }
    }
}

/// How often something has happened, and when it last did.
#[derive(Default)]
pub struct Events {
    count: AtomicUsize,
    last_nanos: AtomicU64,
}

impl Events {
    pub fn note(&self) {
        self.count.fetch_add(1, Relaxed);
        self.last_nanos.fetch_max(sim::now().as_nanos() as u64, Relaxed);
    }

    pub fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    /// The time from `start` to the last event, if there have been `count`.
    pub fn since(&self, start: Duration, count: usize) -> Option<Duration> {
        (self.count() >= count).then(|| Duration::from_nanos(self.last_nanos.load(Relaxed)).saturating_sub(start))
    }

    /// The same, after sleeping until there have been, for at most `limit`.
    pub fn wait(&self, start: Duration, count: usize, limit: Duration) -> Option<Duration> {
        sim::wait_until(limit, || self.count() >= count);
        self.since(start, count)
    }
}

/// How many of something there are at once.
#[derive(Default)]
pub struct Level {
    now: AtomicUsize,
    peak: AtomicUsize,
}

impl Level {
    pub fn raise(&self) {
        self.peak.fetch_max(self.now.fetch_add(1, Relaxed) + 1, Relaxed);
    }

    pub fn lower(&self) {
        self.now.fetch_sub(1, Relaxed);
    }

    pub fn during(&self, call: impl FnOnce()) {
        self.raise();
        call();
        self.lower();
    }

    /// The most since the last call.
    pub fn take_peak(&self) -> usize {
        self.peak.swap(self.now.load(Relaxed), Relaxed)
    }
}

/// A future that a thread outside the runtime wakes after `time`.
pub fn timer(time: Duration) -> impl Future<Output = ()> + Send + Unpin {
    let (sender, receiver) = futures::channel::oneshot::channel();
    sim::spawn(move || {
        sim::sleep(time);
        let _ = sender.send(());
    });
    receiver.map(drop)
}

/// Keeps each of these workers in one closure until the returned flag is set.
pub fn hold(runtime: &Runtime, workers: std::ops::Range<usize>) -> &'static Flag {
    let (release, held) = (shared::<Flag>(), shared::<Events>());
    for index in workers.clone() {
        let wait = move || {
            held.note();
            sim::wait_until(Duration::MAX, || release.is_set());
        };
        drop(runtime.spawn(wait.on_thread(index)));
    }
    held.wait(Duration::ZERO, workers.len(), ms(1000)).expect("idle workers start bound jobs");
    release
}

/// How a batch of jobs is started.
#[derive(Clone, Copy, Debug)]
pub enum Batch {
    Loop,
    Vector,
    Schedule,
}

pub const BATCHES: &[Batch] = &[Batch::Loop, Batch::Vector, Batch::Schedule];

/// Calls `item` with each index below `len`, in parallel.
pub fn batch(way: Batch, len: usize, item: impl Fn(usize) + Send + Sync + 'static) -> Coro<()> {
    #[vgjs::coro]
    async fn run(way: Batch, len: usize, item: Item) {
        let jobs = (0..len).map(move |index| move || item(index));
        match way {
            Batch::Loop => par_for_each(0..len, item).await,
            Batch::Vector => _ = jobs.collect::<Vec<_>>().await,
            Batch::Schedule => (move || jobs.for_each(schedule)).await,
        }
    }
    type Item = &'static (dyn Fn(usize) + Send + Sync);
    run(way, len, Box::leak(Box::new(item)))
}

/// What an endless coroutine does between two steps of work.
#[derive(Clone, Copy, Debug)]
pub enum Endless {
    Yields,
    AwaitsClosures,
    Forks,
    Loops,
    AwaitsReadyFutures,
}

pub const ENDLESS: &[Endless] =
    &[Endless::Yields, Endless::AwaitsClosures, Endless::Forks, Endless::Loops, Endless::AwaitsReadyFutures];

/// Endless coroutines, until `stop` is set.
#[derive(Clone, Copy)]
pub struct Load {
    pub kind: Endless,
    /// The work between two boundaries.
    pub step: Duration,
    pub started: &'static Events,
    pub stop: &'static Flag,
}

impl Load {
    pub fn new(kind: Endless, step: Duration) -> Self {
        Self { kind, step, started: shared(), stop: shared() }
    }

    #[vgjs::coro]
    pub async fn run(self) {
        self.started.note();
        let step = move || self.stop.work(self.step);
        while !self.stop.is_set() {
            match self.kind {
                Endless::Yields => {
                    step();
                    yield_now().await;
                }
                Endless::AwaitsClosures => step.await,
                Endless::Forks => _ = (step, step).await,
                Endless::Loops => par_for_each(0..256, move |_| step()).await,
                Endless::AwaitsReadyFutures => {
                    step();
                    std::future::ready(()).await;
                }
            }
        }
    }

    /// Spawns `count` of them, and sleeps until they are under way.
    pub fn spawn(self, runtime: &Runtime, count: usize, priority: Priority) -> Vec<JoinHandle<()>> {
        let handles = (0..count).map(|_| runtime.spawn(self.run().with_priority(priority))).collect();
        sim::sleep(us(3300));
        handles
    }
}

/// Every pair of one of `left` and one of `right`.
pub fn pairs<A: Copy, B: Copy>(left: &[A], right: &[B]) -> Vec<(A, B)> {
    left.iter().flat_map(|&a| right.iter().map(move |&b| (a, b))).collect()
}
