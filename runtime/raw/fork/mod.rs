//! Making children into jobs, starting them, and collecting what they give. Each file uses only those before it.

mod body;

mod child;

#[allow(clippy::module_inception, reason = "the folder is named after its central step")]
mod fork;

mod children;

mod vec;

mod coro;
mod shapes;

mod group;

pub use body::{AsClosure, Body, Memory};
pub use child::{Child, EraseToken, Jobs, Parts};
pub use children::{AwaitToken, Children, LocalChildren, is_large};
pub use coro::{LocalCoro, ScopedCoro};
pub use fork::{JoinChildren, check_all, fork_checked, has_background, outputs};
pub(crate) use group::{Canceller, Group};
