//! Choosing what a worker does next: priorities and fairness.
//!
//! A worker follows one *strand* of work depth first, on its deque and its kept stack. It takes work
//! from a backlog only with both empty, so it *shelves* a strand that it interrupts, and no strand is
//! ever buried under another. A strand is interrupted, at a fork or between two jobs,
//!
//! - at once, by more urgent work or by work bound to this worker: whoever queues that *pokes* it;
//! - at a *tick*, which comes every so many forks and jobs, by work that has waited a time slice.
//!   Work from outside the pool brings the next tick forward.

use std::cell::Cell;
use std::time::Duration;

use super::entry::Entry;
use super::hosted;
use super::job::Job;
use super::thread::stack_position;
use super::worker::{NO_LANE, Slot, Worker};
use crate::pool::{Priority, Queue, Timer};
use crate::sys::sync::atomic::Ordering::{Relaxed, SeqCst};

/// How long work of the same priority waits before it interrupts a strand. A switch costs microseconds.
const SLICE: Duration = Duration::from_micros(250);
/// How long background work waits on a worker that is never idle, so that it still finishes.
const STARVED: Duration = Duration::from_millis(100);
/// The same, on a worker whose other work only yields.
const OUTWAITED: Duration = Duration::from_millis(1);

/// Looking at another worker's queues costs both a cache miss, so not every yield does.
const YIELDS_PER_LOOK: u8 = if cfg!(loom) { 1 } else { 32 };

// The places that a worker takes work from, as bits: three bound queues, three open ones, and two more.
const OPEN_SHIFT: u32 = 3;
const INJECTOR: u8 = 1 << 6;
/// The worker that [`Turns::neighbour`] names.
const NEIGHBOUR: u8 = 1 << 7;
const BOUND_READY: u8 = Queue::Ready.bit();
const YIELDED: u8 = Queue::Yielded.bit() | Queue::Yielded.bit() << OPEN_SHIFT;

/// What a worker may take in its present loop.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Appetite {
    #[default]
    Usual,
    /// Background work too, even on worker 0, which is blocking on some.
    Background,
    /// Only what is bound to it.
    BoundOnly,
}

/// A worker's memory of whose turn it is.
#[derive(Default)]
pub(super) struct Turns {
    pub(super) appetite: Cell<Appetite>,
    /// Where to start looking among the sources: when a strand has ended, and at a tick.
    cursor: Cell<u32>,
    tick_cursor: Cell<u32>,
    /// The other worker that is looked at next.
    pub(super) neighbour: Cell<usize>,
    yields: Cell<u8>,
    slice: Timer,
    /// The countdown that follows the next tick, if work is still waiting then.
    ramp: Cell<i32>,
    background: Timer,
    /// The strand is background work that has waited long enough, and for one slice gives way only to
    /// work that is bound or of high priority.
    pub(super) overdue: Cell<bool>,
}

impl Turns {
    pub(super) const TICK: i32 = if cfg!(loom) { 8 } else { 256 };

    /// While work waits, the countdown starts at nothing and doubles, since the strand's jobs may be long.
    fn next_countdown(&self) -> i32 {
        if !self.slice.is_running() {
            self.ramp.set(0);
            return Self::TICK;
        }
        self.ramp.replace((2 * self.ramp.get() + 1).min(Self::TICK))
    }
}

/// A reason to interrupt a strand.
#[derive(Clone, Copy)]
pub(super) struct Rival {
    priority: Priority,
    /// Empty if the worker only has to stop, because it has been retired.
    sources: u8,
}

impl Worker {
    /// Counts a fork or a job. True if it is time for a tick, the worker was poked, or the stack is deep.
    #[inline(always)]
    pub(super) fn needs_a_look(&self) -> bool {
        let left = self.countdown.get().wrapping_sub(1);
        self.countdown.set(left);
        left < 0 || stack_position() < self.stack_limit.load(Relaxed)
    }

