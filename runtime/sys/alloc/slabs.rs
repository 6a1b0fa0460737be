//! The central free list of job blocks, and the slabs that they are cut from.
//!
//! Slabs are mapped directly: a general allocator cannot give the memory of a burst back to the
//! system while one block near its end is in use.
//!
//! A list may also hold *foreign* blocks, from slabs that are not its own: those of the process that forked this one,
//! or of another copy of vgjs. Such a slab lacks a block, and so is never unmapped.

use std::alloc::{Layout, handle_alloc_error};
use std::ptr::NonNull;
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::class::{CLASSES, LINE};
use super::pages::Pages;
use crate::sys::static_mutex::StaticMutex;

const SLAB: usize = 256 * 1024;
/// How many free slabs a trim keeps: 8 MB. A class is not trimmed until it has twice as many, which is
/// room for 260,000 small jobs a frame.
const KEPT_SLABS: usize = 32;

#[derive(Default)]
struct FreeList {
    free: Vec<NonNull<u8>>,
    /// Sorted by address.
    slabs: Vec<Pages>,
    /// The fewest free blocks that there have been since the last trim.
    low_water: usize,
}

// SAFETY: the free blocks are plain memory that nobody else uses.
unsafe impl Send for FreeList {}

static FREE_LISTS: [StaticMutex<FreeList>; CLASSES] = [const { StaticMutex::new() }; CLASSES];
/// A hint, one bit per class, that it has more slabs than it keeps.
static SURPLUS: AtomicU64 = AtomicU64::new(0);

fn lock(class: usize) -> MutexGuard<'static, FreeList> {
    FREE_LISTS[class].lock()
}

fn blocks_per_slab(class: usize) -> usize {
    SLAB / (class * LINE)
}

pub(super) fn has_surplus(class: usize) -> bool {
    SURPLUS.load(Relaxed) >> class & 1 != 0
}

#[inline]
pub(super) fn has_any_surplus() -> bool {
    SURPLUS.load(Relaxed) != 0
}

/// Returns one block, and adds up to `more` to `blocks`.
pub(super) fn take(class: usize, more: usize, blocks: &mut Vec<NonNull<u8>>) -> NonNull<u8> {
    let mut list = lock(class);
    let block = loop {
        match list.free.pop() {
            Some(block) => break block,
            None => list.map_slab(class),
        }
    };
    let left = list.free.len().saturating_sub(more);
    blocks.extend(list.free.drain(left..));
    list.low_water = list.low_water.min(left);
    block
}

/// True if that has made a trim worthwhile.
pub(super) fn give(class: usize, blocks: impl Iterator<Item = NonNull<u8>>) -> bool {
    let mut list = lock(class);
    let was_due = list.is_due(class);
    list.free.extend(blocks);
    !was_due && list.is_due(class)
}

/// [`give`] for a thread that is ending, and so must not wait for another.
pub(super) fn give_without_waiting(class: usize, free: Vec<NonNull<u8>>) {
    let given = FreeList { free, ..FreeList::default() };
    FREE_LISTS[class].change_without_waiting(move |list| list.free.extend({ given }.free));
}

/// Unmaps the wholly free slabs beyond [`KEPT_SLABS`], if enough blocks have come back to look.
pub(super) fn trim(class: usize) {
    let per_slab = blocks_per_slab(class);
    let mut locked = lock(class);
    if !locked.is_due(class) {
        return;
    }
    // Without the lock. A slab is wholly free only if all its blocks are in this list.
    let mut blocks = std::mem::take(&mut locked.free);
    let starts: Vec<usize> = locked.slabs.iter().map(address).collect();
    locked.low_water = 0;
    drop(locked);
    let unused = remove_unused(&mut blocks, &starts, per_slab);

    let mut locked = lock(class);
    let unused: Vec<_> = locked.slabs.extract_if(.., |slab| unused.binary_search(&address(slab)).is_ok()).collect();
    locked.free.append(&mut blocks);
    locked.low_water = locked.free.len();
    locked.note_surplus(class);
    drop(locked);
    drop(unused);
}

