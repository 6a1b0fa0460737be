//! Mapping the members of a short array or vector. std's ways are calls that cost as much as forking the members.

use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::ops::Range;
use std::ptr;

use super::chunk::Chunk;
use super::collect::CollectTarget;

/// Whether copies of such an array cost little stack.
pub(crate) const fn is_short<T, const N: usize>() -> bool {
    size_of::<[T; N]>() <= 512
}

/// The members of an array that is being emptied or filled.
pub(crate) struct Members<T, const N: usize> {
    array: MaybeUninit<[T; N]>,
    /// The places that have one.
    held: Range<usize>,
}

impl<T, const N: usize> Members<T, N> {
    #[inline(always)]
    pub(crate) fn full(array: [T; N]) -> Self {
        Self { array: MaybeUninit::new(array), held: 0..N }
    }

    #[inline(always)]
    pub(crate) fn empty() -> Self {
        Self { array: MaybeUninit::uninit(), held: 0..0 }
    }

    /// # Safety
    /// `index` is the first place that has a member.
    #[inline(always)]
    pub(crate) unsafe fn take(&mut self, index: usize) -> T {
        self.held.start = index + 1;
        // SAFETY: the member was held until the line above.
        unsafe { self.place(index).read() }
    }

    /// # Safety
    /// `index` is the first place that has none, and is below `N`.
    #[inline(always)]
    pub(crate) unsafe fn put(&mut self, index: usize, member: T) {
        // SAFETY: the caller's promise.
        unsafe { self.place(index).write(member) };
        self.held.end = index + 1;
    }

    /// # Safety
    /// Every place has a member.
    #[inline(always)]
    pub(crate) unsafe fn take_all(&mut self) -> [T; N] {
        self.held.end = 0;
        // SAFETY: the caller's promise, and they are no longer held.
        unsafe { self.array.as_ptr().read() }
    }

    #[inline(always)]
    fn place(&mut self, index: usize) -> *mut T {
        self.array.as_mut_ptr().cast::<T>().wrapping_add(index)
    }

    /// # Safety
    /// The members are not used again.
    #[cold]
    #[inline(never)]
    unsafe fn drop_held(&mut self) {
        // SAFETY: the caller's promise, and see `held`.
        unsafe { ptr::slice_from_raw_parts_mut(self.place(self.held.start), self.held.len()).drop_in_place() }
    }
}

impl<T, const N: usize> Drop for Members<T, N> {
    /// A short array is dropped as a copy. If a call could see its address, even only while unwinding, the compiler
    /// would keep it in memory, and copy it with loads that are wider than the stores before them, which stalls.
    #[inline(always)]
    fn drop(&mut self) {
        if self.held.is_empty() {
            return;
        }
        // SAFETY: this is their last use, and the copy is not dropped again.
        unsafe {
            if const { is_short::<T, N>() } {
                ManuallyDrop::new(ptr::read(self)).drop_held();
            } else {
                self.drop_held();
            }
        }
    }
}

/// Maps an array of `N` members. A macro, because a closure would hide from the members where the call was.
macro_rules! map_array_inline {
    ($array:expr, |$member:ident| $map:expr) => {{
        let (mut from, mut to) = ($crate::sys::slice::Members::full($array), $crate::sys::slice::Members::empty());
        for index in 0..N {
            // SAFETY: the indices come in order, from the first to the last.
            let $member = unsafe { from.take(index) };
            let mapped = $map;
            // SAFETY: as above.
            unsafe { to.put(index, mapped) };
        }
        // SAFETY: every place has been filled.
        unsafe { to.take_all() }
    }};
}
pub(crate) use map_array_inline;

#[inline(always)]
pub(crate) fn map_array<A, B, const N: usize>(from: [A; N], map: impl Fn(A) -> B) -> [B; N] {
    map_array_inline!(from, |member| map(member))
}

/// The same vector, moved word by word. Where one branch hands a vector to a call, the compiler otherwise keeps it in
/// memory in all, and copies it with loads that are wider than the stores before them, which stalls.
#[inline(always)]
pub(crate) fn rebuilt<T>(vector: Vec<T>) -> Vec<T> {
    let mut vector = ManuallyDrop::new(vector);
    // SAFETY: these are its parts, and it is not used again.
    unsafe { Vec::from_raw_parts(vector.as_mut_ptr(), vector.len(), vector.capacity()) }
}

/// Reuses the vector's memory where it can.
#[inline(always)]
pub(crate) fn map_vec<A, B>(mut from: Vec<A>, map: impl Fn(A) -> B) -> Vec<B> {
    let (old, new) = (size_of::<A>(), size_of::<B>());
    if align_of::<A>() != align_of::<B>() || old == 0 || new == 0 || old % new != 0 {
        return from.into_iter().map(map).collect();
    }
    let (len, capacity) = (from.len(), from.capacity() * (old / new));
    let members = Chunk::new(&mut from);
    let start = members.start().cast::<B>();
    // SAFETY: each value is written no further than to the end of the member that it was made of.
    let mut room = unsafe { CollectTarget::at(start, len) };
    members.for_each(|member| room.push(map(member)));
    mem::forget((room, from));
    // SAFETY: the memory has the same size and alignment as before, and now holds `len` new values.
    unsafe { Vec::from_raw_parts(start, len, capacity) }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
    use std::rc::Rc;

    #[test]
    fn a_panic_while_mapping_an_array_drops_each_value_once() {
        fn check<const N: usize>(failing: usize) {
            let counted = Rc::new(());
            let from = std::array::from_fn::<_, N, _>(|index| (index, counted.clone()));
            let map = |(index, value)| if index == failing { resume_unwind(Box::new(())) } else { Box::new(value) };
            assert!(catch_unwind(AssertUnwindSafe(|| super::map_array(from, map))).is_err());
            assert_eq!(Rc::strong_count(&counted), 1);
        }
        (0..3).for_each(check::<3>);
        [0, 50, 99].into_iter().for_each(check::<100>);
    }
}
