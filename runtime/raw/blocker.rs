//! The parent of the children of a blocking call, on the caller's stack, and `block_on` itself.

use std::alloc::Layout;
use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;

use crate::sys::park::Unparker;

use super::child::{Erase, Jobs};
use super::entry::Entry;
use super::extra::{Pending, Stage};
use super::grammar::LocalChildren;
use super::job::{BLOCKER, CLOSURE, DONE, Header, Job, VISIBLE, Vtable};
use super::panic::{AbortOnUnwind, Panic};
use super::seat::Visit;
use super::shared::Shared;
use super::tree::{Tree, TreeRef};
use super::turns::Appetite;
use super::worker::Worker;
use super::{blocked, fork, memory};
use crate::pool::{Priority, Queue};
use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire};

static VTABLE: Vtable = Vtable {
    poll: |_| unreachable!("a blocker is never queued"),
    class: 0,
    layout: Layout::new::<Blocker>(),
    drop_body: |_| {},
    drop_output: None,
    type_name: || "blocking call",
};

/// It looks like a job to its children. It can also stand for a closure that the caller runs
/// directly: what that schedules are then its scheduled children, and it is its own awaited child.
///
/// It must not move, or go, between [`Self::start`] and the return of [`Self::wait`].
#[repr(C)]
pub(super) struct Blocker {
    header: Header,
    /// Written before the outstanding children are added to `awaited`, and taken by the last of them.
    unparker: UnsafeCell<MaybeUninit<Unparker>>,
    tree: Tree,
}

impl Blocker {
    /// `outer` is the tree of the job that blocks, if any.
    #[inline(always)]
    pub(super) fn new(runtime: &Shared, outer: TreeRef) -> Self {
        Self {
            header: Header::new(&VTABLE, BLOCKER | CLOSURE | VISIBLE),
            unparker: UnsafeCell::new(MaybeUninit::uninit()),
            tree: Tree::shield(outer, runtime),
        }
    }

    /// For the job that is running on `worker`, if any.
    pub(super) fn under(runtime: &Shared, worker: Option<&Worker>) -> Self {
        let outer = worker.and_then(|worker| worker.job.get()).map(Job::tree);
        Self::new(runtime, outer.unwrap_or(TreeRef::NONE))
    }

    #[inline(always)]
    pub(super) fn job(&self) -> Job {
        // SAFETY: the header comes first, and all that changes in a blocker is in cells.
        unsafe { Job::from_ptr(std::ptr::from_ref(self).cast_mut().cast()) }
    }

    #[inline(always)]
    pub(super) fn start(&self) -> Job {
        // SAFETY: a shield's link is its outer tree.
        self.job().set_tree(unsafe { self.tree.link.outer }.priority_for(&raw const self.tree));
        self.job()
    }

    /// The closure that this stands for has ended. Returns how many children that leaves outstanding.
    pub(super) fn close(&self, worker: Option<&Worker>) -> i32 {
        let job = self.job();
        let Some(extra) = job.extra() else { return 0 };
        job.set_parent(Some(job));
        extra.stage.set(Stage::Ended);
        if Pending::close(&raw const extra.pending) {
            // Only a closure that ran on a worker can have continuations.
            let Some(worker) = worker else { return 0 };
            let running = worker.job.take();
            worker.finish(job).into_iter().for_each(|next| worker.dispatch(Entry::single(next)));
            worker.job.set(running);
        }
        1
    }

