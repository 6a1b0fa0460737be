//! Tests that need a process of their own. Each runs this binary again, with only itself selected.

#[allow(dead_code, reason = "the API tests use the rest")]
#[path = "../api/support/mod.rs"]
mod support;

mod abort;
mod allocations;
#[cfg(unix)]
mod fork;
mod global;
mod heap;
mod hooks;
mod isolate;
#[cfg(target_os = "linux")]
mod linux;
mod plugins;
#[cfg(target_os = "linux")]
mod realtime;
mod rustc;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod sandbox;
mod settings;
#[cfg(feature = "tracing")]
mod subscribers;
mod teardown;
mod unstarted;
#[cfg(windows)]
mod windows;
