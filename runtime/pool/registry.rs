//! What a pool's workers share: queueing a task from anywhere, and telling somebody about it.

use std::cell::Cell;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::quota::Quota;
use super::remote::Remote;
use super::run_queue::{RunQueue, Scan, Taken};
use super::sleep::Sleep;
use super::tuning::{FAR_SCAN_DEPTH, HANDOVER};
use super::worker::Local;
use super::{Cores, Hooks, Lane, Position, Priority, Task, WorkerSlot, WorkerStats};
use crate::sys::deque::SharedSpares;
use crate::sys::fence::AsymmetricFence;
use crate::sys::park;
use crate::sys::slot::{Slot, SlotList};
use crate::sys::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sys::sync::atomic::{AtomicBool, AtomicUsize, fence};

/// What is fixed when a pool is made.
pub(crate) struct Settings {
    pub(crate) max_workers: usize,
    pub(crate) cpus: usize,
    /// Worker 0 is a thread of the program's, which is in the pool only at times.
    pub(crate) has_main_thread: bool,
    pub(crate) background_workers: Option<usize>,
    pub(crate) fence: AsymmetricFence,
}

/// The queues and workers of one scheduler.
pub(crate) struct Pool<H: Hooks> {
    pub(crate) hooks: H,
    pub(crate) settings: Settings,
    slots: SlotList<WorkerSlot<H>>,
    /// Workers from this index up are retired: they run only what is bound to them.
    active: AtomicUsize,
    /// By priority: such work may be queued somewhere while a worker runs less urgent work. Set by whoever queues it,
    /// and cleared by a worker that looks and finds none.
    hints: CachePadded<[AtomicBool; 3]>,
    pub(super) quota: CachePadded<Quota>,
    pub(super) sleep: Sleep,
    spares: SharedSpares,
    /// The run queue for work from threads that are not workers.
    pub(super) injector: CachePadded<RunQueue<H::Task>>,
}

impl<H: Hooks> Pool<H> {
    /// A pool that is to have `workers` workers, and has none yet.
    pub(crate) fn new(hooks: H, settings: Settings, workers: usize) -> Self {
        Self {
            hooks,
            slots: SlotList::with_capacity(settings.max_workers),
            settings,
            active: AtomicUsize::new(workers),
            hints: CachePadded::default(),
            quota: CachePadded::default(),
            sleep: Sleep::default(),
            spares: SharedSpares::default(),
            injector: CachePadded::new(RunQueue::new(0)),
        }
    }

    /// Every worker, retired ones included.
    #[inline]
    pub(crate) fn slots(&self) -> &[&WorkerSlot<H>] {
        self.slots.as_slice()
    }

    /// Adds a worker. One thread at a time calls this.
    pub(crate) fn add_slot(&self) {
        let (parker, unparker) = park::pair();
        let remote = Remote::new(self.slots().len(), unparker);
        self.slots.push(Box::new(Slot::new(
            Local::new(remote.index, parker),
            remote,
            self.settings.fence,
            self.spares.clone(),
        )));
    }

    /// How many workers are not retired.
    #[inline]
    pub(crate) fn num_workers(&self) -> usize {
        self.active.load(Relaxed)
    }

    /// Retires the workers from index `count` up, and brings back those below it.
    pub(crate) fn set_num_workers(&self, count: usize) {
        self.active.store(count, Relaxed);
        // Pairs with the fence in `notify_work`, after which a producer reads who may run its work.
        fence(SeqCst);
        for slot in self.slots() {
            slot.remote().request_preempt();
            slot.remote().unpark();
        }
    }

    pub(crate) fn stats(&self) -> Vec<WorkerStats> {
        self.slots().iter().map(|slot| slot.remote().stats()).collect()
    }

    /// About what the process-wide fence costs all workers together.
    pub(super) fn fence_cost(&self) -> Duration {
        HANDOVER * self.num_workers().min(self.settings.cpus) as u32
    }

    pub(super) fn cores(&self) -> Cores {
        match (self.num_workers() > self.settings.cpus, self.settings.has_main_thread) {
            (true, _) => Cores::Crowded,
            (false, false) => Cores::Shared,
            (false, true) => Cores::Own,
        }
    }

