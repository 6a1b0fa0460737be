//! Setting a worker's strand aside for other work, and going on with it later.

use super::entry::Entry;
use super::job::Job;
use super::worker::{NO_LANE, Worker};
use crate::pool::{Priority, Shelf};

impl Worker {
    /// Shelves what is left of the strand, and gets ready for one of this priority.
    #[inline]
    pub(super) fn begin_strand(&self, priority: Priority) {
        if self.may_pop() {
            self.shelve();
        }
        self.turns.overdue.set(false);
        self.deque.priority.set(priority);
        self.lane.set(if self.may_start(priority) { priority as u8 } else { NO_LANE });
    }

    pub(super) fn shelve(&self) {
        let priority = self.deque.priority.get();
        let mut kept = self.kept.borrow_mut();
        if !kept.is_empty() {
            self.bound
                .push_shelf(priority, Shelf { items: std::mem::replace(&mut kept, self.spare_kept.take()), taken: 0 });
        }
        drop(kept);
        // SAFETY: this is the owner.
        if let Some(shelf) = unsafe { self.deque.shelve() } {
            self.open.push_shelf(priority, shelf);
            self.runtime().announce(priority);
        }
    }

    /// Goes on with a shelved strand, and returns its next job.
    pub(super) fn unshelve(&self, priority: Priority, mut shelf: Shelf<Entry>, is_bound: bool) -> Option<Job> {
        self.begin_strand(priority);
        let next = shelf.items.pop();
        if is_bound {
            self.spare_kept.set(self.kept.replace(shelf.items));
        } else {
            // SAFETY: this is the owner, and the deque is empty.
            unsafe { self.deque.unshelve(shelf) };
            if self.may_pop() {
                self.announce_deque();
            }
        }
        next.map(Entry::job)
    }
}
