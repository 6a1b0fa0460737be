//! `blocking::join` of two closures inside a job: nothing is allocated, and both are called directly.

use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

use super::block_on::block_on;
use super::help::close_latch;
use crate::raw::exec::{Context, cancel};
use crate::raw::fork::{AsClosure, Body, Children, LocalChildren, Memory};
use crate::raw::job::{JobView, Kind, Latch, RawJob, Runnable};
use crate::sys::slow_path;
use crate::sys::unwind::{AbortOnUnwind, Panic, Payload};

/// Runs both children, and blocks until they have finished.
#[inline(always)]
#[track_caller]
pub fn join<MA, MB, A, B>(a: A, b: B) -> (A::Output, B::Output)
where
    A: Children<MA>,
    B: Children<MB>,
    (A, B): LocalChildren<(MA, MB), Output = (A::Output, B::Output)>,
{
    // SAFETY: they are used only here.
    let Some((context, running)) = (unsafe { in_plain_job(A::IS_CLOSURE && B::IS_CLOSURE) }) else {
        return join_any((a, b));
    };
    let (a, b) = (AssertUnwindSafe(a), AssertUnwindSafe(b));
    let b = move || { b }.0.call();
    let mut latch = new_latch(context, running);
    let mut memory = MaybeUninit::uninit();
    // An `AbortOnUnwind` here would cost 4%, so the cold calls of pushing and popping have one instead.
    // SAFETY: nothing below returns or unwinds before the second job has been popped unstarted or has finished. In the
    // first case its body is read, and in the other its output, unless it has none.
    unsafe {
        let (latch, second, body) = push(context, &mut latch, &mut memory, b);
        match catch_unwind(move || { a }.0.call()) {
            Ok(a) if pop(context, latch, second) => after_both(context, running, latch, a, catch_unwind(body.read())),
            a => after_first(context, running, latch, a, second),
        }
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn join_any<M, C: LocalChildren<M>>(children: C) -> C::Output {
    block_on(None, children, false)
}

// The steps around the two calls are functions that unoptimised code does not inline, so that their variables are not
// on the stack once for each level of a recursion.

/// # Safety
/// As for [`Context::in_job`].
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn in_plain_job<'a>(are_closures: bool) -> Option<(&'a Context, JobView<'a>)> {
    // SAFETY: the caller's promise.
    unsafe { Context::in_job() }
        .filter(|(context, job)| are_closures && context.accepts_pushes_of(job.scope()) && !slow_path::tracing())
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn new_latch<'a>(context: &Context, running: JobView<'a>) -> Latch<'a> {
    Latch::new(running.scope(), context.registry().as_ptr())
}

/// Pushes `b` as a child of `latch`, and makes that the running job. Also returns where `b` now is.
///
/// # Safety
/// The caller keeps the latch and `memory` in place until the job has been popped unstarted or has finished.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn push<'a, RB, B: FnOnce() -> RB>(
    context: &Context,
    latch: &'a mut Latch<'_>,
    memory: &mut MaybeUninit<Memory<B, RB>>,
    b: B,
) -> (JobView<'a>, RawJob, *mut B) {
    let latch = latch.start();
    // SAFETY: the caller's promise.
    unsafe {
        let second = Body::<AsClosure, B>::write(NonNull::from(memory).cast(), b, Kind::Closure);
        second.adopt(Some(latch.raw()), latch.scope());
        context.push_on_deque(Runnable::new(second), false);
        context.local().running.set(Some(latch.raw()));
        (latch, second, second.payload())
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn pop(context: &Context, latch: JobView<'_>, second: RawJob) -> bool {
    latch.trailer().is_none() && context.pop_if(second.id()).is_some()
}

/// Goes back to the `running` job after both closures were called here.
///
/// # Safety
/// As for [`rejoin`].
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn after_both<RA, RB>(
    context: &Context,
    running: JobView<'_>,
    latch: JobView<'_>,
    a: RA,
    b: Result<RB, Payload>,
) -> (RA, RB) {
    context.local().running.set(Some(running.raw()));
    context.count_jobs(2);
    match b {
        Ok(b) if latch.trailer().is_none() => (a, b),
        b => {
            let (b, panic) = split(b);
            // SAFETY: the caller's promise.
            outputs(Some(a), b, unsafe { rejoin(latch, panic, None) })
        }
    }
}

/// The same after only the first was.
///
/// # Safety
/// The same, and `second` gives an `RB`.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn after_first<RA, RB>(
    context: &Context,
    running: JobView<'_>,
    latch: JobView<'_>,
    a: Result<RA, Payload>,
    second: RawJob,
) -> (RA, RB) {
    context.local().running.set(Some(running.raw()));
    context.count_jobs(1);
    let (a, panic) = split(a);
    // SAFETY: the caller's promise. The job has finished by the time that its output is read.
    unsafe {
        let panic = rejoin(latch, panic, Some(second));
        outputs(a, (!second.header().state().is_consumed()).then(|| second.payload::<RB>().read()), panic)
    }
}

#[inline]
fn split<T>(result: Result<T, Payload>) -> (Option<T>, Option<Payload>) {
    result.map_or_else(|panic| (None, Some(panic)), |output| (Some(output), None))
}

#[cold]
fn outputs<A, B>(a: Option<A>, b: Option<B>, panic: Option<Box<Panic>>) -> (A, B) {
    let both = a.zip(b);
    if let Some(panic) = panic {
        drop(both);
        panic.resume();
    }
    both.expect("a closure that has not panicked has an output")
}

/// Waits for what the directly called closures scheduled and for the `queued` one. Returns the first panic.
#[cold]
unsafe fn rejoin(latch: JobView<'_>, panic: Option<Payload>, queued: Option<RawJob>) -> Option<Box<Panic>> {
    let guard = AbortOnUnwind;
    panic.into_iter().for_each(|panic| cancel::fail(latch, panic));
    // SAFETY: the closures that the latch stands for have ended, and afterwards both jobs have finished.
    unsafe {
        close_latch(latch, queued.is_some().into());
        guard.disarm();
        latch.raw().free_trailer().or(queued.and_then(|job| job.free_trailer()))
    }
}
