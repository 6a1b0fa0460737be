//! When a worker sets its stack aside, and for what.
//!
//! Every boundary counts down a budget and compares one word. When the budget runs out comes a *tick*: the worker reads
//! the clock, and sets the next budget from the pace that it has measured. All waits are measured at ticks.
//!
//! A switch has two steps. [`Worker::should_switch`] decides, at a boundary deep inside some task. The caller then
//! suspends the tasks on its thread's stack, and its loop calls [`Worker::switch`].

use std::cell::Cell;
use std::time::Duration;

use super::select::{Reach, Source, YIELDED, has_work};
use super::tuning::{ADMISSION, AGING, FIRST_STRIDE, MAX_STRIDE, SLICE, TICK};
use super::worker::NO_PRIORITY;
use super::{Hooks, Lane, Priority, Worker};
use crate::sys::clock::{self, Instant, Stopwatch};
use crate::sys::sync::hint::Ordering::{Acquire, Relaxed};

const NEW: u16 = Source::all_of(Lane::New);
/// Takes its turn with the sources: the batchable tasks that lie under the running one on the deque.
const SCHEDULED: u16 = 1 << 12;

/// What a worker turns to.
#[derive(Clone, Copy)]
enum Target {
    /// Nothing: it may no longer run what it has.
    Stop,
    Source(Source),
    /// Whichever worker has work of the priority.
    AnyWorker,
    /// The same, for work that has waited for [`AGING`]. Even yielded tasks count.
    Aged,
    /// The oldest task of its own stack.
    OldestSibling,
    Scheduled,
}

/// For one slice, a worker whose stack is empty goes back to the same source.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    priority: Priority,
    target: Target,
    /// Only work above this priority interrupts it. For aged work, that is the priority which it has displaced.
    outranks: Priority,
    /// How many more tasks it may take. Tasks that yield during a turn wait for the next.
    tasks_left: usize,
}

/// What limits the opening of new stacks of one priority.
#[derive(Default)]
struct Admission {
    /// How many were open after the last admission.
    open: Cell<usize>,
    /// How long work of this priority has run since then.
    served: Cell<Duration>,
}

/// A worker's memory of whose turn it is.
#[derive(Default)]
#[repr(C)]
pub(super) struct Fairness {
    /// The boundaries left until the next tick.
    budget: Cell<i32>,
    /// What has been taken off the budget to bring that tick forward.
    withheld: Cell<i32>,
    /// The budget after the last tick, and its time.
    stride: Cell<i32>,
    last_tick: Cell<Instant>,
    /// What `should_switch` has decided, until `switch` carries it out.
    decided: Cell<Option<Turn>>,
    turn: Cell<Option<Turn>>,
    slice: Stopwatch,
    /// Whether the run queues had work at the last tick.
    had_rivals: Cell<bool>,
    /// By priority, the source after the one that had the last turn.
    cursors: [Cell<u32>; 3],
    admissions: [Admission; 3],
    /// By priority, how long ago the worker last looked for such work everywhere.
    unseen: [Stopwatch; 3],
    /// How long the oldest task of the stack has waited.
    pub(super) stack_age: Stopwatch,
    /// A slice has passed since a worker that has only yielded tasks last looked at the others.
    pub(super) is_look_due: Cell<bool>,
    prefers_bound_sibling: Cell<bool>,
}

impl Fairness {
    /// True if it is time for a tick.
    #[inline(always)]
    pub(super) fn count_boundary(&self) -> bool {
        let left = self.budget.get().wrapping_sub(1);
        self.budget.set(left);
        left < 0
    }

    /// Brings the next tick forward, because the pace of what comes next is unknown and something may be waiting.
    #[inline]
    pub(super) fn tick_soon(&self) {
        let excess = (self.budget.get() - FIRST_STRIDE).max(0);
        self.budget.set(self.budget.get() - excess);
        self.withheld.set(self.withheld.get() + excess);
    }

    /// The last work has ended before the early tick, which is then put off again.
    #[inline]
    pub(super) fn begin_stack(&self) {
        self.budget.set(self.budget.get() + self.withheld.take());
        self.tick_soon();
        self.stack_age.reset();
    }

