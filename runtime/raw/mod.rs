//! Jobs as raw memory, behind an interface that is safe for the layers above. `docs/soundness.md` gives the argument.
//!
//! Each folder uses only those before it, and none imports through this file.

#![allow(unsafe_code)]

mod job;

mod exec;

mod fork;

mod block;

mod spawn;

pub use block::Scope;
pub(crate) use block::{block_on, join, scope};
pub(crate) use exec::{Boundary, Owner, Registry, current};
pub use fork::{AwaitToken, Children, LocalChildren, LocalCoro, ScopedCoro};
pub(crate) use fork::{Canceller, Group, JoinChildren};
pub use spawn::Coro;
pub(crate) use spawn::{CancelOnDrop, Failure, Progress, RawHandle, generator, start};
