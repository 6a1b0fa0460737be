//! Makes a program from a seed. No program breaks the contract, so each must end.

use std::sync::{Arc, OnceLock};

use vgjs::Priority;

use crate::ledger::Record;
use crate::meddle::Site;
use crate::program::{Blocking, Contest, Fate, Node, Nodes, Program, Shape, Spawn, Step};

/// SplitMix64, so that a seed means the same program everywhere.
struct Random(u64);

pub fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        (mix(self.0) % bound as u64) as usize
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// What the ancestors of a node allow it.
#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    /// A worker may be blocked until the node has finished.
    blocks_a_worker: bool,
    /// The node is certain to be cancelled.
    is_doomed: bool,
}

const STEP_KINDS: usize = 22;

struct Maker {
    random: Random,
    workers: usize,
    nodes: u64,
    budget: u64,
    /// Each program uses only some kinds of step, so that rare combinations of them are dense.
    kinds: Vec<usize>,
    has_options: bool,
    has_panics: bool,
    terminates: bool,
    /// Two blocked workers that wait for work bound to each other would deadlock. So such work is
    /// either all bound to this one worker, or else all local, which makes it younger than its waiter.
    hub: Option<usize>,
}

pub fn program(seed: u64) -> Program {
    let mut random = Random(mix(seed));
    let workers = if random.one_in(6) { 1 + random.below(16) } else { random.pick(&[1, 2, 2, 2, 3, 4]) };
    let mut kinds: Vec<_> = (0..STEP_KINDS).filter(|_| random.one_in(2)).collect();
    kinds.push(random.pick(&[0, 4, 11]));
    let mut maker = Maker {
        workers,
        nodes: 0,
        budget: random.pick(&[4, 12, 40, 120, 400]),
        kinds,
        has_options: random.one_in(2),
        has_panics: random.one_in(3),
        terminates: random.one_in(5),
        hub: random.one_in(2).then(|| random.below(workers)),
        random,
    };
    let use_current_thread = maker.random.one_in(2);
    let main = (0..=maker.random.below(3)).map(|_| maker.entry(use_current_thread)).collect();
    let guest = (0..maker.random.pick(&[0, 0, 1, 3])).map(|_| maker.entry(false)).collect();
    let Maker { has_panics, terminates, mut random, .. } = maker;
    let is_meddled = random.one_in(2);
    let meddles: Vec<_> = Site::ALL.into_iter().filter(|_| is_meddled && random.one_in(2)).collect();
    let counts_memory = meddles.contains(&Site::Allocator) || random.one_in(8);
    let making_fails = has_panics && meddles.contains(&Site::Subscriber) && random.one_in(2);
    Program {
        seed,
        workers,
        use_current_thread,
        counts_memory,
        meddles,
        making_fails,
        has_panics,
        terminates,
        main,
        guest,
    }
}

impl Maker {
    /// A step outside any job.
    fn entry(&mut self, is_worker: bool) -> Step {
        let place = Place::default();
        self.budget += 4;
        match self.random.below(9) {
            0 | 1 => Step::Schedule(self.node(place)),
            2 | 3 => {
                let then = self.random.pick(&[Fate::Detach, Fate::Wait, Fate::Wait]);
                Step::Spawn(self.spawn(place, then, is_worker))
            }
            4 => Step::Misuse { blocking: self.random.one_in(2) },
            _ => Step::Block(Blocking::BlockOn, self.nodes(place, 3)),
        }
    }

    fn thread(&mut self, place: Place) -> Option<usize> {
        if place.blocks_a_worker { self.hub } else { Some(self.random.below(self.workers)) }
    }

    fn node(&mut self, place: Place) -> Arc<Node> {
        let is_closure = self.random.one_in(3);
        self.node_of_kind(place, is_closure, self.has_options)
    }

    fn node_of_kind(&mut self, place: Place, is_closure: bool, has_options: bool) -> Arc<Node> {
        self.nodes += 1;
        let (id, place) = (self.nodes, Place { depth: place.depth + 1, ..place });
        let len = if place.depth > 8 { 0 } else { self.random.below(if place.depth < 3 { 7 } else { 4 }) };
        let priorities = [Priority::High, Priority::Normal, Priority::Background];
        Arc::new(Node {
            id,
            is_closure,
            thread: (has_options && self.random.one_in(6)).then(|| self.thread(place)).flatten(),
            priority: (has_options && self.random.one_in(6)).then(|| self.random.pick(&priorities)),
            capture_panics: self.has_panics && self.random.one_in(30),
            output_panics: self.has_panics && self.random.one_in(12),
            steps: (0..len).filter_map(|_| self.step(place, is_closure)).collect(),
            expected: OnceLock::new(),
            record: Record::default(),
        })
    }

