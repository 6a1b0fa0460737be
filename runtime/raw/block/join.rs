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
    if A::IS_CLOSURE
        && B::IS_CLOSURE
        // SAFETY: they are used only here.
        && let Some((context, job)) = unsafe { Context::in_job() }
        && context.accepts_pushes_of(job.scope())
        && !slow_path::tracing()
    {
        return join_closures(context, job, || a.call(), || b.call());
    }
    join_any((a, b))
}

#[cold]
#[inline(never)]
#[track_caller]
fn join_any<M, C: LocalChildren<M>>(children: C) -> C::Output {
    block_on(None, children, false)
}

#[inline(always)]
fn join_closures<RA, RB: Send, B: FnOnce() -> RB + Send>(
    context: &Context,
    running: JobView<'_>,
    a: impl FnOnce() -> RA,
    b: B,
) -> (RA, RB) {
    let mut latch = Latch::new(running.scope(), context.registry().as_ptr());
    let (latch, mut memory) = (latch.start(), MaybeUninit::<Memory<B, RB>>::uninit());
    // An `AbortOnUnwind` here would cost 4%, so the cold calls of pushing and popping have one instead.
    // SAFETY: nothing below returns or unwinds before the second job has been popped unstarted or has finished. In the
    // first case its body is read, and in the other its output, unless it has none.
    unsafe {
        let second = Body::<AsClosure, B>::write(NonNull::from(&mut memory).cast(), b, Kind::Closure);
        second.adopt(Some(latch.raw()), latch.scope());
        context.push_on_deque(Runnable::new(second), false);

        context.local().running.set(Some(latch.raw()));
        match catch_unwind(AssertUnwindSafe(a)) {
            Ok(a) if latch.trailer().is_none() && context.pop_if(second.id()).is_some() => {
                let b = catch_unwind(AssertUnwindSafe(second.payload::<B>().read()));
                context.local().running.set(Some(running.raw()));
                context.count_jobs(2);
                match b {
                    Ok(b) if latch.trailer().is_none() => (a, b),
                    b => {
                        let (b, panic) = split(b);
                        outputs(Some(a), b, rejoin(latch, panic, None))
                    }
                }
            }
            first => {
                context.local().running.set(Some(running.raw()));
                context.count_jobs(1);
                let (a, panic) = split(first);
                let panic = rejoin(latch, panic, Some(second));
                outputs(a, (!second.header().state().is_consumed()).then(|| second.payload::<RB>().read()), panic)
            }
        }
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
