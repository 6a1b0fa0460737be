//! Getting a thread executor's tasks run while its thread is a worker that waits in a scope.
//!
//! Such a worker runs only jobs. So a task's arrival spawns a job that is bound to it, and that it may run although
//! it is blocked. A scope during which no task arrives pays for none.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, fence};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};

use vgjs::{Handle, JobExt, Priority};

use super::queue::{Queue, Schedule};

/// A queue, and the worker, if any, that ticks it.
#[derive(Default)]
pub(super) struct Host {
    pub(super) queue: Queue,
    /// It never changes, because a thread is a worker of at most one pool's runtime.
    worker: OnceLock<(Handle, usize, ThreadId)>,
    /// How many of that worker's scopes are waiting. Only its thread changes this.
    waiting_scopes: AtomicUsize,
    /// Whether a job is spawned and has not started.
    has_job: AtomicBool,
}

impl Schedule for Host {
    fn queue(&self) -> &Queue {
        &self.queue
    }

    fn task_arrived(self: &Arc<Self>) {
        request(self);
    }
}

/// Has the calling worker tick a queue in its blocking calls, until this is dropped.
pub(super) struct Hosting<'a>(&'a Host);

impl<'a> Hosting<'a> {
    /// The calling thread owns the queue, and is worker `index` of `runtime`.
    pub(super) fn new(host: &'a Arc<Host>, runtime: &Handle, index: usize) -> Self {
        host.worker.get_or_init(|| (runtime.clone(), index, thread::current().id()));
        host.waiting_scopes.store(host.waiting_scopes.load(Relaxed) + 1, Relaxed);
        request(host);
        Self(host)
    }
}

impl Drop for Hosting<'_> {
    fn drop(&mut self) {
        self.0.waiting_scopes.store(self.0.waiting_scopes.load(Relaxed) - 1, Relaxed);
    }
}

/// Spawns a job if there is a task, a scope that waits, and no job yet. Called after any of the three comes true.
fn request(host: &Arc<Host>) {
    // Pairs with itself: of two threads that each make one of them true, at least one sees both.
    fence(SeqCst);
    let is_needed = !host.queue.is_empty() && host.waiting_scopes.load(Relaxed) > 0;
    let Some((runtime, index, thread)) = host.worker.get().filter(|_| is_needed) else { return };
    if host.has_job.swap(true, Relaxed) {
        return;
    }
    let (host, thread) = (host.clone(), *thread);
    let tick = async move {
        // New bound work interrupts a worker. These tasks are strangers to the scope, so its own go first.
        vgjs::yield_now().await;
        host.has_job.store(false, Relaxed);
        // Tasks may borrow. A scope further up this stack borrows their executor, so that is still valid.
        if thread::current().id() == thread && host.waiting_scopes.load(Relaxed) > 0 {
            host.queue.try_tick();
        }
        request(&host);
    };
    drop(
        runtime.spawn(
            tick.on_thread(*index).even_if_blocked().with_priority(Priority::Normal).with_name("ThreadExecutor"),
        ),
    );
}
