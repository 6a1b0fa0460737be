//! A runtime ([`Registry`]), a thread's state while it is one of its workers ([`Context`]), and how to find each.

use std::cell::{Cell, RefCell};
use std::ptr::{self, NonNull};
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

use super::live::{Lifecycle, RootCounts, ShutdownState};
use crate::config::Config;
use crate::pool::{Filter, ForeignWaits, Hooks, OwnedSlot, Pool, Reservation, Reserving, Worker};
use crate::raw::job::{CancelScope, IdleJobs, JobRef, JobView, RawJob, Runnable, ScopeRef, Vtable};
use crate::sys::alloc;
use crate::sys::origin::Origin;
use crate::sys::slow_path;
use crate::sys::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use crate::sys::sync::atomic::{AtomicU64, fence};
use crate::sys::sync::{Lock, hint, per_thread};
use crate::sys::thread;
use crate::threads::Threads;

/// A runtime: its settings, its pool, and what it needs in order to end.
pub struct Registry {
    pub(super) id: u64,
    /// Checked wherever a call enters the runtime from outside its jobs, or blocks.
    pub(crate) origin: Origin,
    pub(in crate::raw) config: Config,
    pub(super) this: Weak<Self>,
    pub(in crate::raw) pool: Pool<Executor>,
    pub(in crate::raw) shutdown: ShutdownState,
    pub(super) threads: Threads,
    pub(in crate::raw) foreign_waits: ForeignWaits,
    /// The scope of jobs that are scheduled outside any job.
    pub(super) top: CancelScope,
}

// SAFETY: its pointers lead back to itself, and `top` is immutable but for its atomics.
unsafe impl Send for Registry {}
// SAFETY: as above.
unsafe impl Sync for Registry {}

/// The pool's way back to its runtime.
pub struct Executor(pub(super) *const Registry);

impl Hooks for Executor {
    type Task = Runnable;
    type Local = Local;
    type Remote = Remote;

    #[inline]
    fn notify_main_thread(&self) {
        // SAFETY: this is a field of that registry.
        unsafe { &*self.0 }.notify_main_thread();
    }
}

/// The part of a [`Context`] that only its thread uses.
#[derive(Default)]
#[repr(C)]
pub struct Local {
    /// The job whose body is running.
    pub running: Cell<Option<RawJob>>,
    /// Left by a body that suspends until this many awaited children have finished.
    pub joining: Cell<Option<i32>>,
    /// The running fork's first outstanding child was not popped again, and so may have been stolen.
    pub was_stolen: Cell<bool>,
    pub(super) registry: Cell<Option<NonNull<Registry>>>,
    /// Finished scheduled children of one parent (`None` is the runtime) that have not been subtracted from it yet.
    pub(super) deferred: Cell<(Option<RawJob>, u64)>,
    /// What the innermost loop on this thread's stack is limited to. It lives in that loop's caller.
    pub(super) filter: Cell<Option<NonNull<dyn Filter<Runnable>>>>,
    pub(in crate::raw) reservation: Reservation,
}

// SAFETY: the pointers into a thread's stack are cleared before it gives the slot up.
unsafe impl Send for Local {}

/// What a worker's thread is in the middle of. It is kept while tracing, for a dump.
#[derive(Clone, Copy)]
pub enum Open {
    /// The job is being polled. It does not finish before it has been taken off the list.
    Job(RawJob),
    /// A blocking call waits for the latch or the root at this address.
    Blocked(usize),
}

/// The part that any thread may use.
#[derive(Default)]
#[repr(C)]
pub struct Remote {
    /// Nonzero once the runtime has been terminated. Relaxed: it only selects the slow path, which reads the lifecycle.
    pub(super) is_terminated: hint::AtomicUsize,
    pub(super) roots: RootCounts,
    /// For a dump: the vtable of the job that the innermost loop is running, or null. Relaxed: a vtable never changes.
    pub(super) outermost: std::sync::atomic::AtomicPtr<Vtable>,
    pub(super) open: Lock<Vec<Open>>,
    /// The jobs that `terminate` must wake, and that a dump must find.
    pub(super) idle_jobs: CachePadded<Lock<IdleJobs>>,
}

per_thread! {
    static CURRENT: Cell<*const Context> = Cell::new(ptr::null());
}

per_thread! {
    /// The runtime that started this thread, and those that it built with `use_current_thread`, the latest last.
    static RUNTIMES: RefCell<Vec<Weak<Registry>>> = RefCell::new(Vec::new());
}

/// A worker, as the thread that has claimed its slot sees it.
#[repr(transparent)]
pub struct Context(pub OwnedSlot<Executor>);

