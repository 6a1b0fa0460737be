//! When a recording starts and when it is saved: on request, for `VGJS_TRACE`, and as runtimes and the program end.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Once;

use super::file::{self, NewFile};
use super::recorder::Recorder;
use super::timeline::Snapshot;
use super::{json, spans, workers};
use crate::sys::static_mutex::StaticMutex;
use crate::sys::{exit, slow_path};

/// No other lock is taken under it.
static LIVE_RUNTIMES: StaticMutex<usize> = StaticMutex::new();
/// Held from taking a snapshot until it is saved, so that an older one never replaces a newer. Taken before the
/// recorder's lock.
static SAVING: StaticMutex<()> = StaticMutex::new();

pub(super) fn enable(path: Option<&Path>) {
    // This target has neither a clock nor files.
    if cfg!(all(target_family = "wasm", target_os = "unknown")) {
        return;
    }
    exit::at_exit(save_at_exit);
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
    *LIVE_RUNTIMES.lock() += 1;
    workers::add_runtime(runtime);
    FIRST.call_once_force(|_| {
        let mut recorder = Recorder::lock();
        if let Some(path) = std::env::var_os("VGJS_TRACE").filter(|path| !path.is_empty())
            && recorder.recording().is_none()
        {
            exit::at_exit(save_at_exit);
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
        let mut live = LIVE_RUNTIMES.lock();
        *live = live.saturating_sub(1);
        let Some(recording) = recorder.recording() else { return };
        recording.past_workers.extend(workers);
        *live == 0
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
    let _saving = SAVING.lock();
    let snapshot = take(&mut Recorder::lock())?;
    let written = NewFile::create(&snapshot.path).and_then(|mut file| {
        json::write(&snapshot, file.out())?;
        file.commit()
    });
    Some(written.map_err(|error| file::failed(&snapshot.path, error)).map(|()| snapshot.path))
}

/// Saves the recording of a runtime that never ends, as the global one does not.
fn save_at_exit() {
    if *LIVE_RUNTIMES.lock() == 0 {
        return;
    }
    save_or_report(|recorder| {
        if recorder.recording().is_none() && slow_path::flags() & slow_path::RECORDING != 0 {
            file::report(io::Error::other("the trace is lost: the exit killed a thread that was adding to it"));
        }
        recorder.recording().map(|it| it.snapshot())
    });
}
