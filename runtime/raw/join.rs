//! `blocking::join` of two closures inside a job: nothing is allocated, and both are called directly.

use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::blocker::{self, Blocker, Meanwhile};
use super::body::{AsClosure, Body, Memory};
use super::current;
use super::entry::Entry;
use super::grammar::{Children, LocalChildren};
use super::job::{CLOSURE, EMPTY, Job, VISIBLE, payload};
use super::panic::{AbortOnUnwind, Panic, Payload};
use super::worker::Worker;
use crate::sys::slow_path;

/// Runs both children, and blocks until they have finished.
#[inline(always)]
#[track_caller]
pub(crate) fn join<MA, MB, A, B>(a: A, b: B) -> (A::Output, B::Output)
where
    A: Children<MA>,
    B: Children<MB>,
    (A, B): LocalChildren<(MA, MB), Output = (A::Output, B::Output)>,
{
    if A::IS_CLOSURE
        && B::IS_CLOSURE
        && let Some((worker, job)) = Worker::in_job()
        && job.tree().lane() == worker.lane.get()
        && !slow_path::tracing()
    {
        return join_closures(worker, job, || a.call(), || b.call());
    }
    join_any((a, b))
}

#[cold]
#[inline(never)]
#[track_caller]
fn join_any<M, C: LocalChildren<M>>(children: C) -> C::Output {
    current::runtime().block_on(children, Meanwhile::OnlyTheChildren)
}

#[inline(always)]
fn join_closures<RA, RB: Send, B: FnOnce() -> RB + Send>(
    worker: &Worker,
    running: Job,
    a: impl FnOnce() -> RA,
    b: B,
) -> (RA, RB) {
    let blocker = Blocker::new(worker.runtime(), running.tree());
    let parent = blocker.start();
    let mut memory = MaybeUninit::<Memory<B, RB>>::uninit();
    // SAFETY: nothing below returns or unwinds before the job has been taken back or has finished.
    let second = unsafe { Body::<AsClosure, B>::write(memory.as_mut_ptr(), b, VISIBLE | CLOSURE) };
    second.adopt(Some(parent), parent.tree());
    // No guard here, where it would cost registers. The calls that could unwind are cold, and have their own.
    worker.push(Entry::single(second));

    worker.job.set(Some(parent));
    let first = catch_unwind(AssertUnwindSafe(a));
    match first {
        Ok(a) if parent.extra().is_none() && worker.take_back(second) => {
            // SAFETY: the job was taken back unstarted, and is not used again.
            let b = catch_unwind(AssertUnwindSafe(unsafe { payload::<B>(second).read() }));
            worker.job.set(Some(running));
            worker.count_jobs(2);
            match b {
                Ok(b) if parent.extra().is_none() => (a, b),
                b => {
                    let (b, panic) = split(b);
                    outputs(Some(a), b, rejoin(worker, &blocker, panic, None))
                }
            }
        }
        first => {
            worker.job.set(Some(running));
            worker.count_jobs(1);
            let (a, panic) = split(first);
            let panic = rejoin(worker, &blocker, panic, Some(second));
            // SAFETY: the job has finished, so it has an output unless it is empty.
            outputs(a, (!second.is(EMPTY)).then(|| unsafe { payload::<RB>(second).read() }), panic)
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
fn rejoin(worker: &Worker, blocker: &Blocker, panic: Option<Payload>, queued: Option<Job>) -> Option<Box<Panic>> {
    let guard = AbortOnUnwind;
    panic.into_iter().for_each(|panic| blocker.job().fail(panic));
    let outstanding = blocker.close(Some(worker)) + i32::from(queued.is_some());
    blocker.wait(Some(worker), outstanding, false);
    guard.disarm();
    let (first, second) = (blocker.take_panic(), queued.and_then(blocker::take_panic_and_extra));
    first.or(second)
}
