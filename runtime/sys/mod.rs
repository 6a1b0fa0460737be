//! The machine and the operating system, and data structures that know neither jobs nor workers.
//!
//! The rest of the crate reaches atomics, locks, fences, the clock, parking and threads only through this folder, so
//! that a model checker can stand in for them. Each module's `unsafe` can be audited alone.

#![allow(unsafe_code)]

pub(crate) mod clock;
pub(crate) mod cpus;
pub(crate) mod fence;
pub(crate) mod park;
#[cfg(sim)]
pub mod sim;
pub(crate) mod slow_path;
pub(crate) mod sync;
pub(crate) mod thread;
