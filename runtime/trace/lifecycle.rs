//! When a recording starts and when it is saved: on request, for `VGJS_TRACE`, and as runtimes and the program end.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, Once};

use super::file::{self, NewFile};
use super::recorder::Recorder;
use super::timeline::Snapshot;
use super::{json, spans, workers};
use crate::sys::sync::lock_std;

/// `Relaxed`: it is only a count.
static LIVE_RUNTIMES: AtomicUsize = AtomicUsize::new(0);
/// Held from taking a snapshot until it is saved, so that an older one never replaces a newer. Taken before the
/// recorder's lock.
static SAVING: Mutex<()> = Mutex::new(());

thread_local! {
    static SAVE_AT_EXIT: SaveAtExit = SaveAtExit { is_main: std::thread::current().name() == Some("main") };
}

pub(super) fn enable(path: Option<&Path>) {
    // This target has neither a clock nor files.
    if cfg!(all(target_family = "wasm", target_os = "unknown")) {
        return;
    }
    SaveAtExit::arm();
    let mut recorder = Recorder::lock();
    let recording = recorder.start();
    if let Some(path) = path {
        recording.path = path.to_owned();
    }
}

pub(super) fn disable() -> io::Result<PathBuf> {
    save(Recorder::stop).unwrap_or_else(|| Err(io::Error::other("no recording is on: call `enable_logging` first")))
}

/// Reports a new runtime. The first one reads `VGJS_TRACE`.
pub(crate) fn runtime_started(runtime: u64) {
    static FIRST: Once = Once::new();
    LIVE_RUNTIMES.fetch_add(1, Ordering::Relaxed);
    workers::add_runtime(runtime);
    SaveAtExit::arm();
    FIRST.call_once_force(|_| {
        let mut recorder = Recorder::lock();
        if let Some(path) = std::env::var_os("VGJS_TRACE").filter(|path| !path.is_empty())
            && recorder.recording().is_none()
        {
            let recording = recorder.start();
            recording.path = path.into();
            recording.whole_run = true;
        }
    });
    spans::register();
}

/// Reports that a runtime has ended, and saves the recording if it was the last.
///
/// A recording of the whole run stays on, because the program may build another runtime.
pub(crate) fn runtime_ended(runtime: u64) {
    let was_last = {
        let mut recorder = Recorder::lock();
        let workers = workers::remove_runtime(runtime);
        let was_last = LIVE_RUNTIMES.fetch_sub(1, Ordering::Relaxed) == 1;
        let Some(recording) = recorder.recording() else { return };
        recording.past_workers.extend(workers);
        was_last
    };
    if !was_last {
        return;
    }
    save_or_report(|recorder| match recorder.recording()? {
        recording if recording.whole_run => Some(recording.snapshot()),
        _ => recorder.stop(),
    });
}

/// [`save`], where there is no caller to give an error to.
fn save_or_report(take: impl FnOnce(&mut Recorder) -> Option<Snapshot>) {
    if let Some(Err(error)) = save(take) {
        file::report(error);
    }
}

/// Writes the snapshot that `take` gives, if it gives one.
fn save(take: impl FnOnce(&mut Recorder) -> Option<Snapshot>) -> Option<io::Result<PathBuf>> {
    let _saving = lock_std(&SAVING);
    let snapshot = take(&mut Recorder::lock())?;
    let written = NewFile::create(&snapshot.path).and_then(|mut file| {
        json::write(&snapshot, file.out())?;
        file.commit()
    });
    Some(written.map_err(|error| file::failed(&snapshot.path, error)).map(|()| snapshot.path))
}

/// Saves the recording of a runtime that never ends, as the global one does not.
///
/// Safe Rust has no `atexit`, but most platforms drop the main thread's locals as the process exits. The main thread
/// may never have called us, so a recording of the whole run is also saved when another thread that did so ends.
struct SaveAtExit {
    is_main: bool,
}

impl SaveAtExit {
    fn arm() {
        let _ = SAVE_AT_EXIT.try_with(|_| ());
    }
}

impl Drop for SaveAtExit {
    fn drop(&mut self) {
        if LIVE_RUNTIMES.load(Ordering::Relaxed) == 0 {
            return;
        }
        save_or_report(|recorder| {
            recorder.recording().filter(|recording| self.is_main || recording.whole_run).map(|it| it.snapshot())
        });
    }
}
