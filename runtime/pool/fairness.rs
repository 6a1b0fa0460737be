//! When a worker sets its stack aside, and for what.
//!
//! A switch has two steps. [`Worker::should_switch`] decides, at a boundary deep inside some task. The caller then
//! suspends the tasks on its thread's stack, and its loop calls [`Worker::switch`].

use std::cell::Cell;
use std::time::Duration;

use super::run_queue::{Floor, SuspendedStack};
use super::select::{Reach, Source, YIELDED, has_work};
use super::tuning::{ADMISSION, AGING, FIRST_STRIDE, PRIVATE_PACE, PUBLICATIONS, SLICE};
use super::worker::NO_PRIORITY;
use super::{Hooks, Lane, Priority, Worker, WorkerSlot};
use crate::sys::clock::{self, Instant, Stopwatch};
use crate::sys::sync::advisory;
use crate::sys::sync::hint::Ordering::{Acquire, Relaxed};

/// These two take turns with the twelve [`Source`]s: see [`Target::Siblings`] and [`Target::Neighbour`].
const SIBLINGS: u16 = 1 << 12;
const NEIGHBOUR: u16 = 1 << 13;
const NEW: u16 = Source::all_of(Lane::New);

/// What a worker turns to.
#[derive(Clone, Copy)]
enum Target {
    /// Nothing: it may no longer run what it has.
    Stop,
    Source(Source),
    /// The tasks below the floor of its own stack.
    Siblings,
    /// One lane of another worker that has more than its share.
    Neighbour(usize, Lane),
    /// Whichever worker has more urgent work.
    Urgent,
    /// Whichever worker has work that has waited for [`AGING`].
    Aged,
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

/// A worker's memory of one priority.
#[derive(Default)]
struct Level {
    /// The source after the one that had the last turn.
    cursor: Cell<u32>,
    /// How many stacks were open after it last let unstarted work in, and how long such work has run since.
    admitted: Cell<usize>,
    served: Cell<Duration>,
    /// How long ago it last looked for such work everywhere.
    unseen: Stopwatch,
}

/// A worker's memory of whose turn it is.
#[derive(Default)]
pub(super) struct Fairness {
    /// What `should_switch` has decided, until `switch` carries it out.
    decided: Cell<Option<Turn>>,
    turn: Cell<Option<Turn>>,
    slice: Stopwatch,
    /// Whether the run queues had work at the last tick.
    had_rivals: Cell<bool>,
    levels: [Level; 3],
    pub(super) floor: Cell<Floor>,
    /// A slice has passed since a worker that has only yielded tasks last looked at the others.
    pub(super) is_look_due: Cell<bool>,
    /// A loop with a filter has had the last tick, so the next boundary outside one is a tick too.
    is_tick_owed: Cell<bool>,
    /// In this slice, its filter has refused the more urgent work of other workers.
    was_refused: Cell<bool>,
    /// How many slices have ended. It picks the neighbour, and the part of the stack whose siblings go first.
    slices: Cell<usize>,
    /// For a loop that has only borrowed its thread: after how many more it stops.
    pub(super) slices_left: Cell<Option<u32>>,
}

/// How long other work had waited when a nested loop began.
pub(super) struct Timers {
    slice: Stopwatch,
    unseen: [Stopwatch; 3],
    last_tick: Instant,
}

impl Fairness {
    /// For a worker that has seen no work waiting anywhere.
    pub(super) fn reset_timers(&self) {
        self.replace_turn(None);
        self.slice.reset();
        self.levels.iter().for_each(|level| level.unseen.reset());
    }

    /// A loop with a filter has timers of its own, since other work gets no chance in its turns.
    pub(super) fn take_timers(&self, last_tick: Instant) -> Timers {
        Timers { slice: self.slice.take(), unseen: self.levels.each_ref().map(|level| level.unseen.take()), last_tick }
    }

    pub(super) fn restore(&self, timers: &Timers, last_tick: Instant) {
        self.is_tick_owed.update(|is_owed| is_owed || last_tick != timers.last_tick);
        self.slice.set_to(&timers.slice);
        self.levels.iter().zip(&timers.unseen).for_each(|(level, before)| level.unseen.set_to(before));
    }

    #[inline]
    pub(super) fn has_turn(&self) -> bool {
        self.turn.get().is_some()
    }

