//! The process's store of free job blocks, and the slabs that they are cut from.
//!
//! Slabs are mapped directly: a general allocator cannot give the memory of a burst back to the
//! system while one block near its end is in use.

use std::alloc::{Layout, handle_alloc_error};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::{MmapMut, MmapOptions};

use super::memory::{CLASSES, LINE};

const SLAB: usize = 256 * 1024;
/// How many slabs of a class stay mapped when they are free: 8 MB, or 130,000 small jobs a frame.
const KEPT_SLABS: usize = 32;

struct Depot {
    free: Vec<NonNull<u8>>,
    /// Sorted by address.
    slabs: Vec<MmapMut>,
    /// The fewest free blocks that there have been since the last trim.
    low_water: usize,
}

// SAFETY: the free blocks are plain memory that nobody else uses.
unsafe impl Send for Depot {}

static DEPOTS: [Mutex<Depot>; CLASSES] =
    [const { Mutex::new(Depot { free: Vec::new(), slabs: Vec::new(), low_water: 0 }) }; CLASSES];
/// A hint, per class, that more than [`KEPT_SLABS`] are mapped.
static SURPLUS: [AtomicBool; CLASSES] = [const { AtomicBool::new(false) }; CLASSES];

fn depot(class: usize) -> MutexGuard<'static, Depot> {
    DEPOTS[class].lock().unwrap_or_else(PoisonError::into_inner)
}

fn blocks_per_slab(class: usize) -> usize {
    SLAB / (class * LINE)
}

pub(super) fn has_surplus(class: usize) -> bool {
    SURPLUS[class].load(Relaxed)
}

/// Returns one block, and adds up to `more` to `blocks`.
pub(super) fn take(class: usize, more: usize, blocks: &mut Vec<NonNull<u8>>) -> NonNull<u8> {
    let mut depot = depot(class);
    let block = loop {
        match depot.free.pop() {
            Some(block) => break block,
            None => depot.map_slab(class),
        }
    };
    let left = depot.free.len().saturating_sub(more);
    blocks.extend(depot.free.drain(left..));
    depot.low_water = depot.low_water.min(left);
    block
}

pub(super) fn give(class: usize, blocks: impl Iterator<Item = NonNull<u8>>) {
    let mut depot = depot(class);
    depot.free.extend(blocks);
    let (free, per_slab) = (depot.free.len(), blocks_per_slab(class));
    let in_use = depot.slabs.len() * per_slab - free;
    // Waiting until as many blocks came back as are still out keeps the number of trims logarithmic.
    if free > (KEPT_SLABS + 1) * per_slab && free - depot.low_water > in_use {
        let unused = depot.trim(class);
        drop(depot);
        drop(unused);
    }
}

impl Depot {
    fn map_slab(&mut self, class: usize) {
        let mut options = MmapOptions::new();
        if !self.slabs.is_empty() {
            // A class that has used up a slab will use up this one: one call beats 64 page faults.
            options.populate();
        }
        let mut slab = options.len(SLAB).map_anon().unwrap_or_else(|_| handle_alloc_error(Layout::new::<[u8; SLAB]>()));
        let start = NonNull::from(&mut slab[..]).cast::<u8>();
        // SAFETY: each offset lies inside the slab.
        self.free.extend((0..blocks_per_slab(class)).rev().map(|index| unsafe { start.add(index * class * LINE) }));
        let place = self.slabs.partition_point(|other| address(other) < start.addr().get());
        self.slabs.insert(place, slab);
        SURPLUS[class].store(self.slabs.len() > KEPT_SLABS, Relaxed);
    }

    /// Takes out the wholly free slabs beyond [`KEPT_SLABS`].
    fn trim(&mut self, class: usize) -> Vec<MmapMut> {
        let starts: Vec<usize> = self.slabs.iter().map(address).collect();
        let mut last = 0;
        let mut slab_of = |block: &NonNull<u8>| {
            if block.addr().get().wrapping_sub(starts[last]) >= SLAB {
                last = starts.partition_point(|&start| start <= block.addr().get()) - 1;
            }
            last
        };
        let mut free_blocks = vec![0; starts.len()];
        self.free.iter().for_each(|block| free_blocks[slab_of(block)] += 1);
        let mut unused = vec![false; starts.len()];
        let wholly_free = (0..starts.len()).filter(|&slab| free_blocks[slab] == blocks_per_slab(class));
        wholly_free.skip(KEPT_SLABS).for_each(|slab| unused[slab] = true);

        self.free.retain(|block| !unused[slab_of(block)]);
        self.free.shrink_to(2 * self.free.len());
        self.low_water = self.free.len();
        let mut unused = unused.into_iter();
        let slabs = self.slabs.extract_if(.., |_| unused.next() == Some(true)).collect();
        SURPLUS[class].store(self.slabs.len() > KEPT_SLABS + 1, Relaxed);
        slabs
    }
}

fn address(slab: &MmapMut) -> usize {
    slab.as_ptr().addr()
}
