//! A job's waker: a pointer to its header, counted only once it is cloned.

use std::mem::ManuallyDrop;
use std::task::{RawWaker, RawWakerVTable, Waker};

use super::job::{IDLE, Job, JobRef, NOTIFIED};
use super::worker::Worker;
use super::{hosted, route};

static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, wake_and_drop, wake_by_ref, drop_waker);

/// The waker for one poll of a job that the caller holds.
#[inline(always)]
pub(super) fn borrowed(job: Job) -> ManuallyDrop<Waker> {
    // SAFETY: the functions below are thread-safe, and this waker, which has no count, is never dropped.
    ManuallyDrop::new(unsafe { Waker::new(job.as_ptr().cast(), &VTABLE) })
}

/// The job that `waker` wakes, if it is one of these.
#[inline]
pub(super) fn job_of(waker: &Waker) -> Option<Job> {
    // SAFETY: a waker with this vtable points to a job.
    std::ptr::eq(waker.vtable(), &VTABLE).then(|| unsafe { job(waker.data()) })
}

/// Makes `job` poll again, if it has not finished.
#[inline]
pub(super) fn wake(job: Job) {
    if notify(job) {
        route::enqueue_woken(job);
    }
}

/// Like [`wake`], but gives the job to the caller to run next, if it is of that worker's runtime.
#[inline]
pub(super) fn wake_for(job: Job, worker: &Worker) -> Option<Job> {
    if !notify(job) {
        return None;
    }
    if !std::ptr::eq(job.tree().runtime(), worker.runtime()) {
        route::enqueue_woken(job);
        return None;
    }
    job.note_cause();
    Some(job)
}

/// True if the caller now holds the job.
#[inline]
fn notify(job: Job) -> bool {
    // Always a write, so that the next poll sees what the waking thread did before.
    job.mark(NOTIFIED) & (IDLE | NOTIFIED) == IDLE
}

unsafe fn job(data: *const ()) -> Job {
    // SAFETY: `data` came from `borrowed` or `clone`, and the waker keeps the header alive.
    unsafe { Job::from_ptr(data.cast_mut().cast()) }
}

unsafe fn clone(data: *const ()) -> RawWaker {
    // SAFETY: called on a live waker.
    RawWaker::new(JobRef::new(unsafe { job(data) }).into_counted().as_ptr().cast(), &VTABLE)
}

unsafe fn wake_and_drop(data: *const ()) {
    // SAFETY: only cloned wakers are consumed, and each has a count.
    let counted = unsafe { JobRef::from_counted(job(data)) };
    wake(counted.job());
}

unsafe fn wake_by_ref(data: *const ()) {
    // SAFETY: called on a live waker.
    let job = unsafe { job(data) };
    match Worker::in_job() {
        // A yield, which then costs no atomic operation on the job. A generator's resumer looks only at the state.
        Some((worker, running))
            if running == job && worker.self_woken.get().is_none() && !hosted::is_innermost(job) =>
        {
            worker.self_woken.set(Some(job));
        }
        _ => wake(job),
    }
}

unsafe fn drop_waker(data: *const ()) {
    // SAFETY: only cloned wakers are dropped, and each has a count.
    drop(unsafe { JobRef::from_counted(job(data)) });
}
