//! Ways to make children, and to give them options.

mod coro;
mod future;
mod options;

pub use coro::{LocalBody, join_all, local, parallel};
pub(crate) use future::output_or_panic;
pub use options::JobExt;