impl Context {
    /// The worker that the calling thread is.
    ///
    /// # Safety
    /// The result is not used after the caller has returned.
    #[inline(always)]
    pub unsafe fn current<'a>() -> Option<&'a Self> {
        // SAFETY: the slot was claimed further up this stack. `try_with`, because `with` is not inlined across crates.
        unsafe { CURRENT.try_with(Cell::get).ok()?.as_ref() }
    }

    /// The calling thread's worker, and the job that it is running.
    ///
    /// # Safety
    /// The same.
    #[inline(always)]
    pub unsafe fn in_job<'a>() -> Option<(&'a Self, JobView<'a>)> {
        // SAFETY: the caller's promise.
        let context = unsafe { Self::current() }?;
        Some((context, context.running()?))
    }

    #[inline(always)]
    pub fn with<R>(call: impl FnOnce(&Self) -> R) -> Option<R> {
        // SAFETY: it is lent only for the call.
        unsafe { Self::current() }.map(call)
    }

    #[inline(always)]
    pub fn with_job<R>(call: impl FnOnce(&Self, JobView<'_>) -> R) -> Option<R> {
        // SAFETY: they are lent only for the call.
        unsafe { Self::in_job() }.map(|(context, job)| call(context, job))
    }

    /// # Safety
    /// This thread keeps its claim of `context` until it has put the result back.
    pub(super) unsafe fn replace_current(context: *const Self) -> *const Self {
        CURRENT.with(|current| current.replace(context))
    }

    #[inline(always)]
    pub fn local(&self) -> &Local {
        &self.0.local().hooks
    }

    #[inline(always)]
    pub(super) fn remote(&self) -> &Remote {
        &self.0.remote().hooks
    }

    #[inline(always)]
    pub fn index(&self) -> usize {
        self.0.remote().index
    }

    #[inline(always)]
    pub fn registry(&self) -> &Registry {
        // SAFETY: it is set before a context is made, and the runtime owns the worker.
        unsafe { self.local().registry.get().unwrap_unchecked().as_ref() }
    }

    /// The scheduler's view of this worker. It is not to be kept while a job runs, which may change the filter.
    #[inline(always)]
    pub fn worker(&self) -> Worker<'_, Executor> {
        let applies = |_: &_| self.local().reservation.reserving.get() != Reserving::NotNow;
        // SAFETY: a filter outlives the loop that it is set for.
        let filter = self.local().filter.get().filter(applies).map(|filter| unsafe { filter.as_ref() });
        Worker { pool: &self.registry().pool, slot: &self.0, filter }
    }

    /// Whether the innermost loop runs only what a blocking call inside a job waits for.
    pub fn is_blocked(&self) -> bool {
        self.local().filter.get().is_some() && self.local().reservation.reserving.get() == Reserving::Never
    }

    /// The job whose body is running. It is further up this thread's stack.
    #[inline(always)]
    pub fn running(&self) -> Option<JobView<'_>> {
        // SAFETY: a job is replaced here before it can finish.
        self.local().running.get().map(|job| unsafe { job.view() })
    }

    /// Calls `call`, which does not unwind, with `job` as the running job.
    #[inline(always)]
    pub fn with_running<R>(&self, job: Option<JobView<'_>>, call: impl FnOnce() -> R) -> R {
        let outer = self.local().running.replace(job.map(JobView::raw));
        let result = call();
        self.local().running.set(outer);
        result
    }

    /// The test for the slow path: nonzero if a trace is being taken, or if a job in `scope` may have been cancelled or
    /// given another priority. A caller adds the trailers of its jobs, and so needs one branch.
    #[inline(always)]
    pub fn slow_bits(&self, scope: ScopeRef<'_>) -> usize {
        scope.slow_bits() | slow_path::flags() | self.remote().is_terminated.load(Relaxed)
    }

    #[inline(always)]
    pub fn count_jobs(&self, count: u64) {
        self.0.remote().count_jobs(count);
    }
}

impl Registry {
    /// That of an unfinished job. This is the one place where a job leads back to its runtime.
    #[inline(always)]
    pub(in crate::raw) fn of(scope: ScopeRef<'_>) -> &Self {
        // SAFETY: see the field.
        unsafe { &*scope.get().registry.cast() }
    }

    /// That of a root, unless it has finished.
    pub(in crate::raw) fn of_root(root: &JobRef) -> Option<Arc<Self>> {
        root.with_scope_locked(|scope| Self::of(scope).arc())
    }

    /// What a scope stores for [`Self::of`].
    #[inline(always)]
    pub(in crate::raw) fn as_ptr(&self) -> *const () {
        ptr::from_ref(self).cast()
    }

