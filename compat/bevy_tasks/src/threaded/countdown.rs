//! A count of unfinished tasks that one thread can wait for.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use event_listener::Event;

#[derive(Default)]
pub(super) struct Countdown {
    /// Lowered with `AcqRel`, after a task's future has been dropped. Whoever reads zero may free what they borrowed.
    unfinished: AtomicUsize,
    reached_zero: Event,
}

impl Countdown {
    pub(super) fn add(&self) {
        self.unfinished.fetch_add(1, Relaxed);
    }

    pub(super) fn finish(&self) {
        if self.unfinished.fetch_sub(1, AcqRel) == 1 {
            self.reached_zero.notify(1);
        }
    }

    pub(super) async fn wait(&self) {
        let is_zero = || self.unfinished.load(Acquire) == 0;
        while !is_zero() {
            let reached_zero = self.reached_zero.listen();
            if !is_zero() {
                reached_zero.await;
            }
        }
    }
}
