//! The fields that most jobs do without: options, scheduled children, continuations, a panic, trace data.
//!
//! A job gets its `Trailer` when it first needs one. The fast paths test for it and look no further.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use super::header::RawJob;
use crate::options::Options;
use crate::sys::alloc::{self, Allocator};
use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use crate::sys::sync::atomic::{AtomicPtr, AtomicU64};
use crate::sys::thread::{self, ThreadId};
use crate::sys::unwind::{Panic, PanicSink};
use crate::trace::Notes;
use crate::unstarted::Ticket;

/// How far a job's body has got.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Live,
    /// The body is dropped once its scheduled children have been.
    Cancelling,
    /// Returned, panicked or dropped.
    Ended,
}

/// The count of a job's unfinished scheduled children.
///
/// The job counts the children that it adds with plain writes, and adds them to the shared count when its body ends.
/// Until then a large bias keeps that count away from zero.
pub struct ScheduledCount {
    shared: AtomicU64,
    added_by_parent: Cell<u64>,
}

impl Default for ScheduledCount {
    #[inline]
    fn default() -> Self {
        Self { shared: AtomicU64::new(Self::BIAS), added_by_parent: Cell::new(0) }
    }
}

impl ScheduledCount {
    const BIAS: u64 = 1 << 62;

    #[inline]
    pub fn add_as_parent(&self) {
        self.added_by_parent.set(self.added_by_parent.get() + 1);
    }

    /// For another thread, which knows the count to be above zero.
    pub fn add(&self) {
        self.shared.fetch_add(1, Relaxed);
    }

    /// For the parent, while its body runs: whether more than `limit` children seem to be unfinished.
    #[inline]
    pub fn exceeds(&self, limit: u64) -> bool {
        let added = self.added_by_parent.get();
        added > limit && self.shared.load(Relaxed) + added > Self::BIAS + limit
    }

    /// The body has ended. True if no child is left; otherwise the last of them finishes the job.
    ///
    /// # Safety
    /// The caller has the right to run the job, and gives it up unless this is true.
    #[inline]
    pub unsafe fn close(this: *const Self) -> bool {
        // SAFETY: the job lives until the subtraction.
        let (shared, added) = unsafe { (&(*this).shared, (*this).added_by_parent.get()) };
        let settled = Self::BIAS - added;
        shared.load(Acquire) == settled || shared.fetch_sub(settled, AcqRel) == settled
    }

    /// True if the caller must now finish the job.
    ///
    /// # Safety
    /// `count` children have finished, and have not been subtracted.
    #[inline]
    pub unsafe fn subtract(this: *const Self, count: u64) -> bool {
        // SAFETY: the job lives until its children have been subtracted.
        unsafe { &(*this).shared }.fetch_sub(count, AcqRel) == count
    }
}

/// Jobs that have not started, in order, linked through their `parent` fields.
#[derive(Default)]
pub struct JobList(Cell<Option<(RawJob, RawJob)>>);

impl JobList {
    pub fn is_empty(&self) -> bool {
        self.0.get().is_none()
    }

    /// # Safety
    /// Nothing else uses the job until it has been popped.
    pub unsafe fn push_front(&self, job: RawJob) {
        self.prepend(&Self(Cell::new(Some((job, job)))));
    }

    /// # Safety
    /// The same.
    pub unsafe fn push_back(&self, job: RawJob) {
        let whole = Self(Cell::new(Some((job, job))));
        whole.prepend(self);
        self.0.set(whole.0.get());
    }

    /// Moves all of `front` to the front.
    pub fn prepend(&self, front: &Self) {
        let Some((first, last)) = front.0.take() else { return };
        let rest = self.0.get();
        // SAFETY: the list has the use of its jobs.
        unsafe { last.set_parent(rest.map(|(next, _)| next)) };
        self.0.set(Some((first, rest.map_or(last, |(_, last)| last))));
    }

    /// The caller gives the job its real parent.
    pub fn pop(&self) -> Option<RawJob> {
        let (first, last) = self.0.get()?;
        // SAFETY: each job but the last has been linked.
        let next = (first != last).then(|| unsafe { first.header().parent.get().assume_init() });
        self.0.set(next.flatten().map(|next| (next, last)));
        Some(first)
    }
}

/// Scheduled children use `scheduled` and `panic`. The rest is for whoever runs the job, or its running continuation.
#[derive(Default)]
pub(crate) struct Trailer {
    pub options: Cell<Options>,
    pub stage: Cell<Stage>,
    /// The job is not `Send`, and only this thread may touch its body and output.
    pub local_to: Cell<Option<ThreadId>>,
    /// A local child could not be dropped yet, so neither can this job. Set by that child.
    pub has_deferred_drop: Cell<bool>,
    /// It is the body of `#[main]` or `#[test]`.
    pub terminate_on_panic: Cell<bool>,
    /// The main thread's outermost blocking call waits for it, so worker 0 is kept for its children.
    pub is_main_body: Cell<bool>,
    /// How often the job has polled something whose result was cancelled along with it.
    pub polls_after_cancel: Cell<u16>,
    pub allocator: Cell<Option<Allocator>>,
    pub continuations: JobList,
    /// The last continuation has started. It adds its own to this list, so as to need no trailer.
    pub child_appends_here: Cell<bool>,
    pub scheduled: ScheduledCount,
    panic: AtomicPtr<Panic>,
    /// A finished root's `on_panic`, in case its handle drops the output. The runtime may be gone by then.
    pub sink: Cell<PanicSink>,
    pub ticket: Cell<Ticket>,
    /// Kept while tracing.
    pub notes: Notes,
}

impl Trailer {
    #[inline]
    pub fn boxed() -> NonNull<Self> {
        alloc::boxed(Self::default)
    }

    /// Whether the job has ever scheduled anything, or had a continuation.
    #[inline]
    pub fn has_dependents(&self) -> bool {
        self.scheduled.added_by_parent.get() != 0 || !self.continuations.is_empty() || self.child_appends_here.get()
    }

    /// Whether the job is not `Send` and this is not its thread, which can only be because another
    /// thread stands in for worker 0 while the runtime ends; or whether that was so for a child.
    #[inline]
    pub fn is_off_thread(&self) -> bool {
        self.local_to.get().is_some_and(|home| self.has_deferred_drop.get() || home != thread::id())
    }

    /// Keeps the first panic. A later one is dropped, and so reported.
    pub fn set_panic(&self, panic: Box<Panic>) {
        let panic = Box::into_raw(panic);
        if self.panic.compare_exchange(ptr::null_mut(), panic, AcqRel, Relaxed).is_err() {
            // SAFETY: the box was not stored.
            drop(unsafe { Box::from_raw(panic) });
        }
    }

    #[inline]
    pub fn has_panic(&self) -> bool {
        !self.panic.load(Relaxed).is_null()
    }

    #[inline]
    pub fn take_panic(&self) -> Option<Box<Panic>> {
        let panic = NonNull::new(self.has_panic().then(|| self.panic.swap(ptr::null_mut(), Acquire))?)?;
        // SAFETY: `set_panic` stored the box, and the swap has taken it out.
        Some(unsafe { Box::from_raw(panic.as_ptr()) })
    }
}

impl Drop for Trailer {
    #[inline]
    fn drop(&mut self) {
        drop(self.take_panic());
    }
}
