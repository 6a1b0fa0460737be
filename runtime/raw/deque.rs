//! A worker's depth-first stack of jobs, whose old end other workers steal from.
//!
//! ```text
//!   stolen | public: under the lock | private: the owner's | free
//!         top                     split                  bottom
//! ```
//!
//! The owner pushes and pops private entries with plain stores and no fence. After each it reads
//! `gate`, and takes the lock only if the entry is not above it:
//!
//! - While fewer than [`SPARE`] entries are public the gate is [`SHUT`], so each push is published at
//!   once and no entry is private.
//! - Otherwise the gate equals `split`. The thief that takes the last public entry shuts the gate and
//!   marks the offer as *hidden*: there may be private entries. The owner's next push or pop publishes
//!   them.
//! - If the owner is stuck in a long job, a thief publishes them for it ([`Deque::expose`]). A
//!   process-wide fence stands in for the one that the owner left out: after it, either the thief
//!   sees the owner's `bottom`, or the owner sees the shut gate.
//!
//! So an offer of nothing means that there is nothing, and sleeping workers miss no private work.

use std::cell::{Cell, RefCell};
use std::ptr;

use crossbeam_utils::CachePadded;

use super::entry::Entry;
use super::job::Header;
use super::offer::Offer;
use super::panic::AbortOnUnwind;
use crate::pool::{Priority, Shelf, position_from_ends};
use crate::sys::fence::AsymmetricFence;
use crate::sys::sync::Lock;
use crate::sys::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sys::sync::atomic::{AtomicPtr, AtomicUsize};

const SHUT: usize = usize::MAX;
/// With two, a lone fork never opens the gate, so stealing from it needs no process-wide fence.
const SPARE: usize = 2;
/// Slot 0 is never used, so that the owner can read the slot under `bottom` without a check.
const BASE: usize = 1;
const FIRST_CAPACITY: usize = if cfg!(loom) { 4 } else { 256 };
/// The room that an empty deque may keep.
const KEPT_CAPACITY: usize = 1 << 17;
/// The most entries in one steal, which bounds the time for which the lock is held.
const BATCH: usize = 512;

/// The slots are atomic because the owner peeks at public ones; the lock and `bottom` order them.
type Slots = Vec<AtomicPtr<Header>>;

fn slots(capacity: usize) -> Slots {
    (0..capacity).map(|_| AtomicPtr::new(ptr::null_mut())).collect()
}

/// Free slots that are being filled, the oldest first.
pub(super) struct Room<'a>(std::slice::Iter<'a, AtomicPtr<Header>>);

impl Room<'_> {
    /// Does nothing if it is full.
    #[inline(always)]
    pub(super) fn put(&mut self, entry: Entry) {
        self.0.next().inspect(|slot| slot.store(entry.0, Relaxed));
    }
}

struct Public {
    top: usize,
    split: usize,
    slots: Slots,
}

impl Public {
    fn get(&self, index: usize) -> Entry {
        Entry(self.slots[index].load(Relaxed))
    }
}

#[repr(C)]
struct ForThieves {
    /// An [`Offer`], written under the lock.
    offer: AtomicUsize,
    public: Lock<Public>,
}

/// See the module's documentation. The `unsafe` methods are for the owner alone.
#[repr(C)]
pub(super) struct Deque {
    /// Written by the owner with `Release`, for the `Acquire` in `expose`.
    bottom: AtomicUsize,
    /// Written under the lock.
    gate: AtomicUsize,
    /// The owner's view of `Public::slots`, which only the owner replaces.
    view: Cell<*const [AtomicPtr<Header>]>,
    fence: AsymmetricFence,
    /// The priority of all entries. The owner changes it while there are none.
    pub(super) priority: Cell<Priority>,
    /// The owner's empty buffers, so that shelving does not allocate.
    spare: RefCell<Vec<Slots>>,
    thieves: CachePadded<ForThieves>,
}

