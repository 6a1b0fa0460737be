//! Memory whose addresses cannot affect a run.
//!
//! Every allocation of the process starts on a cache line, so which words share a line never varies, and its lines
//! begin with no past. The job pools are process-wide, and would carry one run's history into the next, so they are
//! off. [`alloc`] and [`dealloc`] reuse blocks as they do, with stacks that belong to the run.

use std::alloc::{GlobalAlloc, Layout, System};
use std::panic::Location;

use super::atomic::{Access, access};
use super::cache::LINE;
use super::machine::{MAX_THREADS, Machine, cost, try_with};
use super::profile::Kind;

/// Class `n` holds blocks of `n` lines.
const CLASSES: usize = 33;
/// The lines of a larger allocation are nobody's, since marking each would take long.
const LARGEST_OWNED: usize = 16 * 1024;

struct LineAligned;

#[global_allocator]
static ALLOCATOR: LineAligned = LineAligned;

fn whole_lines(layout: Layout) -> Option<Layout> {
    Some(layout.align_to(LINE).ok()?.pad_to_align())
}

// SAFETY: it passes the system's blocks on, which are at least as large and as aligned as asked for.
unsafe impl GlobalAlloc for LineAligned {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(layout) = whole_lines(layout) else { return std::ptr::null_mut() };
        // SAFETY: the size has only grown, so it is not zero.
        let block = unsafe { System.alloc(layout) };
        if !block.is_null() {
            try_with(|machine| {
                let holders = if layout.size() <= LARGEST_OWNED { machine.me() } else { 0 };
                machine.lines.reset(block.addr()..block.addr() + layout.size(), holders);
                machine.heap.live_bytes += layout.size() as isize;
            });
        }
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let Some(layout) = whole_lines(layout) else { return };
        try_with(|machine| machine.heap.live_bytes -= layout.size() as isize);
        // SAFETY: `alloc` took it from there, with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Free blocks by class, each from the global allocator.
type Stacks = [Vec<*mut u8>; CLASSES];

pub(super) struct Heap {
    pub(super) live_bytes: isize,
    /// By thread.
    caches: Vec<Stacks>,
    depot: Stacks,
}

impl Heap {
    pub(super) fn new() -> Self {
        let empty = || [const { Vec::new() }; CLASSES];
        Self { live_bytes: 0, caches: (0..MAX_THREADS).map(|_| empty()).collect(), depot: empty() }
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        for (class, blocks) in self.caches.iter().chain([&self.depot]).flat_map(|it| it.iter().enumerate()) {
            let layout = Layout::from_size_align(class * LINE, LINE).expect("a class is small");
            // SAFETY: they are free, and the global allocator rounded their layouts to this one.
            blocks.iter().for_each(|&block| unsafe { ALLOCATOR.dealloc(block, layout) });
        }
    }
}

fn class_of(layout: Layout) -> Option<usize> {
    Some(layout.size().div_ceil(LINE)).filter(|&lines| lines < CLASSES && layout.align() <= LINE)
}

/// How many blocks move between a thread and the depot at a time.
fn batch(class: usize) -> usize {
    (32 * 1024 / (class * LINE)).min(256)
}

/// Charges for the depot's lock, whose line is one that no memory has.
#[track_caller]
fn lock_depot(class: usize) {
    access(class * LINE, Access::Update, Location::caller());
}

impl Machine {
    /// Takes a free block, and charges for filling it. True if it came by way of the depot.
    fn take_block(&mut self, class: usize) -> Option<(*mut u8, bool)> {
        let (cache, depot) = (&mut self.heap.caches[self.current][class], &mut self.heap.depot[class]);
        let refills = cache.is_empty();
        if refills {
            cache.extend(depot.drain(depot.len().saturating_sub(batch(class))..));
        }
        let block = cache.pop()?;
        self.heap.live_bytes += (class * LINE) as isize;
        let (me, memory) = (self.me(), block.addr()..block.addr() + class * LINE);
        // Only the header's line has been watched, so it speaks for the others.
        if self.lines.at(block.addr()).holders != me {
            let time = class as u64 * cost(self.sim.costs.overlapped);
            self.charge(Kind::Miss, time);
            let site = self.tally.site(Location::caller());
            site.misses += class as u64;
            site.missing += time;
        }
        self.lines.reset(memory, me);
        Some((block, refills))
    }

    /// True if the cache was full, and its older half went to the depot.
    fn give_block(&mut self, class: usize, block: *mut u8) -> bool {
        let (cache, depot) = (&mut self.heap.caches[self.current][class], &mut self.heap.depot[class]);
        let is_full = cache.len() >= 2 * batch(class);
        if is_full {
            depot.extend(cache.drain(..batch(class)));
        }
        cache.push(block);
        self.heap.live_bytes -= (class * LINE) as isize;
        is_full
    }
}

/// A block for a job.
///
/// # Safety
/// The size is not zero.
pub(crate) unsafe fn alloc(layout: Layout) -> *mut u8 {
    if let Some(class) = class_of(layout)
        && let Some((block, refilled)) = try_with(|machine| machine.take_block(class)).flatten()
    {
        if refilled {
            lock_depot(class);
        }
        return block;
    }
    // SAFETY: the caller's promise.
    unsafe { ALLOCATOR.alloc(layout) }
}

/// # Safety
/// `block` came from [`alloc`] with this layout, and is not used again.
pub(crate) unsafe fn dealloc(block: *mut u8, layout: Layout) {
    match class_of(layout).and_then(|class| try_with(|machine| (class, machine.give_block(class, block)))) {
        Some((class, true)) => lock_depot(class),
        Some((_, false)) => {}
        // SAFETY: every block is the global allocator's, which rounds all layouts of a class to the same.
        None => unsafe { ALLOCATOR.dealloc(block, layout) },
    }
}
