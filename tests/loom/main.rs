//! Models of the real runtime, through its public API. Run them with `.ci/loom`.
//!
//! loom reports a lost wake-up as a deadlock, a missing ordering as a race on a [`support::Data`], and
//! a job that is never freed as a leak. The models of private parts are in the `model.rs` files of `runtime/`.

#![cfg(loom)]

mod blocked;
mod joining;
mod lifecycle;
mod main_thread;
mod sleeping;
mod states;
mod support;
