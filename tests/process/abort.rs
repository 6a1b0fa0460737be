//! A program that is built with `panic = "abort"`.

use std::env;
use std::process::Command;

use crate::rustc::build;
use crate::support::watchdog;

#[test]
#[cfg_attr(not(pooled), ignore = "the program would need the sanitizer's flags")]
#[cfg_attr(emulated, ignore = "it runs rustc, which is not there for the emulated system")]
fn cancelling_needs_no_unwinding_and_a_panic_ends_the_process() {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = directory.path().join("abort").with_extension(env::consts::EXE_EXTENSION);
    build("abort.rs", &program, &["-Cpanic=abort"]);

    let run = watchdog(move || Command::new(program).current_dir(&directory).output().unwrap());
    assert_eq!(String::from_utf8_lossy(&run.stdout), "[0, 1, 4, 9] (1, 2) the job was cancelled\n");
    assert!(!run.status.success() && String::from_utf8_lossy(&run.stderr).contains("fatal"));
}
