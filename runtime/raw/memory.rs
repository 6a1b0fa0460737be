//! Memory for jobs: blocks of whole cache lines, kept per thread by size.
//!
//! A block belongs to no thread and no runtime, so it may be freed anywhere at any time. A thread
//! keeps a stack of pointers per size class, and trades half a stack at a time with the process's
//! [`depot`](super::depot). Pointers rather than a linked list, so that taking a block that another
//! core freed does not wait for that core's cache.

use std::alloc::{GlobalAlloc, Layout, handle_alloc_error};
use std::cell::Cell;
use std::ptr::NonNull;

use crate::sys::sync::{alloc, per_thread};

/// An allocator of the user's.
pub(crate) type Allocator = &'static (dyn GlobalAlloc + Sync);

/// Blocks never share a cache line, since neighbours end up on different cores.
pub(super) const LINE: usize = 64;
/// Class `n` holds blocks of `n` lines. Class 0 stands for the global allocator.
pub(super) const CLASSES: usize = 33;

/// The size class for a layout.
pub(super) const fn class_of(layout: Layout) -> usize {
    let lines = layout.size().div_ceil(LINE);
    if cfg!(pooled) && lines < CLASSES && layout.align() <= LINE { lines } else { 0 }
}

per_thread! {
    /// The allocator for jobs that this thread makes, if it is not the pools.
    static CHOSEN: Cell<Option<Allocator>> = Cell::new(None);
}

#[inline(always)]
pub(super) fn chosen_allocator() -> Option<Allocator> {
    // `try_with`, here and on other hot paths, because `with` is not inlined across crates.
    CHOSEN.try_with(Cell::get).unwrap_or(None)
}

