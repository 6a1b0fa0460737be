//! Ways to make children, and to give them options.

mod coro;
mod options;

pub use coro::{LocalBody, join_all, local, parallel};
pub use options::JobExt;
