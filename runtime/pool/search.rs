//! What a worker with nothing to do does: it steals, spins for a moment, and sleeps.

use std::cell::Cell;
use std::time::Duration;

use super::run_queue::QueueMask;
use super::select::Reach;
use super::sleep::Sleeper;
use super::tuning::{FAR_SCAN_DEPTH, HANDOVER, SLICE, STAGGER, WAKE_FANOUT};
use super::{Backoff, Hooks, Priority, Worker, WorkerSlot};
use crate::sys::alloc;
use crate::sys::clock::{self, Instant, Stopwatch};
use crate::sys::deque::DequeStatus;
use crate::sys::sync::advisory;
use crate::sys::sync::atomic::Ordering::Relaxed;

/// What a thief saw of another worker's deque and stealable queue.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Snapshot {
    deque: DequeStatus,
    queue: QueueMask,
}

impl Snapshot {
    fn is_empty(self) -> bool {
        self.deque.tag().is_none() && self.queue.is_empty()
    }

    fn has(self, priority: Priority) -> bool {
        self.deque.tag() == Some(priority as u8) || self.queue.lanes(priority) != 0
    }
}

impl<H: Hooks> Worker<'_, H> {
    /// Asking a filter about a task takes some tens of nanoseconds. So looking this deep takes a small part of the time
    /// that the worker has waited, however much unrelated work is queued, and in the end it sees everything.
    pub(super) fn reach_at(&self, now: Instant) -> Reach {
        let waited = self.filter.map_or(Duration::ZERO, |filter| filter.waited(now));
        let depth = if clock::IS_REAL { usize::try_from(waited.as_nanos() / 512).ok() } else { None };
        Reach { depth: depth.unwrap_or(usize::MAX).max(FAR_SCAN_DEPTH), was_partial: Cell::new(false) }
    }

    /// Waits a moment for `done`, if there is nothing else to do. A task that does not suspend stays on this
    /// core, and so do its ancestors and their data.
    pub(crate) fn spin_before_suspend(&self, done: impl Fn() -> bool) {
        let has_work = || {
            let is_stealable =
                |it| self.is_eligible(it) && it != Priority::Background && self.find_victim(it, !0).is_some();
            self.may_pop() || self.sources(self.priority()) != 0 || Priority::ALL.into_iter().any(is_stealable)
        };
        let waiting = Stopwatch::default();
        while clock::IS_REAL && !done() && !has_work() && waiting.elapsed(Instant::now()) < HANDOVER {
            clock::spin_loop();
        }
    }

    /// Looks for work until there is some or `done`, spinning at first and then asleep. Whoever makes `done` true
    /// unparks the worker, which `before_sleep` may arrange. With a filter, it also returns after each sleep.
    pub(crate) fn search(&self, done: &dyn Fn() -> bool, before_sleep: &dyn Fn()) -> Option<H::Task> {
        let (policy, sleep) = (&self.local().steal_policy, &self.pool.sleep);
        if self.may_pop() {
            self.publish();
        }
        let mut backoff = Backoff::new(self.pool.cores());
        self.become_idle(backoff.now);
        self.settle_permit();
        policy.judge_last_steal(backoff.now);
        let (mut is_counted, only_private) = (false, Stopwatch::default());
        // If all thieves looked at once, they would all queue for the same cache line.
        let least_pause = STAGGER * (self.pool.num_workers().min(self.pool.settings.cpus).saturating_sub(2) as u32);
        let found = loop {
            if done() {
                break None;
            }
            if let found @ Some(_) =
                advisory(|| self.take_own(&Reach::near()).or_else(|| self.look_around(&mut backoff, &only_private)))
            {
                break found;
            }
            if self.filter.is_none() {
                self.local().fairness.reset_timers();
                // While nobody sleeps, searching is nobody else's business, and writes nothing shared.
                if !is_counted && !self.is_retired() && advisory(|| sleep.has_sleepers()) {
                    sleep.start_searching();
                    is_counted = true;
                }
            }
            let may_spin = self.filter.map_or(!self.is_retired(), |_| self.pool.slots().len() > 1);
            if may_spin
                && backoff.pause(policy.pause().max(least_pause), || done() || !self.remote().bound.mask().is_empty())
            {
                continue;
            }
            before_sleep();
            if self.filter.is_some() {
                break self.sleep_blocked(done);
            }
            is_counted = self.sleep_idle(is_counted, done);
            policy.reset();
            backoff = Backoff::new(self.pool.cores());
        };
        if is_counted {
            self.stop_searching();
        }
        self.resume_at(backoff.now);
        if self.remote().activity() > Some(Priority::Background) {
            self.pool.note_urgent_work(backoff.now);
        }
        found
    }

    /// Takes from this worker's queues, or from under the tasks on its stack that its filter refuses.
    fn take_own(&self, reach: &Reach) -> Option<H::Task> {
        let buried = || {
            let bound = self.take_oldest_bound().inspect(|_| self.begin_stack(self.priority()));
            bound.or_else(|| self.steal_from_deque(self.slot, self.priority(), true, reach))
        };
        self.may_pop().then(buried).flatten().or_else(|| self.has_queued_work().then(|| self.choose(reach))?)
    }

    /// Looks at every other worker once, and steals the most urgent work that the steal policy allows.
    fn look_around(&self, backoff: &mut Backoff, only_private: &Stopwatch) -> Option<H::Task> {
        let (policy, reach) = (&self.local().steal_policy, Reach::near());
        // The list of workers only grows, so a length that is read afterwards covers these.
        let victims = self.victims();
        let mut seen = self.local().seen.take();
        seen.resize(self.pool.slots().len(), Snapshot::default());
        let (mut has_missed_work, mut has_seen_work, mut unpublished) = (false, false, None);
        let mut stolen = None;
        // A hint spares the thief a pass over all workers for each priority.
        let is_preferred = |priority| match priority {
            Priority::Normal => !self.pool.is_hinted(Priority::High),
            _ => priority == Priority::High,
        };
        let mut fallback: Option<(&WorkerSlot<H>, Priority)> = None;
        for victim in victims {
            let now = Snapshot { deque: victim.stealer().status(), queue: victim.remote().stealable.mask() };
            let before = std::mem::replace(&mut seen[victim.remote().index], now);
            has_missed_work |= before != now
                && (now.is_empty() || !before.is_empty())
                && (before.has(Priority::Normal) || before.has(Priority::High) || self.may_start(Priority::Background));
            if now.is_empty() {
                continue;
            }
            let in_deque =
                |it| now.deque.tag() == Some(it as u8) && (!policy.is_throttled() || now.deque == before.deque);
            let in_queue = |it| now.queue.lanes(it) != 0 && (!policy.is_throttled() || now.queue == before.queue);
            has_seen_work |= now.has(Priority::Normal) || now.has(Priority::High);
            let Some(priority) =
                Priority::ALL.into_iter().find(|&it| (in_deque(it) || in_queue(it)) && self.may_start(it))
            else {
                continue;
            };
            if now.deque.has_only_private() && !in_queue(priority) {
                unpublished = unpublished.or(Some((victim, priority)));
            } else if is_preferred(priority) || self.filter.is_some() {
                stolen = self.steal_from(victim, priority, !0, false, &reach);
                if stolen.is_some() {
                    break;
                }
            } else if fallback.is_none_or(|(_, best)| priority > best) {
                fallback = Some((victim, priority));
            }
        }
        self.local().seen.replace(seen);
        if stolen.is_none() {
            // The owner publishes at its next push or pop, which costs far less than doing it for the owner.
            match unpublished {
                Some(_) if only_private.elapsed(backoff.now) >= self.pool.fence_cost() => {
                    only_private.reset();
                    backoff.awaits_publication = false;
                    self.victims()
                        .find(|it| it.stealer().status().has_only_private() && it.stealer().seems_to_have_private())
                        .inspect(|victim| victim.stealer().force_publish());
                }
                Some((_, waiting)) => {
                    if backoff.awaits_publication {
                        backoff.stay_awake();
                    }
                    fallback = fallback.filter(|&(_, priority)| priority >= waiting);
                }
                None => only_private.reset(),
            }
            stolen = fallback.and_then(|(victim, priority)| self.steal_from(victim, priority, !0, false, &reach));
        }
        let Some(task) = stolen else {
            if has_missed_work || has_seen_work && self.filter.is_some() {
                policy.throttle();
            } else if !has_seen_work {
                policy.relax();
            }
            if has_missed_work && self.filter.is_none() {
                backoff.stay_awake();
            }
            return None;
        };
        policy.note_steal(backoff.now);
        Some(task)
    }

    /// If work is left, the last searcher wakes others. This is the next level of the tree in which the pool wakes.
    fn stop_searching(&self) {
        let Some(waking) = self.pool.sleep.stop_searching().filter(|_| self.pool.sleep.has_sleepers()) else { return };
        for priority in Priority::ALL {
            // A task may be half of a loop or a vector, and soon become more.
            if let tasks @ 1.. = self.pool.count_stealable(priority, waking + WAKE_FANOUT) {
                self.pool.notify_work(priority, (2 * tasks).saturating_sub(waking));
            }
        }
    }

    /// Sleeps until there is work that this worker may start. Returns whether it then counts as searching.
    fn sleep_idle(&self, is_counted: bool, done: &dyn Fn() -> bool) -> bool {
        let (pool, index) = (self.pool, self.remote().index);
        if self.is_retired() {
            is_counted.then(|| self.stop_searching());
            alloc::trim();
            self.park(None);
            return false;
        }
        // Only the fence can tell for certain that such a deque is empty, and let this worker sleep.
        for victim in self.victims() {
            let status = victim.stealer().status();
            if status.has_only_private() && status.tag().is_some_and(|tag| self.may_start(Priority::from_bits(tag))) {
                victim.stealer().force_publish();
            } else if status.tag().is_some() {
                // Steals only try the lock, and this work will keep the worker from sleeping.
                victim.stealer().wait_for_holder();
            }
        }
        pool.sleep.prepare_park(index, Sleeper::Idle, is_counted);
        let has_background = || pool.has_stealable_work(Priority::Background);
        let is_eligible = self.is_eligible(Priority::Background);
        if is_counted && !is_eligible && has_background() {
            // Another searcher may have left that work to this one.
            pool.notify_work(Priority::Background, 1);
        }
        let has_work = || {
            !self.remote().bound.mask().is_empty()
                || Priority::ALL
                    .into_iter()
                    .any(|priority| pool.has_stealable_work(priority) && self.may_start(priority))
        };
        while !done() && !self.is_retired() && !has_work() && pool.sleep.is_asleep(index, Sleeper::Idle) {
            alloc::trim();
            // Nobody announces the end of the quota, so one sleeper waits for it.
            let sets_timer =
                clock::IS_REAL && is_eligible && has_background() && !pool.quota.has_timer.swap(true, Relaxed);
            self.park(sets_timer.then(|| pool.quota_lasts()));
            if sets_timer {
                pool.quota.has_timer.store(false, Relaxed);
            }
        }
        pool.sleep.finish_park(index, Sleeper::Idle);
        true
    }

    /// Looks everywhere for a task that the filter accepts, and sleeps once if there is none.
    fn sleep_blocked(&self, done: &dyn Fn() -> bool) -> Option<H::Task> {
        let (now, filter, index) = (Instant::now(), self.filter?, self.remote().index);
        let reach = self.reach_at(now);
        self.suspend_stack();
        self.pool.sleep.prepare_park(index, Sleeper::Blocked, false);
        let steal = |victim: &WorkerSlot<H>| {
            victim.stealer().force_publish();
            Priority::ALL.into_iter().find_map(|priority| self.steal_from(victim, priority, !0, true, &reach))
        };
        let found = self.take_own(&reach).or_else(|| self.victims().find_map(steal));
        if found.is_none() && !done() {
            // What it waits for may be background work that lacks a permit. Its own task asks for one again later.
            if self.release_permit() {
                self.pool.notify_work(Priority::Background, 1);
            }
            // If some queue was too long, it looks again, twice as deep, when it has waited twice as long.
            let retry = reach.was_partial.get().then(|| filter.waited(now).max(SLICE));
            self.park(retry.into_iter().chain(filter.changes_within(now)).min());
            self.local().steal_policy.reset();
        }
        self.pool.sleep.finish_park(index, Sleeper::Blocked);
        found
    }
}
