//! A deque, between its owner and its thieves.

use std::ops::Range;
use std::sync::Arc;

use loom::thread;

use super::{Deque, OwnedDeque, Word};
use crate::sys::fence::AsymmetricFence;
use crate::sys::model::{Cells, model};

const PLAIN: bool = false;
const BATCHABLE: bool = true;

/// A deque of numbers. Each has a cell that its maker writes and its taker writes again.
struct Numbered {
    deque: Deque<u16>,
    cells: Cells,
}

impl Numbered {
    fn new(count: u16) -> Arc<Self> {
        Arc::new(Self { deque: Deque::new(AsymmetricFence::REAL, Default::default()), cells: Cells::new(count.into()) })
    }

    fn owned(&self) -> &OwnedDeque<u16> {
        // SAFETY: only the model's main thread calls this.
        unsafe { OwnedDeque::of(&self.deque) }
    }

    fn touch(&self, number: u16) {
        self.cells.touch(number.into());
    }

    fn push(&self, numbers: Range<u16>, is_batchable: bool) {
        for number in numbers {
            self.touch(number);
            if self.owned().push(number, is_batchable) {
                self.owned().publish();
            }
        }
    }

    fn push_all(&self, numbers: Range<u16>) {
        let (count, numbers) = (numbers.len(), numbers.inspect(|&number| self.touch(number)));
        // SAFETY: all vacancies are filled.
        if unsafe { self.owned().push_many(count, |cells| numbers.for_each(|number| _ = cells.fill(number))) } {
            self.owned().publish();
        }
    }

    fn pop(&self) -> bool {
        self.owned().pop(|| ()).inspect(|&number| self.touch(number)).is_some()
    }

    fn pop_if(&self, number: u16) {
        self.owned().pop_if(number.id(), || ()).inspect(|&number| self.touch(number));
    }

    /// One look of a thief.
    fn steal(&self) {
        if self.deque.status().has_only_private() {
            self.deque.force_publish();
        }
        self.steal_first(|_| true);
    }

    fn steal_first(&self, wanted: impl Fn(&u16) -> bool) {
        let mut stolen = Vec::new();
        self.deque.steal(0, true, |len, test| (0..len).find(|&index| test(index, &wanted)), &mut stolen);
        stolen.into_iter().for_each(|number| self.touch(number));
    }

    fn steal_while_offered(&self) {
        while self.deque.status().tag().is_some() {
            self.steal();
        }
    }

    fn thief(self: &Arc<Self>, steal: impl FnOnce(&Self) + Send + 'static) -> thread::JoinHandle<()> {
        let this = self.clone();
        thread::spawn(move || steal(&this))
    }

    fn assert_each_was_taken_once(&self) {
        let counts = self.cells.counts();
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
        deque.push(0..3, PLAIN);
        while deque.pop() {}
        thieves.into_iter().for_each(|thief| thief.join().unwrap());
        deque.assert_each_was_taken_once();
    });
}

#[test]
fn a_private_entry_goes_to_the_owner_or_to_the_thief_that_publishes_it() {
    model(3, || {
        let deque = Numbered::new(4);
        deque.push(0..2, PLAIN);
        let thief = deque.thief(steals(4));
        deque.push(2..4, PLAIN);
        (0..4).rev().for_each(|number| deque.pop_if(number));
        thief.join().unwrap();
        deque.assert_each_was_taken_once();
    });
}

#[test]
fn an_empty_status_means_that_no_entry_is_private() {
    model(3, || {
        let deque = Numbered::new(3);
        deque.push(0..2, PLAIN);
        let thief = deque.thief(steals(3));
        deque.push(2..3, PLAIN);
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
            deque.push(number..number + 1, PLAIN);
            deque.steal();
        }
        let thief = deque.thief(steals(1));
        deque.push(3..4, PLAIN);
        thief.join().unwrap();
        deque.steal();
        deque.assert_each_was_taken_once();
    });
}

#[test]
fn growing_or_reusing_the_buffer_loses_no_entry_to_a_batch_steal() {
    model(3, || {
        let deque = Numbered::new(7);
        deque.push(0..2, BATCHABLE);
        let thief = deque.thief(steals(3));
        deque.push(2..7, BATCHABLE);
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
        deque.push(0..3, PLAIN);
        let thief = deque.thief(|this| {
            this.deque.force_publish();
            [2, 1].into_iter().for_each(|wanted| this.steal_first(|&number| number == wanted));
        });
        (0..3).rev().for_each(|number| deque.pop_if(number));
        while deque.pop() {}
        thief.join().unwrap();
        deque.assert_each_was_taken_once();
    });
}

#[test]
fn suspending_and_resuming_lose_no_entry_to_a_thief() {
    model(3, || {
        let deque = Numbered::new(3);
        deque.push(0..3, PLAIN);
        let thief = deque.thief(steals(3));
        deque.owned().suspend().into_iter().for_each(|suspended| deque.owned().resume(suspended));
        while deque.pop() {}
        thief.join().unwrap();
        deque.assert_each_was_taken_once();
    });
}
