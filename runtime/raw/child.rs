//! Jobs that have been made but not started, alone or in a shape.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::Location;

use super::body::{AsClosure, AsFuture, Body};
use super::convert::{is_short, map_array, map_vec};
use super::extra::Options;
use super::job::{CLOSURE, Job, NAMED, VISIBLE, payload};
use super::worker::Worker;
use super::{thread, watch};

/// Leave to turn a value into jobs, which forgets its lifetime and whether it is `Send`.
///
/// Whoever makes one answers for both: the jobs are finished or dropped while their borrows last,
/// and a job that is not `Send` is marked as local. Users can call the methods of a sealed trait
/// through a bound, but cannot get one of these.
#[derive(Clone, Copy)]
pub struct Erase(());

impl Erase {
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub(super) unsafe fn new() -> Self {
        Self(())
    }
}

/// How a job that is made of a future shows in traces.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum Kind {
    /// As the place where it was made.
    Plain = VISIBLE,
    /// As the function that the future was written in.
    Named = VISIBLE | NAMED,
    /// Not at all: it only starts its members.
    Group = 0,
}

/// Owns a job that gives a `T`.
pub struct Child<T> {
    job: Job,
    output: PhantomData<T>,
}

// SAFETY: the body is `Send`, or else the child is inside a `LocalCoro` or a local body, which are not.
unsafe impl<T> Send for Child<T> {}
// SAFETY: `&self` only reads options, which only an owner's `&mut self` changes.
unsafe impl<T> Sync for Child<T> {}
impl<T> Unpin for Child<T> {}