    /// Waits for the `outstanding` children. With `anything`, the worker runs other work meanwhile.
    pub(super) fn wait(&self, worker: Option<&Worker>, outstanding: i32, anything: bool) {
        let job = self.job();
        if fork::try_join(job, outstanding) {
            return;
        }
        // Until this thread is about to sleep, it watches the count, and the last child owes it nothing.
        let registered = Cell::new(false);
        let done = || if registered.get() { job.is(DONE) } else { self.header.awaited.load(Acquire) == -outstanding };
        let register = |unparker| {
            // SAFETY: no child reads it before the addition below.
            let unparker = unsafe { (*self.unparker.get()).write(unparker) as *mut Unparker };
            registered.set(true);
            if self.header.awaited.fetch_add(outstanding, AcqRel) == -outstanding {
                // SAFETY: no child is left to take it.
                unsafe { unparker.drop_in_place() };
                job.mark(DONE);
            }
        };
        match worker {
            Some(worker) if anything => {
                register(worker.unparker.clone());
                worker.work_until(&done);
            }
            Some(worker) => worker.work_for(job.tree(), &done, || register(worker.unparker.clone())),
            None => blocked::wait_outside(done, |unparker| {
                register(unparker);
                done
            }),
        }
    }

    /// After [`Self::wait`], frees what was attached, and returns the closure's or its children's panic.
    pub(super) fn take_panic(&self) -> Option<Box<Panic>> {
        take_panic_and_extra(self.job())
    }
}

/// For a finished job that lives on a stack.
pub(super) fn take_panic_and_extra(job: Job) -> Option<Box<Panic>> {
    let panic = job.take_panic();
    // SAFETY: the job has finished, so nothing else uses its `Extra`.
    job.header().extra.take().into_iter().for_each(|extra| unsafe { memory::drop_boxed(extra) });
    panic
}

/// Called by the last child. The blocker may be gone as soon as it is marked.
pub(super) fn signal(blocker: Job) {
    // SAFETY: it is a `Blocker`, whose thread wrote the unparker before it let the count reach zero.
    let unparker = unsafe { (*(*blocker.as_ptr().cast::<Blocker>()).unparker.get()).assume_init_read() };
    blocker.mark(DONE);
    unparker.unpark();
}

/// What a thread that enters the runtime for a blocking call runs meanwhile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Meanwhile {
    OnlyTheChildren,
    /// Inside a job, this too means only the children.
    Anything,
}

impl Shared {
    /// Runs `children`, and blocks until they have finished.
    #[track_caller]
    pub(crate) fn block_on<M, C: LocalChildren<M>>(&self, children: C, meanwhile: Meanwhile) -> C::Output {
        let visit = Visit::for_blocking_call(self);
        let allocator = self.choose_allocator();
        // SAFETY: the jobs finish or are dropped before this returns, and local ones stay on this thread.
        let parts = children.into_parts(unsafe { Erase::new() });
        drop(allocator);
        self.run_blocking(&visit, &parts, meanwhile == Meanwhile::Anything && visit.is_outermost());
        // SAFETY: all have finished, and local ones ran here.
        match unsafe { fork::outputs(parts, &self.config.on_panic) } {
            Ok(output) => output,
            Err(panic) => panic.expect("the children of a blocking call are never cancelled").resume(),
        }
    }

    /// Panics only before it has started any job.
    #[track_caller]
    fn run_blocking(&self, visit: &Visit<'_>, jobs: &dyn Jobs, anything: bool) {
        let worker = visit.worker();
        // Before the blocker is the running job: the panic hook may schedule, and nobody would wait for that.
        let count = fork::check(jobs, self, worker.map(|worker| worker.index));
        let blocker = Blocker::under(self, worker);
        let parent = blocker.start();
        let guard = AbortOnUnwind;
        let Some(worker) = worker else {
            jobs.each(&mut |job| {
                job.adopt(Some(parent), job.tree_under(parent.tree()));
                self.enqueue(None, job, Queue::Ready);
            });
            blocker.wait(None, count, false);
            return guard.disarm();
        };
        if anything {
            let mut background = false;
            jobs.each(&mut |job| background |= job.tree_under(parent.tree()).priority() == Priority::Background);
            worker.turns.appetite.set(if background { Appetite::Background } else { Appetite::Usual });
        }
        let nested = worker.nest(!anything);
        worker.job.set(Some(parent));
        let outstanding = worker.fork_checked(parent, jobs, count);
        drop(nested);
        blocker.wait(Some(worker), outstanding, anything);
        guard.disarm();
    }
}
