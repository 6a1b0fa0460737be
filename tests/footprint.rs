//! What adding vgjs, with its default features, does to a program that hardly uses it.
//!
//! The compiler loads only the crates that a program names, and theirs. So this file names none but vgjs: what the
//! other tests depend on, serde_json among it, then has no effect here.

use std::collections::BTreeSet;
use std::process::Command;

/// None of this compiles once a crate is loaded that compares std's types with its own, as serde_json does.
#[test]
#[cfg(not(feature = "tracing-chrome"))]
fn comparisons_still_infer_their_types() {
    let numbers: Vec<i32> = vgjs::block_on(Vec::new);
    assert_eq!(&numbers, &[]);
    assert_eq!(0_u64, Default::default());
    assert_eq!(0.5_f32, "0.5".parse().unwrap());
}

#[test]
fn a_default_build_has_at_most_25_crates() {
    let tree = Command::new(env!("CARGO"))
        .args(["tree", "--locked", "--package=vgjs", "--edges=normal,build", "--prefix=none", "--color=never"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(tree.status.success(), "{}", String::from_utf8_lossy(&tree.stderr));

    let tree = String::from_utf8(tree.stdout).unwrap();
    // Each line is "name version", and then perhaps remarks in parentheses.
    let crates: BTreeSet<_> = tree.lines().filter_map(|line| line.split(" (").next()).collect();
    assert!(crates.iter().any(|name| name.starts_with("tracing ")), "spans are on by default: {crates:#?}");
    assert!(crates.len() <= 25, "{} crates: {crates:#?}", crates.len());
}