    fn nodes(&mut self, place: Place, most: usize) -> Nodes {
        (0..=self.random.below(most)).map(|_| self.node(place)).collect()
    }

    fn spawn(&mut self, place: Place, then: Fate, is_worker: bool) -> Spawn {
        let cancel = self.random.one_in(2).then(|| self.random.pick(&[0, 2, 20, 100]));
        let blocks_a_worker = then != Fate::Detach && place.blocks_a_worker || then == Fate::Wait && is_worker;
        let local = is_worker && (!blocks_a_worker || self.hub.is_none()) && self.random.one_in(4);
        let is_doomed = cancel.is_some() || then == Fate::Detach;
        Spawn { node: self.node(Place { blocks_a_worker, is_doomed, ..place }), local, cancel, then }
    }

    fn contest(&mut self, place: Place) -> Step {
        let len = self.random.pick(&[1, 2, 2, 3, 5, 20]);
        let contest = match self.random.below(4) {
            0 => Contest::Race,
            1 => Contest::TryJoin(self.random.below(2 * len)),
            2 => Contest::Timeout(self.random.pick(&[0, 20, 300])),
            _ => Contest::Limited(1 + self.random.below(4)),
        };
        let is_doomed = |index| match contest {
            Contest::Race => index != len / 2,
            Contest::TryJoin(failing) => failing < len && index != failing,
            Contest::Timeout(_) => true,
            Contest::Limited(_) => false,
        };
        let nodes = (0..len).map(|index| self.node(Place { is_doomed: place.is_doomed || is_doomed(index), ..place }));
        Step::Contest(contest, nodes.collect())
    }

    fn step(&mut self, place: Place, in_closure: bool) -> Option<Step> {
        if self.has_panics && self.random.one_in(25) {
            return Some(Step::Panic);
        }
        if self.terminates && self.random.one_in(25) {
            return Some(Step::Terminate);
        }
        let blocked = Place { blocks_a_worker: true, is_doomed: false, ..place };
        let may_branch = self.nodes < self.budget;
        Some(match self.random.pick(&self.kinds) {
            1 | 2 => Step::Work(self.random.pick(&[1, 5, 30])),
            3 if self.random.one_in(4) => Step::Resize(1 + self.random.below(self.workers + 2).min(15)),
            4 if may_branch => Step::Schedule(self.node(place)),
            5 if may_branch => Step::ScheduleAndRead(self.node(place)),
            6 if may_branch => Step::Continuation(self.node(place)),
            7 if may_branch => {
                let then = self.random.pick(&[Fate::Detach, Fate::Wait]);
                Step::Spawn(self.spawn(place, then, true))
            }
            8 if may_branch => Step::Block(Blocking::BlockOn, self.nodes(blocked, 3)),
            9 if may_branch => {
                Step::Block(Blocking::Join, (0..2).map(|_| self.node_of_kind(blocked, true, false)).collect())
            }
            10 if may_branch => Step::Block(Blocking::Scope, self.nodes(blocked, 6)),
            20 => Step::Misuse { blocking: self.random.one_in(2) },
            _ if in_closure => return None,
            0 if may_branch => Step::Await(Shape::Tuple, self.nodes(place, 3)),
            11 if may_branch => {
                let most = self.random.pick(&[3, 6, 24, 90]);
                Step::Await(self.random.pick(&[Shape::Vector, Shape::Mixed, Shape::Blocks]), self.nodes(place, most))
            }
            12 => Step::Move(self.thread(place).filter(|_| !self.random.one_in(4))),
            13 => Step::Yield,
            14 => Step::ForeignWake,
            15 if place.is_doomed => Step::Forever,
            16 if may_branch => Step::Poll(self.nodes(place, 3)),
            17 if may_branch => Step::Generate { nodes: self.nodes(place, 4), drain: self.random.one_in(2) },
            18 => {
                let len = self.random.pick(&[0, 1, 7, 60]);
                let panic_at = (self.has_panics && len > 0 && self.random.one_in(6)).then(|| self.random.below(len));
                Step::Loops { len, panic_at }
            }
            19 if may_branch => Step::Spawn(self.spawn(place, Fate::Await, true)),
            21 if may_branch => self.contest(place),
            _ => return None,
        })
    }
}
