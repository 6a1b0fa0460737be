//! Roots that run inline, on the stack of the job that waits for them: a generator's body, or a
//! spawned job whose handle is awaited at once.
//!
//! Nothing in such a root says who waits for it, since that would cost a lock. The thread keeps a
//! list of them instead, for the rare occasions on which it matters.

use std::cell::Cell;
use std::ptr;

use crate::raw::job::{JobView, RawJob};
use crate::sys::sync::per_thread;
use crate::sys::unwind::AbortOnUnwind;

per_thread! {
    static INNERMOST: Cell<*const InlineRun> = Cell::new(&END.0);
}

/// One link of the list.
#[repr(C)]
pub struct InlineRun {
    pub root: Option<RawJob>,
    /// For a generator, the address of its channel. This is then the start of a larger value.
    pub channel: usize,
    caller: Option<RawJob>,
    outer: *const Self,
}

struct End(InlineRun);

// SAFETY: it is immutable, and points to nothing.
unsafe impl Sync for End {}

static END: End = End(InlineRun { root: None, channel: 0, caller: None, outer: ptr::null() });

impl InlineRun {
    /// It is valid until the caller returns.
    #[inline(always)]
    pub fn innermost() -> *const Self {
        INNERMOST.try_with(Cell::get).unwrap_or(&END.0)
    }

    #[inline(always)]
    pub fn new(root: RawJob, caller: JobView<'_>, channel: usize) -> Self {
        Self { root: Some(root), channel, caller: Some(caller.raw()), outer: Self::innermost() }
    }

    /// Calls `run` with `this` as the innermost link.
    ///
    /// # Safety
    /// `this` was just made, and stays valid during the call. So do its caller, and its root's header.
    #[inline(always)]
    pub unsafe fn during<R>(this: *const Self, run: impl FnOnce() -> R) -> R {
        let _ = INNERMOST.try_with(|innermost| innermost.set(this));
        let guard = AbortOnUnwind;
        let result = run();
        guard.disarm();
        // SAFETY: the caller's promise.
        let _ = INNERMOST.try_with(|innermost| innermost.set(unsafe { (*this).outer }));
        result
    }
}

/// Shows `visit` each root that runs on this thread's stack, with its caller, from the innermost out, until it says true.
pub fn inline_runs(mut visit: impl FnMut(RawJob, JobView<'_>) -> bool) -> bool {
    // SAFETY: each link and each caller is further up this stack, and the last link is `END`.
    unsafe {
        let links = std::iter::successors(InlineRun::innermost().as_ref(), |link| link.outer.as_ref());
        links.filter_map(|link| link.root.zip(link.caller)).any(|(root, caller)| visit(root, caller.view()))
    }
}