    /// Queues a task for a thread that is not one of the workers.
    pub(crate) fn inject(&self, task: H::Task, lane: Lane) {
        if let Some(index) = task.bound_to() {
            return self.send(index, task, lane);
        }
        let priority = task.priority();
        if self.injector.push(priority, lane, [task]) {
            // If all workers are busy, one of a few is likely to reach a boundary soon.
            self.slots().iter().take(self.num_workers()).rev().take(4).for_each(|slot| slot.remote().request_preempt());
        }
        self.notify_work(priority, 1);
    }

    /// Queues a task that is bound to worker `index`, which is not the caller.
    pub(super) fn send(&self, index: usize, task: H::Task, lane: Lane) {
        let remote = self.slots()[index].remote();
        // A task that moves to another worker has not yielded to that worker's work.
        remote.bound.push(task.priority(), if lane == Lane::Yielded { Lane::Woken } else { lane }, [task]);
        remote.request_preempt();
        // A parker keeps a wake that comes early, so this needs no fence.
        remote.unpark();
        if index == 0 {
            self.hooks.notify_main_thread();
        }
    }

    /// Takes the task with this id out of its run queue, if it is still where it noted.
    #[inline]
    pub(crate) fn remove(&self, position: Position, id: usize) -> Option<H::Task> {
        let Some(queue) = position.queue().checked_sub(1) else { return self.injector.remove(position, id) };
        let remote = self.slots().get(queue / 2)?.remote();
        if queue % 2 == 0 { &remote.stealable } else { &remote.bound }.remove(position, id)
    }

    /// Shows `visit` each task that waits in a run queue or a deque, under the lock of that, from any thread.
    pub(crate) fn for_each_queued(&self, visit: &dyn Fn(&H::Task)) {
        let refuse = |task: &H::Task| (visit(task), false).1;
        let scan = Scan { accepts: &refuse, depth: usize::MAX, was_partial: &Cell::new(false) };
        let own = self.slots().iter().flat_map(|slot| [&*slot.remote().bound, &*slot.remote().stealable]);
        for queue in own.chain([&*self.injector]) {
            for priority in Priority::ALL {
                Lane::ALL.into_iter().for_each(|lane| _ = queue.has_match(priority, lane, &scan));
            }
        }
        for deque in self.slots().iter().map(|slot| slot.stealer()) {
            deque.force_publish();
            let Some(tag) = deque.status().tag() else { continue };
            deque.steal(tag, true, |len, test| (0..len).find(|&index| test(index, &refuse)), &mut Vec::new());
        }
    }

    /// Takes out each task whose priority is no longer that of its lane, of those that are near an end of one.
    pub(crate) fn remove_misplaced(&self) -> Vec<H::Task> {
        let own = self.slots().iter().flat_map(|slot| [&*slot.remote().bound, &*slot.remote().stealable]);
        let (mut changed, was_partial) = (Vec::new(), Cell::new(false));
        for queue in own.chain([&*self.injector]).filter(|queue| !queue.mask().is_empty()) {
            for (priority, lane) in
                Priority::ALL.into_iter().flat_map(|priority| Lane::ALL.map(|lane| (priority, lane)))
            {
                let scan = Scan {
                    accepts: &|task: &H::Task| task.priority() != priority,
                    depth: FAR_SCAN_DEPTH,
                    was_partial: &was_partial,
                };
                while queue.mask().lanes(priority) & lane.bit() != 0 {
                    match queue.take(priority, lane, Some(&scan)) {
                        Some(Taken::Task(task)) => changed.push(task),
                        Some(Taken::Stack(stack)) => changed.extend(stack.tasks.into_vec()),
                        None => break,
                    }
                }
            }
        }
        changed
    }

    /// Called after making about `tasks` tasks visible that are bound to no worker.
    #[inline(always)]
    pub(super) fn notify_work(&self, priority: Priority, tasks: usize) {
        if priority == Priority::Background {
            self.notify_background();
        } else {
            let has_taker = self.wake_for(tasks);
            if priority == Priority::High || !has_taker && self.has_background_workers() {
                self.preempt_less_urgent(priority);
            }
        }
        self.notify_sole_worker();
    }

    /// [`Self::notify_work`] for a task that has yielded, which makes nobody drop what they are doing.
    #[inline]
    pub(super) fn notify_yielded(&self, priority: Priority) {
        if priority == Priority::Background {
            self.notify_background();
        } else {
            self.wake_for(1);
        }
        self.notify_sole_worker();
    }

    #[inline]
    fn wake_for(&self, tasks: usize) -> bool {
        self.sleep.notify(tasks, || self.num_workers(), |index| self.unpark(index))
    }

