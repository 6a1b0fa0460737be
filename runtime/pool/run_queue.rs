//! First-in, first-out queues of the work that is on no worker's stack.

use std::cell::Cell;
use std::collections::VecDeque;

use super::tuning::{QUEUE_BATCH, SCAN_DEPTH};
use super::{Priority, Task};
use crate::sys::clock::Instant;
use crate::sys::deque::SuspendedDeque;
use crate::sys::sync::atomic::Ordering::Relaxed;
use crate::sys::sync::{Lock, Summary};

/// Why work is in a run queue. Each priority has one lane of each kind, and a worker prefers them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    /// It has run before, and can go on.
    Woken,
    /// A whole stack, set aside so that other work could have a turn.
    Suspended,
    /// It has not started.
    New,
    /// It has let other work go first.
    Yielded,
}

impl Lane {
    pub(super) const ALL: [Self; 4] = [Self::Woken, Self::Suspended, Self::New, Self::Yielded];

    /// This lane's bit in [`QueueMask::lanes`].
    pub(super) const fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// A lane's place in [`Lanes::tasks`] and in a [`QueueMask`].
#[inline(always)]
fn index(priority: Priority, lane: Lane) -> usize {
    4 * priority as usize + lane as usize
}

/// Which lanes of a run queue hold work. It differs from an earlier reading if a lane has been emptied in between,
/// which tells a thief that the owner is keeping up.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct QueueMask(usize);

impl QueueMask {
    /// The bits from here up count how often a lane has been emptied.
    const ROUND: usize = 1 << 12;

    /// The [`Lane::bit`]s of the lanes that hold work of this priority.
    #[inline]
    pub(super) fn lanes(self, priority: Priority) -> u8 {
        (self.0 >> index(priority, Lane::Woken)) as u8 & 15
    }

    /// The preferred lane of those with work, if there is some and it all has this priority.
    #[inline]
    pub(super) fn first_lane_if_only(self, priority: Priority) -> Option<Lane> {
        let lanes = self.lanes(priority);
        let is_all = self.0 % Self::ROUND == usize::from(lanes) << index(priority, Lane::Woken);
        Lane::ALL.get(lanes.trailing_zeros() as usize).copied().filter(|_| is_all)
    }

    #[inline]
    pub(super) fn is_empty(self) -> bool {
        self.0.is_multiple_of(Self::ROUND)
    }
}

/// Where a task was queued: the run queue's id, the lane's index, and the low bits of the task's number in that lane.
/// It may be out of date, so whoever uses it checks what is there.
#[derive(Clone, Copy, Default)]
pub(crate) struct Position(pub(crate) u32);

impl Position {
    const NUMBER_BITS: u32 = 17;
    const NUMBER: u32 = (1 << Self::NUMBER_BITS) - 1;

    fn new(queue: usize, index: usize, number: u32) -> Self {
        Self(((queue << 4 | index) as u32) << Self::NUMBER_BITS | number & Self::NUMBER)
    }

    pub(super) fn queue(self) -> usize {
        (self.0 >> (Self::NUMBER_BITS + 4)) as usize
    }

    fn index(self) -> usize {
        (self.0 >> Self::NUMBER_BITS) as usize & 15
    }

    pub(crate) fn lane(self) -> Lane {
        Lane::ALL[self.index() % 4]
    }

    /// Whether the queue is one of bound tasks.
    pub(crate) fn is_bound(self) -> bool {
        self.queue() != 0 && self.queue().is_multiple_of(2)
    }

    /// Whether worker `index` may run what is in the queue.
    pub(crate) fn is_served_by(self, index: usize) -> bool {
        !self.is_bound() || self.queue() == 2 + 2 * index
    }
}

/// A look for one task among others: `depth` places from the old end, and then as many before the new end.
pub(super) struct Scan<'a, T> {
    pub(super) accepts: &'a dyn Fn(&T) -> bool,
    pub(super) depth: usize,
    /// Set when a queue was too long to be seen whole.
    pub(super) was_partial: &'a Cell<bool>,
}

impl<T> Scan<'_, T> {
    /// The first index below `len`, of those in reach, for which `test` holds.
    pub(super) fn find(&self, len: usize, test: impl FnMut(&usize) -> bool) -> Option<usize> {
        let old = self.depth.min(len);
        let new = len.saturating_sub(self.depth).max(old);
        self.was_partial.set(self.was_partial.get() || new > old);
        (0..old).chain(new..len).find(test)
    }
}

/// A stack that has been set aside.
pub(super) struct SuspendedStack<T> {
    pub(super) tasks: SuspendedDeque<T>,
    pub(super) floor: Floor,
}

/// The least depth that a stack's deque has had at a tick, and for how long. The tasks below it have not moved since.
#[derive(Clone, Copy)]
pub(super) struct Floor {
    pub(super) depth: usize,
    pub(super) since: Instant,
}

impl Default for Floor {
    /// The next tick replaces it.
    #[inline]
    fn default() -> Self {
        Self { depth: usize::MAX, since: Instant::default() }
    }
}