    pub(super) fn replace_turn(&self, turn: Option<Turn>) -> Option<Turn> {
        self.decided.set(None);
        self.turn.replace(turn)
    }
}

impl<H: Hooks> Worker<'_, H> {
    /// Whether the worker should turn to other work. Once it is true, every boundary asks again until [`Self::switch`].
    pub(crate) fn should_switch(&self) -> bool {
        let (local, check) = (self.local(), &self.remote().preempt_check);
        if local.fairness.decided.get().is_some() {
            return true;
        }
        let floor = local.stack_floor.get();
        // The swap acquires the work that the request is about, and loses no later request.
        let is_requested = check.load(Relaxed) != floor && check.swap(floor, Acquire) == usize::MAX;
        if is_requested && !self.pool.injector.mask().is_empty() {
            local.pace.tick_within(FIRST_STRIDE);
        }
        let is_tick = self.filter.is_none() && local.fairness.is_tick_owed.take() || local.pace.is_tick_due();
        if !is_requested && !is_tick {
            return false;
        }
        let turn = advisory(|| {
            self.must_stop().or_else(|| self.more_urgent(is_requested)).or_else(|| is_tick.then(|| self.tick())?)
        });
        local.fairness.decided.set(turn);
        turn.inspect(|_| self.remote().request_preempt()).is_some()
    }

    fn level(&self, priority: Priority) -> &Level {
        &self.local().fairness.levels[priority as usize]
    }

    fn turn(&self, priority: Priority, target: Target) -> Turn {
        Turn { priority, target, outranks: priority.max(self.priority()), tasks_left: usize::MAX }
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
        let rank = self.local().fairness.turn.get().map_or(self.priority(), |turn| turn.outranks.max(self.priority()));
        let (has_queued_work, reach) = (self.has_queued_work(), Reach::near());
        for priority in Priority::ALL.into_iter().take_while(|&priority| priority >= self.priority()) {
            let wanted = match (priority > rank, is_requested) {
                (true, _) => !YIELDED,
                (false, true) => Source::bound(Lane::Woken) | Source::bound(Lane::New),
                (false, false) => break,
            };
            let sources = if has_queued_work { self.accepted_sources(priority, wanted, &reach) } else { 0 };
            if let Some(source) =
                Source::first(if priority > rank { sources } else { self.admitted(priority, sources) })
            {
                return Some(self.turn(priority, Target::Source(source)));
            }
            // A filter may refuse what is there, which is found out only after the switch. So it tries only when
            // asked, and once a slice.
            let may_try = is_requested && !self.local().fairness.was_refused.get();
            let may_look = priority > rank && (may_try || self.filter.is_none());
            if may_look && self.pool.is_hinted(priority) && self.may_start(priority) && self.follow_hint(priority) {
                return Some(self.turn(priority, Target::Urgent));
            }
        }
        None
    }

    fn tick(&self) -> Option<Turn> {
        let (fairness, current, now) = (&self.local().fairness, self.priority(), Instant::now());
        let before = self.local().pace.last_tick.get();
        let (elapsed, boundaries) = self.local().pace.tick(now);
        self.remote().last_tick.store(now);
        self.level(current).served.update(|served| served + elapsed);
        let is_quick = elapsed < PRIVATE_PACE * boundaries || !clock::IS_REAL;
        self.slot.deque().allow_private(is_quick && (boundaries >= PUBLICATIONS || !self.is_waking_others()));
        if current > Priority::Background {
            self.pool.note_urgent_work(now);
        }
        let depth = self.slot.deque().depth();
        if depth < fairness.floor.get().depth {
            fairness.floor.set(Floor { depth, since: now });
        }
        let has_rivals = self.has_queued_work();
        if fairness.had_rivals.replace(has_rivals) != has_rivals {
            // Work that has come since the last tick waits for a whole slice, and yielded tasks for all the others.
            fairness.slice.restart(before);
            fairness.levels.iter().for_each(|level| level.cursor.set(0));
        }
        let is_aged =
            fairness.levels.iter().fold(false, |is_aged, level| is_aged | (level.unseen.elapsed(now) >= AGING));
        if fairness.slice.elapsed(now) < SLICE {
            return None;
        }
        fairness.slice.restart(now);
        fairness.slices.update(|count| count.wrapping_add(1));
        fairness.turn.set(None);
        fairness.is_look_due.set(true);
        fairness.was_refused.set(false);
        self.filter.inspect(|filter| _ = filter.waited(now));
        fairness.slices_left.update(|left| left.map(|left| left.saturating_sub(1)));
        if fairness.slices_left.get() == Some(0) && self.filter.is_none() {
            return Some(self.turn(current, Target::Stop));
        }
        is_aged.then(|| self.aged(now)).flatten().or_else(|| self.next_in_rotation(now))
    }

