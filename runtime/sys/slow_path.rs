//! One word for the whole process that is zero unless jobs need a closer look.
//!
//! Making or starting a job tests this word to learn that no trace is being taken. It is written only when that changes.

use std::sync::atomic::{AtomicUsize, Ordering};

use crossbeam_utils::CachePadded;

/// The recorder is on.
pub(crate) const RECORDING: usize = 1;
/// A `tracing` subscriber may want spans.
pub(crate) const SPANS: usize = 2;

/// Relaxed throughout: it only selects the slow path, which reads the real state.
static FLAGS: CachePadded<AtomicUsize> = CachePadded::new(AtomicUsize::new(0));

/// The whole word.
#[cfg_attr(not(debug_assertions), inline(always))]
#[cfg_attr(debug_assertions, inline)]
pub(crate) fn flags() -> usize {
    FLAGS.load(Ordering::Relaxed)
}

/// Whether runs of jobs are being reported to anyone.
#[inline(always)]
pub(crate) fn tracing() -> bool {
    flags() != 0
}

/// Sets or clears [`RECORDING`] or [`SPANS`].
pub(crate) fn set(bit: usize, on: bool) {
    if on {
        FLAGS.fetch_or(bit, Ordering::Relaxed);
    } else {
        FLAGS.fetch_and(!bit, Ordering::Relaxed);
    }
}
