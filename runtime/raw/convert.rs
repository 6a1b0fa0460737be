//! Mapping the members of a short array or vector. std's ways are calls that cost as much as forking the members.

use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::ops::Range;
use std::ptr;

use super::child::Erase;
use super::chunk::Chunk;
use super::filling::Filling;
use super::grammar::LocalChildren;

/// Whether copies of such an array cost little stack.
pub(super) const fn is_short<T, const N: usize>() -> bool {
    size_of::<[T; N]>() <= 512
}

/// The members of an array that is being emptied or filled.
struct Members<T, const N: usize> {
    array: MaybeUninit<[T; N]>,
    /// The places that have one.
    held: Range<usize>,
}

impl<T, const N: usize> Members<T, N> {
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

/// Maps an array. A macro, because a closure would hide from the members where the call was.
macro_rules! map_array {
    ($array:expr, |$member:ident| $map:expr) => {{
        let mut from = Members { array: MaybeUninit::new($array), held: 0..N };
        let mut to = Members { array: MaybeUninit::uninit(), held: 0..0 };
        for index in 0..N {
            from.held.start = index + 1;
            // SAFETY: the member was held until the line above.
            let $member = unsafe { from.place(index).read() };
            let mapped = $map;
            // SAFETY: the place is inside the array, and empty.
            unsafe { ptr::write(to.place(index), mapped) };
            to.held.end = index + 1;
        }
        to.held.end = 0;
        // SAFETY: every place has been filled, and is no longer held.
        unsafe { to.array.as_ptr().read() }
    }};
}

#[inline(always)]
#[track_caller]
pub(crate) fn parts_of_array<M, C: LocalChildren<M>, const N: usize>(members: [C; N], erase: Erase) -> [C::Parts; N] {
    map_array!(members, |member| member.into_parts(erase))
}

#[inline(always)]
pub(super) fn map_array<A, B, const N: usize>(from: [A; N], map: impl Fn(A) -> B) -> [B; N] {
    map_array!(from, |member| map(member))
}

/// The same vector, moved word by word. Where one branch hands a vector to a call, the compiler otherwise keeps it in
/// memory in all, and copies it with loads that are wider than the stores before them, which stalls.
#[inline(always)]
pub(super) fn rebuilt<T>(vector: Vec<T>) -> Vec<T> {
    let mut vector = ManuallyDrop::new(vector);
    // SAFETY: these are its parts, and it is not used again.
    unsafe { Vec::from_raw_parts(vector.as_mut_ptr(), vector.len(), vector.capacity()) }
}

/// Reuses the vector's memory where it can.
#[inline(always)]
pub(super) fn map_vec<A, B>(mut from: Vec<A>, map: impl Fn(A) -> B) -> Vec<B> {
    let (old, new) = (size_of::<A>(), size_of::<B>());
    if align_of::<A>() != align_of::<B>() || old == 0 || new == 0 || old % new != 0 {
        return from.into_iter().map(map).collect();
    }
    let (len, capacity) = (from.len(), from.capacity() * (old / new));
    let members = Chunk::new(&mut from);
    let start = members.start().cast::<B>();
    // SAFETY: each value is written no further than to the end of the member that it was made of.
    let mut room = unsafe { Filling::at(start, len) };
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
