//! Scopes: any number of jobs that borrow from outside the call that waits for them.
//!
//! rayon's scope has one lifetime, which the caller chooses and which outlives the call. vgjs's has another, for the
//! call itself, so that its children can refer to the scope. The `unsafe` here stretches the second to
//! the first.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::{fmt, mem, ptr};

use crossbeam_queue::SegQueue;
use vgjs::{Handle, blocking};

use crate::broadcast::{self, BroadcastContext};
use crate::current::{current_num_threads, current_thread_index, in_global_pool};

/// Starts jobs that may borrow for `'scope`. Each thread runs its own newest first.
pub struct Scope<'scope> {
    inner: Inner<'scope>,
}

/// Starts jobs that may borrow for `'scope`, oldest first.
pub struct ScopeFifo<'scope> {
    inner: Inner<'scope>,
    /// Each body here has a job in `inner`, which runs whichever body is the oldest by then.
    bodies: SegQueue<FifoBody<'scope>>,
}

type FifoBody<'scope> = Box<dyn FnOnce(&ScopeFifo<'scope>) + Send + 'scope>;

struct Inner<'scope> {
    /// Good until [`open`] returns, and not for all of `'scope`.
    jobs: &'scope blocking::Scope<'scope, 'scope>,
    num_threads: usize,
}

/// The two kinds of scope. Only [`open`] makes one, and it never gives one away.
trait Kind<'scope>: Sized + Sync + 'scope {
    fn new(inner: Inner<'scope>) -> Self;

    fn inner(&self) -> &Inner<'scope>;

    /// This scope, for one of its own jobs to keep. The job must not pass the lifetime on.
    #[inline]
    unsafe fn for_job(&self) -> &'scope Self {
        // SAFETY: `open` keeps the scope in place until all of its jobs have ended.
        unsafe { &*ptr::from_ref(self) }
    }

    #[inline]
    #[track_caller]
    fn start(&self, body: impl FnOnce(&Self) + Send + 'scope) {
        // SAFETY: the job is this scope's, and `body` takes a reference of any lifetime, so it cannot keep it.
        let this = unsafe { self.for_job() };
        self.inner().jobs.spawn(move || body(this));
    }

    #[track_caller]
    fn start_everywhere(&self, body: impl Fn(&Self, BroadcastContext<'_>) + Send + Sync + 'scope) {
        // SAFETY: as in `start`.
        let (this, body) = (unsafe { self.for_job() }, Arc::new(body));
        for job in broadcast::jobs(self.inner().num_threads, move |context| body(this, context)) {
            self.inner().jobs.spawn(job);
        }
    }
}

impl<'scope> Kind<'scope> for Scope<'scope> {
    #[inline]
    fn new(inner: Inner<'scope>) -> Self {
        Self { inner }
    }

    #[inline]
    fn inner(&self) -> &Inner<'scope> {
        &self.inner
    }
}

impl<'scope> Kind<'scope> for ScopeFifo<'scope> {
    fn new(inner: Inner<'scope>) -> Self {
        Self { inner, bodies: SegQueue::new() }
    }

    fn inner(&self) -> &Inner<'scope> {
        &self.inner
    }
}

