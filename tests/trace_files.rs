//! When and where a recording is written, and what happens when it cannot be.

mod trace_support;

use std::path::Path;
#[cfg(unix)]
use std::{fs, io::ErrorKind};

use trace_support::{Trace, Turn, is_child, rerun, runtime, succeed};
use vgjs::prelude::*;
use vgjs::trace::{self, mark};

#[test]
fn the_default_file_is_log_json_in_the_current_directory() {
    if is_child() {
        trace::enable_logging();
        mark("here");
        return assert_eq!(trace::disable_logging().unwrap(), Path::new("log.json"));
    }
    let turn = Turn::take();
    succeed(rerun(None).current_dir(&turn.dir));
    assert_eq!(turn.files(), ["log.json"]);
    assert_eq!(Trace::read(turn.dir.path().join("log.json")).named("here").len(), 1);
}

#[test]
fn stopping_without_a_recording_is_an_error_that_says_what_to_do() {
    let _turn = Turn::take();
    assert!(trace::disable_logging().unwrap_err().to_string().contains("enable_logging"));
}

#[test]
fn enabling_again_keeps_the_events_and_takes_the_new_path() {
    let turn = Turn::take();
    trace::enable_logging_to(turn.dir.path().join("unused.json"));
    mark("before");
    let trace = turn.record(trace::enable_logging);
    assert_eq!(trace.named("before").len(), 1);
    assert_eq!(turn.files(), ["trace.json"]);
}

#[test]
fn a_new_recording_replaces_the_file_and_holds_nothing_earlier() {
    let turn = Turn::take();
    turn.record(|| mark("first"));
    mark("between");
    let names: Vec<_> = turn.record(|| mark("second")).slices.into_iter().map(|slice| slice.name).collect();
    assert_eq!(names, ["second"]);
}

#[test]
fn an_unwritable_path_is_an_error_that_names_it() {
    let turn = Turn::take();
    for path in [turn.dir.path().join("missing/log.json"), turn.dir.path().to_owned(), "".into(), "nul\0".into()] {
        trace::enable_logging_to(&path);
        let error = trace::disable_logging().unwrap_err().to_string();
        assert!(error.starts_with(&format!("cannot write the trace to {}: ", path.display())), "{error}");
        assert!(turn.files().is_empty());
    }
    assert_eq!(turn.record(|| mark("works again")).slices.len(), 1);
}

#[test]
#[cfg(unix)]
fn a_write_that_fails_midway_leaves_the_old_file_and_no_other() {
    if is_child() {
        trace::enable_logging_to("trace.json");
        (0..10_000).for_each(|_| mark("filler"));
        return assert_eq!(trace::disable_logging().unwrap_err().kind(), ErrorKind::FileTooLarge);
    }
    let turn = Turn::take();
    fs::write(turn.path(), "good").unwrap();
    succeed(rerun(Some(r#"trap '' XFSZ; ulimit -f 16; exec "$0" "$@""#)).current_dir(&turn.dir));
    assert_eq!(fs::read_to_string(turn.path()).unwrap(), "good");
    assert_eq!(turn.files(), ["trace.json"]);
}

#[test]
#[cfg(unix)]
fn a_pipe_is_written_in_place_and_its_failure_is_an_error() {
    use std::os::unix::fs::FileTypeExt;

    let turn = Turn::take();
    let path = turn.path();
    succeed(std::process::Command::new("mkfifo").arg(&path));
    trace::enable_logging_to(&path);
    (0..100_000).for_each(|_| mark("more than a pipe holds"));
    let reader = std::thread::spawn(move || drop(fs::File::open(path).unwrap()));
    assert_eq!(trace::disable_logging().unwrap_err().kind(), ErrorKind::BrokenPipe);
    reader.join().unwrap();
    assert!(fs::metadata(turn.path()).unwrap().file_type().is_fifo());
}

#[test]
#[cfg(unix)]
fn a_symbolic_link_is_followed_rather_than_replaced() {
    let turn = Turn::take();
    let target = turn.dir.path().join("target.json");
    fs::write(&target, "old").unwrap();
    std::os::unix::fs::symlink(&target, turn.path()).unwrap();
    turn.record(|| mark("new"));
    assert!(turn.path().is_symlink());
    assert_eq!(Trace::read(target).named("new").len(), 1);
}

#[test]
fn a_recording_is_written_when_the_last_runtime_ends() {
    let turn = Turn::take();
    let (first, second) = (Runtime::builder().num_threads(1).build().unwrap(), runtime(2));
    trace::enable_logging_to(turn.path());
    drop(first);
    assert!(turn.files().is_empty());
    second.schedule((|| ()).with_name("last"));
    drop(second);
    assert_eq!(Trace::read(turn.path()).named("last").len(), 1);
    assert!(trace::disable_logging().is_err());
}

#[test]
fn vgjs_trace_covers_runtimes_that_follow_each_other() {
    if is_child() {
        runtime(2).block_on((|| ()).with_name("first").on_thread(1));
        return runtime(1).block_on((|| ()).with_name("second"));
    }
    let turn = Turn::take();
    succeed(rerun(None).env("VGJS_TRACE", turn.path()));
    let trace = Trace::read(turn.path());
    assert_eq!(trace.only("first").track, "runtime 1 worker 1");
    assert_eq!(trace.only("second").track, "runtime 2 worker 0");
}

#[test]
fn vgjs_trace_covers_the_global_runtime_which_never_ends() {
    if is_child() {
        return block_on((|| ()).with_name("global"));
    }
    let turn = Turn::take();
    succeed(rerun(None).env("VGJS_TRACE", turn.path()));
    assert_eq!(Trace::read(turn.path()).named("global").len(), 1);
}

#[test]
#[cfg_attr(all(windows, emulated), ignore = "under Wine a program writes nothing after `ExitProcess`")]
fn a_recording_is_written_when_a_thread_that_never_used_vgjs_exits_the_process() {
    if is_child() {
        trace::enable_logging_to("trace.json");
        block_on((|| ()).with_name("before the exit"));
        return std::thread::spawn(|| std::process::exit(0)).join().unwrap();
    }
    let turn = Turn::take();
    succeed(rerun(None).current_dir(&turn.dir));
    assert_eq!(Trace::read(turn.path()).named("before the exit").len(), 1);
}

#[test]
fn an_empty_vgjs_trace_records_nothing() {
    if is_child() {
        let _runtime = runtime(1);
        return assert!(trace::disable_logging().unwrap_err().to_string().contains("no recording"));
    }
    let turn = Turn::take();
    succeed(rerun(None).env("VGJS_TRACE", "").current_dir(&turn.dir));
    assert!(turn.files().is_empty());
}

#[test]
fn an_unwritable_vgjs_trace_is_reported_and_the_program_goes_on() {
    if is_child() {
        return assert_eq!(runtime(1).block_on(|| 1), 1);
    }
    let turn = Turn::take();
    let errors = succeed(rerun(None).env("VGJS_TRACE", turn.dir.path().join("missing/log.json")));
    assert!(errors.contains("cannot write the trace to"), "{errors}");
}
