//! The settings of a runtime.

use std::alloc::GlobalAlloc;
use std::any::Any;
use std::sync::Arc;
use std::{fmt, io};

use crate::config::Config;
use crate::global_ban::GlobalBan;
use crate::raw::{Registry, current};
use crate::sys::unwind::PanicSink;
use crate::{BuildError, Handle, Runtime};

/// Configures a [`Runtime`].
///
/// ```
/// let runtime = vgjs::Runtime::builder()
///     .num_threads(4)
///     .use_current_thread()
///     .thread_name(|index| format!("game-{index}"))
///     .build()?;
/// assert_eq!(runtime.block_on(vgjs::current_num_threads), 4);
/// # Ok::<(), vgjs::BuildError>(())
/// ```
#[derive(Default)]
#[must_use = "a builder does nothing until `build` or `build_global`"]
pub struct Builder(Config);

impl Builder {
    /// The number of workers, from 1 to [`MAX_THREADS`](crate::MAX_THREADS), the caller's thread included.
    ///
    /// The default is `VGJS_NUM_THREADS`, or else the number of CPUs that the process may use.
    pub fn num_threads(mut self, count: usize) -> Self {
        self.0.num_threads = Some(count);
        self
    }

    /// How many workers [`Background`](crate::Priority::Background) work may have while more urgent work has run in
    /// the last 50 ms. The default is a quarter of them. It has at least one, and never has worker 0 if there are others.
    ///
    /// ```
    /// let runtime = vgjs::Runtime::builder().num_threads(8).background_workers(4).build()?;
    /// # Ok::<(), vgjs::BuildError>(())
    /// ```
    pub fn background_workers(mut self, count: usize) -> Self {
        self.0.background_workers = Some(count);
        self
    }

    /// Makes the building thread worker 0, instead of starting a thread for it.
    ///
    /// It works while it is inside a blocking call, `wait_for_termination`, `run_pending` or the
    /// runtime's drop. The free functions use this runtime on that thread until it has ended. If
    /// another thread ends the runtime while worker 0 is away, that thread stands in for it.
    ///
    /// On the main thread, end with [`build_global`](Self::build_global), so that the free functions
    /// reach this runtime from every thread. After [`build`](Self::build) they would reach a second one,
    /// so they panic on any thread that is no worker, unless [`beside_global`](Self::beside_global) is set.
    pub fn use_current_thread(mut self) -> Self {
        self.0.use_current_thread = true;
        self
    }

    /// Says that this runtime is meant to have the main thread as worker 0 and yet not be the global one.
    /// Threads that are no workers then use the global runtime as usual, instead of panicking.
    ///
    /// ```
    /// let _own = vgjs::Runtime::builder().num_threads(1).use_current_thread().beside_global().build()?;
    /// vgjs::Runtime::builder().num_threads(3).build_global()?;
    /// assert_eq!(vgjs::current_num_threads(), 1);
    /// assert_eq!(std::thread::spawn(vgjs::current_num_threads).join().unwrap(), 3);
    /// # Ok::<(), vgjs::BuildError>(())
    /// ```
    pub fn beside_global(mut self) -> Self {
        self.0.beside_global = true;
        self
    }

