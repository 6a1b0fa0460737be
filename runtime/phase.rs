//! Work that is held until a chosen point in a frame.

use std::any::Any;
use std::fmt;
use std::sync::{Mutex, MutexGuard};

use crate::sys::sync::lock_std;
use crate::{Children, GivesNothing, ScopedCoro, parallel};

/// Holds work for later. Any thread may add to it, and it can be released again and again.
///
/// Dropping it drops what it holds, unrun.
///
/// ```
/// use vgjs::Phase;
///
/// let end_of_frame = Phase::new();
/// end_of_frame.defer(|| println!("despawn the dead"));
/// end_of_frame.defer(async { println!("flush the log") });
/// assert_eq!(vgjs::block_on(end_of_frame.release()), 2);
/// assert_eq!(vgjs::block_on(end_of_frame.release()), 0);
/// ```
#[derive(Default)]
pub struct Phase {
    held: Mutex<Vec<ScopedCoro<'static, ()>>>,
}

impl Phase {
    /// An empty phase.
    pub const fn new() -> Self {
        Self { held: Mutex::new(Vec::new()) }
    }

    fn held(&self) -> MutexGuard<'_, Vec<ScopedCoro<'static, ()>>> {
        lock_std(&self.held)
    }

    /// Holds `children` until the next release. What is deferred during a release waits for the one after.
    ///
    /// The children must [give nothing](GivesNothing).
    #[track_caller]
    pub fn defer<M: GivesNothing, C: Children<M, Output: 'static> + 'static>(&self, children: C) {
        // A second job drops an output such as `((), ())`, and keeps a bad option from failing the others.
        // Nearly always there is neither.
        let (is_routed, mut job) = (children.is_routed(), Some(parallel(children)));
        let plain = (&mut job as &mut dyn Any).downcast_mut().filter(|_| !is_routed).and_then(Option::take);
        let job = if let Some(plain) = plain { plain } else { without_output(job).transparent() };
        self.held().push(job);
    }

    /// A child that runs, in parallel, what is held when it starts. It gives the number of calls of
    /// [`defer`](Self::defer) that this was.
    #[track_caller]
    pub fn release(&self) -> ScopedCoro<'_, usize> {
        self.run_held().transparent()
    }

    #[crate::coro]
    async fn run_held(&self) -> usize {
        let held = std::mem::take(&mut *self.held());
        held.await.len()
    }

    /// How many calls of [`defer`](Self::defer) are held.
    pub fn len(&self) -> usize {
        self.held().len()
    }

    /// Whether nothing is held.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

#[crate::coro]
async fn without_output<T: Send>(work: Option<ScopedCoro<'static, T>>) {
    work.await;
}

impl fmt::Debug for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Phase").field("held", &self.len()).finish()
    }
}
