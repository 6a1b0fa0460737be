//! Filling a vector in pieces that different workers own.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;

/// A part of a vector's spare room, which is filled from its start. It owns the values put in.
pub(crate) struct Filling<'a, T> {
    start: *mut T,
    len: usize,
    room: usize,
    vector: PhantomData<&'a mut [T]>,
}

// SAFETY: it owns its values, and has the only access to its room.
unsafe impl<T: Send> Send for Filling<'_, T> {}

/// Proof that a vector's room has been filled. Dropping it leaks the values, so it is not `Send`: as a
/// job's output, or across an await, a cancel could drop it.
pub(crate) struct Filled {
    start: *const (),
    len: usize,
}

impl<'a, T> Filling<'a, T> {
    /// Room for `room` values in an empty vector.
    pub(crate) fn new(vector: &'a mut Vec<T>, room: usize) -> Self {
        assert!(vector.is_empty());
        vector.reserve_exact(room);
        // SAFETY: the room has been reserved, and the vector is borrowed.
        unsafe { Self::at(vector.as_mut_ptr(), room) }
    }

    /// # Safety
    /// The caller gives up `room` places of a vector's spare room, for `'a`.
    #[inline(always)]
    pub(super) unsafe fn at(start: *mut T, room: usize) -> Self {
        Self { start, len: 0, room, vector: PhantomData }
    }

    /// How many values it has, or has room for.
    pub(super) fn room(&self) -> usize {
        self.room
    }

    /// Splits off the room from `index` on, which must not have been filled.
    #[inline]
    pub(crate) fn split_off(&mut self, index: usize) -> Self {
        assert!(self.len <= index && index <= self.room);
        let room = std::mem::replace(&mut self.room, index) - index;
        // SAFETY: the offset is inside the room.
        unsafe { Self::at(self.start.add(index), room) }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, value: T) {
        assert!(self.len < self.room);
        // SAFETY: this is the first place that has not been filled.
        unsafe { self.start.add(self.len).write(value) };
        self.len += 1;
    }

    /// Adds values, until they or the room run out.
    #[inline(always)]
    pub(crate) fn extend(&mut self, values: impl Iterator<Item = T>) {
        /// A local count, which the compiler keeps in a register, so that the loop can be vectorised.
        struct Count<'a>(usize, &'a mut usize);
        impl Drop for Count<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                *self.1 = self.0;
            }
        }
        // SAFETY: this is the room that has not been filled.
        let room = unsafe { std::slice::from_raw_parts_mut(self.start.add(self.len).cast(), self.room - self.len) };
        let mut count = Count(self.len, &mut self.len);
        room.iter_mut().zip(values).for_each(|(slot, value): (&mut MaybeUninit<T>, T)| {
            slot.write(value);
            count.0 += 1;
        });
    }

    /// Undoes [`Self::split_off`], once this part is full.
    #[inline]
    pub(crate) fn append(mut self, mut next: Self) -> Self {
        assert!(self.len == self.room && self.start.wrapping_add(self.room) == next.start);
        self.len += std::mem::take(&mut next.len);
        self.room += next.room;
        self
    }

    /// Leaves the values where they are, for [`Filled::claim`].
    pub(crate) fn finish(mut self) -> Filled {
        Filled { start: self.start.cast(), len: std::mem::take(&mut self.len) }
    }
}

impl<T> Drop for Filling<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the first `len` values are owned.
        unsafe { ptr::slice_from_raw_parts_mut(self.start, self.len).drop_in_place() }
    }
}

impl Filled {
    /// Gives the values to the vector that they were put in, which has not been touched since.
    pub(crate) fn claim<T>(self, mut vector: Vec<T>) -> Vec<T> {
        assert!(vector.is_empty() && vector.as_ptr().cast() == self.start && self.len <= vector.capacity());
        // SAFETY: that many values were written from its start, and nothing else owns them.
        unsafe { vector.set_len(self.len) };
        vector
    }
}
