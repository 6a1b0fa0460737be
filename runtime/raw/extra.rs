//! All that most jobs do without: options, scheduled children, continuations, a panic, trace data.
//!
//! A job gets its `Extra` when it first needs one. The fast paths test for it and look no further.

use std::cell::Cell;
use std::panic::Location;
use std::ptr::{self, NonNull};

use super::job::{Job, VISIBLE};
use super::memory::{self, Allocator};
use super::panic::{Panic, PanicSink};
use super::thread::ThreadToken;
use super::watch::Ticket;
use super::worker::Worker;
use crate::pool::Priority;
use crate::sys::slow_path;
use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use crate::sys::sync::atomic::{AtomicPtr, AtomicU64};
use crate::trace::{Cause, UserSpan};

/// What the user has asked for a job.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub(crate) name: Option<&'static str>,
    pub(crate) id: Option<u64>,
    /// The worker that it is bound to.
    pub(crate) thread: Option<usize>,
    pub(crate) priority: Option<Priority>,
}

impl Options {
    /// These options, with those that are not set taken from `outer`.
    pub(crate) fn or(self, outer: Self) -> Self {
        Self {
            name: self.name.or(outer.name),
            id: self.id.or(outer.id),
            thread: self.thread.or(outer.thread),
            priority: self.priority.or(outer.priority),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.name.is_none() && self.id.is_none() && !self.affect_routing()
    }

    /// Whether they affect where or when the job runs.
    pub(crate) fn affect_routing(&self) -> bool {
        self.thread.is_some() || self.priority.is_some()
    }
}

/// How far a job's body has got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Live,
    /// Cancelled. The body is dropped once its scheduled children are.
    Abandoned,
    /// Returned, panicked or dropped.
    Ended,
}

/// The count of a job's unfinished scheduled children.
///
/// The holder counts the children that it adds with plain writes, and settles up when its body ends.
/// Until then a large bias keeps the shared count away from zero.
pub(super) struct Pending {
    shared: AtomicU64,
    added_by_holder: Cell<u64>,
}

impl Pending {
    const BIAS: u64 = 1 << 62;

    #[inline]
    pub(super) fn add_as_holder(&self) {
        self.added_by_holder.set(self.added_by_holder.get() + 1);
    }

    /// For a thread that knows the count to be above zero.
    pub(super) fn add(&self) {
        self.shared.fetch_add(1, Relaxed);
    }

    /// The body has ended. True if no child is left; otherwise the last of them takes the job over.
    #[inline]
    pub(super) fn close(this: *const Self) -> bool {
        // SAFETY: the holder calls this, and the job lives until the subtraction.
        let (shared, added) = unsafe { (&(*this).shared, (*this).added_by_holder.get()) };
        let settled = Self::BIAS - added;
        shared.load(Acquire) == settled || shared.fetch_sub(settled, AcqRel) == settled
    }

    /// `count` children have finished. True if the caller now holds the job.
    #[inline]
    pub(super) fn subtract(this: *const Self, count: u64) -> bool {
        // SAFETY: the job lives until its children have been subtracted.
        unsafe { &(*this).shared }.fetch_sub(count, AcqRel) == count
    }
}

/// Jobs that have not started, in order, linked through their `parent`.
#[derive(Default)]
pub(super) struct Chain(Cell<Option<(Job, Job)>>);

impl Chain {
    pub(super) fn is_empty(&self) -> bool {
        self.0.get().is_none()
    }

    fn of(job: Job) -> Self {
        Self(Cell::new(Some((job, job))))
    }

    pub(super) fn push_front(&self, job: Job) {
        self.prepend(&Self::of(job));
    }

    pub(super) fn push_back(&self, job: Job) {
        let whole = Self::of(job);
        whole.prepend(self);
        self.0.set(whole.0.get());
    }

    /// Moves all of `front` to the front.
    pub(super) fn prepend(&self, front: &Self) {
        let Some((first, last)) = front.0.take() else { return };
        let rest = self.0.get();
        last.set_parent(rest.map(|(next, _)| next));
        self.0.set(Some((first, rest.map_or(last, |(_, last)| last))));
    }

    pub(super) fn pop(&self) -> Option<Job> {
        let (first, last) = self.0.get()?;
        self.0.set(if first == last { None } else { first.parent().map(|next| (next, last)) });
        Some(first)
    }
}

