//! Jobs that have a handle: the state that the two share, and the handle itself.
//!
//! The runtime and the handle each have a [`JobRef`]. Of the job's `DONE` and the handle's
//! `DETACHED`, whichever is set second disposes of the result.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::task::{Poll, Waker};

use super::blocked;
use super::child::Child;
use super::entry::Entry;
use super::hosted::Hosting;
use super::job::{AWAITED, CLOSURE, DETACHED, DONE, EMPTY, Header, Job, JobRef, REF, RELEASED, ROOT, payload};
use super::kin::{self, Proxy};
use super::panic::Payload;
use super::shared::Shared;
use super::tree::{self, List, Tree, TreeRef};
use super::worker::Worker;
use super::{memory, waker};
use crate::pool::Priority;
use crate::sys::sync::Lock;

#[derive(Default)]
pub(super) struct RootState {
    waker: Option<Waker>,
    /// The job that polled the handle last, if `waker` does not show it.
    awaiter: Option<JobRef>,
    /// The listed jobs in the tree, other than the root's own.
    pub(super) members: Option<Box<List>>,
}

/// The tree of a job that has a handle. It is freed with that job's header.
#[repr(C)]
pub(super) struct Root {
    tree: Tree,
    /// No queue is locked, and no code of the user's is called, while this is held.
    pub(super) state: Lock<RootState>,
}

impl Root {
    /// # Safety
    /// `tree` belongs to a root whose job is being freed.
    pub(super) unsafe fn free(tree: TreeRef) {
        // SAFETY: `RawHandle::attach` boxed it.
        unsafe { memory::drop_boxed(NonNull::new_unchecked(tree.as_ptr().cast::<Self>().cast_mut())) }
    }

    pub(super) fn job(&self) -> Job {
        // SAFETY: a root's link is its job.
        unsafe { self.tree.link.job }
    }

    /// The job that is waiting on the handle.
    pub(super) fn awaiter(&self) -> Option<JobRef> {
        let state = self.state.lock();
        state.awaiter.as_ref().map(JobRef::job).or_else(|| waker::job_of(state.waker.as_ref()?)).map(JobRef::new)
    }

    pub(super) fn replace_awaiter(&self, awaiter: Option<JobRef>) -> Option<JobRef> {
        std::mem::replace(&mut self.state.lock().awaiter, awaiter)
    }

    /// Forgets who waits, and returns the waker.
    pub(super) fn take_waker(&self) -> Option<Waker> {
        let mut state = self.state.lock();
        let (waker, _awaiter) = (state.waker.take(), state.awaiter.take());
        drop(state);
        waker
    }
}

/// Why a job has no output.
pub(crate) enum Failure {
    Cancelled,
    Panicked(Payload),
}

/// A started job's result, to be taken once. Dropping it detaches the job.
pub(crate) struct RawHandle<T> {
    /// A counted job, with the two flags below in its low bits: a coroutine, which may hold one of
    /// these, then fits two registers.
    tagged: NonNull<Header>,
    output: PhantomData<T>,
}

/// The result has been taken.
const TAKEN: usize = 1;
/// A waker may still be stored.
const WAITING: usize = 2;

// SAFETY: the output moves to the thread that has the handle; all else that it touches is atomic or locked.
unsafe impl<T: Send> Send for RawHandle<T> {}
// SAFETY: `&self` gives no access to the output.
unsafe impl<T: Send> Sync for RawHandle<T> {}
impl<T> Unpin for RawHandle<T> {}

impl<T> RawHandle<T> {
    /// Makes `child` a root. The caller must start the returned job exactly once.
    #[inline]
    pub(super) fn attach(child: Child<T>, runtime: &Shared) -> (Self, Job) {
        let job = child.into_job();
        let root = memory::boxed(|| Root { tree: Tree::root(job, runtime), state: Lock::default() });
        job.adopt(None, TreeRef::new(root.as_ptr().cast(), Priority::Normal));
        job.prepare(|state| (state | ROOT | RELEASED) + 2 * REF);
        (Self { tagged: NonNull::new(job.as_ptr()).expect("a job has an address"), output: PhantomData }, job)
    }

    #[inline]
    pub(super) fn job(&self) -> Job {
        // SAFETY: the handle has a count on the job.
        unsafe { Job::from_ptr(self.tagged.as_ptr().map_addr(|address| address & !(TAKEN | WAITING))) }
    }

    fn has(&self, flag: usize) -> bool {
        self.tagged.addr().get() & flag != 0
    }

    fn set(&mut self, flag: usize) {
        self.tagged = self.tagged.map_addr(|address| address | flag);
    }

    #[inline]
    fn root(&self) -> &Root {
        self.job().tree().root().expect("a handle's job is a root")
    }

    #[inline]
    pub(crate) fn is_finished(&self) -> bool {
        self.job().is(DONE)
    }

    pub(crate) fn is_taken(&self) -> bool {
        self.has(TAKEN)
    }

