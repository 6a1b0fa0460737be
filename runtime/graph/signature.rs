//! Reading a system's signature, and the types of a run's resources.
//!
//! What is generic here is compiled again for each system or resource, so it is kept to a few short functions.

use std::any::{TypeId, type_name};
use std::marker::PhantomData;

use crate::markers::Nothing;
use crate::sys::for_each_tuple;
use crate::sys::lend::{Arguments, Round};
use crate::{Coro, ScopedCoro};

/// A reference's type.
#[derive(Clone, Copy)]
pub struct Reference {
    pub(super) type_id: fn() -> TypeId,
    pub(super) type_name: fn() -> &'static str,
    pub(super) is_mut: bool,
}

impl Reference {
    pub(super) const fn to<T: ?Sized + 'static>(is_mut: bool) -> Self {
        Self { type_id: TypeId::of::<T>, type_name: type_name::<T>, is_mut }
    }
}

/// A system's parameter. It is implemented for `'static` references, and `Of` has the lifetime of one call.
pub trait Parameter: 'static {
    type Of<'a>;
    const TYPE: Reference;

    fn take<'a>(arguments: &mut Arguments<'a>) -> Self::Of<'a>;
}

impl<T: Sync + ?Sized> Parameter for &'static T {
    type Of<'a> = &'a T;
    const TYPE: Reference = Reference::to::<T>(false);

    #[inline(always)]
    fn take<'a>(arguments: &mut Arguments<'a>) -> &'a T {
        arguments.shared()
    }
}

impl<T: Send + ?Sized> Parameter for &'static mut T {
    type Of<'a> = &'a mut T;
    const TYPE: Reference = Reference::to::<T>(true);

    #[inline(always)]
    fn take<'a>(arguments: &mut Arguments<'a>) -> &'a mut T {
        arguments.exclusive()
    }
}

/// What a system returns, in the same way.
pub trait Returned: 'static {
    type Of<'a>;
    const IS_COROUTINE: bool = true;

    fn coroutine(returned: Self::Of<'_>) -> Option<ScopedCoro<'_, ()>>;
}

impl<T: Nothing + 'static> Returned for T {
    type Of<'a> = T;
    const IS_COROUTINE: bool = false;

    #[inline]
    fn coroutine(_: Self::Of<'_>) -> Option<ScopedCoro<'_, ()>> {
        None
    }
}

impl Returned for ScopedCoro<'static, ()> {
    type Of<'a> = ScopedCoro<'a, ()>;

    #[inline]
    fn coroutine(returned: Self::Of<'_>) -> Option<ScopedCoro<'_, ()>> {
        Some(returned)
    }
}

impl Returned for Coro<()> {
    type Of<'a> = Self;

    #[inline]
    fn coroutine(returned: Self::Of<'_>) -> Option<ScopedCoro<'_, ()>> {
        Some(ScopedCoro::of(returned))
    }
}

/// A function that can be called with references that live for `'a`. A bound on `FnMut` itself could not name that
/// lifetime in the return type.
pub trait Call<'a, M> {
    fn call(&mut self, arguments: Arguments<'a>) -> Option<ScopedCoro<'a, ()>>;
}

/// A system without its type.
pub(super) trait Erased: Send {
    /// Runs a closure, or makes a coroutine.
    fn call<'a>(&mut self, arguments: Arguments<'a>) -> Option<ScopedCoro<'a, ()>>;
}

pub(super) struct Typed<S, M>(pub(super) S, pub(super) PhantomData<fn() -> M>);

impl<M, S: System<M>> Erased for Typed<S, M> {
    fn call<'a>(&mut self, arguments: Arguments<'a>) -> Option<ScopedCoro<'a, ()>> {
        self.0.call(arguments)
    }
}

/// What [`Systems::add`](crate::Systems::add) takes: a function, an `FnMut` closure or a `#[coro]` function that gives
/// nothing, and whose parameters are up to 12 references.
///
/// A `&T` needs `T: Sync`, a `&mut T` needs `T: Send`, and `T` borrows nothing. `M` stands for the signature, and is
/// always inferred. Other crates cannot implement this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a system",
    label = "not a system",
    note = "a system is a function, closure or `#[vgjs::coro]` function of up to 12 references that gives `()`; write a closure's types out, as in `|keys: &Keys, bodies: &mut Bodies| …`",
    note = "it is `Send`, the `T` of a `&T` is `Sync`, and that of a `&mut T` is `Send`",
    note = "put `#[vgjs::coro]` on an `async fn`, and store a result or an error in a resource"
)]
pub trait System<M>: for<'a> Call<'a, M> + Send + 'static {
    #[doc(hidden)]
    const SIGNATURE: &'static Signature;
}

