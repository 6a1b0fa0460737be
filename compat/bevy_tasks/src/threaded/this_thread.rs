//! What the calling thread is doing, and who runs the tasks that it starts with `spawn_local`.
//!
//! Bevy's pool threads run their local tasks by themselves, and its app ticks those of the main thread. Here a system
//! may also run on a thread that does neither, such as the render thread. Its local tasks run as its scopes end.

use std::cell::Cell;
use std::future::pending;

use vgjs::Priority;

use crate::local;

/// Who polls a thread's local tasks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Driver {
    /// Nobody yet. If the thread is a worker, it gets a job for that when it needs one.
    Unknown,
    /// The app, which ticks once a frame.
    App,
    /// The thread itself, whenever it is free.
    Itself,
}

thread_local! {
    pub(super) static DRIVER: Cell<Driver> = const { Cell::new(Driver::Unknown) };
    /// The priority of the scopes that the thread opens, if it is not a worker.
    pub(super) static PRIORITY: Cell<Priority> = const { Cell::new(Priority::Normal) };
    static OPEN_SCOPES: Cell<usize> = const { Cell::new(0) };
    static TICKS_AFTER_SCOPES: Cell<bool> = const { Cell::new(false) };
}

/// Whether a frame may be waiting for this thread.
pub(super) fn is_working() -> bool {
    OPEN_SCOPES.get() > 0 || vgjs::current_thread_index().is_some()
}

/// Marks the thread as being in a scope.
pub(super) struct OpenScope(());

impl OpenScope {
    pub(super) fn new() -> Self {
        OPEN_SCOPES.set(OPEN_SCOPES.get() + 1);
        Self(())
    }
}

impl Drop for OpenScope {
    fn drop(&mut self) {
        OPEN_SCOPES.set(OPEN_SCOPES.get() - 1);
        // Taken, so that a local task which opens a scope does not tick from inside this tick.
        if OPEN_SCOPES.get() == 0 && TICKS_AFTER_SCOPES.take() {
            local::tick_global_task_pools_on_main_thread();
            TICKS_AFTER_SCOPES.set(local::with_executor(|executor| !executor.is_empty()));
        }
    }
}

/// Sees to it that the local tasks which the caller is about to spawn will be polled.
pub(super) fn drive_local_tasks() {
    if DRIVER.get() == Driver::Unknown && vgjs::current_thread_index().is_some() {
        DRIVER.set(Driver::Itself);
        let executor = local::with_executor(Clone::clone);
        let job = vgjs::local(async move { executor.run(pending::<()>()).await });
        // No other thread can stand in for this one, so the job must not wait for a place among the background work.
        drop(vgjs::spawn_local(job.with_priority(Priority::Normal).with_name("bevy_tasks::spawn_local")));
    }
    if DRIVER.get() != Driver::Itself && OPEN_SCOPES.get() > 0 {
        TICKS_AFTER_SCOPES.set(true);
    }
}
