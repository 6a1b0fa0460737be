//! What `#[coro]`, `#[main]` and `#[test]` accept, and what the code that they generate does.
//!
//! The lints below are a strict user's: generated code must pass them all.

#![deny(warnings, unused_qualifications, unused_lifetimes)]
#![deny(clippy::pedantic, clippy::undocumented_unsafe_blocks)]

mod macros {
    #[forbid(unsafe_code)]
    mod arguments;
    #[forbid(unsafe_code)]
    mod blocks;
    #[forbid(unsafe_code)]
    mod bodies;
    #[forbid(unsafe_code)]
    mod entry_points;
    #[forbid(unsafe_code)]
    mod fragments;
    #[forbid(unsafe_code)]
    mod methods;
    #[forbid(unsafe_code)]
    mod signatures;
    #[forbid(unsafe_code)]
    mod std_macros;
    mod with_unsafe;
}

use std::panic::{AssertUnwindSafe, catch_unwind};

use vgjs::{Coro, LocalCoro, ScopedCoro, block_on, coro};

#[coro]
async fn sum(values: &[u32]) -> u32 {
    values.iter().sum()
}

#[coro]
async fn double(value: u32) -> u32 {
    value * 2
}

/// The message of the panic that `run` raises.
fn panic_message<T>(run: impl FnOnce() -> T) -> String {
    let payload = catch_unwind(AssertUnwindSafe(run)).err().expect("a panic");
    match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => (*payload.downcast::<&str>().expect("a message")).to_owned(),
    }
}
