//! Measures, on two real cores under Linux, what the simulator charges. The names are the fields of `vgjs::sim::Costs`.

use std::hint::{black_box, spin_loop};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

#[derive(Default)]
#[repr(align(128))]
struct Line(AtomicU64);

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn nanos(run: impl FnOnce()) -> f64 {
    let start = Instant::now();
    run();
    start.elapsed().as_nanos() as f64
}

/// Nanoseconds a call, as the median of many short batches, so that preemption does not count.
fn each(mut call: impl FnMut()) -> f64 {
    median((0..101).map(|_| nanos(|| (0..200).for_each(|_| call())) / 200.0).collect())
}

fn pin(index: usize) {
    static CORES: std::sync::OnceLock<Vec<core_affinity::CoreId>> = std::sync::OnceLock::new();
    let cores = CORES.get_or_init(|| core_affinity::get_core_ids().unwrap_or_default());
    core_affinity::set_for_current(*cores.get(index).expect("measuring needs two cores"));
}

/// Runs `measure` while the other core calls `other` again and again.
fn beside<R>(mut other: impl FnMut() + Send, measure: impl FnOnce() -> R) -> R {
    let (started, done) = (AtomicBool::new(false), Line::default());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            pin(1);
            started.store(true, Release);
            while done.0.load(Relaxed) == 0 {
                other();
            }
        });
        while !started.load(Acquire) {
            std::thread::yield_now();
        }
        let result = measure();
        done.0.store(1, Relaxed);
        result
    })
}

/// Reading lines that the other core has just written: each after the one before, or all at once.
fn misses<const ONE_BY_ONE: bool>() -> f64 {
    const LINES: usize = 256;
    let lines: Vec<Line> = (0..LINES).map(|_| Line::default()).collect();
    // A full cycle in an order that no prefetcher follows.
    let next = |index: usize| (index * 77 + 31) % LINES;
    let is_written = Line::default();
    let write = || {
        if is_written.0.load(Acquire) == 0 {
            lines.iter().enumerate().for_each(|(index, line)| line.0.store(next(index) as u64, Relaxed));
            is_written.0.store(1, Release);
        }
    };
    let read = |_| {
        while is_written.0.load(Acquire) == 0 {}
        let step = |index: usize, _| {
            let value = lines[index].0.load(Relaxed) as usize;
            if ONE_BY_ONE { value } else { next(index) }
        };
        let time = nanos(|| _ = black_box((0..LINES).fold(0, step)));
        is_written.0.store(0, Release);
        time / LINES as f64
    };
    beside(write, || median((0..2001).map(read).collect()))
}

/// What waking a thread that has slept for `gap` costs the caller, and how long after the call began the thread runs.
fn wake(gap: Duration) -> (f64, f64) {
    let (parker, unparker) = parking::pair();
    let (epoch, woke) = (Instant::now(), &Line::default());
    let now = move || epoch.elapsed().as_nanos() as u64;
    let sleeper = move || {
        parker.park();
        woke.0.store(now(), Release);
    };
    let sample = |_| {
        let start = Instant::now();
        while start.elapsed() < gap {}
        woke.0.store(0, SeqCst);
        let before = now();
        unparker.unpark();
        let call = now() - before;
        while woke.0.load(Acquire) == 0 {}
        (call as f64, (woke.0.load(Acquire) - before) as f64)
    };
    let (calls, delays) = std::thread::scope(|scope| {
        scope.spawn(move || {
            pin(1);
            (0..301).for_each(|_| sleeper());
        });
        std::thread::sleep(Duration::from_millis(5));
        (0..301).map(sample).unzip()
    });
    (median(calls), median(delays))
}

fn membarrier(command: libc::c_int) {
    // SAFETY: the call takes only numbers.
    let result = unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) };
    assert_eq!(result, 0, "this system has no process-wide fence");
}

fn fence_all_threads() {
    membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

/// What the process-wide fence costs its caller, and the core that it interrupts.
fn heavy_fence() -> (f64, f64) {
    let (mut pauses, mut last) = (Vec::with_capacity(1 << 16), Instant::now());
    let watch = || {
        let now = Instant::now();
        pauses.extend(Some((now - last).as_nanos() as f64).filter(|&pause| pause > 200.0));
        last = now;
    };
    let spaced = |_| {
        let start = Instant::now();
        while start.elapsed() < Duration::from_micros(20) {}
        nanos(fence_all_threads)
    };
    let call = beside(watch, || median((0..2001).map(spaced).collect()));
    (call, median(pauses))
}

fn main() {
    pin(0);
    membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    let show = |name: &str, nanos: f64| println!("{name:16} {nanos:9.1} ns");
    let line = Line::default();
    show("locked", each(|| _ = black_box(&line).0.fetch_add(1, SeqCst)));
    show("clock", each(|| _ = black_box(Instant::now())));
    show("pause", each(spin_loop));
    show("yield_now", each(std::thread::yield_now));
    show("transfer", misses::<true>());
    show("overlapped", misses::<false>());
    for (name, gap) in [("", 50), ("deep_", 3000)] {
        let (call, delay) = wake(Duration::from_micros(gap));
        show(&format!("{name}wake_call"), call);
        show(&format!("{name}wake_delay"), delay);
    }
    show("fence_alone", each(fence_all_threads));
    let (call, interrupt) = heavy_fence();
    show("fence_call", call);
    show("fence_interrupt", interrupt);
}
