//! The pools of a build with threads.
//!
//! A scope that is opened on a worker is a vgjs scope, and its tasks are vgjs jobs. Every other task is an
//! `async_task` task, since that is what Bevy's `Task` is, and waits in a `Queue` for whoever may run it.

// Each module uses only those above it.
mod queue;

mod dispatch;
mod host;

mod executor;

mod countdown;
mod progress;
mod this_thread;
mod thread_executor;

mod scope;
mod spare;

mod builder;
mod pool;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use builder::TaskPoolBuilder;
pub use pool::TaskPool;
pub use scope::Scope;
pub use spare::block_on;
pub use thread_executor::{ThreadExecutor, ThreadExecutorTicker};

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
