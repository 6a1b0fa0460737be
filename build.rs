//! Turns the job pools on, except where they would hide a use-after-free from a checker, where
//! the simulator stands in for them, or where the platform cannot map memory.

use std::env::var_os;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is_set = |name| var_os(format!("CARGO_CFG_{name}")).is_some();
    if ["UNIX", "WINDOWS"].into_iter().any(is_set) && !["SANITIZE", "MIRI", "LOOM", "SIM"].into_iter().any(is_set) {
        println!("cargo::rustc-cfg=pooled");
    }
}
