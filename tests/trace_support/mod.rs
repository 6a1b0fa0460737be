//! What the tracing tests share: taking turns, a watchdog, and reading a trace back.
#![allow(dead_code, reason = "each test file uses a part")]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;
use vgjs::{Runtime, trace};

/// Sole use of the process's recorder and subscribers, with a folder to write to. Aborts a test that hangs.
pub struct Turn {
    pub dir: TempDir,
    _watchdog: mpsc::Sender<()>,
    _lock: MutexGuard<'static, ()>,
}

impl Turn {
    pub fn take() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let lock = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let (watchdog, done) = mpsc::channel();
        let test = std::thread::current();
        std::thread::spawn(move || {
            if done.recv_timeout(Duration::from_secs(120)) == Err(mpsc::RecvTimeoutError::Timeout) {
                eprintln!("{:?} hangs", test.name());
                std::process::abort();
            }
        });
        Self { dir: tempfile::tempdir().unwrap(), _watchdog: watchdog, _lock: lock }
    }

    pub fn path(&self) -> PathBuf {
        self.dir.path().join("trace.json")
    }

    pub fn record(&self, work: impl FnOnce()) -> Trace {
        trace::enable_logging_to(self.path());
        work();
        Trace::read(trace::disable_logging().unwrap())
    }

    /// The names of the files in the folder, sorted.
    pub fn files(&self) -> Vec<String> {
        let entries = std::fs::read_dir(&self.dir).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // Leaves the recorder as it was, even after a failure.
        trace::stop();
        trace::set_memory_cap(trace::DEFAULT_MEMORY_CAP);
    }
}

/// A runtime whose worker 0 is the calling thread.
pub fn runtime(workers: usize) -> Runtime {
    Runtime::builder().num_threads(workers).use_current_thread().build().unwrap()
}

const CHILD: &str = "VGJS_TEST_CHILD";

/// Whether this process was started by [`rerun`].
pub fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// A command that runs only the calling test, in a process of its own, through `sh -c script` if there is a script.
pub fn rerun(script: Option<&str>) -> Command {
    let shell = script.into_iter().flat_map(|script| ["sh", "-c", script]).map(Into::into);
    // `.ci/platforms` names the emulator.
    let mut words = shell.chain(std::env::var_os("VGJS_TEST_RUNNER")).chain([std::env::current_exe().unwrap().into()]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]).env(CHILD, "1");
    command
}

/// Runs a command that must succeed, and returns its standard error.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{}: {errors}", output.status);
    errors
}

/// A slice or a mark, with times in nanoseconds.
#[derive(Clone, Debug, PartialEq)]
pub struct Slice {
    pub name: String,
    pub category: String,
    pub track: String,
    pub start: u64,
    pub end: u64,
    pub id: Value,
}

impl Slice {
    pub fn contains(&self, other: &Slice) -> bool {
        self.track == other.track && self.start <= other.start && other.end <= self.end
    }
}

/// A file that the recorder wrote.
pub struct Trace {
    pub tracks: Vec<String>,
    /// Outer and earlier ones first.
    pub slices: Vec<Slice>,
    /// The times from one mark to the next of its name.
    pub intervals: Vec<Slice>,
    /// The names of the slices that each arrow joins.
    pub arrows: Vec<(String, String)>,
    /// The times between two runs of a job. Each has who ended it as its id.
    pub waits: Vec<Slice>,
    pub counters: Vec<(String, f64)>,
    pub dropped: u64,
}

impl Trace {
    /// Fails unless the file is strict JSON, its slices nest, and its arrows join slices.
    pub fn read(path: impl AsRef<Path>) -> Self {
        let file: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let events = file["traceEvents"].as_array().unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let nanos = |value: &Value| (value.as_f64().unwrap_or(0.0) * 1000.0).round() as u64;
        let in_phase = |phase: &'static str| events.iter().filter(move |event| event["ph"] == phase);
        let tracks: Vec<_> = in_phase("M").filter(|event| event["name"] == "thread_name").collect();
        let track = |event: &Value| text(&tracks.iter().find(|it| it["tid"] == event["tid"]).unwrap()["args"]["name"]);

        let slice = |event: &Value| Slice {
            name: text(&event["name"]),
            category: text(&event["cat"]),
            track: track(event),
            start: nanos(&event["ts"]),
            end: nanos(&event["ts"]) + nanos(&event["dur"]),
            id: event["args"]["id"].clone(),
        };
        let (intervals, mut slices): (Vec<_>, Vec<_>) =
            in_phase("X").chain(in_phase("i")).map(slice).partition(|slice| slice.category == "interval");
        slices.sort_by_key(|slice| (slice.start, u64::MAX - slice.end));

        let bound = |event: &Value| {
            let (start, track) = (nanos(&event["ts"]), track(event));
            let begun = &slices[..slices.partition_point(|slice| slice.start <= start)];
            let found = begun.iter().rfind(|slice| slice.track == track && slice.end > start);
            found.expect("an arrow's end is in a slice").name.clone()
        };
        let arrow = |(from, to): (&Value, &Value)| {
            assert_eq!(from["id"], to["id"]);
            (bound(from), bound(to))
        };
        let wait = |(begin, end): (&Value, &Value)| {
            assert_eq!((&begin["id2"], &begin["name"]), (&end["id2"], &end["name"]));
            Slice { end: nanos(&end["ts"]), id: begin["args"]["ended_by"].clone(), ..slice(begin) }
        };
        let trace = Self {
            waits: in_phase("b").zip(in_phase("e")).map(wait).collect(),
            counters: in_phase("C").map(|it| (text(&it["name"]), it["args"]["value"].as_f64().unwrap())).collect(),
            tracks: tracks.iter().map(|event| text(&event["args"]["name"])).collect(),
            arrows: in_phase("s").zip(in_phase("f")).map(arrow).collect(),
            slices,
            intervals,
            dropped: file["otherData"]["dropped_events"].as_u64().unwrap(),
        };
        trace.assert_nested();
        trace
    }

    fn assert_nested(&self) {
        for track in &self.tracks {
            let mut open: Vec<&Slice> = Vec::new();
            for slice in self.slices.iter().filter(|slice| slice.track == *track) {
                open.retain(|outer| outer.end > slice.start);
                assert!(open.iter().all(|outer| outer.contains(slice)), "{slice:?} overlaps one of {open:?}");
                open.push(slice);
            }
        }
    }

    pub fn named(&self, name: &str) -> Vec<&Slice> {
        self.slices.iter().filter(|slice| slice.name == name).collect()
    }

    #[track_caller]
    pub fn only(&self, name: &str) -> &Slice {
        let found = self.named(name);
        assert_eq!(found.len(), 1, "slices named {name:?} among {:#?}", self.slices);
        found[0]
    }
}
