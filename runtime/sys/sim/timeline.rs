//! Which thread runs next: a tournament tree of the times at which they go on.

use super::machine::{MAX_THREADS, Time};

const NEVER: u64 = u64::MAX;
const ID_BITS: u32 = MAX_THREADS.ilog2();
/// The latest time that fits beside a thread's number: 40 hours.
pub(super) const END_OF_TIME: Time = (NEVER >> ID_BITS) - 1;

/// Node 1 is the root, and each node holds the lesser of its two children: a time, above a thread's number.
pub(super) struct Timeline([u64; 2 * MAX_THREADS]);

impl Timeline {
    pub(super) fn new() -> Self {
        Self([NEVER; 2 * MAX_THREADS])
    }

    pub(super) fn set(&mut self, thread: usize, time: Option<Time>) {
        let mut least = time.map_or(NEVER, |time| time.min(END_OF_TIME) << ID_BITS | thread as u64);
        let mut node = MAX_THREADS + thread % MAX_THREADS;
        while node > 1 {
            self.0[node] = least;
            least = least.min(self.0[node ^ 1]);
            node /= 2;
        }
        self.0[1] = least;
    }

    pub(super) fn get(&self, thread: usize) -> Option<Time> {
        self.node(MAX_THREADS + thread).map(|(_, time)| time)
    }

    pub(super) fn first(&self) -> Option<(usize, Time)> {
        self.node(1)
    }

    fn node(&self, node: usize) -> Option<(usize, Time)> {
        let entry = self.0[node];
        (entry != NEVER).then_some((entry as usize % MAX_THREADS, entry >> ID_BITS))
    }
}
