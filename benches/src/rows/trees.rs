//! Sums over trees with one job a node: skynet, n-queens and an unbalanced search.

use std::hint::black_box;

use rayon::prelude::*;

use super::{fib, scramble};
use crate::measure::{Meter, Metric, Sample, Setup};
use crate::row::{Entry, Row};
use crate::runtimes::{AsyncExecutor, Bevy, Chili, Executor, ForkJoin, Forte, Micropool, Rayon, Tokio, Vgjs};
use crate::target::Target;

trait Node: Copy + Send + Sync + 'static {
    fn degree(self) -> u32;

    fn child(self, index: u32) -> Self;

    /// What it adds to the sum if it is a leaf.
    fn value(self) -> u64;

    /// The sum of the leaves, on one thread.
    fn expected(self) -> u64 {
        match self.degree() {
            0 => self.value(),
            degree => (0..degree).map(|index| self.child(index).expected()).sum(),
        }
    }

    /// The sum of the leaves, as coroutines.
    fn coroutine(self) -> vgjs::Coro<u64>;
}

/// Each node has ten children, and the leaves are numbered.
#[derive(Clone, Copy)]
struct Skynet {
    first: u32,
    leaves: u32,
}

impl Node for Skynet {
    fn degree(self) -> u32 {
        if self.leaves == 1 { 0 } else { 10 }
    }

    fn child(self, index: u32) -> Self {
        Self { first: self.first + index * (self.leaves / 10), leaves: self.leaves / 10 }
    }

    fn value(self) -> u64 {
        self.first.into()
    }

    fn expected(self) -> u64 {
        (u64::from(self.first)..u64::from(self.first + self.leaves)).sum()
    }

    #[vgjs::coro]
    async fn coroutine(self) -> u64 {
        if self.degree() == 0 {
            return self.value();
        }
        std::array::from_fn::<_, 10, _>(|index| self.child(index as u32).coroutine()).await.iter().sum()
    }
}

/// The rows of a board that have queens, as the squares of the next row that they attack.
#[derive(Clone, Copy, Default)]
struct Queens<const SIDE: u32> {
    columns: u32,
    rising: u32,
    falling: u32,
}

impl<const SIDE: u32> Queens<SIDE> {
    const BOARD: u32 = (1 << SIDE) - 1;

    fn free(self) -> u32 {
        Self::BOARD & !(self.columns | self.rising | self.falling)
    }
}

impl<const SIDE: u32> Node for Queens<SIDE> {
    fn degree(self) -> u32 {
        self.free().count_ones()
    }

    fn child(self, index: u32) -> Self {
        let free = (0..index).fold(self.free(), |free, _| free & (free - 1));
        let queen = free & free.wrapping_neg();
        Self { columns: self.columns | queen, rising: (self.rising | queen) << 1, falling: (self.falling | queen) >> 1 }
    }

    fn value(self) -> u64 {
        (self.columns == Self::BOARD).into()
    }

    fn coroutine(self) -> vgjs::Coro<u64> {
        sum_of_vectors(self).into_future()
    }
}

/// A random tree. Below a wide root a node has 8 children or none, and 0.99 on average, so
/// most subtrees are tiny and a few hold nearly everything.
#[derive(Clone, Copy)]
struct Unbalanced(u64);

impl Unbalanced {
    const ROOT: Self = Self(1);
}

impl Node for Unbalanced {
    fn degree(self) -> u32 {
        match self.0 {
            seed if seed == Self::ROOT.0 => 1000,
            seed if seed % 800 < 99 => 8,
            _ => 0,
        }
    }

    fn child(self, index: u32) -> Self {
        Self(scramble(self.0.wrapping_add(index.into())))
    }

    fn value(self) -> u64 {
        self.0 >> 48
    }

    fn coroutine(self) -> vgjs::Coro<u64> {
        sum_of_vectors(self).into_future()
    }
}

pub fn rows() -> Vec<Row> {
    let skynet = |leaves| Skynet { first: 0, leaves };
    let peak = Target::new("vgjs, peak MB", |scores| Some(scores.get("vgjs", Metric::Peak)? / 1e6));
    let beside_executors = || Target::usual_among("vgjs", "best async peer without †", fib::is_async_peer);
    vec![
        small("skynet/100k", skynet(100_000)).showing(&[Metric::Peak]).target(fib::against_async_peers()).scaling(),
        large("skynet/100m", skynet(100_000_000), Meter::once)
            .showing(&[Metric::Peak])
            .target(peak.need(12.0))
            .target(Target::usual("vgjs")),
        small("tree/queens-10", Queens::<10>::default())
            .entries([collecting(Queens::<10>::default())])
            .target(beside_executors()),
        large("tree/queens-13", Queens::<13>::default(), Meter::new).entries([collecting(Queens::<13>::default())]),
        small("tree/unbalanced", Unbalanced::ROOT).target(beside_executors()).target(Target::usual("vgjs")).scaling(),
    ]
}

