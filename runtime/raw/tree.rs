//! Trees of jobs: what is cancelled together, and what a blocked thread waits for.
//!
//! Each job points to the innermost tree that it is in. A tree begins at a job that has a handle
//! (a [`Root`]), at a blocking call (a *shield*, which is never cancelled), or at the runtime itself.
//!
//! A job that is queued or running notices by itself that it has been cancelled. One that waits for
//! a foreign waker must be woken, so before it first does it is *listed*: in its root, or else with
//! a worker. A root with listed members is listed in turn, and cancelling walks the lists downwards.

use std::ptr;

use super::job::{Job, JobRef, LIST_SHIFT, LISTED, ROOT};
use super::root::Root;
use super::shared::{Life, Shared};
use super::waker;
use super::worker::Worker;
use crate::pool::Priority;
use crate::sys::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sys::sync::atomic::{AtomicU8, AtomicU32};

/// What a tree hangs from.
#[derive(Clone, Copy)]
pub(super) union Link {
    /// For a root, its job.
    pub(super) job: Job,
    /// For any other tree, the one that it was made in.
    pub(super) outer: TreeRef,
}

#[repr(C, align(8))]
pub(super) struct Tree {
    /// A flag, set with `Release` before the tree's jobs are woken.
    cancelled: AtomicU8,
    is_root: bool,
    /// The last blocked wait that this tree was found to be part of; see [`kin`](super::kin).
    pub(super) part_of: AtomicU32,
    pub(super) link: Link,
    /// Valid while any job in the tree is unfinished, since a runtime outlives its jobs.
    pub(super) runtime: *const Shared,
}

impl Tree {
    #[inline(always)]
    fn new(is_root: bool, link: Link, runtime: *const Shared) -> Self {
        Self { cancelled: AtomicU8::new(0), is_root, part_of: AtomicU32::new(0), link, runtime }
    }

    #[inline(always)]
    pub(super) fn shield(outer: TreeRef, runtime: *const Shared) -> Self {
        Self::new(false, Link { outer }, runtime)
    }

    pub(super) fn root(job: Job, runtime: *const Shared) -> Self {
        Self::new(true, Link { job }, runtime)
    }
}

/// A job's tree and, in the low bits, the other things that its children inherit.
#[derive(Clone, Copy)]
pub(super) struct TreeRef(*const Tree);

impl TreeRef {
    /// What is outside every tree: it has normal priority, and is not loose.
    pub(super) const NONE: Self = Self(ptr::without_provenance(Priority::Normal as usize));
    const PRIORITY: usize = 3;
    /// The job or an ancestor was scheduled or spawned, so `terminate` cancels it.
    const LOOSE: usize = 4;
    const TAGS: usize = Self::PRIORITY | Self::LOOSE;

    #[inline(always)]
    pub(super) fn new(tree: *const Tree, priority: Priority) -> Self {
        Self(tree.map_addr(|address| address | priority as usize))
    }

    /// `tree`, with the priority that this has.
    #[inline(always)]
    pub(super) fn priority_for(self, tree: *const Tree) -> Self {
        Self(tree.map_addr(|address| address | self.0.addr() & Self::PRIORITY))
    }

    /// `tree`, with all that children inherit from this.
    #[inline(always)]
    pub(super) fn all_for(self, tree: *const Tree) -> Self {
        Self(tree.map_addr(|address| address | self.0.addr() & Self::TAGS))
    }

    #[inline(always)]
    pub(super) fn addr(self) -> usize {
        self.0.addr()
    }

    #[inline(always)]
    pub(super) fn as_ptr(self) -> *const Tree {
        self.0.map_addr(|address| address & !Self::TAGS)
    }

    #[inline(always)]
    pub(super) fn get<'a>(self) -> &'a Tree {
        // SAFETY: a tree outlives the jobs in it, and a root lives as long as its job's header.
        unsafe { &*self.as_ptr() }
    }

    #[inline(always)]
    pub(super) fn runtime<'a>(self) -> &'a Shared {
        // SAFETY: see the field.
        unsafe { &*self.get().runtime }
    }

    #[inline(always)]
    pub(super) fn priority(self) -> Priority {
        Priority::from_bits(self.0.addr())
    }

    /// The priority as a number, to compare with a worker's lane.
    #[inline(always)]
    pub(super) fn lane(self) -> u8 {
        (self.0.addr() & Self::PRIORITY) as u8
    }

    pub(super) fn with_priority(self, priority: Priority) -> Self {
        Self(self.0.map_addr(|address| address & !Self::PRIORITY | priority as usize))
    }

    #[inline(always)]
    pub(super) fn loose(self) -> Self {
        Self(self.0.map_addr(|address| address | Self::LOOSE))
    }

    #[inline]
    pub(super) fn is_loose(self) -> bool {
        self.0.addr() & Self::LOOSE != 0
    }