/// Removes the blocks of the slabs that can go, and returns those slabs' sorted addresses.
fn remove_unused(blocks: &mut Vec<NonNull<u8>>, starts: &[usize], per_slab: usize) -> Vec<usize> {
    let mut last = 0;
    let mut slab_of = |block: &NonNull<u8>| {
        let is_in = |slab: usize| starts.get(slab).is_some_and(|&start| block.addr().get().wrapping_sub(start) < SLAB);
        if !is_in(last) {
            last = starts.partition_point(|&start| start <= block.addr().get()).saturating_sub(1);
        }
        is_in(last).then_some(last)
    };
    let mut free = vec![0; starts.len()];
    blocks.iter().filter_map(&mut slab_of).for_each(|slab| free[slab] += 1);
    free.iter_mut().filter(|free| **free == per_slab).take(KEPT_SLABS).for_each(|kept| *kept = 0);
    blocks.retain(|block| slab_of(block).is_none_or(|slab| free[slab] != per_slab));
    starts.iter().zip(free).filter(|&(_, free)| free == per_slab).map(|(&start, _)| start).collect()
}

impl FreeList {
    /// Waiting until more blocks came back than are still out keeps the number of trims logarithmic.
    fn is_due(&self, class: usize) -> bool {
        let (free, per_slab) = (self.free.len(), blocks_per_slab(class));
        let out = (self.slabs.len() * per_slab).saturating_sub(free);
        has_surplus(class) && free > KEPT_SLABS * per_slab && free - self.low_water > out
    }

    fn map_slab(&mut self, class: usize) {
        // A class that has used up a slab will use up this one: one call beats 64 page faults.
        let populate = !self.slabs.is_empty();
        let slab = Pages::map(SLAB, populate).unwrap_or_else(|| handle_alloc_error(Layout::new::<[u8; SLAB]>()));
        let start = NonNull::new(slab.start()).expect("a mapping has an address");
        // SAFETY: each offset lies inside the slab.
        self.free.extend((0..blocks_per_slab(class)).rev().map(|index| unsafe { start.add(index * class * LINE) }));
        let place = self.slabs.partition_point(|other| address(other) < start.addr().get());
        self.slabs.insert(place, slab);
        self.note_surplus(class);
    }

    fn note_surplus(&self, class: usize) {
        if has_surplus(class) != (self.slabs.len() > 2 * KEPT_SLABS) {
            SURPLUS.fetch_xor(1 << class, Relaxed);
        }
    }
}

fn address(slab: &Pages) -> usize {
    slab.start().addr()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_foreign_block_never_makes_a_slab_seem_free() {
        let block = |address| NonNull::new(std::ptr::without_provenance_mut(address)).unwrap();
        let starts: Vec<usize> = (1..=KEPT_SLABS + 2).map(|slab| 2 * slab * SLAB).collect();
        let (&in_use, unused) = starts.split_last().unwrap();
        let foreign = [LINE, in_use + SLAB].map(block);
        let own = unused.iter().flat_map(|&start| [start, start + LINE]).chain([in_use]).map(block);
        let mut blocks: Vec<_> = own.chain(foreign).collect();
        assert_eq!(remove_unused(&mut blocks, &starts, 2), [unused[KEPT_SLABS]]);
        assert!(blocks.len() == 2 * KEPT_SLABS + 3 && blocks.ends_with(&foreign));
    }

    #[test]
    fn a_thread_ends_while_another_holds_the_list_and_its_blocks_come_back() {
        const CLASS: usize = CLASSES - 1;
        let (has_blocks, is_locked) = (std::sync::Barrier::new(2), std::sync::Barrier::new(2));
        let before = std::thread::scope(|threads| {
            let ending = threads.spawn(|| (_ = super::super::cache::take(CLASS), has_blocks.wait(), is_locked.wait()));
            has_blocks.wait();
            let list = lock(CLASS);
            is_locked.wait();
            ending.join().unwrap();
            list.free.len()
        });
        assert!(lock(CLASS).free.len() > before);
    }
}
