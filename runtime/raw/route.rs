//! Where a job that can run is put, and who is told.

use super::child::Jobs;
use super::entry::Entry;
use super::extra::{Chain, Extra, Options};
use super::job::Job;
use super::shared::Shared;
use super::thread;
use super::tree::TreeRef;
use super::worker::{NO_LANE, Worker};
use crate::pool::{Priority, Queue};
use crate::sys::slow_path;
use crate::sys::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sys::sync::atomic::fence;
use crate::trace::{self, Cause};

/// Where a job belongs, seen from a worker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// It is part of what the worker is doing, and any worker may take it.
    Deque,
    /// It is part of what the worker is doing, and bound to it.
    Kept,
    /// It has another priority or is bound to another worker, so it goes into a backlog.
    Elsewhere,
}

impl Job {
    #[inline]
    pub(super) fn thread(self) -> Option<usize> {
        self.extra().and_then(Extra::thread)
    }

    /// The tree of an unstarted job whose parent has `inherited`.
    #[inline]
    pub(super) fn tree_under(self, inherited: TreeRef) -> TreeRef {
        self.extra()
            .and_then(|extra| extra.options.get().priority)
            .map_or(inherited, |own| inherited.with_priority(own))
    }

    /// Records, for the trace's arrows, that what runs on this thread has made the job ready.
    #[inline(always)]
    pub(super) fn note_cause(self) {
        self.set_cause(current_cause());
    }

    #[inline(always)]
    pub(super) fn set_cause(self, cause: Option<Cause>) {
        if let Some((cause, extra)) = cause.zip(self.extra()) {
            extra.cause.set(cause);
        }
    }

    /// Checks the options of an unstarted job, and binds a local one to `here`, the calling worker.
    #[inline]
    #[track_caller]
    pub(super) fn check(self, runtime: &Shared, here: Option<usize>) {
        if let Some(extra) = self.extra() {
            extra.check(runtime, here);
        }
    }
}

/// What is running on this thread, if a trace is being taken.
#[inline(always)]
pub(super) fn current_cause() -> Option<Cause> {
    slow_path::tracing().then(|| {
        // A group has no slice of its own, so it passes on what caused it.
        Extra::of_running_group().map_or_else(trace::cause, |group| group.cause.get())
    })
}

/// [`Job::check`] for each job. Returns their number.
#[inline(always)]
#[track_caller]
pub(super) fn check_all<J: Jobs + ?Sized>(jobs: &J, runtime: &Shared, here: Option<usize>) -> usize {
    // A closure would hide the user's line from the panic, so the jobs to look at are lined up first.
    let (with_options, mut count) = (Chain::default(), 0);
    jobs.each_back(&mut |job| {
        count += 1;
        if job.extra().is_some_and(|extra| extra.thread().is_some() || extra.local_to.get().is_some()) {
            with_options.push_front(job);
        }
    });
    while let Some(job) = with_options.pop() {
        job.check(runtime, here);
    }
    count
}

impl Extra {
    #[track_caller]
    fn check(&self, runtime: &Shared, here: Option<usize>) {
        if let Some(index) = self.thread() {
            runtime.check_index(index);
        }
        if self.local_to.get().is_some() {
            let here = here.expect(
                "a local coroutine runs on the thread that made it, and this thread is not a worker: \
                 use `#[vgjs::main]` or `Builder::use_current_thread`, or make it inside a job",
            );
            assert!(self.thread().is_none_or(|index| index == here), "{LOCAL_CANNOT_MOVE}");
            self.change_options(|options| Options { thread: Some(here), ..options });
        }
    }
}

pub(super) const LOCAL_CANNOT_MOVE: &str = "a local coroutine cannot leave the worker that made it: \
    await a `Send` child with `.on_thread(index)` instead, or make the coroutine `Send`";

impl Worker {
    #[inline]
    pub(super) fn place(&self, job: Job) -> Place {
        match job.thread() {
            None if job.tree().lane() == self.lane.get() => Place::Deque,
            Some(index) if index == self.index && job.tree().priority() == self.deque.priority.get() => Place::Kept,
            _ => Place::Elsewhere,
        }
    }

    /// Queues a job of this runtime as the next in depth-first order, if it belongs here.
    #[inline]
    pub(super) fn dispatch(&self, entry: Entry) {
        match self.place(entry.job()) {
            Place::Deque => self.push(entry),
            Place::Kept => self.kept.borrow_mut().push(entry),
            Place::Elsewhere => self.runtime().enqueue(Some(self), entry.job(), Queue::Ready),
        }
    }
}

/// Queues a job that the calling thread, which may be any, has just woken.
pub(super) fn enqueue_woken(job: Job) {
    job.note_cause();
    let runtime = job.tree().runtime();
    match Worker::of(runtime) {
        Some(worker) => runtime.enqueue(Some(worker), job, Queue::Ready),
        // Once it is queued the job may finish, and its runtime go, before the call returns.
        None => runtime.arc().enqueue(None, job, Queue::Ready),
    }
}

