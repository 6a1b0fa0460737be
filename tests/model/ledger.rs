//! What happened in a run, and the values that report their own making and dropping.
//!
//! Every atomic here is relaxed, so that keeping the books orders nothing for the runtime.

use std::any::Any;
use std::fmt;
use std::panic::{panic_any, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU32};
use std::sync::{Arc, Mutex};

use crate::meddle::{self, Site, Stray};
use crate::program::{Node, Step};

pub type Payload = Box<dyn Any + Send>;

/// What happened to one node.
#[derive(Default)]
pub struct Record {
    pub made: AtomicU32,
    pub started: AtomicU32,
    pub returned: AtomicU32,
    pub dropped: AtomicU32,
    /// Something that waits for the node has gone on, so it may not be made any more.
    pub is_over: AtomicBool,
}

impl Record {
    pub fn is_live(&self) -> bool {
        self.made.load(Relaxed) != self.dropped.load(Relaxed)
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { made, started, returned, dropped, .. } = self;
        write!(f, "made {made:?} started {started:?} returned {returned:?} dropped {dropped:?}")
    }
}

#[derive(Default)]
pub struct Ledger {
    pub faults: Mutex<Vec<String>>,
    /// Panics raised and not yet seen by anyone.
    pub panics: AtomicIsize,
    /// Outputs made and not yet dropped.
    pub outputs: AtomicIsize,
}

/// The payload of a panic that the program asked for.
pub struct Planned;

impl Ledger {
    /// Notes a fault. A panic would be taken for the program's own.
    pub fn check(&self, holds: bool, fault: impl FnOnce() -> String) {
        if !holds {
            self.faults.lock().unwrap().push(fault());
        }
    }

    /// The payload of a panic that somebody must see.
    pub fn plan_panic(&self) -> Planned {
        self.panics.fetch_add(1, Relaxed);
        Planned
    }

    pub fn raise(&self) -> ! {
        if Site::PanicHook.is_on() { panic_any(self.plan_panic()) } else { resume_unwind(Box::new(self.plan_panic())) }
    }

    /// A second panic would abort the process.
    pub fn raise_in_destructor(&self) {
        if !std::thread::panicking() {
            self.raise();
        }
    }

    pub fn caught(&self, payload: Payload) {
        if payload.is::<Planned>() {
            self.panics.fetch_sub(1, Relaxed);
        } else if !payload.is::<Stray>() {
            let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            self.check(false, || format!("an unplanned panic: {text:?}"));
        }
    }

    /// Checks that the node and all its descendants have been dropped, and stay so.
    pub fn check_finished(&self, node: &Node, waiter: &str) {
        node.record.is_over.store(true, Relaxed);
        self.check(!node.record.is_live(), || format!("{waiter} went on before {} had finished", node.id));
        node.steps.iter().flat_map(Step::children).for_each(|child| self.check_finished(child, waiter));
    }

    /// Checks a result that has come through a handle: `Err(None)` if the node was cancelled.
    pub fn check_result(&self, node: &Node, result: Result<Output, Option<Payload>>) {
        self.check_finished(node, "a handle");
        let (id, expected) = (node.id, node.expected());
        match result {
            Ok(output) => {
                let value = output.read();
                self.check(value == expected.value && expected.fails.allows(false), || {
                    format!("{id} gave {value}: {expected:?}")
                });
            }
            Err(Some(payload)) => {
                self.caught(payload);
                self.check(expected.fails.allows(true), || format!("{id} panicked: {expected:?}"));
            }
            Err(None) => self.check(expected.may_be_cancelled, || format!("{id} was cancelled: {expected:?}")),
        }
    }
}

/// What a job gives. The value is boxed so that a sanitizer sees a second drop.
pub struct Output {
    value: Box<u64>,
    panics: bool,
    ledger: Arc<Ledger>,
}

impl Output {
    pub fn new(ledger: Arc<Ledger>, value: u64, panics: bool) -> Self {
        ledger.outputs.fetch_add(1, Relaxed);
        Self { value: Box::new(value), panics, ledger }
    }

    pub fn read(mut self) -> u64 {
        self.panics = false;
        *self.value
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.ledger.outputs.fetch_sub(1, Relaxed);
        meddle::call_back(Site::Destructor);
        if self.panics {
            self.ledger.raise_in_destructor();
        }
    }
}
