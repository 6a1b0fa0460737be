//! One worker: the state that is its own, and its stack.
//!
//! A worker's *stack* is the work that it follows depth first. It has one priority, and two parts: the deque, which
//! thieves steal from, and beside it the tasks that are bound to this worker.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use super::backoff::StealPolicy;
use super::fairness::{Fairness, Timers, Turn};
use super::pace::Pace;
use super::remote::Remote;
use super::run_queue::{Floor, SuspendedStack};
use super::search::Snapshot;
use super::{Filter, Hooks, Lane, Pool, Priority, Task};
use crate::sys::clock::Instant;
use crate::sys::park::Parker;
use crate::sys::slot::{Claim, Owned, Slot};
use crate::sys::sync::hint::Ordering::Relaxed;
use crate::sys::thread::stack_position;
use crate::trace;

pub(crate) type WorkerSlot<H> = Slot<<H as Hooks>::Task, Local<H>, Remote<H>>;
pub(crate) type SlotClaim<'a, H> = Claim<'a, <H as Hooks>::Task, Local<H>, Remote<H>>;
pub(crate) type OwnedSlot<H> = Owned<<H as Hooks>::Task, Local<H>, Remote<H>>;

/// The part of a worker that only its own thread uses.
#[repr(C)]
pub(crate) struct Local<H: Hooks> {
    pub(crate) hooks: H::Local,
    /// The priority of the tasks that may go on the deque, as a number. It is [`NO_PRIORITY`] while the worker runs a
    /// bound task of a priority that it may not otherwise start, whose children must go to other workers.
    pub(super) deque_priority: Cell<u8>,
    /// What `preempt_check` is while nobody has asked for a check.
    pub(crate) stack_floor: Cell<usize>,
    pub(super) pace: Pace,
    pub(super) fairness: Fairness,
    pub(super) bound_stack: RefCell<Vec<H::Task>>,
    /// It starts only what is bound to it.
    pub(crate) is_bound_only: Cell<bool>,
    pub(super) has_permit: Cell<bool>,
    pub(super) steal_policy: StealPolicy,
    /// What each worker had when this one last looked.
    pub(super) seen: RefCell<Vec<Snapshot>>,
    /// Room for stolen tasks on their way to this worker's queues.
    pub(super) stolen: Cell<Vec<H::Task>>,
    parker: Parker,
}

pub(super) const NO_PRIORITY: u8 = u8::MAX;

impl<H: Hooks> Local<H> {
    pub(super) fn new(index: usize, parker: Parker) -> Self {
        Self {
            hooks: H::Local::default(),
            deque_priority: Cell::new(NO_PRIORITY),
            stack_floor: Cell::new(usize::MAX),
            pace: Pace::default(),
            fairness: Fairness::default(),
            bound_stack: RefCell::default(),
            is_bound_only: Cell::new(false),
            has_permit: Cell::new(false),
            steal_policy: StealPolicy::new(index),
            seen: RefCell::default(),
            stolen: Cell::default(),
            parker,
        }
    }

    /// Whether tasks of this priority, given as a number, may go on the deque.
    #[inline(always)]
    pub(crate) fn accepts_pushes_of(&self, priority: u8) -> bool {
        self.deque_priority.get() == priority
    }

    /// Counts a boundary. True if the worker must now call [`Worker::should_switch`], or its thread's stack is deep.
    #[inline(always)]
    pub(crate) fn is_check_due(&self, remote: &Remote<H>) -> bool {
        self.pace.count_boundary() || stack_position() < remote.preempt_check.load(Relaxed)
    }
}

/// Where a task belongs, seen from a worker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// It is part of what the worker is doing, and any worker may take it.
    Deque,
    /// It is part of what the worker is doing, and bound to it.
    BoundStack,
    /// It has another priority or is bound to another worker, so it goes into a run queue.
    Elsewhere,
}

