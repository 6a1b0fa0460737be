//! Giving children a thread, a priority, a name or an id.

use crate::options::Options;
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

impl<C> Job<C> {
    /// Lets the worker that this is [bound](Self::on_thread) to run it inside a blocking call that does not
    /// wait for it. It has no effect on members that are not bound.
    ///
    /// Two workers that each block on a job that is bound to the other would otherwise deadlock. The blocked
    /// job may hold a lock, so this one must not take any that is held across a blocking call.
    ///
    /// ```
    /// use vgjs::prelude::*;
    ///
    /// let runtime = Runtime::builder().num_threads(2).build()?;
    /// let visit = |other| move || block_on(vgjs::current_thread_index.on_thread(other).even_if_blocked());
    /// assert_eq!(runtime.block_on((visit(1).on_thread(0), visit(0).on_thread(1))), (Some(1), Some(0)));
    /// # Ok::<(), vgjs::BuildError>(())
    /// ```
    pub fn even_if_blocked(self) -> Self {
        self.set(Options { even_if_blocked: true, ..Options::default() })
    }
}
