//! CollectTarget a vector in pieces that different workers own.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;

/// A part of a vector's spare capacity, which is filled from its start. It owns the values put in.
pub(crate) struct CollectTarget<'a, T> {
    start: *mut T,
    len: usize,
    capacity: usize,
    vector: PhantomData<&'a mut [T]>,
}

// SAFETY: it owns its values, and has the only access to its capacity.
unsafe impl<T: Send> Send for CollectTarget<'_, T> {}

/// A length that is kept in a register, so that a loop can be vectorised, and is stored when this is dropped.
struct Count<'a>(usize, &'a mut usize);

impl Drop for Count<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.1 = self.0;
    }
}

/// Proof that a vector's capacity has been filled. Dropping it leaks the values, so it is not `Send`: as a
/// job's output, or across an await, a cancel could drop it.
pub(crate) struct Collected<T> {
    start: *const T,
    len: usize,
}

impl<'a, T> CollectTarget<'a, T> {
    /// Room for `capacity` values in an empty vector.
    pub(crate) fn new(vector: &'a mut Vec<T>, capacity: usize) -> Self {
        assert!(vector.is_empty());
        vector.reserve_exact(capacity);
        // SAFETY: the capacity has been reserved, and the vector is borrowed.
        unsafe { Self::at(vector.as_mut_ptr(), capacity) }
    }

    /// # Safety
    /// The caller gives up `capacity` places of a vector's spare capacity, for `'a`.
    #[inline(always)]
    pub(super) unsafe fn at(start: *mut T, capacity: usize) -> Self {
        Self { start, len: 0, capacity, vector: PhantomData }
    }

    /// Splits off the capacity from `index` on, which must not have been filled.
    #[inline]
    pub(crate) fn split_off(&mut self, index: usize) -> Self {
        assert!(self.len <= index && index <= self.capacity);
        let capacity = std::mem::replace(&mut self.capacity, index) - index;
        // SAFETY: the offset is inside the capacity.
        unsafe { Self::at(self.start.add(index), capacity) }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, value: T) {
        assert!(self.len < self.capacity);
        // SAFETY: this is the first place that has not been filled.
        unsafe { self.start.add(self.len).write(value) };
        self.len += 1;
    }

    /// Adds values, until they or the capacity run out.
    #[inline(always)]
    pub(crate) fn extend(&mut self, values: impl Iterator<Item = T>) {
        // SAFETY: this is the capacity that has not been filled.
        let capacity =
            unsafe { std::slice::from_raw_parts_mut(self.start.add(self.len).cast(), self.capacity - self.len) };
        let mut count = Count(self.len, &mut self.len);
        capacity.iter_mut().zip(values).for_each(|(slot, value): (&mut MaybeUninit<T>, T)| {
            slot.write(value);
            count.0 += 1;
        });
    }

    /// [`Self::extend`] as a loop with one exit, which is vectorised more reliably.
    ///
    /// # Safety
    /// There is room for all the values.
    #[inline(always)]
    pub(super) unsafe fn extend_unchecked(&mut self, values: impl Iterator<Item = T>) {
        let (start, mut count) = (self.start, Count(self.len, &mut self.len));
        values.for_each(move |value| {
            // All of it moves into the closure, not only its field.
            let count = &mut count;
            // SAFETY: the caller's promise.
            unsafe { start.add(count.0).write(value) };
            count.0 += 1;
        });
    }

    /// Undoes [`Self::split_off`], once this part is full.
    #[inline]
    pub(crate) fn append(mut self, mut next: Self) -> Self {
        assert!(self.len == self.capacity && self.start.wrapping_add(self.capacity) == next.start);
        self.len += std::mem::take(&mut next.len);
        self.capacity += next.capacity;
        self
    }

    /// Leaves the values where they are, for [`Collected::into_vec`].
    pub(crate) fn finish(mut self) -> Collected<T> {
        Collected { start: self.start, len: std::mem::take(&mut self.len) }
    }
}

impl<T> Drop for CollectTarget<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the first `len` values are owned.
        unsafe { ptr::slice_from_raw_parts_mut(self.start, self.len).drop_in_place() }
    }
}

impl<T> Collected<T> {
    /// Gives the values to the vector that they were put in, which has not been touched since.
    pub(crate) fn into_vec(self, mut vector: Vec<T>) -> Vec<T> {
        assert!(vector.is_empty() && vector.as_ptr() == self.start && self.len <= vector.capacity());
        // SAFETY: that many values were written from its start, and nothing else owns them.
        unsafe { vector.set_len(self.len) };
        vector
    }
}
