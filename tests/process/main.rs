//! Tests that need a process of their own. Each runs this binary again, with only itself selected.

#[allow(dead_code, reason = "the API tests use the rest")]
#[path = "../api/support/mod.rs"]
mod support;

mod abort;
mod allocations;
mod global;
mod heap;
mod isolate;
#[cfg(target_os = "linux")]
mod linux;
mod teardown;
