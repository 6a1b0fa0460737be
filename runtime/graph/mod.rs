//! A frame's jobs and the order between them, built once and run many times. Each file uses only those before it.

mod plan;
mod ready;

mod timing;

mod run;

mod engine;

mod nodes;
#[allow(unreachable_pub, missing_debug_implementations, reason = "sealed traits mention types that users cannot name")]
mod signature;

mod systems;

pub use nodes::{Graph, NodeId};
pub use signature::{Resources, System};
pub use systems::{SystemBuilder, Systems};
