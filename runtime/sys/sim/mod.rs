//! A deterministic simulator that runs the real runtime on many virtual cores, in virtual time.
//!
//! It exists only under `--cfg sim`, where it stands in for the rest of [`sys`](super). Each thread is a stackful
//! coroutine with a core and a clock of its own, and the one whose clock is earliest runs. Time passes only where it
//! is charged: in [`work`], and in the atomics, locks, fences and wakes of the runtime. `docs/simulator.md` has the model.
//!
//! Code in a run must not block its real thread, as std's channels, barriers and `sleep` do. It must not use the global
//! runtime either, whose threads would outlive the run.

#[cfg(any(loom, pooled))]
compile_error!("the simulator replaces loom's primitives and the job pools, so it cannot be built with either");

pub(crate) mod atomic;
mod cache;
mod costs;
pub(crate) mod heap;
pub(crate) mod local;
pub(crate) mod machine;
pub(crate) mod park;
mod profile;
pub(crate) mod sync;
pub(crate) mod thread;
mod timeline;

use std::fmt;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use costs::Costs;
use machine::{Machine, picos, span, step, with};
pub use profile::{Kind, Profile, Site};
pub use thread::JoinHandle;

use super::slow_path;
use super::sync::lock_std;

/// A virtual machine. Equal ones run the same code in exactly the same way.
#[derive(Clone, Debug)]
pub struct Sim {
    /// The number of CPUs that the runtime is told of. Each thread has a core to itself all the same.
    pub cores: usize,
    /// Varies the delays of cache misses and wakes, and with them the order of events.
    pub seed: u64,
    /// What is charged.
    pub costs: Costs,
    /// The virtual time at which a run fails.
    pub time_limit: Duration,
    /// The number of charged operations at which a run fails, which bounds its real time.
    pub step_limit: u64,
    /// Whether a core that spins on the clock skips ahead, by an eighth of the time for which it has seen no change.
    pub skips_spins: bool,
}

impl Sim {
    /// A machine with [`Costs::FAR`], and limits of a virtual minute and a billion steps.
    pub fn new(cores: usize, seed: u64) -> Self {
        let (time_limit, step_limit) = (Duration::from_secs(60), 1_000_000_000);
        Self { cores, seed, costs: Costs::FAR, time_limit, step_limit, skips_spins: true }
    }

    /// Runs `main` as the first virtual thread, until it and all others have ended. A panic of `main` goes on here.
    ///
    /// After a failure, all that the unfinished threads own is leaked.
    pub fn try_run<T: Send + 'static>(&self, main: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
        // Runs share the runtime's statics, so they take turns.
        static TURN: Mutex<()> = Mutex::new(());
        assert!(machine::try_with(|_| ()).is_none(), "a simulation cannot start inside another");
        let _turn = lock_std(&TURN);
        let output = Arc::new(Mutex::new(None));
        let (sim, body) = (self.clone(), thread::catching(main, output.clone()));
        // A new real thread, so that no thread-local of an earlier run is left.
        let ended = std::thread::spawn(move || Machine::run(sim, body)).join().unwrap_or_else(|it| resume_unwind(it));
        if ended.is_err() {
            // A runtime that was leaked as it terminated would keep later runs on the slow path.
            slow_path::set(!(slow_path::RECORDING | slow_path::SPANS), false);
        }
        let output = lock_std(&output).take().map(|output| output.unwrap_or_else(|panic| resume_unwind(panic)));
        ended.map(|()| output.expect("every thread has ended"))
    }

    /// The same, but it panics on a failure.
    #[track_caller]
    pub fn run<T: Send + 'static>(&self, main: impl FnOnce() -> T + Send + 'static) -> T {
        match self.try_run(main) {
            Ok(output) => output,
            Err(failure) => panic!("with {} simulated cores and seed {}: {failure}", self.cores, self.seed),
        }
    }
}

/// Why a run was given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Every thread sleeps, with nobody left to wake it.
    Deadlock,
    /// [`Sim::time_limit`] has passed.
    TimeLimit,
    /// [`Sim::step_limit`] has been reached.
    StepLimit,
}

/// A run that did not end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Why it was given up.
    pub cause: Cause,
    /// The virtual time by then.
    pub time: Duration,
    /// A line for each unfinished thread: its name, its state, and its last access to shared memory.
    pub threads: Vec<String>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} after {:?} of simulated time", self.cause, self.time)?;
        self.threads.iter().try_for_each(|thread| write!(f, "\n  {thread}"))
    }
}

impl std::error::Error for Failure {}

/// Keeps the calling core busy for `cost`.
pub fn work(cost: Duration) {
    step(|machine| machine.work(picos(cost)));
}

/// The virtual time since the run began. Reading it is free.
pub fn now() -> Duration {
    span(with(|machine| machine.now()))
}

/// Puts the calling thread to sleep for exactly `time`.
pub fn sleep(time: Duration) {
    step(|machine| machine.block(Some(picos(time))));
}

/// Sleeps until `condition` holds, for at most `limit`. True if it holds.
///
/// It looks every microsecond at first, and is never later than that or a 32nd of the wait.
pub fn wait_until(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = now();
    while !condition() {
        let waited = now() - start;
        if waited >= limit {
            return false;
        }
        sleep((waited / 32).max(Duration::from_micros(1)).min(limit - waited));
    }
    true
}

/// Starts a virtual thread, on a core of its own.
pub fn spawn<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    thread::Builder::new().spawn(body).expect("a virtual thread can start")
}

/// Where the time of all cores has gone since the last call, or since the run began.
pub fn take_profile() -> Profile {
    with(Machine::take_profile)
}

/// The bytes that this run has allocated and not freed, jobs included.
pub fn heap_bytes() -> isize {
    with(|machine| machine.heap.live_bytes)
}

/// Charges for the process-wide fence.
pub fn fence_all_threads() {
    step(Machine::fence_all_threads);
}
