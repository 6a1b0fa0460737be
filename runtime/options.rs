//! A job's thread, priority, name and id.

use crate::pool::Priority;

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
    pub(crate) fn or(self, outer: Self) -> Self {
        Self {
            name: self.name.or(outer.name),
            id: self.id.or(outer.id),
            thread: self.thread.or(outer.thread),
            priority: self.priority.or(outer.priority),
            even_if_blocked: self.even_if_blocked || outer.even_if_blocked,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.name.is_none() && self.id.is_none() && !self.affect_routing()
    }

    /// Whether they affect where or when the job runs.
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
        pub fn with_name(self, name: &'static str) -> Self {
            self.set(Options { name: Some(name), ..Options::default() })
        }

        /// Gives this a number to show in traces.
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
