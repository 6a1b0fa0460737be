//! Parallel work in code that is not async.
//!
//! These calls block their thread. A worker runs what the call waits for meanwhile, and never an
//! unrelated job, so it is safe to hold a lock across one. Their children always run, though
//! [`is_cancelled`](crate::is_cancelled) tells them if the job that blocks has been cancelled.

use std::fmt;

pub use crate::raw::Scope;
use crate::{Children, raw};

/// Runs `a` and `b`, in parallel if a worker is free, and gives both values. They may borrow.
///
/// ```
/// fn sum(numbers: &[u64]) -> u64 {
///     if numbers.len() <= 100 {
///         return numbers.iter().sum();
///     }
///     let (left, right) = numbers.split_at(numbers.len() / 2);
///     let (left, right) = vgjs::blocking::join(|| sum(left), || sum(right));
///     left + right
/// }
/// assert_eq!(sum(&[2; 1000]), 2000);
/// ```
///
/// # Panics
/// With the first panic of the two, once both have finished.
#[inline(always)]
#[track_caller]
pub fn join<MA, MB, A: Children<MA>, B: Children<MB>>(a: A, b: B) -> (A::Output, B::Output) {
    raw::join(a, b)
}

/// Calls `body` on this thread, and then waits for all the children that were spawned on its [`Scope`].
///
/// ```
/// let mut rows = vec![[0_u8; 16]; 4];
/// vgjs::blocking::scope(|scope| {
///     for row in &mut rows {
///         scope.spawn(|| row.fill(1));
///     }
/// });
/// assert_eq!(rows, [[1; 16]; 4]);
/// ```
///
/// # Panics
/// With the panic of `body`, or else the first of a child, once all have finished.
#[track_caller]
pub fn scope<'env, R>(body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R) -> R {
    raw::scope(None, body)
}

/// Runs one queued job on the calling worker, from its own queues or else from another's. False if there is
/// none, or if this thread is no worker.
///
/// This is for code that waits for something that vgjs cannot see, such as a channel, and cannot await.
/// The job may be anybody's, so it may be long, and no lock should be held across the call. Worker 0 leaves
/// background work to the others, as it does when it is idle.
///
/// ```
/// let runtime = vgjs::Runtime::builder().num_threads(1).build()?;
/// let answer = runtime.block_on(|| {
///     let (sender, receiver) = std::sync::mpsc::channel();
///     vgjs::spawn(move || sender.send(42));
///     assert!(vgjs::blocking::run_one());
///     receiver.try_recv()
/// });
/// assert_eq!(answer, Ok(42));
/// # Ok::<(), vgjs::BuildError>(())
/// ```
pub fn run_one() -> bool {
    raw::current::run_one(true)
}

/// Like [`run_one`], but takes no job from another worker.
pub fn run_one_local() -> bool {
    raw::current::run_one(false)
}

/// Whether the calling worker has jobs in its own queues, which others may take at any moment. False if this
/// thread is no worker. Code that can split its work may ask, and split only when the last part has been taken.
///
/// ```
/// use vgjs::blocking::{has_local_jobs, join};
///
/// let runtime = vgjs::Runtime::builder().num_threads(1).build()?;
/// assert_eq!(runtime.block_on(|| join(has_local_jobs, has_local_jobs)), (true, false));
/// # Ok::<(), vgjs::BuildError>(())
/// ```
#[inline]
pub fn has_local_jobs() -> bool {
    raw::current::has_local_jobs()
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
