//! Sharing a loop's items among workers.
//!
//! One job takes chunks from the front of the items. Beside it, a *helper* job waits in the queue. A
//! worker that steals the helper takes the back half of what is left, shares that in the same way, and
//! queues a new helper for the front half. So a loop that nobody helps with costs a few jobs, and all
//! but the chunk that is being run can always be stolen.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::ScopedCoro;
use crate::pool::tuning::HANDOVER;
use crate::raw::current;
use crate::sys::clock;
use crate::sys::slice::{Chunk, Owner, RawIter, SplitChunk, Stealer};

/// No chunk is longer than this part of a worker's share, which bounds what a slow one can hide.
const CHUNKS_PER_WORKER: usize = 8;
/// Nor longer than this, so that cancelling and urgent work do not wait long.
const LONGEST_CHUNK: usize = 1 << 15;

/// How long the first helper watches a loop to learn its pace: two chunks of one that is just worth helping.
const SAMPLE_TIME: Duration = Duration::from_nanos(250);

/// What a loop does with its chunks.
pub(super) trait Kernel<'s, V: RawIter>: Sync {
    type Output: Send;

    fn run(&self, chunk: Chunk<'s, V>) -> Self::Output;

    /// Joins the outputs of neighbouring runs of items.
    fn merge(left: Self::Output, right: Self::Output) -> Self::Output;
}

/// A loop that is running.
struct Plan<K> {
    kernel: K,
    len: usize,
    longest: usize,
    /// A chunk has panicked, so no more are started: they would likely all panic too. Relaxed: whoever
    /// merges a piece that stopped short has waited for it.
    failed: AtomicBool,
}

impl<K> Plan<K> {
    #[inline(always)]
    fn run<'s, V: RawIter>(&self, kernel: &K, chunk: Chunk<'s, V>) -> K::Output
    where
        K: Kernel<'s, V>,
    {
        struct Unwinding<'a>(&'a AtomicBool);
        impl Drop for Unwinding<'_> {
            fn drop(&mut self) {
                self.0.store(true, Relaxed);
            }
        }
        let unwinding = Unwinding(&self.failed);
        let output = kernel.run(chunk);
        std::mem::forget(unwinding);
        output
    }

    #[inline(always)]
    fn merge<'s, V: RawIter>(&self, left: Option<K::Output>, right: Option<K::Output>) -> Option<K::Output>
    where
        K: Kernel<'s, V>,
    {
        match (left, right) {
            _ if self.failed.load(Relaxed) => None,
            (Some(left), Some(right)) => Some(K::merge(left, right)),
            (left, right) => left.or(right),
        }
    }

    /// Runs chunks, and returns the first that has to be a job. Outside the coroutine's state, and with a
    /// reference of its own to the kernel, the compiler keeps what that has captured in registers.
    #[inline(never)]
    fn run_directly<'s, V: RawIter<Item: Send>>(
        &self,
        kernel: &K,
        items: &mut Owner<'_, 's, V>,
        done: &mut Option<K::Output>,
    ) -> Option<Chunk<'s, V>>
    where
        K: Kernel<'s, V>,
    {
        while !self.failed.load(Relaxed) {
            let chunk = items.claim()?;
            if current::wants_a_job_boundary() {
                return Some(chunk);
            }
            let output = self.run(kernel, chunk);
            *done = self.merge(done.take(), Some(output));
        }
        None
    }

    /// Waits for the first worker if, at its pace, it will be done before help would pay.
    fn hold_back(&self, left: impl Fn() -> usize) {
        // A steal takes long enough that a worker which is still in its first chunk has costly ones.
        let before = left();
        if before == 0 || self.len - before <= self.longest || !clock::spin_for(SAMPLE_TIME) {
            return;
        }
        let after = left();
        let expected = SAMPLE_TIME.as_secs_f32() * after as f32 / before.saturating_sub(after) as f32;
        if expected < HANDOVER.as_secs_f32() {
            clock::spin_for(Duration::from_secs_f32(expected));
            current::throttle_steals();
        }
    }
}

/// A kernel and its items. The job that has them awaits [`Self::jobs`] itself, which spares a short loop one more job.
pub(super) struct Loop<'s, V: RawIter, K> {
    plan: Plan<K>,
    share: SplitChunk<'s, V>,
}

/// A job that gives the output for some of the items, if it has run any.
type Part<'a, T> = ScopedCoro<'a, Option<T>>;

impl<'s, V: RawIter<Item: Send>, K: Kernel<'s, V>> Loop<'s, V, K> {
    #[inline(always)]
    pub(super) fn new(kernel: K, items: Chunk<'s, V>) -> Self {
        let len = items.len();
        let longest = (len / (CHUNKS_PER_WORKER * crate::current_num_threads())).clamp(1, LONGEST_CHUNK);
        let plan = Plan { kernel, len, longest, failed: AtomicBool::new(false) };
        Self { plan, share: SplitChunk::new(items, longest, false, current::fence()) }
    }

    #[inline(always)]
    pub(super) fn jobs(&mut self) -> (Part<'_, K::Output>, Option<Part<'_, K::Output>>) {
        let (plan, (front, back)) = (&self.plan, self.share.sides());
        (work(plan, front).transparent(), (plan.len > 1).then(|| help(plan, back, true).transparent()))
    }

    /// What the jobs' outputs come to, if there were any items.
    #[inline(always)]
    pub(super) fn output(&self, (front, back): (Option<K::Output>, Option<Option<K::Output>>)) -> Option<K::Output> {
        self.plan.merge(front, back.flatten())
    }
}

#[crate::coro]
async fn work<'s, V: RawIter<Item: Send>, K: Kernel<'s, V>>(
    plan: &Plan<K>,
    mut items: Owner<'_, 's, V>,
) -> Option<K::Output> {
    let mut done = None;
    // As a job, a chunk shows in traces, can be cancelled, and lets other work have its turn.
    while let Some(chunk) = plan.run_directly(&plan.kernel, &mut items, &mut done) {
        let output = (move || plan.run(&plan.kernel, chunk)).await;
        done = plan.merge(done, Some(output));
    }
    done
}

#[crate::coro]
async fn help<'s, V: RawIter<Item: Send>, K: Kernel<'s, V>>(
    plan: &Plan<K>,
    theirs: &Stealer<'s, V>,
    is_first: bool,
) -> Option<K::Output> {
    if is_first {
        plan.hold_back(|| theirs.left());
    }
    if theirs.left() == 0 || plan.failed.load(Relaxed) {
        return None;
    }
    let mut share = SplitChunk::new(theirs.steal(HANDOVER)?, plan.longest, true, current::fence());
    let (front, mine) = share.sides();
    // The last is the first to be stolen. The worker that was helped comes back for that one.
    let (front, before, back) = (
        work(plan, front).transparent(),
        (theirs.left() > 0).then(|| help(plan, theirs, false).transparent()),
        (mine.left() > 1).then(|| help(plan, mine, false).transparent()),
    )
        .await;
    plan.merge(plan.merge(before.flatten(), front), back.flatten())
}
