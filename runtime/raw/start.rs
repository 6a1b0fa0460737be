//! Starting work that the caller does not wait for: scheduling, continuations and spawning.

use super::child::{Child, Erase, Parts, drop_unstarted};
use super::entry::Entry;
use super::grammar::{Children, LocalChildren, Sendable};
use super::job::{CONTINUATION, DONE, EMPTY, Job, JobRef, ROOT, SCHEDULED};
use super::root::RawHandle;
use super::route::{Place, check_all};
use super::shared::Shared;
use super::tree::{self, TreeRef};
use super::worker::Worker;
use super::{Options, child};
use crate::pool::{Priority, Queue};

/// Who has started a root.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Starter {
    Spawn,
    /// Code that polls a coroutine, and so may owe its value to a blocking call.
    Poll,
}

impl Shared {
    /// The calling worker and its running job, if they are this runtime's.
    #[inline(always)]
    fn caller<'a>(&self) -> (Option<&'a Worker>, Option<Job>) {
        let worker = Worker::of(self);
        (worker, worker.and_then(|worker| worker.job.get()))
    }

    /// Queues a checked job that has been counted in `parent`.
    #[inline(always)]
    pub(super) fn start_scheduled(&self, worker: Option<&Worker>, job: Job, parent: Option<Job>, tree: TreeRef) {
        job.prepare(|state| state | SCHEDULED);
        job.adopt(parent, job.tree_under(tree));
        job.note_cause();
        if let Some(worker) = worker.filter(|_| job.is(ROOT)) {
            // This makes the job known to other threads, so all else comes first.
            tree::list_nested(worker, job);
        }
        match worker {
            Some(worker) if worker.place(job) == Place::Deque => worker.push(Entry::flat(job)),
            _ => self.enqueue(worker, job, Queue::Ready),
        }
    }

    /// Makes `children` children of the running job, or of the runtime.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn schedule<M, C: Children<M, Output: 'static> + 'static>(&self, children: C) {
        let allocator = self.choose_allocator();
        // SAFETY: the children are `Send` and `'static`.
        let parts = children.into_parts(unsafe { Erase::new() });
        drop(allocator);
        check_all(&parts, self, None);
        let (worker, running) = self.caller();
        parts.into_jobs(&mut |job| match running {
            Some(parent) => {
                parent.ensure_extra().pending.add_as_holder();
                self.start_scheduled(worker, job, running, parent.tree().loose());
            }
            None => self.schedule_outside(worker, job),
        });
    }

    fn schedule_outside(&self, worker: Option<&Worker>, job: Job) {
        if self.admit_scheduled() {
            self.start_scheduled(worker, job, None, TreeRef::new(&raw const self.top, Priority::Normal).loose());
        } else {
            // SAFETY: the job is this call's, and has not started.
            self.config.on_panic.guard(|| unsafe { drop_unstarted(job) });
        }
    }

    #[inline(always)]
    #[track_caller]
    fn one_job<M, C: Children<M, Output: 'static> + 'static>(&self, children: C) -> Child<C::Output> {
        let allocator = self.choose_allocator();
        // SAFETY: the children are `Send` and `'static`.
        let child = children.into_job(unsafe { Erase::new() });
        drop(allocator);
        child.job().check(self, None);
        child
    }

    #[track_caller]
    pub(crate) fn schedule_with_handle<M, C>(&self, children: C) -> RawHandle<C::Output>
    where
        C: Children<M, Output: 'static> + 'static,
    {
        let child = self.one_job(children);
        let (worker, running) = self.caller();
        let (handle, job) = RawHandle::attach(child, self);
        match running {
            Some(parent) => parent.ensure_extra().pending.add_as_holder(),
            None if self.admit_scheduled() => {}
            None => {
                refuse(job);
                return handle;
            }
        }
        self.start_scheduled(worker, job, running, inherited(job, running, Starter::Spawn));
        handle
    }

    #[inline]
    #[track_caller]
    pub(crate) fn spawn<M, C: Children<M, Output: 'static> + 'static>(&self, children: C) -> RawHandle<C::Output> {
        self.start_root(self.one_job(children), Starter::Spawn)
    }

    /// Spawns `children` on the calling worker.
    #[track_caller]
    pub(crate) fn spawn_local<M, C>(&self, children: C) -> RawHandle<C::Output>
    where
        C: LocalChildren<M, Output: 'static> + 'static,
    {
        let here = self.index_of_caller().expect(
            "`spawn_local` runs its children on the calling thread, which is not a worker: \
             use `#[vgjs::main]` or `Builder::use_current_thread`, call it inside a job, or use `spawn`",
        );
        let allocator = self.choose_allocator();
        // SAFETY: the children are `'static`, and the job that stands for them is marked as local.
        let child = children.into_job(unsafe { Erase::new() }).local();
        drop(allocator);
        child::inherit(&child, Options { thread: Some(here), ..Options::default() });
        child.job().check(self, Some(here));
        self.start_root(child, Starter::Spawn)
    }

    /// Starts a coroutine that foreign code has polled.
    #[track_caller]
    pub(crate) fn start_polled<T>(&self, coroutine: Sendable<'static, T>) -> RawHandle<T> {
        // SAFETY: it is `Send` and `'static`.
        let child = coroutine.into_child(unsafe { Erase::new() });
        child.job().check(self, None);
        self.start_root(child, Starter::Poll)
    }

    #[inline]
    fn start_root<T>(&self, child: Child<T>, starter: Starter) -> RawHandle<T> {
        let (handle, job) = RawHandle::attach(child, self);
        if !self.launch(job, starter) {
            refuse(job);
        }
        handle
    }

    /// Queues a checked root without a parent, unless the runtime has closed.
    pub(super) fn launch(&self, job: Job, starter: Starter) -> bool {
        let (worker, running) = self.caller();
        job.set_tree(job.tree_under(inherited(job, running, starter)));
        let admitted = self.admit_root(running.and(worker), job.tree().is_loose());
        if admitted {
            job.note_cause();
            self.enqueue(worker, job, Queue::Ready);
        }
        admitted
    }
}

/// What a root inherits from the job that is `running`, or from none.
#[inline]
fn inherited(root: Job, running: Option<Job>, starter: Starter) -> TreeRef {
    let outer = running.map_or(TreeRef::NONE.loose(), Job::tree);
    let tree = outer.all_for(root.tree().as_ptr());
    if starter == Starter::Poll { tree } else { tree.loose() }
}

/// Finishes, as cancelled, a root that the caller holds and the runtime does not know of.
#[cold]
pub(super) fn refuse(job: Job) {
    // SAFETY: the runtime's count is given up here.
    let _counted = unsafe { JobRef::from_counted(job) };
    job.mark(EMPTY | DONE);
    // SAFETY: the job has a body and no children, and has not left this thread unless it is `Send`.
    unsafe { (job.header().vtable.drop_body)(job) };
}

/// Makes `children` start when the running job has finished.
#[track_caller]
pub(crate) fn continuation<M, C: Children<M, Output: 'static> + 'static>(children: C) {
    let (worker, running) = Worker::in_job().expect(
        "a continuation starts when the running job has finished, and no job is running: \
         call `continuation` inside a job, or use `schedule`",
    );
    let job = worker.runtime().one_job(children).into_job();
    job.prepare(|state| state | SCHEDULED | CONTINUATION);
    job.set_tree(job.tree_under(running.tree().loose()));
    let lender = running.is(CONTINUATION).then(|| running.parent()?.extra()).flatten();
    let holder = lender.filter(|parent| parent.lends_chain.get()).unwrap_or_else(|| running.ensure_extra());
    holder.continuations.push_back(job);
}
