//! A pool: a place to spawn tasks, on the shared runtime or on one of its own.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_executor::LocalExecutor;
use async_task::Task;
use vgjs::{Handle, Priority, Runtime};

use super::builder::{BUILDING_GLOBAL, TaskPoolBuilder, shared_runtime};
use super::dispatch::{Dispatcher, Workers};
use super::executor::Executor;
use super::scope::{self, Scope, Setting};
use super::spare::{self, Spares};
use super::this_thread;
use super::thread_executor::{self, ThreadExecutor};
use crate::global::Role;
use crate::local;

/// Runs tasks on a vgjs runtime. The global pools share one, and any other pool has its own.
///
/// Dropping a pool joins the threads that it has started, and cancels its tasks.
pub struct TaskPool {
    // Dropped in this order, so that no task is running when the rest are cancelled.
    threads: Threads,
    executor: Executor<'static, Dispatcher>,
    runtime: Option<Handle>,
    /// The number of threads that the builder was given.
    size: usize,
}

enum Threads {
    Shared(Arc<Spares>),
    Private { _runtime: Option<Runtime>, can_share: bool },
}

impl TaskPool {
    /// A pool with the default settings.
    pub fn new() -> Self {
        TaskPoolBuilder::new().build()
    }

    pub(super) fn private(runtime: Option<Runtime>, size: usize, can_share: bool) -> Self {
        let handle = runtime.as_ref().map(Runtime::handle);
        let workers = handle.clone().map(|runtime| Workers { runtime, priority: Priority::Normal, name: "TaskPool" });
        let threads = Threads::Private { _runtime: runtime, can_share };
        Self { threads, executor: Executor::served_by(workers), runtime: handle, size }
    }

    pub(super) fn shared(role: Role, size: usize) -> Self {
        // A spare thread competes with the frame for a core. I/O tasks take little of one, and the frame may be
        // waiting for compute tasks. Long computations are left to the workers for as long as those take any.
        let (name, priority, patience) = match role {
            Role::Compute => ("ComputeTaskPool", Priority::Normal, Duration::from_millis(10)),
            Role::Io => ("IoTaskPool", Priority::Background, Duration::from_millis(10)),
            Role::AsyncCompute => ("AsyncComputeTaskPool", Priority::Background, Duration::from_millis(250)),
        };
        let runtime = shared_runtime();
        let executor = Executor::served_by(Some(Workers { runtime: runtime.clone(), priority, name }));
        let settings = spare::Settings { name, priority, threads: size.max(1), patience };
        let threads = Threads::Shared(Spares::new(executor.target.clone(), settings));
        Self { threads, executor, runtime: Some(runtime.clone()), size }
    }

    /// The global pool for `role`, with the settings of the pool that `make` returns.
    pub(crate) fn global(role: Role, make: impl FnOnce() -> Self) -> Self {
        struct Restore(bool);
        impl Drop for Restore {
            fn drop(&mut self) {
                BUILDING_GLOBAL.set(self.0);
            }
        }
        // The flag spares the builder from starting threads that would be stopped again below.
        let _restore = Restore(BUILDING_GLOBAL.replace(true));
        let pool = make();
        let can_share = !matches!(pool.threads, Threads::Private { can_share: false, .. });
        if can_share && pool.executor.is_empty() { Self::shared(role, pool.size) } else { pool }
    }

