//! The grammar of children: what can be one, and the options that one can have.

mod coro;
mod options;
mod shapes;

pub(crate) use coro::output_or_panic;
pub use coro::{Coro, LocalBody, LocalCoro, ScopedCoro, join_all, local, parallel};
pub use options::{Job, JobExt};
pub use shapes::GivesNothing;
