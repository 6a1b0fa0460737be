//! Running a model, and the things through which its jobs talk.

use std::alloc::{GlobalAlloc, Layout, System};
use std::future::poll_fn;
use std::io::Write;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};
use std::task::{Poll, Waker};

use loom::cell::UnsafeCell;
use loom::sync::{Condvar, Mutex};
use loom::thread::{self, JoinHandle};
use vgjs::{Builder, Runtime};

/// loom's own stacks are too small for a worker.
const STACK: usize = 1 << 15;

/// Runs `body` in every schedule with at most `preemptions`, or as many as `LOOM_MAX_PREEMPTIONS` says.
pub fn model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    // The runtime has a word that the whole process shares.
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _alone = ONE_AT_A_TIME.lock();
    exit_on_panic();
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 10_000;
    let (body, schedules, start) = (Arc::new(body), Arc::new(AtomicUsize::new(0)), std::time::Instant::now());
    let counter = schedules.clone();
    builder.check(move || {
        counter.fetch_add(1, Relaxed);
        let body = body.clone();
        thread(move || body()).join().unwrap();
    });
    print!("{schedules:?} schedules in {:.1?} ", start.elapsed());
}

/// The runtime would catch loom's panics, and go on in a broken model.
fn exit_on_panic() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            let (test, trace) = (std::thread::current(), std::backtrace::Backtrace::capture());
            let _ = writeln!(std::io::stderr(), "\nmodel {} {panic}\n{trace}", test.name().unwrap_or_default());
            std::process::exit(101);
        }));
    });
}

/// Overwrites small blocks as they are freed, so that a later use of one trips loom or crashes.
struct Scribbling;

// SAFETY: it passes every call on to `System`.
unsafe impl GlobalAlloc for Scribbling {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is the caller's until it is freed.
        unsafe {
            std::hint::black_box(block).write_bytes(0x5a, layout.size().min(256));
            System.dealloc(block, layout);
        }
    }
}

#[global_allocator]
static ALLOCATOR: Scribbling = Scribbling;

pub fn thread<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    thread::Builder::new().stack_size(STACK).spawn(body).unwrap()
}

pub fn builder(workers: usize) -> Builder {
    Runtime::builder().num_threads(workers).stack_size(STACK).on_panic(|_| panic!("a panic had nowhere to go"))
}

/// A runtime that the model's thread is outside of.
pub fn pool(workers: usize) -> Runtime {
    builder(workers).build().unwrap()
}

/// A [`pool`] whose workers have gone to sleep, which spares a model the races of their start.
pub fn asleep(workers: usize) -> Runtime {
    once_asleep(|| pool(workers), 0)
}

/// The same for a [`seated`] runtime.
pub fn seated_asleep(workers: usize) -> Runtime {
    once_asleep(|| seated(workers), 1)
}

fn once_asleep(build: impl FnOnce() -> Runtime, first: usize) -> Runtime {
    loom::stop_exploring();
    let runtime = build();
    // The first sleep ends at once, because building a runtime unparks its workers.
    while runtime.stats().workers[first..].iter().any(|worker| worker.sleeps < 2) {
        thread::yield_now();
    }
    loom::explore();
    runtime
}

/// A runtime whose worker 0 is the model's thread.
pub fn seated(workers: usize) -> Runtime {
    builder(workers).use_current_thread().build().unwrap()
}

/// Drops the runtime in one schedule only, for models that are not about its end.
pub fn end(runtime: Runtime) {
    loom::stop_exploring();
    drop(runtime);
    loom::explore();
}

/// A number that only the runtime keeps from being raced on.
#[derive(Clone, Default)]
pub struct Data(Arc<Number>);

#[derive(Default)]
struct Number(UnsafeCell<u32>);

// SAFETY: loom runs one thread at a time, and fails the model if two accesses are not ordered.
unsafe impl Sync for Number {}

impl Data {
    pub fn get(&self) -> u32 {
        // SAFETY: see `Number`.
        self.0.0.with(|number| unsafe { *number })
    }

    pub fn bump(&self) {
        // SAFETY: see `Number`.
        self.0.0.with_mut(|number| unsafe { *number += 1 });
    }

    /// A job that bumps the number.
    pub fn bumper(&self) -> impl FnOnce() + Send + use<> {
        let data = self.clone();
        move || data.bump()
    }

    /// A value that bumps the number when it is dropped.
    pub fn guard(&self) -> Guard {
        Guard(self.clone())
    }
}

pub struct Guard(Data);

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.bump();
    }
}

/// Blocks threads, without the runtime's knowledge, until it is opened.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    pub fn pass(&self) {
        let mut is_open = self.0.0.lock().unwrap();
        while !*is_open {
            is_open = self.0.1.wait(is_open).unwrap();
        }
    }

    /// A job that opens the gate.
    pub fn opener(&self) -> impl FnOnce() + Send + use<> {
        let gate = self.clone();
        move || gate.open()
    }

    /// A job that keeps its worker until the gate is open.
    pub fn passer(&self) -> impl FnOnce() + Send + use<> {
        let gate = self.clone();
        move || gate.pass()
    }
}

/// The waker of the future that awaits this.
pub async fn own_waker() -> Waker {
    poll_fn(|context| Poll::Ready(context.waker().clone())).await
}

/// Suspends until a new thread has called `before` and woken the caller. Only the wake orders the two.
pub async fn woken_from_outside(before: impl FnOnce() + Send + 'static) {
    let (waker, is_set) = (own_waker().await, Arc::new(loom::sync::atomic::AtomicBool::new(false)));
    let flag = is_set.clone();
    thread(move || {
        before();
        flag.store(true, Relaxed);
        waker.wake();
    });
    let mut has_suspended = false;
    poll_fn(|_| {
        let is_over = std::mem::replace(&mut has_suspended, true) && is_set.load(Relaxed);
        if is_over { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}
