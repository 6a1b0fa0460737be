//! One run of a graph.
//!
//! The ready nodes are in one set, under one lock. A *runner* is a transparent job that takes the best of them, awaits
//! its job, adds what that has made ready, and takes the next. So whichever worker comes free starts the longest path.
//!
//! A runner that leaves ready nodes behind sees to it that a *helper*, a runner that has not started, is queued. So no
//! node is hidden behind one that is long, waits or panics, and a run that nobody helps with costs three more jobs.

use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::plan::{Node, Plan};
use super::ready::ReadySet;
use super::timing::{Ranking, Samples, Timer};
use crate::options::Options;
use crate::pool::tuning::{SLICE, TICK};
use crate::raw::current;
use crate::sys::clock::{self, Instant};
use crate::sys::slow_path;
use crate::sys::sync::Lock;
use crate::sys::sync::hint::{AtomicBool, AtomicU64, Ordering::Relaxed};
use crate::trace::Point;
use crate::{ScopedCoro, current_thread_index, yield_now};

/// The most helpers that a runner forks at a time. Each that starts forks more, so they spread as a tree.
const FANOUT: u32 = 3;
/// How long a helper lets one node hold up a run that is not worth sharing.
const PATIENCE: Duration = Duration::from_nanos(TICK.as_nanos() as u64 / 2);

/// What the nodes do.
pub(super) trait Work: Sync {
    /// Makes the job of a node, which measures itself with `timer`. It is called at most once for each.
    fn job<'a>(&'a self, node: usize, timer: Timer<'a>) -> ScopedCoro<'a, ()>;
}

/// The nodes that may start.
#[repr(C)]
struct Ready {
    others: ReadySet,
    /// Those that worker 0 takes first.
    preferred: ReadySet,
}

impl Ready {
    fn new(nodes: usize) -> Self {
        Self { others: ReadySet::new(nodes), preferred: ReadySet::new(nodes) }
    }

    #[inline]
    fn insert(&mut self, Waiter { rank, is_preferred, .. }: Waiter) {
        if is_preferred { self.preferred.insert(rank) } else { self.others.insert(rank) }
    }
}

/// All that following an edge needs to know of its target.
#[derive(Clone, Copy, Default)]
struct Waiter {
    /// How many unfinished nodes it follows.
    missing: u32,
    rank: u32,
    is_preferred: bool,
}

/// How far a run has got. The lock around it carries each node's writes to the nodes that follow it. The fields that
/// change with every node come first, to share that lock's cache line.
#[repr(C)]
struct Progress {
    taken: u32,
    helpers: u32,
    ready: Ready,
    waiters: Box<[Waiter]>,
    main: MainThread,
}

/// What keeps worker 0 for the nodes that are bound to it.
#[derive(Default)]
struct MainThread {
    /// How many of them have not finished.
    awaited: u32,
    /// None is expected to be ready before this.
    due: Instant,
    /// A runner has left it, and is queued for another worker.
    has_declined: bool,
}

/// All that a run needs. It is kept for the next, with what it has learnt.
pub(super) struct State {
    progress: CachePadded<Lock<Progress>>,
    /// A runner has found no ready node, so helpers need not hold back. Relaxed: they take the lock next.
    is_drained: CachePadded<AtomicBool>,
    /// A helper has seen a node take far longer than expected. Relaxed: it is read after the run has joined.
    was_surprising: AtomicBool,
    samples: Samples,
    ranking: Ranking,
    /// What a run begins with.
    roots: Ready,
    waiters: Box<[Waiter]>,
}

impl State {
    pub(super) fn new(nodes: &[Node], plan: &Plan) -> Self {
        let progress = Progress {
            taken: 0,
            helpers: 0,
            ready: Ready::new(nodes.len()),
            waiters: vec![Waiter::default(); nodes.len()].into(),
            main: MainThread::default(),
        };
        let mut state = Self {
            progress: CachePadded::new(Lock::new(progress)),
            is_drained: CachePadded::new(AtomicBool::new(false)),
            was_surprising: AtomicBool::new(false),
            samples: Samples::new(nodes.len()),
            ranking: Ranking::new(nodes, plan),
            roots: Ready::new(nodes.len()),
            waiters: vec![Waiter::default(); nodes.len()].into(),
        };
        state.apply_ranking(plan);
        state
    }

    fn apply_ranking(&mut self, plan: &Plan) {
        self.roots.others.clear();
        self.roots.preferred.clear();
        for (place, rank) in self.ranking.order.iter().zip(0..) {
            let node = place.node();
            let waiter =
                Waiter { missing: plan.predecessors[node], rank, is_preferred: plan.traits[node].is_preferred };
            self.waiters[node] = waiter;
            (waiter.missing == 0).then(|| self.roots.insert(waiter));
        }
    }

    /// Learns from a run in which every node has finished.
    pub(super) fn learn(&mut self, nodes: &[Node], plan: &Plan, expected: Duration) {
        if self.samples.learn(nodes, expected, self.was_surprising.load(Relaxed)) {
            self.ranking.update(nodes, plan);
            self.apply_ranking(plan);
        }
    }
}

