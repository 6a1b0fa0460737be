//! The tests that need `unsafe` of their own, which the others forbid.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::*;

#[test]
fn an_unsafe_coroutine_may_await_in_an_unsafe_block() {
    /// # Safety
    /// `values` has at least `count` elements.
    #[coro]
    async unsafe fn sum_first(values: &[u32], count: usize) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { sum(values.get_unchecked(..count)).await }
    }
    // SAFETY: there are three.
    assert_eq!(block_on(unsafe { sum_first(&[1, 2, 3], 2) }), 3);
}

/// Remembers the size of its largest allocation.
struct Measuring(AtomicUsize);

// SAFETY: `System` does the work.
unsafe impl GlobalAlloc for Measuring {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_max(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[test]
fn a_coroutine_has_room_for_an_argument_only_once() {
    static ALLOCATOR: Measuring = Measuring(AtomicUsize::new(0));

    #[coro]
    #[expect(clippy::large_types_passed_by_value, reason = "its size is the point")]
    async fn total(values: [u32; 100]) -> u32 {
        sum(&values).await
    }
    assert_eq!(block_on(vgjs::with_allocator(&ALLOCATOR, || total([1; 100]))), 100);
    let size = ALLOCATOR.0.load(Relaxed);
    assert!((400..800).contains(&size), "{size} bytes for an argument of 400");
}
