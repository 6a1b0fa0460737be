//! The pool of a build without threads: every task runs on the thread that spawns it.

use std::cell::RefCell;
use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use async_executor::LocalExecutor;
pub use bevy_platform::future::block_on;

use crate::global::Role;
use crate::{Task, local};

/// Takes the settings of a threaded pool, and ignores them.
#[derive(Clone, Debug, Default)]
pub struct TaskPoolBuilder {}

impl TaskPoolBuilder {
    /// The default settings.
    pub fn new() -> Self {
        Self {}
    }

    /// Ignored.
    pub fn num_threads(self, _count: usize) -> Self {
        self
    }

    /// Ignored.
    pub fn stack_size(self, _bytes: usize) -> Self {
        self
    }

    /// Ignored.
    pub fn thread_name(self, _name: String) -> Self {
        self
    }

    /// Ignored.
    pub fn on_thread_spawn(self, _callback: impl Fn() + Send + Sync + 'static) -> Self {
        self
    }

    /// Ignored.
    pub fn on_thread_destroy(self, _callback: impl Fn() + Send + Sync + 'static) -> Self {
        self
    }

    /// The pool.
    pub fn build(self) -> TaskPool {
        TaskPool {}
    }
}

/// Stands for the threaded build's type, so that code which passes one around compiles in both.
#[derive(Debug, Default)]
pub struct ThreadExecutor<'task>(PhantomData<&'task ()>);

impl ThreadExecutor<'_> {
    /// A new one.
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

/// Runs tasks on the calling thread. They need not be `Send`.
#[derive(Clone, Debug, Default)]
pub struct TaskPool {}

impl TaskPool {
    /// The pool.
    pub fn new() -> Self {
        Self {}
    }

    pub(crate) fn global(_role: Role, make: impl FnOnce() -> Self) -> Self {
        make()
    }

    /// See [`ThreadExecutor`].
    pub fn get_thread_executor() -> Arc<ThreadExecutor<'static>> {
        Arc::default()
    }

    /// Always 1.
    pub fn thread_num(&self) -> usize {
        1
    }

    /// Calls `body`, runs the tasks that are spawned on its [`Scope`], and gives their values in the order of spawning.
    pub fn scope<'env, F, T>(&self, body: F) -> Vec<T>
    where
        F: for<'scope> FnOnce(&'scope mut Scope<'scope, 'env, T>),
        T: Send + 'static,
    {
        // The tasks may borrow the list that they are in, so it can have no destructor. The guard empties it instead.
        let spawned = ManuallyDrop::new(RefCell::new(Vec::new()));
        let mut scope = Scope { spawned: &spawned, env: PhantomData };
        let _guard = DropTasks(&spawned);
        body(&mut scope);

        let (mut unfinished, mut values) = (Vec::new(), Vec::new());
        block_on(poll_fn(|context| {
            loop {
                for task in spawned.take() {
                    unfinished.push((values.len(), task));
                    values.push(None);
                }
                unfinished.retain_mut(|(index, task)| {
                    task.as_mut().poll(context).map(|value| values[*index] = Some(value)).is_pending()
                });
                if spawned.borrow().is_empty() {
                    return if unfinished.is_empty() { Poll::Ready(()) } else { Poll::Pending };
                }
            }
        }));
        values.into_iter().flatten().collect()
    }

    /// The same as [`scope`](Self::scope).
    pub fn scope_with_executor<'env, F, T>(&self, _help: bool, _external: Option<&ThreadExecutor>, body: F) -> Vec<T>
    where
        F: for<'scope> FnOnce(&'scope mut Scope<'scope, 'env, T>),
        T: Send + 'static,
    {
        self.scope(body)
    }

    /// Runs `future`, and this thread's other tasks, until all of them wait. They go on at the next spawn or
    /// [tick](crate::tick_global_task_pools_on_main_thread). In a browser they are left to its event loop.
    pub fn spawn<T: 'static>(&self, future: impl Future<Output = T> + 'static) -> Task<T> {
        crate::cfg::web! {
            if {
                web_task::spawn_local(future)
            } else {
                local::with_executor(|executor| {
                    let task = executor.spawn(future);
                    std::iter::repeat_with(|| executor.try_tick()).find(|ran| !ran);
                    task
                })
            }
        }
    }

    /// The same as [`spawn`](Self::spawn).
    pub fn spawn_local<T: 'static>(&self, future: impl Future<Output = T> + 'static) -> Task<T> {
        self.spawn(future)
    }

    /// Calls `call` with the executor that holds this thread's spawned tasks.
    pub fn with_local_executor<F: FnOnce(&LocalExecutor) -> R, R>(&self, call: F) -> R {
        local::with_executor(|executor| call(executor))
    }
}

/// The tasks that have been spawned on a scope and not yet polled.
type Spawned<'scope, T> = RefCell<Vec<Pin<Box<dyn Future<Output = T> + 'scope>>>>;

struct DropTasks<'scope, T>(&'scope Spawned<'scope, T>);

impl<T> Drop for DropTasks<'_, T> {
    fn drop(&mut self) {
        // A task's destructor may spawn another.
        while !self.0.take().is_empty() {}
    }
}

/// Spawns tasks that may borrow from outside the call to [`TaskPool::scope`].
pub struct Scope<'scope, 'env: 'scope, T> {
    spawned: &'scope Spawned<'scope, T>,
    env: PhantomData<&'env mut &'env ()>,
}

impl<'scope, 'env, T: Send + 'env> Scope<'scope, 'env, T> {
    /// Adds a task, which starts once the scope's closure has returned.
    pub fn spawn<Fut: Future<Output = T> + 'scope>(&self, future: Fut) {
        self.spawned.borrow_mut().push(Box::pin(future));
    }

    /// The same as [`spawn`](Self::spawn).
    pub fn spawn_on_scope<Fut: Future<Output = T> + 'scope>(&self, future: Fut) {
        self.spawn(future);
    }

    /// The same as [`spawn`](Self::spawn).
    pub fn spawn_on_external<Fut: Future<Output = T> + 'scope>(&self, future: Fut) {
        self.spawn(future);
    }
}

impl<T> fmt::Debug for Scope<'_, '_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
