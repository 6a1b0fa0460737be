//! A frame's critical path: from its end back to its start, always through what ended last.
//!
//! Where a job on the path was ready and did not run, the path goes through whatever its worker ran meanwhile. So the
//! steps add up to the frame's time.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Frame;
use crate::trace::event::Track;
use crate::trace::graph::{Kind, NONE, NodeId};

/// A ready job that starts sooner than this, in nanoseconds, has not waited for another.
const LEAST_GAP: u64 = 1000;

/// What took some of a frame's time. The numbers are names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step {
    /// One of the frame's jobs, or a zone.
    Job(u32),
    /// Background work, whether or not the frame needed it.
    Background(u32),
    /// Other work that the frame did not need.
    Unrelated(u32),
    /// A thread's code outside all jobs.
    Outside(u32),
    Wait {
        job: u32,
        by: Option<u32>,
    },
    /// A job was ready, and its worker ran nothing.
    Idle,
}

/// A step's part of the critical path.
#[derive(Clone, Copy, Default)]
pub(super) struct OnPath {
    pub time: u64,
    /// The part of that during which it held the worker of a job that was ready.
    pub in_the_way: u64,
    /// The start of its longest stretch, by which the steps are put in order.
    pub when: u64,
    longest: u64,
}

/// What a job did during the frame, on all workers.
#[derive(Clone, Copy, Default)]
pub(super) struct Total {
    pub time: u64,
    pub runs: u64,
    /// Its longest strand.
    pub longest: u64,
}

/// Where one frame's time went.
#[derive(Default)]
pub(super) struct Account {
    pub time: u64,
    pub path: BTreeMap<Step, OnPath>,
    pub totals: BTreeMap<Step, Total>,
}

impl Account {
    pub(super) fn of(frame: &Frame<'_>) -> Self {
        let graph = frame.graph;
        let mut account = Self { time: graph[frame.last].end - graph.start, ..Self::default() };
        let gaps = account.walk_back(frame);
        for id in graph.ids().filter(|&id| graph.role(id).kind == Kind::Job) {
            let (node, step) = (graph[id], step_of(frame, id));
            let total = account.totals.entry(step).or_default();
            total.time += u64::from(node.len);
            total.runs += u64::from(graph.role(id).why.is_some());
            total.longest = total.longest.max(node.len.into());

            let gaps = gaps.get(&graph.role(id).track).map_or(&[][..], Vec::as_slice);
            let not_later = &gaps[gaps.partition_point(|gap| gap.start >= node.end)..];
            for gap in not_later.iter().take_while(|gap| gap.end > node.start()) {
                let span = gap.start.max(node.start())..gap.end.min(node.end);
                account.add(step, span.clone()).in_the_way += span.end - span.start;
            }
        }
        let idle = account.time.saturating_sub(account.path.values().map(|it| it.time).sum());
        account.path.insert(Step::Idle, OnPath { time: idle, when: u64::MAX, ..OnPath::default() });
        account
    }

    /// Adds the path's own nodes. Returns the times for which they were ready and had not begun: by track, latest first.
    fn walk_back(&mut self, frame: &Frame<'_>) -> BTreeMap<Track, Vec<Range<u64>>> {
        let (graph, mut gaps) = (frame.graph, BTreeMap::<_, Vec<_>>::new());
        let (mut next, mut until) = (Some(frame.last), graph[frame.last].end);
        while let Some(id) = next {
            let (node, is_wait) = (graph[id], graph.role(id).kind == Kind::Wait);
            let start = node.start().min(until);
            self.add(step_of(frame, id), start..node.end.min(until));
            // A wait is a step of its own, whatever the job that ended it did meanwhile.
            next = graph.behind_links(if is_wait { node.after[0] } else { graph.last_cause(id).unwrap_or(NONE) });
            until = next.map_or(graph.start, |next| graph[next].end).min(start);
            if start - until >= LEAST_GAP {
                gaps.entry(graph.role(id).track).or_default().push(until..start);
            }
        }
        gaps
    }

    fn add(&mut self, step: Step, Range { start, end }: Range<u64>) -> &mut OnPath {
        let entry = self.path.entry(step).or_default();
        entry.time += end - start;
        if end - start >= entry.longest {
            (entry.longest, entry.when) = (end - start, start);
        }
        entry
    }
}

pub(super) fn step_of(frame: &Frame<'_>, id: NodeId) -> Step {
    let (graph, role) = (frame.graph, frame.graph.role(id));
    match role.kind {
        Kind::Job if role.is_background => Step::Background(role.name),
        Kind::Job if frame.is_needed[id as usize] => Step::Job(role.name),
        Kind::Job => Step::Unrelated(role.name),
        Kind::Outside => Step::Outside(role.name),
        Kind::Wait => {
            Step::Wait { job: role.name, by: graph.behind_links(graph[id].after[1]).map(|by| graph.role(by).name) }
        }
        Kind::Link | Kind::Edges => Step::Idle,
    }
}
