//! Giving children a thread, a priority, a name or an id.

use crate::{Job, LocalChildren, Priority};

/// Options for closures, futures and groups. Coroutines have the same methods, and keep their type.
///
/// ```
/// use vgjs::prelude::*;
///
/// let runtime = Runtime::builder().num_threads(2).build()?;
/// let here = vgjs::current_thread_index;
/// let threads = runtime.block_on((here.on_thread(0), [here, here].on_thread(1).with_name("audio")));
/// assert_eq!(threads, (Some(0), [Some(1), Some(1)]));
/// # Ok::<(), vgjs::BuildError>(())
/// ```
pub trait JobExt<M>: LocalChildren<M> {
    /// Binds each member to worker `index`. Their children are not bound.
    ///
    /// Starting them panics if the runtime has no such worker.
    fn on_thread(self, index: usize) -> Job<Self> {
        Job::new(self).on_thread(index)
    }

    /// Names each member in traces.
    fn with_name(self, name: &'static str) -> Job<Self> {
        Job::new(self).with_name(name)
    }

    /// Gives each member a number to show in traces.
    fn with_id(self, id: u64) -> Job<Self> {
        Job::new(self).with_id(id)
    }

    /// Sets the priority of each member and its descendants.
    fn with_priority(self, priority: Priority) -> Job<Self> {
        Job::new(self).with_priority(priority)
    }
}

impl<M, C: LocalChildren<M>> JobExt<M> for C {}
