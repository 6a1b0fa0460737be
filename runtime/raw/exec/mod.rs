//! Running jobs: a runtime, its threads, and a job's way from a queue to its end. Each file uses only those before it.

mod live;

mod context;

pub mod traced;

mod enqueue;
mod inline_stack;

pub mod waker;

pub mod cancel;

mod finish;

mod run;

mod main_loop;

mod enter;

mod shutdown;

mod survey;
mod threads;

pub mod current;

#[cfg(all(test, loom))]
mod model;

pub use context::{Context, Registry};
pub use enqueue::scope_under;
pub use enter::EnterGuard;
pub use inline_stack::{InlineRun, inline_runs};
pub use main_loop::HelpPolicy;
pub use run::Boundary;
pub use shutdown::Owner;