/// What a worker takes from a lane.
pub(super) enum Taken<T> {
    Task(T),
    Stack(SuspendedStack<T>),
}

/// One lane's tasks. One that is removed from the middle leaves a hole, so that the others keep their numbers.
struct Fifo<T> {
    /// Neither end is a hole.
    tasks: VecDeque<Option<T>>,
    /// The number of the oldest.
    first: u32,
    holes: usize,
}

struct Lanes<T> {
    /// By [`index`]. Those of [`Lane::Suspended`] stay empty.
    tasks: [Fifo<T>; 12],
    stacks: [VecDeque<SuspendedStack<T>>; 3],
}

/// Waiting work, by priority and [`Lane`].
#[repr(C)]
pub(super) struct RunQueue<T> {
    /// A [`QueueMask`], written under the lock. Readers order it against going to sleep with fences of their own.
    mask: Summary,
    id: usize,
    lanes: Lock<Lanes<T>>,
}

impl<T: Task> RunQueue<T> {
    /// The room that an empty lane may keep.
    const KEPT_CAPACITY: usize = 1 << 17;

    pub(super) fn new(id: usize) -> Self {
        let tasks = std::array::from_fn(|_| Fifo { tasks: VecDeque::new(), first: 0, holes: 0 });
        Self { mask: Summary::new(0), id, lanes: Lock::new(Lanes { tasks, stacks: Default::default() }) }
    }

    #[inline]
    pub(super) fn mask(&self) -> QueueMask {
        QueueMask(self.mask.load(Relaxed))
    }

    /// Adds tasks at the back. True if the lane was empty.
    #[inline(always)]
    pub(super) fn push(&self, priority: Priority, lane: Lane, tasks: impl IntoIterator<Item = T>) -> bool {
        self.push_locked(&mut self.lanes.lock(), index(priority, lane), tasks)
    }

    pub(super) fn push_stack(&self, priority: Priority, stack: SuspendedStack<T>) {
        let mut lanes = self.lanes.lock();
        lanes.stacks[priority as usize].push_back(stack);
        self.note_filled(index(priority, Lane::Suspended));
    }

    /// Takes the oldest of a lane, or the oldest that `scan` accepts.
    #[inline]
    pub(super) fn take(&self, priority: Priority, lane: Lane, scan: Option<&Scan<'_, T>>) -> Option<Taken<T>> {
        let mut lanes = self.lanes.lock();
        if lane == Lane::Suspended {
            return self.take_suspended(&mut lanes, priority, scan);
        }
        let fifo = &mut lanes.tasks[index(priority, lane)];
        let at = scan.map_or(Some(0), |scan| fifo.find(scan))?;
        self.remove_at(fifo, index(priority, lane), at).map(Taken::Task)
    }

    /// The same for a lane of tasks, without a scan.
    #[inline(always)]
    pub(super) fn take_oldest(&self, priority: Priority, lane: Lane) -> Option<T> {
        self.remove_at(&mut self.lanes.lock().tasks[index(priority, lane)], index(priority, lane), 0)
    }

    /// Moves the older half of a lane of tasks into `taken`, up to [`QUEUE_BATCH`].
    pub(super) fn take_half(&self, priority: Priority, lane: Lane, taken: &mut Vec<T>) {
        let mut lanes = self.lanes.lock();
        let fifo = &mut lanes.tasks[index(priority, lane)];
        let count = fifo.len().div_ceil(2).min(QUEUE_BATCH);
        taken.extend((0..count).map_while(|_| self.remove_at(fifo, index(priority, lane), 0)));
    }

    /// Takes the task with this id, if it is still at `position`.
    #[inline]
    pub(super) fn remove(&self, position: Position, id: usize) -> Option<T> {
        let index = position.index();
        if self.mask().0 >> index & 1 == 0 {
            return None;
        }
        let mut lanes = self.lanes.lock();
        let fifo = lanes.tasks.get_mut(index)?;
        let nearest = (position.0.wrapping_sub(fifo.first) & Position::NUMBER) as usize;
        let mut places = (nearest..fifo.tasks.len()).step_by(1 << Position::NUMBER_BITS);
        let at = places.find(|&at| fifo.tasks[at].as_ref().is_some_and(|task| task.id() == id))?;
        self.remove_at(fifo, index, at)
    }

    /// Whether [`Self::take`] would find anything.
    pub(super) fn has_match(&self, priority: Priority, lane: Lane, scan: &Scan<'_, T>) -> bool {
        let lanes = self.lanes.lock();
        match lane {
            Lane::Suspended => find_suspended(&lanes.stacks[priority as usize], scan).is_some(),
            _ => lanes.tasks[index(priority, lane)].find(scan).is_some(),
        }
    }

    /// How many tasks, or stacks, wait in a lane.
    pub(super) fn len(&self, priority: Priority, lane: Lane) -> usize {
        if self.mask().lanes(priority) & lane.bit() == 0 {
            return 0;
        }
        let lanes = self.lanes.lock();
        if lane == Lane::Suspended {
            lanes.stacks[priority as usize].len()
        } else {
            lanes.tasks[index(priority, lane)].len()
        }
    }

