//! Which cores have each cache line. Caches are infinite, and all cores are equally far apart.
//!
//! Addresses only name lines. No result depends on them, since [`heap`](super::heap) starts every allocation on a line
//! and wipes out that line's past.

use std::collections::HashMap;
use std::ops::Range;

use super::machine::{Threads, Time};

pub(super) const LINE: usize = 64;
const LINES_PER_PAGE: usize = 64;
const RECENT_PAGES: usize = 4096;

#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    /// The cores that have a copy. None has, until the first use, which is free.
    pub(super) holders: Threads,
    /// When the line can next be sent to a core. Contenders queue by moving this on.
    pub(super) free_at: Time,
    /// No core has asked to read it since it was written.
    pub(super) is_modified: bool,
}

pub(super) struct Lines {
    pages: Vec<[Line; LINES_PER_PAGE]>,
    /// From a page's number to its index in `pages`.
    index: HashMap<usize, usize>,
    /// A direct-mapped cache of `index`.
    recent: Box<[(usize, usize); RECENT_PAGES]>,
}

impl Lines {
    pub(super) fn new() -> Self {
        Self { pages: Vec::new(), index: HashMap::new(), recent: Box::new([(usize::MAX, 0); RECENT_PAGES]) }
    }

    #[inline(always)]
    pub(super) fn at(&mut self, address: usize) -> &mut Line {
        let (page, line) = (address / LINE / LINES_PER_PAGE, address / LINE % LINES_PER_PAGE);
        let (recent, index) = self.recent[page % RECENT_PAGES];
        let index = if recent == page { index } else { self.find(page) };
        &mut self.pages[index][line]
    }

    #[cold]
    fn find(&mut self, page: usize) -> usize {
        let index = *self.index.entry(page).or_insert_with(|| {
            self.pages.push([Line::default(); LINES_PER_PAGE]);
            self.pages.len() - 1
        });
        self.recent[page % RECENT_PAGES] = (page, index);
        index
    }

    /// Makes the lines of `memory`, which starts on one, as new and held by `holders`.
    pub(super) fn reset(&mut self, memory: Range<usize>, holders: Threads) {
        const PAGE: usize = LINE * LINES_PER_PAGE;
        for page in memory.start / PAGE..memory.end.div_ceil(PAGE) {
            if holders != 0 || self.index.contains_key(&page) {
                for address in (memory.start.max(page * PAGE)..memory.end.min((page + 1) * PAGE)).step_by(LINE) {
                    *self.at(address) = Line { holders, free_at: 0, is_modified: true };
                }
            }
        }
    }
}
