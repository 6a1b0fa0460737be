//! The user's code outside a job's body, at its worst: it calls back into vgjs, and panics.
//!
//! What it starts are [`errands`](crate::errands), which are no part of the program and change nothing that the serial
//! model predicts. Only one program runs at a time, so the state is global, as a panic hook and a subscriber are.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::sync::{Arc, Mutex, Once};
use std::task::Waker;
use std::thread::{self, ThreadId};

use vgjs::Handle;

use crate::errands::{Errands, Leave};
use crate::generate::mix;
use crate::ledger::{Ledger, Payload, Planned};
use crate::program::Program;

/// Where the user's code runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    PanicHook,
    Subscriber,
    Allocator,
    Waker,
    Destructor,
    /// `on_panic`, `on_main_work` and `thread_name`.
    Callback,
}

impl Site {
    pub const ALL: [Self; 6] =
        [Self::PanicHook, Self::Subscriber, Self::Allocator, Self::Waker, Self::Destructor, Self::Callback];

    /// Whether the running program meddles here.
    pub fn is_on(self) -> bool {
        SITES.load(Relaxed) >> self as u8 & 1 != 0
    }
}

/// The payload of a panic that vgjs may report or drop. The number tells its source.
pub struct Stray(pub u64);

/// So that every program ends, although an errand may cause more meddling.
const MOST_ERRANDS: u64 = 300;

struct Meddler {
    errands: Errands,
    seed: u64,
    has_panics: bool,
    making_fails: bool,
    draws: AtomicU64,
    started: AtomicU64,
    main_thread: ThreadId,
    is_ending: AtomicBool,
}

static SITES: AtomicU8 = AtomicU8::new(0);
static MEDDLER: Mutex<Option<Arc<Meddler>>> = Mutex::new(None);

thread_local! {
    /// This thread is meddling already, or must not.
    static IS_QUIET: Cell<bool> = const { Cell::new(false) };
    /// While this thread makes a call that vgjs must refuse, whether it is in a job.
    static MISUSE: Cell<Option<bool>> = const { Cell::new(None) };
}

pub fn begin(program: &Program, runtime: Handle, ledger: Arc<Ledger>) {
    static HOOK: Once = Once::new();
    HOOK.call_once(install_hook);
    *MEDDLER.lock().unwrap() = Some(Arc::new(Meddler {
        errands: Errands::new(runtime, ledger),
        seed: program.seed,
        has_panics: program.has_panics,
        making_fails: program.making_fails,
        draws: AtomicU64::new(0),
        started: AtomicU64::new(0),
        main_thread: thread::current().id(),
        is_ending: AtomicBool::new(false),
    }));
    set_sites(&program.meddles);
}

/// The main thread is about to end the runtime, which will then refuse its blocking calls.
pub fn before_the_end() {
    MEDDLER.lock().unwrap().iter().for_each(|meddler| meddler.is_ending.store(true, Relaxed));
}

pub fn end() {
    set_sites(&[]);
    let meddler = MEDDLER.lock().unwrap().take();
    drop(meddler);
}

fn set_sites(sites: &[Site]) {
    SITES.store(sites.iter().map(|&site| 1 << site as u8).sum(), Relaxed);
    crate::subscriber::refresh();
}

fn install_hook() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        let is_planned = info.payload().is::<Planned>() || info.payload().is::<Stray>();
        if !is_planned && !IS_QUIET.get() && MISUSE.get().is_none() {
            print(info);
        }
        // A panic in a hook aborts even if it is caught, so it must not try what may be refused.
        meddle(Site::PanicHook, Leave { may_block: true, may_panic: false, is_in_job: MISUSE.get() == Some(true) });
    }));
}

/// Calls `call` without meddling in it.
pub fn quietly<T>(call: impl FnOnce() -> T) -> T {
    let was_quiet = IS_QUIET.replace(true);
    let result = catch_unwind(AssertUnwindSafe(call));
    IS_QUIET.set(was_quiet);
    result.unwrap_or_else(|payload| resume_unwind(payload))
}

/// Makes a call that vgjs must refuse with a panic of its own. True if it did.
pub fn is_refused(is_in_job: bool, call: impl FnOnce()) -> bool {
    MISUSE.set(Some(is_in_job));
    let result = catch_unwind(AssertUnwindSafe(call));
    MISUSE.set(None);
    result.is_err_and(|payload| payload.downcast_ref::<String>().is_some_and(|text| text.contains("no worker")))
}

/// The meddler and a random number, one time in `odds`, if it is on at `site`.
fn draw(site: Site, odds: u64) -> Option<(Arc<Meddler>, u64)> {
    if !site.is_on() || IS_QUIET.get() {
        return None;
    }
    let meddler = MEDDLER.lock().unwrap().clone()?;
    let random = mix(mix(meddler.seed) ^ meddler.draws.fetch_add(1, Relaxed));
    random.is_multiple_of(odds).then_some((meddler, random / odds))
}

fn meddle(site: Site, mut leave: Leave) {
    let Some((meddler, random)) = draw(site, if site == Site::Subscriber { 8 } else { 2 }) else { return };
    if meddler.started.fetch_add(1, Relaxed) >= MOST_ERRANDS {
        return;
    }
    let is_main = thread::current().id() == meddler.main_thread;
    // A thread that is no worker may be the one that every worker is waiting for.
    leave.may_block &= vgjs::current_thread_index().is_some() && !(is_main && meddler.is_ending.load(Relaxed));
    let errands = &meddler.errands;
    let result = quietly(|| catch_unwind(AssertUnwindSafe(|| errands.start_one(random, leave, is_main))));
    result.unwrap_or_else(|payload| errands.ledger.caught(payload));
}

/// Perhaps calls back into vgjs. Never unwinds.
pub fn call_back(site: Site) {
    meddle(site, Leave { may_block: true, may_panic: true, is_in_job: false });
}

/// The same, without a blocking call or the panic hook.
pub fn call_back_briefly(site: Site) {
    meddle(site, Leave { may_block: false, may_panic: false, is_in_job: false });
}

/// Perhaps gives a [`Stray`] to panic with.
pub fn stray(site: Site, source: u64) -> Option<Stray> {
    draw(site, 6).filter(|(meddler, _)| meddler.has_panics && !thread::panicking()).map(|_| Stray(source))
}

/// Perhaps calls back, and perhaps panics.
pub fn call_back_or_panic(site: Site, source: u64) {
    call_back(site);
    if let Some(stray) = stray(site, source) {
        panic_any(stray);
    }
}

/// Perhaps gives a panic for whoever is making a job, which must not get lost.
pub fn failure_of_making() -> Option<Payload> {
    let (meddler, _) = draw(Site::Subscriber, 60).filter(|(it, _)| it.making_fails && !thread::panicking())?;
    Some(Box::new(meddler.errands.ledger.plan_panic()))
}

/// Keeps a clone of a job's waker, for errands to wake or drop.
pub fn offer_waker(waker: &Waker) {
    draw(Site::Waker, 1).into_iter().for_each(|(meddler, _)| meddler.errands.keep_waker(waker));
}
