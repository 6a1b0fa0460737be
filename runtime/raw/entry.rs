//! What the queues hold.

use super::job::{Header, Job};

/// A queued job, with a mark if its siblings are worth stealing along with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Entry(pub(super) *mut Header);

// SAFETY: an entry is a `Job`, which is `Send`.
unsafe impl Send for Entry {}

impl Entry {
    /// An awaited child. In a recursive tree the oldest one is already half of the work.
    #[inline(always)]
    pub(super) fn single(job: Job) -> Self {
        // SAFETY: a header is aligned. Knowing so, the compiler drops `push`'s test for flat entries.
        unsafe { std::hint::assert_unchecked(job.as_ptr().addr() & 1 == 0) };
        Self(job.as_ptr())
    }

    /// One of possibly very many scheduled jobs.
    #[inline(always)]
    pub(super) fn flat(job: Job) -> Self {
        Self(job.as_ptr().map_addr(|address| address | 1))
    }

    #[inline(always)]
    pub(super) fn is_flat(self) -> bool {
        self.0.addr() & 1 != 0
    }

    #[inline(always)]
    pub(super) fn job(self) -> Job {
        // SAFETY: every entry that is looked into was made from a job.
        unsafe { Job::from_ptr(self.0.map_addr(|address| address & !1)) }
    }
}
