//! A slice's iterator after `enumerate()`, as a run of items. std gives no way back from that to the slice.

use std::iter::Enumerate;
use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};
use std::slice;

use super::producer::{Producer, RawIter};

/// Room for such an iterator, which is two pointers and a count.
type Bits = MaybeUninit<[*const (); 4]>;

/// A bitwise copy of the iterator `I`, and how many of its items come before the run.
pub struct Nth<I>(Bits, usize, PhantomData<I>);

impl<I> Clone for Nth<I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<I> Copy for Nth<I> {}

macro_rules! enumerated {
    ($($iterator:ident),+) => {$(
        impl<'a, T> RawIter for Nth<Enumerate<slice::$iterator<'a, T>>> {
            type Item = <Enumerate<slice::$iterator<'a, T>> as Iterator>::Item;

            #[inline(always)]
            unsafe fn first(self) -> Self::Item {
                // SAFETY: the iterator holds raw pointers and has no destructor, so a copy of it claims no item. `nth`
                // makes a reference only to the one that it gives, which exists and is the caller's.
                unsafe { self.0.as_ptr().cast::<Enumerate<slice::$iterator<'a, T>>>().read().nth(self.1).unwrap_unchecked() }
            }

            #[inline(always)]
            unsafe fn skip(self, count: usize) -> Self {
                Self(self.0, self.1 + count, PhantomData)
            }
        }

        // SAFETY: the number is that of the items, and the source is left with none.
        unsafe impl<T> Producer for Enumerate<slice::$iterator<'_, T>> {
            type Iter = Nth<Self>;

            #[inline]
            fn len(&self) -> usize {
                ExactSizeIterator::len(self)
            }

            #[inline]
            fn release(&mut self) -> (Nth<Self>, usize) {
                const { assert!(size_of::<Self>() <= size_of::<Bits>() && align_of::<Self>() <= align_of::<Bits>()) };
                let (len, mut bits) = (Producer::len(self), Bits::uninit());
                // SAFETY: it fits.
                unsafe { bits.as_mut_ptr().cast::<Self>().write(mem::take(self)) };
                (Nth(bits, 0, PhantomData), len)
            }
        }
    )+};
}

enumerated!(Iter, IterMut);
