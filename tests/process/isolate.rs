//! Runs the calling test alone in a new process.

use std::env;
use std::process::{Command, ExitStatus, Output};

use crate::support::watchdog;

const INSIDE: &str = "VGJS_TEST_IS_ISOLATED";
/// Printed by the new process once the test's body has returned.
const PASSED: &str = "the isolated test has returned";

/// How a test's own process ended.
#[derive(Debug)]
pub struct Outcome {
    pub passed: bool,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// Ends a test's own process.
pub fn exit_as_passed() -> ! {
    println!("{PASSED}");
    std::process::exit(0)
}

/// Runs `test` in a new process, which `prepare` may set up and which may fail.
pub fn outcome_of(prepare: impl FnOnce(&mut Command) -> &mut Command, test: fn()) -> Outcome {
    if env::var_os(INSIDE).is_some() {
        watchdog(test);
        exit_as_passed();
    }
    let thread = std::thread::current();
    // `.ci/platforms` names the emulator.
    let mut words = env::var_os("VGJS_TEST_RUNNER").into_iter().chain([env::current_exe().unwrap().into()]);
    let mut command = Command::new(words.next().unwrap());
    command
        .args(words)
        .args(["--exact", "--nocapture", thread.name().expect("the harness names a test's thread after it")])
        .env_remove("VGJS_NUM_THREADS")
        .env_remove("VGJS_TRACE")
        .env_remove("VGJS_REAL_FENCES")
        .env(INSIDE, "1");
    let Output { status, stdout, stderr } = prepare(&mut command).output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Outcome { passed: status.success() && stdout.contains(PASSED), status, stdout, stderr }
}

/// Runs `test` in a new process that has these environment variables. Gives that one's stderr.
pub fn isolated_with(variables: &[(&str, &str)], test: fn()) -> String {
    let Outcome { passed, status, stdout, stderr } = outcome_of(|it| it.envs(variables.iter().copied()), test);
    assert!(passed, "{status} with {variables:?}\n{stdout}\n{stderr}");
    stderr
}

pub fn isolated(test: fn()) {
    isolated_with(&[], test);
}

/// Runs `test` in three processes, whose global runtimes have 1, 2 and 8 workers.
pub fn with_each_global_size(test: fn()) {
    for size in ["1", "2", "8"] {
        isolated_with(&[("VGJS_NUM_THREADS", size)], test);
    }
}

/// The size that [`with_each_global_size`] has asked for.
pub fn global_size() -> usize {
    env::var("VGJS_NUM_THREADS").unwrap().parse().unwrap()
}