/// With the entries that get through a huge tree in seconds, and in little memory.
fn large(name: &str, root: impl Node, meter: fn(Setup) -> Meter) -> Row {
    let on_vgjs = |name, sum| Entry::new(name, move |setup| Vgjs::run(setup.threads, repeat(meter(setup), root, sum)));
    Row::new(name, "tree", 1)
        .entries([
            on_vgjs("vgjs", Node::coroutine),
            on_vgjs("vgjs:halves", |root| sum_halves(root, 0, root.degree()).into_future()),
            on_fork_join::<Vgjs>("vgjs:join", root, meter),
            on_fork_join::<Rayon>("rayon:join", root, meter),
            Entry::new("rayon:iter", move |setup| {
                let (pool, expected) = (Rayon::pool(setup.threads), root.expected());
                pool.install(|| meter(setup).time(|| assert_eq!(sum_iterated(black_box(root)), expected)))
            }),
            on_fork_join::<Chili>("chili:join", root, meter),
            on_fork_join::<Forte>("forte:join", root, meter),
        ])
        .target(fib::against_blocking_join("vgjs:halves"))
        .target(Target::usual("vgjs:join"))
        .large_if(true)
}

fn small(name: &str, root: impl Node) -> Row {
    large(name, root, Meter::new)
        .entries([
            on_fork_join::<Micropool>("micropool:join", root, Meter::new),
            on_executor::<Tokio>("tokio", root),
            on_executor::<AsyncExecutor>("async-executor", root),
            on_executor::<Bevy>("bevy_tasks", root),
            on_executor::<Forte>("forte", root),
        ])
        .using_lifo_slot()
        .large_if(false)
}

/// What [`sum_of_vectors`] costs on one thread with no runtime at all.
fn collecting(root: impl Node) -> Entry {
    fn sum(node: impl Node) -> u64 {
        match node.degree() {
            0 => node.value(),
            degree => black_box((0..degree).map(|index| sum(node.child(index))).collect::<Vec<_>>()).iter().sum(),
        }
    }
    Entry::new("serial-vectors", move |setup| {
        let expected = root.expected();
        Meter::new(setup).time(|| assert_eq!(sum(black_box(root)), expected))
    })
}

#[vgjs::coro]
async fn sum_of_vectors<N: Node>(node: N) -> u64 {
    match node.degree() {
        0 => node.value(),
        degree => (0..degree).map(|index| node.child(index).coroutine()).collect::<Vec<_>>().await.iter().sum(),
    }
}

#[vgjs::coro]
async fn repeat<N: Node>(mut meter: Meter, root: N, sum: fn(N) -> vgjs::Coro<u64>) -> Sample {
    let expected = root.expected();
    while meter.again() {
        assert_eq!(sum(black_box(root)).await, expected);
    }
    meter.finish()
}

/// [`sum_children`] as a coroutine.
#[vgjs::coro]
async fn sum_halves<N: Node>(mut node: N, mut start: u32, mut end: u32) -> u64 {
    while end - start == 1 {
        node = node.child(start);
        (start, end) = (0, node.degree());
    }
    if end == 0 {
        return node.value();
    }
    let middle = start.midpoint(end);
    let (a, b) = (sum_halves(node, start, middle), sum_halves(node, middle, end)).await;
    a + b
}

fn sum_iterated(node: impl Node) -> u64 {
    match node.degree() {
        0 => node.value(),
        degree => (0..degree).into_par_iter().map(|index| sum_iterated(node.child(index))).sum(),
    }
}

fn sum_joined<R: ForkJoin>(worker: &mut R::Worker<'_>, node: impl Node) -> u64 {
    match node.degree() {
        0 => node.value(),
        degree => sum_children::<R>(worker, &node, 0, degree),
    }
}

/// Halves the children `start..end` until one is left.
fn sum_children<R: ForkJoin>(worker: &mut R::Worker<'_>, node: &impl Node, start: u32, end: u32) -> u64 {
    if end - start == 1 {
        return sum_joined::<R>(worker, node.child(start));
    }
    let middle = start.midpoint(end);
    let (a, b) = R::join(
        worker,
        move |worker| sum_children::<R>(worker, node, start, middle),
        move |worker| sum_children::<R>(worker, node, middle, end),
    );
    a + b
}

fn on_fork_join<R: ForkJoin>(name: &'static str, root: impl Node, meter: fn(Setup) -> Meter) -> Entry {
    Entry::new(name, move |setup| {
        let expected = root.expected();
        R::enter(setup.threads, |worker| {
            meter(setup).time(|| assert_eq!(sum_joined::<R>(worker, black_box(root)), expected))
        })
    })
}

fn sum_task<R: Executor>(node: impl Node) -> R::Task<u64> {
    R::spawn(async move {
        let tasks: Vec<_> = (0..node.degree()).map(|index| sum_task::<R>(node.child(index))).collect();
        let mut sum = if tasks.is_empty() { node.value() } else { 0 };
        for task in tasks {
            sum += task.await;
        }
        sum
    })
}

fn on_executor<R: Executor>(name: &'static str, root: impl Node) -> Entry {
    Entry::new(name, move |setup| {
        R::run_task(setup.threads, async move {
            let (mut meter, expected) = (Meter::new(setup), root.expected());
            while meter.again() {
                assert_eq!(sum_task::<R>(black_box(root)).await, expected);
            }
            meter.finish()
        })
    })
}
