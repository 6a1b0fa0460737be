//! Tasks that borrow, and the wait for them.
//!
//! On a worker they are the jobs of a vgjs scope. Any other thread cannot run jobs, so there they go into a queue of
//! the scope's own, which that thread and the workers both serve.

use std::convert::Infallible;
use std::fmt;
use std::future::pending;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_lite::FutureExt;
use vgjs::{Handle, JobExt};

use super::countdown::Countdown;
use super::dispatch::{Dispatcher, Workers};
use super::host::{Host, Hosting};
use super::progress::Progress;
use super::queue::{Queue, Schedule, scheduler};
use super::this_thread;
use super::thread_executor::{self, ThreadExecutor};

/// Spawns tasks that may borrow from outside the call to [`TaskPool::scope`](crate::TaskPool::scope).
pub struct Scope<'scope, 'env: 'scope, T> {
    route: Route<'scope>,
    /// The external executor, if it is another thread's.
    external: Option<&'scope Arc<Host>>,
    progress: &'scope Progress<T>,
    env: PhantomData<&'env mut &'env ()>,
}

/// Where a scope's tasks go.
enum Route<'scope> {
    Jobs { jobs: &'scope vgjs::blocking::Scope<'scope, 'scope>, owner: usize },
    Queues { anywhere: &'scope Arc<Dispatcher>, owner: &'scope Arc<Host>, countdown: &'scope Arc<Countdown> },
}

// A trace names each job by the line that spawned it, hence `track_caller`.
impl<'scope, T: Send + 'scope> Scope<'scope, '_, T> {
    /// Starts a task on any of the pool's threads, or on the scope's.
    #[track_caller]
    pub fn spawn<Fut: Future<Output = T> + 'scope + Send>(&self, future: Fut) {
        match self.route {
            Route::Jobs { jobs, .. } => jobs.spawn(self.progress.track(future)),
            Route::Queues { anywhere, .. } => self.enqueue(anywhere, future),
        }
    }

    /// Starts a task on the thread that opened the scope.
    #[track_caller]
    pub fn spawn_on_scope<Fut: Future<Output = T> + 'scope + Send>(&self, future: Fut) {
        match self.route {
            Route::Jobs { jobs, owner } => jobs.spawn(self.progress.track(future).on_thread(owner)),
            Route::Queues { owner, .. } => self.enqueue(owner, future),
        }
    }

    /// Starts a task on the thread of the executor that was given to
    /// [`scope_with_executor`](crate::TaskPool::scope_with_executor), or without one, on the scope's.
    #[track_caller]
    pub fn spawn_on_external<Fut: Future<Output = T> + 'scope + Send>(&self, future: Fut) {
        match self.external {
            Some(external) => self.enqueue(external, future),
            None => self.spawn_on_scope(future),
        }
    }

    /// Starts a task that is not a vgjs job, and sees to it that the scope waits for it.
    #[allow(unsafe_code, reason = "a scope takes futures that borrow")]
    fn enqueue(&self, target: &Arc<impl Schedule>, future: impl Future<Output = T> + 'scope + Send) {
        let task = self.progress.track(future);
        let countdown = match self.route {
            Route::Jobs { .. } => None,
            Route::Queues { countdown, .. } => Some(countdown.clone()),
        };
        countdown.iter().for_each(|countdown| countdown.add());
        let task = async move {
            task.await;
            countdown.iter().for_each(|countdown| countdown.finish());
        };
        // SAFETY: the task is `Send`, and the scheduler is `Send`, `Sync` and `'static`. `run` waits for the handle or
        // the countdown. By the time that either is signalled, the part of the task that borrows has been dropped.
        let (runnable, handle) = unsafe { async_task::spawn_unchecked(task, scheduler(target)) };
        match self.route {
            Route::Jobs { jobs, .. } => jobs.spawn(handle),
            Route::Queues { .. } => handle.detach(),
        }
        runnable.schedule();
    }
}

