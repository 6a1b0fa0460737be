//! Runs one program on a runtime of its own, and compares what happened with the serial model.

use std::alloc::{GlobalAlloc, Layout, System};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize};
use std::sync::{Arc, mpsc};
use std::task::Waker;
use std::thread;

use futures::channel::oneshot;
use vgjs::{Handle, Runtime, parallel};

use crate::jobs::take_step;
use crate::ledger::Ledger;
use crate::meddle::{self, Site};
use crate::program::{Program, Step};
use crate::serial::{self, When};

/// What the jobs of one run share.
pub struct World {
    pub runtime: Handle,
    pub ledger: Arc<Ledger>,
    /// To the thread that wakes, which `None` ends.
    wakes: mpsc::Sender<Option<(Arc<AtomicBool>, Waker)>>,
}

impl World {
    /// Has a thread that is not a worker set the returned flag, and then wake `waker`.
    pub fn wake_from_outside(&self, waker: Waker) -> Arc<AtomicBool> {
        meddle::offer_waker(&waker);
        let woken = Arc::new(AtomicBool::new(false));
        self.wakes.send(Some((woken.clone(), waker))).expect("the waking thread outlives the jobs");
        woken
    }
}

/// Wakes each waker twice more: when the next arrives, and after the runtime has gone.
fn serve_wakes(requests: mpsc::Receiver<Option<(Arc<AtomicBool>, Waker)>>) {
    let mut stale: Vec<Waker> = Vec::new();
    while let Ok(Some((woken, waker))) = requests.recv() {
        stale.last().into_iter().for_each(Waker::wake_by_ref);
        woken.store(true, Relaxed);
        waker.wake_by_ref();
        stale.push(waker);
        if stale.len().is_multiple_of(4) {
            stale.clear();
        }
    }
    stale.into_iter().for_each(Waker::wake);
}

/// Counts the blocks that are in use.
struct Counting(AtomicIsize);

// SAFETY: it passes every call on to `System`, and never unwinds.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(1, Relaxed);
        meddle::call_back(Site::Allocator);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.0.fetch_sub(1, Relaxed);
        meddle::call_back(Site::Allocator);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Only one program runs at a time.
static JOB_MEMORY: Counting = Counting(AtomicIsize::new(0));

fn build(program: &Program, ledger: Arc<Ledger>) -> Runtime {
    let mut builder = Runtime::builder().num_threads(program.workers).on_panic(move |payload| {
        ledger.caught(payload);
        meddle::call_back_or_panic(Site::Callback, 0);
    });
    if program.meddles.contains(&Site::Callback) {
        builder = builder.on_main_work(|| meddle::call_back_or_panic(Site::Callback, 0)).thread_name(|index| {
            meddle::call_back(Site::Callback);
            format!("model-{index}")
        });
    }
    if program.use_current_thread {
        builder = builder.use_current_thread();
    }
    if program.counts_memory {
        builder = builder.allocator(&JOB_MEMORY);
    }
    builder.build().expect("the runtime starts")
}

/// Calls `call`, and checks that it panics just when the model allows that.
fn expect_panic(ledger: &Ledger, expected: When, what: &str, call: impl FnOnce()) {
    let panicked = catch_unwind(AssertUnwindSafe(call)).map_err(|payload| ledger.caught(payload)).is_err();
    ledger.check(expected.allows(panicked), || format!("{what} should panic: {expected:?}; it did: {panicked}"));
}

fn enter(world: &Arc<World>, steps: &[Step], making_fails: When) {
    for step in steps {
        let awaited = if let Step::Block(_, nodes) = step { &nodes[..] } else { &[] };
        let fails = awaited.iter().map(|node| node.expected().fails).max().unwrap_or(When::Never).max(making_fails);
        expect_panic(&world.ledger, fails, "a call from outside", || _ = take_step(world, None, step, 0));
    }
}

/// Runs a program, and notes its faults in `ledger`.
pub fn run(program: &Program, ledger: &Arc<Ledger>) {
    let end_panics = serial::predict(program);
    let making_fails = serial::making_fails(program);
    let (wakes, requests) = mpsc::channel();
    let runtime = build(program, ledger.clone());
    let world = Arc::new(World { runtime: runtime.handle(), ledger: ledger.clone(), wakes: wakes.clone() });
    meddle::begin(program, runtime.handle(), ledger.clone());
    let waking = thread::spawn(|| serve_wakes(requests));
    thread::scope(|scope| {
        let guest = (!program.guest.is_empty()).then(|| {
            let ((leaving, left), world) = (oneshot::channel::<()>(), &world);
            scope.spawn(move || (enter(world, &program.guest, making_fails), drop(leaving)));
            left
        });
        enter(&world, &program.main, making_fails);
        // The guest may need worker 0.
        guest.map(|left| runtime.block_on(meddle::quietly(|| parallel(left))));
    });
    let leftover = Arc::downgrade(&world);
    drop(world);
    meddle::before_the_end();
    expect_panic(ledger, end_panics, "the runtime's end", || {
        if program.terminates {
            runtime.terminate();
            runtime.wait_for_termination();
        }
        drop(runtime);
    });
    ledger.check(leftover.strong_count() == 0, || "a job outlives its runtime".into());
    wakes.send(None).expect("the waking thread is running");
    waking.join().expect("waking does not panic");
    meddle::end();
    audit(program, ledger);
}

fn audit(program: &Program, ledger: &Arc<Ledger>) {
    program.each_node(&mut |node| {
        let (record, expected) = (&node.record, node.expected());
        let [made, started, returned] = [&record.made, &record.started, &record.returned].map(|it| it.load(Relaxed));
        let is_once = returned <= started && started <= made && made <= 1 && !record.is_live();
        let is_expected = expected.starts.allows(started == 1) && expected.returns.allows(returned == 1);
        ledger.check(is_once && is_expected, || format!("{}: {record}, but {expected:?}", node.id));
    });
    let counts = [("panics", &ledger.panics), ("outputs", &ledger.outputs), ("blocks of memory", &JOB_MEMORY.0)];
    for (name, count) in counts {
        ledger.check(count.load(Relaxed) == 0, || format!("{count:?} {name} are lost"));
    }
}