    /// For a worker that has seen no work waiting anywhere.
    pub(super) fn reset_timers(&self) {
        self.replace_turn(None);
        self.slice.reset();
        self.unseen.iter().for_each(Stopwatch::reset);
    }

    /// For a worker whose time since the last tick was not spent on tasks.
    pub(super) fn resume_at(&self, now: Instant) {
        self.last_tick.set(now);
        self.stride.set(self.budget.get() + self.withheld.get());
    }

    pub(super) fn replace_turn(&self, turn: Option<Turn>) -> Option<Turn> {
        self.decided.set(None);
        self.turn.replace(turn)
    }

    /// Sets a budget that will last about one [`TICK`] at the pace since the last, and returns the time since then.
    fn measure(&self, now: Instant) -> Duration {
        let elapsed = now - self.last_tick.replace(now);
        let passed = i64::from(self.stride.get() - self.budget.get() - self.withheld.take()).max(1);
        let at_this_pace = passed * TICK.as_nanos() as i64 / (elapsed.as_nanos() as i64).max(1);
        // A few quick boundaries say little about the next many.
        let stride =
            if clock::IS_REAL { at_this_pace.min(8 * passed).min(MAX_STRIDE.into()) as i32 } else { MAX_STRIDE };
        self.stride.set(stride);
        self.budget.set(stride);
        elapsed
    }
}

