//! Why a frame was slow: a [`Report`] in plain text, and timelines for [Perfetto](https://ui.perfetto.dev).
//!
//! There are two ways to see what the workers ran:
//!
//! - The *recorder* is cheap enough for jobs of a microsecond. It keeps jobs, what each followed, sleeps, [`mark`]s,
//!   [`zone`]s and [`counter`]s. Run the program with `VGJS_REPORT=1` or `VGJS_TRACE=path`; or call [`start`] and
//!   [`snapshot`], or [`enable_logging`].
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

// A job's `notes` make `event`s, which go from a thread's `writer` into a `chunk`, which the `recorder` keeps. A
// `snapshot` holds a `timeline` of chunks. `replay` makes a `graph` of that, which `report` and `json` put into words.
mod chunk;
mod event;
mod file;
mod graph;
mod json;
mod lifecycle;
mod name;
mod notes;
mod recorder;
mod replay;
mod report;
mod snapshot;
mod timeline;
mod workers;
mod writer;
mod zone;

#[cfg(feature = "tracing-chrome")]
mod chrome;
#[cfg_attr(not(feature = "tracing"), path = "no_spans.rs")]
mod spans;

use std::io;
use std::path::{Path, PathBuf};

#[cfg(feature = "tracing-chrome")]
pub use chrome::{ChromeGuard, chrome_layer};
pub(crate) use event::{Family, Point};
pub(crate) use lifecycle::{runtime_ended, runtime_started};
pub(crate) use name::Name;
pub(crate) use notes::{Label, Notes, Start};
pub use report::Report;
pub use snapshot::Snapshot;
pub(crate) use spans::UserSpan;
pub(crate) use workers::{WorkerId, set_worker};
pub use zone::{Zone, counter, mark, zone};

use self::event::Event;

/// The memory that a recording may use until [`set_memory_cap`] says otherwise: 32 MiB, or about 750,000 jobs.
pub const DEFAULT_MEMORY_CAP: usize = 32 << 20;

/// Starts recording, for [`snapshot`] and [`stop`]. Nothing is written to a file. If a recording is already on, this
/// does nothing.
///
/// The recording covers every runtime of the process, and keeps the latest events up to a [cap](set_memory_cap).
pub fn start() {
    lifecycle::start(|_| ());
}

/// Takes what has been recorded, while the recording goes on. It copies no events, so it can be called within a frame.
///
/// A frame is in it once the mark that ends it is. If no recording is on, the snapshot's methods say so.
///
/// ```
/// use vgjs::trace;
///
/// trace::start();
/// for _ in 0..3 {
///     trace::mark("frame");
///     vgjs::block_on(|| println!("simulate"));
/// }
/// let snapshot = trace::snapshot();
/// let report = std::thread::spawn(move || snapshot.report()).join().unwrap();
/// assert!(report.to_string().starts_with("2 frames"));
/// ```
pub fn snapshot() -> Snapshot {
    lifecycle::snapshot()
}

/// Stops recording, and gives what has been recorded. It writes no file, even if the recording had one.
pub fn stop() -> Snapshot {
    lifecycle::stop().0
}

/// Starts recording, for `log.json` in the current directory.
///
/// The recording covers every runtime of the process. [`disable_logging`] writes it; if it is still on when the last
/// runtime ends, it is written then. If a recording is already on, it keeps its events, and its file if it has one.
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
/// Past the cap the oldest events go, and the file says how many. A job takes about 44 bytes. Beyond the cap, each
/// thread that records holds the 16 KiB block that it is filling.
///
/// ```
/// // Keep only the last moments before a hitch.
/// vgjs::trace::set_memory_cap(1 << 20);
/// ```
pub fn set_memory_cap(bytes: usize) {
    recorder::set_cap(bytes);
}

/// The running code begins to wait for other jobs.
pub(crate) fn fork() -> Point {
    writer::log(Event::Fork)
}

/// The running code goes on, now that `family` has finished.
pub(crate) fn join(family: Family) {
    writer::log(Event::Join(family));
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
