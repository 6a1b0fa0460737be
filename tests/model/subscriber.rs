//! A global subscriber that [meddles](crate::meddle), in the programs that ask for one.

use std::panic::resume_unwind;
use std::sync::Once;

use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::{Interest, set_global_default};
use tracing::{Event, Metadata, Subscriber};
use tracing_core::span::Current;

use crate::meddle::{self, Site};

/// Tells vgjs whether the running program wants spans. Without them its jobs take the fast paths.
pub fn refresh() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| set_global_default(Meddling).unwrap());
    tracing_core::callsite::rebuild_interest_cache();
}

struct Meddling;

/// `tracing` calls some methods while it borrows the thread's default subscriber, which running a job would replace.
fn meddle_while_borrowed() {
    meddle::call_back_briefly(Site::Subscriber);
    if let Some(stray) = meddle::stray(Site::Subscriber, 0) {
        resume_unwind(Box::new(stray));
    }
}

impl Subscriber for Meddling {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        if Site::Subscriber.is_on() { Interest::sometimes() } else { Interest::never() }
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        meddle_while_borrowed();
        true
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        meddle_while_borrowed();
        Id::from_u64(1)
    }

    /// vgjs asks whenever a job is made.
    fn current_span(&self) -> Current {
        meddle::call_back_briefly(Site::Subscriber);
        meddle::failure_of_making().map_or(Current::none(), |payload| resume_unwind(payload))
    }

    fn enter(&self, _: &Id) {
        meddle::call_back_or_panic(Site::Subscriber, 0);
    }

    fn exit(&self, _: &Id) {
        meddle::call_back_or_panic(Site::Subscriber, 0);
    }

    fn try_close(&self, _: Id) -> bool {
        meddle::call_back_or_panic(Site::Subscriber, 0);
        true
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
}
