//! A job's thread, priority, name and id, and children that carry them.

use std::fmt;

use crate::pool::Priority;

pub(crate) const LOCAL_CANNOT_MOVE: &str = "a local coroutine cannot leave the worker that made it: \
    await a `Send` child with `.on_thread(index)` instead, or make the coroutine `Send`";

/// What the user has asked for a job.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    pub(crate) name: Option<&'static str>,
    pub(crate) id: Option<u64>,
    /// The worker that it is bound to.
    pub(crate) thread: Option<usize>,
    pub(crate) priority: Option<Priority>,
    /// The worker that it is bound to may run it inside any blocking call.
    pub(crate) even_if_blocked: bool,
}

impl Options {
    /// These options, with those that are not set taken from `outer`.
    #[inline]
    pub(crate) fn or(self, outer: Self) -> Self {
        Self {
            name: self.name.or(outer.name),
            id: self.id.or(outer.id),
            thread: self.thread.or(outer.thread),
            priority: self.priority.or(outer.priority),
            even_if_blocked: self.even_if_blocked || outer.even_if_blocked,
        }
    }

    /// Panics if they name a worker that a runtime with `count` of them does not have.
    #[track_caller]
    pub(crate) fn check(&self, count: usize) {
        if let Some(index) = self.thread {
            assert!(index < count, "there is no worker {index}: this runtime has {count}, so use an index below that");
        }
    }

    /// These options for a job that is not `Send`, and is started `here`. Panics if it could not stay there.
    #[track_caller]
    pub(crate) fn for_local(self, here: Option<usize>) -> Self {
        let here = here.expect(
            "a local coroutine runs on the thread that made it, and this thread is not a worker: \
             use `#[vgjs::main]` or `Builder::use_current_thread`, or make it inside a job",
        );
        assert!(self.thread.is_none_or(|index| index == here), "{LOCAL_CANNOT_MOVE}");
        Self { thread: Some(here), ..self }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.name.is_none() && self.id.is_none() && !self.affect_routing()
    }

    /// Whether they affect where or when the job runs.
    #[inline]
    pub(crate) fn affect_routing(&self) -> bool {
        self.thread.is_some() || self.priority.is_some()
    }
}

/// Writes the option methods of a type that has `fn set(self, Options) -> Self`.
macro_rules! option_methods {
    (on_thread) => {
        /// Binds this to worker `index`, where a coroutine stays until it moves. Its children are not bound.
        ///
        /// Starting it panics if the runtime has no such worker.
        pub fn on_thread(self, index: usize) -> Self {
            self.set(Options { thread: Some(index), ..Options::default() })
        }

        option_methods!();
    };
    () => {
        /// Names this in traces.
        #[inline(always)]
        pub fn with_name(self, name: &'static str) -> Self {
            self.set(Options { name: Some(name), ..Options::default() })
        }

        /// Gives this a number to show in traces.
        #[inline(always)]
        pub fn with_id(self, id: u64) -> Self {
            self.set(Options { id: Some(id), ..Options::default() })
        }

        /// Sets the priority of this and its descendants.
        pub fn with_priority(self, priority: $crate::Priority) -> Self {
            self.set(Options { priority: Some(priority), ..Options::default() })
        }
    };
}
pub(crate) use option_methods;

/// Children with options, made by [`JobExt`](crate::JobExt). An option holds for each member that does not set it itself.
#[derive(Clone)]
#[must_use = "a job does nothing until it is awaited or started"]
pub struct Job<C>(pub(crate) C, pub(crate) Options);

impl<C> Job<C> {
    pub(crate) fn new(children: C) -> Self {
        Self(children, Options::default())
    }

    fn set(self, options: Options) -> Self {
        Self(self.0, options.or(self.1))
    }

    option_methods!(on_thread);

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

impl<C> fmt::Debug for Job<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("options", &self.1).finish_non_exhaustive()
    }
}
