//! The serial model: what the contract says of each node, worked out without running anything.

use std::ops::{BitAnd, BitOr, Not};

use crate::generate::mix;
use crate::program::{Contest, Fate, Node, Program, Step};

/// Whether something happens in no schedule, in some, or in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum When {
    Never,
    Maybe,
    Always,
}
use When::{Always, Maybe, Never};

impl When {
    fn of(condition: bool) -> Self {
        if condition { Always } else { Never }
    }

    pub fn allows(self, happened: bool) -> bool {
        self != Self::of(!happened)
    }
}

impl BitAnd for When {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.min(other)
    }
}

impl BitOr for When {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.max(other)
    }
}

impl Not for When {
    type Output = Self;

    fn not(self) -> Self {
        [Always, Maybe, Never][self as usize]
    }
}

#[derive(Debug)]
pub struct Expected {
    pub starts: When,
    /// Whether its body gets past its last step.
    pub returns: When,
    /// Whether, once started, it finishes with a panic: its own or a descendant's.
    pub fails: When,
    pub may_be_cancelled: bool,
    /// What it gives, if it gives anything.
    pub value: u64,
}

/// Adds a child's value to its parent's. The order matters.
pub fn fold(value: u64, child: u64) -> u64 {
    mix(value.rotate_left(7) ^ child)
}

/// Sets what is expected of each node. Returns whether the runtime's end raises a panic.
pub fn predict(program: &Program) -> When {
    let model = Model { has_panics: program.has_panics, terminates: program.terminates, making: making_fails(program) };
    let entries = program.main.iter().chain(&program.guest);
    entries.map(|step| model.step(step, Always, false).later).fold(Never, When::bitor)
}

/// Whether making a job panics.
pub fn making_fails(program: &Program) -> When {
    Maybe & When::of(program.making_fails)
}

#[derive(Clone, Copy)]
struct Model {
    making: When,
    has_panics: bool,
    /// Whether the runtime may be terminated while the node runs.
    terminates: bool,
}

/// Whether a step panics there and then, and whether what it scheduled does.
struct Panics {
    now: When,
    later: When,
}

impl Model {
    /// Returns whether the node fails. With `unread`, the runtime drops its output.
    fn node(mut self, node: &Node, reached: When, may_be_cancelled: bool, unread: bool) -> When {
        // What may be cancelled may be left behind, to run into the runtime's end.
        self.terminates |= may_be_cancelled;
        let starts = if may_be_cancelled { reached & Maybe } else { reached & !self.making };
        let (mut alive, mut pending) = (!self.making, Never);
        let is_continuation = |step: &&Step| matches!(step, Step::Continuation(_));
        for step in node.steps.iter().filter(|step| !is_continuation(step)) {
            let panics = self.step(step, starts & alive, may_be_cancelled);
            pending = pending | alive & panics.later;
            alive = alive & !panics.now;
            if matches!(step, Step::Await(..) | Step::Contest(..) | Step::Loops { .. }) {
                // A scheduled child's panic is raised here if it has come by then.
                alive = alive & (!pending | Maybe);
            }
        }
        let mut fails = !alive | pending | When::of(node.capture_panics);
        let output_panics = When::of(unread && node.output_panics && !node.is_closure);
        // A continuation's output is dropped before its own continuations start; any other's, after.
        fails = fails | output_panics & Maybe;
        for next in node.steps.iter().filter(is_continuation).flat_map(Step::nodes) {
            fails = fails | self.node(next, starts & !fails, may_be_cancelled || self.terminates, true);
        }
        fails = fails | output_panics;
        if may_be_cancelled || self.making == Maybe {
            // Cancelling, or a job that cannot be made, can forestall any panic, and can cause one by dropping things.
            fails = Maybe & When::of(self.has_panics);
        }
        let awaited =
            node.steps.iter().filter(|step| matches!(step, Step::Await(..) | Step::Block(..) | Step::Generate { .. }));
        let value = awaited.flat_map(Step::nodes).map(|child| child.expected().value).fold(node.id, fold);
        let expected = Expected { starts, returns: starts & alive, fails, may_be_cancelled, value };
        node.expected.set(expected).expect("a node has one parent");
        fails
    }

    fn step(self, step: &Step, reached: When, may_be_cancelled: bool) -> Panics {
        let all = |may_be_cancelled, unread| {
            step.nodes().iter().map(|node| self.node(node, reached, may_be_cancelled, unread)).fold(Never, When::bitor)
        };
        let is_loose = may_be_cancelled || self.terminates;
        let now = match step {
            Step::Schedule(_) => return Panics { now: Never, later: all(is_loose, true) },
            // The panic goes to the handle, unless that is dropped because its reader is cancelled.
            Step::ScheduleAndRead(_) => {
                return Panics { now: Never, later: all(is_loose, false) & (When::of(is_loose) | self.making) };
            }
            Step::Panic => Always,
            Step::Loops { panic_at, .. } => When::of(panic_at.is_some()),
            Step::Await(..) => all(may_be_cancelled, false),
            Step::Contest(Contest::Limited(_), _) => all(may_be_cancelled || self.has_panics, false),
            Step::Contest(Contest::TryJoin(failing), nodes) if *failing >= nodes.len() => {
                all(may_be_cancelled || self.has_panics, false)
            }
            Step::Contest(..) => all(true, false),
            Step::Block(..) => all(false, false),
            // These two catch their nodes' panics.
            Step::Poll(_) => all(may_be_cancelled, false) & Never,
            Step::Spawn(spawn) => {
                // A cancelled spawner drops the handle, and the runtime's end cancels the job.
                let abandoned = spawn.then == Fate::Detach || spawn.then == Fate::Await && may_be_cancelled;
                all(abandoned || spawn.cancel.is_some() || self.terminates, false) & Never
            }
            Step::Generate { nodes, .. } => nodes
                .iter()
                .fold(Never, |fails, node| fails | self.node(node, reached & !fails, may_be_cancelled, false)),
            _ => Never,
        };
        Panics { now, later: Never }
    }
}

impl Node {
    pub fn expected(&self) -> &Expected {
        self.expected.get().expect("the model has run")
    }
}
