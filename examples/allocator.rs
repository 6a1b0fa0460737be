//! A custom allocator for the memory of jobs: one for a whole runtime, and another for a single coroutine.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use vgjs::prelude::*;

/// The system's allocator, with the accounts that an engine keeps for each subsystem.
struct Counting {
    calls: AtomicUsize,
    bytes_in_use: AtomicUsize,
}

impl Counting {
    const fn new() -> Self {
        Self { calls: AtomicUsize::new(0), bytes_in_use: AtomicUsize::new(0) }
    }
}

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.calls.fetch_add(1, Relaxed);
        self.bytes_in_use.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise about `layout` is the one that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.bytes_in_use.fetch_sub(layout.size(), Relaxed);
        // SAFETY: `alloc` took this block from `System`, with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

static JOBS: Counting = Counting::new();
static AUDIO: Counting = Counting::new();

#[vgjs::coro]
async fn factorial(n: u64) -> u64 {
    if n == 0 { 1 } else { n * factorial(n - 1).await }
}

fn main() -> Result<(), vgjs::BuildError> {
    let runtime = Runtime::builder().allocator(&JOBS).build()?;
    // Only the outermost call is made in this closure. The ten below it use the runtime's allocator.
    let outermost = vgjs::with_allocator(&AUDIO, || factorial(10));
    assert_eq!(runtime.block_on(outermost), 3_628_800);
    drop(runtime);

    let (jobs, audio) = (JOBS.calls.load(Relaxed), AUDIO.calls.load(Relaxed));
    println!("allocations: {jobs} for the runtime's jobs, {audio} for audio");
    assert!(jobs >= 10 && audio == 1);
    assert_eq!((JOBS.bytes_in_use.load(Relaxed), AUDIO.bytes_in_use.load(Relaxed)), (0, 0));
    Ok(())
}
