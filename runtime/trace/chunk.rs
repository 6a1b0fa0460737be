//! A block of events that one thread appends to while another may read it.
//!
//! | Word | Holds | Present |
//! |---|---|---|
//! | 1 | the time, the kind, and which optional words follow | always |
//! | 2 | the name's number and the track | unless the event is an end |
//! | 3 | the job's id | with `HAS_ID` |
//! | 4, 5 | the cause's track and time | with `HAS_CAUSE` |

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

/// The size of a chunk's events.
pub(super) const BYTES: usize = 16 << 10;
const WORDS: usize = BYTES / size_of::<u64>();
const LONGEST_EVENT: usize = 5;

const KIND: u64 = 0b11;
const END: u64 = 0;
const HAS_ID: u64 = 0b100;
const HAS_CAUSE: u64 = 0b1000;
const TIME_SHIFT: u32 = 4;

/// The number of a row of the timeline, unique in the process. Zero is no track.
pub(super) type Track = u32;

/// The slice that queued or resumed a job. The default is none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cause {
    pub(super) track: Track,
    /// When that slice began, which tells it from the others on its track.
    pub(super) time: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Job = 1,
    Sleep = 2,
    Mark = 3,
}

/// A mark, or the start of a slice.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub kind: Kind,
    pub track: Track,
    /// An index into the recording's names.
    pub name: u32,
    pub id: Option<u64>,
    pub cause: Option<Cause>,
}

pub(super) struct Chunk {
    /// The words in use. The writer's `Release` pairs with the `Acquire` in `read`; all else is `Relaxed`.
    len: AtomicUsize,
    /// How many marks and starts of slices it holds.
    events: AtomicUsize,
    words: [AtomicU64; WORDS],
}

impl Chunk {
    pub(super) fn new() -> Self {
        Self { len: AtomicUsize::new(0), events: AtomicUsize::new(0), words: [const { AtomicU64::new(0) }; WORDS] }
    }

    pub(super) fn clear(&mut self) {
        *self.len.get_mut() = 0;
        *self.events.get_mut() = 0;
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.len.load(Ordering::Relaxed) > WORDS - LONGEST_EVENT
    }

    pub(super) fn events(&self) -> usize {
        self.events.load(Ordering::Relaxed)
    }

    /// Appends an event or, for `None`, the end of the innermost open slice. The chunk must not be full.
    #[inline(always)]
    pub(super) fn push(&self, time: u64, event: Option<Event>) {
        let mut len = self.len.load(Ordering::Relaxed);
        let mut put = |word| {
            self.words[len].store(word, Ordering::Relaxed);
            len += 1;
        };
        if let Some(Event { kind, track, name, id, cause }) = event {
            put(time << TIME_SHIFT | kind as u64 | id.map_or(0, |_| HAS_ID) | cause.map_or(0, |_| HAS_CAUSE));
            put(u64::from(name) << 32 | u64::from(track));
            if let Some(id) = id {
                put(id);
            }
            if let Some(cause) = cause {
                put(cause.track.into());
                put(cause.time);
            }
            self.events.store(self.events() + 1, Ordering::Relaxed);
        } else {
            put(time << TIME_SHIFT | END);
        }
        self.len.store(len, Ordering::Release);
    }

    /// What has been pushed so far.
    pub(super) fn read(&self) -> impl Iterator<Item = (u64, Option<Event>)> {
        let mut words = self.words[..self.len.load(Ordering::Acquire)].iter().map(|word| word.load(Ordering::Relaxed));
        std::iter::from_fn(move || {
            let head = words.next()?;
            let time = head >> TIME_SHIFT;
            let kind = match head & KIND {
                END => return Some((time, None)),
                1 => Kind::Job,
                2 => Kind::Sleep,
                _ => Kind::Mark,
            };
            let place = words.next()?;
            let id = if head & HAS_ID != 0 { words.next() } else { None };
            let cause = match head & HAS_CAUSE {
                0 => None,
                _ => Some(Cause { track: words.next()? as Track, time: words.next()? }),
            };
            Some((time, Some(Event { kind, track: place as Track, name: (place >> 32) as u32, id, cause })))
        })
    }
}
