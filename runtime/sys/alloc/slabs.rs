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
use super::pages::{self, Pages};
use crate::sys::static_mutex::StaticMutex;

const SLAB: usize = 256 * 1024;
/// How many free slabs a trim keeps: 8 MB. A class is not trimmed until it has twice as many, which is
/// room for 260,000 small jobs a frame.
const KEPT_SLABS: usize = 32;

#[derive(Default)]
struct FreeList {
    free: Vec<NonNull<u8>>,
    /// More free blocks, whose pages the system has taken back although their slabs are in use. They are used last.
    cold: Vec<Run>,
    cold_blocks: usize,
    /// Sorted by address.
    slabs: Vec<Pages>,
    /// The fewest free blocks that there have been since the last trim.
    low_water: usize,
}

/// The first of some neighbouring blocks of one slab, and their number.
type Run = (NonNull<u8>, usize);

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
            None => list.refill(class),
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

/// Gives back the free memory beyond [`KEPT_SLABS`], if enough blocks have come back to look: whole slabs, and the
/// free pages of the others.
pub(super) fn trim(class: usize) {
    let per_slab = blocks_per_slab(class);
    let mut locked = lock(class);
    if !locked.is_due(class) {
        return;
    }
    // Without the lock. A slab is wholly free only if all its blocks are in this list.
    let (mut blocks, cold) = (std::mem::take(&mut locked.free), std::mem::take(&mut locked.cold));
    let starts: Vec<usize> = locked.slabs.iter().map(address).collect();
    (locked.low_water, locked.cold_blocks) = (0, 0);
    drop(locked);
    blocks.extend(cold.into_iter().flat_map(|run| blocks_of(run, class)));
    let unused = remove_unused(&mut blocks, &starts, per_slab);
    let mut cold = discard_runs(&mut blocks, &starts, class);

    let mut locked = lock(class);
    let unused: Vec<_> = locked.slabs.extract_if(.., |slab| unused.binary_search(&address(slab)).is_ok()).collect();
    locked.free.append(&mut blocks);
    locked.cold_blocks += cold.iter().map(|&(_, count)| count).sum::<usize>();
    locked.cold.append(&mut cold);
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

/// Takes the longer runs out of `blocks` until about [`KEPT_SLABS`] are left, and discards their pages.
fn discard_runs(blocks: &mut Vec<NonNull<u8>>, starts: &[usize], class: usize) -> Vec<Run> {
    const SHORTEST: usize = 8 * 1024;
    let (size, mut cold) = (class * LINE, Vec::new());
    let Some(mut excess @ 1..) = blocks.len().checked_sub(KEPT_SLABS * blocks_per_slab(class)) else { return cold };
    let mut sorted = std::mem::take(blocks);
    sorted.sort_unstable();
    let slab_of = |block: NonNull<u8>| {
        let slab = starts.partition_point(|&start| start <= block.addr().get()).checked_sub(1)?;
        (block.addr().get() - starts[slab] < SLAB).then_some(slab)
    };
    // Slabs are aligned to pages, and so only a block at the start of one can begin another slab.
    let is_next = |a: &NonNull<u8>, b: &NonNull<u8>| {
        b.addr().get() - a.addr().get() == size && (!b.addr().get().is_multiple_of(4096) || slab_of(*a) == slab_of(*b))
    };
    for run in sorted.chunk_by(is_next) {
        if excess > 0 && run.len() * size >= SHORTEST && slab_of(run[0]).is_some() {
            // SAFETY: these are free blocks of one slab, which the caller has.
            unsafe { pages::discard(run[0].as_ptr(), run.len() * size) };
            cold.push((run[0], run.len()));
            excess = excess.saturating_sub(run.len());
        } else {
            blocks.extend(run);
        }
    }
    cold
}

/// Last first, so that they are taken in order.
fn blocks_of((start, count): Run, class: usize) -> impl Iterator<Item = NonNull<u8>> {
    // SAFETY: a run lies inside a slab.
    (0..count).rev().map(move |index| unsafe { start.add(index * class * LINE) })
}

impl FreeList {
    /// The blocks that are in use, or free and resident.
    fn warm_blocks(&self, class: usize) -> usize {
        self.slabs.len() * blocks_per_slab(class) - self.cold_blocks
    }

    /// Waiting until more blocks came back than are still out keeps the number of trims logarithmic.
    fn is_due(&self, class: usize) -> bool {
        let (free, per_slab) = (self.free.len(), blocks_per_slab(class));
        let out = self.warm_blocks(class).saturating_sub(free);
        has_surplus(class) && free > KEPT_SLABS * per_slab && free - self.low_water > out
    }

    fn refill(&mut self, class: usize) {
        let cold = self.cold.pop().inspect(|&(_, count)| self.cold_blocks -= count);
        let run = cold.unwrap_or_else(|| self.map_slab(class));
        self.free.extend(blocks_of(run, class));
        self.note_surplus(class);
    }

    fn map_slab(&mut self, class: usize) -> Run {
        // A class that has used up a slab will use up this one: one call beats 64 page faults.
        let populate = !self.slabs.is_empty();
        let slab = Pages::map(SLAB, populate).unwrap_or_else(|| handle_alloc_error(Layout::new::<[u8; SLAB]>()));
        let start = NonNull::new(slab.start()).expect("a mapping has an address");
        let place = self.slabs.partition_point(|other| address(other) < start.addr().get());
        self.slabs.insert(place, slab);
        (start, blocks_per_slab(class))
    }

    /// A surplus lasts until little more than what a trim keeps is left.
    fn note_surplus(&self, class: usize) {
        let most = if has_surplus(class) { KEPT_SLABS + KEPT_SLABS / 4 } else { 2 * KEPT_SLABS };
        if has_surplus(class) != (self.warm_blocks(class) > most * blocks_per_slab(class)) {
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
