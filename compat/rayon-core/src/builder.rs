//! The settings of a pool, and how they become those of a vgjs runtime.

use std::any::Any;
use std::sync::Arc;
use std::{env, fmt, io, thread};

use vgjs::{Runtime, WorkerThread};

use crate::panic::{PanicHandler, handled, replace_handler};
use crate::thread::{CustomSpawn, DefaultSpawn, ThreadBuilder, ThreadSpawn};
use crate::{ThreadPool, ThreadPoolBuildError, current_thread_index, max_num_threads};

/// Configures a [`ThreadPool`], or the global pool.
///
/// ```
/// let pool = rayon_core::ThreadPoolBuilder::new()
///     .num_threads(1)
///     .thread_name(|index| format!("decoder-{index}"))
///     .build()?;
/// assert_eq!(pool.install(|| std::thread::current().name().map(String::from)).unwrap(), "decoder-0");
/// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
/// ```
pub struct ThreadPoolBuilder<S = DefaultSpawn> {
    settings: Settings,
    spawner: S,
}

type ThreadHandler = Box<dyn Fn(usize) + Send + Sync>;

#[derive(Default)]
struct Settings {
    /// Zero stands for the default.
    num_threads: usize,
    use_current_thread: bool,
    stack_size: Option<usize>,
    thread_name: Option<Box<dyn FnMut(usize) -> String>>,
    panic_handler: Option<PanicHandler>,
    start_handler: Option<ThreadHandler>,
    exit_handler: Option<ThreadHandler>,
}

/// The number of threads that rayon's variables ask for. A zero in the newer one switches the older one off.
pub(crate) fn threads_from_environment() -> Option<usize> {
    let read = |name| env::var(name).ok()?.parse::<usize>().ok();
    read("RAYON_NUM_THREADS").or_else(|| read("RAYON_RS_NUM_CPUS")).filter(|&count| count != 0)
}

impl Default for ThreadPoolBuilder {
    fn default() -> Self {
        Self { settings: Settings::default(), spawner: DefaultSpawn }
    }
}

impl ThreadPoolBuilder {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Builds a pool whose threads may borrow, calls `with_pool`, and returns once the threads have exited. Each
    /// thread calls `wrapper`, which must call [`ThreadBuilder::run`].
    ///
    /// ```
    /// let started = std::sync::Mutex::new(Vec::new());
    /// let sum = rayon_core::ThreadPoolBuilder::new().num_threads(2).build_scoped(
    ///     |thread| {
    ///         started.lock().unwrap().push(thread.index());
    ///         thread.run();
    ///     },
    ///     |pool| pool.install(|| 1 + 1),
    /// )?;
    /// assert_eq!((sum, started.into_inner().unwrap().len()), (2, 2));
    /// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
    /// ```
    ///
    /// # Errors
    /// As for [`build`](Self::build).
    pub fn build_scoped<W, F, R>(self, wrapper: W, with_pool: F) -> Result<R, ThreadPoolBuildError>
    where
        W: Fn(ThreadBuilder) + Sync,
        F: FnOnce(&ThreadPool) -> R,
    {
        thread::scope(|threads| {
            let start =
                |worker: ThreadBuilder| worker.std_builder().spawn_scoped(threads, || wrapper(worker)).map(drop);
            self.spawn_handler(start).build().map(|pool| with_pool(&pool))
        })
    }
}

impl<S: ThreadSpawn> ThreadPoolBuilder<S> {
    /// Starts a private pool.
    ///
    /// # Errors
    /// If a thread cannot start, or if the calling thread is to be used and is in a pool already.
    pub fn build(self) -> Result<ThreadPool, ThreadPoolBuildError> {
        self.start(|builder, spawn| builder.beside_global().build_with(spawn)).map(ThreadPool::owning)
    }

    /// Starts the global pool, which is vgjs's global runtime.
    ///
    /// ```
    /// rayon_core::ThreadPoolBuilder::new().num_threads(3).build_global()?;
    /// assert_eq!(vgjs::current_num_threads(), 3);
    /// assert!(rayon_core::ThreadPoolBuilder::new().build_global().is_err());
    /// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
    /// ```
    ///
    /// # Errors
    /// As for [`build`](Self::build), or if that runtime has been started, as `#[vgjs::main]` does.
    pub fn build_global(self) -> Result<(), ThreadPoolBuildError> {
        self.start(|builder, spawn| builder.build_global_with(spawn)).map(drop)
    }

