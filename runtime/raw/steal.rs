//! What a worker with nothing to do does: it steals, spins for a moment, and sleeps.

use std::time::Duration;

use super::entry::Entry;
use super::job::Job;
use super::offer::Offer;
use super::shared::Life;
use super::worker::{Slot, Worker};
use super::{hosted, memory};
use crate::pool::{Contents, Priority, Queue, Sleeper, Spin, Timer};
use crate::sys::sync::atomic::Ordering::Relaxed;

/// The most jobs that move from one backlog to another at a time.
const BATCH: usize = 64;
/// How long a thief gives an owner to publish its private jobs: about what it takes to do that for it.
pub(super) const BEFORE_EXPOSING: Duration = Duration::from_micros(3);
/// How long a parent waits in place for stolen children.
const LINGER: Duration = Duration::from_micros(2);

/// What a thief saw of another worker's queues.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Sight {
    offer: Offer,
    contents: Contents,
}

impl Sight {
    fn is_nothing(&self) -> bool {
        self.offer.priority().is_none() && self.contents.is_empty()
    }
}

impl Worker {
    /// Waits a moment for `done`, if there is nothing else to do. A parent that does not suspend stays on this
    /// core, and so do its ancestors and their data.
    pub(super) fn linger(&self, done: impl Fn() -> bool) -> bool {
        let runtime = self.runtime();
        let has_work =
            || !self.bound.contents().is_empty() || Priority::ALL.into_iter().any(|it| runtime.has_open_work(it));
        // A cancelled job further up this stack goes only once the running one has suspended.
        let (waiting, may_stay) = (Timer::default(), !hosted::a_host_is_cancelled());
        while may_stay && !self.may_pop() && !has_work() && !waiting.has_run_for(LINGER) {
            self.put_off_tick();
            if done() {
                return true;
            }
            crate::sys::clock::spin_loop();
        }
        done()
    }

    /// Takes a batch from the injector, and returns its first job.
    pub(super) fn take_injected(&self) -> Option<Job> {
        let first = self.runtime().injector.pop()?;
        self.move_injected(BATCH / 2);
        self.begin_strand(Priority::Normal);
        Some(first.job())
    }

    /// Moves up to `most` jobs from the injector to this worker's backlog.
    pub(super) fn move_injected(&self, most: usize) {
        let mut loot = self.loot.borrow_mut();
        loot.extend(std::iter::from_fn(|| self.runtime().injector.pop()).take(most));
        let moved = !loot.is_empty();
        if moved {
            self.open.extend(Priority::Normal, Queue::Ready, loot.drain(..));
            loot.shrink_to(1024);
        }
        drop(loot);
        if moved {
            self.runtime().announce(Priority::Normal);
        }
    }

    /// Steals work of this priority and begins a strand with it. A job that has yielded is left alone
    /// by a thief that `is_busy`.
    pub(super) fn steal_from(&self, victim: &Slot, priority: Priority, is_busy: bool) -> Option<Job> {
        let queues = victim.open.contents().queues(priority) & if is_busy { !Queue::Yielded.bit() } else { !0 };
        let queue = Queue::ALL.into_iter().find(|queue| queues & queue.bit() != 0);
        let mut loot = self.loot.take();
        let job = match queue {
            Some(Queue::Shelved) => victim.open.pop_shelf(priority).and_then(|it| self.unshelve(priority, it, false)),
            Some(queue) => {
                victim.open.pop_half(priority, queue, BATCH, &mut loot);
                if loot.len() > 1 {
                    self.open.extend(priority, queue, loot.drain(1..));
                    self.runtime().announce(priority);
                }
                loot.pop().map(Entry::job).inspect(|_| self.begin_strand(priority))
            }
            None if victim.deque.offer().priority() == Some(priority) => {
                victim.deque.steal(priority, &mut loot);
                self.temper.expects_work.set(loot.first().is_some_and(|entry| entry.is_flat()));
                // The jobs are in the victim's cache. Asking for them all now overlaps the misses.
                loot.iter().for_each(|entry| _ = std::hint::black_box(entry.job().state()));
                loot.pop().map(Entry::job).inspect(|_| {
                    self.begin_strand(priority);
                    loot.drain(..).for_each(|entry| self.push(entry));
                })
            }
            None => None,
        };
        self.loot.replace(loot);
        job.inspect(|_| self.count_steal())
    }