impl<T> Child<T> {
    #[inline(always)]
    #[track_caller]
    pub(crate) fn closure(closure: impl FnOnce() -> T, _: Erase) -> Self {
        Self { job: Body::<AsClosure, _>::job(closure, VISIBLE | CLOSURE), output: PhantomData }
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn future(future: impl Future<Output = T>, erase: Erase) -> Self {
        Self::of_kind(future, Kind::Plain, erase)
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn of_kind(future: impl Future<Output = T>, kind: Kind, _: Erase) -> Self {
        Self { job: Body::<AsFuture, _>::job(future, kind as u64), output: PhantomData }
    }

    /// Makes the job a group, which counts as made by the caller.
    #[inline(always)]
    #[track_caller]
    pub(super) fn grouped(self) -> Self {
        self.job.prepare(|state| state & !(VISIBLE | NAMED));
        if self.job.extra().is_some() {
            self.set_origin(Location::caller());
        }
        self
    }

    #[cold]
    fn set_origin(&self, origin: &'static Location<'static>) {
        if Worker::current().and_then(|worker| worker.job.get()).is_none_or(|maker| maker.is(VISIBLE)) {
            self.job.ensure_extra().origin.set(Some(origin));
        }
    }

    /// Ties the job to this thread.
    pub(super) fn local(self) -> Self {
        self.job.ensure_extra().local_to.set(Some(thread::token()));
        self
    }

    pub(super) fn change_options(&mut self, change: impl FnOnce(Options) -> Options) {
        self.job.ensure_extra().change_options(change);
    }

    /// Whether the job is bound, local, or has a priority.
    #[inline]
    pub(super) fn is_routed(&self) -> bool {
        self.job.extra().is_some_and(|extra| extra.options.get().affect_routing() || extra.local_to.get().is_some())
    }

    #[inline(always)]
    pub(super) fn job(&self) -> Job {
        self.job
    }

    /// # Safety
    /// The caller owns `job`, which is unstarted, and does not take its output unless that is a `T`.
    pub(super) unsafe fn from_job(job: Job) -> Self {
        Self { job, output: PhantomData }
    }

    /// Passes ownership to the caller.
    #[inline(always)]
    pub(super) fn into_job(self) -> Job {
        ManuallyDrop::new(self).job
    }
}

impl<T> Drop for Child<T> {
    fn drop(&mut self) {
        watch::dropped_unstarted(self.job);
        // SAFETY: whoever starts a child takes it apart with `into_job` or `outputs`, so this one is unstarted.
        unsafe { drop_unstarted(self.job) }
    }
}

/// # Safety
/// The caller owns `job`, which has a body and is not running, and does not use it again.
pub(super) unsafe fn drop_unstarted(job: Job) {
    struct Release(Job);
    impl Drop for Release {
        fn drop(&mut self) {
            // SAFETY: the body is gone, even if its destructor panicked.
            unsafe { self.0.release() }
        }
    }
    let _release = Release(job);
    // SAFETY: the caller's promise.
    unsafe { (job.header().vtable.drop_body)(job) }
}

/// Children that have been turned into jobs, in the shape of their outputs.
pub trait Parts: Sized {
    /// The outputs.
    type Output;

    /// Visits the jobs in order.
    fn each(&self, visit: &mut impl FnMut(Job));

    /// Visits the jobs, last first.
    fn each_back(&self, visit: &mut impl FnMut(Job));

    /// Passes ownership of each job to `visit`, in order.
    fn into_jobs(self, visit: &mut impl FnMut(Job));

    /// Takes the outputs and releases the jobs.
    ///
    /// # Safety
    /// Every job has finished with an output. With `PLAIN`, each is also `Job::is_plain`.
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

/// Gives each job the `options` that it has not set itself.
pub(crate) fn inherit(parts: &impl Parts, options: Options) {
    parts.each(&mut |job| job.ensure_extra().change_options(|own| own.or(options)));
}

impl<T> Parts for Child<T> {
    type Output = T;

    #[inline(always)]
    fn each(&self, visit: &mut impl FnMut(Job)) {
        visit(self.job);
    }

    #[inline(always)]
    fn each_back(&self, visit: &mut impl FnMut(Job)) {
        visit(self.job);
    }

    #[inline(always)]
    fn into_jobs(self, visit: &mut impl FnMut(Job)) {
        visit(self.into_job());
    }

    #[inline(always)]
    unsafe fn outputs<const PLAIN: bool>(self) -> T {
        let job = self.into_job();
        // SAFETY: the caller's promise.
        unsafe {
            let output = payload::<T>(job).read();
            let_go::<PLAIN>(job);
            output
        }
    }

    /// Reading alone is a loop that the compiler unrolls, which keeps the outputs in registers.
    #[inline(always)]
    unsafe fn outputs_of<const PLAIN: bool, const N: usize>(array: [Self; N]) -> [T; N] {
        if const { !is_short::<T, N>() || !is_short::<Job, N>() } {
            // SAFETY: the caller's promise.
            return map_array(array, |child| unsafe { child.outputs::<PLAIN>() });
        }
        let jobs = map_array(array, Self::into_job);
        // SAFETY: the caller's promise.
        unsafe {
            let outputs = map_array(jobs, |job| payload::<T>(job).read());
            if !(PLAIN && Job::try_free_plain(jobs)) {
                jobs.iter().for_each(|&job| let_go::<PLAIN>(job));
            }
            outputs
        }
    }
}

/// # Safety
/// As for [`Job::release`]. With `PLAIN`, the job [`Job::is_plain`].
#[inline(always)]
unsafe fn let_go<const PLAIN: bool>(job: Job) {
    // SAFETY: the caller's promise.
    unsafe { if PLAIN { job.free_plain() } else { job.release() } }
}

/// Implements [`Parts`] for a collection that has `iter`, `into_iter`, and a way to map.
macro_rules! collection_parts {
    ([$($generics:tt)*] $type:ty => $output:ty, |$parts:ident| $map:expr) => {
        impl<$($generics)*> Parts for $type {
            type Output = $output;

            #[inline(always)]
            fn each(&self, visit: &mut impl FnMut(Job)) {
                for part in self.iter() {
                    part.each(visit);
                }
            }

            #[inline(always)]
            fn each_back(&self, visit: &mut impl FnMut(Job)) {
                for part in self.iter().rev() {
                    part.each_back(visit);
                }
            }

            #[inline(always)]
            fn into_jobs(self, visit: &mut impl FnMut(Job)) {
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
collection_parts!([P: Parts] Vec<P> => Vec<P::Output>, |parts| map_vec(parts, |part| part.outputs::<PLAIN>()));

/// Calls `$apply!` for each size of tuple, with a type, a marker type and an index for each member.
macro_rules! for_each_tuple {
    ($apply:ident) => {
        for_each_tuple!($apply [] (A MA 0) (B MB 1) (C MC 2) (D MD 3) (E ME 4) (F MF 5)
            (G MG 6) (H MH 7) (I MI 8) (J MJ 9) (K MK 10) (L ML 11));
    };
    ($apply:ident [$($done:tt)*]) => {};
    ($apply:ident [$($done:tt)*] $next:tt $($rest:tt)*) => {
        $apply!($($done)* $next);
        for_each_tuple!($apply [$($done)* $next] $($rest)*);
    };
}
pub(crate) use for_each_tuple;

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
            fn each(&self, visit: &mut impl FnMut(Job)) {
                $(self.$index.each(visit);)+
            }

            #[inline(always)]
            fn each_back(&self, visit: &mut impl FnMut(Job)) {
                backwards!($(self.$index.each_back(visit);)+);
            }

            #[inline(always)]
            fn into_jobs(self, visit: &mut impl FnMut(Job)) {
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
pub(super) trait Jobs {
    fn each(&self, visit: &mut dyn FnMut(Job));
    fn each_back(&self, visit: &mut dyn FnMut(Job));
}

impl<P: Parts> Jobs for P {
    fn each(&self, mut visit: &mut dyn FnMut(Job)) {
        Parts::each(self, &mut visit);
    }

    fn each_back(&self, mut visit: &mut dyn FnMut(Job)) {
        Parts::each_back(self, &mut visit);
    }
}
