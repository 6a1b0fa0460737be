//! A program that is built with `panic = "abort"`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::support::watchdog;

/// The last build of the library before `test` was linked. Building another would take a minute.
fn library(test: &Path) -> PathBuf {
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let files = fs::read_dir(test.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    let is_library = |path: &Path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libvgjs-") && name.ends_with(".rlib")
    };
    files.filter(|path| is_library(path) && modified(path) <= modified(test)).max_by_key(|path| modified(path)).unwrap()
}

#[test]
#[cfg_attr(not(pooled), ignore = "the program would need the sanitizer's flags")]
fn cancelling_needs_no_unwinding_and_a_panic_ends_the_process() {
    let (test, directory) = (env::current_exe().unwrap(), tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    let program = directory.path().join("abort").with_extension(env::consts::EXE_EXTENSION);
    let build = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["--edition=2024", "-Cpanic=abort", "-Cstrip=debuginfo"])
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/process/programs/abort.rs"))
        .arg(format!("--extern=vgjs={}", library(&test).display()))
        .arg(format!("-Ldependency={}", test.parent().unwrap().display()))
        .arg("-o")
        .arg(&program)
        .output()
        .unwrap();
    assert!(build.status.success(), "{}", String::from_utf8_lossy(&build.stderr));

    let run = watchdog(move || Command::new(program).current_dir(&directory).output().unwrap());
    assert_eq!(String::from_utf8_lossy(&run.stdout), "[0, 1, 4, 9] (1, 2) the job was cancelled\n");
    assert!(!run.status.success() && String::from_utf8_lossy(&run.stderr).contains("fatal"));
}