    /// Looks for work until there is some or `done`, spinning at first and then asleep.
    pub(super) fn search(&self, done: &dyn Fn() -> bool) -> Option<Job> {
        let runtime = self.runtime();
        self.set_busy(false);
        let (mut searching, hidden) = (false, Timer::default());
        let found = 'search: loop {
            let mut spin = runtime.spin();
            self.temper.review(&mut spin);
            loop {
                let is_done = done();
                let job =
                    if is_done { None } else { self.take_waiting().or_else(|| self.look_around(&mut spin, &hidden)) };
                if is_done || job.is_some() {
                    self.temper.note_success(&spin);
                    break 'search job;
                }
                if self.is_retired() {
                    break;
                }
                // While nobody sleeps, searching is nobody else's business, and writes nothing shared.
                if !searching && runtime.sleep.has_sleepers() {
                    runtime.sleep.start_searching();
                    searching = true;
                }
                let is_calm = self.seen.borrow().iter().all(Sight::is_nothing);
                if is_calm {
                    self.put_off_tick();
                }
                let pounces = is_calm && self.temper.is_eager(&spin);
                let has_work =
                    || !self.bound.contents().is_empty() || pounces && runtime.has_open_work(Priority::Normal);
                if !spin.pause(|| done() || has_work()) {
                    break;
                }
            }
            // Only the fence can tell for certain that such a deque is empty, and let this worker sleep.
            self.hiding().for_each(|(slot, _)| slot.deque.expose());
            if self.is_retired() {
                self.stop_searching(std::mem::take(&mut searching));
                self.rest();
            } else {
                self.sleep(searching, done);
                searching = true;
            }
        };
        self.stop_searching(searching);
        self.set_busy(true);
        found
    }

    /// Wakes the other workers, since idle ones trim the pools before they park again. False if there is none.
    pub(super) fn leave_trimming_to_others(&self) -> bool {
        let runtime = self.runtime();
        let others = runtime.slots().filter(|slot| slot.index != self.index && slot.holder.load(Relaxed) != 0);
        runtime.life() != Life::Ended && others.map(Slot::unpark).count() != 0
    }

    fn rest(&self) {
        memory::trim();
        self.park();
    }

    fn stop_searching(&self, searching: bool) {
        let runtime = self.runtime();
        if searching && runtime.sleep.stop_searching() {
            Priority::ALL.into_iter().filter(|&it| runtime.has_open_work(it)).for_each(|it| runtime.announce(it));
        }
    }

    /// Steals the most urgent work that was already on offer at the last look, or sooner if its
    /// [`Temper`](crate::pool::Temper) allows.
    fn look_around(&self, spin: &mut Spin, hidden_for: &Timer) -> Option<Job> {
        let runtime = self.runtime();
        let count = runtime.started();
        let mut seen = self.seen.borrow_mut();
        seen.resize(count, Default::default());
        let is_eager = self.temper.is_eager(spin);
        let expects_work = self.temper.expects_work.take();
        let (mut best, mut fleeting, mut hidden) = (None, false, false);
        for index in (self.index + 1..count).chain(0..self.index.min(count)) {
            let slot = runtime.slot(index);
            let now @ Sight { offer, contents } = Sight { offer: slot.deque.offer(), contents: slot.open.contents() };
            let before = std::mem::replace(&mut seen[index], now);
            let is_new = before.is_nothing() && offer.follows(before.offer);
            let lasting = |priority| {
                (offer == before.offer || is_new && is_eager || expects_work) && offer.priority() == Some(priority)
                    || contents == before.contents && contents.queues(priority) != 0
            };
            // Work has come and gone, unless this is the first sight of an offer after none.
            fleeting |= before != now && (now.is_nothing() || !before.is_nothing());
            let Some(priority) = Priority::ALL.into_iter().find(|&it| lasting(it) && self.may_start(it)) else {
                continue;
            };
            if offer.is_hidden() && contents.queues(priority) == 0 {
                hidden = true;
            } else if best.is_none_or(|(_, best, _)| priority > best) {
                best = Some((slot, priority, is_new));
                if priority != Priority::Background {
                    break;
                }
            }
        }
        drop(seen);
        if !hidden {
            hidden_for.reset();
        } else if best.is_none_or(|(_, priority, _)| priority == Priority::Background) {
            if !hidden_for.has_run_for(BEFORE_EXPOSING) {
                best = None;
            } else {
                hidden_for.reset();
                let exposed = self.hiding().find(|(slot, _)| slot.deque.expose_if_likely());
                best = exposed.map(|(slot, priority)| (slot, priority, false)).or(best);
            }
        }
        if let Some((victim, priority, is_new)) = best {
            self.temper.note_steal(spin, is_new);
            return self.steal_from(victim, priority, false);
        }
        if fleeting && spin.has_paused() {
            spin.back_off();
            spin.stay_awake();
        }
        None
    }

    /// The workers whose deques may have private jobs, and no public ones, of a priority that this one may start.
    fn hiding(&self) -> impl Iterator<Item = (&Slot, Priority)> {
        self.runtime().slots().filter_map(|slot| {
            let offer = slot.deque.offer();
            Some((slot, offer.priority().filter(|&it| offer.is_hidden() && self.may_start(it))?))
        })
    }

    fn sleep(&self, searching: bool, done: &dyn Fn() -> bool) {
        let runtime = self.runtime();
        runtime.sleep.lie_down(self.index, Sleeper::Idle, searching);
        if searching && !self.may_start(Priority::Background) && runtime.has_open_work(Priority::Background) {
            // Another searcher may have left that work to this one.
            runtime.announce(Priority::Background);
        }
        let has_work = || {
            !self.bound.contents().is_empty()
                || Priority::ALL.into_iter().any(|priority| self.may_start(priority) && runtime.has_open_work(priority))
        };
        while !done() && !self.is_retired() && !has_work() && runtime.sleep.is_asleep(self.index, Sleeper::Idle) {
            self.rest();
        }
        runtime.sleep.get_up(self.index, Sleeper::Idle);
    }
}