    /// Sends the forks of a job that is about to run down the slow path, if its children do not belong
    /// on this deque, or if it is background work, which looks for other work at every fork.
    #[inline]
    pub(super) fn watch_forks_of(&self, job: Job) {
        let lane = job.tree().lane();
        if lane != self.lane.get() || lane == Priority::Background as u8 {
            self.poke();
        }
    }

    /// Whether a fork may go on with its children on this stack.
    pub(super) fn may_run_in_place(&self) -> bool {
        !self.must_give_way() && stack_position() >= self.stack_floor.get()
    }

    /// Before a child runs in place: whether it should wait for other work.
    #[inline(always)]
    pub(super) fn must_give_way(&self) -> bool {
        self.needs_a_look() && self.is_wanted_elsewhere()
    }

    #[cold]
    fn is_wanted_elsewhere(&self) -> bool {
        self.rival().is_some() || hosted::a_host_is_cancelled()
    }

    /// What should interrupt the strand. If anything should, the next call finds it again.
    pub(super) fn rival(&self) -> Option<Rival> {
        let poked = self.stack_limit.load(Relaxed) == usize::MAX;
        if poked && self.deque.priority.get() == Priority::Normal && !self.runtime().injector.is_empty() {
            self.countdown.set(-1);
        }
        let tick = self.countdown.get() < 0;
        self.stack_limit.store(self.stack_floor.get(), Relaxed);
        let rival =
            if self.blocked.get() { self.rival_while_blocked(tick, poked) } else { self.find_rival(tick, poked) };
        if rival.is_some() {
            self.poke();
        } else if tick {
            self.countdown.set(self.turns.next_countdown());
        }
        rival
    }

    /// Only the blocked loop can tell whether waiting work is its own, so it gets a look once a slice,
    /// and when work of high priority arrives.
    fn rival_while_blocked(&self, tick: bool, poked: bool) -> Option<Rival> {
        let urgent =
            poked && self.deque.priority.get() != Priority::High && self.sources(Priority::High) & !YIELDED != 0;
        let waiting = urgent || tick && self.has_waited(self.has_own_work(), &self.turns.slice, SLICE);
        waiting.then_some(Rival { priority: Priority::Normal, sources: 0 })
    }

    fn find_rival(&self, tick: bool, poked: bool) -> Option<Rival> {
        let current = self.deque.priority.get();
        if self.lane.get() != NO_LANE && self.is_retired() {
            return Some(Rival { priority: current, sources: 0 });
        }
        if !tick && !poked {
            return None;
        }
        let overdue = self.turns.overdue.get() && !(tick && self.turns.slice.has_run_for(SLICE));
        self.turns.overdue.set(overdue);
        let tick = tick && !overdue;
        let neighbour = if tick { self.waiting_neighbour() } else { None };
        let sources = |priority| {
            let theirs = neighbour.is_some_and(|slot| slot.open.contents().queues(priority) != 0);
            self.sources(priority) | if theirs && self.may_start(priority) { NEIGHBOUR } else { 0 }
        };
        let rival = |priority, sources| (sources != 0).then_some(Rival { priority, sources });

        for priority in Priority::ALL.into_iter().take_while(|&priority| priority > current) {
            let waiting = sources(priority) & if tick { !0 } else { !YIELDED };
            let waiting = if overdue && priority == Priority::Normal { waiting & BOUND_READY } else { waiting };
            // Finding work in every other worker's queues takes time that only some cases are worth.
            let look = waiting == 0 && (tick || priority == Priority::High);
            if let Some(rival) = rival(priority, if look { self.elsewhere(priority) } else { waiting }) {
                return Some(rival);
            }
        }
        if tick {
            let starved = sources(Priority::Background);
            if current == Priority::Normal && self.has_waited(starved != 0, &self.turns.background, STARVED) {
                return rival(Priority::Background, starved);
            }
            let waiting = sources(current);
            if self.has_waited(waiting != 0, &self.turns.slice, SLICE) {
                return rival(current, waiting);
            }
        }
        rival(current, if poked { self.sources(current) & BOUND_READY } else { 0 })
    }

    fn has_waited(&self, is_waiting: bool, timer: &Timer, span: Duration) -> bool {
        if !is_waiting {
            timer.reset();
        }
        is_waiting && timer.has_run_for(span)
    }

