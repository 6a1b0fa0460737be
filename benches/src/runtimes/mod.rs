//! How each runtime is set up and called. A process starts only one of them, once.

mod executors;
mod fork_join;

pub use executors::Executor;
pub use fork_join::ForkJoin;

pub struct Vgjs;
pub struct Rayon;
pub struct Tokio;
pub struct AsyncExecutor;
pub struct Bevy;
pub struct Chili;
pub struct Micropool;
pub struct Forte;
/// A plain loop on one thread.
pub struct Serial;

pub trait Named: 'static {
    const NAME: &str;
}

macro_rules! names {
    ($($runtime:ident $name:literal),*) => {
        $(impl Named for $runtime {
            const NAME: &str = $name;
        })*
    };
}
names!(
    Vgjs "vgjs", Rayon "rayon", Tokio "tokio", AsyncExecutor "async-executor", Bevy "bevy_tasks", Chili "chili",
    Micropool "micropool", Forte "forte", Serial "serial"
);

/// An array of entries: `entries!(run(a, b): Rayon, Tokio)` calls `run::<Rayon>(setup, a, b)` and so on.
macro_rules! entries {
    ($run:ident $arguments:tt: $($runtime:ty),+) => {
        [$($crate::runtimes::entries!(@one $runtime, $run $arguments)),+]
    };
    (@one $runtime:ty, $run:ident($($argument:expr),*)) => {
        $crate::row::Entry::new(<$runtime as $crate::runtimes::Named>::NAME, move |setup| {
            $run::<$runtime>(setup, $($argument),*)
        })
    };
}
pub(crate) use entries;

impl Vgjs {
    pub fn builder(threads: usize) -> vgjs::Builder {
        vgjs::Runtime::builder().num_threads(threads).use_current_thread()
    }

    /// Runs `root` as a job, with this thread as worker 0.
    pub fn run<M, C: vgjs::LocalChildren<M>>(threads: usize, root: C) -> C::Output {
        Self::builder(threads).build_global().unwrap().block_on(root)
    }
}

impl Rayon {
    pub fn builder(threads: usize) -> rayon::ThreadPoolBuilder {
        rayon::ThreadPoolBuilder::new().num_threads(threads)
    }

    /// The pool is leaked, so that the process does not wait for detached jobs.
    pub fn pool(threads: usize) -> &'static rayon::ThreadPool {
        Box::leak(Box::new(Self::builder(threads).build().unwrap()))
    }
}

impl Tokio {
    pub fn runtime(threads: usize) -> tokio::runtime::Runtime {
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).build().unwrap()
    }
}

impl Bevy {
    /// A pool for `scope`, in which the calling thread works.
    pub fn scope_pool(threads: usize) -> bevy_tasks::TaskPool {
        bevy_tasks::TaskPoolBuilder::new().num_threads(threads - 1).build()
    }
}

impl Chili {
    /// Its count includes the calling thread.
    pub fn pool(threads: usize) -> chili::ThreadPool {
        chili::ThreadPool::with_config(chili::Config { thread_count: threads.try_into().ok(), ..Default::default() })
    }
}

impl Micropool {
    /// The calling thread works too.
    pub fn builder(threads: usize) -> micropool::ThreadPoolBuilder {
        micropool::ThreadPoolBuilder::default().num_threads(threads - 1)
    }
}

pub static FORTE: forte::ThreadPool = forte::ThreadPool::new();

impl Forte {
    /// Calls `root` with this thread as one of the workers.
    pub fn run<T>(threads: usize, root: impl FnOnce(&forte::Worker) -> T) -> T {
        FORTE.resize_to(threads - 1);
        FORTE.with_worker(root)
    }
}
