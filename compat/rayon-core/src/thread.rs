//! Starting a pool's threads, in the usual way or in the user's.

use std::{fmt, io, thread};

use vgjs::WorkerThread;

use crate::panic::{PanicHandler, replace_handler};

/// One of a pool's workers, which needs a thread. A [`spawn_handler`](crate::ThreadPoolBuilder::spawn_handler) is
/// given it, and starts a thread that calls [`run`](Self::run).
pub struct ThreadBuilder {
    pub(crate) worker: WorkerThread,
    pub(crate) name: Option<String>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) panic_handler: Option<PanicHandler>,
}

impl ThreadBuilder {
    /// The worker's index in its pool.
    pub fn index(&self) -> usize {
        self.worker.index()
    }

    /// What [`thread_name`](crate::ThreadPoolBuilder::thread_name) gave for this worker.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// What was given to [`stack_size`](crate::ThreadPoolBuilder::stack_size).
    pub fn stack_size(&self) -> Option<usize> {
        self.stack_size
    }

    /// Does the pool's work on the calling thread. Returns when the pool has been dropped and has no work left.
    pub fn run(self) {
        let before = replace_handler(self.panic_handler);
        self.worker.run();
        replace_handler(before);
    }

    /// The settings of a thread for this worker.
    pub(crate) fn std_builder(&self) -> thread::Builder {
        let name = self.name.clone().unwrap_or_else(|| format!("vgjs-{}", self.index()));
        self.stack_size.into_iter().fold(thread::Builder::new().name(name), thread::Builder::stack_size)
    }
}

impl fmt::Debug for ThreadBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadBuilder")
            .field("index", &self.index())
            .field("name", &self.name)
            .field("stack_size", &self.stack_size)
            .finish_non_exhaustive()
    }
}

/// A way to start threads. It is in public signatures, but users can neither name nor implement it.
pub trait ThreadSpawn {
    /// Has some thread call `thread.run()`.
    fn spawn(&mut self, thread: ThreadBuilder) -> io::Result<()>;
}

/// Starts std's threads.
#[derive(Debug)]
pub struct DefaultSpawn;

impl ThreadSpawn for DefaultSpawn {
    fn spawn(&mut self, thread: ThreadBuilder) -> io::Result<()> {
        thread.std_builder().spawn(|| thread.run()).map(drop)
    }
}

/// Calls a spawn handler.
#[derive(Debug)]
pub struct CustomSpawn<F>(pub(crate) F);

impl<F: FnMut(ThreadBuilder) -> io::Result<()>> ThreadSpawn for CustomSpawn<F> {
    fn spawn(&mut self, thread: ThreadBuilder) -> io::Result<()> {
        self.0(thread)
    }
}