    /// The next worker in turn, if its backlog has work: it may be stuck in a long job.
    fn waiting_neighbour(&self) -> Option<&Slot> {
        let slot = self.neighbour()?;
        let contents = slot.open.contents();
        let waiting = Priority::ALL.into_iter().any(|it| contents.queues(it) != 0 && self.may_start(it));
        if !waiting {
            self.next_neighbour();
        }
        waiting.then_some(slot)
    }

    fn neighbour(&self) -> Option<&Slot> {
        if self.turns.neighbour.get() == self.index {
            self.next_neighbour();
        }
        let index = self.turns.neighbour.get();
        (index != self.index && index < self.runtime().started()).then(|| self.runtime().slot(index))
    }

    fn next_neighbour(&self) {
        let next = self.turns.neighbour.get() + 1;
        self.turns.neighbour.set(if next < self.runtime().started() { next } else { 0 });
    }

    /// [`NEIGHBOUR`], set to a worker that has work of this priority to steal, or nothing.
    fn elsewhere(&self, priority: Priority) -> u8 {
        let (runtime, high) = (self.runtime(), priority == Priority::High);
        if !self.may_start(priority) || high && !runtime.urgent.load(Relaxed) {
            return 0;
        }
        let has_work = |slot: &&Slot| {
            let queues = slot.open.contents().queues(priority) & !Queue::Yielded.bit();
            slot.index != self.index && (slot.deque.offer().priority() == Some(priority) || queues != 0)
        };
        let mut found = runtime.slots().find(has_work);
        if high && found.is_none() {
            // Look again, since whoever queued work meanwhile saw the hint set and poked nobody.
            runtime.urgent.swap(false, SeqCst);
            found = runtime.slots().find(has_work).inspect(|_| runtime.urgent.store(true, Relaxed));
        }
        found.map_or(0, |slot| {
            self.turns.neighbour.set(slot.index);
            NEIGHBOUR
        })
    }

    /// Whether this worker may start work of this priority that is not bound to it.
    #[inline]
    pub(super) fn may_start(&self, priority: Priority) -> bool {
        let (count, appetite) = (self.runtime().num_threads(), self.turns.appetite.get());
        self.index < count
            && appetite != Appetite::BoundOnly
            && (priority != Priority::Background || self.index != 0 || count == 1 || appetite == Appetite::Background)
    }

    /// Which of this worker's own sources have work of this priority for it.
    #[inline]
    fn sources(&self, priority: Priority) -> u8 {
        let bound = self.bound.contents().queues(priority);
        if !self.may_start(priority) {
            return bound;
        }
        let injected = priority == Priority::Normal && !self.runtime().injector.is_empty();
        bound | self.open.contents().queues(priority) << OPEN_SHIFT | if injected { INJECTOR } else { 0 }
    }

    #[inline]
    pub(super) fn has_own_work(&self) -> bool {
        !self.bound.contents().is_empty() || !self.open.contents().is_empty() || !self.runtime().injector.is_empty()
    }

    /// Takes a rival's turn, shelving the strand.
    pub(super) fn switch_to(&self, rival: Rival) -> Option<Job> {
        let tick = self.countdown.get() < 0;
        let overdue = rival.priority < self.deque.priority.get();
        self.end_turn();
        if rival.sources == 0 {
            self.begin_strand(rival.priority);
            return None;
        }
        let job =
            self.take(rival.priority, rival.sources, if tick { &self.turns.tick_cursor } else { &self.turns.cursor });
        if overdue {
            self.turns.background.reset();
            job.inspect(|_| self.begin_overdue_turn());
        }
        job
    }

    fn begin_overdue_turn(&self) {
        self.turns.overdue.set(true);
        self.turns.slice.restart();
        self.turns.ramp.set(0);
        self.countdown.set(self.turns.next_countdown());
    }

