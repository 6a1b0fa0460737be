//! What a snapshot and a report cost, on a buffer that is full of the smallest jobs.
//!
//! `cargo test --release --test trace_limits -- --ignored --nocapture` times them on a buffer of the default size.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use vgjs::{Runtime, trace};

static BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static HEAP: Counting = Counting;

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(BYTES.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[vgjs::coro]
async fn tree(jobs: usize) {
    if jobs > 1 {
        // Odd numbers, so that each job is a leaf or has two children.
        let left = (jobs / 2 - 1) | 1;
        (tree(left), tree(jobs - 1 - left)).await;
    }
}

/// Records about `cap` bytes, as `frames` frames. Gives the times of a snapshot and of its report, and the most
/// memory that the report has used, over `cap`.
fn measure(cap: usize, frames: usize, is_tree: bool) -> (Duration, Duration, f64) {
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let (_turn, jobs) = (TURN.lock(), cap / if is_tree { 48 } else { 34 } / frames);
    let runtime = Runtime::builder().num_threads(2).use_current_thread().build().unwrap();
    // Jobs that suspend take more room, which must not cost the first mark.
    trace::set_memory_cap(4 * cap);
    trace::start();
    for _ in 0..frames {
        trace::mark("frame");
        if is_tree { runtime.block_on(tree(jobs | 1)) } else { _ = runtime.block_on(vec![|| (); jobs]) }
    }
    trace::mark("frame");
    let start = Instant::now();
    let snapshot = trace::snapshot();
    let (taken, before) = (Instant::now(), BYTES.load(Relaxed));
    PEAK.store(before, Relaxed);
    let report = snapshot.report().to_string();
    let figures = (taken - start, taken.elapsed(), (PEAK.load(Relaxed) - before) as f64 / cap as f64);
    trace::stop();
    assert!(report.contains("Expect "), "{report}");
    println!("{frames} frames of {jobs} jobs, in a {}: {figures:.2?}", if is_tree { "tree" } else { "vector" });
    figures
}

#[test]
fn a_report_takes_less_than_twice_the_buffers_memory() {
    for (frames, is_tree) in [(1, true), (1, false), (3, true), (100, true)] {
        assert!(measure(2 << 20, frames, is_tree).2 < 2.0);
    }
}

#[test]
#[ignore = "it needs an optimised build and a quiet machine"]
fn on_a_full_default_buffer_a_snapshot_takes_under_a_millisecond_and_a_report_under_a_second() {
    for (frames, is_tree) in [1, 3, 8, 1000].into_iter().flat_map(|frames| [(frames, true), (frames, false)]) {
        let (snapshot, report, memory) = measure(trace::DEFAULT_MEMORY_CAP, frames, is_tree);
        assert!(snapshot < Duration::from_millis(1) && report < Duration::from_secs(1) && memory < 2.0);
    }
}