    /// A stack whose newest task is accepted goes on as a whole. Any other only gives up a task.
    fn take_suspended(&self, lanes: &mut Lanes<T>, priority: Priority, scan: Option<&Scan<'_, T>>) -> Option<Taken<T>> {
        let stacks = &mut lanes.stacks[priority as usize];
        let newest = || Some((0, stacks.front()?.tasks.len() - 1));
        let (which, at) = scan.map_or_else(newest, |scan| find_suspended(stacks, scan))?;
        let newer = stacks[which].tasks.len() - 1 - at;
        let mut dissolved = None;
        let taken = if newer == 0 {
            stacks.remove(which).map(Taken::Stack)
        } else {
            let task = stacks[which].tasks.remove(at);
            // Its neighbours are likely to be asked for next. In a lane of tasks they can be found without a search.
            dissolved = (at.min(newer) >= SCAN_DEPTH).then(|| stacks.remove(which)).flatten();
            Some(Taken::Task(task))
        };
        // In this order, the mask never shows the queue empty.
        if let Some(stack) = dissolved {
            self.push_locked(lanes, index(priority, Lane::New), stack.tasks.into_vec());
        }
        if lanes.stacks[priority as usize].is_empty() {
            self.note_emptied(index(priority, Lane::Suspended));
        }
        taken
    }

    #[inline(always)]
    fn push_locked(&self, lanes: &mut Lanes<T>, index: usize, tasks: impl IntoIterator<Item = T>) -> bool {
        let fifo = &mut lanes.tasks[index];
        let was_empty = fifo.tasks.is_empty();
        if fifo.holes > fifo.len() {
            self.close_holes(fifo, index);
        }
        for task in tasks {
            task.note_position(Position::new(self.id, index, fifo.first.wrapping_add(fifo.tasks.len() as u32)));
            fifo.tasks.push_back(Some(task));
        }
        if was_empty && !fifo.tasks.is_empty() {
            self.note_filled(index);
        }
        was_empty
    }

    #[cold]
    fn close_holes(&self, fifo: &mut Fifo<T>, index: usize) {
        fifo.tasks.retain(Option::is_some);
        fifo.holes = 0;
        for (task, at) in fifo.tasks.iter().flatten().zip(0..) {
            task.note_position(Position::new(self.id, index, fifo.first.wrapping_add(at)));
        }
    }

    #[inline(always)]
    fn remove_at(&self, fifo: &mut Fifo<T>, index: usize, at: usize) -> Option<T> {
        let task = if at == 0 {
            fifo.tasks.pop_front().inspect(|_| fifo.first = fifo.first.wrapping_add(1))?
        } else {
            fifo.holes += 1;
            fifo.tasks[at].take()
        };
        if fifo.holes != 0 {
            fifo.trim();
        }
        if fifo.tasks.is_empty() {
            self.note_emptied(index);
            if fifo.tasks.capacity() > Self::KEPT_CAPACITY {
                fifo.tasks.shrink_to(Self::KEPT_CAPACITY);
            }
        }
        task
    }

    /// Called under the lock.
    #[inline(always)]
    fn note_filled(&self, index: usize) {
        self.mask.store(self.mask().0 | 1 << index, Relaxed);
    }

    /// Called under the lock.
    #[inline(always)]
    fn note_emptied(&self, index: usize) {
        self.mask.store((self.mask().0 & !(1 << index)).wrapping_add(QueueMask::ROUND), Relaxed);
    }
}

impl<T> Fifo<T> {
    fn len(&self) -> usize {
        self.tasks.len() - self.holes
    }

    fn find(&self, scan: &Scan<'_, T>) -> Option<usize> {
        scan.find(self.tasks.len(), |&at| self.tasks[at].as_ref().is_some_and(scan.accepts))
    }

    /// Removes the holes at the ends.
    fn trim(&mut self) {
        while self.tasks.front().is_some_and(Option::is_none) {
            self.tasks.pop_front();
            (self.first, self.holes) = (self.first.wrapping_add(1), self.holes - 1);
        }
        while self.tasks.back().is_some_and(Option::is_none) {
            self.tasks.pop_back();
            self.holes -= 1;
        }
    }
}

/// The index of a stack with a task that `scan` accepts, and of that task: the newest, if it is one.
fn find_suspended<T: Task>(stacks: &VecDeque<SuspendedStack<T>>, scan: &Scan<'_, T>) -> Option<(usize, usize)> {
    let mut at = None;
    let which = scan.find(stacks.len(), |&which| {
        let tasks = &stacks[which].tasks;
        let accepts = |at: &usize| tasks.peek(*at, scan.accepts);
        at = Some(tasks.len() - 1).filter(accepts).or_else(|| scan.find(tasks.len() - 1, accepts));
        at.is_some()
    });
    which.zip(at)
}
