//! First-in, first-out queues of work that waits its turn.

use std::collections::VecDeque;

use super::Priority;
use crate::sys::sync::Lock;
use crate::sys::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Why work is in a backlog. Each priority has one queue of each kind, so that a worker can take
/// turns between them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Queue {
    /// Started or woken.
    Ready,
    /// Interrupted so that other work could have a turn.
    Shelved,
    /// Let other work go first.
    Yielded,
}

impl Queue {
    pub(crate) const ALL: [Self; 3] = [Self::Ready, Self::Shelved, Self::Yielded];

    /// This queue's bit in [`Contents::queues`].
    pub(crate) const fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// A whole depth-first stack, set aside so that it can go on later in the same order.
pub(crate) struct Shelf<T> {
    /// The stack, newest last.
    pub(crate) items: Vec<T>,
    /// How many items at the start have been taken already.
    pub(crate) taken: usize,
}

/// Which of a backlog's queues hold work. It compares unequal to an earlier reading if a queue has
/// been emptied since, which tells a thief that the owner is keeping up.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Contents(usize);

impl Contents {
    const QUEUE_BITS: usize = 9;

    /// The [`Queue::bit`]s of the queues that hold work of this priority.
    #[inline]
    pub(crate) fn queues(self, priority: Priority) -> u8 {
        (self.0 >> (3 * priority as usize)) as u8 & 7
    }

    /// Whether that queue holds work, and no other does.
    #[inline]
    pub(crate) fn is_only(self, priority: Priority, queue: Queue) -> bool {
        self.0 & ((1 << Self::QUEUE_BITS) - 1) == 1 << index(priority, queue)
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0 & ((1 << Self::QUEUE_BITS) - 1) == 0
    }
}

struct Queues<T> {
    /// By [`index`]. Those for [`Queue::Shelved`] stay empty.
    items: [VecDeque<T>; 9],
    shelves: [VecDeque<Shelf<T>>; 3],
}

/// A queue's place in [`Queues::items`] and in [`Contents`].
#[inline(always)]
fn index(priority: Priority, queue: Queue) -> usize {
    3 * priority as usize + queue as usize
}

/// One worker's waiting work, by priority and [`Queue`].
#[repr(C)]
pub(crate) struct Backlog<T> {
    /// Written under the lock. Readers order it against going to sleep with fences of their own.
    contents: AtomicUsize,
    queues: Lock<Queues<T>>,
}

impl<T: Copy + PartialEq> Backlog<T> {
    /// The room that an empty queue may keep.
    const KEPT_CAPACITY: usize = 1 << 17;

    pub(crate) fn new() -> Self {
        let queues = Queues { items: Default::default(), shelves: Default::default() };
        Self { contents: AtomicUsize::new(0), queues: Lock::new(queues) }
    }

    #[inline]
    pub(crate) fn contents(&self) -> Contents {
        Contents(self.contents.load(Relaxed))
    }

    /// Called under the lock.
    #[inline(always)]
    fn note_filled(&self, index: usize) {
        self.contents.store(self.contents.load(Relaxed) | 1 << index, Relaxed);
    }

    /// Called under the lock.
    #[inline(always)]
    fn note_emptied(&self, index: usize) {
        let contents = self.contents.load(Relaxed) & !(1 << index);
        self.contents.store(contents.wrapping_add(1 << Contents::QUEUE_BITS), Relaxed);
    }

    /// Takes from one queue of items.
    #[inline(always)]
    fn take<R>(&self, priority: Priority, queue: Queue, take: impl FnOnce(&mut VecDeque<T>) -> Option<R>) -> Option<R> {
        let mut queues = self.queues.lock();
        let items = &mut queues.items[index(priority, queue)];
        let taken = take(items)?;
        if items.is_empty() {
            self.note_emptied(index(priority, queue));
            if items.capacity() > Self::KEPT_CAPACITY {
                items.shrink_to(Self::KEPT_CAPACITY);
            }
        }
        Some(taken)
    }

    /// Takes from one queue of shelves.
    fn take_shelved<R>(
        &self,
        priority: Priority,
        take: impl FnOnce(&mut VecDeque<Shelf<T>>) -> Option<R>,
    ) -> Option<R> {
        let mut queues = self.queues.lock();
        let shelves = &mut queues.shelves[priority as usize];
        let taken = take(shelves)?;
        if shelves.is_empty() {
            self.note_emptied(index(priority, Queue::Shelved));
        }
        Some(taken)
    }

