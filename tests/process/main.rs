//! Tests that need a process of their own. Each runs this binary again, with only itself selected.

#[allow(dead_code, reason = "the API tests use the rest")]
#[path = "../api/support/mod.rs"]
mod support;

mod abort;
mod allocations;
mod global;
mod heap;
mod hooks;
mod isolate;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod sandbox;
#[cfg(feature = "tracing")]
mod subscribers;
mod teardown;
mod unstarted;
