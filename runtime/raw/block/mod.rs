//! Blocking calls, and what a thread runs while it is in one. Each file uses only those before it.

mod wait_graph;

mod help;

mod block_on;

mod join;
mod scope;

pub use block_on::block_on;
pub use help::wait;
pub use join::join;
pub use scope::{Scope, scope};
pub use wait_graph::{WaiterStub, waiter_left};
