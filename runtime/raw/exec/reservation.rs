//! Keeping worker 0 for its caller.
//!
//! While the main thread's body awaits children, a stranger's long job on worker 0 would hold up the frame. So that
//! worker's loop gets a filter whenever the body begins to await children, and loses it when the body waits for
//! anything else, or has waited for [`FRAME_WINDOW`].

use std::time::Duration;

use super::context::Context;
use crate::pool::tuning::FRAME_WINDOW;
use crate::pool::{Filter, Priority, Task};
use crate::raw::job::Runnable;
use crate::sys::clock::Instant;

impl Context {
    /// The main thread's outermost blocking call begins. False if worker 0 is the only one.
    pub fn reserve_for_caller(&self, awaits_background: bool) -> bool {
        self.local().reservation.caller_awaits_background.set(awaits_background);
        self.reserve(awaits_background);
        self.local().filter.get().is_some()
    }

    /// The main body begins to await children.
    #[inline]
    pub fn reserve(&self, awaits_background: bool) {
        let reservation = &self.local().reservation;
        if let Some(filter) = reservation.filter.get().filter(|_| self.registry().num_threads() > 1) {
            self.local().filter.set(Some(filter));
            reservation.waited.reset();
            reservation.has_lapsed.set(false);
            reservation.awaits_background.set(awaits_background || reservation.caller_awaits_background.get());
        }
    }

    /// The main body waits for something else.
    pub(super) fn end_reservation(&self) {
        let reservation = &self.local().reservation;
        if reservation.filter.get().is_some() {
            reservation.awaits_background.set(reservation.caller_awaits_background.get());
            self.lapse();
        }
    }

    /// Lets worker 0 start other work. Only a filter can let it start the background work that it waits for as well.
    fn lapse(&self) {
        let reservation = &self.local().reservation;
        reservation.has_lapsed.set(true);
        if !reservation.awaits_background.get() || self.registry().num_threads() == 1 {
            self.local().filter.set(None);
        }
    }
}

/// Worker 0's filter. The wrapped one accepts what the caller's blocking call waits for.
pub(super) struct Reserved<'a>(pub(super) &'a Context, pub(super) &'a dyn Filter<Runnable>);

impl Filter<Runnable> for Reserved<'_> {
    fn accepts(&self, job: &Runnable) -> bool {
        let view = job.view();
        if view.bound_to().is_some() {
            return true;
        }
        // What the body has scheduled is under the blocking call, but the body's await does not wait for it.
        let is_of_body =
            || view.parent().is_some_and(|parent| parent.trailer().is_some_and(|it| it.is_main_body.get()));
        let is_awaited = || !(view.state().is_scheduled() && is_of_body()) && self.1.accepts(job);
        match job.priority() {
            Priority::Background => self.allows(Priority::Background) && self.1.accepts(job),
            _ => self.0.local().reservation.has_lapsed.get() || is_awaited(),
        }
    }

    fn allows(&self, priority: Priority) -> bool {
        priority != Priority::Background || self.0.local().reservation.awaits_background.get()
    }

    fn waited(&self, now: Instant) -> Duration {
        let waited = self.0.local().reservation.waited.elapsed(now);
        if waited >= FRAME_WINDOW || self.0.registry().num_threads() == 1 {
            self.0.lapse();
        }
        waited
    }

    fn changes_within(&self, now: Instant) -> Option<Duration> {
        match (self.0.local().filter.get(), &self.0.local().reservation) {
            // The worker that asks still has this filter, though the context has just lost it.
            (None, _) => Some(Duration::ZERO),
            (_, it) if it.has_lapsed.get() => self.1.changes_within(now),
            (_, it) => Some(FRAME_WINDOW.saturating_sub(it.waited.elapsed(now))),
        }
    }
}
