//! Reports each run of a job to `tracing`, as a span under the user's span that was current where the job was made.
//!
//! A job span is never the parent of another: subscribers close a chain of spans recursively, and jobs nest deeper than
//! any stack.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use tracing::level_filters::{LevelFilter, STATIC_MAX_LEVEL};
use tracing::{Span, Value, field};
use tracing_core::dispatcher::{self, DefaultGuard, Dispatch};
use tracing_core::subscriber::NoSubscriber;
use tracing_core::{Callsite, Interest, Kind, Level, Metadata};

use super::notes::Label;
use crate::sys::slow_path;

/// The target of all spans and events.
pub(super) const TARGET: &str = "vgjs";

static CALLSITE: JobCallsite = JobCallsite;
static JOB: Metadata<'static> = tracing_core::metadata! {
    name: "job",
    target: TARGET,
    level: Level::TRACE,
    fields: &["name", "id"],
    callsite: &CALLSITE,
    kind: Kind::SPAN,
};

thread_local! {
    /// The user's span of the innermost job whose span this thread is in.
    static INHERITED: RefCell<UserSpan> = const { RefCell::new(UserSpan(None)) };
}

/// Unlike the callsite that `span!` makes, this one passes changes of interest on to the slow-path flags.
struct JobCallsite;

impl Callsite for JobCallsite {
    fn set_interest(&self, interest: Interest) {
        slow_path::set(slow_path::SPANS, Level::TRACE <= STATIC_MAX_LEVEL && !interest.is_never());
    }

    fn metadata(&self) -> &Metadata<'_> {
        &JOB
    }
}

/// Asks to be told, from now on, whether any subscriber wants job spans.
pub(super) fn register() {
    static REGISTERED: Once = Once::new();
    thread_local!(static IS_ASKING: Cell<bool> = const { Cell::new(false) });
    // A subscriber that is being asked may start a runtime, which would then wait for this very call.
    if !IS_ASKING.replace(true) {
        let asked = panic::catch_unwind(|| REGISTERED.call_once_force(|_| tracing_core::callsite::register(&CALLSITE)));
        IS_ASKING.set(false);
        asked.unwrap_or_else(|payload| panic::resume_unwind(payload));
    }
}

fn is_job(metadata: &Metadata<'_>) -> bool {
    metadata.callsite() == JOB.callsite()
}

pub(super) fn mark(name: &'static str) {
    tracing::event!(name: "mark", target: TARGET, Level::TRACE, name = %name);
}

pub(super) fn counter(name: &'static str, value: f64) {
    tracing::event!(name: "counter", target: TARGET, Level::TRACE, name = %name, value);
}

/// A zone's span, entered until this is dropped.
pub(super) struct ZoneSpan {
    _entered: tracing::span::EnteredSpan,
}

impl ZoneSpan {
    pub(super) fn enter(name: &'static str) -> Self {
        Self { _entered: tracing::trace_span!(target: TARGET, "zone", name = %name).entered() }
    }
}

/// The subscriber and the user's span that were current where a job was made.
#[derive(Clone, Default)]
pub(crate) struct UserSpan(Option<Arc<Context>>);

struct Context {
    subscriber: Dispatch,
    span: Span,
}

impl UserSpan {
    /// The current span or, if that is a job's, the user's span of that job.
    #[inline]
    pub(crate) fn current() -> Self {
        if slow_path::flags() & slow_path::SPANS == 0 { Self(None) } else { Self::capture() }
    }

    fn capture() -> Self {
        let subscriber = dispatcher::get_default(Dispatch::clone);
        if subscriber.is::<NoSubscriber>() {
            Self(None)
        } else if subscriber.current_span().metadata().is_some_and(is_job) {
            INHERITED.try_with(|inherited| inherited.borrow().clone()).unwrap_or_default()
        } else {
            Self(Some(Arc::new(Context { subscriber, span: Span::current() })))
        }
    }

    /// Makes this the span that jobs made on this thread inherit, and returns the one that was.
    fn swap_in(self) -> Self {
        INHERITED.try_with(|inherited| inherited.replace(self)).unwrap_or_default()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // A registry closes the span's parent through the thread's default subscriber, and this may be any thread.
        let span = std::mem::replace(&mut self.span, Span::none());
        contain(|| dispatcher::with_default(&self.subscriber, || drop(span)));
    }
}

/// A job's span, entered until this is dropped.
pub(super) struct JobSpan {
    _entered: Box<Entered>,
}

struct Entered {
    span: Span,
    outer: UserSpan,
    _subscriber: Option<DefaultGuard>,
}

impl JobSpan {
    pub(super) fn enter(label: Label, user: &UserSpan) -> Option<Self> {
        // The job goes to the subscriber that knows its parent, even if that is the default of just one other thread.
        let context = user.0.as_deref();
        let subscriber = context.map(|context| dispatcher::set_default(&context.subscriber));
        if Level::TRACE > LevelFilter::current() || !dispatcher::get_default(|current| current.enabled(&JOB)) {
            return None;
        }

        let (name, fields) = (field::display(label.name), JOB.fields());
        let (name_field, id_field) = (fields.field("name")?, fields.field("id")?);
        let values: [(_, Option<&dyn Value>); 2] = [(&name_field, Some(&name)), (&id_field, Some(&label.id))];
        let span = Span::child_of(context.and_then(|context| context.span.id()), &JOB, &fields.value_set(&values));

        // Built first, so that the span is left again if one layer panics after another has entered it.
        let entered = Box::new(Entered { span, outer: user.clone().swap_in(), _subscriber: subscriber });
        entered.span.with_subscriber(|(id, subscriber)| subscriber.enter(id));
        Some(Self { _entered: entered })
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        let _inner = std::mem::take(&mut self.outer).swap_in();
        let span = std::mem::replace(&mut self.span, Span::none());
        let left = panic::catch_unwind(AssertUnwindSafe(|| span.with_subscriber(|(id, it)| it.exit(id))));
        let closed = panic::catch_unwind(AssertUnwindSafe(|| drop(span)));
        // A second panic would abort the process, so only the first travels on. The panic hook has seen them all.
        if let Err(payload) = left.and(closed)
            && !std::thread::panicking()
        {
            panic::resume_unwind(payload);
        }
    }
}

/// Calls a subscriber from a place that must not unwind. The panic hook still reports its panic.
fn contain(f: impl FnOnce()) {
    let _ = panic::catch_unwind(AssertUnwindSafe(f));
}