    pub(crate) fn arc(&self) -> Arc<Self> {
        self.this.upgrade().expect("a runtime that is in use is alive")
    }

    #[inline]
    pub(crate) fn num_threads(&self) -> usize {
        self.pool.num_workers()
    }

    pub(crate) fn worker_stats(&self) -> Vec<crate::pool::WorkerStats> {
        self.pool.stats()
    }

    pub(crate) fn is_terminated(&self) -> bool {
        self.shutdown.lifecycle() >= Lifecycle::Terminated
    }

    /// The calling thread's worker, if it is one of this runtime's.
    ///
    /// # Safety
    /// As for [`Context::current`].
    #[inline(always)]
    pub(in crate::raw) unsafe fn context<'a>(&self) -> Option<&'a Context> {
        // SAFETY: the caller's promise.
        unsafe { Context::current() }.filter(|context| ptr::eq(context.registry(), self))
    }

    /// The scope of jobs that are scheduled outside any job.
    pub(in crate::raw) fn top_scope(&self) -> ScopeRef<'_> {
        // SAFETY: it is a field, with nothing around it.
        unsafe { ScopeRef::new(&raw const self.top) }.cancelled_on_terminate()
    }

    /// Takes the jobs that this thread makes from the runtime's allocator, unless it has chosen one.
    #[inline(always)]
    pub(in crate::raw) fn choose_allocator(&self) -> Option<alloc::Choice> {
        self.config.allocator.map(|allocator| alloc::choose(alloc::chosen_allocator().or(Some(allocator))))
    }

    /// Whether any root without a parent is unfinished, of those that `terminate` cancels or of the others.
    pub(super) fn has_roots(&self, cancels_on_terminate: bool) -> bool {
        let sum = |pick: fn(&RootCounts) -> &[AtomicU64; 2]| -> u64 {
            let all = self.pool.slots().iter().map(|slot| &slot.remote().hooks.roots).chain([&self.shutdown.outside]);
            all.map(|counts| pick(counts)[usize::from(cancels_on_terminate)].load(Acquire)).sum()
        };
        sum(|counts| &counts.finished) != sum(|counts| &counts.started)
    }

    /// Calls `on_main_work` if worker 0 is outside the runtime and has work that no other can do.
    #[inline]
    pub(super) fn notify_main_thread(&self) {
        let (Some(on_main_work), Some(_)) = (&self.config.on_main_work, self.threads.main) else { return };
        // Pairs with itself: it follows both queueing work and giving up the slot.
        fence(SeqCst);
        if !self.pool.slots()[0].is_claimed() && self.pool.has_work_for_main_thread() {
            // The callback is no part of a job, and must keep off the stack of a worker that is half-way through changing it.
            let call = || _ = self.config.on_panic.guard(on_main_work);
            Context::with(|it| it.with_running(None, || it.worker().without_stack(call))).unwrap_or_else(call);
        }
    }

    /// One of this runtime's jobs or workers begins to wait for work of the runtime at `other`. True if that is another.
    #[inline]
    pub(in crate::raw) fn note_wait_on(&self, other: *const ()) -> bool {
        let is_foreign = other != self.as_ptr();
        if is_foreign {
            self.foreign_waits.note(&self.pool);
        }
        is_foreign
    }

    /// Lets the free functions find this runtime on the calling thread.
    pub(super) fn adopt_thread(&self) {
        // A thread that is ending has no later calls to remember it for.
        let _ = RUNTIMES.try_with(|runtimes| {
            let mut runtimes = runtimes.borrow_mut();
            runtimes.retain(|runtime| runtime.strong_count() != 0);
            runtimes.push(self.this.clone());
        });
    }

    /// The latest `wanted` runtime that has not ended, of those that the calling thread belongs to.
    pub(super) fn of_thread(wanted: impl Fn(&Self) -> bool) -> Option<Arc<Self>> {
        let has_left = |runtime: &Self| runtime.is_detached() && runtime.threads.main == Some(thread::id());
        let is_wanted = |it: &Arc<Self>| it.shutdown.lifecycle() != Lifecycle::Ended && !has_left(it) && wanted(it);
        RUNTIMES.try_with(|all| all.borrow().iter().rev().filter_map(Weak::upgrade).find(is_wanted)).ok()?
    }

    pub(super) fn is_main_thread(&self) -> bool {
        self.threads.main == Some(thread::id()) && !self.is_detached()
    }

    #[inline]
    pub(super) fn is_detached(&self) -> bool {
        self.shutdown.is_detached.load(Relaxed)
    }
}
