//! What the rows run. Each is the first thread of a simulation, and is worker 0, as under `#[vgjs::main]`.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use vgjs::sim::{self, Profile};
use vgjs::{Graph, Runtime, ScopedCoro};

/// The work in a tree, for each core.
const TREE_WORK: Duration = Duration::from_millis(50);
/// The work in a leaf of one. It stands for a subtree of about a thousand calls, which would take long to simulate.
const LEAF: Duration = Duration::from_micros(5);

pub fn percent(ideal: Duration, time: Duration) -> f64 {
    100.0 * ideal.div_duration_f64(time)
}

fn runtime(cores: usize) -> Runtime {
    Runtime::builder().num_threads(cores).use_current_thread().build().expect("virtual threads can start")
}

pub fn median<T: Ord + Copy>(mut values: Vec<T>) -> T {
    values.sort();
    values[values.len() / 2]
}

/// The median time of `laps` runs of a job, each after a sleep of `gap`, and their profile. As many again, but at most
/// two, warm up. The workers begin asleep.
fn time<'a>(cores: usize, laps: usize, gap: Duration, job: &'a dyn Fn() -> ScopedCoro<'a, ()>) -> (Duration, Profile) {
    #[vgjs::coro(local)]
    async fn root<'a>(laps: usize, gap: Duration, job: &'a dyn Fn() -> ScopedCoro<'a, ()>) -> (Duration, Profile) {
        sim::sleep(Duration::from_millis(1));
        let mut times = Vec::new();
        for laps in [(laps - 1).min(2), laps] {
            times.clear();
            sim::take_profile();
            for _ in 0..laps {
                if !gap.is_zero() {
                    sim::sleep(gap);
                }
                let start = sim::now();
                job().await;
                times.push(sim::now() - start);
            }
        }
        (median(times), sim::take_profile())
    }
    runtime(cores).block_on(root(laps, gap, job))
}

/// The efficiency of one run of a tree that has `leaves` leaves, each of which counts one.
fn tree(cores: usize, leaves: u64, tree: impl Fn() -> vgjs::Coro<u64>) -> (f64, Profile) {
    #[vgjs::coro(scoped)]
    async fn checked(tree: vgjs::Coro<u64>, leaves: u64) {
        assert_eq!(tree.await, leaves);
    }
    let (time, profile) = time(cores, 1, Duration::ZERO, &|| checked(tree(), leaves));
    (percent(LEAF * leaves as u32 / cores as u32, time), profile)
}

fn leaves_wanted(cores: usize) -> u64 {
    cores as u64 * (TREE_WORK.as_nanos() / LEAF.as_nanos()) as u64
}

/// The Fibonacci tree whose number of leaves is nearest to what is wanted.
pub fn fib(cores: usize) -> (f64, Profile) {
    #[vgjs::coro]
    async fn fib(n: u32) -> u64 {
        if n < 2 {
            sim::work(LEAF);
            return 1;
        }
        let (a, b) = (fib(n - 1), fib(n - 2)).await;
        a + b
    }
    let sizes = std::iter::successors(Some((1_u64, 1)), |&(a, b)| Some((b, a + b))).map(|(leaves, _)| leaves);
    let (n, leaves) = (0..40).zip(sizes).min_by_key(|it| it.1.abs_diff(leaves_wanted(cores))).expect("there are 40");
    tree(cores, leaves, || fib(n))
}

/// Ten children to a node. The last level has fewer where the leaves are not a power of ten.
pub fn skynet(cores: usize) -> (f64, Profile) {
    #[vgjs::coro]
    async fn skynet(leaves: u64) -> u64 {
        match leaves {
            1 => {
                sim::work(LEAF);
                1
            }
            ..10 => vgjs::join_all((0..leaves).map(|_| skynet(1))).await.into_iter().sum(),
            _ => std::array::from_fn::<_, 10, _>(|child| skynet((leaves + child as u64) / 10)).await.into_iter().sum(),
        }
    }
    tree(cores, leaves_wanted(cores), || skynet(leaves_wanted(cores)))
}

/// How a batch of jobs is started.
#[derive(Clone, Copy)]
pub enum Way {
    Vector,
    Loop,
    Schedule,
}

impl Way {
    pub const ALL: [(&str, Self); 3] = [("vector", Self::Vector), ("loop", Self::Loop), ("schedule", Self::Schedule)];
}