impl Shared {
    #[track_caller]
    pub(super) fn check_index(&self, index: usize) {
        let count = self.started();
        assert!(index < count, "there is no worker {index}: this runtime has {count}, so use an index below that");
    }

    /// Puts a job that the caller holds at the back of a backlog. `from` is the calling worker.
    pub(super) fn enqueue(&self, from: Option<&Worker>, job: Job, queue: Queue) {
        let (entry, priority) = (Entry::single(job), job.tree().priority());
        if let Some(index) = job.thread() {
            let slot = self.slot(index);
            let is_own = from.is_some_and(|worker| worker.index == index);
            // A coroutine that moves to another worker has not yielded to that worker's work.
            let queue = if is_own { queue } else { Queue::Ready };
            slot.bound.push(priority, queue, entry);
            if queue == Queue::Ready {
                slot.poke();
            }
            if !is_own {
                // Parking keeps a token, so this needs no fence.
                slot.unpark();
                if index == 0 {
                    self.call_home_if_needed();
                }
            }
            return;
        }
        match from {
            Some(worker) => worker.open.push(priority, queue, entry),
            None if priority == Priority::Normal => self.inject(entry),
            None => self.slot(0).open.push(priority, queue, entry),
        }
        // A job that yields does not make others drop what they are doing, whatever its priority.
        self.announce(if queue == Queue::Yielded { priority.min(Priority::Normal) } else { priority });
    }

    /// The first job in the injector pokes a few workers, of which one is likely to be between jobs soon.
    fn inject(&self, entry: Entry) {
        let is_first = self.injector.is_empty();
        self.injector.push(entry);
        if is_first {
            (0..self.num_threads().min(self.started())).rev().take(4).for_each(|index| self.slot(index).poke());
        }
    }

    /// Called after making work that any worker may run visible.
    #[inline]
    pub(super) fn announce(&self, priority: Priority) {
        if priority == Priority::Normal && self.config.on_main_work.is_none() {
            self.sleep.notify(|index| self.slot(index).unpark());
        } else {
            self.announce_rare(priority);
        }
    }

    fn announce_rare(&self, priority: Priority) {
        let unpark = |index| self.slot(index).unpark();
        // Read after the fence in `notify`, which pairs with the one in `set_num_threads`.
        let sole = || self.num_threads() == 1;
        if priority == Priority::Background {
            self.sleep.notify_eligible(|index| index != 0 || sole(), unpark);
        } else {
            self.sleep.notify(unpark);
        }
        if priority == Priority::High && !self.urgent.load(Relaxed) {
            self.urgent.store(true, Relaxed);
            self.slots().for_each(|slot| slot.poke());
        }
        if sole() {
            self.call_home_if_needed();
        }
    }

    /// Called after queued work may have become something that a blocked worker waits for.
    #[inline]
    pub(super) fn notify_blocked(&self) {
        self.sleep.notify_blocked(|index| self.slot(index).unpark());
    }

    /// Whether any worker's deque or open backlog, or the injector, may hold work of this priority.
    pub(super) fn has_open_work(&self, priority: Priority) -> bool {
        priority == Priority::Normal && !self.injector.is_empty()
            || self.slots().any(|slot| {
                slot.deque.offer().priority() == Some(priority) || slot.open.contents().queues(priority) != 0
            })
    }

    /// Calls `on_main_work` if worker 0 is outside the runtime and has work that no other can do.
    #[inline]
    pub(super) fn call_home_if_needed(&self) {
        let (Some(on_main_work), Some(_)) = (&self.config.on_main_work, self.home) else { return };
        // Pairs with itself: it follows both queueing work and leaving the seat.
        fence(SeqCst);
        let slot = self.slot(0);
        let has_work = || {
            !slot.bound.contents().is_empty()
                || self.num_threads() == 1 && Priority::ALL.into_iter().any(|priority| self.has_open_work(priority))
        };
        if slot.holder.load(Relaxed) == 0 && has_work() {
            // The callback is no part of a job, least of all of one that is half-way through a fork.
            let running = Worker::in_job().inspect(|(worker, _)| worker.job.set(None));
            // Nor may what it schedules go on the deque, which the caller may have emptied in order to refill it.
            let lane = Worker::of(self).map(|worker| (worker, worker.lane.replace(NO_LANE)));
            self.config.on_panic.guard(on_main_work);
            lane.inspect(|&(worker, lane)| worker.lane.set(lane));
            running.inspect(|&(worker, job)| worker.job.set(Some(job)));
        }
    }

    /// The calling thread's index in this runtime, whether or not it is working now.
    pub(super) fn index_of_caller(&self) -> Option<usize> {
        Worker::of(self).map(|worker| worker.index).or_else(|| (self.home? == thread::token()).then_some(0))
    }
}
