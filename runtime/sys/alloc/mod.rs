//! Memory for jobs: blocks of whole cache lines, kept per thread by size.
//!
//! A block belongs to no thread and no runtime, so it may be freed anywhere at any time. A thread
//! keeps a stack of pointers per size class, and trades half a stack at a time with the process's
//! central free list, in `slabs.rs`. Pointers rather than a linked list, so that taking a block that another
//! core freed does not wait for that core's cache.

#[cfg(pooled)]
mod cache;
mod class;
#[cfg(pooled)]
mod pages;
#[cfg(pooled)]
mod slabs;

use std::alloc::{GlobalAlloc, Layout, handle_alloc_error};
use std::cell::Cell;
use std::ptr::NonNull;

use class::{CLASSES, LINE};

use crate::sys::sync::{alloc, per_thread};

/// An allocator of the user's.
pub(crate) type Allocator = &'static (dyn GlobalAlloc + Sync);

/// The size class for a layout.
pub(crate) const fn class_of(layout: Layout) -> usize {
    let lines = layout.size().div_ceil(LINE);
    if cfg!(pooled) && lines < CLASSES && layout.align() <= LINE { lines } else { 0 }
}

per_thread! {
    /// The allocator for jobs that this thread makes, if it is not the caches.
    static CHOSEN: Cell<Option<Allocator>> = Cell::new(None);
}

#[inline(always)]
pub(crate) fn chosen_allocator() -> Option<Allocator> {
    // `try_with`, here and on other hot paths, because `with` is not inlined across crates.
    CHOSEN.try_with(Cell::get).unwrap_or(None)
}

/// Nonzero if an allocator has been chosen.
#[cfg_attr(not(debug_assertions), inline(always))]
#[cfg_attr(debug_assertions, inline)]
pub(crate) fn chosen_allocator_bits() -> usize {
    chosen_allocator().map_or(0, |allocator| std::ptr::from_ref(allocator).addr())
}

/// Puts the earlier choice of allocator back when it is dropped.
#[must_use]
pub(crate) struct Choice(Option<Allocator>);

impl Drop for Choice {
    #[inline]
    fn drop(&mut self) {
        CHOSEN.with(|chosen| chosen.set(self.0));
    }
}

/// Takes the jobs that this thread makes from `allocator`, or from the caches.
#[inline]
pub(crate) fn choose(allocator: Option<Allocator>) -> Choice {
    Choice(CHOSEN.with(|chosen| chosen.replace(allocator)))
}

pub(crate) fn checked(block: *mut u8, layout: Layout) -> NonNull<u8> {
    /// Never unwinds, as its ABI tells the compiler.
    #[cold]
    extern "C" fn out_of_memory(layout: &Layout) -> ! {
        handle_alloc_error(*layout)
    }
    NonNull::new(block).unwrap_or_else(|| out_of_memory(&layout))
}

/// Takes a block for `layout`, whose size is not zero and whose class is `class`.
#[cfg_attr(not(debug_assertions), inline(always))]
#[cfg_attr(debug_assertions, inline)]
pub(crate) fn allocate(class: usize, layout: Layout) -> NonNull<u8> {
    #[cfg(pooled)]
    if class != 0 {
        return cache::take(class);
    }
    debug_assert!(class == 0 && layout.size() != 0);
    // SAFETY: the size is not zero.
    checked(unsafe { alloc::alloc(layout) }, layout)
}

/// # Safety
/// `block` came from [`allocate`] with this class and layout, and is not used again.
#[inline(always)]
pub(crate) unsafe fn free(block: NonNull<u8>, class: usize, layout: &Layout) {
    // SAFETY: the caller's promise.
    unsafe {
        if !try_free([block], class) {
            free_uncached(block, class, layout);
        }
    }
}

/// Frees all of the blocks if this thread's cache has room for them, or else none.
///
/// # Safety
/// As for [`free`].
#[inline(always)]
pub(crate) unsafe fn try_free<const N: usize>(_blocks: [NonNull<u8>; N], _class: usize) -> bool {
    // SAFETY: the caller's promise.
    #[cfg(pooled)]
    return unsafe { cache::try_give(_blocks, _class) };
    #[cfg(not(pooled))]
    false
}

#[cold]
#[inline(never)]
unsafe fn free_uncached(block: NonNull<u8>, class: usize, layout: &Layout) {
    #[cfg(pooled)]
    if class != 0 {
        return cache::give_to_full(block, class);
    }
    debug_assert!(class == 0);
    // SAFETY: class 0 came from the global allocator.
    unsafe { alloc::dealloc(block.as_ptr(), *layout) }
}

/// Builds a value in a block of its own.
#[inline(always)]
pub(crate) fn boxed<T>(value: impl FnOnce() -> T) -> NonNull<T> {
    let block = allocate(const { class_of(Layout::new::<T>()) }, Layout::new::<T>()).cast();
    // SAFETY: the block fits a `T`.
    unsafe { block.write(value()) };
    block
}

/// # Safety
/// `block` came from [`boxed`], and is not used again.
#[inline]
pub(crate) unsafe fn drop_boxed<T>(block: NonNull<T>) {
    // SAFETY: the caller's promise.
    unsafe {
        block.drop_in_place();
        free(block.cast(), const { class_of(Layout::new::<T>()) }, &Layout::new::<T>());
    }
}

/// After a burst, hands over the calling thread's cached blocks, which would keep whole slabs mapped.
/// True if there has been a burst.
#[inline]
pub(crate) fn release_surplus() -> bool {
    #[cfg(pooled)]
    if slabs::has_any_surplus() {
        cache::release(slabs::has_surplus);
        return true;
    }
    false
}

/// After a burst, gives memory back to the system. It takes a while, so a worker does it when idle.
pub(crate) fn trim() {
    #[cfg(pooled)]
    if release_surplus() {
        (0..CLASSES).filter(|&class| slabs::has_surplus(class)).for_each(slabs::trim);
    }
}

/// Gives this thread a way to leave trimming to an idle one. It returns false if there is none.
#[inline]
pub(crate) fn set_trim_delegate(_delegate: fn() -> bool) {
    #[cfg(pooled)]
    cache::set_trim_delegate(_delegate);
}
