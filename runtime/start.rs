//! The free functions that start work. Each uses the calling worker's runtime, or else the global one.

use std::alloc::GlobalAlloc;

use crate::raw::{self, start};
use crate::sys::alloc;
use crate::{Children, GivesNothing, JoinHandle, LocalChildren};

/// Evaluates `start` with `children`, of type `C`, or with a coroutine that stands for them if they are large. It is a
/// macro because a call would copy them once more.
macro_rules! boxing_large {
    ($children:ident: $C:ident, $start:expr) => {
        if const { $C::IS_LARGE } {
            let $children = $crate::ScopedCoro::of_boxed(Box::new($children));
            $start
        } else {
            $start
        }
    };
}
pub(crate) use boxing_large;

/// Runs `children`, blocks until they have finished, and gives their values. They may borrow.
///
/// On the thread that is worker 0 the outermost call is that worker's work loop. While it, or a body that it
/// runs, awaits children, it starts only those and bound work for 50 ms; otherwise it runs any job.
/// Inside a job it runs only what it waits for. Any other thread just waits. The children are never
/// cancelled, but [`terminate`](crate::terminate) does cancel what they schedule.
///
/// ```
/// let mut positions = [1.0, 2.0];
/// let [a, b] = &mut positions;
/// vgjs::block_on((|| *a += 0.5, async { *b += 0.5 }));
/// assert_eq!(positions, [1.5, 2.5]);
/// ```
///
/// # Panics
/// With the first panic of a child, once all have finished; or if the runtime has ended.
#[track_caller]
pub fn block_on<M, C: LocalChildren<M>>(children: C) -> C::Output {
    raw::block_on(None, children, true)
}

/// Starts `children` as children of the running job, which does not finish until they have.
///
/// Outside a job they become children of the runtime. A panic in one skips its parent's continuations
/// and travels up, to the next coroutine's await or end, a blocking call, a handle, or the runtime's end.
///
/// The children must [give nothing](GivesNothing), so that no error is lost. For a value, use
/// [`schedule_with_handle`].
///
/// ```
/// use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
///
/// static TILES: AtomicU32 = AtomicU32::new(0);
/// vgjs::block_on(|| {
///     for _ in 0..64 {
///         vgjs::schedule(|| _ = TILES.fetch_add(1, Relaxed));
///     }
/// });
/// assert_eq!(TILES.load(Relaxed), 64);
/// ```
#[inline(always)]
#[track_caller]
pub fn schedule<M: GivesNothing, C: Children<M, Output: 'static> + 'static>(children: C) {
    boxing_large!(children: C, start::schedule(None, children));
}

/// Like [`schedule`], with a handle to the values, which a continuation can read.
///
/// A panic goes to the handle. If that has been dropped, it travels up as for `schedule`.
///
/// ```
/// use vgjs::prelude::*;
///
/// block_on(|| {
///     let mut mesh = schedule_with_handle(|| vec![0.0_f32; 9]);
///     continuation(move || assert_eq!(mesh.try_take().unwrap().unwrap().len(), 9));
/// });
/// ```
#[track_caller]
pub fn schedule_with_handle<M, C: Children<M, Output: 'static> + 'static>(children: C) -> JoinHandle<C::Output> {
    JoinHandle(boxing_large!(children: C, start::schedule_with_handle(children)))
}

/// Starts `children` when the running job has finished, in that job's place under its parent.
///
/// Several continuations run one after another, in the order given. An endless chain of them uses
/// constant memory. The children must [give nothing](GivesNothing).
///
/// ```
/// use vgjs::prelude::*;
///
/// fn frame(number: u32, log: std::sync::mpsc::Sender<u32>) {
///     log.send(number).unwrap();
///     if number < 3 {
///         continuation(move || frame(number + 1, log));
///     }
/// }
///
/// let (log, frames) = std::sync::mpsc::channel();
/// block_on(|| frame(1, log));
/// assert!(frames.iter().eq([1, 2, 3]));
/// ```
///
/// # Panics
/// Outside a job.
#[inline]
#[track_caller]
pub fn continuation<M: GivesNothing, C: Children<M, Output: 'static> + 'static>(children: C) {
    boxing_large!(children: C, start::continuation(children));
}

/// Starts `children` without a parent: nothing waits for them unless it uses the handle.
///
/// They have the priority of the job that spawns them. When the runtime ends they are cancelled. A
/// closure's value is not awaited: to run a coroutine write `spawn(save())`, not `spawn(|| save())`.
/// A coroutine that is lost in that way is reported on stderr.
///
/// ```
/// let handle = vgjs::spawn((|| 6, async { 7 }));
/// assert_eq!(handle.wait()?, (6, 7));
/// # Ok::<(), vgjs::JoinError>(())
/// ```
#[inline]
#[track_caller]
pub fn spawn<M, C: Children<M, Output: 'static> + 'static>(children: C) -> JoinHandle<C::Output> {
    JoinHandle(boxing_large!(children: C, start::spawn(None, children)))
}

/// Like [`spawn`], but the children run on the calling worker, so they may be local coroutines.
///
/// ```
/// use std::rc::Rc;
/// use vgjs::prelude::*;
///
/// #[vgjs::main]
/// async fn main() {
///     let score = Rc::new(41);
///     assert_eq!(spawn_local(local(async move { *score + 1 })).await.unwrap(), 42);
/// }
/// ```
///
/// # Panics
/// If the calling thread is not a worker.
#[track_caller]
pub fn spawn_local<M, C: LocalChildren<M, Output: 'static> + 'static>(children: C) -> JoinHandle<C::Output> {
    JoinHandle(start::spawn_local(children))
}

/// Calls `make`, and takes the memory of the jobs that it makes from `allocator`.
///
/// A coroutine is made when its function is called; other children, when they are awaited or
/// started. Jobs that those make later are not affected. The memory may be freed on any thread.
///
/// ```
/// use vgjs::prelude::*;
///
/// let coroutine = vgjs::with_allocator(&std::alloc::System, || Coro::new(async { 42 }));
/// assert_eq!(block_on(coroutine), 42);
/// ```
pub fn with_allocator<R>(allocator: &'static (dyn GlobalAlloc + Sync), make: impl FnOnce() -> R) -> R {
    let _choice = alloc::choose(Some(allocator));
    make()
}
