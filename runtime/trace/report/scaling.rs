//! A frame's work and span, and the time that it would take on more cores.
//!
//! That is found by scheduling its graph anew: a free core takes the ready strand with the longest way ahead of it, and
//! one that has gone to sleep is woken first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::Frame;
use super::path::{Step, step_of};
use crate::trace::event::Track;
use crate::trace::graph::{Kind, NONE, NodeId};

pub(super) const CORES: [usize; 3] = [4, 8, 16];

/// After how many nanoseconds without work a core sleeps, as the pool's workers do.
const SPIN: u64 = 40_000;
/// About how long a sleeping core takes to wake, and how many one wakes at a time.
const WAKE: u64 = 25_000;
const WAKE_FANOUT: usize = 3;

pub(super) struct Scaling {
    /// The time of all the strands that the frame needs.
    pub work: u64,
    /// The time of the longest chain of them.
    pub span: u64,
    /// The steps of that chain, the longest first.
    pub serial: Vec<(Step, u64)>,
    /// The frame's time on each number of [`CORES`].
    pub expected: [u64; CORES.len()],
}

impl Scaling {
    /// A graph of more than `most_nodes` is not scheduled. With so many strands, the greater of its span and a core's
    /// share of its work is near enough.
    pub(super) fn of(frame: &Frame<'_>, most_nodes: usize) -> Self {
        let work = frame.needed().filter(|&id| !frame.is_delay(id)).map(|id| cost(frame, id)).sum::<u64>();
        // Narrow, since there may be millions. It only chooses the chain.
        let mut depth = vec![0.0_f32; frame.graph.len()];
        for id in frame.needed() {
            depth[id as usize] =
                frame.needs(id).map(|it| depth[it as usize]).fold(0.0, f32::max) + cost(frame, id) as f32;
        }
        let deepest = |&id: &NodeId| frame.needs(id).max_by(|&a, &b| depth[a as usize].total_cmp(&depth[b as usize]));
        let mut serial = BTreeMap::<_, u64>::new();
        for id in std::iter::successors(Some(frame.last), deepest) {
            *serial.entry(step_of(frame, id)).or_default() += cost(frame, id);
        }
        let (span, mut serial) = (serial.values().sum::<u64>(), Vec::from_iter(serial));
        serial.sort_by_key(|&(_, time)| Reverse(time));

        drop(depth);
        let plan = (frame.graph.len() <= most_nodes).then(|| Plan::of(frame));
        let expected =
            CORES.map(|cores| plan.as_ref().map_or(span.max(work / cores as u64), |it| Schedule::run(it, cores)));
        Self { work, span, serial, expected }
    }

    /// Each figure's median, and the chain of the frame that has the median span.
    pub(super) fn median(mut all: Vec<Self>) -> Option<Self> {
        let work = super::median(all.iter().map(|it| it.work));
        let expected = std::array::from_fn(|at| super::median(all.iter().map(|it| it.expected[at])));
        all.sort_by_key(|it| it.span);
        let middle = all.len().checked_sub(1)? / 2;
        Some(Self { work, expected, ..all.swap_remove(middle) })
    }
}

fn cost(frame: &Frame<'_>, id: NodeId) -> u64 {
    let is_strand = matches!(frame.graph.role(id).kind, Kind::Job | Kind::Outside);
    if is_strand || frame.is_delay(id) { frame.graph[id].len.into() } else { 0 }
}

/// A frame's graph with its edges turned forwards. The lists are by node.
struct Plan<'a> {
    frame: &'a Frame<'a>,
    /// Each node's latest edge, as an index into `edges`.
    first_edge: Vec<u32>,
    /// Where each edge leads, and the next from the same node.
    edges: Vec<(NodeId, u32)>,
    /// The time of the longest chain from the node's start to the frame's end.
    ahead: Vec<u64>,
}

impl<'a> Plan<'a> {
    fn of(frame: &'a Frame<'a>) -> Self {
        let count = frame.graph.len();
        let mut plan = Self { frame, first_edge: vec![NONE; count], edges: Vec::new(), ahead: vec![0; count] };
        for id in frame.needed().rev() {
            plan.ahead[id as usize] += cost(frame, id);
            for cause in frame.needs(id).map(|cause| cause as usize) {
                plan.ahead[cause] = plan.ahead[cause].max(plan.ahead[id as usize]);
                plan.edges.push((id, plan.first_edge[cause]));
                plan.first_edge[cause] = plan.edges.len() as u32 - 1;
            }
        }
        plan
    }