    /// Notes that the waiting work has been looked at.
    pub(super) fn end_turn(&self) {
        self.stack_limit.store(self.stack_floor.get(), Relaxed);
        if self.countdown.get() < 0 {
            self.turns.ramp.set(0);
            self.countdown.set(self.turns.next_countdown());
            self.turns.slice.reset();
        }
    }

    /// For a worker that has just seen no work waiting anywhere, which is all that a tick would find out.
    pub(super) fn put_off_tick(&self) {
        self.countdown.set(Turns::TICK);
    }

    /// Starts a new strand from this worker's own backlogs, most urgent first, and yielded jobs last.
    #[inline]
    pub(super) fn take_waiting(&self) -> Option<Job> {
        let (bound, open) = (self.bound.contents(), self.open.contents());
        // Nearly always there is one queue to choose from, or none.
        if self.runtime().injector.is_empty() && !self.runtime().urgent.load(Relaxed) {
            let backlog = match (bound.is_empty(), open.is_empty()) {
                (true, true) => return None,
                (false, true) if bound.is_only(Priority::Normal, Queue::Ready) => &self.bound,
                (true, false) if open.is_only(Priority::Normal, Queue::Ready) && self.may_start(Priority::Normal) => {
                    &self.open
                }
                _ => return self.choose_waiting(),
            };
            return backlog
                .pop(Priority::Normal, Queue::Ready)
                .map(Entry::job)
                .inspect(|_| self.begin_strand(Priority::Normal));
        }
        self.choose_waiting()
    }

    fn choose_waiting(&self) -> Option<Job> {
        let take =
            |priority, sources| (sources != 0).then(|| self.take(priority, sources, &self.turns.cursor)).flatten();
        let (high, normal) = (self.sources(Priority::High), self.sources(Priority::Normal));
        take(Priority::High, high & !YIELDED)
            .or_else(|| take(Priority::High, self.elsewhere(Priority::High)))
            .or_else(|| take(Priority::Normal, normal & !YIELDED))
            .or_else(|| {
                let background = self.sources(Priority::Background);
                if high | normal == 0 {
                    self.turns.background.reset();
                    let helped = (background != 0).then(|| take(Priority::Normal, self.elsewhere(Priority::Normal)));
                    let fresh = background & !YIELDED;
                    return helped
                        .flatten()
                        .or_else(|| take(Priority::Background, if fresh != 0 { fresh } else { background }));
                }
                // What a job yields for may be queued behind another worker's long job.
                let yields = self.turns.yields.replace(self.turns.yields.get().wrapping_add(1));
                take(Priority::Normal, if yields.is_multiple_of(YIELDS_PER_LOOK) { NEIGHBOUR } else { 0 })
                    .or_else(|| {
                        let overdue = background != 0 && self.turns.background.has_run_for(OUTWAITED);
                        take(Priority::Background, if overdue { background } else { 0 })
                            .inspect(|_| self.begin_overdue_turn())
                    })
                    .or_else(|| take(Priority::High, high))
                    .or_else(|| take(Priority::Normal, normal))
            })
    }

    /// Takes work from the first of `sources` at or after `cursor`, and begins a strand with it.
    #[inline]
    fn take(&self, priority: Priority, sources: u8, cursor: &Cell<u32>) -> Option<Job> {
        let source = (sources.rotate_right(cursor.get()).trailing_zeros() + cursor.get()) % u8::BITS;
        cursor.set(source + 1);
        match 1 << source {
            INJECTOR => self.take_injected(),
            NEIGHBOUR => {
                let victim = self.neighbour().filter(|_| self.may_start(priority))?;
                self.next_neighbour();
                if victim.deque.offer().is_hidden() {
                    victim.deque.expose();
                }
                self.steal_from(victim, priority, true)
            }
            _ => {
                let is_bound = source < OPEN_SHIFT;
                let backlog = if is_bound { &self.bound } else { &self.open };
                match Queue::ALL[(source % OPEN_SHIFT) as usize] {
                    Queue::Shelved => self.unshelve(priority, backlog.pop_shelf(priority)?, is_bound),
                    queue => backlog.pop(priority, queue).map(Entry::job).inspect(|_| self.begin_strand(priority)),
                }
            }
        }
    }
}
