//! How rayon's API and vgjs work together. `.ci/suites` runs rayon's own tests of that API.

#[allow(dead_code, reason = "vgjs's own tests use the rest")]
#[path = "../../../../tests/api/support/mod.rs"]
mod support;

#[allow(dead_code, reason = "vgjs's own tests use the rest")]
#[path = "../../../../tests/process/isolate.rs"]
mod isolate;

mod global;
mod pools;
mod shared;
