//! The pool that the calling thread uses, and what a worker can ask of it.

use std::sync::Once;

use vgjs::blocking;

use crate::builder::{ThreadPoolBuilder, threads_from_environment};

/// Comes before each use of vgjs's free functions, which would start the global runtime without
/// regard to `RAYON_NUM_THREADS`.
#[inline]
pub(crate) fn prepare_pool() {
    if current_thread_index().is_none() {
        size_global_pool();
    }
}

/// Runs `op` as one job, for a thread that is in no pool.
#[cold]
#[inline(never)]
#[track_caller]
pub(crate) fn in_global_pool<R: Send>(op: impl FnOnce() -> R + Send) -> R {
    size_global_pool();
    vgjs::block_on(op)
}

#[cold]
fn size_global_pool() {
    static SIZED: Once = Once::new();
    SIZED.call_once_force(|_| {
        if threads_from_environment().is_some()
            && let Err(error) = ThreadPoolBuilder::new().build_global()
        {
            assert!(error.is_global_exists(), "the global thread pool cannot start: {error}");
        }
    });
}

/// The most threads that a pool can have. A builder that asks for more gets this many.
pub fn max_num_threads() -> usize {
    vgjs::MAX_THREADS
}

/// The number of threads in the caller's pool, or in the global one if the caller is in none.
#[inline]
#[track_caller]
pub fn current_num_threads() -> usize {
    prepare_pool();
    vgjs::current_num_threads()
}

/// The calling thread's index in its pool, or `None` if it is in none.
///
/// ```
/// assert_eq!(rayon_core::current_thread_index(), None);
/// assert!(rayon_core::scope(|_| rayon_core::current_thread_index()).is_some());
/// ```
#[inline]
pub fn current_thread_index() -> Option<usize> {
    vgjs::current_thread_index()
}

/// Whether the calling thread has jobs in its own queues, or `None` if it is in no pool. Other threads
/// may take them at any moment.
#[inline]
pub fn current_thread_has_pending_tasks() -> Option<bool> {
    current_thread_index().map(|_| blocking::has_local_jobs())
}

/// What came of [`yield_now`] or [`yield_local`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yield {
    /// The thread ran a job.
    Executed,
    /// There was none that it could run.
    Idle,
}

fn yield_with(run_one: fn() -> bool) -> Option<Yield> {
    current_thread_index().map(|_| if run_one() { Yield::Executed } else { Yield::Idle })
}

/// Runs one of the pool's queued jobs on this thread, if there is one. `None` if the thread is in no pool.
///
/// A loop over this waits for spawned work without a deadlock, even on a single thread:
///
/// ```
/// let pool = rayon_core::ThreadPoolBuilder::new().num_threads(1).build()?;
/// let answer = pool.install(|| {
///     let (sender, receiver) = std::sync::mpsc::channel();
///     rayon_core::spawn(move || sender.send(42).unwrap());
///     loop {
///         match receiver.try_recv() {
///             Ok(answer) => break answer,
///             Err(_) => _ = rayon_core::yield_now(),
///         }
///     }
/// });
/// assert_eq!(answer, 42);
/// # Ok::<(), rayon_core::ThreadPoolBuildError>(())
/// ```
pub fn yield_now() -> Option<Yield> {
    yield_with(blocking::run_one)
}

/// Like [`yield_now`], but takes nothing from other threads.
pub fn yield_local() -> Option<Yield> {
    yield_with(blocking::run_one_local)
}
