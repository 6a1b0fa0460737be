//! What has been recorded, apart from the recording.

use std::path::Path;
use std::{fmt, io};

use super::file::{self, NewFile};
use super::json;
use super::report::Report;
use super::timeline::Timeline;

pub(super) const NO_RECORDING: &str = "no recording is on: call `trace::start` or `enable_logging` first";

/// What had been recorded when [`snapshot`](super::snapshot) or [`stop`](super::stop) was called.
///
/// It shares the recording's memory, and keeps its part of that until it is dropped. Its methods take far longer than
/// a frame, so a game sends it to a thread of its own.
#[derive(Clone)]
pub struct Snapshot(pub(super) Option<Timeline>);

impl Snapshot {
    /// Writes it as a timeline for [Perfetto](https://ui.perfetto.dev).
    ///
    /// # Errors
    /// If no recording was on, or the file cannot be written. One that was already at `path` is left as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let (path, timeline) = (path.as_ref(), self.0.as_ref().ok_or_else(|| io::Error::other(NO_RECORDING))?);
        let written = NewFile::create(path).and_then(|mut file| {
            json::write(timeline, file.out())?;
            file.commit()
        });
        written.map_err(|error| file::failed(path, error))
    }

    /// Works out why its slowest frame was slow, where the time goes, and what more cores would bring.
    pub fn report(&self) -> Report {
        Report::of(self.0.as_ref())
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let span = self.0.as_ref().map(|it| std::time::Duration::from_nanos(it.end - it.start));
        f.debug_struct("Snapshot").field("span", &span).finish_non_exhaustive()
    }
}
