//! A job's waker: a pointer to its header, counted only once it is cloned.

use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::task::{RawWaker, RawWakerVTable, Waker};

use super::context::{Context, Registry};
use super::traced;
use crate::pool::Lane;
use crate::raw::job::{JobRef, RawJob, Runnable};

static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, wake_and_drop, wake_by_ref, drop_waker);

/// The waker for one poll.
///
/// # Safety
/// The caller is polling the job, and does not keep the result for longer.
#[cfg_attr(not(debug_assertions), inline(always))]
#[cfg_attr(debug_assertions, inline)]
pub unsafe fn borrowed(job: RawJob) -> ManuallyDrop<Waker> {
    // SAFETY: the functions below are thread-safe, and this waker, which has no count, is never dropped.
    ManuallyDrop::new(unsafe { Waker::new(job.0.as_ptr().cast(), &VTABLE) })
}

/// The job that `waker` wakes, if it is one of these. The waker keeps its header allocated.
#[inline]
pub fn job_of(waker: &Waker) -> Option<RawJob> {
    ptr::eq(waker.vtable(), &VTABLE).then(|| NonNull::new(waker.data().cast_mut().cast()).map(RawJob))?
}

/// Makes `job` poll again, if it has not finished.
///
/// # Safety
/// Its header stays allocated during the call.
#[inline]
pub unsafe fn wake(job: RawJob) {
    // SAFETY: the caller's promise.
    unsafe { notify(job) }.into_iter().for_each(enqueue);
}

/// Like [`wake`], but returns the job for the caller to run next, if it is of that worker's runtime.
///
/// # Safety
/// The same.
#[inline]
pub(super) unsafe fn wake_for(job: RawJob, context: &Context) -> Option<Runnable> {
    // SAFETY: the caller's promise.
    let job = unsafe { notify(job) }?;
    if ptr::eq(Registry::of(job.view().scope()), context.registry()) {
        return Some(job);
    }
    enqueue(job);
    None
}

#[inline]
unsafe fn notify(job: RawJob) -> Option<Runnable> {
    // SAFETY: the callers keep the header, and `notify` says whether they have got the right to run the job.
    unsafe { job.header().state.notify().then(|| Runnable::new(job)) }.inspect(|job| traced::wake(job.view()))
}

fn enqueue(job: Runnable) {
    let registry = Registry::of(job.view().scope());
    // SAFETY: it is used only here.
    match unsafe { registry.context() } {
        Some(context) => context.enqueue(job, Lane::Woken),
        // Once it is queued the job may finish, and its runtime end, before the call returns.
        None => registry.arc().enqueue(job, Lane::Woken),
    }
}

/// # Safety
/// `data` is that of a live waker with [`VTABLE`], as in all the functions below.
unsafe fn job(data: *const ()) -> RawJob {
    // SAFETY: it came from a job.
    RawJob(unsafe { NonNull::new_unchecked(data.cast_mut().cast()) })
}

unsafe fn clone(data: *const ()) -> RawWaker {
    // SAFETY: the job is being polled, or the waker has a count.
    RawWaker::new(unsafe { JobRef::new(job(data)) }.into_counted().0.as_ptr().cast(), &VTABLE)
}

unsafe fn wake_and_drop(data: *const ()) {
    // SAFETY: only cloned wakers are consumed, and each has a count, which lasts until the wake is over.
    unsafe { wake(JobRef::from_counted(job(data)).raw()) }
}

unsafe fn wake_by_ref(data: *const ()) {
    // SAFETY: the waker keeps the header.
    unsafe { wake(job(data)) }
}

unsafe fn drop_waker(data: *const ()) {
    // SAFETY: only cloned wakers are dropped, and each has a count.
    drop(unsafe { JobRef::from_counted(job(data)) });
}
