//! Jobs that have been made but not started, alone or in a shape.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;

use super::body::{AsClosure, AsFuture, Body};
use crate::options::Options;
use crate::raw::exec::{current, scope_under};
use crate::raw::job::{Header, JobView, Kind, RawJob, Runnable, ScopeRef, Tail};
use crate::sys::for_each_tuple;
use crate::sys::slice::{is_short, map_array, map_vec, rebuilt};

/// Permission to turn a value into jobs, which forgets its lifetime and whether it is `Send`.
///
/// Whoever makes one answers for both: the jobs are finished or dropped while their borrows last,
/// and a job that is not `Send` is marked as local. Users can call the methods of a sealed trait
/// through a bound, but cannot get one of these.
#[derive(Clone, Copy)]
pub struct EraseToken(());

impl EraseToken {
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub(in crate::raw) unsafe fn new() -> Self {
        Self(())
    }
}

/// Owns a job that gives a `T`.
pub struct Child<T>(RawJob, PhantomData<T>);

// SAFETY: the body is `Send`, or else the child is inside a `LocalCoro` or a local body, which are not.
unsafe impl<T> Send for Child<T> {}
// SAFETY: other threads only read the options, which are changed only through the value or `&mut`.
unsafe impl<T> Sync for Child<T> {}
impl<T> Unpin for Child<T> {}

impl<T> Child<T> {
    #[inline(always)]
    #[track_caller]
    pub(in crate::raw) fn closure(closure: impl FnOnce() -> T, _: EraseToken) -> Self {
        Self(Body::<AsClosure, _>::job(closure, Kind::Closure), PhantomData)
    }

    #[inline(always)]
    #[track_caller]
    pub(in crate::raw) fn future(future: impl Future<Output = T>, kind: Kind, _: EraseToken) -> Self {
        assert!(!matches!(kind, Kind::Coroutine), "that kind needs a tail");
        Self(Body::<AsFuture, _>::job(future, kind), PhantomData)
    }

    /// For the body of a `#[coro]` function.
    #[inline(always)]
    #[track_caller]
    pub(in crate::raw) fn coroutine(body: impl Future<Output = T>, _: EraseToken) -> Self {
        Self(Body::<AsFuture<Tail>, _>::job(body, Kind::Coroutine), PhantomData)
    }

    #[inline(always)]
    pub(in crate::raw) fn as_ref(&self) -> ChildRef<'_> {
        ChildRef(self.0, PhantomData)
    }

    /// Ties the job to this thread.
    pub(in crate::raw) fn local(self) -> Self {
        self.as_ref().ensure_trailer().local_to.set(Some(crate::sys::thread::id()));
        self
    }

    /// Whether the job is bound, local, or has a priority.
    #[inline]
    pub(in crate::raw) fn is_routed(&self) -> bool {
        self.as_ref().trailer().is_some_and(|it| it.options.get().affect_routing() || it.local_to.get().is_some())
    }

    /// Passes ownership to the caller.
    #[inline(always)]
    pub(in crate::raw) fn into_job(self) -> RawJob {
        ManuallyDrop::new(self).0
    }
}

impl<T> Drop for Child<T> {
    fn drop(&mut self) {
        if let Some(trailer) = self.as_ref().trailer() {
            trailer.ticket.take().dropped_unstarted(current::program_is_dropping, self.as_ref().vtable.type_name);
        }
        // SAFETY: whoever starts a child takes it apart with `into_job` or `outputs`, so this one is unstarted.
        unsafe { self.0.drop_unstarted() }
    }
}

/// The job of a [`Child`].
#[derive(Clone, Copy)]
pub struct ChildRef<'a>(pub(in crate::raw) RawJob, PhantomData<&'a Header>);

impl ChildRef<'_> {
    /// Sets the options that the job has not set itself.
    ///
    /// # Safety
    /// It has not been started, and the caller owns it.
    #[inline]
    pub(in crate::raw) unsafe fn inherit(self, outer: Options) {
        // SAFETY: the caller's promise.
        unsafe { self.0.set_options(self.0.options().or(outer)) }
    }

    /// Makes the job a child of `parent` that inherits `scope`.
    ///
    /// # Safety
    /// It has not been started. Its owner leaves it alone until it has finished, and `parent` waits for that.
    #[inline(always)]
    pub(in crate::raw) unsafe fn start(self, parent: JobView<'_>, scope: ScopeRef<'_>) -> Runnable {
        // SAFETY: the caller's promise.
        unsafe {
            self.0.adopt(Some(parent.raw()), scope_under(&self, scope));
            Runnable::new(self.0)
        }
    }
}

impl Deref for ChildRef<'_> {
    type Target = Header;

    #[inline(always)]
    fn deref(&self) -> &Header {
        // SAFETY: its owner is borrowed.
        unsafe { self.0.header() }
    }
}

/// Children that have been turned into jobs, in the shape of their outputs.
pub trait Parts: Sized {
    /// The outputs.
    type Output;

