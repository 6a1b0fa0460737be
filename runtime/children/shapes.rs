//! Closures, futures, and tuples, arrays, vectors and options of children.

use super::markers::{Holds, IsClosure, IsFuture};
use super::{Coro, watched};
use crate::raw::{Child, Erase, List, LocalChildren, for_each_tuple, inspect_as, parts_of_array};

impl<F: FnOnce() -> T + Send, T: Send> LocalChildren<IsClosure<T>> for F {
    type Output = T;
    type Parts = Child<T>;
    const IS_CLOSURE: bool = true;

    #[inline(always)]
    fn into_parts(self, erase: Erase) -> Child<T> {
        watched::closure(self, erase)
    }

    #[inline(always)]
    fn into_job(self, erase: Erase) -> Child<T> {
        self.into_parts(erase)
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

impl<F: Future<Output: Send> + Send> LocalChildren<IsFuture<F::Output>> for F {
    type Output = F::Output;
    type Parts = Child<F::Output>;

    #[inline(always)]
    fn into_parts(self, erase: Erase) -> Child<F::Output> {
        match erase.downcast::<F, Coro<F::Output>>(self) {
            Ok(coroutine) => coroutine.into_child(erase),
            Err(future) => watched::future(future, erase),
        }
    }

    #[inline(always)]
    fn into_job(self, erase: Erase) -> Child<F::Output> {
        self.into_parts(erase)
    }

    #[inline(always)]
    fn is_routed(&self) -> bool {
        inspect_as(self, Coro::<F::Output>::is_routed)
    }
}

#[diagnostic::do_not_recommend]
impl<M, C: LocalChildren<M>> LocalChildren<Holds<M>> for Option<C> {
    type Output = Option<C::Output>;
    type Parts = Option<C::Parts>;

    #[inline(always)]
    fn into_parts(self, erase: Erase) -> Self::Parts {
        Some(self?.into_parts(erase))
    }

    #[inline]
    fn is_routed(&self) -> bool {
        self.as_ref().is_some_and(C::is_routed)
    }
}

#[diagnostic::do_not_recommend]
impl<M, C: LocalChildren<M>, const N: usize> LocalChildren<Holds<M>> for [C; N] {
    type Output = [C::Output; N];
    type Parts = [C::Parts; N];

    #[inline(always)]
    fn into_parts(self, erase: Erase) -> Self::Parts {
        parts_of_array(self, erase)
    }

    #[inline]
    fn is_routed(&self) -> bool {
        self.iter().any(C::is_routed)
    }
}

#[diagnostic::do_not_recommend]
impl<M, C: LocalChildren<M>> LocalChildren<Holds<M>> for Vec<C> {
    type Output = Vec<C::Output>;
    type Parts = List<C::Parts>;

    #[inline(always)]
    fn into_parts(self, erase: Erase) -> Self::Parts {
        List::new(self, erase)
    }

    #[inline]
    fn into_job(self, erase: Erase) -> Child<Self::Output> {
        List::new(self, erase).into_job(erase)
    }

    #[inline]
    fn is_routed(&self) -> bool {
        self.iter().any(C::is_routed)
    }
}

macro_rules! tuple_children {
    ($(($member:ident $marker:ident $index:tt))+) => {
        #[diagnostic::do_not_recommend]
        impl<$($marker, $member: LocalChildren<$marker>),+> LocalChildren<($($marker,)+)> for ($($member,)+) {
            type Output = ($($member::Output,)+);
            type Parts = ($($member::Parts,)+);

            #[inline(always)]
            fn into_parts(self, erase: Erase) -> Self::Parts {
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
