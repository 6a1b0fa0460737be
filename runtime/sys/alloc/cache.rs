//! The free blocks that one thread keeps: a stack of pointers for each size class.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use super::class::{CLASSES, LINE};
use super::slabs;
use crate::sys::sync::per_thread;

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
        hand_over(|_| true, slabs::give_without_waiting);
    }
}

thread_local! {
    static STACKS: [Stack; CLASSES] = const {
        [const { Stack { blocks: Cell::new(ptr::dangling_mut()), len: Cell::new(0), capacity: Cell::new(0) } }; CLASSES]
    };
    static AT_EXIT: ReleaseAtExit = const { ReleaseAtExit };
}

per_thread! {
    /// See [`set_trim_delegate`](super::set_trim_delegate).
    static TRIM_DELEGATE: Cell<fn() -> bool> = Cell::new(|| false);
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
            let block = slabs::take(class, batch, blocks);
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
        return slabs::give_without_waiting(class, vec![block]);
    }
    let trim_is_due = STACKS.with(|stacks| {
        stacks[class].change(|blocks| {
            // The oldest go: the newest are still in this core's cache.
            let trim_is_due = slabs::give(class, blocks.drain(..blocks.len().min(batch)));
            blocks.reserve_exact(2 * batch - blocks.len());
            blocks.push(block);
            trim_is_due
        })
    });
    if trim_is_due && !TRIM_DELEGATE.with(Cell::get)() {
        slabs::trim(class);
    }
}

pub(super) fn release(wanted: impl Fn(usize) -> bool) {
    hand_over(wanted, |class, blocks| _ = slabs::give(class, blocks.into_iter()));
}

fn hand_over(wanted: impl Fn(usize) -> bool, give: fn(usize, Vec<Block>)) {
    STACKS.with(|stacks| {
        for (class, stack) in stacks.iter().enumerate() {
            if stack.capacity.get() != 0 && wanted(class) {
                give(class, stack.change(std::mem::take));
            }
        }
    });
}

pub(super) fn set_trim_delegate(delegate: fn() -> bool) {
    TRIM_DELEGATE.with(|current| current.set(delegate));
}
