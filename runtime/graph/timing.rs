//! Timing the nodes, and ranking them by the longest path ahead of each.

use std::time::Duration;

use super::plan::{Node, Plan};
use crate::pool::tuning::{HANDOVER, SLICE};
use crate::sys::clock::Instant;
use crate::sys::sync::hint::{AtomicU32, Ordering::Relaxed};

/// What a node is taken to need until it has been timed: enough to be worth sharing, and to keep off a waiting worker 0.
const UNTIMED: Duration = SLICE.saturating_mul(2);
/// What each node adds to a run that workers share: the cache lines of the ready nodes change hands.
const SHARING_COST: Duration = Duration::from_nanos(200);
/// What it costs to time a node and rank it again.
const LEARNING_COST: Duration = Duration::from_nanos(150);
/// Runs are timed so rarely that this takes one part in so many of their time, but at least once in `LONGEST_INTERVAL`.
const LEARNING_SHARE: u128 = 100;
const LONGEST_INTERVAL: u128 = 64;
/// A node's time is the median of so many samples, so one hitch changes nothing, and a lasting change shows at the second.
const SAMPLES: usize = 3;

/// Where a node's time goes, if this run is timed.
#[derive(Clone, Copy)]
pub(super) struct Timer<'a>(Option<&'a AtomicU32>);

impl<'a> Timer<'a> {
    #[inline]
    pub(super) fn start(self) -> Option<Lap<'a>> {
        self.0.map(|sample| Lap(sample, Instant::now()))
    }
}

/// Measures the time until it is dropped.
pub(super) struct Lap<'a>(&'a AtomicU32, Instant);

impl Drop for Lap<'_> {
    fn drop(&mut self) {
        // Relaxed: it is read after the run has joined.
        self.0.store(u32::try_from(self.1.elapsed().as_nanos()).unwrap_or(u32::MAX).max(1), Relaxed);
    }
}

/// The nodes' recent times, in nanoseconds.
pub(super) struct Samples {
    latest: Vec<AtomicU32>,
    recent: Vec<[u32; SAMPLES]>,
    timed_runs: usize,
    /// The runs until the next one that is timed.
    countdown: u32,
}

impl Samples {
    pub(super) fn new(nodes: usize) -> Self {
        let latest = (0..nodes).map(|_| AtomicU32::new(0)).collect();
        Self { latest, recent: vec![[0; SAMPLES]; nodes], timed_runs: 0, countdown: 0 }
    }

    #[inline]
    pub(super) fn timer(&self, node: usize) -> Timer<'_> {
        Timer((self.countdown == 0).then(|| &self.latest[node]))
    }

    /// Ends a run in which every node has finished, and which should take `expected`. True if the nodes have new times.
    /// The next run is timed if this one `was_surprising`.
    pub(super) fn learn(&mut self, nodes: &[Node], expected: Duration, was_surprising: bool) -> bool {
        if self.countdown != 0 {
            self.countdown = if was_surprising { 0 } else { self.countdown - 1 };
            return false;
        }
        let (slot, count) = (self.timed_runs % SAMPLES, SAMPLES.min(self.timed_runs + 1));
        for ((node, recent), latest) in nodes.iter().zip(&mut self.recent).zip(&self.latest) {
            recent[slot] = latest.load(Relaxed);
            let mut sorted = *recent;
            sorted[..count].sort_unstable();
            // Of two it is the lower, since a first run meets cold caches.
            node.set_time(Duration::from_nanos(sorted[(count - 1) / 2].into()));
        }
        self.timed_runs += 1;
        if self.timed_runs >= SAMPLES && !was_surprising {
            let cost = LEARNING_COST.as_nanos() * (nodes.len() as u128 + 1);
            self.countdown = (cost * LEARNING_SHARE / expected.as_nanos().max(1)).min(LONGEST_INTERVAL - 1) as u32;
        }
        true
    }
}

/// A node's place in the graph, in time.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    pub(super) time: Duration,
    /// The longest path from its start to the end of the run.
    pub(super) path: Duration,
    /// The shortest path from its start to that of a later node that is bound to worker 0.
    pub(super) until_main: Option<Duration>,
}

/// A node, as one number by which the better sorts first: by priority, then bound ones, which only need sending off,
/// then by path, and then in the order added.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place(u128);

impl Place {
    fn new(index: usize, node: &Node, path: Duration) -> Self {
        let class = 2 * node.options.priority.unwrap_or_default() as u128 + u128::from(node.options.thread.is_some());
        Self(!(class << 64 | u128::from(path.as_nanos() as u64)) << 32 | index as u128)
    }

    #[inline]
    pub(super) fn node(self) -> usize {
        self.0 as u32 as usize
    }
}

/// The order in which ready nodes start.
pub(super) struct Ranking {
    pub(super) spans: Vec<Span>,
    /// A node's *rank* is its index in this.
    pub(super) order: Vec<Place>,
    /// The sum of the nodes' times, and the longest path.
    pub(super) total: Duration,
    pub(super) critical: Duration,
}

impl Ranking {
    pub(super) fn new(nodes: &[Node], plan: &Plan) -> Self {
        let mut ranking = Self {
            spans: vec![Span::default(); nodes.len()],
            order: vec![Place::default(); nodes.len()],
            total: Duration::ZERO,
            critical: Duration::ZERO,
        };
        ranking.update(nodes, plan);
        ranking
    }

    /// Ranks the nodes by their present times, without allocating.
    pub(super) fn update(&mut self, nodes: &[Node], plan: &Plan) {
        let spans = &mut self.spans;
        for (index, node) in nodes.iter().enumerate().rev() {
            let time = node.time().unwrap_or(UNTIMED);
            // The order of nodes that short is not worth the noise: they start as added, which suits the caches.
            let own = if time < SHARING_COST { Duration::ZERO } else { time };
            let path = own + plan.successors(index).map(|next| spans[next].path).max().unwrap_or_default();
            let to_main = |next: usize| match plan.traits[next].is_bound_to_main {
                true => Some(Duration::ZERO),
                false => spans[next].until_main,
            };
            let rest = plan.traits[index].is_preferred.then(|| plan.successors(index).filter_map(to_main).min());
            spans[index] = Span { time, path, until_main: rest.flatten().map(|rest| time + rest) };
            self.order[index] = Place::new(index, node, path);
        }
        self.total = spans.iter().map(|span| span.time).sum();
        self.critical = spans.iter().map(|span| span.path).max().unwrap_or_default();
        self.order.sort_unstable();
    }

    /// The least time in which so many workers can finish a run.
    pub(super) fn ideal(&self, workers: u32) -> Duration {
        self.critical.max(self.total / workers)
    }

    /// Whether a run ends sooner if workers share it.
    pub(super) fn is_worth_sharing(&self, ideal: Duration) -> bool {
        ideal + HANDOVER + SHARING_COST * self.spans.len() as u32 <= self.total
    }
}
