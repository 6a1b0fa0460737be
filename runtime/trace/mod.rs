//! Timelines of what each worker ran, for [Perfetto](https://ui.perfetto.dev) and `chrome://tracing`.
//!
//! There are two ways to get one:
//!
//! - The *recorder* is cheap enough for jobs of a microsecond. It shows jobs, sleeps, [`mark`]s and the arrows from a
//!   job to the work it caused on other workers. Call [`enable_logging`], or run the program with `VGJS_TRACE=path`.
//! - With the `tracing` feature each run of a job is also a span, which any subscriber can see. The `tracing-chrome`
//!   feature adds `chrome_layer`, which puts these and the program's own spans on one timeline.
//!
//! ```
//! use vgjs::prelude::*;
//!
//! # let dir = tempfile::tempdir()?;
//! # std::env::set_current_dir(&dir)?;
//! vgjs::trace::enable_logging();
//! vgjs::trace::mark("frame");
//! block_on(((|| ()).with_name("physics"), (|| ()).with_name("audio")));
//! let path = vgjs::trace::disable_logging()?;
//! assert!(std::fs::read_to_string(path)?.contains("physics"));
//! # std::io::Result::Ok(())
//! ```

// An event goes from a thread's `writer` into a `chunk`, which the `recorder` keeps. When a recording is saved,
// `timeline` pairs the events into slices, `json` formats them and `file` puts them in place.
mod chunk;
mod file;
mod json;
mod label;
mod lifecycle;
mod recorder;
mod timeline;
mod workers;
mod writer;

#[cfg(feature = "tracing-chrome")]
mod chrome;
#[cfg_attr(not(feature = "tracing"), path = "no_spans.rs")]
mod spans;

use std::io;
use std::path::{Path, PathBuf};

#[cfg(feature = "tracing-chrome")]
pub use chrome::{ChromeGuard, chrome_layer};
pub(crate) use chunk::Cause;
pub(crate) use label::{Label, function_name};
pub(crate) use lifecycle::{runtime_ended, runtime_started};
pub(crate) use spans::UserSpan;
pub(crate) use workers::{WorkerId, set_worker};

use crate::sys::slow_path;

/// The memory that a recording may use until [`set_memory_cap`] says otherwise: 32 MiB, or about a million jobs.
pub const DEFAULT_MEMORY_CAP: usize = 32 << 20;

/// Starts recording, for `log.json` in the current directory.
///
/// The recording covers every runtime of the process. [`disable_logging`] writes it; if it is still on when the last
/// runtime ends, it is written then. If a recording is already on, this does nothing.
///
/// ```
/// # let dir = tempfile::tempdir()?;
/// # std::env::set_current_dir(&dir)?;
/// vgjs::trace::enable_logging();
/// vgjs::block_on(|| println!("recorded"));
/// assert!(vgjs::trace::disable_logging()?.ends_with("log.json"));
/// # std::io::Result::Ok(())
/// ```
pub fn enable_logging() {
    lifecycle::enable(None);
}

/// Starts recording, as [`enable_logging`] does, for the file at `path`.
///
/// If a recording is already on, it keeps its events and will be written to `path`. The file is not touched until then.
///
/// ```
/// # let dir = tempfile::tempdir()?;
/// let path = dir.path().join("level-load.json");
/// vgjs::trace::enable_logging_to(&path);
/// vgjs::block_on(|| println!("recorded"));
/// assert_eq!(vgjs::trace::disable_logging()?, path);
/// # std::io::Result::Ok(())
/// ```
pub fn enable_logging_to(path: impl AsRef<Path>) {
    lifecycle::enable(Some(path.as_ref()));
}

/// Stops recording, writes the file and returns its path.
///
/// Jobs may be running, and a job may call this. Slices that are still open end where the recording does.
///
/// # Errors
///
/// If no recording is on, or the file cannot be written. The recording is over either way, and a file that was already
/// at the path is left as it was.
///
/// ```
/// # let dir = tempfile::tempdir()?;
/// vgjs::trace::enable_logging_to(dir.path().join("no/such/folder/log.json"));
/// assert!(vgjs::trace::disable_logging().is_err());
/// # std::io::Result::Ok(())
/// ```
pub fn disable_logging() -> io::Result<PathBuf> {
    lifecycle::disable()
}

/// Sets how many bytes of events a recording keeps, from now on. The default is [`DEFAULT_MEMORY_CAP`].
///
/// Past the cap the oldest events go, and the file says how many. A job takes 24 to 48 bytes. Beyond the cap, each
/// thread that records holds the 16 KiB block that it is filling.
///
/// ```
/// // Keep only the last moments before a hitch.
/// vgjs::trace::set_memory_cap(1 << 20);
/// ```
pub fn set_memory_cap(bytes: usize) {
    recorder::set_cap(bytes);
}

/// Marks this instant, such as the start of a frame, on the calling thread's track.
///
/// A name that recurs also gets a track of the times from one mark to the next.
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
    let word = slow_path::flags();
    if word & slow_path::RECORDING != 0 {
        writer::mark(name);
    }
    if word & slow_path::SPANS != 0 {
        spans::mark(name);
    }
}

/// One run of a job, or resumption of a coroutine. Dropping it ends it. Runs on one thread must nest.
pub(crate) struct Run {
    // Dropped first, so that the slice ends even if a subscriber panics, and leaves out the subscriber's time.
    _slice: Option<writer::Slice>,
    _span: Option<spans::JobSpan>,
}

/// Reports that the calling thread starts to run a job.
#[inline]
pub(crate) fn begin(label: Label, cause: Cause, span: &UserSpan) -> Run {
    let word = slow_path::flags();
    let span = if word & slow_path::SPANS != 0 { spans::JobSpan::enter(label, span) } else { None };
    let slice = if word & slow_path::RECORDING != 0 { writer::begin(label, cause) } else { None };
    Run { _slice: slice, _span: span }
}

/// The innermost slice open on the calling worker or, if there is none, the one that ended last. Reads no clock.
#[inline]
pub(crate) fn cause() -> Cause {
    writer::cause()
}

/// Calls `park`, and shows the worker as asleep until it returns.
pub(crate) fn sleep(park: impl FnOnce()) {
    let began = writer::fall_asleep();
    workers::set_asleep(true);
    park();
    // Logged before the flag clears, so that a recording that stops now sees the sleep in one place or the other.
    writer::wake(began);
    workers::set_asleep(false);
}