/// Nonzero if an allocator has been chosen.
#[inline(always)]
pub(super) fn chosen_allocator_bits() -> usize {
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

/// Takes the jobs that this thread makes from `allocator`, or from the pools.
#[inline]
pub(crate) fn choose(allocator: Option<Allocator>) -> Choice {
    Choice(CHOSEN.with(|chosen| chosen.replace(allocator)))
}

pub(super) fn checked(block: *mut u8, layout: Layout) -> NonNull<u8> {
    /// Never unwinds, as its ABI tells the compiler.
    #[cold]
    extern "C" fn out_of_memory(layout: &Layout) -> ! {
        handle_alloc_error(*layout)
    }
    NonNull::new(block).unwrap_or_else(|| out_of_memory(&layout))
}

/// Takes a block for `layout`, whose size is not zero and whose class is `class`.
#[inline(always)]
pub(super) fn allocate(class: usize, layout: Layout) -> NonNull<u8> {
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
pub(super) unsafe fn free(block: NonNull<u8>, class: usize, layout: &Layout) {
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
pub(super) unsafe fn try_free<const N: usize>(_blocks: [NonNull<u8>; N], _class: usize) -> bool {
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
pub(super) fn boxed<T>(value: impl FnOnce() -> T) -> NonNull<T> {
    let block = allocate(const { class_of(Layout::new::<T>()) }, Layout::new::<T>()).cast();
    // SAFETY: the block fits a `T`.
    unsafe { block.write(value()) };
    block
}

/// # Safety
/// `block` came from [`boxed`], and is not used again.
#[inline]
pub(super) unsafe fn drop_boxed<T>(block: NonNull<T>) {
    // SAFETY: the caller's promise.
    unsafe {
        block.drop_in_place();
        free(block.cast(), const { class_of(Layout::new::<T>()) }, &Layout::new::<T>());
    }
}

/// After a burst, hands over the calling thread's cached blocks, which would keep whole slabs mapped.
/// True if there has been a burst.
#[inline]
pub(super) fn release_surplus() -> bool {
    #[cfg(pooled)]
    if super::depot::has_any_surplus() {
        cache::release(super::depot::has_surplus);
        return true;
    }
    false
}

/// After a burst, gives memory back to the system. It takes a while, so a worker does it when idle.
pub(super) fn trim() {
    #[cfg(pooled)]
    if release_surplus() {
        (0..CLASSES).filter(|&class| super::depot::has_surplus(class)).for_each(super::depot::trim);
    }
}

#[cfg(pooled)]
mod cache {
    use std::cell::Cell;
    use std::ptr::{self, NonNull};

    use super::super::depot;
    use super::super::worker::Worker;
    use super::{CLASSES, LINE};

    type Block = NonNull<u8>;

    /// The raw parts of a `Vec<Block>`, so that the thread-local needs no destructor and no check.
    struct Stack {
        blocks: Cell<*mut Block>,
        len: Cell<u32>,
        capacity: Cell<u32>,
    }

    impl Stack {
        /// Lends the stack as a vector. Nothing in `change` makes or frees a job.
        fn change<R>(&self, change: impl FnOnce(&mut Vec<Block>) -> R) -> R {
            let (len, capacity) = (self.len.replace(0) as usize, self.capacity.replace(0) as usize);
            // SAFETY: these are the parts of a vector, stored below, or of an empty one.
            let mut blocks = unsafe { Vec::from_raw_parts(self.blocks.replace(ptr::dangling_mut()), len, capacity) };
            let result = change(&mut blocks);
            let mut blocks = std::mem::ManuallyDrop::new(blocks);
            self.blocks.set(blocks.as_mut_ptr());
            self.len.set(blocks.len() as u32);
            self.capacity.set(blocks.capacity() as u32);
            result
        }
    }

    struct ReleaseAtExit;

    impl Drop for ReleaseAtExit {
        fn drop(&mut self) {
            release(|_| true);
        }
    }

    thread_local! {
        static STACKS: [Stack; CLASSES] = const {
            [const { Stack { blocks: Cell::new(ptr::dangling_mut()), len: Cell::new(0), capacity: Cell::new(0) } }; CLASSES]
        };
        static AT_EXIT: ReleaseAtExit = const { ReleaseAtExit };
    }

    /// How many blocks change hands at a time. None are kept once the thread's exit has begun.
    fn batch(class: usize) -> usize {
        AT_EXIT.try_with(|_| (32 * 1024 / (class * LINE)).min(256)).unwrap_or(0)
    }

    #[inline(always)]
    pub(super) fn take(class: usize) -> Block {
        let cached = STACKS.try_with(|stacks| {
            let stack = &stacks[class];
            let last = stack.len.get().checked_sub(1)?;
            stack.len.set(last);
            // SAFETY: `last` was below the length.
            Some(unsafe { stack.blocks.get().add(last as usize).read() })
        });
        match cached {
            Ok(Some(block)) => block,
            _ => take_from_empty(class),
        }
    }

    /// Never unwinds, as its ABI tells the compiler.
    #[cold]
    #[inline(never)]
    extern "C" fn take_from_empty(class: usize) -> Block {
        let batch = batch(class);
        STACKS.with(|stacks| {
            stacks[class].change(|blocks| {
                blocks.reserve_exact(2 * batch);
                let block = depot::take(class, batch, blocks);
                // They are likely in another core's cache. One store a line overlaps many more misses than
                // writing job after job would.
                for start in blocks.iter().rev() {
                    // SAFETY: each line lies in a free block, which is this thread's.
                    (0..class).for_each(|line| unsafe { start.add(line * LINE).write_volatile(0) });
                }
                block
            })
        })
    }

    /// False if there is no room, as for class 0 there never is.
    ///
    /// # Safety
    /// `class` is below `CLASSES`.
    #[inline(always)]
    pub(super) unsafe fn try_give<const N: usize>(blocks: [Block; N], class: usize) -> bool {
        // The class comes from two dependent loads. Branching on it, rather than indexing with it, lets the
        // processor go on to the next allocation without them, which saves a third of a small fork's time.
        // SAFETY: the caller's promise.
        unsafe {
            if class == 2 {
                push(blocks, 2)
            } else if class == 1 {
                push(blocks, 1)
            } else if class == 3 {
                push(blocks, 3)
            } else {
                push_large(blocks, class)
            }
        }
    }

    #[inline(never)]
    unsafe fn push_large<const N: usize>(blocks: [Block; N], class: usize) -> bool {
        // SAFETY: the caller's promise.
        unsafe { push(blocks, class) }
    }

    #[inline(always)]
    unsafe fn push<const N: usize>(blocks: [Block; N], class: usize) -> bool {
        let given = STACKS.try_with(|stacks| {
            // SAFETY: the caller's promise.
            let stack = unsafe { stacks.get_unchecked(class) };
            let len = stack.len.get();
            let has_room = len as usize + N <= stack.capacity.get() as usize;
            if has_room {
                // SAFETY: they fit below the capacity.
                unsafe { stack.blocks.get().add(len as usize).cast::<[Block; N]>().write(blocks) };
                stack.len.set(len + N as u32);
            }
            has_room
        });
        given.unwrap_or(false)
    }

    pub(super) fn give_to_full(block: Block, class: usize) {
        let batch = batch(class);
        if batch == 0 {
            depot::give(class, [block].into_iter());
            return;
        }
        let trim_is_due = STACKS.with(|stacks| {
            stacks[class].change(|blocks| {
                // The oldest go: the newest are still in this core's cache.
                let trim_is_due = depot::give(class, blocks.drain(..blocks.len().min(batch)));
                blocks.reserve_exact(2 * batch - blocks.len());
                blocks.push(block);
                trim_is_due
            })
        });
        if trim_is_due && !Worker::current().is_some_and(Worker::leave_trimming_to_others) {
            depot::trim(class);
        }
    }

    pub(super) fn release(wanted: impl Fn(usize) -> bool) {
        STACKS.with(|stacks| {
            for (class, stack) in stacks.iter().enumerate() {
                if stack.capacity.get() != 0 && wanted(class) {
                    stack.change(|blocks| depot::give(class, std::mem::take(blocks).into_iter()));
                }
            }
        });
    }
}
