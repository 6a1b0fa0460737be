//! The runtimes that spawn futures.

use std::fmt::Debug;
use std::pin::Pin;
use std::task::{Context, Poll};

use async_executor::StaticExecutor;
use bevy_tasks::{ComputeTaskPool, TaskPoolBuilder};
use futures_lite::future;

use super::{AsyncExecutor, Bevy, FORTE, Forte, Tokio, Vgjs};

pub trait Executor: 'static {
    type Task<T: Send + 'static>: Future<Output = T> + Send;

    /// Starts `threads` workers, and calls `body` on this thread, which is not one of them.
    fn beside<T>(threads: usize, body: impl FnOnce() -> T) -> T;

    fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> Self::Task<T>;

    /// Lets a task run on without its handle.
    fn detach(task: Self::Task<()>);

    /// Blocks a thread that is not a worker.
    fn wait<T: Send + 'static>(task: Self::Task<T>) -> T {
        future::block_on(task)
    }

    /// Starts the runtime, and runs `root` as a task on one of its workers.
    fn run_task<T: Send + 'static>(threads: usize, root: impl Future<Output = T> + Send + 'static) -> T {
        Self::beside(threads, || Self::wait(Self::spawn(root)))
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        future::yield_now()
    }
}

/// A handle that gives a `Result`, as a future of the value.
pub struct Unwrapped<H>(H);

impl<T, E: Debug, H: Future<Output = Result<T, E>> + Unpin> Future for Unwrapped<H> {
    type Output = T;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        Pin::new(&mut self.0).poll(context).map(Result::unwrap)
    }
}

impl Executor for Vgjs {
    type Task<T: Send + 'static> = Unwrapped<vgjs::JoinHandle<T>>;

    fn beside<T>(threads: usize, body: impl FnOnce() -> T) -> T {
        vgjs::Runtime::builder().num_threads(threads).build_global().unwrap();
        body()
    }

    #[inline(always)]
    fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> Self::Task<T> {
        Unwrapped(vgjs::spawn(task))
    }

    fn detach(_: Self::Task<()>) {}

    fn wait<T: Send + 'static>(task: Self::Task<T>) -> T {
        task.0.wait().unwrap()
    }

    fn run_task<T: Send + 'static>(threads: usize, root: impl Future<Output = T> + Send + 'static) -> T {
        Self::run(threads, root)
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        vgjs::yield_now()
    }
}

impl Executor for Tokio {
    type Task<T: Send + 'static> = Unwrapped<tokio::task::JoinHandle<T>>;

    fn beside<T>(threads: usize, body: impl FnOnce() -> T) -> T {
        let runtime = Self::runtime(threads);
        let _context = runtime.enter();
        body()
    }

    #[inline(always)]
    fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> Self::Task<T> {
        Unwrapped(tokio::spawn(task))
    }

    fn detach(_: Self::Task<()>) {}

    fn yield_now() -> impl Future<Output = ()> + Send {
        tokio::task::yield_now()
    }
}

/// Its docs advise the static kind for an executor that is never dropped: it keeps no list of tasks.
static EXECUTOR: StaticExecutor = StaticExecutor::new();

impl Executor for AsyncExecutor {
    type Task<T: Send + 'static> = async_executor::Task<T>;

    fn beside<T>(threads: usize, body: impl FnOnce() -> T) -> T {
        for _ in 0..threads {
            std::thread::spawn(|| future::block_on(EXECUTOR.run(future::pending::<()>())));
        }
        body()
    }

    #[inline(always)]
    fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> Self::Task<T> {
        EXECUTOR.spawn(task)
    }

    fn detach(task: Self::Task<()>) {
        task.detach();
    }
}

impl Executor for Bevy {
    type Task<T: Send + 'static> = bevy_tasks::Task<T>;

    fn beside<T>(threads: usize, body: impl FnOnce() -> T) -> T {
        ComputeTaskPool::get_or_init(|| TaskPoolBuilder::new().num_threads(threads).build());
        body()
    }

    #[inline(always)]
    fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> Self::Task<T> {
        ComputeTaskPool::get().spawn(task)
    }

    fn detach(task: Self::Task<()>) {
        task.detach();
    }
}

impl Executor for Forte {
    type Task<T: Send + 'static> = forte::Task<T>;

    fn beside<T>(threads: usize, body: impl FnOnce() -> T) -> T {
        FORTE.resize_to(threads);
        body()
    }

    #[inline(always)]
    fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> Self::Task<T> {
        FORTE.spawn(task)
    }

    fn detach(task: Self::Task<()>) {
        task.detach();
    }

    fn run_task<T: Send + 'static>(threads: usize, root: impl Future<Output = T> + Send + 'static) -> T {
        Self::run(threads, |worker| worker.block_on(worker.spawn(root)))
    }
}
