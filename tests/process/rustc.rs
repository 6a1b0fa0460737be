//! Builds the files in `programs/` against the libraries that this test was linked with.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The folder of the test and its dependencies.
pub fn dependencies() -> PathBuf {
    env::current_exe().unwrap().parent().unwrap().to_owned()
}

/// Names the last build of a library before this test was linked. Building another would take a minute.
pub fn link(name: &str) -> String {
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let linked = modified(&env::current_exe().unwrap());
    let files = fs::read_dir(dependencies()).unwrap().map(|entry| entry.unwrap().path());
    let is_library = |path: &Path| {
        let file = path.file_name().unwrap().to_string_lossy();
        file.starts_with(&format!("lib{name}-")) && file.ends_with(".rlib")
    };
    let library = files.filter(|path| is_library(path) && modified(path) <= linked).max_by_key(|path| modified(path));
    format!("--extern={name}={}", library.unwrap().display())
}

/// Runs rustc, which must succeed, and gives what it printed.
pub fn rustc(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> String {
    let run = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).args(arguments).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    String::from_utf8(run.stdout).unwrap()
}

/// Compiles `programs/{source}`, which may use vgjs, to `output`.
pub fn build(source: &str, output: &Path, options: &[&str]) {
    let source = format!("{}/tests/process/programs/{source}", env!("CARGO_MANIFEST_DIR"));
    let (vgjs, search) = (link("vgjs"), format!("-Ldependency={}", dependencies().display()));
    let common = ["--edition=2024", "-Cstrip=debuginfo", &source, &vgjs, &search, "-o", output.to_str().unwrap()];
    rustc(common.iter().chain(options));
}