    pub(crate) fn cancel(&self) {
        if !self.is_finished() {
            tree::wake_all(self.job(), true);
        } else {
            self.job().tree().set_cancelled();
        }
    }

    /// Whether the job has been told to cancel, even if it had finished by then.
    pub(crate) fn was_cancelled(&self) -> bool {
        self.job().tree().cancel_bits() != 0
    }

    /// The result, if the job has finished and it has not been taken.
    #[inline]
    pub(crate) fn try_take(&mut self) -> Option<Result<T, Failure>> {
        let job = self.job();
        let state = job.state();
        if state & DONE == 0 || self.has(TAKEN) {
            return None;
        }
        self.set(TAKEN);
        if state & EMPTY != 0 {
            return Some(Err(job.take_panic().map_or(Failure::Cancelled, |it| Failure::Panicked(it.into_payload()))));
        }
        // SAFETY: the job is done, so its output is the handle's, and the flag keeps it from a second read.
        Some(Ok(unsafe { payload::<T>(job).read() }))
    }

    /// The result must not have been taken.
    #[inline]
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<Result<T, Failure>> {
        if !self.is_finished() {
            let worker = Worker::current();
            // A poll with a waker that does nothing is a peek, not a wait.
            let running =
                worker.and_then(|worker| worker.job.get()).filter(|job| !job.is(CLOSURE) && !waker.data().is_null());
            self.register(waker.clone(), running.filter(|&job| waker::job_of(waker) != Some(job)).map(JobRef::new));
            if let Some(worker) = worker {
                worker.runtime().notify_blocked();
            }
        }
        self.try_take().map_or(Poll::Pending, Poll::Ready)
    }

    /// Runs the job here if it is still at an end of this worker's backlog. Only for a body that has
    /// nothing to do but await this handle: any other poll must not take as long as the job does.
    #[inline]
    pub(crate) fn help(&self) {
        let (job, Some((worker, running))) = (self.job(), Worker::in_job()) else { return };
        let priority = worker.deque.priority.get();
        // A job that a handle can cancel must be free to go while this one runs on.
        if self.is_finished() || running.tree().root().is_some() || running.tree().lane() != worker.lane.get() {
            return;
        }
        if worker.may_run_in_place() && worker.open.take_back(priority, Entry::single(job)) {
            let hosting = Hosting::new(job, running, 0);
            // SAFETY: the hosting was just made, and outlives the call.
            worker.wrap_up(unsafe { Hosting::during(&raw const hosting, || worker.run(job)) });
            worker.job.set(Some(running));
        }
        worker.watch_forks_of(running);
    }

    /// The caller then looks again: if `DONE` was set before `AWAITED`, nobody wakes it.
    fn register(&mut self, waker: Waker, awaiter: Option<JobRef>) {
        let mut state = self.root().state.lock();
        let _replaced = (state.waker.replace(waker), std::mem::replace(&mut state.awaiter, awaiter));
        drop(state);
        if !self.has(WAITING) {
            self.set(WAITING);
            self.job().mark(AWAITED);
        }
        if self.is_finished() {
            // Otherwise it would be dropped wherever the job is freed, perhaps under a lock.
            drop(self.root().take_waker());
        }
    }

    /// Blocks until the job has finished. A worker runs the job's tree meanwhile.
    pub(crate) fn block(&mut self) {
        if self.is_finished() {
            return;
        }
        if self.has(WAITING) {
            // The waker of an earlier poll. Its destructor may panic, which it must not do inside the worker's loop.
            drop(self.root().take_waker());
        }
        // Other blocked workers are told at once, since this one may get stuck inside the job.
        let proxy = Worker::in_job().map(|(worker, running)| {
            let proxy = Proxy::new(running);
            drop(self.root().replace_awaiter(Some(proxy.counted())));
            worker.runtime().notify_blocked();
            proxy
        });
        let job = self.job();
        blocked::until_done(job, job.tree(), |unparker| {
            self.register(Waker::from(unparker), proxy.as_ref().map(Proxy::counted));
        });
    }
}

impl<T> Drop for RawHandle<T> {
    #[inline]
    fn drop(&mut self) {
        let job = self.job();
        // SAFETY: the handle's count is given up here.
        let _counted = unsafe { JobRef::from_counted(job) };
        if self.has(TAKEN) {
            job.take_sink();
            return;
        }
        // Dropped after the result has been disposed of, since its destructor may panic.
        let _waker = self.has(WAITING).then(|| self.root().take_waker());
        if self.has(WAITING) && !self.is_finished() {
            kin::awaiter_left(job.tree());
        }
        if job.mark(DETACHED) & DONE != 0 {
            drop(job.take_panic());
            let sink = job.take_sink();
            // SAFETY: the job was done first, so its output is the handle's.
            if let Some(panic) = unsafe { job.drop_output() } {
                sink.report(panic);
            }
        }
    }
}