    /// The calling thread's own executor, which each scope on this thread ticks while it waits.
    pub fn get_thread_executor() -> Arc<ThreadExecutor<'static>> {
        thread_executor::OWN.with(Arc::clone)
    }

    /// How many workers the pool's runtime has. For the shared one, that includes the app's thread.
    pub fn thread_num(&self) -> usize {
        self.runtime.as_ref().map_or(0, Handle::num_threads)
    }

    /// Calls `body`, waits for the tasks that are spawned on its [`Scope`], and gives their values in the order of
    /// spawning. The calling thread runs some of them, and no other tasks of the pool. They have its priority.
    ///
    /// ```
    /// let mut rows = [[0_u8; 4]; 2];
    /// bevy_tasks::TaskPool::new().scope(|scope| {
    ///     for row in &mut rows {
    ///         scope.spawn(async { row.fill(1) });
    ///     }
    /// });
    /// assert_eq!(rows, [[1; 4]; 2]);
    /// ```
    ///
    /// A task cannot borrow from `body` itself, which returns first:
    ///
    /// ```compile_fail,E0597
    /// bevy_tasks::TaskPool::new().scope(|scope| {
    ///     let title = String::new();
    ///     let title = &title;
    ///     scope.spawn(async move { title.len() });
    /// });
    /// ```
    ///
    /// # Panics
    /// With the first panic of `body` or a task. That cancels the other tasks, and is raised once they are gone.
    pub fn scope<'env, F, T>(&self, body: F) -> Vec<T>
    where
        F: for<'scope> FnOnce(&'scope Scope<'scope, 'env, T>),
        T: Send + 'static,
    {
        self.scope_with_executor(true, None, body)
    }

    /// Like [`scope`](Self::scope), with an executor for [`Scope::spawn_on_external`]. If that is the calling
    /// thread's, this ticks it while it waits.
    ///
    /// Unless `help` is set, a pool with threads of its own leaves the tasks of [`Scope::spawn`] to those. On the
    /// shared runtime the caller always helps, since it is counted among the threads.
    pub fn scope_with_executor<'env, F, T>(&self, help: bool, external: Option<&ThreadExecutor>, body: F) -> Vec<T>
    where
        F: for<'scope> FnOnce(&'scope Scope<'scope, 'env, T>),
        T: Send + 'static,
    {
        let runtime = self.runtime.as_ref();
        let caller_helps = help || runtime.is_none() || matches!(self.threads, Threads::Shared(_));
        let unserved = runtime.is_none().then_some(&self.executor.target.queue);
        scope::run(Setting { runtime, caller_helps, unserved, external }, body)
    }

    /// Starts a task, which runs whether or not its handle is polled. Dropping the handle cancels it, unless that
    /// is done with [`Task::detach`]. Its panic is raised by whoever awaits the handle.
    ///
    /// ```
    /// use bevy_tasks::{AsyncComputeTaskPool, TaskPool, futures::check_ready};
    ///
    /// let mut path = AsyncComputeTaskPool::get_or_init(TaskPool::new).spawn(async { vec![(0, 0), (0, 1)] });
    /// let path = loop {
    ///     // A frame.
    ///     if let Some(path) = check_ready(&mut path) {
    ///         break path;
    ///     }
    /// };
    /// assert_eq!(path.len(), 2);
    /// ```
    pub fn spawn<T: Send + 'static>(&self, future: impl Future<Output = T> + Send + 'static) -> Task<T> {
        if let Threads::Shared(spares) = &self.threads {
            spares.start();
        }
        self.executor.spawn(future)
    }

    /// Starts a task that stays on the calling thread, and so need not be `Send`. A pool's thread runs it when it is
    /// free, and the app's thread when it [ticks](crate::tick_global_task_pools_on_main_thread).
    pub fn spawn_local<T: 'static>(&self, future: impl Future<Output = T> + 'static) -> Task<T> {
        this_thread::drive_local_tasks();
        local::with_executor(|executor| executor.spawn(future))
    }

    /// Calls `call` with the executor that holds this thread's local tasks, for example to tick it.
    pub fn with_local_executor<F: FnOnce(&LocalExecutor) -> R, R>(&self, call: F) -> R {
        this_thread::drive_local_tasks();
        local::with_executor(|executor| call(executor))
    }
}

impl Default for TaskPool {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for TaskPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskPool").field("runtime", &self.runtime).finish_non_exhaustive()
    }
}
