//! Taking one task from inside another, which asks to do something useful while it waits.

use std::time::Duration;

use super::select::{Reach, Source};
use super::{Filter, Hooks, Priority, Worker};
use crate::sys::clock::Instant;

/// The filter for that. It accepts any task that the worker could start if it were idle.
pub(crate) struct AnyTask {
    allows_background: bool,
}

impl<T> Filter<T> for AnyTask {
    fn accepts(&self, _: &T) -> bool {
        true
    }

    fn allows(&self, priority: Priority) -> bool {
        priority != Priority::Background || self.allows_background
    }

    fn waited(&self, _: Instant) -> Duration {
        Duration::ZERO
    }

    fn changes_within(&self, _: Instant) -> Option<Duration> {
        None
    }
}

impl<H: Hooks> Worker<'_, H> {
    /// Worker 0 is kept free of background work, unless that is what it is running.
    pub(crate) fn any_task(&self) -> AnyTask {
        let is_kept_free = self.remote().index == 0 && self.pool.num_workers() > 1;
        AnyTask { allows_background: !is_kept_free || self.priority() == Priority::Background }
    }

    /// Begins a stack with the most urgent task of this worker's sources, or with `may_steal` of another worker's.
    pub(crate) fn take_single(&self, may_steal: bool) -> Option<H::Task> {
        let reach = Reach::far();
        Priority::ALL.into_iter().find_map(|priority| {
            let own = Source::first(self.sources(priority)).and_then(|source| self.take(priority, source, &reach));
            own.or_else(|| may_steal.then(|| self.steal_any(priority, &reach))?)
        })
    }

    /// Begins a stack with any work of another worker's that this one may start.
    pub(crate) fn steal_single(&self) -> Option<H::Task> {
        Priority::ALL.into_iter().filter(|&priority| self.may_start(priority)).find_map(|priority| {
            self.victims().find_map(|victim| self.steal_from(victim, priority, !0, true, &Reach::near()))
        })
    }

    /// Whether its stack or its own run queues seem to hold a task.
    pub(crate) fn has_own_tasks(&self) -> bool {
        self.slot.stealer().status().tag().is_some()
            || !self.local().bound_stack.borrow().is_empty()
            || !(self.remote().bound.mask().is_empty() && self.remote().stealable.mask().is_empty())
    }
}
