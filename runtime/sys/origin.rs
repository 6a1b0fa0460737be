//! Which process, and which copy of this library, made a value.
//!
//! The child of a `fork()` has its parent's memory but none of its other threads. A `cdylib` that links vgjs has its
//! own copy of every static and thread-local. A runtime works in neither.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Zero until forks are counted. Relaxed: after that it changes only while the process has one thread.
static GENERATION: AtomicU32 = AtomicU32::new(0);

/// A number that differs from any that an ancestor of this process was given.
#[inline]
pub(super) fn generation() -> u32 {
    match GENERATION.load(Relaxed) {
        0 => count_forks(),
        generation => generation,
    }
}

/// Whether this process is the child of a `fork()` of one that had used vgjs.
pub(crate) fn is_forked_child() -> bool {
    generation() > 1
}

/// Threads that race each add a handler, which does no harm. With a `Once`, a child could inherit it half-way.
#[cold]
fn count_forks() -> u32 {
    #[cfg(all(unix, not(miri)))]
    {
        extern "C" fn in_child() {
            GENERATION.fetch_add(1, Relaxed);
            // The recording stays with the parent.
            super::slow_path::set(super::slow_path::RECORDING, false);
        }
        // SAFETY: the handler only writes atomics, as is allowed in the child of a program with threads.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
    GENERATION.fetch_max(1, Relaxed).max(1)
}

/// Where a value was made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Origin {
    /// The address of that copy's [`GENERATION`].
    copy: usize,
    generation: u32,
}

impl Origin {
    /// False in a model, which should not pay for finding an origin.
    pub(crate) const MAY_DIFFER: bool = cfg!(not(any(loom, sim)));

    #[inline]
    pub(crate) fn current() -> Self {
        Self { copy: (&raw const GENERATION).addr(), generation: generation() }
    }

    #[inline]
    pub(crate) fn is_current(self) -> bool {
        self.is_this_copy() && self.generation == GENERATION.load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_this_copy(self) -> bool {
        self.copy == (&raw const GENERATION).addr()
    }

    /// Panics unless the calling code can use a runtime of this origin.
    #[inline]
    #[track_caller]
    pub(crate) fn check(self) {
        if !self.is_current() {
            self.refuse();
        }
    }

    #[cold]
    #[track_caller]
    fn refuse(self) -> ! {
        assert!(
            self.is_this_copy(),
            "this runtime belongs to another copy of vgjs, such as the program's when the caller is in a `cdylib`: \
             link both to one `dylib` that contains vgjs, or give the plugin a runtime of its own"
        );
        panic!(
            "this vgjs runtime was started before `fork()`, and its threads stayed in the parent process: \
             in the child, build a new runtime on a thread that is in no job, and use that one's methods"
        );
    }
}
