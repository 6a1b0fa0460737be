//! Empty buffers, so that suspending a deque does not allocate.
//!
//! Suspending takes one and resuming gives one back, often on another worker. So each deque keeps only a few, and
//! trades the rest with the other deques of its pool.

use std::cell::RefCell;
use std::sync::Arc;

use super::{Buffer, FIRST_CAPACITY, buffer};
use crate::sys::sync::Lock;

/// The buffers that the deques of one pool share.
#[derive(Clone, Default)]
pub(crate) struct SharedSpares(Arc<Lock<Vec<Buffer>>>);

/// Those of one deque, which only its owner uses.
pub(super) struct Spares {
    own: RefCell<Vec<Buffer>>,
    shared: SharedSpares,
}

impl Spares {
    const MOST_OWN: usize = 2;
    const MOST_SHARED: usize = 256;

    pub(super) fn new(shared: SharedSpares) -> Self {
        Self { own: RefCell::default(), shared }
    }

    pub(super) fn take(&self) -> Buffer {
        self.own.borrow_mut().pop().or_else(|| self.shared.0.lock().pop()).unwrap_or_else(|| buffer(FIRST_CAPACITY))
    }

    /// Keeps the buffer, unless there are enough.
    pub(super) fn give(&self, empty: Buffer) {
        let mut own = self.own.borrow_mut();
        if own.len() < Self::MOST_OWN {
            return own.push(empty);
        }
        let mut shared = self.shared.0.lock();
        if shared.len() < Self::MOST_SHARED {
            shared.push(empty);
        }
    }
}
