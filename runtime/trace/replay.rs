//! Goes through the events of all threads in the order of time, builds their [`Graph`], and adds up who had the time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::iter::Peekable;
use std::ops::Range;

use super::event::{Event, Family, Point, Run, Track, Why};
use super::graph::{Graph, Kind, NONE, NodeId, QuickMap, Role};
use super::timeline::Timeline;

/// A thread's outermost code, or a slice that is open.
#[derive(Clone, Copy)]
struct Open {
    /// That of its next strand.
    role: Role,
    since: u64,
    after: [NodeId; 2],
    /// It awaits children, blocks or sleeps, so the time is not its own.
    is_waiting: bool,
    is_zone: bool,
    /// The cause of its run.
    cause: Point,
}

struct Thread<'a> {
    events: Peekable<Box<dyn Iterator<Item = (u64, Event)> + 'a>>,
    /// The innermost.
    top: Open,
    /// What is around that, outermost first.
    outer: Vec<Open>,
    /// The nodes that end at those of its events that a [`Point`] can name, in order.
    points: Vec<NodeId>,
    /// If its last event closed a family, that event's node.
    closed: Option<NodeId>,
}

/// Nanoseconds of a job's own code, and how many runs they were in.
#[derive(Clone, Copy, Default)]
pub(super) struct OwnTime {
    pub time: u64,
    pub runs: u64,
}

pub(super) struct Replay<'a> {
    pub graph: Graph,
    /// For each of the recording's names, its index in the graph's texts.
    pub text_of: Vec<u32>,
    /// By text.
    pub own: Vec<OwnTime>,
    /// The time of each track's strands, of jobs and outside them.
    pub busy: QuickMap<(Track, Kind), u64>,
    /// The time that those two add up.
    counted: Range<u64>,
    is_building: bool,
    threads: Vec<Thread<'a>>,
    /// Their indices, by [`Point::thread`].
    indices: QuickMap<u32, usize>,
    /// The time of each thread's next event.
    next: BinaryHeap<Reverse<(u64, usize)>>,
    /// For each family, a node that follows all its members that have ended.
    families: QuickMap<Family, NodeId>,
}

impl<'a> Replay<'a> {
    /// It builds no graph until it is told to.
    pub(super) fn new(timeline: &'a Timeline, counted: Range<u64>) -> Self {
        let (mut graph, mut numbers) = (Graph::default(), HashMap::new());
        let mut text = |text: String| {
            *numbers.entry(text).or_insert_with_key(|text| {
                graph.texts.push(text.clone());
                graph.texts.len() as u32 - 1
            })
        };
        let text_of = timeline.names.iter().map(|name| text(name.to_string())).collect();
        let (mut threads, mut indices, mut next) = (Vec::new(), QuickMap::default(), BinaryHeap::new());
        for log in timeline.logs() {
            let name = text(format!("thread {}", log.name));
            let role = Role { kind: Kind::Outside, name, track: log.track, ..Role::default() };
            let top = Open { role, since: 0, after: [NONE; 2], is_waiting: true, is_zone: false, cause: Point(0) };
            indices.insert(Point::short(log.track), threads.len());
            let mut events = (Box::new(log.events()) as Box<dyn Iterator<Item = _>>).peekable();
            next.extend(events.peek().map(|&(time, _)| Reverse((time, threads.len()))));
            threads.push(Thread { events, top, outer: Vec::new(), points: Vec::new(), closed: None });
        }
        let (own, busy, families) =
            (vec![OwnTime::default(); graph.texts.len()], QuickMap::default(), QuickMap::default());
        Self { graph, text_of, own, busy, counted, is_building: false, threads, indices, next, families }
    }

    /// Goes on to `start`, and then builds the graph from there to `end` in place of the last.
    /// Returns the node of the event that thread `last` recorded at `end`, if it did.
    pub(super) fn build(&mut self, Range { start, end }: Range<u64>, last: Track) -> NodeId {
        self.advance(start);
        for thread in &mut self.threads {
            thread.outer.iter_mut().chain([&mut thread.top]).for_each(|open| open.after = [NONE; 2]);
            thread.closed = None;
        }
        self.graph.restart(start);
        self.is_building = true;
        self.advance(end);
        let last = self.node_at(Point::new(last, end), end);
        self.end_strands(end);
        self.threads.iter_mut().for_each(|thread| thread.points = Vec::new());
        (self.families, self.is_building) = (QuickMap::default(), false);
        last
    }