    fn following(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let first = self.edges.get(self.first_edge[id as usize] as usize);
        std::iter::successors(first, |&&(_, next)| self.edges.get(next as usize)).map(|&(to, _)| to)
    }

    /// The one worker that may run the node, if it is bound.
    fn bound_to(&self, id: NodeId) -> Option<Track> {
        Some(self.frame.graph.role(id)).filter(|role| role.is_bound).map(|role| role.track)
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    /// A node that needs no core ends.
    Passed(NodeId),
    Ran(NodeId),
    Woken,
}

/// Nodes, by the time that is ahead of them.
type Ready = BinaryHeap<(u64, NodeId)>;

struct Schedule<'a> {
    plan: &'a Plan<'a>,
    now: u64,
    due: BinaryHeap<Reverse<(u64, Due)>>,
    ready: Ready,
    /// For each worker, whether it is running bound work, and the bound work that waits for that.
    bound: BTreeMap<Track, (bool, Ready)>,
    /// Since when each core without work has been so, the latest last.
    spinning: Vec<u64>,
    asleep: usize,
    waking: usize,
    running: usize,
}

impl<'a> Schedule<'a> {
    /// The time at which the frame ends.
    fn run(plan: &'a Plan<'a>, cores: usize) -> u64 {
        let (frame, due, ready, bound) = (plan.frame, BinaryHeap::new(), BinaryHeap::new(), BTreeMap::new());
        let mut it =
            Self { plan, now: 0, due, ready, bound, spinning: vec![0], asleep: cores - 1, waking: 0, running: 0 };
        let mut missing: Vec<u8> = frame.graph.ids().map(|id| frame.needs(id).count() as u8).collect();
        frame.needed().filter(|&id| missing[id as usize] == 0).for_each(|id| it.make_ready(id));
        loop {
            if it.due.peek().is_none_or(|next| next.0.0 > it.now) {
                it.hand_out();
            }
            let Some(Reverse((now, due))) = it.due.pop() else { return it.now };
            it.now = now;
            if let Due::Ran(id) = due {
                it.running -= 1;
                if let Some((is_busy, waiting)) = plan.bound_to(id).and_then(|worker| it.bound.get_mut(&worker)) {
                    *is_busy = false;
                    it.ready.extend(waiting.pop());
                }
            }
            it.waking -= usize::from(due == Due::Woken);
            it.spinning.extend((!matches!(due, Due::Passed(_))).then_some(now));
            let (Due::Passed(ended) | Due::Ran(ended)) = due else { continue };
            if ended == frame.last {
                return now;
            }
            for next in plan.following(ended) {
                missing[next as usize] -= 1;
                if missing[next as usize] == 0 {
                    it.make_ready(next);
                }
            }
        }
    }

    fn make_ready(&mut self, id: NodeId) {
        match cost(self.plan.frame, id) {
            time if time == 0 || self.plan.frame.is_delay(id) => {
                self.due.push(Reverse((self.now + time, Due::Passed(id))))
            }
            _ => self.ready.push((self.plan.ahead[id as usize], id)),
        }
    }

    /// Gives what is ready to the cores that are awake, and wakes others for the rest.
    fn hand_out(&mut self) {
        self.asleep += self.spinning.drain(..self.spinning.partition_point(|&since| since + SPIN < self.now)).count();
        while !self.spinning.is_empty()
            && let Some((ahead, id)) = self.ready.pop()
        {
            if let Some(worker) = self.plan.bound_to(id) {
                let (is_busy, waiting) = self.bound.entry(worker).or_default();
                if std::mem::replace(is_busy, true) {
                    waiting.push((ahead, id));
                    continue;
                }
            }
            self.spinning.pop();
            self.running += 1;
            self.due.push(Reverse((self.now + cost(self.plan.frame, id), Due::Ran(id))));
        }
        let wanted =
            self.ready.len().min(WAKE_FANOUT * self.running.max(1)).saturating_sub(self.waking).min(self.asleep);
        (self.asleep, self.waking) = (self.asleep - wanted, self.waking + wanted);
        self.due.extend((0..wanted).map(|_| Reverse((self.now + WAKE, Due::Woken))));
    }
}
