//! A split work-stealing deque: one thread's stack, whose old end other threads steal from.
//!
//! ```text
//!   stolen | public: under the lock | private: the owner's | free
//!         top                     split                  bottom
//! ```
//!
//! This file has the shared state and the thieves' side, and `owner.rs` the owner's. `README.md`, beside them, argues
//! that each entry is taken once and that none stays hidden.

#[cfg(all(test, loom))]
mod model;
mod owner;
mod spares;
mod status;
mod suspended;
mod word;

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr;

use crossbeam_utils::CachePadded;
pub(crate) use owner::{OwnedDeque, Vacancies};
pub(crate) use spares::SharedSpares;
use spares::Spares;
pub(crate) use status::DequeStatus;
pub(crate) use suspended::SuspendedDeque;
use word::Entry;
pub(crate) use word::Word;

use super::fence::AsymmetricFence;
use super::sync::atomic::Ordering::{Acquire, Relaxed};
use super::sync::atomic::{AtomicPtr, AtomicUsize};
use super::sync::{Lock, Summary};

/// The `fast_limit` that sends every push and pop through the lock.
const ALWAYS_LOCK: usize = usize::MAX;
/// Pushes are private only while this many entries are public. With two, a lone fork is never private, so stealing it
/// needs no process-wide fence.
const MIN_PUBLIC: usize = 2;
/// The index of the first entry. Cell 0 is never used, so that the owner can read the one under `bottom` unchecked.
const BASE: usize = 1;
const FIRST_CAPACITY: usize = if cfg!(loom) { 4 } else { 256 };
/// The most entries in one steal, which bounds the time for which the lock is held.
const MAX_BATCH: usize = 512;

/// The cells are atomic because the owner peeks at public ones without the lock. The lock and `bottom` order them.
type Buffer = Vec<AtomicPtr<()>>;

fn buffer(capacity: usize) -> Buffer {
    (0..capacity).map(|_| AtomicPtr::new(ptr::null_mut())).collect()
}

/// Applies a test to the public entry at an index, counting from the oldest.
pub(crate) type Peek<'a, T> = dyn Fn(usize, &dyn Fn(&T) -> bool) -> bool + 'a;

/// What the lock guards.
struct Public {
    top: usize,
    split: usize,
    buffer: Buffer,
}

impl Public {
    fn get(&self, index: usize) -> Entry {
        Entry(self.buffer[index].load(Relaxed))
    }
}

/// What thieves write, on a cache line of its own.
#[repr(C)]
struct Contended {
    /// A [`DequeStatus`], written under the lock. Readers order it against going to sleep with fences of their own.
    status: Summary,
    public: Lock<Public>,
}

/// A deque, as any thread may use it. [`OwnedDeque`] adds the owner's methods.
#[repr(C)]
pub(crate) struct Deque<T> {
    /// Written by the owner with `Release`, for the `Acquire` in `force_publish`.
    bottom: AtomicUsize,
    /// The owner needs no lock for entries from this index up: `split`, or [`ALWAYS_LOCK`]. Written under the lock.
    fast_limit: AtomicUsize,
    /// The owner's view of `Public::buffer`, which only the owner replaces.
    view: Cell<*const [AtomicPtr<()>]>,
    fence: AsymmetricFence,
    /// The owner's. Two bits that hold for all entries, and that thieves can read in the status.
    tag: Cell<u8>,
    /// The owner's.
    allows_private: Cell<bool>,
    /// The owner's.
    spares: Spares,
    contended: CachePadded<Contended>,
    values: PhantomData<T>,
}

// SAFETY: it owns its values, which are `Send`, and `view` points into its own buffer.
unsafe impl<T: Word> Send for Deque<T> {}
// SAFETY: only `OwnedDeque`, which one thread at a time has, uses the fields that are neither atomic nor locked.
unsafe impl<T: Word> Sync for Deque<T> {}

