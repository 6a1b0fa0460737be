//! Starting and joining virtual threads, with the methods of std's.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::thread::Result;
use std::{fmt, io};

use super::machine::{Body, cost, step};
use super::park::{self, Parker};
use super::sync::lock_std;

type Output<T> = Arc<Mutex<Option<Result<T>>>>;

/// All that a thread does: `body`, and then the destructors of its thread-locals.
pub(super) fn catching<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static, output: Output<T>) -> Body {
    Box::new(move || {
        let result = catch_unwind(AssertUnwindSafe(body));
        super::local::drop_all();
        *lock_std(&output) = Some(result);
    })
}

pub(crate) struct Builder {
    name: String,
    stack_size: usize,
}

impl Builder {
    pub(crate) fn new() -> Self {
        Self { name: "unnamed".into(), stack_size: 2 << 20 }
    }

    pub(crate) fn name(self, name: String) -> Self {
        Self { name, ..self }
    }

    pub(crate) fn stack_size(self, stack_size: usize) -> Self {
        Self { stack_size, ..self }
    }

    pub(crate) fn spawn<T: Send + 'static>(
        self,
        body: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<JoinHandle<T>> {
        let (output, (ended, end)) = (Output::default(), park::pair());
        let body = catching(body, output.clone());
        let body = Box::new(move || {
            body();
            end.unpark();
        });
        step(|machine| machine.start_thread(self.name, self.stack_size, body))?;
        Ok(JoinHandle { output, ended })
    }
}

/// A virtual thread.
pub struct JoinHandle<T> {
    output: Output<T>,
    ended: Parker,
}

impl<T> JoinHandle<T> {
    /// Sleeps until the thread has ended, and gives its value or its panic.
    #[track_caller]
    pub fn join(self) -> Result<T> {
        self.ended.park();
        lock_std(&self.output).take().expect("a thread leaves its output before it ends")
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").finish_non_exhaustive()
    }
}

pub(crate) fn yield_now() {
    step(|machine| machine.spin(cost(machine.sim.costs.yield_now)));
}
