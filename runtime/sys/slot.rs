//! A worker's place in a pool: a part that any thread may use, and a part for the one thread that has claimed it.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::ptr::{self, NonNull};

use super::deque::{Deque, OwnedDeque, SharedSpares, Word};
use super::fence::AsymmetricFence;
use super::sync::Lock;
use super::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use super::sync::atomic::{AtomicU64, AtomicUsize};
use super::thread;

/// A deque of `T`s, the owner's state `L`, and the shared state `R`. They are one allocation, so that the owner reaches
/// all three from one pointer.
#[repr(C)]
pub(crate) struct Slot<T, L, R> {
    local: L,
    deque: Deque<T>,
    remote: R,
    /// The id of the thread that has claimed it, or zero. Acquired and released, which hands over the owner's part.
    owner_thread: AtomicU64,
    /// How many claims that thread has.
    claims: Cell<usize>,
}

// SAFETY: `local` and `claims` are reached only through a claim, which one thread at a time has.
unsafe impl<T: Word, L: Send, R: Sync> Sync for Slot<T, L, R> {}

impl<T: Word, L, R> Slot<T, L, R> {
    pub(crate) fn new(local: L, remote: R, fence: AsymmetricFence, spares: SharedSpares) -> Self {
        Self { local, deque: Deque::new(fence, spares), remote, owner_thread: AtomicU64::new(0), claims: Cell::new(0) }
    }

    #[inline(always)]
    pub(crate) fn stealer(&self) -> &Deque<T> {
        &self.deque
    }

    #[inline(always)]
    pub(crate) fn remote(&self) -> &R {
        &self.remote
    }

    pub(crate) fn is_claimed(&self) -> bool {
        self.owner_thread.load(Relaxed) != 0
    }

    pub(crate) fn is_claimed_by_caller(&self) -> bool {
        self.owner_thread.load(Relaxed) == thread::id().get()
    }

    /// Makes the calling thread the owner, which it may be already. `None` if another thread is.
    pub(crate) fn claim(&self) -> Option<Claim<'_, T, L, R>> {
        let caller = thread::id().get();
        if self.owner_thread.compare_exchange(0, caller, Acquire, Relaxed).is_err_and(|owner| owner != caller) {
            return None;
        }
        self.claims.set(self.claims.get() + 1);
        // SAFETY: the type is transparent, and this thread is the owner until its last claim is dropped.
        Some(Claim(unsafe { &*ptr::from_ref(self).cast() }))
    }
}

/// A slot, as its owner sees it. It is not `Sync`, so a reference stays on that thread.
#[repr(transparent)]
pub(crate) struct Owned<T, L, R>(Slot<T, L, R>, PhantomData<Cell<()>>);

impl<T: Word, L, R> Owned<T, L, R> {
    #[inline(always)]
    pub(crate) fn local(&self) -> &L {
        &self.0.local
    }

    #[inline(always)]
    pub(crate) fn deque(&self) -> &OwnedDeque<T> {
        // SAFETY: this thread is the slot's owner.
        unsafe { OwnedDeque::of(&self.0.deque) }
    }
}

impl<T, L, R> Deref for Owned<T, L, R> {
    type Target = Slot<T, L, R>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Keeps the calling thread the owner of a slot.
pub(crate) struct Claim<'a, T, L, R>(&'a Owned<T, L, R>);

impl<T, L, R> Claim<'_, T, L, R> {
    /// Whether dropping this frees the slot.
    pub(crate) fn is_only(&self) -> bool {
        self.0.claims.get() == 1
    }
}

impl<T, L, R> Deref for Claim<'_, T, L, R> {
    type Target = Owned<T, L, R>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl<T, L, R> Drop for Claim<'_, T, L, R> {
    fn drop(&mut self) {
        if self.0.claims.replace(self.0.claims.get() - 1) == 1 {
            self.0.owner_thread.store(0, Release);
        }
    }
}

/// A list that only grows, whose items can be read without a lock while it does.
pub(crate) struct SlotList<S> {
    /// The first `len` point to boxes. Nobody reads a later one.
    items: Box<[Cell<MaybeUninit<NonNull<S>>>]>,
    /// Raised with `Release` once the new item has been written.
    len: AtomicUsize,
    pushing: Lock<()>,
}

// SAFETY: it owns its items.
unsafe impl<S: Send> Send for SlotList<S> {}
// SAFETY: it lends its items, and takes them from any thread. An item is written once, before it can be read.
unsafe impl<S: Send + Sync> Sync for SlotList<S> {}

impl<S> SlotList<S> {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        let items = (0..capacity).map(|_| Cell::new(MaybeUninit::uninit())).collect();
        Self { items, len: AtomicUsize::new(0), pushing: Lock::new(()) }
    }

    /// Panics if it is full.
    pub(crate) fn push(&self, item: Box<S>) {
        let _pushing = self.pushing.lock();
        let len = self.len.load(Relaxed);
        self.items[len].set(MaybeUninit::new(NonNull::from(Box::leak(item))));
        self.len.store(len + 1, Release);
    }

    #[inline]
    pub(crate) fn as_slice(&self) -> &[&S] {
        // SAFETY: that many items point to boxes, which last as long as the list, and they are never written again.
        unsafe { std::slice::from_raw_parts(self.items.as_ptr().cast(), self.len.load(Acquire)) }
    }
}

impl<S> Drop for SlotList<S> {
    fn drop(&mut self) {
        for item in &self.items[..self.len.load(Relaxed)] {
            // SAFETY: it points to a box, which nothing borrows any more.
            drop(unsafe { Box::from_raw(item.get().assume_init().as_ptr()) });
        }
    }
}
