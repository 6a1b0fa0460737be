//! A `tracing-chrome` layer that names jobs, bounds its queue and returns I/O errors.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::{fmt, mem};

use tracing_chrome::{ChromeLayerBuilder, EventOrSpan, FlushGuard};
use tracing_core::field::{Field, Visit};
use tracing_core::{Subscriber, span};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use super::file::{self, NewFile};
use super::spans;
use crate::sys::sync::lock_std;

/// How many events may wait for the writing thread before the threads that make them wait too.
const MAX_BACKLOG: usize = 1 << 16;

/// A layer that writes jobs, [`mark`](super::mark)s and the program's own spans and events to `path` as one timeline.
///
/// It needs the `tracing-chrome` feature.
///
/// The file appears when the guard is finished or dropped. A span costs a few microseconds, so for many small jobs use
/// [`enable_logging`](super::enable_logging) instead.
///
/// # Errors
///
/// If the file cannot be created, or this process has made such a layer before: `tracing-chrome` keeps each thread's
/// connection in a static, so a second layer would lose its events.
///
/// ```
/// use tracing_subscriber::prelude::*;
/// use vgjs::prelude::*;
///
/// # let dir = tempfile::tempdir()?;
/// let (layer, guard) = vgjs::trace::chrome_layer(dir.path().join("spans.json"))?;
/// tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer))?;
///
/// tracing::info_span!("frame").in_scope(|| block_on((|| ()).with_name("physics")));
///
/// let path = guard.finish()?;
/// assert!(std::fs::read_to_string(path)?.contains("physics"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn chrome_layer<S>(path: impl AsRef<Path>) -> io::Result<(impl Layer<S> + Send + Sync, ChromeGuard)>
where
    S: Subscriber + for<'a> LookupSpan<'a> + Send + Sync,
{
    static MADE: AtomicBool = AtomicBool::new(false);
    let path = path.as_ref();
    let file = NewFile::create(path).map_err(|error| file::failed(path, error))?;
    if MADE.swap(true, Ordering::Relaxed) {
        return Err(io::Error::new(io::ErrorKind::AlreadyExists, "a process can have only one `chrome_layer`"));
    }

    let shared = Arc::new(Shared::default());
    let sink = Sink { shared: shared.clone(), file: Some(Ok(file)), line: Vec::new() };
    let queue = shared.clone();
    let (layer, flush) = ChromeLayerBuilder::new()
        .writer(sink)
        .include_args(true)
        .include_locations(false)
        // Called once for each event that is about to be queued.
        .name_fn(Box::new(move |item| {
            queue.admit();
            name_of(item)
        }))
        .build();
    spans::register();
    Ok((JobNames.and_then(layer), ChromeGuard { flush: Some(flush), shared, path: path.to_owned() }))
}

/// Completes the file of [`chrome_layer`]. Dropping it does so too, and prints any error.
#[must_use = "dropping the guard ends the trace"]
pub struct ChromeGuard {
    flush: Option<FlushGuard>,
    shared: Arc<Shared>,
    path: PathBuf,
}

impl ChromeGuard {
    /// Ends the trace, completes the file and returns its path.
    ///
    /// # Errors
    ///
    /// If any write failed. A file that was already at the path is then left as it was.
    pub fn finish(mut self) -> io::Result<PathBuf> {
        self.close()?;
        Ok(mem::take(&mut self.path))
    }

    fn close(&mut self) -> io::Result<()> {
        // Joins the writing thread, which drops the sink.
        drop(self.flush.take());
        let file = lock_std(&self.shared.state).written.take();
        file.map_or(Ok(()), |file| file.and_then(NewFile::commit)).map_err(|error| file::failed(&self.path, error))
    }
}

impl Drop for ChromeGuard {
    fn drop(&mut self) {
        self.close().unwrap_or_else(file::report);
    }
}

impl fmt::Debug for ChromeGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChromeGuard").field("path", &self.path).finish_non_exhaustive()
    }
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    drained: Condvar,
}

#[derive(Default)]
struct State {
    /// Events queued and not yet written.
    backlog: usize,
    /// The writing thread has ended.
    closed: bool,
    /// What it left.
    written: Option<io::Result<NewFile>>,
}

impl Shared {
    /// Waits until there is room in the queue for one more event.
    fn admit(&self) {
        let is_full = |state: &mut State| state.backlog >= MAX_BACKLOG && !state.closed;
        if let Ok(mut state) = self.drained.wait_while(lock_std(&self.state), is_full) {
            state.backlog = state.backlog.saturating_add(1);
        }
    }
}

/// Takes `tracing-chrome`'s output. That crate panics on an error, so this keeps the first one for the guard.
struct Sink {
    shared: Arc<Shared>,
    file: Option<io::Result<NewFile>>,
    /// The event that has partly arrived. Each is one line.
    line: Vec<u8>,
}

impl Sink {
    fn write_line(&mut self) {
        if let Some(Ok(file)) = &mut self.file
            && let Err(error) = renumber_thread(&self.line, file.out())
        {
            self.file = Some(Err(error));
        }
        self.line.clear();
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut lines = 0;
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                self.write_line();
                lines += 1;
            }
        }
        let mut state = lock_std(&self.shared.state);
        state.backlog = state.backlog.saturating_sub(lines);
        self.shared.drained.notify_all();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        self.write_line();
        let mut state = lock_std(&self.shared.state);
        state.closed = true;
        state.written = self.file.take();
        self.shared.drained.notify_all();
    }
}

/// Copies an event, putting "10" before its thread's number: Perfetto would merge thread 0 into thread 1.
fn renumber_thread(line: &[u8], out: &mut impl Write) -> io::Result<()> {
    const KEY: &[u8] = br#""tid":"#;
    // Nothing else matches: quotes within strings are escaped, and the values of a span's fields are all strings.
    let found = line.windows(KEY.len() + 1).rposition(|text| text.starts_with(KEY) && text[KEY.len()].is_ascii_digit());
    let Some(at) = found else { return out.write_all(line) };
    let (before, after) = line.split_at(at + KEY.len());
    [before, b"10", after].into_iter().try_for_each(|part| out.write_all(part))
}

/// The `name` field of a job, a zone, a mark or a counter.
#[derive(Default)]
struct NameField(String);

impl Visit for NameField {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if field.name() == "name" {
            self.0 = format!("{value:?}");
        }
    }
}

/// Keeps each job's or zone's name with its span, since the name of the span itself is always "job" or "zone".
struct JobNames;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for JobNames {
    fn on_new_span(&self, attributes: &span::Attributes<'_>, id: &span::Id, context: Context<'_, S>) {
        if attributes.metadata().target() == spans::TARGET
            && let Some(span) = context.span(id)
        {
            let mut name = NameField::default();
            attributes.record(&mut name);
            span.extensions_mut().insert(name);
        }
    }
}

fn name_of<S>(item: &EventOrSpan<'_, '_, S>) -> String
where
    S: Subscriber + for<'a> LookupSpan<'a> + Send + Sync,
{
    match item {
        EventOrSpan::Span(span) => span.extensions().get().map_or(span.name(), |NameField(name)| name).to_owned(),
        EventOrSpan::Event(event) if event.metadata().target() == spans::TARGET => {
            let mut name = NameField::default();
            event.record(&mut name);
            name.0
        }
        EventOrSpan::Event(event) => event.metadata().name().to_owned(),
    }
}
