//! The work loop: following one strand of jobs after another.

use super::entry::Entry;
use super::job::Job;
use super::memory;
use super::panic::AbortOnUnwind;
use super::route::Place;
use super::thread::stack_position;
use super::worker::Worker;
use crate::pool::Queue;

/// How much stack children that are polled in place may use before a fork queues them instead.
const STACK_BUDGET: usize = 32 * 1024;

/// A loop on a worker's stack. Dropping it returns to what the worker did before.
pub(super) struct Nested<'a> {
    worker: &'a Worker,
    job: Option<Job>,
    blocked: bool,
    stack_floor: usize,
    _allocator: memory::Choice,
}

impl Drop for Nested<'_> {
    fn drop(&mut self) {
        self.worker.job.set(self.job);
        self.worker.blocked.set(self.blocked);
        self.worker.stack_floor.set(self.stack_floor);
        // Pokes may have been ignored meanwhile.
        self.worker.poke();
    }
}

impl Worker {
    /// Begins a loop, with a fresh budget of stack and the runtime's own allocator.
    pub(super) fn nest(&self, blocked: bool) -> Nested<'_> {
        let stack_floor = self.stack_floor.replace(stack_position().saturating_sub(STACK_BUDGET));
        self.poke();
        Nested {
            worker: self,
            job: self.job.take(),
            blocked: self.blocked.replace(blocked),
            stack_floor,
            _allocator: memory::choose(self.runtime().config.allocator),
        }
    }

    /// Runs any work until `done`. Whoever makes that true then unparks this worker.
    pub(super) fn work_until(&self, done: &impl Fn() -> bool) {
        let _nested = self.nest(false);
        self.work(done, || {
            self.take_waiting().or_else(|| self.if_it_belongs_here(self.pay())).or_else(|| self.search(done))
        });
    }

    /// Follows strands until `done`, and gets each new one from `begin`.
    #[inline]
    pub(super) fn work(&self, done: &impl Fn() -> bool, begin: impl Fn() -> Option<Job>) {
        let guard = AbortOnUnwind;
        let mut ready = None;
        while !done() {
            let Some(job) = self.next_job(ready.take(), &begin) else { continue };
            if self.must_pay_before(job)
                && let Some(resumed) = self.pay()
            {
                self.dispatch(Entry::single(job));
                ready = Some(resumed);
            } else {
                // This loop is never inside a job of this worker's, so whichever woke itself has returned.
                self.self_woken.set(None);
                ready = self.run(job);
            }
        }
        self.wrap_up(ready);
        guard.disarm();
    }

    /// Puts all that the strand has made ready on its stacks, before the worker turns to something else.
    pub(super) fn wrap_up(&self, ready: Option<Job>) {
        ready.into_iter().chain(self.pay()).for_each(|job| self.dispatch(Entry::single(job)));
    }

    /// `ready` is what the last job made ready.
    #[inline(always)]
    fn next_job(&self, ready: Option<Job>, begin: &impl Fn() -> Option<Job>) -> Option<Job> {
        if self.needs_a_look() {
            // Without a strand to interrupt, a poke is answered by taking turns as usual.
            if ready.is_none() && !self.may_pop() && self.countdown.get() >= 0 {
                self.end_turn();
            } else if let Some(rival) = self.rival() {
                self.wrap_up(ready);
                return self.switch_to(rival);
            }
        }
        if let Some(job) = self.if_it_belongs_here(ready).or_else(|| self.pop().map(Entry::job)) {
            return Some(job);
        }
        // A parent's debt is part of this strand. The runtime's can run on through the backlog.
        if self.owed.get().0.is_some() {
            return self.if_it_belongs_here(self.pay());
        }
        begin()
    }

    /// Returns the job if it is part of this strand, and otherwise queues it where it belongs.
    #[inline]
    pub(super) fn if_it_belongs_here(&self, job: Option<Job>) -> Option<Job> {
        if self.place(job?) != Place::Elsewhere {
            return job;
        }
        self.runtime().enqueue(Some(self), job?, Queue::Ready);
        None
    }
}
