//! The settings of a pool, and the vgjs runtime that they lead to.

use std::cell::Cell;
use std::fmt;
use std::sync::{Arc, OnceLock};

use vgjs::{BuildError, Handle, Runtime};

use super::this_thread::{self, Driver};
use crate::TaskPool;

type Callback = Arc<dyn Fn() + Send + Sync>;

thread_local! {
    /// Whether the caller is inside the closure that a global pool's `get_or_init` was given.
    pub(super) static BUILDING_GLOBAL: Cell<bool> = const { Cell::new(false) };
}

/// Configures a [`TaskPool`].
///
/// A global pool shares the program's runtime, unless it has a stack size or a callback, which need threads of its own.
///
/// ```
/// let pool = bevy_tasks::TaskPoolBuilder::new().num_threads(3).thread_name("Baking".into()).build();
/// assert_eq!(pool.thread_num(), 3);
/// ```
#[derive(Default)]
#[must_use = "a builder does nothing until `build`"]
pub struct TaskPoolBuilder {
    num_threads: Option<usize>,
    stack_size: Option<usize>,
    thread_name: Option<String>,
    on_thread_spawn: Option<Callback>,
    on_thread_destroy: Option<Callback>,
}

impl TaskPoolBuilder {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many threads the pool has, by default one for each CPU. With none, its tasks run only inside its scopes.
    ///
    /// A pool on the shared runtime has all the workers, and this only limits its spare threads.
    pub fn num_threads(self, count: usize) -> Self {
        Self { num_threads: Some(count), ..self }
    }

    /// The stack size of each thread, in bytes.
    pub fn stack_size(self, bytes: usize) -> Self {
        Self { stack_size: Some(bytes), ..self }
    }

    /// Calls the threads `NAME (0)`, `NAME (1)` and so on.
    pub fn thread_name(self, name: String) -> Self {
        Self { thread_name: Some(name), ..self }
    }

    /// Called on each thread before it runs any task.
    pub fn on_thread_spawn(self, callback: impl Fn() + Send + Sync + 'static) -> Self {
        Self { on_thread_spawn: Some(Arc::new(callback)), ..self }
    }

    /// Called on each thread after its last task, when the pool is dropped.
    pub fn on_thread_destroy(self, callback: impl Fn() + Send + Sync + 'static) -> Self {
        Self { on_thread_destroy: Some(Arc::new(callback)), ..self }
    }

    /// Starts the pool.
    ///
    /// # Panics
    /// If a thread cannot be started, or there would be more than [`vgjs::MAX_THREADS`].
    #[track_caller]
    pub fn build(self) -> TaskPool {
        let can_share = self.stack_size.is_none() && self.on_thread_spawn.is_none() && self.on_thread_destroy.is_none();
        let threads = self.num_threads.unwrap_or_else(|| crate::available_parallelism().min(vgjs::MAX_THREADS));
        if can_share && BUILDING_GLOBAL.get() {
            return TaskPool::shared(crate::global::Role::Compute, threads);
        }
        match (threads > 0).then(|| self.start(threads)).transpose() {
            Ok(runtime) => TaskPool::private(runtime, threads, can_share),
            Err(error) => panic!("the task pool cannot start: {error}"),
        }
    }

    fn start(self, threads: usize) -> Result<Runtime, BuildError> {
        let name = self.thread_name.unwrap_or_else(|| "TaskPool".into());
        let call = |callback: Option<Callback>| move |_index| callback.iter().for_each(|callback| callback());
        let builder = Runtime::builder()
            .num_threads(threads)
            .thread_name(move |index| format!("{name} ({index})"))
            .on_thread_start(call(self.on_thread_spawn))
            .on_thread_stop(call(self.on_thread_destroy));
        self.stack_size.into_iter().fold(builder, vgjs::Builder::stack_size).build()
    }
}

impl fmt::Debug for TaskPoolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskPoolBuilder").field("num_threads", &self.num_threads).finish_non_exhaustive()
    }
}

/// The runtime of the global pools: the one that its first caller is a worker of, or else vgjs's global one. If that
/// has not started, the caller becomes its worker 0.
pub(super) fn shared_runtime() -> &'static Handle {
    static SHARED: OnceLock<Handle> = OnceLock::new();
    SHARED.get_or_init(|| {
        if vgjs::current_thread_index().is_none() {
            // The app's thread runs only its own scopes, so jobs from any other thread need a second worker.
            let is_set = std::env::var_os("VGJS_NUM_THREADS").is_some_and(|count| !count.is_empty());
            let builder = Runtime::builder().use_current_thread();
            let builder = if !is_set && crate::available_parallelism() == 1 { builder.num_threads(2) } else { builder };
            match builder.build_global() {
                Ok(_) => this_thread::DRIVER.set(Driver::App),
                Err(BuildError::GlobalExists) => {}
                Err(error) => panic!("the runtime for Bevy's task pools cannot start: {error}"),
            }
        }
        Handle::current()
    })
}