impl Deque {
    pub(super) fn new(fence: AsymmetricFence) -> Self {
        let slots = slots(FIRST_CAPACITY);
        Self {
            bottom: AtomicUsize::new(BASE),
            gate: AtomicUsize::new(SHUT),
            view: Cell::new(ptr::slice_from_raw_parts(slots.as_ptr(), slots.len())),
            fence,
            priority: Cell::new(Priority::Normal),
            spare: RefCell::default(),
            thieves: CachePadded::new(ForThieves {
                offer: AtomicUsize::new(0),
                public: Lock::new(Public { top: BASE, split: BASE, slots }),
            }),
        }
    }

    /// # Safety
    /// The caller is the owner, and `index` is below the capacity.
    #[inline(always)]
    unsafe fn slot(&self, index: usize) -> &AtomicPtr<Header> {
        // SAFETY: `view` is the live buffer, and the index is inside it.
        unsafe { &*self.view.get().cast::<AtomicPtr<Header>>().add(index) }
    }

    /// True if the caller must now call [`Self::publish`].
    #[inline(always)]
    #[must_use]
    pub(super) unsafe fn push(&self, entry: Entry) -> bool {
        // SAFETY: the caller's promise.
        let (last, gate) = unsafe { self.extend(1, |room| room.put(entry)) };
        // Flat entries are stolen by the half, so about that many must be public.
        gate > last || entry.is_flat() && last / 2 > gate + SPARE
    }

