//! A private pool: a vgjs runtime of its own.

use std::error::Error;
use std::fmt;

use vgjs::{Handle, Runtime};

use crate::broadcast::{self, BroadcastContext};
use crate::panic::handled;
use crate::{Scope, ScopeFifo, Yield};

/// Threads of their own, beside the global pool's. [`ThreadPoolBuilder`](crate::ThreadPoolBuilder) makes one.
///
/// Dropping it does not wait: its threads finish what has been spawned, and then exit.
///
/// ```
/// let pool = rayon_core::ThreadPoolBuilder::new().num_threads(3).build()?;
/// assert_eq!(pool.install(rayon_core::current_num_threads), 3);
/// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
/// ```
pub struct ThreadPool {
    handle: Handle,
    /// Taken by the drop.
    runtime: Option<Runtime>,
}

impl ThreadPool {
    pub(crate) fn owning(runtime: Runtime) -> Self {
        Self { handle: runtime.handle(), runtime: Some(runtime) }
    }

    /// Builds a pool from the old kind of settings.
    #[deprecated(note = "use `ThreadPoolBuilder::build`")]
    #[allow(deprecated)]
    pub fn new(configuration: crate::Configuration) -> Result<ThreadPool, Box<dyn Error>> {
        configuration.build()
    }

    /// Runs `op` on one of this pool's threads, so that the free functions in it use this pool, and gives its value.
    ///
    /// # Panics
    /// If `op` does.
    #[track_caller]
    pub fn install<OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce() -> R + Send,
        R: Send,
    {
        if self.current_thread_index().is_some() { op() } else { self.handle.block_on(op) }
    }

    /// [`broadcast`](crate::broadcast()) in this pool.
    #[track_caller]
    pub fn broadcast<OP, R>(&self, op: OP) -> Vec<R>
    where
        OP: Fn(BroadcastContext<'_>) -> R + Sync,
        R: Send,
    {
        self.handle.block_on(broadcast::jobs(self.current_num_threads(), &op).collect::<Vec<_>>())
    }

    /// The number of this pool's threads.
    #[inline]
    pub fn current_num_threads(&self) -> usize {
        self.handle.num_threads()
    }

    /// The calling thread's index, if it is one of this pool's.
    #[inline]
    pub fn current_thread_index(&self) -> Option<usize> {
        self.handle.current_thread_index()
    }

    /// [`current_thread_has_pending_tasks`](crate::current_thread_has_pending_tasks), if the calling thread is one
    /// of this pool's.
    #[inline]
    pub fn current_thread_has_pending_tasks(&self) -> Option<bool> {
        self.current_thread_index().and_then(|_| crate::current_thread_has_pending_tasks())
    }

    /// [`join`](crate::join()) in this pool.
    #[track_caller]
    pub fn join<A, B, RA, RB>(&self, oper_a: A, oper_b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        self.install(|| crate::join(oper_a, oper_b))
    }

    /// [`scope`](crate::scope()) in this pool.
    #[track_caller]
    pub fn scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R + Send,
        R: Send,
    {
        self.install(|| crate::scope(op))
    }

    /// [`scope_fifo`](crate::scope_fifo) in this pool.
    #[track_caller]
    pub fn scope_fifo<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
        R: Send,
    {
        self.install(|| crate::scope_fifo(op))
    }

    /// [`in_place_scope`](crate::in_place_scope), with the jobs in this pool.
    #[track_caller]
    pub fn in_place_scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R,
    {
        Scope::open_on(&self.handle, op)
    }

    /// [`in_place_scope_fifo`](crate::in_place_scope_fifo), with the jobs in this pool.
    #[track_caller]
    pub fn in_place_scope_fifo<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&ScopeFifo<'scope>) -> R,
    {
        ScopeFifo::open_on(&self.handle, op)
    }

    /// [`spawn`](crate::spawn()) in this pool.
    #[track_caller]
    pub fn spawn<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        self.handle.spawn(|| handled(op));
    }

    /// [`spawn_fifo`](crate::spawn_fifo) in this pool.
    #[track_caller]
    pub fn spawn_fifo<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        self.spawn(op);
    }

    /// [`spawn_broadcast`](crate::spawn_broadcast) in this pool.
    #[track_caller]
    pub fn spawn_broadcast<OP>(&self, op: OP)
    where
        OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
    {
        broadcast::spawn_broadcast_on(&self.handle, op);
    }

    /// [`yield_now`](crate::yield_now), if the calling thread is one of this pool's.
    pub fn yield_now(&self) -> Option<Yield> {
        self.current_thread_index().and_then(|_| crate::yield_now())
    }

    /// [`yield_local`](crate::yield_local), if the calling thread is one of this pool's.
    pub fn yield_local(&self) -> Option<Yield> {
        self.current_thread_index().and_then(|_| crate::yield_local())
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.detach();
        }
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPool").field("num_threads", &self.current_num_threads()).finish_non_exhaustive()
    }
}