    /// Visits the jobs in order.
    fn each(&self, visit: &mut impl FnMut(ChildRef<'_>));

    /// Visits the jobs, last first.
    fn each_back(&self, visit: &mut impl FnMut(ChildRef<'_>));

    /// Passes ownership of each job to `visit`, in order.
    fn into_jobs(self, visit: &mut impl FnMut(RawJob));

    /// Takes the outputs and releases the jobs.
    ///
    /// # Safety
    /// Every job has finished with an output. With `PLAIN`, none has a trailer or a reference.
    unsafe fn outputs<const PLAIN: bool>(self) -> Self::Output;

    /// [`Self::outputs`] for each of an array.
    ///
    /// # Safety
    /// The same.
    #[inline(always)]
    unsafe fn outputs_of<const PLAIN: bool, const N: usize>(array: [Self; N]) -> [Self::Output; N] {
        // SAFETY: the caller's promise covers each part.
        map_array(array, |part| unsafe { part.outputs::<PLAIN>() })
    }
}

impl<T> Parts for Child<T> {
    type Output = T;

    #[inline(always)]
    fn each(&self, visit: &mut impl FnMut(ChildRef<'_>)) {
        visit(self.as_ref());
    }

    #[inline(always)]
    fn each_back(&self, visit: &mut impl FnMut(ChildRef<'_>)) {
        visit(self.as_ref());
    }

    #[inline(always)]
    fn into_jobs(self, visit: &mut impl FnMut(RawJob)) {
        visit(self.into_job());
    }

    #[inline(always)]
    unsafe fn outputs<const PLAIN: bool>(self) -> T {
        let job = self.into_job();
        // SAFETY: the caller's promise.
        unsafe {
            let output = job.payload::<T>().read();
            let_go::<PLAIN>(job);
            output
        }
    }

    /// Reading alone is a loop that the compiler unrolls, which keeps the outputs in registers.
    #[inline(always)]
    unsafe fn outputs_of<const PLAIN: bool, const N: usize>(array: [Self; N]) -> [T; N] {
        if const { !is_short::<T, N>() || !is_short::<RawJob, N>() } {
            // SAFETY: the caller's promise.
            return map_array(array, |child| unsafe { child.outputs::<PLAIN>() });
        }
        let jobs = map_array(array, Self::into_job);
        // SAFETY: the caller's promise.
        unsafe {
            let outputs = map_array(jobs, |job| job.payload::<T>().read());
            if !(PLAIN && RawJob::try_free_plain(jobs)) {
                jobs.iter().for_each(|&job| let_go::<PLAIN>(job));
            }
            outputs
        }
    }
}

/// # Safety
/// As for [`RawJob::release`] or, with `PLAIN`, [`RawJob::free_plain`].
#[inline(always)]
unsafe fn let_go<const PLAIN: bool>(job: RawJob) {
    // SAFETY: the caller's promise.
    unsafe { if PLAIN { job.free_plain() } else { job.release() } }
}

/// Implements [`Parts`] for a collection that has `iter`, `into_iter`, and a way to map.
macro_rules! collection_parts {
    ([$($generics:tt)*] $type:ty => $output:ty, |$parts:ident| $map:expr) => {
        impl<$($generics)*> Parts for $type {
            type Output = $output;

            #[inline(always)]
            fn each(&self, visit: &mut impl FnMut(ChildRef<'_>)) {
                for part in self.iter() {
                    part.each(visit);
                }
            }

            #[inline(always)]
            fn each_back(&self, visit: &mut impl FnMut(ChildRef<'_>)) {
                for part in self.iter().rev() {
                    part.each_back(visit);
                }
            }

            #[inline(always)]
            fn into_jobs(self, visit: &mut impl FnMut(RawJob)) {
                self.into_iter().for_each(|part| part.into_jobs(visit));
            }

            #[inline(always)]
            unsafe fn outputs<const PLAIN: bool>(self) -> Self::Output {
                let $parts = self;
                // SAFETY: the caller's promise covers each part.
                unsafe { $map }
            }
        }
    };
}

collection_parts!([P: Parts] Option<P> => Option<P::Output>, |parts| parts.map(|part| part.outputs::<PLAIN>()));
collection_parts!([P: Parts, const N: usize] [P; N] => [P::Output; N], |parts| P::outputs_of::<PLAIN, N>(parts));
collection_parts!([P: Parts] Vec<P> => Vec<P::Output>, |parts| map_vec(rebuilt(parts), |part| part.outputs::<PLAIN>()));

macro_rules! backwards {
    () => {};
    ($first:expr; $($rest:expr;)*) => {
        backwards!($($rest;)*);
        $first;
    };
}

macro_rules! tuple_parts {
    ($(($part:ident $marker:ident $index:tt))+) => {
        impl<$($part: Parts),+> Parts for ($($part,)+) {
            type Output = ($($part::Output,)+);

            #[inline(always)]
            fn each(&self, visit: &mut impl FnMut(ChildRef<'_>)) {
                $(self.$index.each(visit);)+
            }

            #[inline(always)]
            fn each_back(&self, visit: &mut impl FnMut(ChildRef<'_>)) {
                backwards!($(self.$index.each_back(visit);)+);
            }

            #[inline(always)]
            fn into_jobs(self, visit: &mut impl FnMut(RawJob)) {
                $(self.$index.into_jobs(visit);)+
            }

            #[inline(always)]
            unsafe fn outputs<const PLAIN: bool>(self) -> Self::Output {
                // SAFETY: the caller's promise covers each part.
                unsafe { ($(self.$index.outputs::<PLAIN>(),)+) }
            }
        }
    };
}
for_each_tuple!(tuple_parts);

/// The jobs of some [`Parts`], for the slow paths, which are compiled once.
pub trait Jobs {
    fn each(&self, visit: &mut dyn FnMut(ChildRef<'_>));
    fn each_back(&self, visit: &mut dyn FnMut(ChildRef<'_>));
}

impl<P: Parts> Jobs for P {
    fn each(&self, mut visit: &mut dyn FnMut(ChildRef<'_>)) {
        Parts::each(self, &mut visit);
    }

    fn each_back(&self, mut visit: &mut dyn FnMut(ChildRef<'_>)) {
        Parts::each_back(self, &mut visit);
    }
}
