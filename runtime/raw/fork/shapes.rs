//! Closures as children, and tuples, arrays, vectors and options of children. Futures are in `spawn/coro.rs`.

use std::mem::needs_drop;

use super::child::{Child, EraseToken};
use super::children::{LocalChildren, is_large};
use super::vec::VecJobs;
use crate::markers::{Holds, IsClosure};
use crate::sys::for_each_tuple;
use crate::sys::slice::map_array_inline;
use crate::unstarted::watched::{self, holds_coroutine};

// SAFETY: it is `Send`.
unsafe impl<F: FnOnce() -> T + Send, T: Send> LocalChildren<IsClosure<T>> for F {
    type Output = T;
    type Parts = Child<T>;
    const IS_CLOSURE: bool = true;
    const IS_LARGE: bool = is_large::<F>();

    #[inline(always)]
    fn into_parts(self, erase: EraseToken) -> Child<T> {
        // The constant spares the compiler the watched version for most.
        if const { needs_drop::<T>() } && holds_coroutine::<T>() {
            return Child::closure(move || watched::call(self), erase);
        }
        Child::closure(self, erase)
    }

    #[inline(always)]
    fn into_job(self, erase: EraseToken) -> Child<T> {
        self.into_parts(erase)
    }

    fn boxed_into_job(self: Box<Self>, erase: EraseToken) -> Child<T> {
        <Box<F> as LocalChildren<IsClosure<T>>>::into_parts(self, erase)
    }

    #[inline(always)]
    fn is_routed(&self) -> bool {
        false
    }

    #[inline(always)]
    fn call(self) -> T {
        watched::call(self)
    }
}

// SAFETY: it passes on what its members do.
#[diagnostic::do_not_recommend]
unsafe impl<M, C: LocalChildren<M>> LocalChildren<Holds<M>> for Option<C> {
    type Output = Option<C::Output>;
    type Parts = Option<C::Parts>;

    #[inline(always)]
    fn into_parts(self, erase: EraseToken) -> Self::Parts {
        Some(self?.into_parts(erase))
    }

    #[inline]
    fn is_routed(&self) -> bool {
        self.as_ref().is_some_and(C::is_routed)
    }
}

// SAFETY: it passes on what its members do.
#[diagnostic::do_not_recommend]
unsafe impl<M, C: LocalChildren<M>, const N: usize> LocalChildren<Holds<M>> for [C; N] {
    type Output = [C::Output; N];
    type Parts = [C::Parts; N];

    #[inline(always)]
    fn into_parts(self, erase: EraseToken) -> Self::Parts {
        map_array_inline!(self, |member| member.into_parts(erase))
    }

    #[inline]
    fn is_routed(&self) -> bool {
        self.iter().any(C::is_routed)
    }
}

// SAFETY: it passes on what its members do.
#[diagnostic::do_not_recommend]
unsafe impl<M, C: LocalChildren<M>> LocalChildren<Holds<M>> for Vec<C> {
    type Output = Vec<C::Output>;
    type Parts = VecJobs<C::Parts>;

    #[inline(always)]
    fn into_parts(self, erase: EraseToken) -> Self::Parts {
        VecJobs::new(self, erase)
    }

    #[inline]
    fn into_job(self, erase: EraseToken) -> Child<Self::Output> {
        VecJobs::new(self, erase).into_job(erase)
    }

    #[inline]
    fn is_routed(&self) -> bool {
        self.iter().any(C::is_routed)
    }
}

macro_rules! tuple_children {
    ($(($member:ident $marker:ident $index:tt))+) => {
        // SAFETY: it passes on what its members do.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($marker, $member: LocalChildren<$marker>),+> LocalChildren<($($marker,)+)> for ($($member,)+) {
            type Output = ($($member::Output,)+);
            type Parts = ($($member::Parts,)+);

            #[inline(always)]
            fn into_parts(self, erase: EraseToken) -> Self::Parts {
                ($(self.$index.into_parts(erase),)+)
            }

            #[inline]
            fn is_routed(&self) -> bool {
                $(self.$index.is_routed())||+
            }
        }
    };
}
for_each_tuple!(tuple_children);
