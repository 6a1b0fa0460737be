//! A deque, between its owner and its thieves.

use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::thread;

use super::super::deque::Deque;
use super::super::entry::Entry;
use super::super::job::Job;
use super::model;
use crate::pool::Priority;
use crate::sys::fence::AsymmetricFence;

/// A deque of numbered entries. Each has a cell that its maker writes and its taker writes again.
pub(super) struct Numbered {
    deque: Deque,
    cells: Vec<UnsafeCell<u32>>,
}

// SAFETY: only the model's main thread calls the owner's methods, and loom checks the cells.
unsafe impl Sync for Numbered {}
// SAFETY: the deque's pointer is to its own buffer.
unsafe impl Send for Numbered {}

impl Numbered {
    pub(super) fn new(count: usize) -> Arc<Self> {
        Arc::new(Self {
            deque: Deque::new(AsymmetricFence::REAL),
            cells: (0..count).map(|_| UnsafeCell::new(0)).collect(),
        })
    }

    fn job(number: usize) -> Job {
        // SAFETY: a deque never looks inside a job.
        unsafe { Job::from_ptr(std::ptr::without_provenance_mut((number + 1) * 8)) }
    }

    fn touch(&self, entry: Entry) {
        // SAFETY: loom fails the model if two accesses are not ordered.
        self.cells[entry.job().as_ptr().addr() / 8 - 1].with_mut(|cell| unsafe { *cell += 1 });
    }

    /// For models that need only a cell.
    pub(super) fn touch_first(&self) {
        self.touch(Entry::single(Self::job(0)));
    }

    fn push(&self, numbers: std::ops::Range<usize>, kind: fn(Job) -> Entry) {
        for entry in numbers.map(Self::job).map(kind) {
            self.touch(entry);
            // SAFETY: this is the owner.
            unsafe {
                if self.deque.push(entry) {
                    self.deque.publish();
                }
            }
        }
    }

    fn push_all(&self, numbers: std::ops::Range<usize>) {
        let entries = numbers.clone().map(Self::job).map(Entry::single).inspect(|&entry| self.touch(entry));
        // SAFETY: this is the owner, and all are put in.
        unsafe {
            if self.deque.push_all(numbers.len(), |room| entries.for_each(|entry| room.put(entry))) {
                self.deque.publish();
            }
        }
    }

    fn pop(&self) -> bool {
        // SAFETY: this is the owner.
        unsafe { self.deque.pop(|| ()) }.inspect(|&entry| self.touch(entry)).is_some()
    }

    fn take_back(&self, number: usize) {
        let entry = Entry::single(Self::job(number));
        // SAFETY: this is the owner.
        if unsafe { self.deque.pop_if(entry, || ()) } {
            self.touch(entry);
        }
    }

    /// One look of a thief.
    fn steal(&self) {
        if self.deque.offer().is_hidden() {
            self.deque.expose();
        }
        let mut loot = Vec::new();
        self.deque.steal(Priority::Normal, &mut loot);
        loot.into_iter().for_each(|entry| self.touch(entry));
    }

    fn steal_while_offered(&self) {
        while self.deque.offer().priority().is_some() {
            self.steal();
        }
    }

    pub(super) fn thief(self: &Arc<Self>, steal: impl FnOnce(&Self) + Send + 'static) -> thread::JoinHandle<()> {
        let this = self.clone();
        thread::spawn(move || steal(&this))
    }

    fn assert_each_was_taken_once(&self) {
        // SAFETY: as in `touch`.
        let counts: Vec<_> = self.cells.iter().map(|cell| cell.with(|cell| unsafe { *cell })).collect();
        assert_eq!(counts, vec![2; counts.len()]);
    }
}

fn steals(count: usize) -> impl FnOnce(&Numbered) + Send {
    move |deque| (0..count).for_each(|_| deque.steal())
}

#[test]
fn each_entry_goes_to_the_owner_or_to_one_of_two_thieves() {
    model(2, || {
        let deque = Numbered::new(3);
        let thieves = [deque.thief(steals(2)), deque.thief(steals(1))];
        deque.push(0..3, Entry::single);
        while deque.pop() {}
        thieves.into_iter().for_each(|thief| thief.join().unwrap());
        deque.assert_each_was_taken_once();
    });
}

#[test]
fn a_private_entry_goes_to_the_owner_or_to_the_thief_that_exposes_it() {
    model(3, || {
        let deque = Numbered::new(4);
        deque.push(0..2, Entry::single);
        let thief = deque.thief(steals(4));
        deque.push(2..4, Entry::single);
        (0..4).rev().for_each(|number| deque.take_back(number));
        thief.join().unwrap();
        deque.assert_each_was_taken_once();
    });
}

#[test]
fn an_offer_of_nothing_means_that_no_entry_is_private() {
    model(3, || {
        let deque = Numbered::new(3);
        deque.push(0..2, Entry::single);
        let thief = deque.thief(steals(3));
        deque.push(2..3, Entry::single);
        thief.join().unwrap();
        deque.steal_while_offered();
        deque.assert_each_was_taken_once();
    });
}

#[test]
fn a_push_that_reuses_stolen_slots_is_offered() {
    model(3, || {
        let deque = Numbered::new(4);
        for number in 0..3 {
            deque.push(number..number + 1, Entry::single);
            deque.steal();
        }
        let thief = deque.thief(steals(1));
        deque.push(3..4, Entry::single);
        thief.join().unwrap();
        deque.steal();
        deque.assert_each_was_taken_once();
    });
}

#[test]
fn growing_or_reusing_the_buffer_loses_no_entry_to_a_batch_steal() {
    model(3, || {
        let deque = Numbered::new(7);
        deque.push(0..2, Entry::flat);
        let thief = deque.thief(steals(3));
        deque.push(2..7, Entry::flat);
        while deque.pop() {}
        thief.join().unwrap();
        deque.assert_each_was_taken_once();
    });
}

#[test]
fn entries_pushed_in_one_step_are_all_offered_whether_the_buffer_grows_or_is_reused() {
    for (stolen, count) in [(0, 2), (0, 7), (2, 2), (2, 3)] {
        model(3, move || {
            let deque = Numbered::new(3 + count);
            deque.push_all(0..3);
            steals(stolen)(&deque);
            let thief = deque.thief(steals(2));
            deque.push_all(3..3 + count);
            thief.join().unwrap();
            deque.steal_while_offered();
            deque.assert_each_was_taken_once();
        });
    }
}

#[test]
fn an_entry_removed_from_the_middle_is_not_taken_back_as_well() {
    model(3, || {
        let deque = Numbered::new(3);
        deque.push(0..3, Entry::single);
        let thief = deque.thief(|this| {
            this.deque.expose();
            for number in [2, 1] {
                let removed = this.deque.remove(usize::MAX, &|entry| entry.job() == Numbered::job(number));
                removed.into_iter().for_each(|entry| this.touch(entry));
            }
        });
        (0..3).rev().for_each(|number| deque.take_back(number));
        while deque.pop() {}
        thief.join().unwrap();
        deque.assert_each_was_taken_once();
    });
}

#[test]
fn shelving_and_unshelving_lose_no_entry_to_a_thief() {
    model(3, || {
        let deque = Numbered::new(3);
        deque.push(0..3, Entry::single);
        let thief = deque.thief(steals(3));
        // SAFETY: this is the owner, and shelving leaves the deque empty.
        unsafe { deque.deque.shelve().into_iter().for_each(|shelf| deque.deque.unshelve(shelf)) };
        while deque.pop() {}
        thief.join().unwrap();
        deque.assert_each_was_taken_once();
    });
}