    #[inline]
    pub(super) fn root<'a>(self) -> Option<&'a Root> {
        // SAFETY: such a tree is the first field of a `Root`, and the pointer was made from that.
        self.get().is_root.then(|| unsafe { &*self.as_ptr().cast() })
    }

    /// The tree around this one. It is valid while a job in this one is unfinished.
    pub(super) fn outer(self) -> Option<Self> {
        match self.root() {
            Some(root) => root.job().parent().map(Job::tree),
            // SAFETY: the tree is not a root.
            None => Some(unsafe { self.get().link.outer }).filter(|outer| !outer.as_ptr().is_null()),
        }
    }

    /// Nonzero if the tree's own flag is set. With the slow-path flags, this is the fast path's test.
    #[inline(always)]
    pub(super) fn cancel_bits(self) -> usize {
        usize::from(self.get().cancelled.load(Relaxed))
    }

    /// Once true for a job, it stays so, and is true for its awaiting parent.
    #[inline]
    pub(super) fn is_cancelled(self) -> bool {
        let life = self.runtime().life();
        self.get().cancelled.load(Acquire) != 0
            || life != Life::Running && (self.is_loose() || life >= Life::Closed && self.get().is_root)
    }

    /// Makes the tree's jobs see that they are cancelled, without waking any.
    pub(super) fn set_cancelled(self) {
        self.get().cancelled.store(1, Release);
    }
}

/// Listed jobs, each of which knows its place.
#[derive(Default)]
pub(super) struct List(Vec<Job>);

impl List {
    fn insert(&mut self, job: Job) {
        // That many jobs would fill 256 GB, and the caller must not unwind.
        job.header().list_key.set(u32::try_from(self.0.len()).unwrap_or_else(|_| std::process::abort()));
        self.0.push(job);
    }

    fn remove(&mut self, job: Job) {
        let key = job.header().list_key.get();
        self.0.swap_remove(key as usize);
        match self.0.get(key as usize) {
            Some(moved) => moved.header().list_key.set(key),
            None if self.0.is_empty() => self.0.shrink_to(4096),
            None => {}
        }
    }

    /// A listed job is unfinished, so its owner has not let go of it yet.
    pub(super) fn counted(&self) -> impl Iterator<Item = JobRef> {
        self.0.iter().map(|&job| JobRef::new(job))
    }
}

/// Lists a job that the caller holds, if it can be cancelled at all. The caller then checks whether
/// it has been: the list's lock orders that check against the walk.
pub(super) fn list(worker: &Worker, job: Job) {
    let tree = job.tree();
    match tree.root() {
        Some(root) => list_in_root(worker, root, (job != root.job()).then_some(job)),
        None if tree.is_loose() => list_with_worker(worker, job),
        None => {}
    }
}

/// Lists a new root in the root around it, if any, and passes down a cancel that came before.
pub(super) fn list_nested(worker: &Worker, job: Job) {
    let Some((outer, root)) = job.tree().outer().and_then(|outer| Some((outer, outer.root()?))) else { return };
    list_in_root(worker, root, Some(job));
    if outer.get().cancelled.load(Acquire) != 0 {
        job.tree().set_cancelled();
    }
}

fn list_in_root(worker: &Worker, root: &Root, member: Option<Job>) {
    let mut state = root.state.lock();
    // A nested root has been listed from its start, so one that is not belongs with a worker.
    if !root.job().is(LISTED) {
        list_with_worker(worker, root.job());
    }
    if let Some(job) = member {
        state.members.get_or_insert_default().insert(job);
        job.mark(LISTED);
    }
}

fn list_with_worker(worker: &Worker, job: Job) {
    let mut list = worker.suspended.lock();
    list.insert(job);
    job.mark(LISTED | (worker.index as u64) << LIST_SHIFT);
}

/// Takes a finishing job off its list.
pub(super) fn unlist(job: Job, state: u64) {
    let around = if state & ROOT == 0 { Some(job.tree()) } else { job.tree().outer() };
    match around.and_then(TreeRef::root) {
        Some(root) => root.state.lock().members.get_or_insert_default().remove(job),
        None => job.tree().runtime().slot((state as u32 >> LIST_SHIFT) as usize).suspended.lock().remove(job),
    }
}

/// Wakes the jobs, and all that are listed under them, so that each looks whether it is cancelled.
/// With `cancel`, the trees that they are the roots of are cancelled first.
pub(super) fn wake_all(first: Job, cancel: bool) {
    let mut rest = Vec::new();
    let visit = |job: Job, rest: &mut Vec<JobRef>| {
        if let Some(root) = job.is(ROOT).then(|| job.tree().root()).flatten() {
            if cancel {
                job.tree().set_cancelled();
            }
            rest.extend(root.state.lock().members.iter().flat_map(|list| list.counted()));
        }
        waker::wake(job);
    };
    visit(first, &mut rest);
    while let Some(next) = rest.pop() {
        visit(next.job(), &mut rest);
    }
}
