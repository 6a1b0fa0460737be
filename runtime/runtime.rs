//! A pool of workers, a handle to one, and the free functions that control the current one.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use futures_task::{FutureObj, Spawn, SpawnError};

use crate::global_ban::GlobalBan;
use crate::raw::{self, Owner, Registry, Scope, current, start};
use crate::start::boxing_large;
use crate::{BuildError, Builder, Children, Dump, GivesNothing, JoinHandle, LocalChildren, WorkerStats};

/// A pool of workers. It has all the methods of a [`Handle`].
///
/// Dropping it waits for scheduled work, then cancels spawned work, then joins the threads. During a
/// panic it terminates first. The drop raises the panic of a job that was scheduled outside any job.
///
/// ```
/// let runtime = vgjs::Runtime::builder().num_threads(2).build()?;
/// assert_eq!(runtime.block_on((|| 1, || 2)), (1, 2));
/// # Ok::<(), vgjs::BuildError>(())
/// ```
pub struct Runtime {
    /// First, so that the runtime has ended when the others are dropped.
    owner: Owner,
    handle: Handle,
    _ban: Option<GlobalBan>,
}

/// A way to use a [`Runtime`] from any thread. It does not keep the runtime from ending: after that,
/// what it spawns or schedules is cancelled, and `block_on` panics.
///
/// Its methods panic in the child of a `fork()`, and in a `cdylib` that has its own copy of vgjs.
#[derive(Clone)]
pub struct Handle(pub(crate) Arc<Registry>);

impl Runtime {
    /// The default settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn new(owner: Owner, ban: Option<GlobalBan>) -> Self {
        Self { handle: Handle(owner.arc()), owner, _ban: ban }
    }

    /// Takes on the ending of the global runtime.
    pub(crate) fn owning(handle: Handle) -> Self {
        Self::new(Owner::new(handle.0), None)
    }

    /// A handle that can be cloned and sent to other threads.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Lets the runtime end by itself once all its work has finished, spawned work too, and returns at
    /// once. Unlike a drop, this may be called by one of its own jobs.
    ///
    /// The thread that built it with `use_current_thread` is no longer its worker 0, and another stands
    /// in. A panic that a drop would raise goes to [`Builder::on_panic`].
    ///
    /// ```
    /// let runtime = vgjs::Runtime::builder().num_threads(1).build()?;
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// let waiting = runtime.spawn(move || receiver.recv());
    /// runtime.detach();
    /// sender.send("still running").unwrap();
    /// assert_eq!(waiting.wait().unwrap(), Ok("still running"));
    /// # Ok::<(), vgjs::BuildError>(())
    /// ```
    pub fn detach(self) {
        self.owner.detach();
    }
}

impl Deref for Runtime {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Handle {
    /// The calling worker's runtime, or else the global one.
    pub fn current() -> Self {
        Self(current::with_runtime(Registry::arc))
    }

    #[inline]
    #[track_caller]
    pub(crate) fn registry(&self) -> &Registry {
        self.0.origin.check();
        &self.0
    }

    /// For reading what is valid wherever the handle is.
    fn unchecked(&self) -> &Registry {
        &self.0
    }

    /// [`block_on`](crate::block_on) on this runtime.
    #[track_caller]
    pub fn block_on<M, C: LocalChildren<M>>(&self, children: C) -> C::Output {
        raw::block_on(Some(self.registry()), children, true)
    }

    /// [`blocking::scope`](crate::blocking::scope) on this runtime.
    #[track_caller]
    pub fn scope<'env, R>(&self, body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R) -> R {
        raw::scope(Some(self.registry()), body)
    }

    /// How many workers this runtime has. Retired ones do not count.
    #[inline]
    pub fn num_threads(&self) -> usize {
        self.registry().num_threads()
    }

    /// The calling thread's index, if it is a worker of this runtime.
    ///
    /// ```
    /// let [a, b] = [(); 2].map(|()| vgjs::Runtime::builder().num_threads(1).build().unwrap());
    /// assert_eq!(a.block_on(|| (a.current_thread_index(), b.current_thread_index())), (Some(0), None));
    /// ```
    #[inline]
    pub fn current_thread_index(&self) -> Option<usize> {
        self.registry().index_of_caller()
    }

    /// [`spawn`](crate::spawn) on this runtime.
    #[track_caller]
    pub fn spawn<M, C: Children<M, Output: 'static> + 'static>(&self, children: C) -> JoinHandle<C::Output> {
        JoinHandle(boxing_large!(children: C, start::spawn(Some(self.registry()), children)))
    }

    /// [`schedule`](crate::schedule) on this runtime.
    #[track_caller]
    pub fn schedule<M: GivesNothing, C: Children<M, Output: 'static> + 'static>(&self, children: C) {
        boxing_large!(children: C, start::schedule(Some(self.registry()), children));
    }

    /// [`terminate`] for this runtime.
    pub fn terminate(&self) {
        self.registry().terminate();
    }

