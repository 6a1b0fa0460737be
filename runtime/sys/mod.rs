//! The machine and the operating system, and data structures that know neither jobs nor workers.
//!
//! The rest of the crate reaches atomics, locks, fences, the clock, parking and threads only through this folder, so
//! that a model checker can stand in for them. Each module's `unsafe` can be audited alone.

#![allow(unsafe_code)]

pub(crate) mod alloc;
pub(crate) mod clock;
pub(crate) mod cpus;
pub(crate) mod deque;
pub(crate) mod exit;
pub(crate) mod fence;
pub(crate) mod lend;
#[cfg(all(test, loom))]
pub(crate) mod model;
pub(crate) mod origin;
pub(crate) mod park;
#[cfg(sim)]
pub mod sim;
pub(crate) mod slice;
pub(crate) mod slot;
pub(crate) mod slow_path;
pub(crate) mod static_mutex;
pub(crate) mod sync;
pub(crate) mod thread;
pub(crate) mod ticks;
pub(crate) mod unwind;

/// Calls `$apply!` for each size of tuple, with a type, a marker type and an index for each member.
macro_rules! for_each_tuple {
    ($apply:ident) => {
        for_each_tuple!($apply [] (A MA 0) (B MB 1) (C MC 2) (D MD 3) (E ME 4) (F MF 5)
            (G MG 6) (H MH 7) (I MI 8) (J MJ 9) (K MK 10) (L ML 11));
    };
    ($apply:ident [$($done:tt)*]) => {};
    ($apply:ident [$($done:tt)*] $next:tt $($rest:tt)*) => {
        $apply!($($done)* $next);
        for_each_tuple!($apply [$($done)* $next] $($rest)*);
    };
}
pub(crate) use for_each_tuple;