impl<T: Word> Deque<T> {
    pub(super) fn new(fence: AsymmetricFence, spares: SharedSpares) -> Self {
        let buffer = buffer(FIRST_CAPACITY);
        Self {
            bottom: AtomicUsize::new(BASE),
            fast_limit: AtomicUsize::new(ALWAYS_LOCK),
            view: Cell::new(ptr::slice_from_raw_parts(buffer.as_ptr(), buffer.len())),
            fence,
            tag: Cell::new(0),
            allows_private: Cell::new(true),
            spares: Spares::new(spares),
            contended: CachePadded::new(Contended {
                status: Summary::new(0),
                public: Lock::new(Public { top: BASE, split: BASE, buffer }),
            }),
            values: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn status(&self) -> DequeStatus {
        DequeStatus(self.contended.status.load(Relaxed))
    }

    /// Called under the lock.
    #[inline]
    fn set_status(&self, status: DequeStatus) {
        self.contended.status.store(status.0, Relaxed);
    }

    /// Moves a public entry with this `tag` into `stolen`: the one that `choose` picks, given their number and a way to
    /// test each. If that is the oldest and is batchable, up to half of all entries come along.
    ///
    /// `choose` runs under the lock, so no entry is taken meanwhile. Without `wait`, a busy lock ends the attempt.
    #[inline]
    pub(crate) fn steal(
        &self,
        tag: u8,
        wait: bool,
        choose: impl FnOnce(usize, &Peek<'_, T>) -> Option<usize>,
        stolen: &mut Vec<T>,
    ) {
        let lock = &self.contended.public;
        let (mut waited, mut tried);
        let public: &mut Public = if wait {
            waited = lock.lock();
            &mut waited
        } else {
            tried = lock.try_lock();
            let Some(public) = &mut tried else { return };
            public
        };
        let (top, len) = (public.top, public.split - public.top);
        if len == 0 || self.status().tag() != Some(tag) {
            return;
        }
        // SAFETY: the entry is public, and the lock keeps it so.
        let test = |index, test: &dyn Fn(&T) -> bool| index < len && unsafe { public.get(top + index).peek(test) };
        let Some(index) = choose(len, &test).filter(|&index| index < len) else { return };
        let mut count = 1;
        if index != 0 {
            let (oldest, chosen) = (public.get(top), public.get(top + index));
            public.buffer[top + index].store(oldest.0, Relaxed);
            // SAFETY: the entry was public, and has been overwritten.
            stolen.push(unsafe { chosen.take() });
        } else {
            if public.get(top).is_batchable() {
                let half = self.bottom.load(Relaxed).saturating_sub(top).div_ceil(2).min(MAX_BATCH).min(len);
                count += (top + 1..top + half).take_while(|&index| public.get(index).is_batchable()).count();
            }
            // SAFETY: the entries are public, and `top` passes them next.
            stolen.extend((top..top + count).map(|index| unsafe { public.get(index).take() }));
        }
        public.top += count;
        if public.top == public.split {
            let status = self.status();
            if self.fast_limit.load(Relaxed) == ALWAYS_LOCK {
                self.set_status(status.emptied());
            } else {
                self.fast_limit.store(ALWAYS_LOCK, Relaxed);
                self.set_status(status.only_private());
            }
        }
    }

    /// Lets whoever has the lock finish, even if that thread has a lower priority and the same core.
    pub(crate) fn wait_for_holder(&self) {
        self.contended.public.wait_for_holder();
    }

    pub(crate) fn public_len(&self) -> usize {
        let public = self.contended.public.lock();
        public.split - public.top
    }

    /// Whether there seem to be private entries. Only [`Self::force_publish`] can tell for certain.
    pub(crate) fn seems_to_have_private(&self) -> bool {
        self.bottom.load(Relaxed) > self.contended.public.lock().split
    }

    /// Publishes the private entries on the owner's behalf. Costs microseconds, on every core, if there may be any.
    #[cold]
    pub(crate) fn force_publish(&self) {
        let mut public = self.contended.public.lock();
        let status = self.status();
        let Some(tag) = status.tag() else { return };
        if !status.has_only_private() && self.fast_limit.load(Relaxed) == ALWAYS_LOCK {
            return;
        }
        self.fast_limit.store(ALWAYS_LOCK, Relaxed);
        // Pairs with the light fence in `move_bottom`.
        self.fence.heavy();
        // `bottom` is below `split` if the owner has begun a pop and now waits for the lock.
        public.split = public.split.max(self.bottom.load(Acquire));
        self.set_status(if public.top < public.split { status.published(tag) } else { status.emptied() });
    }
}
