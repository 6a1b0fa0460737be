//! Moving values out of a vector, and into one, in pieces that different workers own.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

/// Owns the values in a part of a vector.
pub(super) struct Draining<'a, T>(&'a mut [MaybeUninit<T>]);

impl<'a, T> Draining<'a, T> {
    pub(super) fn new(vector: &'a mut Vec<T>) -> Self {
        let len = vector.len();
        // SAFETY: the values pass to the result.
        unsafe { vector.set_len(0) };
        Self(&mut vector.spare_capacity_mut()[..len])
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn split_at(mut self, index: usize) -> (Self, Self) {
        let (left, right) = std::mem::take(&mut self.0).split_at_mut(index);
        (Self(left), Self(right))
    }

    #[inline(always)]
    pub(super) fn next(&mut self) -> Option<T> {
        // SAFETY: every value in the slice is owned, and this one has just left it.
        self.0.split_off_first_mut().map(|first| unsafe { first.assume_init_read() })
    }
}

impl<T> Drop for Draining<'_, T> {
    fn drop(&mut self) {
        // SAFETY: every value in the slice is owned.
        unsafe { ptr::slice_from_raw_parts_mut(self.0.as_mut_ptr().cast::<T>(), self.0.len()).drop_in_place() }
    }
}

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
        Self { start: vector.as_mut_ptr(), len: 0, room, vector: PhantomData }
    }

    /// Splits off the room from `index` on, which must not have been filled.
    #[inline]
    pub(crate) fn split_off(&mut self, index: usize) -> Self {
        assert!(self.len <= index && index <= self.room);
        let room = std::mem::replace(&mut self.room, index) - index;
        // SAFETY: the offset is inside the room.
        Self { start: unsafe { self.start.add(index) }, len: 0, room, vector: PhantomData }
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

/// Owns some of the values of a vector, whose memory goes with the last such part.
pub struct Portion<T> {
    memory: Arc<Emptied<T>>,
    indices: Range<usize>,
}

/// A vector of length zero, and the start of the values that its portions own.
struct Emptied<T>(#[expect(dead_code, reason = "it owns the memory")] Vec<T>, *mut T);

// SAFETY: portions touch only their own values, and the vector has none.
unsafe impl<T: Send> Send for Emptied<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for Emptied<T> {}

impl<T> Portion<T> {
    pub(crate) fn new(mut values: Vec<T>) -> Self {
        let (start, len) = (values.as_mut_ptr(), values.len());
        // SAFETY: the values pass to the result.
        unsafe { values.set_len(0) };
        Self { memory: Arc::new(Emptied(values, start)), indices: 0..len }
    }

    pub(crate) fn split_off(&mut self, index: usize) -> Self {
        assert!(index <= self.indices.len());
        let middle = self.indices.start + index;
        Self { memory: self.memory.clone(), indices: middle..std::mem::replace(&mut self.indices.end, middle) }
    }
}

impl<T> Iterator for Portion<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        // SAFETY: the value at this index was owned, and has just left the range.
        self.indices.next().map(|index| unsafe { self.memory.1.add(index).read() })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.indices.size_hint()
    }
}

impl<T> Drop for Portion<T> {
    fn drop(&mut self) {
        // SAFETY: the values in the range are owned.
        unsafe {
            ptr::slice_from_raw_parts_mut(self.memory.1.add(self.indices.start), self.indices.len()).drop_in_place()
        }
    }
}