    /// Goes on to the end of the time that is counted.
    pub(super) fn finish(&mut self) {
        self.advance(self.counted.end);
        self.end_strands(self.counted.end);
    }

    fn advance(&mut self, until: u64) {
        while let Some(&Reverse((time, index))) = self.next.peek()
            && time <= until
        {
            self.next.pop();
            // A thread keeps its turn until another's next event is earlier.
            let limit = self.next.peek().map_or(until, |other| other.0.0.min(until));
            while let Some((time, event)) = self.threads[index].events.next_if(|&(time, _)| time <= limit) {
                self.apply(index, time, event);
            }
            self.next.extend(self.threads[index].events.peek().map(|&(time, _)| Reverse((time, index))));
        }
    }

    fn end_strands(&mut self, time: u64) {
        for index in 0..self.threads.len() {
            if self.threads[index].top.since < time {
                self.end_strand(index, time);
            }
        }
    }

    fn apply(&mut self, index: usize, time: u64, event: Event) {
        let closed = self.threads[index].closed.take();
        match event {
            Event::Run(run) => self.begin_run(index, time, run),
            Event::Zone { track, name } => {
                self.end_strand(index, time);
                let (top, name) = (self.threads[index].top, self.text(name));
                self.count_run(name, time);
                let role = Role { kind: Kind::Job, name, track, ..top.role };
                self.threads[index].open(Open { role, since: time, is_waiting: false, is_zone: true, ..top });
            }
            Event::Sleep { track } => {
                self.end_strand(index, time);
                let thread = &mut self.threads[index];
                // A worker that sleeps outside all slices is in its loop, and no longer in a job from before the recording.
                thread.top.is_waiting |= thread.outer.is_empty();
                let role = Role { track, ..Role::default() };
                thread.open(Open { role, after: [NONE; 2], is_waiting: true, is_zone: false, ..thread.top });
            }
            Event::End(family) => self.end_slice(index, time, family),
            Event::EndOfChild => self.end_slice(index, time, self.threads[index].top.cause.into()),
            Event::Mark { .. } | Event::Fork => {
                self.split(index, time);
                self.threads[index].top.is_waiting = matches!(event, Event::Fork);
            }
            Event::Signal => match closed.filter(|_| self.threads[index].top.is_waiting) {
                // A job has finished, and wakes whoever has its handle.
                Some(closed) => _ = self.link_at(index, Kind::Link, time, [closed, NONE]),
                None => _ = self.split(index, time),
            },
            Event::Join(family) => {
                self.end_strand(index, time);
                let awaited = self.families.remove(&family).unwrap_or_else(|| self.node_at(Point(family.0), time));
                let top = &mut self.threads[index].top;
                (top.after[1], top.since, top.is_waiting) = (awaited, time, false);
            }
            Event::Close { from, into } => {
                let members = self.families.remove(&from).unwrap_or(NONE);
                let node = self.link_at(index, Kind::Link, time, [members, NONE]);
                self.count_in(into, node, time);
                self.threads[index].closed = Some(node);
            }
            Event::Merge(first, second) => {
                self.link_at(index, Kind::Edges, time, [first, second].map(|point| self.node_at(point, time)));
            }
            Event::Counter { .. } => {}
        }
    }

    fn begin_run(&mut self, index: usize, time: u64, run: Run) {
        let Run { track, why, is_background, is_bound, cause, previous, .. } = run;
        let (caller, name) = (self.end_strand(index, time), self.text(run.name));
        let role = Role { kind: Kind::Job, name, track, why: Some(why), is_background, is_bound };
        let mut after = [self.node_at(previous, time), self.node_at(cause, time)];
        match why {
            // A generator runs in place of a call.
            _ if !cause.is_some() && why != Why::Woken => after[1] = caller.unwrap_or(NONE),
            Why::Joined => after[1] = self.families.get(&cause.into()).copied().unwrap_or(NONE),
            Why::Woken if self.is_building && (after[1] == NONE || !self.graph.is_link(after[1])) => {
                let [start, end] = [(previous, 0), (cause, time)]
                    .map(|(point, unknown)| if point.is_some() { point.time(time).min(time) } else { unknown });
                if end > self.graph.start {
                    after = [self.graph.add(Role { kind: Kind::Wait, why: None, ..role }, start, end, after), NONE];
                }
            }
            _ => {}
        }
        self.count_run(name, time);
        let thread = &mut self.threads[index];
        if thread.outer.is_empty() {
            thread.top.role.track = track;
        }
        thread.open(Open { role, since: time, after, is_waiting: false, is_zone: false, cause });
    }