/// Phases of equal jobs.
#[derive(Clone, Copy)]
pub struct Frame {
    pub way: Way,
    pub phases: usize,
    pub jobs: usize,
    pub job: Duration,
    /// Work before each phase.
    pub serial: Duration,
    /// Sleep before each frame, off the clock.
    pub gap: Duration,
}

impl Frame {
    pub fn time(self, cores: usize, laps: usize) -> (Duration, Profile) {
        let cost = self.job;
        time(cores, laps, self.gap, &|| self.run(move || sim::work(cost)))
    }

    #[vgjs::coro(scoped)]
    async fn run<F>(self, job: F)
    where
        F: Fn() + Clone + Send + Sync + 'static,
    {
        for _ in 0..self.phases {
            sim::work(self.serial);
            let jobs = std::iter::repeat_n(job.clone(), self.jobs);
            match self.way {
                Way::Vector => _ = jobs.collect::<Vec<_>>().await,
                Way::Loop => vgjs::par_for_each(0..self.jobs, |_| job()).await,
                Way::Schedule => (move || jobs.for_each(vgjs::schedule)).await,
            }
        }
    }
}

/// Microseconds from starting one long job a worker, all of whom sleep deeply, until the last job has started.
pub fn wake(cores: usize, way: Way) -> (f64, Profile) {
    const LONG: Duration = Duration::from_millis(10);
    let frame = Frame { way, phases: 1, jobs: cores, job: LONG, serial: Duration::ZERO, gap: LONG };
    let (runtime, last_start) = (runtime(cores), Arc::new(Mutex::new(Duration::ZERO)));
    let lap = |_| {
        sim::sleep(frame.gap);
        let (start, latest) = (sim::now(), last_start.clone());
        runtime.block_on(frame.run(move || {
            latest.lock().map(|mut latest| *latest = sim::now().max(*latest)).expect("no job panics");
            sim::work(frame.job);
        }));
        *last_start.lock().expect("no job panics") - start
    };
    (median((0..5).map(lap).collect()).as_secs_f64() * 1e6, sim::take_profile())
}

/// A node's cost, and the earlier nodes that it comes after.
type Node = (Duration, Vec<usize>);

/// 500 nodes of 5 to 200 µs, evenly spread. Each but the first 50 comes after one to three of the 100 before it.
fn random_nodes() -> Vec<Node> {
    let mut state = 1_u64;
    let mut below = |end: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % end
    };
    let node = |index: usize| {
        let edges = if index < 50 { 0 } else { 1 + below(3) };
        let mut after: Vec<_> = (0..edges).map(|_| index - 1 - below(index.min(100))).collect();
        after.sort_unstable();
        after.dedup();
        (Duration::from_micros(5 + below(196) as u64), after)
    };
    (0..500).map(node).collect()
}

/// The time of a schedule with no overhead, in which a free core takes the node that has been ready the longest.
fn greedy_time(nodes: &[Node], cores: usize) -> Duration {
    let mut missing: Vec<_> = nodes.iter().map(|(_, after)| after.len()).collect();
    let mut ready: VecDeque<_> = (0..nodes.len()).filter(|&node| missing[node] == 0).collect();
    let (mut running, mut now) = (BinaryHeap::new(), Duration::ZERO);
    loop {
        let starting = ready.len().min(cores - running.len());
        running.extend(ready.drain(..starting).map(|node| Reverse((now + nodes[node].0, node))));
        let Some(Reverse((end, ended))) = running.pop() else { return now };
        now = end;
        for node in (0..nodes.len()).filter(|&node| nodes[node].1.contains(&ended)) {
            missing[node] -= 1;
            ready.extend((missing[node] == 0).then_some(node));
        }
    }
}

pub fn graph(cores: usize) -> (f64, Profile) {
    let (nodes, mut graph, mut ids) = (random_nodes(), Graph::new(), Vec::new());
    for &(cost, ref after) in &nodes {
        let after: Vec<_> = after.iter().map(|&node| ids[node]).collect();
        ids.push(graph.add("node", &after, move |()| sim::work(cost)));
    }
    let (time, profile) = time(cores, 5, Duration::ZERO, &|| graph.run(&()));
    (percent(greedy_time(&nodes, cores), time), profile)
}