/// A run that is under way.
pub(super) struct Run<'a> {
    nodes: &'a [Node],
    plan: &'a Plan,
    state: &'a State,
    work: &'a dyn Work,
    /// How long it should take.
    pub(super) expected: Duration,
    is_shared: bool,
    most_helpers: u32,
    keeps_main: bool,
    /// For each node that has finished, that event of the trace. It is empty unless the run began while tracing.
    /// Relaxed: the lock around [`Progress`] orders them.
    ends: Vec<AtomicU64>,
}

/// Why a runner asks for a node.
#[derive(Clone, Copy)]
enum Arrival {
    First,
    Finished(usize),
    Helper,
    /// It has [declined](Step::Decline), and been resumed.
    Declined,
}

/// What a runner does next.
#[derive(Clone, Copy)]
enum Step {
    Run {
        node: usize,
        new_helpers: u32,
    },
    /// The best node would keep worker 0 from a bound one, so the runner goes to another worker.
    Decline,
    End,
}

impl<'a> Run<'a> {
    pub(super) fn new(nodes: &'a [Node], plan: &'a Plan, state: &'a State, work: &'a dyn Work) -> Self {
        let workers = crate::current_num_threads() as u32;
        let expected = state.ranking.ideal(workers);
        let is_shared = state.ranking.is_worth_sharing(expected);
        // Even a sole worker needs one, for when a node suspends or panics.
        let most_helpers = if is_shared { (workers - 1).max(1) } else { 1 };
        let keeps_main = workers > 1 && plan.bound_to_main != 0;
        let ends = if slow_path::tracing() { nodes.iter().map(|_| AtomicU64::new(0)).collect() } else { Vec::new() };
        Self { nodes, plan, state, work, expected, is_shared, most_helpers, keeps_main, ends }
    }

