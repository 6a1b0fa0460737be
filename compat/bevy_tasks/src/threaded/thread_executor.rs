//! Tasks that any thread can spawn and only one can run.

use std::fmt;
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::thread::{self, ThreadId};

use async_task::Task;

use super::executor::Executor;
use super::host::Host;

thread_local! {
    /// The executor that every scope on this thread ticks.
    pub(super) static OWN: Arc<ThreadExecutor<'static>> = Arc::default();
}

/// Holds tasks for the thread that made it. They run when that thread ticks it, or waits in a scope that has it.
/// Dropping it cancels them.
///
/// ```
/// use bevy_tasks::{ThreadExecutor, block_on};
/// use std::thread;
///
/// let main = ThreadExecutor::new();
/// let task = thread::scope(|threads| threads.spawn(|| main.spawn(async { thread::current().id() })).join().unwrap());
/// assert!(main.ticker().unwrap().try_tick());
/// assert_eq!(block_on(task), thread::current().id());
/// ```
///
/// A task cannot borrow what goes before the executor does:
///
/// ```compile_fail,E0597
/// let executor = bevy_tasks::ThreadExecutor::new();
/// let title = String::new();
/// executor.spawn(async { title.len() }).detach();
/// ```
pub struct ThreadExecutor<'task> {
    executor: Executor<'task, Host>,
    owner: ThreadId,
}

impl<'task> ThreadExecutor<'task> {
    /// One for the calling thread.
    pub fn new() -> Self {
        Self { executor: Executor::manual(), owner: thread::current().id() }
    }

    /// Adds a task, from any thread.
    pub fn spawn<T: Send + 'task>(&self, future: impl Future<Output = T> + Send + 'task) -> Task<T> {
        self.executor.spawn(future)
    }

    /// The means to run the tasks, or `None` on any thread but the one that made this.
    pub fn ticker<'ticker>(&'ticker self) -> Option<ThreadExecutorTicker<'task, 'ticker>> {
        self.is_owned_by_caller().then_some(ThreadExecutorTicker { executor: self, not_send: PhantomData })
    }

    /// Whether the two are one executor.
    pub fn is_same(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }

    pub(super) fn is_owned_by_caller(&self) -> bool {
        self.owner == thread::current().id()
    }

    pub(super) fn host(&self) -> &Arc<Host> {
        &self.executor.target
    }
}

impl Default for ThreadExecutor<'_> {
    fn default() -> Self {
        Self::new()
    }
}

// A task's panic goes to its handle, and leaves the executor as it was.
impl UnwindSafe for ThreadExecutor<'_> {}
impl RefUnwindSafe for ThreadExecutor<'_> {}

impl fmt::Debug for ThreadExecutor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadExecutor").field("owner", &self.owner).finish_non_exhaustive()
    }
}

/// Runs the tasks of a [`ThreadExecutor`]. It cannot leave that executor's thread.
#[derive(Debug)]
pub struct ThreadExecutorTicker<'task, 'ticker> {
    executor: &'ticker ThreadExecutor<'task>,
    not_send: PhantomData<*const ()>,
}

impl ThreadExecutorTicker<'_, '_> {
    /// Waits until a task is ready, and polls it.
    pub async fn tick(&self) {
        self.executor.host().queue.tick().await;
    }

    /// Polls a task if one is ready, and says whether one was.
    pub fn try_tick(&self) -> bool {
        self.executor.host().queue.try_tick()
    }
}
