//! Random programs, checked against a serial model.
//!
//! | Variable | Effect |
//! |---|---|
//! | `VGJS_MODEL_SECONDS=N` | runs for N seconds, from a fresh seed |
//! | `VGJS_MODEL_SEED=N` | runs only that program, again and again: a seed does not fix the schedule |

mod capture;
mod errands;
mod generate;
mod jobs;
mod ledger;
mod meddle;
mod program;
mod run;
mod serial;
mod subscriber;
mod wakers;

use std::io::{Write, stderr};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use ledger::Ledger;

/// A program takes milliseconds, so this allows for sanitizers and a busy machine.
const PATIENCE: Duration = Duration::from_secs(20);

fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

/// Runs the program of `seed` under a watchdog, and panics with it if it has a fault.
fn check(seed: u64) {
    let (program, ledger) = (Arc::new(generate::program(seed)), Arc::new(Ledger::default()));
    let (running, ended) = mpsc::channel::<()>();
    let thread = std::thread::spawn({
        let (program, ledger) = (program.clone(), ledger.clone());
        move || (run::run(&program, &ledger), drop(running))
    });
    if ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
        ledger.check(false, || "it hangs".into());
    } else {
        ledger.check(thread.join().is_ok(), || "its main thread panicked".into());
        // The runtime's `on_panic` has one reference.
        ledger.check(Arc::strong_count(&ledger) == 1, || "the runtime or a job is leaked".into());
    }
    let faults = ledger.faults.lock().unwrap().join("\n");
    assert!(faults.is_empty(), "{program}\n{faults}\nrepeat it with VGJS_MODEL_SEED={}", program.seed);
}

#[test]
fn random_programs_do_what_the_serial_model_says() {
    let (seconds, only) = (variable("VGJS_MODEL_SECONDS"), variable("VGJS_MODEL_SEED"));
    let first = seconds.map_or(0, |_| generate::mix(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64) >> 16);
    // Past the test harness's capture, so that it is seen even after a crash.
    let report = |text: String| seconds.into_iter().for_each(|_| writeln!(stderr(), "{text}").unwrap());
    report(only.map_or(format!("seeds from {first}"), |seed| format!("seed {seed}")));
    let (start, mut count) = (Instant::now(), 0);
    while count == 0 || start.elapsed() < Duration::from_secs(seconds.unwrap_or(3)) {
        check(only.unwrap_or(first + count));
        count += 1;
    }
    report(format!("{count} programs passed"));
}