    /// The number is read after a fence, which pairs with the one in `set_num_workers`.
    #[inline]
    fn notify_sole_worker(&self) {
        if self.num_workers() == 1 {
            self.hooks.notify_main_thread();
        }
    }

    /// A searcher may be worker 0, so this does not rely on one. Without a free permit, one sleeper must have a timer.
    #[cold]
    fn notify_background(&self) {
        fence(SeqCst);
        let is_eligible = |index| index != 0 || self.num_workers() == 1;
        let has_taker = !self.sleep.has_sleepers()
            || (!self.quota.has_timer.load(Relaxed) || self.has_free_permit())
                && self.sleep.wake_idle(is_eligible, |index| self.unpark(index))
                && self.has_free_permit();
        if !has_taker {
            self.sleep.wake_blocked(|index| self.unpark(index));
        }
    }

    #[cold]
    fn preempt_less_urgent(&self, priority: Priority) {
        if !self.is_hinted(priority) {
            self.hints[priority as usize].store(true, Relaxed);
            // Pairs with `clear_hint`, and with a worker that begins less urgent work and then reads the hint.
            fence(SeqCst);
            let is_less_urgent = |remote: &&Remote<H>| priority == Priority::High || remote.activity() < Some(priority);
            self.slots().iter().map(|slot| slot.remote()).filter(is_less_urgent).for_each(Remote::request_preempt);
        }
    }

    #[inline]
    pub(super) fn is_hinted(&self, priority: Priority) -> bool {
        self.hints[priority as usize].load(Relaxed)
    }

    #[inline]
    pub(super) fn is_hinted_above(&self, priority: Priority) -> bool {
        priority < Priority::High && self.is_hinted(Priority::High)
            || priority < Priority::Normal && self.is_hinted(Priority::Normal)
    }

    /// Clears a hint for which `find` has found nothing, and looks again: a producer may have relied on it meanwhile.
    pub(super) fn clear_hint<R>(&self, priority: Priority, find: impl FnOnce() -> Option<R>) -> Option<R> {
        self.hints[priority as usize].store(false, Relaxed);
        fence(SeqCst);
        find().inspect(|_| self.hints[priority as usize].store(true, Relaxed))
    }

    /// Called after queued work may have become something that a blocked worker's filter accepts.
    #[inline]
    pub(crate) fn notify_blocked(&self) {
        fence(SeqCst);
        self.sleep.wake_blocked(|index| self.unpark(index));
    }

    fn unpark(&self, index: usize) {
        self.slots()[index].remote().unpark();
    }

    /// Whether there may be work of this priority that is bound to no worker.
    pub(crate) fn has_stealable_work(&self, priority: Priority) -> bool {
        self.injector.mask().lanes(priority) != 0
            || self.slots().iter().any(|slot| {
                slot.stealer().status().tag() == Some(priority as u8)
                    || slot.remote().stealable.mask().lanes(priority) != 0
            })
    }

    /// About how many tasks there are of that kind, counting no further than `enough`.
    pub(super) fn count_stealable(&self, priority: Priority, enough: usize) -> usize {
        // A run queue with work is taken to have plenty.
        let in_queue = |queue: &RunQueue<_>| if queue.mask().lanes(priority) == 0 { 0 } else { enough };
        let mut count = in_queue(&self.injector);
        for slot in self.slots() {
            if count >= enough {
                break;
            }
            count += in_queue(&slot.remote().stealable);
            if slot.stealer().status().tag() == Some(priority as u8) {
                count += slot.stealer().public_len().max(1);
            }
        }
        count
    }

    /// Whether there is work that only worker 0 can run.
    pub(crate) fn has_work_for_main_thread(&self) -> bool {
        !self.slots()[0].remote().bound.mask().is_empty()
            || self.num_workers() == 1 && Priority::ALL.into_iter().any(|priority| self.has_stealable_work(priority))
    }

    /// How many tasks and stacks wait in the run queues that only worker 0 serves.
    pub(crate) fn queued_for_main_thread(&self) -> usize {
        let stealable = self.slots().iter().map(|slot| &*slot.remote().stealable).chain([&*self.injector]);
        let queues = stealable.filter(|_| self.num_workers() == 1).chain([&*self.slots()[0].remote().bound]);
        let len = |queue: &RunQueue<_>| Priority::ALL.map(|it| Lane::ALL.map(|lane| queue.len(it, lane)));
        queues.flat_map(len).flatten().sum()
    }
}