pub struct Signature {
    pub(super) type_name: fn() -> &'static str,
    pub(super) parameters: &'static [Reference],
    pub(super) is_coroutine: bool,
}

macro_rules! systems {
    ($(($parameter:ident $marker:ident $index:tt))*) => {
        #[diagnostic::do_not_recommend]
        impl<'a, S, R: Returned, $($parameter: Parameter),*> Call<'a, fn($($parameter),*) -> R> for S
        where
            S: FnMut($($parameter::Of<'a>),*) -> R::Of<'a>,
        {
            #[inline(always)]
            #[allow(unused_mut, unused_variables, reason = "a system may have no parameters")]
            fn call(&mut self, mut arguments: Arguments<'a>) -> Option<ScopedCoro<'a, ()>> {
                R::coroutine(self($($parameter::take(&mut arguments)),*))
            }
        }

        // The first bound finds the types, and the second makes sure that the system keeps no reference.
        #[diagnostic::do_not_recommend]
        impl<S: Send + 'static, R: Returned, $($parameter: Parameter),*> System<fn($($parameter),*) -> R> for S
        where
            S: FnMut($($parameter),*) -> R,
            S: for<'a> Call<'a, fn($($parameter),*) -> R>,
        {
            const SIGNATURE: &'static Signature = &Signature {
                type_name: type_name::<S>,
                parameters: &[$($parameter::TYPE),*],
                is_coroutine: R::IS_COROUTINE,
            };
        }
    };
}
systems!();
for_each_tuple!(systems);

/// Hands a run's resources to its round, in order.
pub struct Giver<'g, 'r> {
    pub(super) round: &'g mut Round<'r, Box<dyn Erased>>,
    /// The number of each resource that is left.
    pub(super) numbers: &'g [u32],
}

impl Giver<'_, '_> {
    #[inline]
    fn next(&mut self) -> u32 {
        *self.numbers.split_off_first().expect("each resource has been given a number")
    }
}

pub trait Give {
    fn list(types: &mut Vec<Reference>);

    fn give<'r>(&'r mut self, giver: &mut Giver<'_, 'r>);
}

/// What [`Systems::run`](crate::Systems::run) borrows: a `&T`, a `&mut T`, or a tuple of up to 12 of these. Tuples nest,
/// so there can be any number. Other crates cannot implement this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a set of resources",
    label = "not a reference or a tuple of references, or not `Send`",
    note = "write `(&mut bodies, &settings)`, and nest tuples for more than 12",
    note = "the `T` of a `&T` is `Sync`, that of a `&mut T` is `Send`, and neither borrows anything"
)]
pub trait Resources: Give + Send {}

#[diagnostic::do_not_recommend]
impl<R: Give + Send> Resources for R {}

impl<T: Sync + ?Sized + 'static> Give for &T {
    fn list(types: &mut Vec<Reference>) {
        types.push(const { Reference::to::<T>(false) });
    }

    #[inline]
    fn give<'r>(&'r mut self, giver: &mut Giver<'_, 'r>) {
        let number = giver.next();
        giver.round.give_shared::<T>(number, self);
    }
}

impl<T: Send + ?Sized + 'static> Give for &mut T {
    fn list(types: &mut Vec<Reference>) {
        types.push(const { Reference::to::<T>(true) });
    }

    #[inline]
    fn give<'r>(&'r mut self, giver: &mut Giver<'_, 'r>) {
        let number = giver.next();
        giver.round.give_exclusive::<T>(number, self);
    }
}

macro_rules! resources {
    ($(($member:ident $marker:ident $index:tt))*) => {
        #[allow(unused_variables, clippy::ptr_arg, reason = "there may be no members")]
        impl<$($member: Give),*> Give for ($($member,)*) {
            fn list(types: &mut Vec<Reference>) {
                $($member::list(types);)*
            }

            #[inline]
            fn give<'r>(&'r mut self, giver: &mut Giver<'_, 'r>) {
                $(self.$index.give(giver);)*
            }
        }
    };
}
resources!();
for_each_tuple!(resources);
