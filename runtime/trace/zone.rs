//! What a program adds to a trace by itself: marks, zones and counters.

use std::fmt;
use std::marker::PhantomData;

use super::event::Point;
use super::{spans, writer};
use crate::sys::slow_path;

/// Marks this instant, such as the start of a frame, on the calling thread's track.
///
/// A name that recurs also gets a track of the times from one mark to the next, numbered from 0 in each recording.
/// Those of `"frame"` are the frames of a [`Report`](super::Report).
/// Any thread may call it. When nothing is being traced it costs one load.
///
/// ```
/// for _ in 0..3 {
///     vgjs::trace::mark("frame");
///     vgjs::block_on(|| println!("simulate"));
/// }
/// ```
#[inline]
pub fn mark(name: &'static str) {
    let flags = slow_path::flags();
    if flags & slow_path::RECORDING != 0 {
        writer::mark(name);
    }
    if flags & slow_path::SPANS != 0 {
        spans::mark(name);
    }
}

/// Gives the track `name` this value from now on. The file leaves out one that is not finite.
///
/// Any thread may call it. When nothing is being traced it costs one load.
///
/// ```
/// let enemies = vec!["orc"; 12];
/// vgjs::trace::counter("enemies", enemies.len() as f64);
/// ```
#[inline]
pub fn counter(name: &'static str, value: f64) {
    let flags = slow_path::flags();
    if flags & slow_path::RECORDING != 0 {
        writer::counter(name, value);
    }
    if flags & slow_path::SPANS != 0 {
        spans::counter(name, value);
    }
}

/// Makes a slice of the time until the result is dropped. A report counts that time under `name`, and not as the job's.
///
/// A zone lies within one run of a job: if a local coroutine suspends inside one, the zone ends there. Any thread may
/// call it. When nothing is being traced it costs one load.
///
/// ```
/// vgjs::trace::start();
/// vgjs::block_on(|| {
///     let _zone = vgjs::trace::zone("broad phase");
///     std::thread::sleep(std::time::Duration::from_millis(1));
/// });
/// assert!(vgjs::trace::stop().report().to_string().contains("broad phase"));
/// ```
#[inline]
pub fn zone(name: &'static str) -> Zone {
    let flags = slow_path::flags();
    let span = (flags & slow_path::SPANS != 0).then(|| spans::ZoneSpan::enter(name));
    let start = if flags & slow_path::RECORDING != 0 { writer::begin_zone(name) } else { Point::default() };
    Zone { start, _span: span, on_thread: PhantomData }
}

/// Ends a [`zone`], and any that began inside it, when it is dropped.
#[must_use = "a zone ends when this is dropped: keep it with `let _zone = …`"]
pub struct Zone {
    start: Point,
    _span: Option<spans::ZoneSpan>,
    on_thread: PhantomData<*mut ()>,
}

impl Drop for Zone {
    #[inline]
    fn drop(&mut self) {
        if self.start.is_some() {
            writer::end_zone(self.start);
        }
    }
}

impl fmt::Debug for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Zone").finish_non_exhaustive()
    }
}