    /// The stack size of the threads that the runtime starts, in bytes. The default is std's.
    ///
    /// With [`use_current_thread`](Self::use_current_thread), worker 0 keeps the stack that it has, and a line on
    /// stderr says what to do if that is smaller. On Windows a main thread's is 1 MB, unless the linker is told otherwise.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.0.stack_size = Some(bytes);
        self
    }

    /// Names the thread of each worker, given its index. The default is `vgjs-INDEX`.
    pub fn thread_name(mut self, name: impl Fn(usize) -> String + Send + Sync + 'static) -> Self {
        self.0.thread_name = Some(Box::new(name));
        self
    }

    /// Pins each worker to one of the cores that the building thread may use. Off by default.
    ///
    /// With [`use_current_thread`](Self::use_current_thread) this pins the building thread for good,
    /// and on Linux the threads that it starts later inherit that, except for other runtimes' workers.
    /// Where threads cannot be pinned, as on Apple's systems, a line on stderr says so.
    pub fn core_affinity(mut self, pin: bool) -> Self {
        self.0.core_affinity = pin;
        self
    }

    /// Called with its index on each thread that the runtime starts, before that runs any job.
    pub fn on_thread_start(mut self, callback: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.0.on_thread_start = Some(Box::new(callback));
        self
    }

    /// Called with its index on each thread that the runtime started, after its last job.
    pub fn on_thread_stop(mut self, callback: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.0.on_thread_stop = Some(Box::new(callback));
        self
    }

    /// Called with each panic that has nowhere else to go: that of a spawned job whose handle is
    /// dropped, that of the destructor of its output, the second of two siblings, or one in a callback.
    /// By default a line goes to stderr.
    pub fn on_panic(mut self, callback: impl Fn(Box<dyn Any + Send>) + Send + Sync + 'static) -> Self {
        self.0.on_panic = PanicSink(Some(Arc::new(callback)));
        self
    }

    /// Called, on any thread, when work that only worker 0 can run arrives while the building thread
    /// is outside the runtime. It should make that thread's event loop call `run_pending`.
    pub fn on_main_work(mut self, callback: impl Fn() + Send + Sync + 'static) -> Self {
        self.0.on_main_work = Some(Box::new(callback));
        self
    }

    /// Takes the memory of the jobs that this runtime's workers and methods make from `allocator`,
    /// instead of from the built-in pools. [`with_allocator`](crate::with_allocator) overrides it.
    pub fn allocator(mut self, allocator: &'static (dyn GlobalAlloc + Sync)) -> Self {
        self.0.allocator = Some(allocator);
        self
    }

    /// Starts the runtime.
    ///
    /// # Errors
    /// If the number of workers is impossible, or a thread cannot be started. No thread is left behind.
    pub fn build(self) -> Result<Runtime, BuildError> {
        let ban = GlobalBan::if_needed(&self.0);
        Ok(Runtime::new(Registry::start(self.0)?, ban))
    }

    /// Starts the runtime as the global one, which the free functions use outside any other.
    ///
    /// # Errors
    /// As for [`build`](Self::build), or if the global runtime has been started already.
    pub fn build_global(self) -> Result<Handle, BuildError> {
        current::start_global(self.0).cloned().map(Handle)
    }

    /// Like [`build`](Self::build), with threads that the caller starts: scoped ones, say, or those of a
    /// platform's own API. `spawn` is called for each worker that needs one, and should return once it has
    /// arranged for a thread to call [`WorkerThread::run`].
    ///
    /// The runtime does not join these threads, and leaves their names and stack sizes to `spawn`. Workers
    /// that [`set_num_threads`](crate::set_num_threads) adds later get ordinary threads.
    ///
    /// ```
    /// std::thread::scope(|threads| {
    ///     let runtime = vgjs::Runtime::builder().num_threads(2).build_with(|worker| {
    ///         let name = format!("scoped-{}", worker.index());
    ///         std::thread::Builder::new().name(name).spawn_scoped(threads, || worker.run()).map(drop)
    ///     })?;
    ///     assert!(runtime.block_on(|| std::thread::current().name().unwrap().starts_with("scoped-")));
    ///     Ok::<(), vgjs::BuildError>(())
    /// })?;
    /// # Ok::<(), vgjs::BuildError>(())
    /// ```
    ///
    /// # Errors
    /// If the number of workers is impossible, or `spawn` fails. The threads that it has started then end.
    pub fn build_with(mut self, mut spawn: impl FnMut(WorkerThread) -> io::Result<()>) -> Result<Runtime, BuildError> {
        self.0.has_own_threads = true;
        let runtime = self.build()?;
        for index in usize::from(runtime.current_thread_index().is_some())..runtime.num_threads() {
            spawn(WorkerThread { runtime: runtime.handle(), index }).map_err(BuildError::Spawn)?;
        }
        Ok(runtime)
    }

    /// Like [`build_global`](Self::build_global), with threads as for [`build_with`](Self::build_with).
    ///
    /// # Errors
    /// As for those two.
    pub fn build_global_with(self, spawn: impl FnMut(WorkerThread) -> io::Result<()>) -> Result<Handle, BuildError> {
        current::GLOBAL.check_vacant()?;
        let runtime = self.beside_global().build_with(spawn)?;
        let global = current::GLOBAL.set(|| Ok(runtime.handle().0))?;
        // The global runtime is never dropped.
        std::mem::forget(runtime);
        Ok(Handle(global.clone()))
    }
}

/// A worker that needs a thread; see [`Builder::build_with`]. Work that is bound to it waits until it runs.
#[derive(Debug)]
#[must_use = "the runtime lacks this worker until a thread calls `run`"]
pub struct WorkerThread {
    runtime: Handle,
    index: usize,
}

impl WorkerThread {
    /// The worker's index.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Makes the calling thread this worker, until the runtime has ended.
    pub fn run(self) {
        self.runtime.registry().run_worker(self.index);
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("num_threads", &self.0.num_threads)
            .field("use_current_thread", &self.0.use_current_thread)
            .field("stack_size", &self.0.stack_size)
            .field("core_affinity", &self.0.core_affinity)
            .finish_non_exhaustive()
    }
}