    /// Work that gets no regular turn here, if this worker has not looked for it for [`AGING`].
    fn aged(&self, now: Instant) -> Option<Turn> {
        let mut due = Priority::ALL.into_iter().filter(|&priority| self.level(priority).unseen.elapsed(now) >= AGING);
        due.find_map(|priority| {
            self.level(priority).unseen.restart(now);
            let wanted = if priority < self.priority() || self.filter.is_some() { !0 } else { 0 };
            match self.admitted(priority, self.accepted_sources(priority, wanted, &self.reach_at(now))) {
                0 => (self.neglectful(priority, now).next().is_some()
                    && self.may_start(priority)
                    && self.admits(priority))
                .then(|| self.turn(priority, Target::Aged)),
                sources => Some(self.rotate(priority, sources, None)),
            }
        })
    }

    /// The other workers that have work of this priority, and may not get to it themselves.
    fn neglectful(&self, priority: Priority, now: Instant) -> impl Iterator<Item = &WorkerSlot<H>> {
        let is_stuck = move |victim: &WorkerSlot<H>| now - victim.remote().last_tick.load() >= AGING / 2;
        let is_serving =
            move |victim: &WorkerSlot<H>| victim.remote().activity() == Some(priority) && !is_stuck(victim);
        self.victims()
            .filter(move |victim| has_work(victim, priority, !0) && (self.filter.is_some() || !is_serving(victim)))
    }

    /// At the end of a slice: the next source of the highest priority that is waiting, if that is not below the stack's.
    fn next_in_rotation(&self, now: Instant) -> Option<Turn> {
        let (current, reach) = (self.priority(), Reach::far());
        for priority in Priority::ALL.into_iter().take_while(|&priority| priority > current) {
            if let sources @ 1.. = self.accepted_sources(priority, !0, &reach) {
                let admitted = Some(self.admitted(priority, sources)).filter(|&admitted| admitted != 0);
                return Some(self.rotate(priority, admitted.unwrap_or(sources), None));
            }
        }
        let neighbour = self.overloaded_neighbour();
        let others = if self.are_siblings_due(now) { SIBLINGS } else { 0 } | neighbour.map_or(0, |_| NEIGHBOUR);
        let sources = self.admitted(current, self.accepted_sources(current, !0, &reach) | others);
        (sources != 0).then(|| self.rotate(current, sources, neighbour))
    }

    /// Whether tasks have lain below the floor for long enough: a slice if they are batchable, since nothing is known to
    /// wait for the ones above, and otherwise half of [`AGING`] for each stack that shares this worker.
    fn are_siblings_due(&self, now: Instant) -> bool {
        let (floor, deque) = (&self.local().fairness.floor, self.slot.deque());
        match (deque.is_batchable_below(floor.get().depth), self.has_bound_tasks()) {
            (Some(true), _) => now - floor.get().since >= SLICE,
            (Some(false), _) | (None, true) => {
                now - floor.get().since >= AGING / 2 * self.open_stacks(self.priority()) as u32
            }
            (None, false) => {
                floor.set(Floor { depth: deque.depth(), since: now });
                false
            }
        }
    }

    /// This slice's neighbour, if it has unstarted work, or more suspended stacks than this worker would have with one.
    fn overloaded_neighbour(&self) -> Option<Target> {
        let (slots, priority) = (self.pool.slots(), self.priority());
        let index =
            (self.remote().index + 1 + self.local().fairness.slices.get().checked_rem(slots.len() - 1)?) % slots.len();
        let queue =
            Some(&slots[index].remote().stealable).filter(|_| self.filter.is_none() && self.may_start(priority))?;
        match queue.mask().lanes(priority) {
            lanes if lanes & Lane::New.bit() != 0 && self.admits(priority) => Some(Target::Neighbour(index, Lane::New)),
            lanes
                if lanes & Lane::Suspended.bit() != 0
                    && queue.len(priority, Lane::Suspended) > self.open_stacks(priority) =>
            {
                Some(Target::Neighbour(index, Lane::Suspended))
            }
            _ => None,
        }
    }

    /// The turn of the first of `sources` after the one that had the last.
    fn rotate(&self, priority: Priority, sources: u16, neighbour: Option<Target>) -> Turn {
        let cursor = &self.level(priority).cursor;
        let source = Source((sources.rotate_right(cursor.get()).trailing_zeros() + cursor.get()) % u16::BITS);
        cursor.set(source.0 + 1);
        match (1 << source.0, neighbour) {
            (NEIGHBOUR, Some(target)) => self.turn(priority, target),
            (SIBLINGS | NEIGHBOUR, _) => self.turn(priority, Target::Siblings),
            _ if source.lane() == Lane::Yielded => Turn {
                tasks_left: self.queue_of(source).len(priority, Lane::Yielded),
                ..self.turn(priority, Target::Source(source))
            },
            _ => self.turn(priority, Target::Source(source)),
        }
    }

