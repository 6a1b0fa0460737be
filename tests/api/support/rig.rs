//! Runs a test on runtimes of each size, and fails it if it hangs.

use std::ops::Deref;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use vgjs::{Builder, Handle, Runtime};

use super::{Counter, Log, counters, log, text};

const PATIENCE: Duration = Duration::from_secs(60);

/// Runs `test` on a thread of its own, and fails if that does not end.
pub fn watchdog<T: Send + 'static>(test: impl FnOnce() -> T + Send + 'static) -> T {
    let (running, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _running = running;
        test()
    });
    assert_ne!(ended.recv_timeout(PATIENCE), Err(RecvTimeoutError::Timeout), "the test hangs");
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

/// A kind of runtime.
#[derive(Clone, Copy)]
pub struct Setup {
    pub threads: usize,
    /// Whether the test's thread is worker 0.
    pub on_caller: bool,
    /// What reached `on_panic`. The test fails if it leaves anything here.
    pub strays: Log<String>,
}

impl Setup {
    pub fn builder(self) -> Builder {
        let builder = Runtime::builder().num_threads(self.threads).on_panic(move |panic| self.strays.push(text(panic)));
        if self.on_caller { builder.use_current_thread() } else { builder }
    }

    pub fn build(self) -> Runtime {
        self.builder().build().unwrap()
    }

    /// The highest worker index.
    pub fn last(self) -> usize {
        self.threads - 1
    }
}

/// A running runtime, and how it was set up.
pub struct Rig {
    handle: Handle,
    pub setup: Setup,
}

impl Deref for Rig {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Rig {
    /// Holds each of `workers` in a job until one is added to the counter that this gives.
    pub fn occupy(&self, workers: std::ops::Range<usize>) -> Counter {
        let [held, release] = counters();
        for worker in workers.clone() {
            self.spawn(vgjs::JobExt::on_thread(move || (held.add(), release.wait_for(1)), worker));
        }
        held.wait_for(workers.len());
        release
    }
}

/// The setups that a test runs in.
#[derive(Clone, Copy)]
pub struct Setups(pub &'static [usize], pub &'static [bool]);

pub const ALL: Setups = Setups(&[1, 2, 8], &[false, true]);
pub const PARALLEL: Setups = Setups(&[2, 8], &[false, true]);
pub const WIDE: Setups = Setups(&[1, 2, 3, 8, 32], &[false, true]);
pub const WIDE_PARALLEL: Setups = Setups(&[2, 3, 8, 32], &[false, true]);
pub const SOLE: Setups = Setups(&[1], &[false, true]);
pub const ON_CALLER: Setups = Setups(&[1, 2, 8], &[true]);
pub const OFF_CALLER: Setups = Setups(&[1, 2, 8], &[false]);
/// For tests that are too costly to repeat.
pub const ONCE: Setups = Setups(&[2], &[true]);

impl Setups {
    /// For a test that builds and ends its runtimes itself.
    pub fn each(self, test: impl Fn(Setup) + Copy + Send + 'static) {
        for &threads in self.0 {
            for &on_caller in self.1 {
                println!("{threads} workers, use_current_thread: {on_caller}");
                let setup = Setup { threads, on_caller, strays: log() };
                watchdog(move || test(setup));
                assert_eq!(setup.strays.take(), [""; 0], "unexpected panics reached `on_panic`");
            }
        }
    }

    /// Runs `test` on the thread that built the runtime.
    pub fn run(self, test: impl Fn(&Rig) + Copy + Send + 'static) {
        self.each(move |setup| {
            let runtime = setup.build();
            test(&Rig { handle: runtime.handle(), setup });
        });
    }

    /// Runs `test` on a thread that is no worker and so may block, while every worker is at work.
    pub fn drive(self, test: impl Fn(&Rig) + Copy + Send + 'static) {
        self.run(move |rig| {
            let [started, ended] = counters();
            thread::scope(|scope| {
                scope.spawn(move || {
                    let _ended = ended.token();
                    started.wait_for(1);
                    test(rig);
                });
                rig.block_on(async move {
                    started.add();
                    ended.reaches(1).await;
                });
            });
        });
    }
}
