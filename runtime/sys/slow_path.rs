//! One word for the whole process that is zero unless jobs need a closer look.
//!
//! Making or starting a job tests this word, and nothing else, to learn that no trace is being
//! taken and no runtime is cancelling its work. It is written only when one of those changes.

use std::sync::atomic::{AtomicUsize, Ordering};

use crossbeam_utils::CachePadded;

/// The recorder is on.
pub(crate) const RECORDING: usize = 1;
/// A `tracing` subscriber may want spans.
pub(crate) const SPANS: usize = 2;
/// The unit in which the remaining bits count runtimes that are terminated but have not ended.
const TERMINATING: usize = 4;

/// Relaxed throughout: it only selects the slow path, which reads the real state.
static FLAGS: CachePadded<AtomicUsize> = CachePadded::new(AtomicUsize::new(0));

/// The whole word.
#[inline(always)]
pub(crate) fn flags() -> usize {
    FLAGS.load(Ordering::Relaxed)
}

/// Whether runs of jobs are being reported to anyone.
#[inline(always)]
pub(crate) fn tracing() -> bool {
    tracing_bits() != 0
}

/// Nonzero if [`tracing`]; for testing many things with one branch.
#[inline(always)]
pub(crate) fn tracing_bits() -> usize {
    flags() & (RECORDING | SPANS)
}

/// Sets or clears [`RECORDING`] or [`SPANS`].
pub(crate) fn set(bit: usize, on: bool) {
    if on {
        FLAGS.fetch_or(bit, Ordering::Relaxed);
    } else {
        FLAGS.fetch_and(!bit, Ordering::Relaxed);
    }
}

/// Sends the start of every job down the slow path for as long as it lives.
pub(crate) struct Terminating(());

impl Terminating {
    pub(crate) fn new() -> Self {
        FLAGS.fetch_add(TERMINATING, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Terminating {
    fn drop(&mut self) {
        FLAGS.fetch_sub(TERMINATING, Ordering::Relaxed);
    }
}
