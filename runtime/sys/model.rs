//! What the loom models beside the code share. Run them with `.ci/loom`.

use std::sync::Arc;

use loom::cell::UnsafeCell;

/// Runs `body` in every schedule with at most `preemptions`, or as many as `LOOM_MAX_PREEMPTIONS` says.
pub(crate) fn model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(body);
}

/// Counters that only the code under test keeps from being raced on.
#[derive(Clone)]
pub(crate) struct Cells(Arc<Counters>);

struct Counters(Vec<UnsafeCell<u32>>);

// SAFETY: loom runs one thread at a time, and fails the model if two accesses are not ordered.
unsafe impl Sync for Counters {}

impl Cells {
    pub(crate) fn new(count: usize) -> Self {
        Self(Arc::new(Counters((0..count).map(|_| UnsafeCell::new(0)).collect())))
    }

    pub(crate) fn touch(&self, index: usize) {
        // SAFETY: see `Counters`.
        self.0.0[index].with_mut(|cell| unsafe { *cell += 1 });
    }

    pub(crate) fn counts(&self) -> Vec<u32> {
        // SAFETY: see `Counters`.
        self.0.0.iter().map(|cell| cell.with(|cell| unsafe { *cell })).collect()
    }
}
