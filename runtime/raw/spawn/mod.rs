//! Jobs that the caller does not wait for at once, and their handles. Each file uses only those before it.

mod handle;

pub mod start;

mod coro;
pub mod generator;

pub use coro::Coro;
pub(crate) use coro::{CancelOnDrop, Progress};
pub use handle::{Failure, RawHandle};
