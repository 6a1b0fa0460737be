//! The API of rayon-core, on the workers of [`vgjs`]. With this crate patched in, rayon and all that uses it
//! share one pool with the program's own jobs.
//!
//! The free functions use the runtime of the calling worker, and on any other thread vgjs's global one. A
//! [`ThreadPool`] is a runtime of its own. Work has the priority of the job that started it.
//!
//! ```
//! use vgjs::prelude::*;
//!
//! let runtime = Runtime::builder().num_threads(3).build()?;
//! let (threads, sum) = runtime.block_on(|| rayon_core::join(rayon_core::current_num_threads, || 2 + 2));
//! assert_eq!((threads, sum), (3, 4));
//! # Ok::<(), vgjs::BuildError>(())
//! ```
//!
//! vgjs's `docs/rayon.md` has the set-up, and the differences from the published crate.

#![deny(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations)]

mod broadcast;
mod builder;
mod configuration;
mod current;
mod error;
mod join;
mod panic;
mod pool;
mod scope;
mod spawn;
mod thread;

pub use broadcast::{BroadcastContext, broadcast, spawn_broadcast};
pub use builder::ThreadPoolBuilder;
#[allow(deprecated)]
pub use configuration::{Configuration, initialize};
pub use current::{
    Yield, current_num_threads, current_thread_has_pending_tasks, current_thread_index, max_num_threads, yield_local,
    yield_now,
};
pub use error::ThreadPoolBuildError;
pub use join::{FnContext, join, join_context};
pub use pool::ThreadPool;
pub use scope::{Scope, ScopeFifo, in_place_scope, in_place_scope_fifo, scope, scope_fifo};
pub use spawn::{spawn, spawn_fifo};
pub use thread::ThreadBuilder;
