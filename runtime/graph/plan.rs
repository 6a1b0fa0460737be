//! A graph's nodes, and what follows from their edges and options alone.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use crate::Priority;
use crate::options::Options;
use crate::sys::sync::hint::{AtomicU64, Ordering::Relaxed};
use crate::sys::sync::lock_std;

pub(super) struct Node {
    pub(super) name: Cow<'static, str>,
    /// The earlier nodes that must finish first, perhaps with repeats.
    pub(super) after: Vec<u32>,
    pub(super) options: Options,
    /// How long it is expected to take, in nanoseconds, or zero until it has been timed. It orders nothing.
    time: AtomicU64,
    interned_name: OnceLock<&'static str>,
}

impl Node {
    pub(super) fn new(name: Cow<'static, str>, after: Vec<u32>) -> Self {
        Self { name, after, options: Options::default(), time: AtomicU64::new(0), interned_name: OnceLock::new() }
    }

    pub(super) fn time(&self) -> Option<Duration> {
        Some(Duration::from_nanos(self.time.load(Relaxed))).filter(|time| !time.is_zero())
    }

    pub(super) fn set_time(&self, time: Duration) {
        self.time.store(time.as_nanos() as u64, Relaxed);
    }

    pub(super) fn rename(&mut self, name: Cow<'static, str>) {
        (self.name, self.interned_name) = (name, OnceLock::new());
    }

    /// The name of the node's job. A trace may outlive the graph, so a `String` is copied for good: once for each
    /// text, and only while `is_tracing`.
    pub(super) fn job_name(&self, is_tracing: bool) -> Option<&'static str> {
        static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
        let intern = || {
            let mut names = lock_std(&NAMES);
            let name = names.get(&*self.name).copied().unwrap_or_else(|| self.name.to_string().leak());
            names.insert(name);
            name
        };
        match self.name {
            Cow::Borrowed(name) => Some(name),
            Cow::Owned(_) => is_tracing.then(|| *self.interned_name.get_or_init(intern)),
        }
    }

    /// The nodes that it follows, each once and in order.
    pub(super) fn predecessors(&self) -> Vec<u32> {
        let mut after = self.after.clone();
        after.sort_unstable();
        after.dedup();
        after
    }
}

/// What a run needs to know of a node. It is small, so that a run reads few cache lines.
#[derive(Clone, Copy)]
pub(super) struct Traits {
    pub(super) is_routed: bool,
    pub(super) is_bound: bool,
    pub(super) is_bound_to_main: bool,
    /// Worker 0 takes it before others: it is bound, has High priority, or leads to a node that is bound to worker 0.
    pub(super) is_preferred: bool,
}

/// The edges, as a run follows them.
pub(super) struct Plan {
    /// The successors of all nodes, and where those of each begin and end.
    successors: Vec<u32>,
    ranges: Vec<Range<usize>>,
    /// How many nodes each follows.
    pub(super) predecessors: Vec<u32>,
    pub(super) traits: Vec<Traits>,
    pub(super) has_preferred: bool,
    pub(super) bound_to_main: u32,
}

impl Plan {
    pub(super) fn new(nodes: &[Node]) -> Self {
        let mut lists = vec![Vec::new(); nodes.len()];
        let mut predecessors = Vec::with_capacity(nodes.len());
        for (node, index) in nodes.iter().zip(0..) {
            let after = node.predecessors();
            after.iter().for_each(|&earlier| lists[earlier as usize].push(index));
            predecessors.push(after.len() as u32);
        }

        let is_bound_to_main = |index: usize| nodes[index].options.thread == Some(0);
        let mut leads_to_main = vec![false; nodes.len()];
        // Each node's successors come after it, so they have all been seen by the time it is.
        for index in (0..nodes.len()).rev() {
            leads_to_main[index] =
                is_bound_to_main(index) || lists[index].iter().any(|&next| leads_to_main[next as usize]);
        }
        let traits = nodes.iter().enumerate().map(|(index, Node { options, .. })| Traits {
            is_routed: options.affect_routing(),
            is_bound: options.thread.is_some(),
            is_bound_to_main: is_bound_to_main(index),
            is_preferred: leads_to_main[index] || options.thread.is_some() || options.priority == Some(Priority::High),
        });
        let traits: Vec<_> = traits.collect();

        let ranges = lists.iter().scan(0, |end, list| Some(std::mem::replace(end, *end + list.len())..*end));
        Self {
            successors: lists.concat(),
            ranges: ranges.collect(),
            predecessors,
            has_preferred: traits.iter().any(|it| it.is_preferred),
            traits,
            bound_to_main: (0..nodes.len()).filter(|&index| is_bound_to_main(index)).count() as u32,
        }
    }

    #[inline]
    pub(super) fn successors(&self, node: usize) -> impl Iterator<Item = usize> {
        self.successors[self.ranges[node].clone()].iter().map(|&next| next as usize)
    }
}