    /// [`is_terminated`] for this runtime.
    pub fn is_terminated(&self) -> bool {
        self.registry().is_terminated()
    }

    /// [`wait_for_termination`] for this runtime.
    #[track_caller]
    pub fn wait_for_termination(&self) {
        self.registry().wait_for_termination();
    }

    /// [`run_pending`] for this runtime.
    #[track_caller]
    pub fn run_pending(&self) -> usize {
        self.registry().run_pending()
    }

    /// [`set_num_threads`] for this runtime.
    pub fn set_num_threads(&self, count: usize) -> Result<(), BuildError> {
        self.registry().set_num_threads(count)
    }

    /// [`stats`] for this runtime.
    pub fn stats(&self) -> Stats {
        Stats::of(self.registry())
    }

    /// [`dump`](crate::dump()) for this runtime.
    pub fn dump(&self) -> Dump {
        Dump::of(&self.registry().census())
    }
}

macro_rules! runtime_traits {
    ($($type:ident),+) => {$(
        impl Spawn for $type {
            fn spawn_obj(&self, future: FutureObj<'static, ()>) -> Result<(), SpawnError> {
                self.status().map(|()| drop(self.spawn(future)))
            }

            fn status(&self) -> Result<(), SpawnError> {
                if self.is_terminated() { Err(SpawnError::shutdown()) } else { Ok(()) }
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($type))
                    .field("num_threads", &Handle::unchecked(self).num_threads())
                    .field("terminated", &Handle::unchecked(self).is_terminated())
                    .finish_non_exhaustive()
            }
        }
    )+};
}
runtime_traits!(Runtime, Handle);

/// Cancels all that was, or later is, scheduled or spawned. What a blocking call awaits runs to its end.
///
/// ```
/// use vgjs::prelude::*;
///
/// fn frame(number: u32) {
///     if number == 100 {
///         vgjs::terminate();
///     }
///     continuation(move || frame(number + 1));
/// }
///
/// schedule(|| frame(0));
/// vgjs::wait_for_termination();
/// assert!(vgjs::is_terminated());
/// ```
pub fn terminate() {
    current::with_runtime(Registry::terminate);
}

/// Whether the runtime has been terminated.
pub fn is_terminated() -> bool {
    current::with_runtime(Registry::is_terminated)
}

/// Blocks until somebody calls [`terminate`], all jobs have ended, and the threads have too. On the
/// thread that is worker 0, it works meanwhile.
///
/// # Panics
/// Inside a job. And if a job that was scheduled outside any job panics, this terminates the runtime
/// and raises that panic.
#[track_caller]
pub fn wait_for_termination() {
    Handle::current().wait_for_termination();
}

/// Runs the jobs that are waiting for worker 0, and returns how many there were. It never waits, and
/// leaves what is still running after about 50 ms of short jobs to the next call.
///
/// This is for an event loop that somebody else owns; see [`Builder::on_main_work`]. Children that
/// are not bound go to the other workers, so give such a runtime one worker more than there are cores.
/// A sole worker runs all queued work. Call it once per turn of the loop, not once per wake-up.
///
/// ```
/// use vgjs::prelude::*;
///
/// let runtime = Runtime::builder().num_threads(2).use_current_thread().build()?;
/// let title = runtime.spawn((|| "set on the main thread").on_thread(0));
/// assert_eq!(runtime.run_pending(), 1);
/// assert!(title.is_finished());
/// # Ok::<(), vgjs::BuildError>(())
/// ```
///
/// # Panics
/// Inside a job, or on any thread but the one that built the runtime with `use_current_thread`.
#[track_caller]
pub fn run_pending() -> usize {
    Handle::current().run_pending()
}

/// Grows or shrinks the pool while it runs. A retired worker's thread sleeps, but still serves work
/// that is bound to it.
///
/// ```
/// vgjs::set_num_threads(3)?;
/// assert_eq!(vgjs::current_num_threads(), 3);
/// # Ok::<(), vgjs::BuildError>(())
/// ```
///
/// # Errors
/// If `count` is zero or above [`MAX_THREADS`](crate::MAX_THREADS), a thread cannot be started, or the
/// runtime has ended. The number of workers then stays as it was.
pub fn set_num_threads(count: usize) -> Result<(), BuildError> {
    Handle::current().set_num_threads(count)
}

/// What the workers have done so far.
///
/// ```
/// vgjs::block_on((|| (), || ()));
/// assert_eq!(vgjs::stats().workers.iter().map(|worker| worker.jobs_run).sum::<u64>(), 2);
/// ```
pub fn stats() -> Stats {
    current::with_runtime(Stats::of)
}

/// What a runtime's workers have done so far. They keep running while it is read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// By index, retired workers included.
    pub workers: Vec<WorkerStats>,
    /// How many are running a job now.
    pub busy: usize,
}

impl Stats {
    fn of(runtime: &Registry) -> Self {
        let workers = runtime.worker_stats();
        Self { busy: workers.iter().filter(|worker| worker.is_busy).count(), workers }
    }
}
