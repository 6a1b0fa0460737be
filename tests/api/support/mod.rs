//! What the tests share: runtimes under a watchdog, and probes that jobs report to.

mod probes;
mod rig;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

pub use probes::*;
pub use rig::*;
pub use vgjs::prelude::*;

/// `count`, or far fewer in a build for a sanitizer or an emulator.
pub const fn scaled(count: usize) -> usize {
    if cfg!(all(pooled, not(emulated))) { count } else { count / 20 }
}

/// The two kinds of job.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Closure,
    /// It suspends once before it does its work.
    Coroutine,
}

pub const KINDS: [Kind; 2] = [Kind::Closure, Kind::Coroutine];

impl Kind {
    pub fn job<'a, T: Send + 'a>(self, work: impl FnOnce() -> T + Send + 'a) -> ScopedCoro<'a, T> {
        match self {
            Self::Closure => parallel(work),
            Self::Coroutine => ScopedCoro::new(async move {
                yield_now().await;
                work()
            }),
        }
    }
}

/// The index of the worker that calls it.
pub fn here() -> usize {
    vgjs::current_thread_index().expect("jobs run only on workers")
}

/// Panics without the noise of the panic hook.
pub fn fail(message: &'static str) {
    resume_unwind(Box::new(message));
}

/// The text of a panic.
pub fn text(payload: Box<dyn Any + Send>) -> String {
    let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
    literal.or_else(|| payload.downcast_ref::<String>().cloned()).expect("the panic has a text")
}

/// The text of the panic that `call` must raise.
#[track_caller]
pub fn panic_of<T>(call: impl FnOnce() -> T) -> String {
    text(catch_unwind(AssertUnwindSafe(call)).err().expect("the call should have panicked"))
}

#[track_caller]
pub fn assert_panics<T>(part: &str, call: impl FnOnce() -> T) {
    let message = panic_of(call);
    assert!(message.contains(part), "{message:?} does not mention {part:?}");
}

#[track_caller]
pub fn assert_cancelled<T>(handle: JoinHandle<T>) {
    let error = handle.wait().err().expect("the job should have no value");
    assert!(error.is_cancelled() && !error.is_panic(), "{error}");
}

/// Offers the core to other threads until `done`, for a state that nothing signals.
pub fn spin_until(mut done: impl FnMut() -> bool) {
    while !done() {
        std::thread::yield_now();
    }
}

/// Keeps the caller busy for a pseudo-random few microseconds, to vary a race.
pub fn jitter(seed: usize) {
    let steps = (seed as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 53;
    (0..steps >> (seed % 8)).for_each(|step| _ = std::hint::black_box(step));
}