impl<H: Hooks> Worker<'_, H> {
    /// Whether the worker should turn to other work. Once it is true, every boundary asks again until [`Self::switch`].
    pub(crate) fn should_switch(&self) -> bool {
        let (fairness, check) = (&self.local().fairness, &self.remote().preempt_check);
        if fairness.decided.get().is_some() {
            return true;
        }
        let floor = self.local().stack_floor.get();
        // The swap acquires the work that the request is about, and loses no later request.
        let is_requested = check.load(Relaxed) != floor && check.swap(floor, Acquire) == usize::MAX;
        if is_requested && !self.pool.injector.mask().is_empty() {
            fairness.tick_soon();
        }
        let is_tick = fairness.budget.get() < 0;
        if !is_requested && !is_tick {
            return false;
        }
        let turn =
            self.must_stop().or_else(|| self.more_urgent(is_requested)).or_else(|| is_tick.then(|| self.tick())?);
        fairness.decided.set(turn);
        turn.inspect(|_| self.remote().request_preempt()).is_some()
    }

    fn turn(&self, priority: Priority, target: Target) -> Turn {
        Turn { priority, target, outranks: priority.max(self.priority()), tasks_left: usize::MAX }
    }

    /// The priority that other work must exceed in order to interrupt at once.
    fn rank(&self) -> Priority {
        self.local().fairness.turn.get().map_or(self.priority(), |turn| turn.outranks.max(self.priority()))
    }

    fn must_stop(&self) -> Option<Turn> {
        let priority = self.priority();
        if self.filter.is_some() || self.local().deque_priority.get() == NO_PRIORITY {
            return None;
        }
        self.shed_permit();
        (!self.is_eligible(priority) || self.lacks_permit(priority)).then(|| self.turn(priority, Target::Stop))
    }

    /// Work that does not wait for a slice: that of a higher priority, and that which has just been bound here.
    fn more_urgent(&self, is_requested: bool) -> Option<Turn> {
        let (rank, reach) = (self.rank(), Reach::near());
        for priority in Priority::ALL.into_iter().take_while(|&priority| priority >= self.priority()) {
            let wanted = match (priority > rank, is_requested) {
                (true, _) => !YIELDED,
                (false, true) => Source::bound(Lane::Woken) | Source::bound(Lane::New),
                (false, false) => break,
            };
            let sources = self.accepted_sources(priority, wanted, &reach);
            let is_limited = priority <= rank && sources & NEW != 0 && !self.admits(priority);
            if let Some(source) = Source::first(if is_limited { sources & !NEW } else { sources }) {
                return Some(self.turn(priority, Target::Source(source)));
            }
            // A filter may refuse what is there, which is found out only after the switch. So it tries only when asked.
            let may_look = priority > rank && (is_requested || self.filter.is_none());
            if may_look && self.pool.is_hinted(priority) && self.may_start(priority) {
                let find = || self.find_victim(priority, !Lane::Yielded.bit());
                if find().or_else(|| self.pool.clear_hint(priority, find)).is_some() {
                    return Some(self.turn(priority, Target::AnyWorker));
                }
            }
        }
        None
    }

    fn tick(&self) -> Option<Turn> {
        let (fairness, current, now) = (&self.local().fairness, self.priority(), Instant::now());
        let served = &fairness.admissions[current as usize].served;
        served.set(served.get() + fairness.measure(now));
        if current > Priority::Background {
            self.pool.note_urgent_work(now);
        }
        if !self.may_pop() {
            fairness.stack_age.reset();
        }
        let has_rivals = self.has_queued_work();
        if fairness.had_rivals.replace(has_rivals) != has_rivals {
            // Work that has just come waits for a whole slice, and yielded tasks for all the others.
            fairness.slice.reset();
            fairness.cursors.iter().for_each(|cursor| cursor.set(0));
        }
        if fairness.slice.elapsed(now) < SLICE {
            return None;
        }
        fairness.slice.reset();
        fairness.slice.elapsed(now);
        fairness.turn.set(None);
        fairness.is_look_due.set(true);
        self.filter.inspect(|filter| _ = filter.waited(now));
        self.aged(now).or_else(|| self.next_in_rotation())
    }

    /// Work that gets no regular turn, and has waited for [`AGING`].
    fn aged(&self, now: Instant) -> Option<Turn> {
        let (fairness, current) = (&self.local().fairness, self.priority());
        let is_due = |stopwatch: &Stopwatch| stopwatch.elapsed(now) >= AGING;
        for priority in Priority::ALL.into_iter().filter(|&it| is_due(&fairness.unseen[it as usize])) {
            fairness.unseen[priority as usize].reset();
            if priority == current && !self.admits(priority) {
                continue;
            }
            let wanted = if priority < current || self.filter.is_some() { !0 } else { 0 };
            let sources = self.accepted_sources(priority, wanted, &self.reach_at(now));
            if sources != 0 {
                return Some(self.rotate(priority, sources));
            }
            if self.find_victim(priority, !0).is_some() && self.may_start(priority) {
                return Some(self.turn(priority, Target::Aged));
            }
        }
        (self.may_pop() && is_due(&fairness.stack_age) && self.admits(current))
            .then(|| self.turn(current, Target::OldestSibling))
    }

    /// At the end of a slice: the next source of the highest priority that is waiting, if that is not below the stack's.
    fn next_in_rotation(&self) -> Option<Turn> {
        let (current, reach) = (self.priority(), Reach::far());
        Priority::ALL.into_iter().take_while(|&priority| priority >= current).find_map(|priority| {
            let mut sources = self.accepted_sources(priority, !0, &reach);
            if priority == current && self.slot.deque().may_have_entries() && self.slot.deque().oldest_is_batchable() {
                sources |= if self.filter.is_none() { SCHEDULED } else { 0 };
            }
            if priority == current && sources & (NEW | SCHEDULED) != 0 && !self.admits(priority) {
                sources &= !(NEW | SCHEDULED);
            }
            (sources != 0).then(|| self.rotate(priority, sources))
        })
    }

    /// The turn of the first of `sources` after the one that had the last.
    fn rotate(&self, priority: Priority, sources: u16) -> Turn {
        let cursor = &self.local().fairness.cursors[priority as usize];
        let source = Source((sources.rotate_right(cursor.get()).trailing_zeros() + cursor.get()) % u16::BITS);
        cursor.set(source.0 + 1);
        if 1 << source.0 == SCHEDULED {
            return self.turn(priority, Target::Scheduled);
        }
        let turn = self.turn(priority, Target::Source(source));
        if source.lane() == Lane::Yielded {
            return Turn { tasks_left: self.queue_of(source).len(priority, Lane::Yielded), ..turn };
        }
        turn
    }

    /// The stacks of this priority that this worker has open.
    fn open_stacks(&self, priority: Priority) -> usize {
        let suspended =
            [&self.remote().bound, &self.remote().stealable].map(|queue| queue.len(priority, Lane::Suspended));
        suspended[0] + suspended[1] + usize::from(priority == self.priority())
    }

    /// Whether unstarted work may interrupt started work: if a stack has ended since the last did, or after a wait that
    /// grows with the number that are open.
    fn admits(&self, priority: Priority) -> bool {
        let (admission, open) = (&self.local().fairness.admissions[priority as usize], self.open_stacks(priority));
        open < admission.open.get() || admission.served.get() >= ADMISSION * open.saturating_sub(1) as u32
    }

    /// Carries out what [`Self::should_switch`] has decided, and returns the task to run. Without one, the worker goes on
    /// with its stack.
    pub(crate) fn switch(&self) -> Option<H::Task> {
        let fairness = &self.local().fairness;
        let turn = fairness.decided.take()?;
        let (priority, open, reach) =
            (turn.priority, self.open_stacks(turn.priority), self.reach_at(fairness.last_tick.get()));
        // Whatever has been requested since the decision is in a queue, and waits at most for the next slice.
        self.remote().preempt_check.swap(self.local().stack_floor.get(), Acquire);
        let task = match turn.target {
            Target::Stop => {
                self.suspend_stack();
                self.release_permit();
                self.local().deque_priority.set(NO_PRIORITY);
                return None;
            }
            Target::Source(source) => self.take(priority, source, &reach),
            Target::AnyWorker => self.steal_any(priority, &Reach::near()),
            Target::Aged => self.victims().filter(|victim| has_work(victim, priority, !0)).find_map(|victim| {
                victim.stealer().force_publish();
                self.steal_from(victim, priority, !0, true, &reach)
            }),
            Target::OldestSibling => self.take_oldest_sibling(&reach),
            Target::Scheduled => self.set_running_tasks_aside(),
        }?;
        let is_started = matches!(turn.target, Target::Source(source) if source.lane() != Lane::New);
        if !is_started {
            fairness.admissions[priority as usize].open.set(open + 1);
            fairness.admissions[priority as usize].served.take();
        }
        fairness.turn.set(Some(Turn { tasks_left: turn.tasks_left.saturating_sub(1), ..turn }));
        fairness.slice.reset();
        self.check_hints(turn.outranks);
        Some(task)
    }

    /// The next task of the present turn, unless that is over or more urgent work is waiting.
    #[inline]
    pub(super) fn continue_turn(&self, reach: &Reach) -> Option<H::Task> {
        let turn = self.local().fairness.turn.take()?;
        let is_waiting =
            |above| above > turn.outranks && (self.pool.is_hinted(above) || self.sources(above) & !YIELDED != 0);
        if turn.tasks_left == 0 || Priority::ALL.into_iter().any(is_waiting) {
            return None;
        }
        // What was stolen along with the first task of a turn is in this worker's own queue.
        let sources = self.sources(turn.priority);
        let source = match turn.target {
            Target::Source(source) if sources >> source.0 & 1 != 0 => source,
            _ if turn.outranks > turn.priority => Source::first(sources & !YIELDED)?,
            Target::Source(source) => Source::first(sources & Source::all_of(source.lane()) & !YIELDED)?,
            _ => return None,
        };
        let task = self.take(turn.priority, source, reach)?;
        self.local().fairness.turn.set(Some(Turn { tasks_left: turn.tasks_left - 1, ..turn }));
        Some(task)
    }

    fn take_oldest_sibling(&self, reach: &Reach) -> Option<H::Task> {
        let fairness = &self.local().fairness;
        fairness.stack_age.reset();
        let bound = || self.take_oldest_bound().inspect(|_| self.begin_stack(self.priority()));
        let stealable = || {
            self.publish();
            self.steal_from_deque(self.slot, self.priority(), true, reach)
        };
        let prefers_bound = !fairness.prefers_bound_sibling.replace(!fairness.prefers_bound_sibling.get());
        if prefers_bound { bound().or_else(stealable) } else { stealable().or_else(bound) }
    }

    /// Makes a stack of their own of the newest task and the plain ones under it, and goes on with the batchable ones.
    fn set_running_tasks_aside(&self) -> Option<H::Task> {
        let deque = self.slot.deque();
        let pop = || deque.pop(|| self.notify_published());
        let mut running = self.local().stolen.take();
        running.extend(pop());
        running.extend(std::iter::from_fn(|| (!deque.newest_is_batchable()).then(pop)?));
        if !running.is_empty() {
            self.share_stack(deque.gather(running.drain(..).rev()), Stopwatch::default());
        }
        self.local().stolen.set(running);
        pop()
    }
}
