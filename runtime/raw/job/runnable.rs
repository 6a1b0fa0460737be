//! The right to run a job, which is what the queues hold.

use std::ptr::NonNull;

use super::header::{JobView, RawJob};
use crate::pool::{Position, Priority, Task};
use crate::sys::deque::Word;

/// At most one exists for a job, and running or finishing the job consumes it. It has no destructor, so that it costs
/// no landing pads: one that is forgotten leaves its job unfinished for ever.
#[must_use]
pub struct Runnable(RawJob);

impl Runnable {
    /// # Safety
    /// The job has been adopted and has no awaited children left. The caller has the right to run it: it has made the
    /// job, woken it from idleness or finished its last child, or it had the value that this replaces.
    #[inline(always)]
    pub unsafe fn new(job: RawJob) -> Self {
        Self(job)
    }

    #[inline(always)]
    pub fn view(&self) -> JobView<'_> {
        // SAFETY: the job cannot finish without this value.
        unsafe { self.0.view() }
    }

    /// Gives up the value, and leaves the right with the caller.
    #[inline(always)]
    pub fn into_job(self) -> RawJob {
        self.0
    }
}

// SAFETY: a header is aligned.
unsafe impl Word for Runnable {
    #[inline(always)]
    fn into_raw(self) -> NonNull<()> {
        // SAFETY: as above. Knowing so, the compiler drops the tests for batchable entries.
        unsafe { std::hint::assert_unchecked(self.0.id() & 1 == 0) };
        self.0.0.cast()
    }

    #[inline(always)]
    unsafe fn from_raw(raw: NonNull<()>) -> Self {
        Self(RawJob(raw.cast()))
    }

    #[inline(always)]
    fn id(&self) -> usize {
        self.0.id()
    }
}

impl Task for Runnable {
    #[inline(always)]
    fn priority(&self) -> Priority {
        self.view().scope().priority()
    }

    #[inline(always)]
    fn bound_to(&self) -> Option<usize> {
        self.view().bound_to()
    }

    fn prefetch(&self) {
        std::hint::black_box(self.view().state());
    }

    /// Only a root can be asked for by name, through its handle.
    #[inline]
    fn note_position(&self, position: Position) {
        if self.view().state().is_root() {
            self.view().scope().join_scope().inspect(|root| root.set_position(position));
        }
    }
}