    fn end_slice(&mut self, index: usize, time: u64, family: Family) {
        let node = self.split(index, time);
        self.count_in(family, node, time);
        let thread = &mut self.threads[index];
        let Some(outer) = thread.outer.pop() else {
            // Its start has been dropped.
            return thread.top = Open { after: [NONE; 2], is_waiting: true, ..thread.top };
        };
        let inner = std::mem::replace(&mut thread.top, Open { since: time, ..outer });
        if inner.is_zone {
            thread.top.after = inner.after;
            thread.top.is_waiting |= inner.is_waiting;
        } else if !outer.is_waiting && inner.role.kind == Kind::Job {
            thread.top.after[1] = node;
        }
    }

    /// Ends the innermost code's strand, if it is in one, and begins the next.
    fn end_strand(&mut self, index: usize, time: u64) -> Option<NodeId> {
        let top = &mut self.threads[index].top;
        if top.is_waiting {
            return None;
        }
        let counted = time.min(self.counted.end).saturating_sub(top.since.max(self.counted.start));
        *self.busy.entry((top.role.track, top.role.kind)).or_default() += counted;
        if top.role.kind == Kind::Job {
            self.own[top.role.name as usize].time += counted;
        }
        let node = if self.is_building { self.graph.add(top.role, top.since, time, top.after) } else { NONE };
        (top.role.why, top.since, top.after) = (None, time, [node, NONE]);
        Some(node)
    }

    /// The same, with a node in any case, which a point can then name.
    fn split(&mut self, index: usize, time: u64) -> NodeId {
        let strand = self.end_strand(index, time);
        let thread = &mut self.threads[index];
        thread.top.since = time;
        if !self.is_building {
            return NONE;
        }
        let node = strand.unwrap_or_else(|| match thread.top.role.kind {
            Kind::Outside => self.graph.add(thread.top.role, time, time, [NONE; 2]),
            _ => self.graph.link(Kind::Link, time, thread.top.after),
        });
        thread.top.after = [node, NONE];
        thread.points.push(node);
        node
    }

    /// Adds a link that a point can name.
    fn link_at(&mut self, index: usize, kind: Kind, time: u64, after: [NodeId; 2]) -> NodeId {
        if !self.is_building {
            return NONE;
        }
        let node = self.graph.link(kind, time, after);
        self.threads[index].points.push(node);
        node
    }

    fn count_in(&mut self, family: Family, member: NodeId, time: u64) {
        if family != Family::default() && member != NONE {
            let join = |others: &mut NodeId| *others = self.graph.link(Kind::Link, time, [*others, member]);
            self.families.entry(family).and_modify(join).or_insert(member);
        }
    }

    fn count_run(&mut self, name: u32, time: u64) {
        self.own[name as usize].runs += u64::from(self.counted.contains(&time));
    }

    fn node_at(&self, point: Point, now: u64) -> NodeId {
        let thread = (point.is_some() && self.is_building).then(|| self.indices.get(&point.thread())).flatten();
        let (points, time) = (thread.map_or(&[][..], |&index| &self.threads[index].points), point.time(now));
        // Most causes are recent, so look among the last few first.
        let recent = points.len().saturating_sub(8);
        let points =
            &points[if points.get(recent).is_some_and(|&id| self.graph[id].end <= time) { recent } else { 0 }..];
        points.binary_search_by_key(&time, |&id| self.graph[id].end).map_or(NONE, |at| points[at])
    }

    fn text(&self, name: u32) -> u32 {
        self.text_of.get(name as usize).copied().unwrap_or(0)
    }
}

impl Thread<'_> {
    fn open(&mut self, inner: Open) {
        self.outer.push(std::mem::replace(&mut self.top, inner));
    }
}
