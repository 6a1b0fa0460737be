//! Giving children a thread, a priority, a name or an id.

use std::fmt;

use super::markers::Holds;
use crate::Priority;
use crate::raw::{Child, Erase, LocalChildren, Options, inherit};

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
        pub fn with_name(self, name: &'static str) -> Self {
            self.set(Options { name: Some(name), ..Options::default() })
        }

        /// Gives this a number to show in traces.
        pub fn with_id(self, id: u64) -> Self {
            self.set(Options { id: Some(id), ..Options::default() })
        }

        /// Sets the priority of this and its descendants.
        pub fn with_priority(self, priority: Priority) -> Self {
            self.set(Options { priority: Some(priority), ..Options::default() })
        }
    };
}
pub(super) use option_methods;

/// How the name of a [`Job`] type begins.
pub(super) const JOB_PREFIX: &str = concat!(module_path!(), "::Job<");

/// Children with options, made by [`JobExt`]. An option holds for each member that does not set it itself.
#[derive(Clone)]
#[must_use = "a job does nothing until it is awaited or started"]
pub struct Job<C> {
    children: C,
    options: Options,
}

impl<C> Job<C> {
    fn new(children: C) -> Self {
        Self { children, options: Options::default() }
    }

    fn set(self, options: Options) -> Self {
        Self { options: options.or(self.options), ..self }
    }

    option_methods!(on_thread);
}

impl<C> fmt::Debug for Job<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("options", &self.options).finish_non_exhaustive()
    }
}

#[diagnostic::do_not_recommend]
impl<M, C: LocalChildren<M>> LocalChildren<Holds<M>> for Job<C> {
    type Output = C::Output;
    type Parts = C::Parts;

    #[inline]
    fn into_parts(self, erase: Erase) -> C::Parts {
        let parts = self.children.into_parts(erase);
        inherit(&parts, self.options);
        parts
    }

    #[inline]
    fn into_job(self, erase: Erase) -> Child<C::Output> {
        let job = self.children.into_job(erase);
        inherit(&job, self.options);
        job
    }

    #[inline]
    fn is_routed(&self) -> bool {
        self.options.affect_routing() || self.children.is_routed()
    }
}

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