    /// The stacks of this priority that this worker has open.
    fn open_stacks(&self, priority: Priority) -> usize {
        let suspended =
            [&self.remote().bound, &self.remote().stealable].map(|queue| queue.len(priority, Lane::Suspended));
        suspended[0] + suspended[1] + usize::from(priority == self.priority())
    }

    /// Whether unstarted work may interrupt started work: if the last that did has soon ended, or after a wait that
    /// grows with the number of stacks that are open, of any priority.
    fn admits(&self, priority: Priority) -> bool {
        let (level, open) = (self.level(priority), self.open_stacks(priority));
        let served = level.served.get();
        let in_all = || Priority::ALL.into_iter().map(|priority| self.open_stacks(priority)).sum::<usize>() as u32;
        open <= 1
            || open < level.admitted.get() && served < ADMISSION
            || served >= ADMISSION * in_all().saturating_sub(1)
    }

    /// `sources`, less those of unstarted work unless [`Self::admits`].
    fn admitted(&self, priority: Priority, sources: u16) -> u16 {
        if sources & (NEW | SIBLINGS) == 0 || self.admits(priority) { sources } else { sources & !(NEW | SIBLINGS) }
    }

    /// Carries out what [`Self::should_switch`] has decided, and returns the task to run. Without one, the worker goes on
    /// with its stack.
    pub(crate) fn switch(&self) -> Option<H::Task> {
        let (local, now) = (self.local(), self.local().pace.last_tick.get());
        let turn = local.fairness.decided.take()?;
        let (priority, open, reach) = (turn.priority, self.open_stacks(turn.priority), self.reach_at(now));
        let interrupted = self.priority();
        // Whatever has been requested since the decision is in a queue, and waits at most for the next slice.
        self.remote().preempt_check.swap(local.stack_floor.get(), Acquire);
        let (task, lane) = match turn.target {
            Target::Stop => {
                self.suspend_stack();
                self.release_permit();
                local.deque_priority.set(NO_PRIORITY);
                return None;
            }
            Target::Source(source) => (self.take(priority, source, &reach), source.lane()),
            Target::Siblings => (self.turn_to_siblings(), Lane::New),
            Target::Neighbour(index, lane) => (self.take_from(self.pool.slots()[index], priority, lane, &reach), lane),
            Target::Urgent => {
                let task = self.steal_any(priority, &Reach::near());
                local.fairness.was_refused.set(task.is_none() && self.filter.is_some());
                (task, Lane::Woken)
            }
            Target::Aged => {
                let steal = |victim: &WorkerSlot<H>| {
                    victim.stealer().force_publish();
                    self.steal_from(victim, priority, !0, true, &reach)
                };
                (self.neglectful(priority, now).find_map(steal), Lane::New)
            }
        };
        if task.is_some() {
            if lane == Lane::New {
                self.level(priority).admitted.set(open + 1);
                self.level(priority).served.take();
            }
            local.fairness.turn.set(Some(Turn { tasks_left: turn.tasks_left.saturating_sub(1), ..turn }));
            // Otherwise a stream of short urgent tasks would keep the slice of what they interrupt from ever ending.
            if priority <= interrupted {
                local.fairness.slice.restart(Instant::now());
            }
            local.pace.tick_within(0);
        }
        self.check_hints(if task.is_some() { turn.outranks } else { Priority::High });
        task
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
            Target::Neighbour(_, lane) => Source::first(sources & Source::all_of(lane))?,
            _ => return None,
        };
        let task = self.take(turn.priority, source, reach)?;
        self.local().fairness.turn.set(Some(Turn { tasks_left: turn.tasks_left - 1, ..turn }));
        Some(task)
    }

    /// Makes a stack of their own of the tasks above the floor, and goes on with those below. A finite tree then stays
    /// nearly depth first: the two stacks are neighbouring subtrees, and the upper one soon ends.
    fn turn_to_siblings(&self) -> Option<H::Task> {
        let (fairness, deque) = (&self.local().fairness, self.slot.deque());
        let floor = fairness.floor.take();
        let is_bound_first = deque.is_batchable_below(floor.depth).is_none() || fairness.slices.get().is_multiple_of(2);
        if is_bound_first && let Some(task) = self.take_oldest_bound() {
            self.begin_stack(self.priority());
            return Some(task);
        }
        self.suspend_bound(Floor::default());
        if let Some(tasks) = deque.split_off(floor.depth) {
            self.share_stack(SuspendedStack { tasks, floor: Floor::default() });
        }
        let task = Self::pop(self.slot, || self.notify_published())?;
        // The others have waited as long as this one.
        fairness.floor.set(Floor { depth: deque.depth(), ..floor });
        if self.accepts(&task) {
            return Some(task);
        }
        self.push(task, Lane::Woken);
        None
    }
}
