//! Panics that no caller waits for: those of spawned jobs, and of a thread's start and exit handlers.

use std::any::Any;
use std::cell::RefCell;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

pub(crate) type PanicHandler = Arc<dyn Fn(Box<dyn Any + Send>) + Send + Sync>;

thread_local! {
    /// The handler of the pool that this thread belongs to.
    static HANDLER: RefCell<Option<PanicHandler>> = const { RefCell::new(None) };
}

/// Sets the calling thread's handler, and returns the one that it had.
pub(crate) fn replace_handler(handler: Option<PanicHandler>) -> Option<PanicHandler> {
    HANDLER.replace(handler)
}

/// Calls `work`, and gives its panic to the thread's handler.
#[inline]
pub(crate) fn handled(work: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(work)) {
        handle(payload);
    }
}

#[cold]
fn handle(payload: Box<dyn Any + Send>) {
    let Some(handler) = HANDLER.with_borrow(Clone::clone) else {
        abort("a job that nobody waits for has panicked, and its pool has no `panic_handler`")
    };
    if let Err(_second) = catch_unwind(AssertUnwindSafe(|| handler(payload))) {
        abort("the pool's `panic_handler` has panicked");
    }
}

fn abort(reason: &str) -> ! {
    // `eprintln!` would panic if stderr is closed, and a test harness would swallow its output.
    let _ = writeln!(std::io::stderr(), "rayon-core on vgjs aborts: {reason}");
    std::process::abort()
}
