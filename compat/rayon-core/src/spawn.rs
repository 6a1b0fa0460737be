//! Work that nobody waits for.

use crate::current::prepare_pool;
use crate::panic::handled;

/// Queues `func` in the caller's pool, or in the global one, and returns at once.
///
/// Its panic goes to the pool's [`panic_handler`](crate::ThreadPoolBuilder::panic_handler). Without one, the
/// process aborts.
///
/// ```
/// let (sender, receiver) = std::sync::mpsc::channel();
/// rayon_core::spawn(move || sender.send("done").unwrap());
/// assert_eq!(receiver.recv(), Ok("done"));
/// ```
#[track_caller]
pub fn spawn<F>(func: F)
where
    F: FnOnce() + Send + 'static,
{
    prepare_pool();
    vgjs::spawn(|| handled(func));
}

/// Like [`spawn`], where the jobs of one thread start in the order of their calls, unless other threads take some.
#[track_caller]
pub fn spawn_fifo<F>(func: F)
where
    F: FnOnce() + Send + 'static,
{
    // vgjs starts all spawned jobs in that order.
    spawn(func);
}
