//! The grammar of children: what can be one, and the options that one can have.

mod coro;
mod markers;
mod options;
mod shapes;
pub(crate) mod watched;

pub(crate) use coro::output_or_panic;
pub use coro::{Coro, LocalBody, LocalCoro, ScopedCoro, join_all, local, parallel};
pub use markers::GivesNothing;
pub use options::{Job, JobExt};
