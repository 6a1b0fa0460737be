//! When a recording starts, and when it is saved or reported: on request, for `VGJS_TRACE` and `VGJS_REPORT`, and as
//! runtimes and the program end.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use super::recorder::{Recorder, Recording};
use super::{Snapshot, file, spans, workers};
use crate::sys::static_mutex::StaticMutex;
use crate::sys::{exit, slow_path};

const DEFAULT_PATH: &str = "log.json";

/// No other lock is taken under it.
static LIVE_RUNTIMES: StaticMutex<usize> = StaticMutex::new();
/// Held from taking a snapshot until it is saved, so that an older one never replaces a newer. Taken before the
/// recorder's lock.
static SAVING: StaticMutex<()> = StaticMutex::new();

/// Starts a recording unless one is on, and lets `change` set it up.
pub(super) fn start(change: impl FnOnce(&mut Recording)) {
    // This target has neither a clock nor files.
    if cfg!(all(target_family = "wasm", target_os = "unknown")) {
        return;
    }
    exit::at_exit(end_at_exit);
    change(Recorder::lock().start());
}

pub(super) fn enable(path: Option<&Path>) {
    start(|it| it.path = Some(path.or(it.path.as_deref()).unwrap_or(Path::new(DEFAULT_PATH)).to_owned()));
}

pub(super) fn snapshot() -> Snapshot {
    Snapshot(Recorder::lock().recording().map(|recording| recording.timeline()))
}

/// Ends the recording. Gives what it held, and where it was to be written.
pub(super) fn stop() -> (Snapshot, Option<PathBuf>) {
    let mut recorder = Recorder::lock();
    let Some(recording) = recorder.recording() else { return (Snapshot(None), None) };
    let (snapshot, path, is_reported) =
        (Snapshot(Some(recording.timeline())), recording.path.take(), recording.is_reported);
    recorder.stop();
    drop(recorder);
    if is_reported {
        // Unlike `eprint!`, this cannot panic.
        let _ = write!(io::stderr(), "{}", snapshot.report());
    }
    (snapshot, path)
}

pub(super) fn disable() -> io::Result<PathBuf> {
    let _saving = SAVING.lock();
    let (snapshot, path) = stop();
    let path = path.unwrap_or_else(|| DEFAULT_PATH.into());
    snapshot.save(&path).map(|()| path)
}

/// Reports a new runtime. The first one reads the environment.
pub(crate) fn runtime_started(runtime: u64) {
    // `Relaxed`: it is used under the recorder's lock. The child of a `fork()` leaves the file to its parent.
    static HAS_READ: AtomicBool = AtomicBool::new(false);
    *LIVE_RUNTIMES.lock() += 1;
    workers::add_runtime(runtime);
    let mut recorder = Recorder::lock();
    if !HAS_READ.swap(true, Ordering::Relaxed) {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let path = variable("VGJS_TRACE").map(PathBuf::from);
        let is_reported = variable("VGJS_REPORT").is_some_and(|value| value != "0");
        let is_new = recorder.recording().is_none();
        if is_reported || is_new && path.is_some() {
            exit::at_exit(end_at_exit);
            let recording = recorder.start();
            (recording.path, recording.is_reported) = (recording.path.take().or(path), is_reported);
            recording.whole_run = is_new;
        }
    }
    drop(recorder);
    spans::register();
}

/// Reports that a runtime has ended. If it was the last, a recording that has a file is written.
///
/// A recording of the whole run stays on, because the program may build another runtime.
pub(crate) fn runtime_ended(runtime: u64) {
    let mut recorder = Recorder::lock();
    let workers = workers::remove_runtime(runtime);
    let mut live = LIVE_RUNTIMES.lock();
    *live = live.saturating_sub(1);
    let was_last = *live == 0;
    drop(live);
    let Some(recording) = recorder.recording() else { return };
    recording.past_workers.extend(workers);
    let (path, whole_run) = (recording.path.clone().filter(|_| was_last), recording.whole_run);
    drop(recorder);
    if path.is_some() {
        let _saving = SAVING.lock();
        save(if whole_run { (snapshot(), path) } else { stop() });
    }
}

/// Writes a file, where there is no caller to give an error to. Another thread may have stopped the recording.
fn save((snapshot, path): (Snapshot, Option<PathBuf>)) {
    if let Some(path) = path.filter(|_| snapshot.0.is_some()) {
        snapshot.save(path).unwrap_or_else(file::report);
    }
}

/// Prints the report, and saves the recording of a runtime that never ends, as the global one does not.
fn end_at_exit() {
    let _saving = SAVING.lock();
    if Recorder::lock().recording().is_none() && slow_path::flags() & slow_path::RECORDING != 0 {
        file::report(io::Error::other("the trace is lost: the exit killed a thread that was adding to it"));
    }
    let (snapshot, path) = stop();
    save((snapshot, path.filter(|_| *LIVE_RUNTIMES.lock() != 0)));
}
