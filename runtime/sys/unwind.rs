//! Panics in transit, and places that they must not pass. One that is dropped on the way reaches `on_panic`.

use std::any::{Any, TypeId};
use std::cell::Cell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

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
    /// The name of the job in which it began, if that is known.
    pub(crate) job: Option<String>,
}

thread_local! {
    /// The panic that this thread resumed last, which leaves only its payload to whoever catches it next.
    static RESUMED: Cell<Option<(Fingerprint, Option<String>)>> = const { Cell::new(None) };
}

/// A payload's address and type, and a hash of its text: the user's code may catch one and raise another in its place.
type Fingerprint = (usize, TypeId, u64);

fn fingerprint(payload: &Payload) -> Fingerprint {
    let text = BuildHasherDefault::<DefaultHasher>::default().hash_one(message(payload));
    (std::ptr::from_ref(&**payload).addr(), (**payload).type_id(), text)
}

impl Panic {
    pub(crate) fn new(payload: Payload, sink: &PanicSink) -> Box<Self> {
        let resumed = RESUMED.try_with(Cell::take).ok().flatten().filter(|it| it.0 == fingerprint(&payload));
        Box::new(Self { payload: Some(payload), sink: sink.clone(), job: resumed.and_then(|it| it.1) })
    }

    /// Names the job that it has been caught in, unless it came from one that has a name.
    pub(crate) fn in_job(mut self: Box<Self>, name: Option<String>) -> Box<Self> {
        self.job = self.job.take().or(name);
        self
    }

    pub(crate) fn into_payload(mut self) -> Payload {
        self.payload.take().expect("only this call and `drop` take the payload")
    }

    pub(crate) fn resume(mut self) -> ! {
        let (job, payload) = (self.job.take(), self.into_payload());
        let _ = RESUMED.try_with(|resumed| resumed.set(Some((fingerprint(&payload), job))));
        std::panic::resume_unwind(payload)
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
/// this stack, or that this thread has yet to queue. It costs only a landing pad.
#[must_use]
pub(crate) struct AbortOnUnwind;

impl AbortOnUnwind {
    #[inline(always)]
    pub(crate) fn disarm(self) {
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
