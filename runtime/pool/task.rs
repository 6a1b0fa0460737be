//! What the pool needs from the code that runs its tasks.

use std::time::Duration;

use super::{Position, Priority};
use crate::sys::clock::Instant;
use crate::sys::deque::Word;

/// A unit of work that is ready to run. Whoever has the value may run it.
pub(crate) trait Task: Word {
    fn priority(&self) -> Priority;

    /// The only worker that may run it, if there is one.
    fn bound_to(&self) -> Option<usize>;

    /// It has been stolen, and will soon be run on this core.
    fn prefetch(&self) {}

    /// It now waits at `position`, from which [`Pool::remove`](super::Pool::remove) can take it without a search.
    fn note_position(&self, _position: Position) {}
}

/// The user of a pool.
pub(crate) trait Hooks: Sized + 'static {
    type Task: Task;
    /// Its state for each worker: that which only the worker uses, and that which any thread may.
    type Local: Default + Send;
    type Remote: Default + Send + Sync;

    /// Work has been queued that perhaps only worker 0 can run. No lock is held.
    fn notify_main_thread(&self) {}
}

/// Limits a worker to the tasks that it is waiting for.
pub(crate) trait Filter<T> {
    /// It is called under a queue's lock.
    fn accepts(&self, task: &T) -> bool;

    /// False if it accepts no task of this priority, other than a bound one.
    fn allows(&self, _priority: Priority) -> bool {
        true
    }

    /// How long the wait has lasted. It is asked at least once a slice. The longer, the deeper the worker looks into long queues.
    fn waited(&self, now: Instant) -> Duration;

    /// How soon it may accept more tasks without anybody waking the worker.
    fn changes_within(&self, now: Instant) -> Option<Duration>;
}
