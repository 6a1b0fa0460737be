//! Deciding whether a queued job is something that a blocked thread waits for.
//!
//! It is if its tree lies inside the awaited one, or inside a root whose handle a job is waiting on
//! for which the same holds.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::sync::atomic::AtomicU32;

use super::body::{AsClosure, Body};
use super::child::Child;
use super::job::{CLOSURE, FINISHED, INSPECTED, Job, JobRef, VISIBLE};
use super::tree::{Tree, TreeRef};
use crate::sys::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sys::thread;

/// The jobs that one blocking call waits for.
pub(super) struct Kin {
    tree: *const Tree,
    /// Marks trees found after a long walk, so that a deep chain is not walked again for each link.
    /// Zero until then.
    mark: Cell<u32>,
    /// [`CUTS`] at the last search.
    cuts: Cell<u32>,
    /// Jobs to which a search had the last reference. Searches run under a queue's lock, and freeing a job may call
    /// the user's allocator, so that waits until the blocking call ends.
    to_free: RefCell<Vec<JobRef>>,
}

/// How often a marked root has lost its awaiter. The marks beyond it cannot be found, so that outdates them all.
static CUTS: AtomicU32 = AtomicU32::new(0);

/// Called after taking the awaiter from an unfinished root.
#[inline]
pub(super) fn awaiter_left(root: TreeRef) {
    if root.get().part_of.load(Relaxed) != 0 {
        CUTS.fetch_add(1, Relaxed);
    }
}

impl Kin {
    const LONG_WALK: usize = 64;

    #[inline]
    pub(super) fn new(tree: TreeRef) -> Self {
        Self { tree: tree.as_ptr(), mark: Cell::new(0), cuts: Cell::new(0), to_free: RefCell::default() }
    }

    /// `job` is unfinished, and stays so during the call.
    #[inline]
    pub(super) fn includes(&self, job: Job) -> bool {
        job.tree().as_ptr() == self.tree || self.search(job.tree())
    }

    fn search(&self, start: TreeRef) -> bool {
        let cuts = CUTS.load(Relaxed);
        if self.cuts.replace(cuts) != cuts {
            self.mark.set(0);
        }
        let (mut awaiters, mut steps) = (Vec::new(), 0);
        let mut found = self.walk(start, &mut awaiters, &mut steps);
        // The awaiters that lead from `start` to the one being looked at, each with how many others were left then.
        let mut path: Vec<(Awaiter, usize)> = Vec::new();
        if found.is_none() && !awaiters.is_empty() {
            // Jobs may await each other's handles in a circle.
            let mut seen = HashSet::new();
            while let (None, Some(awaiter)) = (found, awaiters.pop()) {
                while path.pop_if(|(_, left)| *left > awaiters.len()).is_some() {}
                let job = awaiter.job;
                path.push((awaiter, awaiters.len()));
                if seen.insert(job.as_ptr()) {
                    found = inspect(job, || self.walk(job.tree(), &mut awaiters, &mut steps)).flatten();
                }
            }
        }
        let Some(found) = found else { return false };
        if steps >= Self::LONG_WALK || self.mark.get() != 0 {
            // The jobs on the way are the next to run, one after the other.
            let (mut last, mut is_whole) = (found, true);
            let mut mark = |start, last| {
                let end = self.mark_outwards(start, last);
                // The root's lock orders this against `awaiter_left`: one of the two sees the other.
                is_whole &= last == found || end.and_then(|end| self.awaiter_of(end)).is_some();
            };
            for (Awaiter { job, of, .. }, _) in path.iter().rev() {
                inspect(*job, || mark(job.tree(), last));
                last = *of;
            }
            mark(start, last);
            if !is_whole {
                self.mark.set(0);
            }
        }
        true
    }

    /// Looks outwards from `start` for a tree that is waited for, and notes who awaits the roots on the way.
    fn walk<'a>(&'a self, start: TreeRef, awaiters: &mut Vec<Awaiter<'a>>, steps: &mut usize) -> Option<*const Tree> {
        let mark = self.mark.get();
        outwards(start).find_map(|tree| {
            *steps += 1;
            let of = tree.as_ptr();
            if of == self.tree || mark != 0 && tree.get().part_of.load(Relaxed) == mark {
                return Some(of);
            }
            awaiters.extend(self.awaiter_of(tree));
            None
        })
    }

    fn awaiter_of(&self, tree: TreeRef) -> Option<Awaiter<'_>> {
        Some(Awaiter { job: tree.root()?.awaiter()?.into_counted(), of: tree.as_ptr(), kin: self })
    }

    /// Marks the trees from `start` to `last`, which a walk from there has reached, and returns that.
    fn mark_outwards(&self, start: TreeRef, last: *const Tree) -> Option<TreeRef> {
        static MARKS: AtomicU32 = AtomicU32::new(1);
        while self.mark.get() == 0 {
            self.mark.set(MARKS.fetch_add(1, Relaxed));
        }
        outwards(start)
            .inspect(|tree| tree.get().part_of.store(self.mark.get(), Relaxed))
            .find(|it| it.as_ptr() == last)
    }
}

/// A job that waits on the handle of a root.
struct Awaiter<'a> {
    /// It is counted.
    job: Job,
    /// That root's tree, which is only compared.
    of: *const Tree,
    kin: &'a Kin,
}

impl Drop for Awaiter<'_> {
    fn drop(&mut self) {
        // SAFETY: the count is given up here.
        let counted = unsafe { JobRef::from_counted(self.job) };
        self.kin.to_free.borrow_mut().extend(counted.drop_unless_last());
    }
}

fn outwards(start: TreeRef) -> impl Iterator<Item = TreeRef> {
    std::iter::successors(Some(start), |tree| tree.outer())
}

/// Stands for a job that blocks on a handle. That job may live on a stack, where no count can keep it.
pub(super) struct Proxy(Child<()>);

impl Proxy {
    /// It must be dropped while `job` is still running.
    pub(super) fn new(job: Job) -> Self {
        // SAFETY: the job is new, and never starts.
        let proxy = unsafe { Child::from_job(Body::<AsClosure, _>::internal_job(|| (), VISIBLE | CLOSURE)) };
        proxy.job().adopt(None, job.tree());
        Self(proxy)
    }

    pub(super) fn counted(&self) -> JobRef {
        JobRef::new(self.0.job())
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        end_inspections(self.0.job(), 0);
    }
}

/// Calls `read` while `job` is kept from finishing. `None` if it has finished.
pub(super) fn inspect<R>(job: Job, read: impl FnOnce() -> R) -> Option<R> {
    let state = &job.header().state;
    let free = |state| (state & (FINISHED | INSPECTED) == 0).then_some(state | INSPECTED);
    while let Err(state) = state.fetch_update(Acquire, Relaxed, free) {
        if state & FINISHED != 0 {
            return None;
        }
        thread::yield_now();
    }
    let found = read();
    state.fetch_and(!INSPECTED, Release);
    Some(found)
}

/// Called by a job that is about to finish and that others refer to. Sets `also` in the same step,
/// and returns the state before.
#[inline]
pub(super) fn end_inspections(job: Job, also: u64) -> u64 {
    let before = job.mark(FINISHED | also);
    while job.is(INSPECTED) {
        thread::yield_now();
    }
    before
}
