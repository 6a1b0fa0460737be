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
    fn insert(&mut self, node: usize, plan: &Plan, ranking: &Ranking) {
        let set = if plan.traits[node].is_preferred { &mut self.preferred } else { &mut self.others };
        set.insert(ranking.rank_of[node]);
    }
}

/// How far a run has got. The lock around it carries each node's writes to the nodes that follow it. The fields that
/// change with every node come first, to share that lock's cache line.
#[repr(C)]
struct Progress {
    taken: u32,
    helpers: u32,
    ready: Ready,
    /// How many unfinished nodes each node follows.
    waiting: Box<[u32]>,
    main: MainThread,
    /// A helper has seen a node take far longer than expected.
    was_surprising: bool,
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
    samples: Samples,
    ranking: Ranking,
    /// The nodes that follow none.
    roots: Ready,
}

impl State {
    pub(super) fn new(nodes: &[Node], plan: &Plan) -> Self {
        let progress = Progress {
            taken: 0,
            helpers: 0,
            ready: Ready::new(nodes.len()),
            waiting: plan.predecessors.as_slice().into(),
            main: MainThread::default(),
            was_surprising: false,
        };
        let mut state = Self {
            progress: CachePadded::new(Lock::new(progress)),
            is_drained: CachePadded::new(AtomicBool::new(false)),
            samples: Samples::new(nodes.len()),
            ranking: Ranking::new(nodes, plan),
            roots: Ready::new(nodes.len()),
        };
        state.find_roots(plan);
        state
    }

    fn find_roots(&mut self, plan: &Plan) {
        self.roots.others.clear();
        self.roots.preferred.clear();
        let roots = (0..plan.predecessors.len()).filter(|&node| plan.predecessors[node] == 0);
        roots.for_each(|node| self.roots.insert(node, plan, &self.ranking));
    }

    /// Learns from a run in which every node has finished.
    pub(super) fn learn(&mut self, nodes: &[Node], plan: &Plan, expected: Duration) {
        if self.samples.learn(nodes, expected, self.progress.lock().was_surprising) {
            self.ranking.update(nodes, plan);
            self.find_roots(plan);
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
            let mut progress = state.progress.lock();
            if seen.replace(progress.taken) == Some(progress.taken) {
                progress.was_surprising |= self.expected < PATIENCE * progress.waiting.len() as u32;
                return;
            }
            drop(progress);
            if current::wants_a_job_boundary() {
                return;
            }
        }
    }

    #[inline]
    fn job(&self, node: usize) -> ScopedCoro<'_, ()> {
        let job = self.work.job(node, self.state.samples.timer(node));
        // Options cost time, and a name is of use only in a trace.
        let is_tracing = slow_path::tracing();
        if self.plan.traits[node].is_routed || is_tracing {
            let node = &self.nodes[node];
            return job.set(Options { name: node.job_name(is_tracing), ..node.options });
        }
        job
    }

    #[inline(always)]
    fn step(&self, arrival: Arrival) -> Step {
        let (plan, ranking) = (self.plan, &self.state.ranking);
        let is_main = self.keeps_main && current_thread_index() == Some(0);
        let progress = &mut *self.state.progress.lock();
        match arrival {
            Arrival::First => self.reset(progress),
            Arrival::Finished(node) => {
                if self.keeps_main && plan.traits[node].is_bound_to_main {
                    progress.main.awaited = progress.main.awaited.saturating_sub(1);
                }
                for next in plan.successors(node) {
                    progress.waiting[next] -= 1;
                    if progress.waiting[next] == 0 {
                        progress.ready.insert(next, plan, ranking);
                    }
                }
            }
            Arrival::Helper => progress.helpers -= 1,
            Arrival::Declined => {
                progress.main.has_declined = false;
                if is_main {
                    // The pool is not keeping this worker for its caller, or no other has come in time.
                    progress.main.awaited = 0;
                }
            }
        }
        self.take(progress, is_main)
    }

    fn reset(&self, progress: &mut Progress) {
        (progress.taken, progress.helpers, progress.was_surprising) = (0, 0, false);
        progress.ready.others.copy_from(&self.state.roots.others);
        progress.ready.preferred.copy_from(&self.state.roots.preferred);
        progress.waiting.copy_from_slice(&self.plan.predecessors);
        progress.main = MainThread { awaited: self.plan.bound_to_main, ..MainThread::default() };
        self.state.is_drained.store(false, Relaxed);
    }

    /// Takes the best ready node, and counts the helpers that the caller must fork for the others.
    #[inline]
    fn take(&self, progress: &mut Progress, is_main: bool) -> Step {
        let (Progress { ready, main, .. }, ranking) = (&mut *progress, &self.state.ranking);
        let is_kept = is_main && main.awaited != 0;
        if is_main && !is_kept {
            current::stop_leaving_to_other_workers();
        }
        let (set, rank) = match (ready.preferred.lowest(), ready.others.lowest()) {
            (Some(rank), other) if is_kept || other.is_none_or(|other| rank < other) => (&mut ready.preferred, rank),
            (_, Some(rank)) if is_kept && !main.has_time_for(ranking, rank) => {
                // One runner that is on its way to another worker is enough: it will fork helpers there.
                return if std::mem::replace(&mut main.has_declined, true) { Step::End } else { Step::Decline };
            }
            (_, Some(rank)) => (&mut ready.others, rank),
            (_, None) => {
                (!self.is_shared).then(|| self.state.is_drained.store(true, Relaxed));
                return Step::End;
            }
        };
        set.remove_lowest();
        let node = ranking.node_at[rank as usize] as usize;
        if self.keeps_main {
            main.note_start(self.plan.traits[node].is_bound_to_main, ranking.spans[node].until_main);
        }
        let wanted = (ready.preferred.len() + ready.others.len()).min(self.most_helpers);
        let fanout = if self.plan.traits[node].is_bound { 1 } else { FANOUT };
        let new_helpers = wanted.saturating_sub(progress.helpers).min(fanout);
        progress.helpers += new_helpers;
        progress.taken += 1;
        Step::Run { node, new_helpers }
    }
}

impl MainThread {
    /// Whether worker 0 can run a node without delaying a bound one by more than a slice.
    fn has_time_for(&self, ranking: &Ranking, rank: u32) -> bool {
        let time = ranking.spans[ranking.node_at[rank as usize] as usize].time;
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
