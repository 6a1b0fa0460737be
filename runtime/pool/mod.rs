//! The parts of a work-stealing pool that know nothing of jobs: queues, spinning and sleeping.

mod backlog;
mod patience;
mod priority;
mod sleep;

pub(crate) use backlog::{Backlog, Contents, Queue, Shelf, position_from_ends};
pub(crate) use patience::{Cores, Spin, Temper, Timer, spin_for};
pub use priority::Priority;
pub(crate) use sleep::{Sleep, Sleeper};
