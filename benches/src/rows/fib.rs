//! Fibonacci numbers with no cutoff: all of the time is the cost of forking.

use std::hint::black_box;

use vgjs::{Coro, Priority};

use crate::measure::{Meter, Sample, Setup};
use crate::row::{Entry, Row};
use crate::runtimes::{AsyncExecutor, Bevy, Chili, Executor, ForkJoin, Forte, Micropool, Rayon, Tokio, Vgjs, entries};
use crate::target::Target;

/// Small enough for the executors, which hold most of the tree in memory.
pub const SMALL: u32 = 25;
const LARGE: u32 = 30;

fn expected(n: u32) -> u64 {
    (0..n).fold((0, 1), |(a, b), _| (b, a + b)).0
}

pub fn calls(n: u32) -> usize {
    2 * expected(n + 1) as usize - 1
}

pub fn coroutine_rows() -> Vec<Row> {
    let row = Row::new("fib/coro", "call", calls(SMALL))
        .entries([ours(SMALL), rayon(SMALL)])
        .entries(entries!(on_executor(SMALL): Tokio, AsyncExecutor, Bevy, Forte))
        .target(against_blocking_join("vgjs").need(2.1))
        .target(Target::against("vgjs", "tokio").need(0.05))
        .target(against_async_peers())
        .using_lifo_slot()
        .scaling();
    let named = Row::new("fib/named", "call", calls(SMALL))
        .entries([
            Entry::new("vgjs", |setup| Vgjs::run(setup.threads, repeat_with(Meter::new(setup), with_name))),
            Entry::new("vgjs:id", |setup| Vgjs::run(setup.threads, repeat_with(Meter::new(setup), with_id))),
            Entry::new("plain", |setup| Vgjs::run(setup.threads, repeat_with(Meter::new(setup), fib))),
        ])
        .target(Target::against("vgjs", "plain").floor(1.15).goal(1.0))
        .target(Target::against("vgjs:id", "plain").floor(1.15).goal(1.0));
    let alone = |priority| move |setup| Vgjs::run(1, repeat(Meter::new(setup), SMALL).with_priority(priority));
    let background = Row::new("fib/background", "call", calls(SMALL))
        .entries([Entry::new("vgjs", alone(Priority::Background)), Entry::new("normal", alone(Priority::Normal))])
        .target(Target::against("vgjs", "normal").floor(1.5).goal(1.1));
    vec![row, named, background]
}

/// In these rows the peers' blocking entries are called `runtime:way`.
pub fn is_async_peer(peer: &Entry) -> bool {
    peer.name == peer.runtime()
}

pub fn against_async_peers() -> Target {
    Target::against_best("vgjs", "best async peer", is_async_peer).floor(0.1).goal(0.05)
}

/// For coroutines that fork in pairs just where the peer joins.
pub fn against_blocking_join(ours: &'static str) -> Target {
    Target::against(ours, "rayon:join").floor(1.8).goal(1.1)
}

pub fn blocking_rows() -> Vec<Row> {
    let row = Row::new("fib/join", "call", calls(LARGE))
        .entries(entries!(on_fork_join(LARGE): Vgjs, Rayon, Chili, Micropool, Forte))
        .target(Target::against("vgjs", "rayon").floor(0.8))
        .target(Target::against("vgjs", "chili").goal(1.0))
        .scaling();
    vec![row]
}

pub fn ours(n: u32) -> Entry {
    Entry::new("vgjs", move |setup| Vgjs::run(setup.threads, repeat(Meter::new(setup), n)))
}

pub fn rayon(n: u32) -> Entry {
    Entry::new("rayon:join", move |setup| on_fork_join::<Rayon>(setup, n))
}

#[vgjs::coro]
async fn fib(n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let (a, b) = (fib(n - 1), fib(n - 2)).await;
    a + b
}

#[vgjs::coro]
pub async fn repeat(mut meter: Meter, n: u32) -> Sample {
    while meter.again() {
        assert_eq!(fib(black_box(n)).await, expected(n));
    }
    meter.finish()
}

#[vgjs::coro]
async fn with_name(n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let (a, b) = (with_name(n - 1).with_name("left"), with_name(n - 2).with_name("right")).await;
    a + b
}

#[vgjs::coro]
async fn with_id(n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let (a, b) = (with_id(n - 1).with_id(n.into()), with_id(n - 2).with_id(n.into())).await;
    a + b
}

#[vgjs::coro]
async fn repeat_with(mut meter: Meter, fib: fn(u32) -> Coro<u64>) -> Sample {
    while meter.again() {
        assert_eq!(fib(black_box(SMALL)).await, expected(SMALL));
    }
    meter.finish()
}

fn fib_join<R: ForkJoin>(worker: &mut R::Worker<'_>, n: u32) -> u64 {
    if n < 2 {
        return n.into();
    }
    let (a, b) =
        R::join(worker, move |worker| fib_join::<R>(worker, n - 1), move |worker| fib_join::<R>(worker, n - 2));
    a + b
}

fn on_fork_join<R: ForkJoin>(setup: Setup, n: u32) -> Sample {
    R::enter(setup.threads, |worker| {
        Meter::new(setup).time(|| assert_eq!(fib_join::<R>(worker, black_box(n)), expected(n)))
    })
}

fn fib_task<R: Executor>(n: u32) -> R::Task<u64> {
    R::spawn(async move {
        if n < 2 {
            return n.into();
        }
        let (a, b) = (fib_task::<R>(n - 1), fib_task::<R>(n - 2));
        a.await + b.await
    })
}

fn on_executor<R: Executor>(setup: Setup, n: u32) -> Sample {
    R::run_task(setup.threads, async move {
        let mut meter = Meter::new(setup);
        while meter.again() {
            assert_eq!(fib_task::<R>(black_box(n)).await, expected(n));
        }
        meter.finish()
    })
}