/// What a loop that runs inside a task puts back when it ends.
pub(crate) struct OuterLoop {
    priority: Priority,
    deque_priority: u8,
    stack_floor: usize,
    activity: Option<Priority>,
    turn: Option<Turn>,
    timers: Option<Timers>,
}

/// A worker, as the thread that has claimed its slot sees it.
pub(crate) struct Worker<'a, H: Hooks> {
    pub(crate) pool: &'a Pool<H>,
    pub(crate) slot: &'a OwnedSlot<H>,
    /// With one, the worker starts what that accepts, whatever its priority, and nothing else.
    pub(crate) filter: Option<&'a dyn Filter<H::Task>>,
}

impl<H: Hooks> Clone for Worker<'_, H> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<H: Hooks> Copy for Worker<'_, H> {}

impl<H: Hooks> Worker<'_, H> {
    #[inline(always)]
    pub(super) fn local(&self) -> &Local<H> {
        self.slot.local()
    }

    #[inline(always)]
    pub(super) fn remote(&self) -> &Remote<H> {
        self.slot.remote()
    }

    /// That of its stack.
    #[inline(always)]
    pub(crate) fn priority(&self) -> Priority {
        Priority::from_bits(self.slot.deque().tag())
    }

    #[inline]
    pub(crate) fn accepts(&self, task: &H::Task) -> bool {
        self.filter.is_none_or(|filter| filter.accepts(task))
    }

    #[inline]
    pub(crate) fn place(&self, task: &H::Task) -> Place {
        match task.bound_to() {
            None if self.local().accepts_pushes_of(task.priority() as u8) => Place::Deque,
            Some(index) if index == self.remote().index && task.priority() == self.priority() => Place::BoundStack,
            _ => Place::Elsewhere,
        }
    }

    /// Queues a task as the next in depth-first order if it belongs on this stack, and otherwise in `lane`.
    #[inline]
    pub(crate) fn push(&self, task: H::Task, lane: Lane) {
        match self.place(&task) {
            Place::Deque => {
                if self.slot.deque().push(task, false) {
                    self.publish();
                }
            }
            Place::BoundStack => self.local().bound_stack.borrow_mut().push(task),
            Place::Elsewhere => self.enqueue(task, lane),
        }
    }

    /// Makes all of the deque visible to other workers, and tells them.
    #[inline(always)]
    pub(crate) fn publish(&self) {
        if !self.slot.deque().allows_private() && self.local().pace.publishes_quickly() {
            self.slot.deque().allow_private(true);
        } else if self.is_waking_others() {
            self.slot.deque().allow_private(false);
        }
        let count = self.slot.deque().publish();
        self.pool.notify_work(self.priority(), count);
    }

    /// Whether sleepers are being woken for this worker's tasks. None should then be private, or they may wake in vain,
    /// until there are plenty.
    pub(super) fn is_waking_others(&self) -> bool {
        self.pool.sleep.has_idle_sleepers()
            && self.priority() != Priority::Background
            && self.slot.deque().depth() <= 2 * self.pool.num_workers()
    }

    /// Tells other workers that a pop has made some of the deque visible.
    pub(crate) fn notify_published(&self) {
        self.pool.notify_work(self.priority(), 1);
    }

    /// Puts a task at the back of a run queue.
    #[inline(always)]
    pub(crate) fn enqueue(&self, task: H::Task, lane: Lane) {
        let priority = task.priority();
        match task.bound_to() {
            Some(index) if index != self.remote().index => self.pool.send(index, task, lane),
            Some(_) => {
                self.remote().bound.push(priority, lane, [task]);
                if lane != Lane::Yielded {
                    self.remote().request_preempt();
                }
            }
            None => {
                if self.remote().stealable.push(priority, lane, [task]) {
                    self.local().pace.probe();
                }
                match lane {
                    Lane::Yielded => self.pool.notify_yielded(priority),
                    _ => self.pool.notify_work(priority, 1),
                }
            }
        }
    }

    /// Pushes tasks that are bound to this worker, so that they are popped in this order.
    pub(crate) fn push_bound(&self, tasks: impl Iterator<Item = H::Task>) {
        let mut stack = self.local().bound_stack.borrow_mut();
        let older = stack.len();
        stack.extend(tasks);
        stack[older..].reverse();
    }

    /// The next task in depth-first order, which the caller shows to the filter. Bound ones come first, since no other
    /// worker can take them. `published` must call [`Self::notify_published`].
    #[inline(always)]
    pub(crate) fn pop(slot: &OwnedSlot<H>, published: impl FnOnce()) -> Option<H::Task> {
        let bound = slot.local().bound_stack.borrow_mut().pop();
        bound.or_else(|| slot.deque().pop(published))
    }

    /// Gets ready to run a task that the caller has taken from a run queue itself.
    pub(crate) fn begin_with(&self, task: H::Task) -> H::Task {
        if self.place(&task) == Place::Elsewhere {
            self.begin_stack(task.priority());
        }
        self.local().pace.begin_work();
        task
    }

    /// Calls `call`, and sends what that pushes to the run queues instead.
    pub(crate) fn without_stack(&self, call: impl FnOnce()) {
        let before = self.local().deque_priority.replace(NO_PRIORITY);
        call();
        self.local().deque_priority.set(before);
    }

    #[inline]
    pub(super) fn has_bound_tasks(&self) -> bool {
        !self.local().bound_stack.borrow().is_empty()
    }

    /// False only if the stack is empty.
    #[inline]
    pub(crate) fn may_pop(&self) -> bool {
        self.slot.deque().may_have_entries() || self.has_bound_tasks()
    }

    /// Takes the oldest accepted task of the bound stack.
    pub(super) fn take_oldest_bound(&self) -> Option<H::Task> {
        let mut stack = self.local().bound_stack.borrow_mut();
        let index = stack.iter().position(|task| self.accepts(task))?;
        Some(stack.remove(index))
    }

    /// Sets aside what is left of the stack, and gets ready for a new one of this priority.
    #[inline]
    pub(super) fn begin_stack(&self, priority: Priority) {
        if self.may_pop() {
            self.suspend_stack();
        }
        self.begin_alike_stack();
        self.set_priority(priority);
    }

    /// The same, if the stack is empty and keeps its priority.
    #[inline]
    pub(super) fn begin_alike_stack(&self) {
        self.local().pace.begin_work();
        self.local().fairness.floor.take();
    }

    /// Gives the stack another priority. What is on it goes along.
    #[inline]
    pub(crate) fn set_priority(&self, priority: Priority) {
        let before = self.remote().activity();
        self.slot.deque().set_tag(priority as u8);
        self.remote().set_activity(Some(priority));
        if before != Some(priority) && priority != Priority::High {
            if before > Some(Priority::Background) {
                self.pool.note_urgent_work(Instant::now());
            }
            self.check_hints(priority);
        }
        let may_push = self.settle_permit() && self.may_start(priority);
        self.local().deque_priority.set(if may_push { priority as u8 } else { NO_PRIORITY });
    }

    /// Makes the next boundary look for work above `priority` if a hint is set, since nobody asks again until it is cleared.
    pub(super) fn check_hints(&self, priority: Priority) {
        if self.pool.is_hinted_above(priority) {
            self.remote().request_preempt();
        }
    }

    /// Moves the stack into the run queues, from which this worker or another will resume it.
    pub(super) fn suspend_stack(&self) {
        let floor = self.local().fairness.floor.get();
        self.suspend_bound(floor);
        if let Some(tasks) = self.slot.deque().suspend() {
            self.share_stack(SuspendedStack { tasks, floor });
        }
    }

    pub(super) fn suspend_bound(&self, floor: Floor) {
        let mut bound = self.local().bound_stack.borrow_mut();
        if !bound.is_empty() {
            let tasks = self.slot.deque().gather(bound.drain(..));
            self.remote().bound.push_stack(self.priority(), SuspendedStack { tasks, floor });
        }
    }

    pub(super) fn share_stack(&self, stack: SuspendedStack<H::Task>) {
        // The priority of its tasks may have been raised.
        let priority = stack.tasks.peek(stack.tasks.len() - 1, Task::priority).max(self.priority());
        self.remote().stealable.push_stack(priority, stack);
        self.pool.notify_work(priority, 1);
    }

    /// Goes on with a suspended stack, and returns its next task.
    pub(super) fn resume_stack(&self, priority: Priority, stack: SuspendedStack<H::Task>, is_bound: bool) -> H::Task {
        let SuspendedStack { mut tasks, floor } = stack;
        self.begin_stack(priority);
        self.local().fairness.floor.set(floor);
        let next = tasks.remove(tasks.len() - 1);
        if is_bound {
            self.slot.deque().scatter(tasks, &mut self.local().bound_stack.borrow_mut());
        } else if self.slot.deque().may_have_entries() {
            // A callback has pushed something meanwhile.
            tasks.into_vec().into_iter().for_each(|task| self.push(task, Lane::Woken));
        } else {
            let count = tasks.len();
            self.slot.deque().resume(tasks);
            (count != 0).then(|| self.pool.notify_work(priority, count));
        }
        next
    }

    /// The calling thread has claimed the slot in order to run work of its own.
    pub(crate) fn arrive(&self) {
        let now = Instant::now();
        self.pool.note_urgent_work(now);
        self.resume_at(now);
        self.begin_stack(Priority::Normal);
    }

    /// The calling thread is about to give up the slot. Its stack goes to the other workers.
    pub(crate) fn leave(&self) {
        self.suspend_stack();
        self.local().is_bound_only.set(false);
        self.release_permit();
        self.become_idle(Instant::now());
    }

    /// The worker begins to run tasks, after a time in which it has not.
    pub(super) fn resume_at(&self, now: Instant) {
        self.local().pace.resume_at(now);
        self.remote().last_tick.store(now);
    }

    pub(super) fn become_idle(&self, now: Instant) {
        if self.remote().activity() > Some(Priority::Background) {
            self.pool.note_urgent_work(now);
        }
        self.remote().set_activity(None);
    }

    /// Begins a loop that runs tasks, with `stack_floor` as the address below which the thread's stack is deep.
    pub(crate) fn begin_loop(&self, stack_floor: usize) -> OuterLoop {
        self.remote().request_preempt();
        OuterLoop {
            priority: self.priority(),
            deque_priority: self.local().deque_priority.get(),
            stack_floor: self.local().stack_floor.replace(stack_floor),
            activity: self.remote().activity(),
            turn: self.local().fairness.replace_turn(None),
            timers: self.filter.map(|_| self.local().fairness.take_timers(self.local().pace.last_tick.get())),
        }
    }

    pub(crate) fn end_loop(&self, outer: &OuterLoop) {
        if self.priority() != outer.priority {
            self.suspend_stack();
            self.slot.deque().set_tag(outer.priority as u8);
        }
        self.local().deque_priority.set(outer.deque_priority);
        self.local().stack_floor.set(outer.stack_floor);
        self.remote().set_activity(outer.activity);
        self.local().fairness.replace_turn(outer.turn);
        if let Some(timers) = &outer.timers {
            self.local().fairness.restore(timers, self.local().pace.last_tick.get());
        }
        // The inner loop may have passed over work that its filter refused.
        self.remote().request_preempt();
    }

    /// Makes the worker slow to steal again: what it has just stolen was not worth it.
    pub(crate) fn throttle_steals(&self) {
        self.local().steal_policy.throttle_fully();
    }

    /// Sleeps until somebody unparks this worker, or for `limit`. Returns at once if somebody has already.
    pub(super) fn park(&self, limit: Option<Duration>) {
        let parker = &self.local().parker;
        if parker.park_timeout(Duration::ZERO) {
            return;
        }
        self.remote().count_sleep(|| {
            trace::sleep(|| limit.map_or_else(|| parker.park(), |limit| _ = parker.park_timeout(limit)))
        });
    }
}
