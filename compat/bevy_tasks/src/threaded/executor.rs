//! The owner of tasks that have a handle: it keeps them alive while they wait, and cancels them when it is dropped.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use async_task::Task;
use slab::Slab;

use super::dispatch::{Dispatcher, Workers};
use super::host::Host;
use super::lock;
use super::queue::{Schedule, scheduler};

/// A waker for each unfinished task.
type Live = Arc<Mutex<Slab<Waker>>>;

pub(super) struct Executor<'task, S: Schedule> {
    pub(super) target: Arc<S>,
    live: Live,
    invariant: PhantomData<fn(&'task ()) -> &'task ()>,
}

/// Takes a task's waker out of [`Live`] when its future is dropped.
struct Registration(Live, usize);

impl Drop for Registration {
    fn drop(&mut self) {
        let _waker = lock(&self.0).try_remove(self.1);
    }
}

impl Executor<'_, Host> {
    /// One whose tasks run only under a borrow of it.
    pub(super) fn manual() -> Self {
        Self { target: Arc::default(), live: Live::default(), invariant: PhantomData }
    }
}

impl Executor<'static, Dispatcher> {
    pub(super) fn served_by(workers: Option<Workers>) -> Self {
        Self { target: Dispatcher::new(workers), live: Live::default(), invariant: PhantomData }
    }
}

impl<'task, S: Schedule> Executor<'task, S> {
    pub(super) fn is_empty(&self) -> bool {
        lock(&self.live).is_empty()
    }

    /// The task's panic is raised by whoever awaits its handle.
    pub(super) fn spawn<T: Send + 'task>(&self, future: impl Future<Output = T> + Send + 'task) -> Task<T> {
        let key = lock(&self.live).insert(Waker::noop().clone());
        let registration = Registration(self.live.clone(), key);
        let future = async move {
            let _registration = registration;
            future.await
        };
        let builder = async_task::Builder::new().propagate_panic(true);
        // SAFETY: the future is `Send`, and the scheduler is `Send`, `Sync` and `'static`. Unless `'task` is
        // `'static`, the future is polled or dropped only through a borrow of this executor or in its `drop`, and so
        // within `'task`. After that the queue leaks what it is given.
        #[allow(unsafe_code, reason = "`ThreadExecutor::spawn` takes futures that borrow")]
        let (runnable, task) = unsafe { builder.spawn_unchecked(|()| future, scheduler(&self.target)) };
        lock(&self.live)[key] = runnable.waker();
        runnable.schedule();
        task
    }
}

impl<S: Schedule> Drop for Executor<'_, S> {
    fn drop(&mut self) {
        let wakers = std::mem::take(&mut *lock(&self.live));
        wakers.into_iter().for_each(|(_, waker)| waker.wake());
        self.target.queue().close();
    }
}
