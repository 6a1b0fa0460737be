//! The owner's side of a deque: pushing and popping, which usually take no lock and no fence.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr;

use super::word::{Entry, Word};
use super::{ALWAYS_LOCK, BASE, Buffer, Deque, FIRST_CAPACITY, MIN_PUBLIC, Public, SuspendedDeque, buffer};
use crate::sys::sync::atomic::AtomicPtr;
use crate::sys::sync::atomic::Ordering::{Relaxed, Release};
use crate::sys::unwind::AbortOnUnwind;

/// The room that an empty deque may keep.
const KEPT_CAPACITY: usize = 1 << 17;

/// A deque, as the one thread that owns it sees it.
#[repr(transparent)]
pub(crate) struct OwnedDeque<T>(Deque<T>, PhantomData<Cell<()>>);

/// The free cells that [`OwnedDeque::push_many`] fills, the oldest first.
pub(crate) struct Vacancies<'a, T>(std::slice::Iter<'a, AtomicPtr<()>>, PhantomData<fn(T)>);

impl<T: Word> Vacancies<'_, T> {
    /// Gives the value back if all are filled.
    #[inline(always)]
    pub(crate) fn fill(&mut self, value: T) -> Option<T> {
        let Some(cell) = self.0.next() else { return Some(value) };
        cell.store(Entry::new(value, false).0, Relaxed);
        None
    }
}

impl<T: Word> OwnedDeque<T> {
    /// # Safety
    /// No other thread has an `OwnedDeque` of `deque` while the result is in use, and a change of owner orders memory.
    #[inline(always)]
    pub(in crate::sys) unsafe fn of(deque: &Deque<T>) -> &Self {
        // SAFETY: the type is transparent.
        unsafe { &*ptr::from_ref(deque).cast() }
    }

    #[inline(always)]
    pub(crate) fn tag(&self) -> u8 {
        self.0.tag.get()
    }

    /// Thieves see the new tag after the next [`Self::publish`].
    #[inline(always)]
    pub(crate) fn set_tag(&self, tag: u8) {
        self.0.tag.set(tag);
    }

    /// False only if it is empty. Thieves may have emptied it unnoticed.
    #[inline(always)]
    pub(crate) fn may_have_entries(&self) -> bool {
        self.0.bottom.load(Relaxed) != BASE
    }

    /// True if the caller must now call [`Self::publish`].
    #[inline(always)]
    #[must_use]
    pub(crate) fn push(&self, value: T, is_batchable: bool) -> bool {
        let index = self.reserve(1);
        // SAFETY: there is room.
        unsafe { self.cell(index) }.store(Entry::new(value, is_batchable).0, Relaxed);
        let limit = self.move_bottom(index + 1);
        // Batchable entries are stolen by the half, so about that many must be public.
        limit > index || is_batchable && index / 2 > limit + MIN_PUBLIC
    }

