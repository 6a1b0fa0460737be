//! What a deque holds: values that are one pointer wide.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;

/// A value that can be kept in an atomic pointer. A deque that is dropped leaks those that it still holds.
///
/// # Safety
/// The lowest bit of the pointer is clear, and `from_raw` gives back the value that `into_raw` was given.
pub(crate) unsafe trait Word: Send {
    fn into_raw(self) -> NonNull<()>;

    /// # Safety
    /// `raw` came from `into_raw`. Of the values made from it, only one is used by value.
    unsafe fn from_raw(raw: NonNull<()>) -> Self;

    /// The address of the pointer that `into_raw` would give.
    fn id(&self) -> usize;
}

/// A [`Word`], with the lowest bit set if it is *batchable*: one of many that are worth stealing together.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Entry(pub(super) *mut ());

impl Entry {
    #[inline(always)]
    pub(super) fn new(value: impl Word, is_batchable: bool) -> Self {
        Self(value.into_raw().as_ptr().map_addr(|address| address | usize::from(is_batchable)))
    }

    #[inline(always)]
    pub(super) fn is_batchable(self) -> bool {
        self.0.addr() & 1 != 0
    }

    /// # Safety
    /// The entry was made from a `T`, and the caller has just taken it out of its deque.
    #[inline(always)]
    pub(super) unsafe fn take<T: Word>(self) -> T {
        // SAFETY: the caller's promise. Without the flag this is the pointer that `into_raw` gave.
        unsafe { T::from_raw(NonNull::new_unchecked(self.0.map_addr(|address| address & !1))) }
    }

    /// # Safety
    /// The entry was made from a `T`, and nobody can take it during the call.
    #[inline(always)]
    pub(super) unsafe fn peek<T: Word, R>(self, read: impl FnOnce(&T) -> R) -> R {
        // SAFETY: the caller's promise, and this copy is only borrowed.
        read(&ManuallyDrop::new(unsafe { self.take() }))
    }
}

// SAFETY: the number is shifted past the lowest bit, and made nonzero, reversibly.
#[cfg(test)]
unsafe impl Word for u16 {
    fn into_raw(self) -> NonNull<()> {
        NonNull::new(std::ptr::without_provenance_mut(self.id())).expect("an id is not zero")
    }

    unsafe fn from_raw(raw: NonNull<()>) -> Self {
        (raw.addr().get() / 2 - 1) as Self
    }

    fn id(&self) -> usize {
        2 * (usize::from(*self) + 1)
    }
}
