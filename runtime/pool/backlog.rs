//! First-in, first-out queues of work that waits its turn.

use std::collections::VecDeque;

use super::Priority;
use crate::sync::Lock;
use crate::sync::atomic::{AtomicUsize, Ordering::Relaxed};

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

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0 & ((1 << Self::QUEUE_BITS) - 1) == 0
    }
}

struct Queues<T> {
    ready: VecDeque<T>,
    shelved: VecDeque<Shelf<T>>,
    yielded: VecDeque<T>,
}

impl<T> Queues<T> {
    fn items(&mut self, queue: Queue) -> &mut VecDeque<T> {
        if queue == Queue::Ready { &mut self.ready } else { &mut self.yielded }
    }
}

/// One worker's waiting work, by priority and [`Queue`].
#[repr(C)]
pub(crate) struct Backlog<T> {
    /// Written under the lock. Readers order it against going to sleep with fences of their own.
    contents: AtomicUsize,
    queues: Lock<[Queues<T>; 3]>,
}

impl<T: Copy> Backlog<T> {
    /// The room that an empty queue may keep.
    const KEPT_CAPACITY: usize = 1 << 17;

    pub(crate) fn new() -> Self {
        let queues = || Queues { ready: VecDeque::new(), shelved: VecDeque::new(), yielded: VecDeque::new() };
        Self { contents: AtomicUsize::new(0), queues: Lock::new([queues(), queues(), queues()]) }
    }

    #[inline]
    pub(crate) fn contents(&self) -> Contents {
        Contents(self.contents.load(Relaxed))
    }

    /// Changes one queue under the lock, and keeps `contents` true.
    #[inline]
    fn change<R>(&self, priority: Priority, queue: Queue, change: impl FnOnce(&mut Queues<T>) -> R) -> R {
        let mut all = self.queues.lock();
        let queues = &mut all[priority as usize];
        let result = change(queues);
        let empty = if queue == Queue::Shelved { queues.shelved.is_empty() } else { queues.items(queue).is_empty() };
        let bit = usize::from(queue.bit()) << (3 * priority as usize);
        let contents = self.contents.load(Relaxed);
        match (empty, contents & bit == 0) {
            (false, true) => self.contents.store(contents | bit, Relaxed),
            (true, false) => {
                self.contents.store((contents & !bit).wrapping_add(1 << Contents::QUEUE_BITS), Relaxed);
                if queues.items(queue).capacity() > Self::KEPT_CAPACITY {
                    queues.items(queue).shrink_to(Self::KEPT_CAPACITY);
                }
            }
            _ => {}
        }
        result
    }

    #[inline]
    pub(crate) fn push(&self, priority: Priority, queue: Queue, item: T) {
        self.change(priority, queue, |queues| queues.items(queue).push_back(item));
    }

    pub(crate) fn extend(&self, priority: Priority, queue: Queue, items: impl Iterator<Item = T>) {
        self.change(priority, queue, |queues| queues.items(queue).extend(items));
    }

    #[inline]
    pub(crate) fn pop(&self, priority: Priority, queue: Queue) -> Option<T> {
        self.change(priority, queue, |queues| queues.items(queue).pop_front())
    }

    /// Moves the older half of a queue into `loot`, but no more than `most`.
    pub(crate) fn pop_half(&self, priority: Priority, queue: Queue, most: usize, loot: &mut Vec<T>) {
        self.change(priority, queue, |queues| {
            let items = queues.items(queue);
            loot.extend(items.drain(..items.len().div_ceil(2).min(most)));
        });
    }

    pub(crate) fn push_shelf(&self, priority: Priority, shelf: Shelf<T>) {
        self.change(priority, Queue::Shelved, |queues| queues.shelved.push_back(shelf));
    }

    pub(crate) fn pop_shelf(&self, priority: Priority) -> Option<Shelf<T>> {
        self.change(priority, Queue::Shelved, |queues| queues.shelved.pop_front())
    }

    /// How many items and shelves wait here.
    pub(crate) fn len(&self) -> usize {
        self.queues.lock().iter().map(|queues| queues.ready.len() + queues.shelved.len() + queues.yielded.len()).sum()
    }

    /// Removes a `wanted` item from one of the `queues`, looking `reach` items deep from either end.
    /// `wanted` runs under the lock, so the item cannot be taken meanwhile.
    pub(crate) fn remove(&self, queues: &[Queue], reach: usize, wanted: &impl Fn(T) -> bool) -> Option<T> {
        let contents = self.contents();
        let all = Priority::ALL.into_iter().flat_map(|priority| queues.iter().map(move |&queue| (priority, queue)));
        all.filter(|&(priority, queue)| contents.queues(priority) & queue.bit() != 0).find_map(|(priority, queue)| {
            self.change(priority, queue, |queues| {
                if queue == Queue::Shelved {
                    return Self::remove_shelved(&mut queues.shelved, reach, wanted);
                }
                let items = queues.items(queue);
                let index = position_from_ends(items.len(), reach, |index| wanted(items[index]))?;
                items.remove(index)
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
