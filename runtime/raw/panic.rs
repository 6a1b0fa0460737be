//! Panics in transit. One that is dropped on the way reaches the runtime's `on_panic`.

use std::any::Any;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::job::Job;

/// What `catch_unwind` catches.
pub(crate) type Payload = Box<dyn Any + Send>;

/// The text of a panic, if it has one.
pub(crate) fn message(payload: &Payload) -> Option<&str> {
    payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref::<String>().map(String::as_str))
}

/// Where panics go that nobody is waiting for.
#[derive(Clone, Default)]
pub(crate) struct PanicSink(pub(crate) Option<Arc<dyn Fn(Payload) + Send + Sync>>);

impl PanicSink {
    /// Never unwinds.
    #[cold]
    pub(crate) fn report(&self, payload: Payload) {
        let reported = catch_unwind(AssertUnwindSafe(|| match &self.0 {
            Some(on_panic) => on_panic(payload),
            None => {
                let message = message(&payload).unwrap_or("(no message)");
                let _ = writeln!(std::io::stderr(), "vgjs: nothing was waiting for this panic in a job: {message}");
            }
        }));
        // The panic hook has shown a panic of `on_panic`'s own. Its payload may panic in turn.
        if let Err(payload) = reported {
            catch_unwind(AssertUnwindSafe(|| drop(payload))).unwrap_or_else(std::mem::forget);
        }
    }

    /// Calls the user's code from a place that must not unwind.
    #[inline]
    pub(crate) fn guard<R>(&self, call: impl FnOnce() -> R) -> Option<R> {
        catch_unwind(AssertUnwindSafe(call)).map_err(|payload| self.report(payload)).ok()
    }
}

/// A caught panic that somebody has yet to see.
pub(crate) struct Panic {
    payload: Option<Payload>,
    sink: PanicSink,
}

impl Panic {
    pub(super) fn new(payload: Payload, sink: &PanicSink) -> Box<Self> {
        Box::new(Self { payload: Some(payload), sink: sink.clone() })
    }

    pub(crate) fn into_payload(mut self) -> Payload {
        self.payload.take().expect("only this call and `drop` take the payload")
    }

    pub(super) fn resume(self) -> ! {
        std::panic::resume_unwind(self.into_payload())
    }
}

impl Drop for Panic {
    fn drop(&mut self) {
        if let Some(payload) = self.payload.take() {
            self.sink.report(payload);
        }
    }
}

/// Aborts the process if it is dropped. It covers the runtime's own code while jobs may be running that borrow from
/// this stack, or that this thread holds. It costs only a landing pad.
#[must_use]
pub(super) struct AbortOnUnwind;

impl AbortOnUnwind {
    #[inline(always)]
    pub(super) fn disarm(self) {
        std::mem::forget(self);
    }
}

impl Drop for AbortOnUnwind {
    #[inline(always)]
    fn drop(&mut self) {
        /// Never unwinds, as its ABI tells the compiler.
        #[cold]
        #[inline(never)]
        extern "C" fn abort() -> ! {
            let _ = writeln!(std::io::stderr(), "vgjs: aborting, since this panic would unwind past unfinished jobs");
            std::process::abort()
        }
        abort()
    }
}

impl Job {
    /// Records a panic of a started job that the caller holds.
    #[cold]
    pub(super) fn fail(self, payload: Payload) {
        let (extra, runtime) = (self.ensure_extra(), self.tree().runtime());
        extra.set_panic(Panic::new(payload, &runtime.config.on_panic));
        if extra.is_vital.get() {
            runtime.terminate();
        }
    }

    /// For whoever disposes of a finished root's result. It is taken even if it is not needed, since the last
    /// reference runs the callback's destructor, which must not happen wherever the job is freed.
    #[inline]
    pub(super) fn take_sink(self) -> PanicSink {
        self.extra().map(|extra| extra.sink.take()).unwrap_or_default()
    }

    /// The job's first panic, or one that came up from a job that it scheduled.
    #[inline]
    pub(super) fn take_panic(self) -> Option<Box<Panic>> {
        self.extra()?.take_panic()
    }
}
