//! Keeping worker 0 for its caller.
//!
//! While the main thread's body awaits children, a stranger's long task on worker 0 would hold up the frame. So that
//! worker's loop has a filter, which applies whenever the body begins to await children, and is lifted when the body
//! waits for anything else, or has waited for [`FRAME_WINDOW`].

use std::cell::Cell;
use std::time::Duration;

use super::tuning::FRAME_WINDOW;
use super::{Filter, Hooks, Pool, Priority, Task};
use crate::sys::clock::{Instant, Stopwatch};
use crate::sys::deque::Word;

/// What the reservation means for a worker's innermost loop.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Reserving {
    /// The loop is not that of the main thread's outermost blocking call.
    #[default]
    Never,
    /// Its filter is a [`Reserved`], which applies.
    Now,
    /// Its filter is a [`Reserved`], which is lifted.
    NotNow,
}

/// One worker's state. Only worker 0's ever changes.
#[derive(Default)]
pub(crate) struct Reservation {
    /// Whoever begins a loop sets this, and puts it back afterwards.
    pub(crate) reserving: Cell<Reserving>,
    waited: Stopwatch,
    has_lapsed: Cell<bool>,
    /// The body's present await is of background work, or the blocking call itself is.
    awaits_background: Cell<bool>,
    caller_awaits_background: Cell<bool>,
    /// The id of a task of the body's that would keep worker 0 from bound work, and so is left to the other workers.
    pub(crate) declined: Cell<Option<usize>>,
}

impl Reservation {
    /// The main thread's outermost blocking call begins. False if worker 0 is the only one of the `workers`.
    pub(crate) fn begin_call(&self, workers: usize, awaits_background: bool) -> bool {
        self.caller_awaits_background.set(awaits_background);
        self.begin(workers, awaits_background);
        self.reserving.get() == Reserving::Now
    }

    /// The main body begins to await children.
    #[inline]
    pub(crate) fn begin(&self, workers: usize, awaits_background: bool) {
        if self.reserving.get() != Reserving::Never && workers > 1 {
            self.reserving.set(Reserving::Now);
            self.waited.reset();
            self.has_lapsed.set(false);
            self.declined.set(None);
            self.awaits_background.set(awaits_background || self.caller_awaits_background.get());
        }
    }

    /// Leaves a task to the other workers, until the reservation lapses. False if worker 0 is not reserved now.
    pub(crate) fn decline(&self, id: usize) -> bool {
        let is_reserved = self.reserving.get() == Reserving::Now && !self.has_lapsed.get();
        self.declined.set(is_reserved.then_some(id));
        is_reserved
    }

    /// The main body waits for something else.
    pub(crate) fn end(&self, workers: usize) {
        if self.reserving.get() != Reserving::Never {
            self.awaits_background.set(self.caller_awaits_background.get());
            self.lapse(workers);
        }
    }

    /// Lets worker 0 start other work. Only a filter can let it start the background work that it waits for as well.
    fn lapse(&self, workers: usize) {
        self.has_lapsed.set(true);
        self.declined.set(None);
        if !self.awaits_background.get() || workers == 1 {
            self.reserving.set(Reserving::NotNow);
        }
    }
}

/// Worker 0's filter.
pub(crate) struct Reserved<'a, H: Hooks> {
    pub(crate) pool: &'a Pool<H>,
    pub(crate) reservation: &'a Reservation,
    /// Accepts what the caller's blocking call waits for.
    pub(crate) call: &'a dyn Filter<H::Task>,
    /// Whether the body has scheduled the task. The blocking call then waits for it, but the body's await does not.
    pub(crate) is_scheduled_by_body: fn(&H::Task) -> bool,
}

impl<H: Hooks> Filter<H::Task> for Reserved<'_, H> {
    fn accepts(&self, task: &H::Task) -> bool {
        match task.priority() {
            _ if task.bound_to().is_some() => true,
            _ if self.reservation.declined.get() == Some(task.id()) => false,
            Priority::Background => self.allows(Priority::Background) && self.call.accepts(task),
            _ => self.reservation.has_lapsed.get() || !(self.is_scheduled_by_body)(task) && self.call.accepts(task),
        }
    }

    fn allows(&self, priority: Priority) -> bool {
        priority != Priority::Background || self.reservation.awaits_background.get()
    }

    fn waited(&self, now: Instant) -> Duration {
        let (waited, workers) = (self.reservation.waited.elapsed(now), self.pool.num_workers());
        if waited >= FRAME_WINDOW || workers == 1 {
            self.reservation.lapse(workers);
        }
        waited
    }

    fn changes_within(&self, now: Instant) -> Option<Duration> {
        match self.reservation {
            // The worker that asks still has this filter, though it has just been lifted.
            it if it.reserving.get() == Reserving::NotNow => Some(Duration::ZERO),
            it if it.has_lapsed.get() => self.call.changes_within(now),
            it => Some(FRAME_WINDOW.saturating_sub(it.waited.elapsed(now))),
        }
    }
}