    /// Pushes `count` plain entries in one step. Returns what [`Self::push`] does.
    ///
    /// # Safety
    /// `count` is not zero. `fill` fills all the vacancies, and does not use the deque.
    #[inline(always)]
    #[must_use]
    pub(crate) unsafe fn push_many(&self, count: usize, fill: impl FnOnce(&mut Vacancies<'_, T>)) -> bool {
        let first = self.reserve(count);
        // SAFETY: `view` is the live buffer, and there is room.
        let cells = unsafe { (&*self.0.view.get()).get_unchecked(first..first + count) };
        fill(&mut Vacancies(cells.iter(), PhantomData));
        self.move_bottom(first + count) > first + count - 1
    }

    /// Pops the newest entry if it is plain and has this [`Word::id`]. Calls `published` if that made others public.
    #[inline(always)]
    pub(crate) fn pop_if(&self, id: usize, published: impl FnOnce()) -> Option<T> {
        let last = self.0.bottom.load(Relaxed) - 1;
        // SAFETY: `bottom` is at least `BASE`, and at most the capacity.
        let entry = Entry(unsafe { self.cell(last) }.load(Relaxed));
        // The unused cell is null, which only an id of zero matches. `pop_locked` then finds the deque empty.
        let is_popped = entry.0.addr() == id
            && (self.move_bottom(last) <= last || self.pop_locked(last, Some(id), published).is_some());
        // SAFETY: the entry has been popped.
        is_popped.then(|| unsafe { entry.take() })
    }

    /// Pops the newest entry. Calls `published` if that made others public.
    #[inline]
    pub(crate) fn pop(&self, published: impl FnOnce()) -> Option<T> {
        let last = self.0.bottom.load(Relaxed) - 1;
        if last < BASE {
            return None;
        }
        // SAFETY: `last` is below the former `bottom`, and either way its entry has been popped.
        unsafe {
            let is_private = self.move_bottom(last) <= last;
            let entry =
                if is_private { Entry(self.cell(last).load(Relaxed)) } else { self.pop_locked(last, None, published)? };
            Some(entry.take())
        }
    }

    /// Whether the newest entry seems to be batchable.
    #[inline]
    pub(crate) fn newest_is_batchable(&self) -> bool {
        // SAFETY: as in `pop_if`.
        Entry(unsafe { self.cell(self.0.bottom.load(Relaxed) - 1) }.load(Relaxed)).is_batchable()
    }

    /// A number that rises by one with each push, and falls by one with each pop. It may also fall when nothing is popped.
    #[inline]
    pub(crate) fn depth(&self) -> usize {
        self.0.bottom.load(Relaxed)
    }

    /// Whether the newest entry that was pushed before [`Self::depth`] reached `depth` is batchable. `None` if it is gone.
    pub(crate) fn is_batchable_below(&self, depth: usize) -> Option<bool> {
        if depth <= BASE || depth > self.depth() {
            return None;
        }
        let public = self.0.contended.public.lock();
        (public.top < depth).then(|| public.get(depth - 1).is_batchable())
    }

    /// Takes out the entries that were pushed since [`Self::depth`] was `depth`, if there are any.
    pub(crate) fn split_off(&self, depth: usize) -> Option<SuspendedDeque<T>> {
        let mut public = self.0.contended.public.lock();
        let (top, bottom) = (public.top, self.depth());
        let first = Some(depth.max(top)).filter(|&first| first < bottom)?;
        let mut newer = self.gather(std::iter::empty());
        newer.entries.extend((first..bottom).map(|index| public.get(index)));
        self.divide(&mut public, first - top, first - top);
        Some(newer)
    }

    /// Whether entries may stay private. That saves nanoseconds, and costs a thief microseconds while a job is long.
    pub(crate) fn allow_private(&self, is_allowed: bool) {
        self.0.allows_private.set(is_allowed);
    }

    #[inline]
    pub(crate) fn allows_private(&self) -> bool {
        self.0.allows_private.get()
    }

    /// Makes every entry public, and returns their number.
    #[inline(always)]
    pub(crate) fn publish(&self) -> usize {
        let mut public = self.0.contended.public.lock();
        let len = self.0.bottom.load(Relaxed) - public.top;
        self.divide(&mut public, len, len);
        len
    }

    /// Takes all entries out, without touching each.
    pub(crate) fn suspend(&self) -> Option<SuspendedDeque<T>> {
        let bottom = self.0.bottom.load(Relaxed);
        if bottom == BASE {
            return None;
        }
        let mut public = self.0.contended.public.lock();
        let top = public.top;
        let suspended = (top < bottom).then(|| {
            let mut full = self.replace_buffer(&mut public, self.0.spares.take());
            full.truncate(bottom);
            let entries = full.into_iter().map(|cell| Entry(cell.into_inner())).collect();
            SuspendedDeque { entries, top, values: PhantomData }
        });
        self.divide(&mut public, 0, 0);
        suspended
    }

    /// Fills an empty deque, and publishes the entries.
    pub(crate) fn resume(&self, suspended: SuspendedDeque<T>) {
        let (top, len) = (suspended.top, suspended.len());
        assert!(!self.may_have_entries());
        let mut full: Buffer = suspended.entries.into_iter().map(|entry| AtomicPtr::new(entry.0)).collect();
        // Some room to push into, so that a big stack is not copied at each of its turns.
        full.resize_with(full.capacity().min(full.len() + FIRST_CAPACITY), || AtomicPtr::new(ptr::null_mut()));
        let mut public = self.0.contended.public.lock();
        let empty = self.replace_buffer(&mut public, full);
        public.top = top;
        self.divide(&mut public, len, len);
        drop(public);
        self.recycle(empty);
    }

    /// A suspended deque of `values`, the oldest first, in one of this deque's spare buffers.
    pub(crate) fn gather(&self, values: impl Iterator<Item = T>) -> SuspendedDeque<T> {
        let mut spare = self.0.spares.take();
        spare.truncate(BASE);
        let mut entries: Vec<_> = spare.into_iter().map(|cell| Entry(cell.into_inner())).collect();
        entries.extend(values.map(|value| Entry::new(value, false)));
        SuspendedDeque { entries, top: BASE, values: PhantomData }
    }

    /// Undoes [`Self::gather`].
    pub(crate) fn scatter(&self, mut suspended: SuspendedDeque<T>, values: &mut Vec<T>) {
        // SAFETY: these are the entries that it owns.
        values.extend(suspended.entries.drain(suspended.top..).map(|entry| unsafe { entry.take::<T>() }));
        self.recycle(suspended.entries.into_iter().map(|entry| AtomicPtr::new(entry.0)).collect());
    }

    /// Keeps an empty buffer, unless there are enough or it is big.
    fn recycle(&self, mut empty: Buffer) {
        if empty.capacity() <= 16 * FIRST_CAPACITY {
            empty.resize_with(empty.capacity(), || AtomicPtr::new(ptr::null_mut()));
            self.0.spares.give(empty);
        }
    }

    /// # Safety
    /// `index` is below the capacity, and the result is not kept across a change of buffer.
    #[inline(always)]
    unsafe fn cell(&self, index: usize) -> &AtomicPtr<()> {
        // SAFETY: `view` is the live buffer, and the index is inside it.
        unsafe { &*self.0.view.get().cast::<AtomicPtr<()>>().add(index) }
    }

    /// Makes room for `count` entries, and returns `bottom`.
    #[inline(always)]
    fn reserve(&self, count: usize) -> usize {
        let bottom = self.0.bottom.load(Relaxed);
        if bottom + count > self.0.view.get().len() { self.make_room(count) } else { bottom }
    }

    /// Returns `fast_limit`, read after the move. The fence pairs with the heavy one in `force_publish`.
    #[inline(always)]
    fn move_bottom(&self, bottom: usize) -> usize {
        self.0.bottom.store(bottom, Release);
        self.0.fence.light();
        self.0.fast_limit.load(Relaxed)
    }

    /// Goes on with a pop that has lowered `bottom` to `last`, and found that entry not to be private.
    #[cold]
    #[inline(never)]
    fn pop_locked(&self, last: usize, id: Option<usize>, published: impl FnOnce()) -> Option<Entry> {
        let guard = AbortOnUnwind;
        let mut public = self.0.contended.public.lock();
        let entry = (public.top <= last).then(|| public.get(last)).filter(|it| id.is_none_or(|id| id == it.0.addr()));
        let left = last + 1 - public.top - usize::from(entry.is_some());
        let had_no_public = public.top == public.split;
        // Making half of them private again keeps the number of locked pops logarithmic.
        self.divide(&mut public, left, (left / 2).max(MIN_PUBLIC).min(left));
        drop(public);
        if had_no_public && left > 0 {
            published();
        }
        guard.disarm();
        entry
    }

    /// Sets everything for a deque of `len` entries, of which the oldest `shared` are public.
    #[inline(always)]
    fn divide(&self, public: &mut Public, len: usize, shared: usize) {
        let (status, allows_private) = (self.0.status(), self.0.allows_private.get());
        let shared = if allows_private { shared } else { len };
        if len == 0 {
            public.top = BASE;
            if public.buffer.len() > KEPT_CAPACITY {
                self.replace_buffer(public, buffer(FIRST_CAPACITY));
            }
        }
        public.split = public.top + shared;
        self.0.bottom.store(public.top + len, Release);
        self.0
            .fast_limit
            .store(if shared < MIN_PUBLIC || !allows_private { ALWAYS_LOCK } else { public.split }, Relaxed);
        if len > 0 {
            self.0.set_status(status.published(self.tag()));
        } else if status.tag().is_some() {
            self.0.set_status(status.emptied());
        }
    }

    fn replace_buffer(&self, public: &mut Public, buffer: Buffer) -> Buffer {
        self.0.view.set(ptr::slice_from_raw_parts(buffer.as_ptr(), buffer.len()));
        std::mem::replace(&mut public.buffer, buffer)
    }

    /// Reuses the stolen cells if they are at least half and enough for `count` entries, or else grows the buffer.
    /// Returns the new `bottom`.
    #[cold]
    fn make_room(&self, count: usize) -> usize {
        let mut public = self.0.contended.public.lock();
        let (top, bottom, capacity) = (public.top, self.0.bottom.load(Relaxed), public.buffer.len());
        if top <= (capacity / 2).max(count) {
            let mut grown = std::mem::take(&mut public.buffer);
            grown.resize_with(capacity + capacity.max(count), || AtomicPtr::new(ptr::null_mut()));
            self.replace_buffer(&mut public, grown);
            return bottom;
        }
        for index in top..bottom {
            public.buffer[index - top + BASE].store(public.get(index).0, Relaxed);
        }
        public.split -= top - BASE;
        public.top = BASE;
        if self.0.fast_limit.load(Relaxed) != ALWAYS_LOCK {
            self.0.fast_limit.store(public.split, Relaxed);
        }
        let bottom = bottom - top + BASE;
        self.0.bottom.store(bottom, Release);
        bottom
    }
}
