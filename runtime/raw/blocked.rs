//! What a thread does while it is blocked: a worker runs what it waits for and nothing else, and any
//! other thread just waits.

use crate::sys::park::Unparker;

use super::entry::Entry;
use super::hosted::Disclosure;
use super::job::{DONE, Job};
use super::kin::Kin;
use super::panic::AbortOnUnwind;
use super::seat::Visit;
use super::steal::BEFORE_EXPOSING;
use super::tree::TreeRef;
use super::worker::{Slot, Worker};
use crate::pool::{Cores, Priority, Queue, Sleeper, Spin, Timer};

/// How far into each end of a queue a spinning worker looks. Before it sleeps, it looks at everything.
const GLANCE: usize = 4;

/// Blocks until `job`, the root of `tree`, is [`DONE`]. `register` arranges to be unparked then.
pub(super) fn until_done(job: Job, tree: TreeRef, register: impl FnOnce(Unparker)) {
    let visit = Visit::if_worker(tree.get().runtime);
    let done = || job.is(DONE);
    match visit.as_ref().and_then(Visit::worker) {
        Some(worker) => worker.work_for(tree, &done, || register(worker.unparker.clone())),
        None => wait_outside(done, |unparker| {
            register(unparker);
            done
        }),
    }
}

/// Blocks a thread that is not a worker: for a moment until `early`, and failing that, until the test
/// that `register` returns.
pub(super) fn wait_outside<D: Fn() -> bool>(early: impl Fn() -> bool, register: impl FnOnce(Unparker) -> D) {
    // The workers have a core each, so this thread must keep offering its own.
    let mut spin = Spin::new(Cores::Crowded);
    while spin.pause(&early) {
        if early() {
            return;
        }
    }
    let (parker, unparker) = crate::sys::park::pair();
    let done = register(unparker);
    while !done() {
        parker.park();
    }
}

impl Worker {
    /// Runs the jobs in `tree`, and those that they wait for, until `done`. `register` is called before
    /// the worker first sleeps, and arranges for it to be unparked once `done`.
    pub(super) fn work_for(&self, tree: TreeRef, done: &dyn Fn() -> bool, register: impl FnOnce()) {
        let (mut register, mut disclosure) = (Some(register), Disclosure::default());
        self.work_for_kin(&Kin::new(tree), done, &mut || {
            let Some(register) = register.take() else { return };
            register();
            if disclosure.begin() {
                self.runtime().notify_blocked();
            }
        });
    }

    fn work_for_kin(&self, kin: &Kin, done: &dyn Fn() -> bool, register: &mut dyn FnMut()) {
        let _nested = self.nest(true);
        let wanted = |entry: Entry| kin.includes(entry.job());
        let guard = AbortOnUnwind;
        let mut ready: Option<Job> = None;
        while !done() {
            let mut turn = None;
            if self.needs_a_look() && self.rival().is_some() {
                let reach = if self.countdown.get() < 0 { usize::MAX } else { GLANCE };
                self.end_turn();
                turn = self.take_own(reach, &wanted);
                if turn.is_some_and(|entry| entry.job().tree().priority() == Priority::High) {
                    // There may be more.
                    self.poke();
                }
            }
            let next = ready.take().map(Entry::single).filter(|&entry| {
                let go_on = turn.is_none() && wanted(entry) && entry.job().thread().is_none_or(|it| it == self.index);
                if !go_on {
                    self.dispatch(entry);
                }
                go_on
            });
            let next = turn.or(next).or_else(|| self.pop_wanted(&wanted));
            ready = next.or_else(|| self.search_wanted(&wanted, done, register)).and_then(|it| self.run(it.job()));
        }
        ready.into_iter().for_each(|job| self.dispatch(Entry::single(job)));
        guard.disarm();
    }

    fn pop_wanted(&self, wanted: &impl Fn(Entry) -> bool) -> Option<Entry> {
        let newest = self.pop()?;
        if wanted(newest) {
            return Some(newest);
        }
        self.dispatch(newest);
        None
    }

    /// Takes a wanted job from this worker's backlogs or the injector.
    fn take_own(&self, reach: usize, wanted: &impl Fn(Entry) -> bool) -> Option<Entry> {
        self.move_injected(reach);
        // A job that has yielded comes after all the others.
        [&[Queue::Ready, Queue::Shelved][..], &[Queue::Yielded]].into_iter().find_map(|queues| {
            self.bound.remove(queues, reach, wanted).or_else(|| self.open.remove(queues, reach, wanted))
        })
    }

    fn take_kept(&self, reach: usize, wanted: &impl Fn(Entry) -> bool) -> Option<Entry> {
        let mut kept = self.kept.borrow_mut();
        let index = kept.len().checked_sub(1 + kept.iter().rev().take(reach).copied().position(wanted)?)?;
        Some(kept.remove(index))
    }

    /// Takes a wanted job from anywhere. With `expose`, private jobs are not missed.
    fn take_wanted(&self, reach: usize, expose: bool, wanted: &impl Fn(Entry) -> bool) -> Option<Entry> {
        let from_deque = |slot: &Slot| slot.deque.offer().priority().and_then(|_| slot.deque.remove(reach, wanted));
        let steal = |slot: &Slot| {
            let offer = slot.deque.offer();
            if expose && reach > GLANCE && offer.priority().is_some() {
                slot.deque.expose();
            } else if expose && offer.is_hidden() {
                slot.deque.expose_if_likely();
            }
            from_deque(slot).or_else(|| slot.open.remove(&Queue::ALL, reach, wanted)).inspect(|_| self.count_steal())
        };
        self.take_kept(reach, wanted)
            .or_else(|| from_deque(self))
            .or_else(|| self.take_own(reach, wanted))
            .or_else(|| self.runtime().slots().filter(|slot| slot.index != self.index).find_map(steal))
    }

    /// Looks for a wanted job until there is one or `done`, spinning at first and then asleep.
    fn search_wanted(
        &self,
        wanted: &impl Fn(Entry) -> bool,
        done: &dyn Fn() -> bool,
        register: &mut dyn FnMut(),
    ) -> Option<Entry> {
        let runtime = self.runtime();
        if self.may_pop() {
            self.publish();
        }
        self.set_busy(false);
        let found = 'search: loop {
            let (mut spin, waiting) = (runtime.spin(), Timer::default());
            loop {
                if done() {
                    break 'search None;
                }
                if let found @ Some(_) = self.take_wanted(GLANCE, waiting.has_run_for(BEFORE_EXPOSING), wanted) {
                    break 'search found;
                }
                if runtime.started() == 1 || !spin.pause(done) {
                    break;
                }
                spin.back_off();
            }
            register();
            runtime.sleep.lie_down(self.index, Sleeper::Blocked, false);
            let found = self.take_wanted(usize::MAX, true, wanted);
            if found.is_none() && !done() {
                self.park();
            }
            runtime.sleep.get_up(self.index, Sleeper::Blocked);
            if found.is_some() {
                break found;
            }
        };
        self.set_busy(true);
        found
    }
}