/// Calls `op` on this thread, with a scope on `runtime` or else on the caller's pool, and waits for the scope's jobs.
#[inline]
#[track_caller]
fn open<'scope, S: Kind<'scope>, R>(runtime: Option<&Handle>, op: impl FnOnce(&S) -> R) -> R {
    let num_threads = match runtime {
        Some(runtime) => runtime.num_threads(),
        None => current_num_threads(),
    };
    // Out here, since the jobs use it after `op` has returned.
    let mut scope = None;
    let body = |jobs: &blocking::Scope<'_, '_>| {
        // SAFETY: only the lifetimes change. What a job borrows for `'scope` outlives this call, which waits for the
        // job. `op` and the jobs, which alone can reach `jobs`, have ended before it goes away.
        let jobs = unsafe { mem::transmute::<&blocking::Scope<'_, '_>, &'scope blocking::Scope<'scope, 'scope>>(jobs) };
        op(scope.insert(S::new(Inner { jobs, num_threads })))
    };
    match runtime {
        Some(runtime) => runtime.scope(|jobs| body(jobs)),
        None => blocking::scope(|jobs| body(jobs)),
    }
}

/// Like [`open`], with `op` on a thread of the caller's pool, or of the global one.
#[inline]
#[track_caller]
fn open_in_pool<'scope, S: Kind<'scope>, R: Send>(op: impl FnOnce(&S) -> R + Send) -> R {
    if current_thread_index().is_some() { open(None, op) } else { in_global_pool(|| open(None, op)) }
}

/// Calls `op` on a thread of the caller's pool, or of the global one, and waits for all that was spawned on its scope.
///
/// ```
/// let mut rows = [[0; 4]; 3];
/// rayon_core::scope(|scope| {
///     for row in &mut rows {
///         scope.spawn(|_| row.fill(7));
///     }
/// });
/// assert_eq!(rows, [[7; 4]; 3]);
/// ```
///
/// A job cannot borrow from `op`, which may return before the job runs:
///
/// ```compile_fail,E0373
/// rayon_core::scope(|scope| {
///     let short = 1;
///     scope.spawn(|_| assert_eq!(short, 1));
/// });
/// ```
///
/// # Panics
/// With the panic of `op` or of a job, once all have ended. A panic stops no other job.
#[track_caller]
pub fn scope<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&Scope<'scope>) -> R + Send,
    R: Send,
{
    open_in_pool(op)
}

/// Like [`scope()`], with jobs that start oldest first.
///
/// ```
/// let order = std::sync::Mutex::new(Vec::new());
/// let pool = rayon_core::ThreadPoolBuilder::new().num_threads(1).build()?;
/// pool.install(|| {
///     rayon_core::scope_fifo(|scope| {
///         scope.spawn_fifo(|_| order.lock().unwrap().push("first"));
///         scope.spawn_fifo(|_| order.lock().unwrap().push("second"));
///     })
/// });
/// assert_eq!(*order.lock().unwrap(), ["first", "second"]);
/// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
/// ```
#[track_caller]
pub fn scope_fifo<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
    R: Send,
{
    open_in_pool(op)
}

/// Like [`scope()`], but `op` runs on the calling thread, so it need not be `Send`.
///
/// ```
/// let (local, mut sum) = (std::rc::Rc::new(20), 0);
/// rayon_core::in_place_scope(|scope| {
///     let (number, sum) = (*local, &mut sum);
///     scope.spawn(move |_| *sum = number + 1);
/// });
/// assert_eq!(sum, 21);
/// ```
#[track_caller]
pub fn in_place_scope<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&Scope<'scope>) -> R,
{
    open(None, op)
}

/// Like [`scope_fifo`], but `op` runs on the calling thread, so it need not be `Send`.
#[track_caller]
pub fn in_place_scope_fifo<'scope, OP, R>(op: OP) -> R
where
    OP: FnOnce(&ScopeFifo<'scope>) -> R,
{
    open(None, op)
}

impl<'scope> Scope<'scope> {
    #[track_caller]
    pub(crate) fn open_on<R>(runtime: &Handle, op: impl FnOnce(&Self) -> R) -> R {
        open(Some(runtime), op)
    }

    /// Queues `body`, which is given this scope so that it can spawn more.
    #[inline]
    #[track_caller]
    pub fn spawn<BODY>(&self, body: BODY)
    where
        BODY: FnOnce(&Scope<'scope>) + Send + 'scope,
    {
        self.start(body);
    }

    /// Queues a call of `body` for each thread of the scope's pool.
    #[track_caller]
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&Scope<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        self.start_everywhere(body);
    }
}

impl<'scope> ScopeFifo<'scope> {
    #[track_caller]
    pub(crate) fn open_on<R>(runtime: &Handle, op: impl FnOnce(&Self) -> R) -> R {
        open(Some(runtime), op)
    }

    /// Queues `body` behind this scope's other jobs. It is given the scope so that it can spawn more.
    #[track_caller]
    pub fn spawn_fifo<BODY>(&self, body: BODY)
    where
        BODY: FnOnce(&ScopeFifo<'scope>) + Send + 'scope,
    {
        self.bodies.push(Box::new(body));
        self.start(|this| this.bodies.pop().expect("a body is queued before each job")(this));
    }

    /// Queues a call of `body` for each thread of the scope's pool.
    #[track_caller]
    pub fn spawn_broadcast<BODY>(&self, body: BODY)
    where
        BODY: Fn(&ScopeFifo<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        self.start_everywhere(body);
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("num_threads", &self.inner.num_threads).finish_non_exhaustive()
    }
}

impl fmt::Debug for ScopeFifo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopeFifo").field("num_threads", &self.inner.num_threads).finish_non_exhaustive()
    }
}
