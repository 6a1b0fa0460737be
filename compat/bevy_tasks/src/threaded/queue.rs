//! Tasks that are ready to be polled, first in, first out.

use std::convert::Infallible;
use std::sync::Arc;

use async_task::Runnable;
use concurrent_queue::ConcurrentQueue;
use event_listener::{Event, EventListener};
use futures_lite::future::yield_now;

/// A queue, with a way to have its tasks run.
pub(super) trait Schedule: Send + Sync + Sized + 'static {
    fn queue(&self) -> &Queue;

    fn task_arrived(self: &Arc<Self>);
}

/// What `async_task` calls to make a task run.
pub(super) fn scheduler<S: Schedule>(target: &Arc<S>) -> impl Fn(Runnable) + Send + Sync + use<S> {
    let target = target.clone();
    move |task| {
        target.queue().push(task);
        target.task_arrived();
    }
}

pub(super) struct Queue {
    ready: ConcurrentQueue<Runnable>,
    pushed: Event,
}

impl Default for Queue {
    fn default() -> Self {
        Self { ready: ConcurrentQueue::unbounded(), pushed: Event::new() }
    }
}

impl Queue {
    fn push(&self, task: Runnable) {
        // Only a wake that races with `close` fails. What the future borrows may be gone by now, so it is leaked.
        _ = self.ready.push(task).map_err(std::mem::forget);
        // Every listener, because that of an outer scope cannot run while an inner one is open on its thread.
        self.pushed.notify(usize::MAX);
    }

    pub(super) fn pop(&self) -> Option<Runnable> {
        self.ready.pop().ok()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.ready.is_empty()
    }

    /// A future that is ready after the next push.
    pub(super) fn listen(&self) -> EventListener {
        self.pushed.listen()
    }

    /// Polls one task, if there is one. A task's panic goes to its handle, so this never unwinds.
    pub(super) fn try_tick(&self) -> bool {
        self.pop().map(Runnable::run).is_some()
    }

    /// Waits for a task, and polls it.
    pub(super) async fn tick(&self) {
        while !self.try_tick() {
            let pushed = self.listen();
            if self.is_empty() {
                pushed.await;
            }
        }
    }

    /// Polls tasks for as long as it is polled itself, and gives way after each.
    pub(super) async fn serve(&self) -> Infallible {
        loop {
            self.tick().await;
            yield_now().await;
        }
    }

    /// Cancels the tasks that are queued, and refuses later ones.
    pub(super) fn close(&self) {
        self.ready.close();
        self.ready.try_iter().for_each(drop);
    }
}
