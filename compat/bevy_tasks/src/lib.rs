//! The API of Bevy's `bevy_tasks` on vgjs. A program gets it through `[patch.crates-io]`, and changes no code.
//!
//! [`ComputeTaskPool`], [`AsyncComputeTaskPool`] and [`IoTaskPool`] are three views of one vgjs runtime, whose
//! worker 0 is the thread that sets up the first of them. `docs/bevy.md` in vgjs lists what differs from the original.
//!
//! ```
//! use bevy_tasks::{ComputeTaskPool, TaskPool};
//!
//! let heights = [2.0, 3.0];
//! let fallen = ComputeTaskPool::get_or_init(TaskPool::new).scope(|scope| {
//!     for height in &heights {
//!         scope.spawn(async move { height - 0.5 });
//!     }
//! });
//! assert_eq!(fallen, [1.5, 2.5]);
//! ```
//!
//! Without the `multi_threaded` feature, and on WebAssembly, every task runs on its caller's thread, without vgjs.

#![deny(unsafe_code)]
#![warn(missing_docs)]

pub mod cfg;
pub mod futures;
mod global;
mod iter;
mod local;
mod slice;

#[cfg(all(feature = "multi_threaded", not(target_arch = "wasm32")))]
#[path = "threaded/mod.rs"]
mod backend;
#[cfg(not(all(feature = "multi_threaded", not(target_arch = "wasm32"))))]
#[path = "single_threaded.rs"]
mod backend;

use std::num::NonZero;
use std::pin::Pin;

pub use async_task::Task;
pub use backend::{Scope, TaskPool, TaskPoolBuilder, ThreadExecutor, block_on};
pub use futures_lite;
pub use futures_lite::future::poll_once;
pub use global::{AsyncComputeTaskPool, ComputeTaskPool, IoTaskPool};
pub use iter::ParallelIterator;
pub use local::tick_global_task_pools_on_main_thread;
pub use slice::{ParallelSlice, ParallelSliceMut};

cfg::multi_threaded! {
    pub use backend::ThreadExecutorTicker;
}

/// The pools, the parallel traits and `block_on`, for a glob import.
pub mod prelude {
    pub use crate::{
        AsyncComputeTaskPool, ComputeTaskPool, IoTaskPool, ParallelIterator, ParallelSlice, ParallelSliceMut, block_on,
    };
}

cfg::conditional_send! {
    if {
        /// Any type. On targets with threads it means `Send`.
        pub trait ConditionalSend {}
        impl<T> ConditionalSend for T {}
    } else {
        /// `Send`, except on WebAssembly, where it is any type.
        pub trait ConditionalSend: Send {}
        impl<T: Send> ConditionalSend for T {}
    }
}

/// A future that is [`ConditionalSend`].
pub trait ConditionalSendFuture: Future + ConditionalSend {}
impl<F: Future + ConditionalSend> ConditionalSendFuture for F {}

/// A [`ConditionalSendFuture`] of any type, on the heap.
pub type BoxedFuture<'a, T> = Pin<Box<dyn ConditionalSendFuture<Output = T> + 'a>>;

/// How many CPUs the process may use, or 1 if the system does not say.
pub fn available_parallelism() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}
