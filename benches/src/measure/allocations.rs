//! The system's allocator, with a count of its calls. While nobody counts, that costs one load.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// Aligned, so that nothing else that is written shares the flag's cache line.
#[repr(align(128))]
struct Counting {
    on: AtomicBool,
    calls: AtomicU64,
}

#[global_allocator]
static ALLOCATOR: Counting = Counting { on: AtomicBool::new(false), calls: AtomicU64::new(0) };

pub fn start() {
    ALLOCATOR.on.store(true, Relaxed);
}

/// The allocations and reallocations since [`start`].
pub fn stop() -> u64 {
    ALLOCATOR.on.store(false, Relaxed);
    ALLOCATOR.calls.swap(0, Relaxed)
}

impl Counting {
    #[inline(always)]
    fn count(&self) {
        if self.on.load(Relaxed) {
            self.calls.fetch_add(1, Relaxed);
        }
    }
}

// SAFETY: each method passes its arguments to `System`, whose contract is the same.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.count();
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.count();
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        self.count();
        // SAFETY: the caller's promise, and `block` came from `System`.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise, and `block` came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}
