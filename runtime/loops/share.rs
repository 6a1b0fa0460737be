//! Sharing a loop's items among workers.
//!
//! One job takes chunks from the front of the items. Beside it, a *helper* job waits in the queue. A
//! worker that steals the helper takes the back half of what is left, shares that in the same way, and
//! queues a new helper for the front half. So a loop that nobody helps with costs three jobs, and all
//! but the chunk that is being run can always be stolen.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::items::Split;
use crate::pool;
use crate::raw::current;
use crate::sync::Lock;

/// No chunk is longer than this part of a worker's share, which bounds what a slow one can hide.
const CHUNKS_PER_WORKER: usize = 8;
/// Nor longer than this, so that cancelling and urgent work do not wait long.
const LONGEST_CHUNK: usize = 1 << 15;

/// Less work than this is done sooner than its data can move to another core's cache.
const WORTH_HELPING: Duration = Duration::from_micros(2);

/// What a loop does with its chunks.
pub(super) trait Kernel<P>: Sync {
    type Output: Send;

    fn run(&self, chunk: P) -> Self::Output;

    /// Joins the outputs of neighbouring runs of items.
    fn merge(left: Self::Output, right: Self::Output) -> Self::Output;
}

/// Items that nobody has started, and their number, which is not zero.
struct Rest<P>(Lock<Option<(P, usize)>>);

impl<P: Split> Rest<P> {
    fn new(items: P, len: usize) -> Self {
        Self(Lock::new((len > 0).then_some((items, len))))
    }

    fn len(&self) -> Option<usize> {
        self.0.lock().as_ref().map(|&(_, len)| len)
    }

    /// Chunks shrink towards the end, so that the workers finish together.
    #[inline(always)]
    fn take_front(&self, longest: usize) -> Option<P> {
        let mut rest = self.0.lock();
        let (items, len) = rest.take()?;
        if len == 1 {
            return Some(items);
        }
        let count = longest.min(len / 2);
        let (front, back) = items.split_at(count);
        *rest = Some((back, len - count));
        Some(front)
    }

    /// The back half, its length, and whether anything is left.
    #[inline]
    fn take_back(&self) -> Option<(P, usize, bool)> {
        let mut rest = self.0.lock();
        let (items, len) = rest.take()?;
        if len == 1 {
            return Some((items, 1, false));
        }
        let (front, back) = items.split_at(len / 2);
        *rest = Some((front, len / 2));
        Some((back, len - len / 2, true))
    }
}

/// A loop that is running.
struct Plan<K> {
    kernel: K,
    len: usize,
    longest: usize,
    started: Option<Instant>,
    /// A chunk has panicked, so no more are started: they would likely all panic too. Relaxed: whoever
    /// merges a piece that stopped short has waited for it.
    failed: AtomicBool,
}

impl<K> Plan<K> {
    #[inline(always)]
    fn run<P>(&self, chunk: P) -> K::Output
    where
        K: Kernel<P>,
    {
        struct Unwinding<'a>(&'a AtomicBool);
        impl Drop for Unwinding<'_> {
            fn drop(&mut self) {
                self.0.store(true, Relaxed);
            }
        }
        let unwinding = Unwinding(&self.failed);
        let output = self.kernel.run(chunk);
        std::mem::forget(unwinding);
        output
    }

    #[inline(always)]
    fn merge<P>(&self, left: Option<K::Output>, right: Option<K::Output>) -> Option<K::Output>
    where
        K: Kernel<P>,
    {
        match (left, right) {
            _ if self.failed.load(Relaxed) => None,
            (Some(left), Some(right)) => Some(K::merge(left, right)),
            (left, right) => left.or(right),
        }
    }

    /// Runs chunks, and returns the first that has to be a job. Outside the coroutine's state, the
    /// compiler keeps the items and what the kernel has captured in registers.
    #[inline(never)]
    fn run_directly<P: Split>(&self, rest: &Rest<P>, done: &mut Option<K::Output>) -> Option<P>
    where
        K: Kernel<P>,
    {
        while !self.failed.load(Relaxed) {
            let chunk = rest.take_front(self.longest)?;
            if current::wants_a_job_boundary() {
                return Some(chunk);
            }
            let output = self.run(chunk);
            *done = self.merge(done.take(), Some(output));
        }
        None
    }

    /// Waits for the first worker if, at its pace so far, it will be done before help would pay.
    fn hold_back(&self, left: usize) {
        let Some(started) = self.started else { return };
        let elapsed = started.elapsed();
        if elapsed.as_nanos() * (left as u128) < WORTH_HELPING.as_nanos() * (self.len - left) as u128
            && elapsed < 2 * WORTH_HELPING
        {
            let expected = elapsed.mul_f32(left as f32 / (self.len - left) as f32);
            while started.elapsed() < elapsed + expected {
                std::hint::spin_loop();
            }
            current::regret_steal();
        }
    }
}

/// Runs `kernel` over `len` items, and gives what `finish` makes of its output, if there were any.
#[crate::coro]
pub(super) async fn run<P: Split, K, F, T: Send>(kernel: K, items: P, len: usize, finish: F) -> T
where
    K: Kernel<P> + Send,
    F: FnOnce(Option<K::Output>) -> T + Send,
{
    let longest = (len / (CHUNKS_PER_WORKER * crate::current_num_threads())).clamp(1, LONGEST_CHUNK);
    let plan = Plan { kernel, len, longest, started: pool::now(), failed: AtomicBool::new(false) };
    let rest = Rest::new(items, len);
    let (front, back) = (work(&plan, &rest).grouped(), (len > 1).then(|| help(&plan, &rest, true).grouped())).await;
    finish(plan.merge(front, back.flatten()))
}

#[crate::coro]
async fn work<P: Split, K: Kernel<P>>(plan: &Plan<K>, rest: &Rest<P>) -> Option<K::Output> {
    let mut done = None;
    // As a job, a chunk shows in traces, can be cancelled, and lets other work have its turn.
    while let Some(chunk) = plan.run_directly(rest, &mut done) {
        let output = (move || plan.run(chunk)).await;
        done = plan.merge(done, Some(output));
    }
    done
}

#[crate::coro]
async fn help<P: Split, K: Kernel<P>>(plan: &Plan<K>, theirs: &Rest<P>, is_first: bool) -> Option<K::Output> {
    if is_first {
        plan.hold_back(theirs.len()?);
    }
    if plan.failed.load(Relaxed) {
        return None;
    }
    let (items, len, more) = theirs.take_back()?;
    let mine = Rest::new(items, len);
    // The last is the first to be stolen. The worker that was helped comes back for that one.
    let (front, before, back) = (
        work(plan, &mine).grouped(),
        more.then(|| help(plan, theirs, false).grouped()),
        (len > 1).then(|| help(plan, &mine, false).grouped()),
    )
        .await;
    plan.merge(plan.merge(before.flatten(), front), back.flatten())
}
