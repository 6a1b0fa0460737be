//! `chrome_layer`. A process can have only one, so each test runs in a process of its own.
#![cfg(feature = "tracing-chrome")]

mod trace_support;

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;

use serde_json::Value;
use trace_support::{Turn, is_child, rerun, runtime, succeed};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, registry};
use vgjs::prelude::*;
use vgjs::trace::{ChromeGuard, chrome_layer, mark};

const PATH: &str = "trace.json";

/// Runs `test` in a new process, in a folder where `PATH` holds "good". Returns its standard error in the old one.
fn isolated(script: Option<&str>, test: impl FnOnce()) -> Option<String> {
    let turn = Turn::take();
    if is_child() {
        test();
        return None;
    }
    fs::write(turn.path(), "good").unwrap();
    let errors = succeed(rerun(script).current_dir(&turn.dir));
    assert_eq!(turn.files(), [PATH]);
    Some(errors)
}

fn install() -> ChromeGuard {
    let (layer, guard) = chrome_layer(PATH).unwrap();
    tracing::subscriber::set_global_default(registry().with(layer)).unwrap();
    guard
}

fn events() -> Vec<Value> {
    serde_json::from_slice(&fs::read(PATH).unwrap()).unwrap()
}

fn find<'a>(events: &'a [Value], phase: &str, name: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["ph"] == phase && event["name"] == name).collect()
}

#[test]
fn jobs_marks_and_the_users_spans_share_one_timeline() {
    isolated(None, || {
        let guard = install();
        let runtime = runtime(2);
        tracing::info_span!("frame").in_scope(|| {
            mark("tick");
            runtime.block_on((|| ()).with_name("physics").with_id(7));
        });
        drop(runtime);
        assert_eq!(fs::read_to_string(PATH).unwrap(), "good");
        guard.finish().unwrap();
        let events = events();
        for (phase, name) in [("B", "frame"), ("E", "frame"), ("i", "tick"), ("B", "physics"), ("E", "physics")] {
            assert_eq!(find(&events, phase, name).len(), 1, "{phase} {name}");
        }
        assert_eq!(find(&events, "B", "physics")[0]["args"]["id"], "7");
    });
}

#[test]
fn each_thread_has_a_number_that_perfetto_keeps_apart() {
    isolated(None, || {
        const NAME: &str = "\"tid\":0\n";
        let guard = install();
        let job = |index| (|| tracing::info!(tid = 0, text = NAME)).with_name(NAME).on_thread(index);
        runtime(3).block_on([0, 1, 2].map(job));
        drop(guard);
        let events = events();
        let tids = |phase, name| find(&events, phase, name).into_iter().map(|event| event["tid"].as_u64().unwrap());
        assert_eq!(BTreeSet::from_iter(tids("B", NAME)), [100, 101, 102].into());
        assert_eq!(BTreeSet::from_iter(tids("M", "thread_name")), [100, 101, 102].into());
        assert_eq!(events.iter().filter(|event| event["args"]["tid"] == "0").count(), 3);
    });
}

#[test]
fn an_unwritable_path_or_a_second_layer_is_an_error() {
    isolated(None, || {
        let error = |path| chrome_layer::<Registry>(path).err().unwrap().kind();
        assert_eq!(error("missing/trace.json"), ErrorKind::NotFound);
        let _guard = install();
        assert_eq!(error("second.json"), ErrorKind::AlreadyExists);
    });
}

#[test]
fn more_events_than_the_queue_holds_all_arrive_and_later_ones_never_wait() {
    isolated(None, || {
        let guard = install();
        let flood = || (0..70_000).for_each(|_| mark("drop"));
        flood();
        guard.finish().unwrap();
        flood();
        assert_eq!(fs::read_to_string(PATH).unwrap().matches(r#""ph":"i""#).count(), 70_000);
    });
}

#[cfg(unix)]
const SMALL_FILES_ONLY: &str = r#"trap '' XFSZ; ulimit -f 16; exec "$0" "$@""#;

#[test]
#[cfg(unix)]
fn a_write_that_fails_is_an_error_and_leaves_the_old_file() {
    isolated(Some(SMALL_FILES_ONLY), || {
        let guard = install();
        (0..2000).for_each(|_| mark("filler"));
        assert_eq!(guard.finish().unwrap_err().kind(), ErrorKind::FileTooLarge);
        assert_eq!(fs::read_to_string(PATH).unwrap(), "good");
    });
}

#[test]
#[cfg(unix)]
fn a_dropped_guard_prints_its_error_and_does_not_panic() {
    let test = || {
        let _guard = install();
        (0..2000).for_each(|_| mark("filler"));
    };
    if let Some(errors) = isolated(Some(SMALL_FILES_ONLY), test) {
        assert!(errors.contains("cannot write the trace to trace.json") && !errors.contains("panicked"), "{errors}");
    }
}
