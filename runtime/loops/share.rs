//! Sharing a loop's items among workers.
//!
//! One job takes chunks from the front of the items, as long as its [`Pace`] allows. Beside it, a *helper* job waits in
//! the queue. A worker that steals the helper takes the back half of what is left, shares that in the same way, and
//! queues a new helper for the front half. So a loop that nobody helps with costs a few jobs, and all but the chunk
//! that is being run can always be stolen.
//!
//! Those jobs know a loop only as an [`Erased`], so that they are not compiled again for each closure and type of item.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::pace::Pace;
use crate::ScopedCoro;
use crate::pool::tuning::HANDOVER;
use crate::raw::current;
use crate::sys::clock;
use crate::sys::slice::{Chunk, RawIter, Share, SplitChunk};

/// No chunk is longer than this part of a worker's share, which bounds what is hidden when cheap items turn slow.
const CHUNKS_PER_WORKER: usize = 4;

/// How long the first helper watches a loop to learn its pace: two chunks of one that is just worth helping.
const SAMPLE_TIME: Duration = Duration::from_nanos(250);

/// What a loop does with its chunks.
pub(super) trait Kernel<'s, V: RawIter<Item: Send>>: Sync + Sized {
    type Output: Send;

    fn run(&self, chunk: Chunk<'s, V>) -> Self::Output;

    /// Joins the outputs of neighbouring runs of items.
    fn merge(left: Self::Output, right: Self::Output) -> Self::Output;

    /// Runs the chunk that follows the items for which the same worker has the output `done`, if any.
    #[inline(always)]
    fn run_after(&self, done: Option<Self::Output>, chunk: Chunk<'s, V>) -> Self::Output {
        let output = self.run(chunk);
        match done {
            Some(done) => Self::merge(done, output),
            None => output,
        }
    }

    /// Whether the items that are left are not wanted.
    #[inline(always)]
    fn has_stopped(&self) -> bool {
        false
    }

    /// How many of the user's items make one of the kernel's.
    #[inline(always)]
    fn group_size(&self) -> usize {
        1
    }

    /// [`Self::run_after`] as a job, which shows in traces, can be cancelled, and lets other work have its turn.
    fn job<'a>(
        &'a self,
        done: Option<Self::Output>,
        chunk: Chunk<'s, V>,
        pace: &'a mut Pace,
    ) -> ScopedCoro<'a, Self::Output>
    where
        's: 'a,
        V: 'a,
    {
        pace.count(chunk.len());
        ScopedCoro::of(move || pace.timed(|| self.run_after(done, chunk)))
    }
}

/// How a loop is shared.
struct Plan {
    len: usize,
    /// The longest chunk, in the user's items.
    limit: usize,
    /// A job has panicked or been cancelled, so no more chunks are started. Relaxed: whoever merges a piece that
    /// stopped short has waited for it.
    failed: AtomicBool,
}

/// Sets [`Plan::failed`], unless it is forgotten.
struct FailOnDrop<'a>(&'a AtomicBool);

impl Drop for FailOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl Plan {
    #[inline]
    fn new(len: usize, group_size: usize) -> Self {
        let chunks = (CHUNKS_PER_WORKER * crate::current_num_threads()).next_power_of_two();
        // A power of two leaves a vectorised loop no remainder.
        let limit = (1 << (len >> chunks.ilog2()).max(1).ilog2()) * group_size;
        Self { len, limit, failed: AtomicBool::new(false) }
    }

    #[inline]
    fn has_failed(&self) -> bool {
        self.failed.load(Relaxed)
    }

    #[inline]
    fn merge<T>(&self, left: Option<T>, right: Option<T>, merge: fn(T, T) -> T) -> Option<T> {
        match (left, right) {
            _ if self.has_failed() => None,
            (Some(left), Some(right)) => Some(merge(left, right)),
            (left, right) => left.or(right),
        }
    }

    /// Waits for the first worker if, at its pace, it will be done before help would pay.
    #[inline]
    fn hold_back(&self, theirs: Share<'_>) {
        // A steal takes long enough that a worker which is still in its first item has costly ones.
        let before = theirs.left();
        if before == 0 || self.len - before <= 1 || !clock::spin_for(SAMPLE_TIME) {
            return;
        }
        let after = theirs.left();
        let expected = SAMPLE_TIME.as_secs_f32() * after as f32 / before.saturating_sub(after) as f32;
        if expected < HANDOVER.as_secs_f32() {
            clock::spin_for(Duration::from_secs_f32(expected));
            current::throttle_steals();
        }
    }
}

/// A kernel and its items. The job that has them awaits [`Self::jobs`] itself, which spares a short loop one more job.
pub(super) struct Loop<'s, V: RawIter, K> {
    plan: Plan,
    kernel: K,
    items: SplitChunk<'s, V>,
}

