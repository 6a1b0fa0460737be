//! The contents of a deque, set aside so that they can go on later in the same order.

use std::marker::PhantomData;

use super::word::{Entry, Word};

/// A stack of `T`s that no thread is working on.
pub(crate) struct SuspendedDeque<T> {
    /// The newest is last. Each from `top` on was made from a `T`, which this owns.
    pub(super) entries: Vec<Entry>,
    /// How many at the start are gone or unused. As in a deque, it is at least `BASE`.
    pub(super) top: usize,
    pub(super) values: PhantomData<T>,
}

// SAFETY: it owns its values, which are `Send`.
unsafe impl<T: Word> Send for SuspendedDeque<T> {}

impl<T: Word> SuspendedDeque<T> {
    /// The newest is last.
    pub(crate) fn into_vec(mut self) -> Vec<T> {
        self.entries.drain(..self.top);
        // SAFETY: see the field.
        self.entries.into_iter().map(|entry| unsafe { entry.take() }).collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len() - self.top
    }

    /// Reads the value at `index`, counting from the oldest.
    pub(crate) fn peek<R>(&self, index: usize, read: impl FnOnce(&T) -> R) -> R {
        // SAFETY: see the field.
        unsafe { self.entries[self.top..][index].peek(read) }
    }

    /// Takes the value at `index`. The oldest takes its place, unless it was the newest.
    pub(crate) fn remove(&mut self, index: usize) -> T {
        let entry = self.entries[self.top..][index];
        if index + 1 == self.len() {
            self.entries.pop();
        } else {
            self.entries[self.top + index] = self.entries[self.top];
            self.top += 1;
        }
        // SAFETY: see the field. It has just left the stack.
        unsafe { entry.take() }
    }
}
