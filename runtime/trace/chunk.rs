//! A block of events that one thread appends to while another may read it.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::event::{self, Event};

/// The size of a chunk's events.
pub(super) const BYTES: usize = 16 << 10;
const WORDS: usize = BYTES / size_of::<u64>();

pub(super) struct Chunk {
    /// The words in use. The writer's `Release` pairs with the `Acquire` in [`Self::len`]; all else is `Relaxed`.
    len: AtomicUsize,
    /// How many of its events show on the timeline.
    shown: AtomicUsize,
    words: [AtomicU64; WORDS],
}

impl Chunk {
    pub(super) fn new() -> Self {
        Self { len: AtomicUsize::new(0), shown: AtomicUsize::new(0), words: [const { AtomicU64::new(0) }; WORDS] }
    }

    pub(super) fn clear(&mut self) {
        *self.len.get_mut() = 0;
        *self.shown.get_mut() = 0;
    }

    pub(super) fn len(&self) -> usize {
        self.len.load(Ordering::Acquire)
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.len.load(Ordering::Relaxed) > WORDS - event::LONGEST
    }

    pub(super) fn shown(&self) -> usize {
        self.shown.load(Ordering::Relaxed)
    }

    /// The chunk must not be full.
    #[inline(always)]
    pub(super) fn push(&self, time: u64, event: Event) {
        let mut len = self.len.load(Ordering::Relaxed);
        if event.is_shown() {
            self.shown.store(self.shown() + 1, Ordering::Relaxed);
        }
        event.encode(time, |word| {
            self.words[len % WORDS].store(word, Ordering::Relaxed);
            len += 1;
        });
        self.len.store(len, Ordering::Release);
    }

    /// The events that it had when [`Self::len`] gave `len`, with their times.
    pub(super) fn read(&self, len: usize) -> impl Iterator<Item = (u64, Event)> {
        let mut words = self.words[..len].iter().map(|word| word.load(Ordering::Relaxed));
        std::iter::from_fn(move || Event::decode(&mut words))
    }
}
