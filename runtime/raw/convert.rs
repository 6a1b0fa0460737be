//! Mapping the members of a short array or vector. std's ways are calls that cost as much as forking the members.

use std::mem::{self, ManuallyDrop, MaybeUninit};

use super::child::Erase;
use super::chunk::Chunk;
use super::filling::Filling;
use super::grammar::LocalChildren;

/// Maps an array. A macro, because a closure would hide from the members where the call was.
macro_rules! map_array {
    ($array:expr => $type:ty, |$member:ident| $map:expr) => {{
        let (mut from, mut to) = (ManuallyDrop::new($array), [const { MaybeUninit::<$type>::uninit() }; N]);
        let start = to.as_mut_ptr().cast::<$type>();
        // SAFETY: the values pass to the chunk, and the array has a place for each.
        let (mut members, mut room) = unsafe { (Chunk::moving(&mut *from), Filling::at(start, N)) };
        for _ in 0..N {
            // SAFETY: it had that many.
            let $member = unsafe { members.take_first() };
            room.push($map);
        }
        mem::forget((members, room));
        // SAFETY: every place has been filled.
        unsafe { to.as_ptr().cast::<[_; N]>().read() }
    }};
}

#[inline(always)]
#[track_caller]
pub(crate) fn parts_of_array<M, C: LocalChildren<M>, const N: usize>(members: [C; N], erase: Erase) -> [C::Parts; N] {
    map_array!(members => C::Parts, |member| member.into_parts(erase))
}

#[inline(always)]
pub(super) fn map_array<A, B, const N: usize>(from: [A; N], map: impl Fn(A) -> B) -> [B; N] {
    map_array!(from => B, |member| map(member))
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