    /// Pushes `count` entries that are not flat, at least one, all of which `fill` puts in. Returns what [`Self::push`] does.
    #[inline(always)]
    #[must_use]
    pub(super) unsafe fn push_all(&self, count: usize, fill: impl FnOnce(&mut Room<'_>)) -> bool {
        // SAFETY: the caller's promise.
        let (last, gate) = unsafe { self.extend(count, fill) };
        gate > last
    }

    /// Returns the index of the newest entry, and the gate.
    #[inline(always)]
    unsafe fn extend(&self, count: usize, fill: impl FnOnce(&mut Room<'_>)) -> (usize, usize) {
        let mut bottom = self.bottom.load(Relaxed);
        if bottom + count > self.view.get().len() {
            bottom = self.make_room(count);
        }
        // SAFETY: `view` is the live buffer, and there is room.
        fill(&mut Room(unsafe { (&*self.view.get()).get_unchecked(bottom..bottom + count) }.iter()));
        (bottom + count - 1, self.move_bottom(bottom + count))
    }

    /// Returns the gate, read after the move. The fence pairs with the heavy one in `expose`.
    #[inline(always)]
    fn move_bottom(&self, bottom: usize) -> usize {
        self.bottom.store(bottom, Release);
        self.fence.light();
        self.gate.load(Relaxed)
    }

    /// Pops `entry` if it is the newest. `published` is called if that made other entries public.
    #[inline(always)]
    pub(super) unsafe fn pop_if(&self, entry: Entry, published: impl FnOnce()) -> bool {
        let last = self.bottom.load(Relaxed) - 1;
        // SAFETY: `bottom` is at least `BASE`, and at most the capacity.
        unsafe { self.slot(last) }.load(Relaxed) == entry.0
            && (self.move_bottom(last) <= last || self.pop_locked(last, Some(entry), published).is_some())
    }

    /// Pops the newest entry. `published` is called if that made other entries public.
    #[inline]
    pub(super) unsafe fn pop(&self, published: impl FnOnce()) -> Option<Entry> {
        let last = self.bottom.load(Relaxed) - 1;
        if last < BASE {
            return None;
        }
        if self.move_bottom(last) <= last {
            // SAFETY: `last` is below `bottom`'s former value.
            return Some(Entry(unsafe { self.slot(last) }.load(Relaxed)));
        }
        self.pop_locked(last, None, published)
    }

    /// Goes on with a pop that has lowered `bottom` to `last` and then met the gate.
    #[cold]
    #[inline(never)]
    fn pop_locked(&self, last: usize, expected: Option<Entry>, published: impl FnOnce()) -> Option<Entry> {
        let guard = AbortOnUnwind;
        let mut public = self.thieves.public.lock();
        let entry = (public.top <= last).then(|| public.get(last)).filter(|&it| expected.is_none_or(|e| e == it));
        let left = last + 1 - public.top - usize::from(entry.is_some());
        // Taking half back keeps the number of locked pops logarithmic.
        let was_empty = public.top == public.split;
        self.divide(&mut public, left, (left / 2).max(SPARE).min(left));
        drop(public);
        if was_empty && left > 0 {
            published();
        }
        guard.disarm();
        entry
    }

    /// Makes every entry public.
    #[inline]
    pub(super) unsafe fn publish(&self) {
        let mut public = self.thieves.public.lock();
        let len = self.bottom.load(Relaxed) - public.top;
        self.divide(&mut public, len, len);
    }

    /// Sets everything for a deque of `len` entries, of which the oldest `offered` are public.
    #[inline]
    fn divide(&self, public: &mut Public, len: usize, offered: usize) {
        let offer = self.offer();
        if len == 0 {
            public.top = BASE;
            if public.slots.len() > KEPT_CAPACITY {
                self.replace_slots(public, slots(FIRST_CAPACITY));
            }
        }
        public.split = public.top + offered;
        self.bottom.store(public.top + len, Release);
        self.gate.store(if offered < SPARE { SHUT } else { public.split }, Relaxed);
        if len > 0 {
            self.set_offer(offer.public(self.priority.get()));
        } else if offer.priority().is_some() {
            self.set_offer(offer.withdrawn());
        }
    }

    fn replace_slots(&self, public: &mut Public, slots: Slots) -> Slots {
        self.view.set(ptr::slice_from_raw_parts(slots.as_ptr(), slots.len()));
        std::mem::replace(&mut public.slots, slots)
    }

    /// Reuses the stolen slots if they are at least half and enough for `count` entries, or else grows.
    /// Returns the new `bottom`.
    #[cold]
    fn make_room(&self, count: usize) -> usize {
        let mut public = self.thieves.public.lock();
        let (top, bottom, capacity) = (public.top, self.bottom.load(Relaxed), public.slots.len());
        if top <= (capacity / 2).max(count) {
            let mut grown = std::mem::take(&mut public.slots);
            grown.resize_with(capacity + capacity.max(count), || AtomicPtr::new(ptr::null_mut()));
            self.replace_slots(&mut public, grown);
            return bottom;
        }
        for index in top..bottom {
            public.slots[index - top + BASE].store(public.get(index).0, Relaxed);
        }
        public.split -= top - BASE;
        public.top = BASE;
        if self.gate.load(Relaxed) != SHUT {
            self.gate.store(public.split, Relaxed);
        }
        let bottom = bottom - top + BASE;
        self.bottom.store(bottom, Release);
        bottom
    }

    /// Takes all entries out, without touching each.
    pub(super) unsafe fn shelve(&self) -> Option<Shelf<Entry>> {
        let bottom = self.bottom.load(Relaxed);
        if bottom == BASE {
            return None;
        }
        let mut public = self.thieves.public.lock();
        let taken = public.top;
        let shelf = (taken < bottom).then(|| {
            let empty = self.spare.borrow_mut().pop().unwrap_or_else(|| slots(FIRST_CAPACITY));
            let mut full = self.replace_slots(&mut public, empty);
            full.truncate(bottom);
            Shelf { items: full.into_iter().map(|slot| Entry(slot.into_inner())).collect(), taken }
        });
        self.divide(&mut public, 0, 0);
        shelf
    }

    /// Fills an empty deque from a shelf that [`Self::shelve`] made, and publishes the entries.
    pub(super) unsafe fn unshelve(&self, shelf: Shelf<Entry>) {
        let len = shelf.items.len() - shelf.taken;
        let mut slots: Slots = shelf.items.into_iter().map(|entry| AtomicPtr::new(entry.0)).collect();
        // Some room to push into, so that a big stack is not copied at each of its turns.
        slots.resize_with(slots.capacity().min(slots.len() + FIRST_CAPACITY), || AtomicPtr::new(ptr::null_mut()));
        let mut public = self.thieves.public.lock();
        let empty = self.replace_slots(&mut public, slots);
        public.top = shelf.taken;
        self.divide(&mut public, len, len);
        drop(public);
        self.recycle(empty);
    }

    /// Keeps an empty buffer, unless there are enough or it is big.
    fn recycle(&self, mut empty: Slots) {
        let mut spare = self.spare.borrow_mut();
        if spare.len() < 8 && empty.capacity() <= 16 * FIRST_CAPACITY {
            empty.resize_with(empty.capacity(), || AtomicPtr::new(ptr::null_mut()));
            spare.push(empty);
        }
    }

    /// Whether thieves seem to have enough, so that a push would be private.
    #[inline(always)]
    pub(super) fn has_spares(&self) -> bool {
        self.gate.load(Relaxed) != SHUT
    }

    /// Whether the owner may find anything to pop.
    #[inline]
    pub(super) unsafe fn may_have_entries(&self) -> bool {
        self.bottom.load(Relaxed) != BASE
    }

    #[inline]
    pub(super) fn offer(&self) -> Offer {
        Offer(self.thieves.offer.load(Relaxed))
    }

    /// Called under the lock.
    #[inline]
    fn set_offer(&self, offer: Offer) {
        self.thieves.offer.store(offer.0, Relaxed);
    }

    /// Moves the oldest entry into `loot` if it has this priority; if it is flat, up to half of all.
    pub(super) fn steal(&self, priority: Priority, loot: &mut Vec<Entry>) {
        let mut public = self.thieves.public.lock();
        let offered = public.split - public.top;
        if offered == 0 || self.offer().priority() != Some(priority) {
            return;
        }
        let mut count = 1;
        if public.get(public.top).is_flat() {
            let half = self.bottom.load(Relaxed).saturating_sub(public.top).div_ceil(2);
            let reach = (public.top..public.split).take(half.min(BATCH));
            count += reach.skip(1).take_while(|&index| public.get(index).is_flat()).count();
        }
        loot.extend((public.top..public.top + count).map(|index| public.get(index)));
        self.advance_top(&mut public, count);
    }

    /// Takes one `wanted` public entry, looking `reach` entries deep from either end. `wanted` runs
    /// under the lock, so the job cannot start meanwhile.
    pub(super) fn remove(&self, reach: usize, wanted: &impl Fn(Entry) -> bool) -> Option<Entry> {
        let mut public = self.thieves.public.lock();
        let top = public.top;
        let index = top + position_from_ends(public.split - top, reach, |index| wanted(public.get(top + index)))?;
        let entry = public.get(index);
        if index != top {
            public.slots[index].store(public.get(top).0, Relaxed);
        }
        self.advance_top(&mut public, 1);
        Some(entry)
    }

    fn advance_top(&self, public: &mut Public, count: usize) {
        public.top += count;
        if public.top == public.split {
            let offer = self.offer();
            if self.gate.load(Relaxed) == SHUT {
                self.set_offer(offer.withdrawn());
            } else {
                self.gate.store(SHUT, Relaxed);
                self.set_offer(offer.hidden());
            }
        }
    }

    /// [`Self::expose`] and true, unless there seem to be no private entries, which without the fence is not certain.
    pub(super) fn expose_if_likely(&self) -> bool {
        let is_likely = self.bottom.load(Relaxed) > self.thieves.public.lock().split;
        if is_likely {
            self.expose();
        }
        is_likely
    }

    /// Publishes the private entries on the owner's behalf. Costs microseconds if there may be any.
    #[cold]
    pub(super) fn expose(&self) {
        let mut public = self.thieves.public.lock();
        let offer = self.offer();
        if !offer.is_hidden() && self.gate.load(Relaxed) == SHUT {
            return;
        }
        self.gate.store(SHUT, Relaxed);
        self.fence.heavy();
        // `bottom` is below `split` if the owner has begun a pop and now waits for the lock.
        public.split = public.split.max(self.bottom.load(Acquire));
        self.set_offer(if public.top < public.split { offer.exposed() } else { offer.withdrawn() });
    }
}
