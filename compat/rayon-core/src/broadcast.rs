//! Running one closure on every thread of a pool.

use std::marker::PhantomData;
use std::sync::Arc;

use vgjs::{Handle, Job, JobExt};

use crate::current::{current_num_threads, prepare_pool};
use crate::panic::handled;

/// Which of a broadcast's calls this is.
#[derive(Debug)]
pub struct BroadcastContext<'a> {
    index: usize,
    num_threads: usize,
    not_send: PhantomData<&'a *const ()>,
}

impl BroadcastContext<'_> {
    /// The index of the thread, below [`num_threads`](Self::num_threads).
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many threads the broadcast went to.
    #[inline]
    pub fn num_threads(&self) -> usize {
        self.num_threads
    }
}

/// A job for each of the first `num_threads` workers, which calls its own clone of `op`.
pub(crate) fn jobs<R: Send>(
    num_threads: usize,
    op: impl FnOnce(BroadcastContext<'_>) -> R + Clone + Send,
) -> impl Iterator<Item = Job<impl FnOnce() -> R + Send>> {
    (0..num_threads).map(move |index| {
        let op = op.clone();
        let call = move || op(BroadcastContext { index, num_threads, not_send: PhantomData });
        // Two workers that broadcast at once each wait for the other.
        call.on_thread(index).even_if_blocked()
    })
}

/// Calls `op` once on each thread of the caller's pool, or of the global one, and gives the values in the order of
/// the threads. It may borrow.
///
/// ```
/// let indices = rayon_core::broadcast(|context| context.index());
/// assert!(indices.into_iter().eq(0..rayon_core::current_num_threads()));
/// ```
///
/// # Panics
/// With the panic of one of the calls, once all have ended.
#[track_caller]
pub fn broadcast<OP, R>(op: OP) -> Vec<R>
where
    OP: Fn(BroadcastContext<'_>) -> R + Sync,
    R: Send,
{
    vgjs::block_on(jobs(current_num_threads(), &op).collect::<Vec<_>>())
}

/// Like [`broadcast`], but returns at once. Panics are treated as by [`spawn`](crate::spawn()).
#[track_caller]
pub fn spawn_broadcast<OP>(op: OP)
where
    OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
{
    prepare_pool();
    spawn_broadcast_on(&Handle::current(), op);
}

#[track_caller]
pub(crate) fn spawn_broadcast_on(runtime: &Handle, op: impl Fn(BroadcastContext<'_>) + Send + Sync + 'static) {
    let op = Arc::new(op);
    for job in jobs(runtime.num_threads(), move |context| handled(move || op(context))) {
        runtime.spawn(job);
    }
}
