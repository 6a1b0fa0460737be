//! A job system for game engines and other CPU-bound programs: one worker per core, no main or render
//! thread, and everything is a job.
//!
//! A coroutine awaits *children*: closures, futures, other coroutines, and tuples and vectors of them.
//! They run in parallel and may borrow from their parent, whose thread goes on with other work.
//!
//! ```
//! use vgjs::prelude::*;
//!
//! #[vgjs::coro]
//! async fn sum(numbers: &[u64]) -> u64 {
//!     if numbers.len() <= 1024 {
//!         return numbers.iter().sum();
//!     }
//!     let (left, right) = numbers.split_at(numbers.len() / 2);
//!     let (left, right) = (sum(left), sum(right)).await;
//!     left + right
//! }
//!
//! #[vgjs::main]
//! async fn main() {
//!     let numbers: Vec<u64> = (1..=100_000).collect();
//!     let (total, largest) = (sum(&numbers), || numbers.iter().max()).await;
//!     assert_eq!((total, largest), (5_000_050_000, Some(&100_000)));
//! }
//! ```
//!
//! # Which call to use
//!
//! | Call | Waits | May borrow | Gives |
//! |---|---|---|---|
//! | `children.await` in a [`#[coro]`](coro), [`#[main]`](main) or [`#[test]`](test) body | suspends | yes | the values |
//! | [`parallel`], [`join_all`], [`join_all_limited`], in any async code | suspends | only in those bodies | the values |
//! | [`race`], [`try_join`], [`timeout`] | suspends, and cancels the rest | only in those bodies | the first value, or the values or an error |
//! | [`par_for_each`], [`par_map`], [`par_reduce`], [`par_fold`], [`par_try_for_each`], [`Systems::run`], [`Graph::run`] | suspends | only in those bodies | the result |
//! | [`block_on`], [`blocking::join`] | blocks, and helps | yes | the values |
//! | [`blocking::scope`] | blocks, and helps | yes | its closure's value |
//! | [`schedule`], [`schedule_with_handle`] | no: they become children of the running job | no | nothing, or a [`JoinHandle`] |
//! | [`continuation`] | no: they start when the running job has finished | no | nothing |
//! | [`spawn`], [`spawn_local`] | no: they have no parent | no | a [`JoinHandle`] |
//!
//! Each takes any [`Children`], and [`JobExt`] gives children a thread, a priority or a name. The
//! [`Runtime`] is the pool of workers, and [`trace`] shows what they did.

#![deny(unsafe_code)]
#![warn(missing_docs, missing_debug_implementations, unreachable_pub)]

// The macros name this crate by its path.
extern crate self as vgjs;

// Each layer uses only those before it.
#[allow(unreachable_pub, missing_debug_implementations, reason = "sealed traits mention types that users cannot name")]
mod sys;

pub mod trace;

mod pool;

mod census;
mod config;
mod error;
mod global;
mod global_ban;
#[allow(unreachable_pub, missing_debug_implementations, reason = "sealed traits mention types that users cannot name")]
mod markers;
mod options;
mod threads;
mod unstarted;

#[allow(unreachable_pub, missing_debug_implementations, reason = "sealed traits mention types that users cannot name")]
mod raw;

mod children;

pub mod blocking;
mod builder;
mod combine;
mod control;
mod dump;
mod generator;
mod graph;
mod handle;
mod loops;
mod phase;
mod runtime;
mod start;

#[doc(hidden)]
#[path = "expansion.rs"]
pub mod __private;

pub use builder::{Builder, WorkerThread};
pub use children::{JobExt, LocalBody, join_all, local, parallel};
pub use combine::{Elapsed, RaceChildren, TryChildren, join_all_limited, race, timeout, try_join};
pub use control::{current_num_threads, current_thread_index, is_cancelled, move_to, move_to_any, yield_now};
pub use dump::{Dump, dump};
pub use error::{BuildError, MAX_THREADS};
pub use generator::{Generator, Resume, Yield, Yielder};
pub use graph::{Graph, NodeId, Resources, System, SystemBuilder, Systems};
pub use handle::{JoinError, JoinHandle};
pub use loops::{Items, par_fold, par_for_each, par_map, par_reduce, par_try_for_each};
pub use markers::GivesNothing;
pub use options::Job;
pub use phase::Phase;
pub use pool::{Priority, WorkerStats};
pub use raw::{Children, Coro, LocalChildren, LocalCoro, ScopedCoro};
pub use runtime::{
    Handle, Runtime, Stats, is_terminated, run_pending, set_num_threads, stats, terminate, wait_for_termination,
};
pub use start::{block_on, continuation, schedule, schedule_with_handle, spawn, spawn_local, with_allocator};
#[cfg(sim)]
#[doc(hidden)]
pub use sys::sim;
pub use vgjs_macros::{coro, job, main, test};

/// Compiles and runs the Rust in the README and in `docs/`.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/guide.md")]
    struct Guide;
    #[doc = include_str!("../docs/tracing.md")]
    struct Tracing;
    #[doc = include_str!("../docs/from-rayon-and-tokio.md")]
    struct FromRayonAndTokio;
    #[doc = include_str!("../docs/from-vgjs.md")]
    struct FromVgjs;
    #[doc = include_str!("../docs/architecture.md")]
    struct Architecture;
    #[doc = include_str!("../docs/soundness.md")]
    struct Soundness;
}

/// What most programs need: `use vgjs::prelude::*;`.
///
/// It leaves out `main` and `test`, which would hide the standard ones, and all of [`blocking`].
pub mod prelude {
    pub use crate::{
        Children, Coro, Generator, Job, JobExt, JoinError, JoinHandle, LocalChildren, LocalCoro, Priority, Runtime,
        ScopedCoro, Systems, Yielder, block_on, continuation, coro, join_all, local, move_to, move_to_any,
        par_for_each, par_map, par_reduce, parallel, schedule, schedule_with_handle, spawn, spawn_local, yield_now,
    };
}