impl<T> fmt::Debug for Scope<'_, '_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

/// Who runs a scope's tasks.
pub(super) struct Setting<'a, 'task> {
    pub(super) runtime: Option<&'a Handle>,
    /// Whether the calling thread does too, even if it is not one of that runtime's workers.
    pub(super) caller_helps: bool,
    /// The spawned tasks of a pool without threads, which run only while a scope waits.
    pub(super) unserved: Option<&'a Queue>,
    pub(super) external: Option<&'a ThreadExecutor<'task>>,
}

/// Calls `body` with a new scope, and waits for its tasks. Meanwhile it ticks this thread's executors.
pub(super) fn run<'env, T: Send + 'static>(
    setting: Setting<'_, '_>,
    body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env, T>),
) -> Vec<T> {
    let own = thread_executor::OWN.with(|own| own.host().clone());
    // An external executor of this thread's is ticked here, and the tasks for it are simply this thread's.
    let (near, external) = match setting.external {
        Some(external) if external.is_owned_by_caller() => (Some(external.host()), None),
        other => (None, other.map(ThreadExecutor::host)),
    };
    let outcome = Progress::new();
    let progress = &outcome;
    let call_body = |scope| catch_unwind(AssertUnwindSafe(|| body(scope))).unwrap_or_else(|panic| progress.fail(panic));

    // Tasks refer to the scope after `body` has returned, so it lives out here.
    let (mut queues, mut scope) = (None, None);
    let (queues, scope) = (&mut queues, &mut scope);
    let _open = this_thread::OpenScope::new();
    let worker = setting.runtime.and_then(|runtime| Some((runtime, runtime.current_thread_index()?)));
    if let Some((runtime, owner)) = worker {
        let _hosting = runtime.scope(|jobs| {
            // SAFETY: this only lengthens the lifetimes, to one that outlasts the vgjs scope, so whatever is spawned
            // through the result outlives that scope. Only `body` and the tasks can reach the result, because `body`
            // works for any `'scope`. Each task is a job of the vgjs scope or is awaited by one, so that stays open
            // until they have all been dropped.
            #[allow(unsafe_code, reason = "Bevy's `Scope` must be borrowed for as long as the vgjs scope inside it")]
            let jobs = unsafe { &*std::ptr::from_ref(jobs).cast::<vgjs::blocking::Scope<'_, '_>>() };
            let route = Route::Jobs { jobs, owner };
            call_body(&*scope.insert(Scope { route, external, progress, env: PhantomData }));
            [Some(&own), near].map(|host| host.map(|host| Hosting::new(host, runtime, owner)))
        });
    } else {
        let priority = this_thread::PRIORITY.get();
        let workers = setting.runtime.cloned().map(|runtime| Workers { runtime, priority, name: "bevy_tasks::scope" });
        let (anywhere, countdown) = &*queues.insert((Dispatcher::new(workers), Arc::<Countdown>::default()));
        let route = Route::Queues { anywhere, owner: &own, countdown };
        // No task unwinds, but a waker that somebody else has left in a queue might.
        let abort = AbortOnUnwind;
        call_body(&*scope.insert(Scope { route, external, progress, env: PhantomData }));
        let executors = serve(Some(&own.queue)).or(serve(near.map(|host| &host.queue)));
        let tasks = serve(setting.caller_helps.then_some(&anywhere.queue)).or(serve(setting.unserved));
        bevy_platform::future::block_on(countdown.wait().or(async { match executors.or(tasks).await {} }));
        std::mem::forget(abort);
    }
    outcome.into_values()
}

async fn serve(queue: Option<&Queue>) -> Infallible {
    match queue {
        Some(queue) => queue.serve().await,
        None => pending().await,
    }
}

/// Stands where unwinding would free what running tasks borrow.
struct AbortOnUnwind;

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        eprintln!("bevy_tasks: a panic interrupted the wait for a scope's tasks, which may still be running");
        std::process::abort();
    }
}
