//! A global subscriber that panics or uses vgjs.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::{Interest, set_global_default};
use tracing::{Event, Metadata, Subscriber};
use tracing_core::span::Current;

use crate::isolate::isolated;
use crate::support::*;

/// Wants every span, and calls these functions when it is told of a callsite or asked for the current span.
struct Calling {
    on_callsite: fn(),
    on_current_span: fn(),
}

impl Subscriber for Calling {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        (self.on_callsite)();
        Interest::always()
    }

    fn current_span(&self) -> Current {
        (self.on_current_span)();
        Current::none()
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

thread_local! {
    /// The subscriber panics when this thread next asks for the current span.
    static IS_ARMED: Cell<bool> = const { Cell::new(false) };
}

/// Blocks worker 0 until it has slept, with the subscriber armed, while a child on worker 1 owns a token.
#[coro]
async fn block_until_asleep(_: Yielder<(), ()>, dropped: Counter) {
    let sleeps = || vgjs::stats().workers[0].sleeps;
    let ([started], sleeps_before, token) = (counters(), keep(AtomicU64::new(u64::MAX)), dropped.token());
    let far = move || {
        let _token = token;
        started.add();
        spin_until(|| sleeps() > sleeps_before.load(SeqCst));
    };
    let near = move || {
        started.wait_for(1);
        sleeps_before.store(sleeps(), SeqCst);
        IS_ARMED.set(true);
    };
    let result = catch_unwind(AssertUnwindSafe(|| block_on((far.on_thread(1), near.on_thread(0)))));
    IS_ARMED.set(false);
    if result.is_err() {
        eprintln!("the blocking call has unwound while its child runs");
        std::process::exit(1);
    }
}

#[test]
fn a_subscriber_that_panics_does_not_unwind_a_blocking_call_in_a_generator() {
    isolated(|| {
        let on_current_span = || assert!(!IS_ARMED.replace(false), "the subscriber fails");
        set_global_default(Calling { on_callsite: || (), on_current_span }).unwrap();
        ONCE.run(|rt| {
            let [dropped] = counters();
            let mut generator = Generator::new(move |co, ()| block_until_asleep(co, dropped));
            assert_eq!(rt.block_on(generator.resume(()).on_thread(0)), None);
            assert_eq!(dropped.get(), 1);
        });
    });
}

#[test]
fn a_subscriber_may_use_the_global_runtime_while_that_starts() {
    static ANSWER: AtomicU64 = AtomicU64::new(0);
    isolated(|| {
        let on_callsite = || ANSWER.store(block_on(|| 42), SeqCst);
        set_global_default(Calling { on_callsite, on_current_span: || () }).unwrap();
        assert_eq!(block_on(|| ANSWER.load(SeqCst)), 42);
    });
}