/// Scheduled children use `pending` and `panic`. The rest is the holder's, which a running continuation stands in for.
pub(super) struct Extra {
    pub(super) options: Cell<Options>,
    pub(super) stage: Cell<Stage>,
    /// The job is not `Send`, and only this thread may touch its body and output.
    pub(super) local_to: Cell<Option<ThreadToken>>,
    /// A local child could not be dropped, so neither can this job be yet. Set by that child.
    pub(super) has_orphan: Cell<bool>,
    /// A panic of the body terminates the runtime: it is that of `#[main]` or `#[test]`.
    pub(super) is_vital: Cell<bool>,
    /// How often the job has polled something whose result was cancelled along with it.
    pub(super) doomed_polls: Cell<u16>,
    pub(super) allocator: Cell<Option<Allocator>>,
    pub(super) continuations: Chain,
    /// The last of them has started. It adds its own to this chain, so as to need no `Extra`.
    pub(super) lends_chain: Cell<bool>,
    pub(super) pending: Pending,
    panic: AtomicPtr<Panic>,
    /// A finished root's `on_panic`, in case its handle drops the output. The runtime may be gone by then.
    pub(super) sink: Cell<PanicSink>,
    /// Where the job was made, under which span, and what queued it last. Kept while tracing.
    pub(super) origin: Cell<Option<&'static Location<'static>>>,
    pub(super) span: Cell<UserSpan>,
    pub(super) cause: Cell<Cause>,
    pub(super) ticket: Cell<Ticket>,
}

impl Extra {
    #[inline]
    pub(super) fn boxed() -> NonNull<Self> {
        memory::boxed(|| Self {
            options: Cell::default(),
            stage: Cell::new(Stage::Live),
            local_to: Cell::new(None),
            has_orphan: Cell::new(false),
            is_vital: Cell::new(false),
            doomed_polls: Cell::new(0),
            allocator: Cell::new(None),
            continuations: Chain::default(),
            lends_chain: Cell::new(false),
            pending: Pending { shared: AtomicU64::new(Pending::BIAS), added_by_holder: Cell::new(0) },
            panic: AtomicPtr::new(ptr::null_mut()),
            sink: Cell::default(),
            origin: Cell::new(None),
            span: Cell::default(),
            cause: Cell::default(),
            ticket: Cell::default(),
        })
    }

    /// That of the job that is running on this thread, if that is a group.
    #[inline]
    pub(super) fn of_running_group<'a>() -> Option<&'a Self> {
        Worker::in_job().map(|(_, job)| job).filter(|job| !job.is(VISIBLE)).and_then(Job::extra)
    }

    /// Records where a new job was made. What a group makes on the user's behalf counts as made where
    /// the group was.
    #[inline]
    pub(super) fn set_maker(&self, origin: &'static Location<'static>) {
        self.origin.set(Some(origin));
        if !slow_path::tracing() {
            return;
        }
        match Self::of_running_group() {
            Some(group) => {
                self.origin.set(group.origin.get());
                self.span.set(group.with_span(UserSpan::clone));
            }
            None => self.span.set(UserSpan::current()),
        }
    }

    pub(super) fn with_span<R>(&self, read: impl FnOnce(&UserSpan) -> R) -> R {
        let span = self.span.take();
        let result = read(&span);
        self.span.set(span);
        result
    }

    #[inline]
    pub(super) fn thread(&self) -> Option<usize> {
        self.options.get().thread
    }

    /// Whether the job has ever scheduled anything, or had a continuation.
    #[inline]
    pub(super) fn has_dependents(&self) -> bool {
        self.pending.added_by_holder.get() != 0 || !self.continuations.is_empty() || self.lends_chain.get()
    }

    pub(super) fn change_options(&self, change: impl FnOnce(Options) -> Options) {
        self.options.set(change(self.options.get()));
    }

    /// Keeps the first panic. A later one is dropped, and so reported.
    pub(super) fn set_panic(&self, panic: Box<Panic>) {
        let panic = Box::into_raw(panic);
        if self.panic.compare_exchange(ptr::null_mut(), panic, AcqRel, Relaxed).is_err() {
            // SAFETY: the box was not stored.
            drop(unsafe { Box::from_raw(panic) });
        }
    }

    #[inline]
    pub(super) fn has_panic(&self) -> bool {
        !self.panic.load(Relaxed).is_null()
    }

    #[inline]
    pub(super) fn take_panic(&self) -> Option<Box<Panic>> {
        // SAFETY: only one thread at a time takes, so the swap gets the box that `has_panic` saw.
        self.has_panic().then(|| unsafe { Box::from_raw(self.panic.swap(ptr::null_mut(), Acquire)) })
    }
}

impl Drop for Extra {
    #[inline]
    fn drop(&mut self) {
        drop(self.take_panic());
    }
}