/// A job that gives the output for some of the items, if it has run any.
type Part<'a, T> = ScopedCoro<'a, Option<T>>;

impl<'s, V: RawIter<Item: Send>, K: Kernel<'s, V>> Loop<'s, V, K> {
    #[inline(always)]
    pub(super) fn new(kernel: K, items: Chunk<'s, V>) -> Self {
        Self { plan: Plan::new(items.len(), kernel.group_size()), kernel, items: SplitChunk::new(items) }
    }

    #[inline(always)]
    pub(super) fn jobs(&self) -> (Part<'_, K::Output>, Option<Part<'_, K::Output>>) {
        first_jobs(self, &self.plan, self.items.share())
    }

    /// What the jobs' outputs come to, if there were any items.
    #[inline(always)]
    pub(super) fn finish(self, (front, back): (Option<K::Output>, Option<Option<K::Output>>)) -> Option<K::Output> {
        let output = self.plan.merge(front, back.flatten(), K::merge);
        // The kernel's destructor may panic. A value that is being returned would then be leaked.
        drop(self);
        output
    }

    /// With a reference of its own to the kernel, the compiler keeps what that has captured in registers.
    #[inline(never)]
    fn run_chunks(
        &self,
        kernel: &K,
        share: Share<'_>,
        pace: &mut Pace,
        done: &mut Option<K::Output>,
    ) -> Option<Chunk<'s, V>> {
        while share.left() != 0 && !self.plan.has_failed() && !kernel.has_stopped() {
            let groups = pace.step() / kernel.group_size();
            let chunk = self.items.claim(share, groups)?;
            if groups == 0 || current::wants_a_job_boundary() {
                return Some(chunk);
            }
            pace.count(chunk.len() * kernel.group_size());
            *done = Some(kernel.run_after(done.take(), chunk));
        }
        None
    }
}

/// A [`Loop`] whose output is a `T`.
trait Erased<T>: Sync {
    /// Runs chunks into `done`. Gives the job of the first that has to be one, which takes `done` along.
    fn run<'a>(&'a self, share: Share<'_>, pace: &'a mut Pace, done: &mut Option<T>) -> Option<ScopedCoro<'a, T>>;

    fn has_stopped(&self) -> bool;

    fn merger(&self) -> fn(T, T) -> T;
}

impl<'s, V: RawIter<Item: Send>, K: Kernel<'s, V>> Erased<K::Output> for Loop<'s, V, K> {
    fn run<'a>(
        &'a self,
        share: Share<'_>,
        pace: &'a mut Pace,
        done: &mut Option<K::Output>,
    ) -> Option<ScopedCoro<'a, K::Output>> {
        let chunk = self.run_chunks(&self.kernel, share, pace, done)?;
        Some(self.kernel.job(done.take(), chunk, pace))
    }

    fn has_stopped(&self) -> bool {
        self.kernel.has_stopped()
    }

    fn merger(&self) -> fn(K::Output, K::Output) -> K::Output {
        K::merge
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn first_jobs<'a, T: Send + 'a>(
    whole: &'a dyn Erased<T>,
    plan: &'a Plan,
    items: Share<'a>,
) -> (Part<'a, T>, Option<Part<'a, T>>) {
    (work(whole, plan, items).transparent(), (plan.len > 1).then(|| help(whole, plan, items, true).transparent()))
}

#[crate::coro]
async fn work<T: Send>(whole: &dyn Erased<T>, plan: &Plan, items: Share<'_>) -> Option<T> {
    let (mut done, mut pace, failure) = (None, Pace::new(plan.limit), FailOnDrop(&plan.failed));
    while let Some(chunk) = whole.run(items, &mut pace, &mut done) {
        done = Some(chunk.await);
    }
    std::mem::forget(failure);
    done
}

#[crate::coro]
async fn help<T: Send>(whole: &dyn Erased<T>, plan: &Plan, theirs: Share<'_>, is_first: bool) -> Option<T> {
    if is_first {
        plan.hold_back(theirs);
    }
    if theirs.left() == 0 || plan.has_failed() || whole.has_stopped() {
        return None;
    }
    let stolen = theirs.steal()?;
    let mine = stolen.share();
    // The last is the first to be stolen. The worker that was helped comes back for that one.
    let (front, before, back) = (
        work(whole, plan, mine).transparent(),
        (theirs.left() > 0).then(|| help(whole, plan, theirs, false).transparent()),
        (mine.left() > 1).then(|| help(whole, plan, mine, false).transparent()),
    )
        .await;
    plan.merge(plan.merge(before.flatten(), front, whole.merger()), back.flatten(), whole.merger())
}