    /// Calls `build` with vgjs's form of these settings.
    fn start<T>(
        self,
        build: impl FnOnce(vgjs::Builder, &mut dyn FnMut(WorkerThread) -> io::Result<()>) -> Result<T, vgjs::BuildError>,
    ) -> Result<T, ThreadPoolBuildError> {
        let Self { mut settings, mut spawner } = self;
        if settings.use_current_thread && current_thread_index().is_some() {
            return Err(ThreadPoolBuildError::already_a_worker());
        }
        let built = build(settings.take_for_runtime(), &mut |worker| {
            let name = settings.thread_name.as_mut().map(|name| name(worker.index()));
            let (stack_size, panic_handler) = (settings.stack_size, settings.panic_handler.clone());
            spawner.spawn(ThreadBuilder { worker, name, stack_size, panic_handler })
        });
        if built.is_ok() && settings.use_current_thread {
            replace_handler(settings.panic_handler);
        }
        built.map_err(ThreadPoolBuildError::of_runtime)
    }
}

impl Settings {
    /// All but what concerns the starting of a thread.
    fn take_for_runtime(&mut self) -> vgjs::Builder {
        // Only the later of two siblings' panics gets here. The panic hook has shown it, and rayon drops it.
        let mut builder = Runtime::builder().on_panic(drop);
        if let Some(count) = Some(self.num_threads).filter(|&count| count != 0).or_else(threads_from_environment) {
            builder = builder.num_threads(count.min(max_num_threads()));
        }
        if self.use_current_thread {
            builder = builder.use_current_thread();
        }
        if let Some(handler) = self.start_handler.take() {
            builder = builder.on_thread_start(move |index| handled(|| handler(index)));
        }
        if let Some(handler) = self.exit_handler.take() {
            builder = builder.on_thread_stop(move |index| handled(|| handler(index)));
        }
        builder
    }
}

impl<S> ThreadPoolBuilder<S> {
    /// Has `spawn` start the threads. It is called for each, in order, while the pool is built.
    ///
    /// ```
    /// let mut threads = Vec::new();
    /// let pool = rayon_core::ThreadPoolBuilder::new()
    ///     .num_threads(2)
    ///     .spawn_handler(|worker| Ok(threads.push(std::thread::spawn(|| worker.run()))))
    ///     .build()?;
    /// drop(pool);
    /// assert_eq!(threads.into_iter().flat_map(|thread| thread.join()).count(), 2);
    /// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
    /// ```
    pub fn spawn_handler<F>(self, spawn: F) -> ThreadPoolBuilder<CustomSpawn<F>>
    where
        F: FnMut(ThreadBuilder) -> io::Result<()>,
    {
        ThreadPoolBuilder { settings: self.settings, spawner: CustomSpawn(spawn) }
    }

    /// Names each thread, given its index. The default is `vgjs-INDEX`.
    pub fn thread_name<F>(mut self, closure: F) -> Self
    where
        F: FnMut(usize) -> String + 'static,
    {
        self.settings.thread_name = Some(Box::new(closure));
        self
    }

    /// The number of threads. Zero, the default, stands for `RAYON_NUM_THREADS`, or else `VGJS_NUM_THREADS`, or else
    /// the number of CPUs.
    pub fn num_threads(mut self, num_threads: usize) -> Self {
        self.settings.num_threads = num_threads;
        self
    }

    /// Makes the building thread the pool's thread 0. It works only while it waits or yields, and the start and exit
    /// handlers are not called for it.
    pub fn use_current_thread(mut self) -> Self {
        self.settings.use_current_thread = true;
        self
    }

    /// Called with each panic of a spawned job, or of the start or exit handler. Without it, or if it panics too, the
    /// process aborts.
    pub fn panic_handler<H>(mut self, panic_handler: H) -> Self
    where
        H: Fn(Box<dyn Any + Send>) + Send + Sync + 'static,
    {
        self.settings.panic_handler = Some(Arc::new(panic_handler));
        self
    }

    /// The size of each thread's stack, in bytes.
    pub fn stack_size(mut self, stack_size: usize) -> Self {
        self.settings.stack_size = Some(stack_size);
        self
    }

    /// A hint about the order of jobs, which this crate ignores.
    #[deprecated(note = "use `scope_fifo` and `spawn_fifo`")]
    pub fn breadth_first(self) -> Self {
        self
    }

    /// Called with its index on each thread, before that runs any job.
    pub fn start_handler<H>(mut self, start_handler: H) -> Self
    where
        H: Fn(usize) + Send + Sync + 'static,
    {
        self.settings.start_handler = Some(Box::new(start_handler));
        self
    }

    /// Called with its index on each thread, after its last job.
    pub fn exit_handler<H>(mut self, exit_handler: H) -> Self
    where
        H: Fn(usize) + Send + Sync + 'static,
    {
        self.settings.exit_handler = Some(Box::new(exit_handler));
        self
    }
}

impl<S> fmt::Debug for ThreadPoolBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPoolBuilder")
            .field("num_threads", &self.settings.num_threads)
            .field("use_current_thread", &self.settings.use_current_thread)
            .field("stack_size", &self.settings.stack_size)
            .finish_non_exhaustive()
    }
}