    /// The job that runs every node.
    pub(super) fn start(&self) -> ScopedCoro<'_, ()> {
        self.runner(self.step(Arrival::First)).transparent()
    }

    #[crate::coro]
    async fn runner(&self, mut step: Step) {
        loop {
            step = match step {
                Step::Run { node, new_helpers: 0 } => {
                    (if self.ends.is_empty() { self.job(node) } else { self.traced(node).transparent() }).await;
                    self.step(Arrival::Finished(node))
                }
                // A helper that was queued first could be stolen by the very worker that the node is bound to.
                Step::Run { node, .. } if self.plan.traits[node].is_bound => {
                    let options = Options { thread: self.nodes[node].options.thread, ..Options::default() };
                    let helper = self.helper(current_thread_index()).transparent();
                    (self.visitor(node).transparent().set(options), helper).await;
                    return;
                }
                Step::Run { node, new_helpers } => {
                    let (rest, here) = (Step::Run { node, new_helpers: 0 }, current_thread_index());
                    let helper = |number| (number <= new_helpers).then(|| self.helper(here).transparent());
                    (self.runner(rest).transparent(), helper(1), helper(2), helper(FANOUT)).await;
                    return;
                }
                Step::Decline => {
                    if current::leave_to_other_workers() {
                        yield_now().await;
                    }
                    self.step(Arrival::Declined)
                }
                Step::End => return,
            };
        }
    }

    /// Runs a node, and tells the trace which it follows. The job that starts it is not that of any of them.
    #[crate::coro]
    async fn traced(&self, node: usize) {
        let ends = self.nodes[node].predecessors().into_iter().map(|earlier| self.ends[earlier as usize].load(Relaxed));
        current::begin_step(ends.map(Point));
        self.job(node).await;
        self.ends[node].store(current::end_step().0, Relaxed);
    }

    /// A runner that begins on the worker that its first node is bound to.
    #[crate::coro]
    async fn visitor(&self, node: usize) {
        current::bind(None);
        self.runner(Step::Run { node, new_helpers: 0 }).transparent().await;
    }

    #[crate::coro]
    async fn helper(&self, forked_on: Option<usize>) {
        if !self.is_shared && clock::IS_REAL && current_thread_index() != forked_on {
            self.hold_back();
        }
        if let step @ (Step::Run { .. } | Step::Decline) = self.step(Arrival::Helper) {
            self.runner(step).transparent().await;
        }
    }

    /// Leaves a run that is not worth sharing to its runner, for as long as that keeps taking nodes.
    fn hold_back(&self) {
        let (state, mut seen) = (self.state, None);
        loop {
            let end = Instant::now() + PATIENCE;
            while Instant::now() < end {
                if state.is_drained.load(Relaxed) {
                    return current::throttle_steals();
                }
                clock::spin_loop();
            }
            let taken = state.progress.lock().taken;
            if seen.replace(taken) == Some(taken) {
                return state.was_surprising.store(self.expected < PATIENCE * self.nodes.len() as u32, Relaxed);
            }
            if current::wants_a_job_boundary() {
                return;
            }
        }
    }

    #[inline(always)]
    fn job(&self, node: usize) -> ScopedCoro<'_, ()> {
        let job = self.work.job(node, self.state.samples.timer(node));
        // Options cost time, and a name is of use only in a trace.
        if self.plan.traits[node].is_routed || slow_path::tracing() { self.with_options(job, node) } else { job }
    }

    #[inline(never)]
    fn with_options<'j>(&self, job: ScopedCoro<'j, ()>, node: usize) -> ScopedCoro<'j, ()> {
        let node = &self.nodes[node];
        job.set(Options { name: node.job_name(slow_path::tracing()), ..node.options })
    }

    /// Always inlined: a `Step` that comes back through memory stalls the copy that follows.
    #[inline(always)]
    fn step(&self, arrival: Arrival) -> Step {
        let progress = &mut *self.state.progress.lock();
        match arrival {
            Arrival::First => self.reset(progress),
            Arrival::Finished(node) => {
                let Progress { waiters, ready, .. } = progress;
                for next in self.plan.successors(node) {
                    waiters[next].missing -= 1;
                    (waiters[next].missing == 0).then(|| ready.insert(waiters[next]));
                }
            }
            Arrival::Helper => progress.helpers -= 1,
            Arrival::Declined => progress.main.has_declined = false,
        }
        let best = match self.plan.has_preferred {
            true => self.take_with_preferences(progress, arrival),
            false => progress.ready.others.take_lowest().ok_or(Step::End),
        };
        let node = match best {
            Ok(rank) => self.state.ranking.order[rank as usize].node(),
            Err(step) => {
                (!self.is_shared).then(|| self.state.is_drained.store(true, Relaxed));
                return step;
            }
        };
        progress.taken += 1;
        let wanted = (progress.ready.preferred.len() + progress.ready.others.len()).min(self.most_helpers);
        if wanted <= progress.helpers {
            return Step::Run { node, new_helpers: 0 };
        }
        let new_helpers = (wanted - progress.helpers).min(if self.plan.traits[node].is_bound { 1 } else { FANOUT });
        progress.helpers += new_helpers;
        Step::Run { node, new_helpers }
    }

    #[inline(never)]
    fn reset(&self, progress: &mut Progress) {
        (progress.taken, progress.helpers) = (0, 0);
        progress.ready.others.copy_from(&self.state.roots.others);
        progress.ready.preferred.copy_from(&self.state.roots.preferred);
        progress.waiters.copy_from_slice(&self.state.waiters);
        progress.main = MainThread { awaited: self.plan.bound_to_main, ..MainThread::default() };
        self.state.is_drained.store(false, Relaxed);
        self.state.was_surprising.store(false, Relaxed);
    }

    /// Takes the rank of the best ready node for this worker, or says what to do instead.
    #[inline(never)]
    fn take_with_preferences(&self, progress: &mut Progress, arrival: Arrival) -> Result<u32, Step> {
        let (Progress { ready, main, .. }, ranking) = (progress, &self.state.ranking);
        let is_main = self.keeps_main && current_thread_index() == Some(0);
        match arrival {
            Arrival::Finished(node) if self.plan.traits[node].is_bound_to_main => {
                main.awaited = main.awaited.saturating_sub(1);
            }
            // The pool is not keeping this worker for its caller, or no other has come in time.
            Arrival::Declined if is_main => main.awaited = 0,
            _ => {}
        }
        let is_kept = is_main && main.awaited != 0;
        if is_main && !is_kept {
            current::stop_leaving_to_other_workers();
        }
        let set = match (ready.preferred.lowest(), ready.others.lowest()) {
            (Some(rank), other) if is_kept || other.is_none_or(|other| rank < other) => &mut ready.preferred,
            (_, Some(rank)) if is_kept && !main.has_time_for(ranking, rank) => {
                // One runner that is on its way to another worker is enough: it will fork helpers there.
                return Err(if std::mem::replace(&mut main.has_declined, true) { Step::End } else { Step::Decline });
            }
            _ => &mut ready.others,
        };
        let rank = set.take_lowest().ok_or(Step::End)?;
        if self.keeps_main {
            let node = ranking.order[rank as usize].node();
            main.note_start(self.plan.traits[node].is_bound_to_main, ranking.spans[node].until_main);
        }
        Ok(rank)
    }
}

impl MainThread {
    /// Whether worker 0 can run a node without delaying a bound one by more than a slice.
    fn has_time_for(&self, ranking: &Ranking, rank: u32) -> bool {
        let time = ranking.spans[ranking.order[rank as usize].node()].time;
        time <= SLICE || Instant::now() + time <= self.due + SLICE
    }

    fn note_start(&mut self, is_bound: bool, until_main: Option<Duration>) {
        if is_bound {
            self.due = Instant::default();
        }
        if let Some(span) = until_main.filter(|&span| span > TICK) {
            self.due = self.due.max(Instant::now() + span);
        }
    }
}