    #[inline]
    pub(crate) fn push(&self, priority: Priority, queue: Queue, item: T) {
        let mut queues = self.queues.lock();
        queues.items[index(priority, queue)].push_back(item);
        self.note_filled(index(priority, queue));
    }

    /// `items` is not empty.
    pub(crate) fn extend(&self, priority: Priority, queue: Queue, items: impl Iterator<Item = T>) {
        let mut queues = self.queues.lock();
        queues.items[index(priority, queue)].extend(items);
        self.note_filled(index(priority, queue));
    }

    #[inline]
    pub(crate) fn pop(&self, priority: Priority, queue: Queue) -> Option<T> {
        self.take(priority, queue, VecDeque::pop_front)
    }

    /// Removes `item` if it is the oldest or the newest that is ready.
    #[inline]
    pub(crate) fn take_back(&self, priority: Priority, item: T) -> bool {
        let from_an_end = |items: &mut VecDeque<T>| match items.front() == Some(&item) {
            true => items.pop_front(),
            false => (items.back() == Some(&item)).then(|| items.pop_back()).flatten(),
        };
        self.contents().queues(priority) & Queue::Ready.bit() != 0
            && self.take(priority, Queue::Ready, from_an_end).is_some()
    }

    /// Moves the older half of a queue into `loot`, but no more than `most`.
    pub(crate) fn pop_half(&self, priority: Priority, queue: Queue, most: usize, loot: &mut Vec<T>) {
        self.take(priority, queue, |items| {
            let count = items.len().div_ceil(2).min(most);
            (count > 0).then(|| loot.extend(items.drain(..count)))
        });
    }

    pub(crate) fn push_shelf(&self, priority: Priority, shelf: Shelf<T>) {
        let mut queues = self.queues.lock();
        queues.shelves[priority as usize].push_back(shelf);
        self.note_filled(index(priority, Queue::Shelved));
    }

    pub(crate) fn pop_shelf(&self, priority: Priority) -> Option<Shelf<T>> {
        self.take_shelved(priority, VecDeque::pop_front)
    }

    /// How many items and shelves wait here.
    pub(crate) fn len(&self) -> usize {
        let queues = self.queues.lock();
        queues.items.iter().map(VecDeque::len).chain(queues.shelves.iter().map(VecDeque::len)).sum()
    }

    /// Removes a `wanted` item from one of the `queues`, looking `reach` items deep from either end.
    /// `wanted` runs under the lock, so the item cannot be taken meanwhile.
    pub(crate) fn remove(&self, queues: &[Queue], reach: usize, wanted: &impl Fn(T) -> bool) -> Option<T> {
        let contents = self.contents();
        let all = Priority::ALL.into_iter().flat_map(|priority| queues.iter().map(move |&queue| (priority, queue)));
        all.filter(|&(priority, queue)| contents.queues(priority) & queue.bit() != 0).find_map(|(priority, queue)| {
            if queue == Queue::Shelved {
                return self.take_shelved(priority, |shelves| Self::remove_shelved(shelves, reach, wanted));
            }
            self.take(priority, queue, |items| {
                items.remove(position_from_ends(items.len(), reach, |index| wanted(items[index]))?)
            })
        })
    }

    fn remove_shelved(shelves: &mut VecDeque<Shelf<T>>, reach: usize, wanted: &impl Fn(T) -> bool) -> Option<T> {
        let (which, index) = shelves.iter().take(reach).enumerate().find_map(|(which, shelf)| {
            let items = shelf.items[shelf.taken..].iter().rev().take(reach);
            Some((which, shelf.items.len() - 1 - items.copied().position(wanted)?))
        })?;
        let shelf = &mut shelves[which];
        let item = shelf.items.swap_remove(index);
        if shelf.items.len() == shelf.taken {
            shelves.remove(which);
        }
        Some(item)
    }
}

/// The first `wanted` index below `len`, trying the start and the end by turns, up to `reach` of each.
pub(crate) fn position_from_ends(len: usize, reach: usize, wanted: impl Fn(usize) -> bool) -> Option<usize> {
    let inwards = (0..reach).flat_map(|depth| [depth, len.wrapping_sub(depth + 1)]);
    inwards.take(len).find(|&index| wanted(index))
}
