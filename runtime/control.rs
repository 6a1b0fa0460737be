//! What a job can ask about itself, and how a coroutine gives way or changes worker.

use std::future::poll_fn;
use std::task::Poll;

use crate::raw::current;

/// The index of the worker that this thread is, or `None` if it is not one.
///
/// ```
/// assert_eq!(vgjs::current_thread_index(), None);
/// assert!(vgjs::block_on(vgjs::current_thread_index) < Some(vgjs::current_num_threads()));
/// ```
#[inline]
pub fn current_thread_index() -> Option<usize> {
    current::thread_index()
}

/// How many workers the calling worker's runtime has, or else the global one. Retired ones do not count.
#[inline]
pub fn current_num_threads() -> usize {
    current::with_runtime(|runtime| runtime.num_threads())
}

/// Whether the running job has been cancelled, so that a long closure can stop early. False outside a job.
///
/// It is also true under a blocking call of a job that has been cancelled, and it may be in a
/// [`Generator`](crate::Generator) that such a job resumes.
///
/// ```
/// let search = vgjs::spawn(|| while !vgjs::is_cancelled() {});
/// search.cancel();
/// let _ = search.wait();
/// ```
#[inline]
pub fn is_cancelled() -> bool {
    current::is_cancelled()
}

/// Moves the running coroutine to worker `index`, where it stays across later awaits until
/// [`move_to_any`]. Its parent does not move, and its children are not bound.
///
/// ```
/// use vgjs::prelude::*;
///
/// #[vgjs::coro]
/// async fn present() -> Option<usize> {
///     move_to(0).await;
///     vgjs::current_thread_index()
/// }
/// assert_eq!(block_on(present()), Some(0));
/// ```
///
/// # Panics
/// Outside a coroutine, in a local one on another worker, or if there is no such worker.
pub fn move_to(index: usize) -> impl Future<Output = ()> + Send + Sync + Unpin {
    poll_fn(move |context| {
        if current::bind(Some(index)) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Lets the running coroutine go on on any worker again.
///
/// # Panics
/// Outside a coroutine, or in a local one.
pub fn move_to_any() -> impl Future<Output = ()> + Send + Sync + Unpin {
    poll_fn(|_| {
        current::bind(None);
        Poll::Ready(())
    })
}

/// Lets the worker's queued work run before the running coroutine goes on.
///
/// ```
/// use vgjs::prelude::*;
///
/// #[vgjs::main(num_threads = 1)]
/// async fn main() {
///     let other = spawn(|| ());
///     yield_now().await;
///     assert!(other.is_finished());
/// }
/// ```
pub fn yield_now() -> impl Future<Output = ()> + Send + Sync + Unpin {
    let mut yielded = false;
    poll_fn(move |context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
}
