//! What the recorder puts on the timeline.

mod trace_support;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Barrier, mpsc};
use std::thread;

use trace_support::{Trace, Turn, runtime};
use vgjs::prelude::*;
use vgjs::trace::{self, mark};

#[vgjs::coro]
async fn fib(n: u32) -> u32 {
    if n < 2 {
        return n;
    }
    let (a, b) = (fib(n - 1), fib(n - 2)).await;
    a + b
}

fn numbered(name: &'static str, count: u64) -> Vec<Job<impl FnOnce() + Send>> {
    (0..count).map(|id| (|| ()).with_name(name).with_id(id)).collect()
}

fn ids(trace: &Trace, name: &str) -> Vec<u64> {
    trace.named(name).iter().map(|slice| slice.id.as_u64().unwrap()).collect()
}

/// Records until `worker` is seen asleep for a whole recording.
fn wait_until_asleep(turn: &Turn, worker: &str) -> Trace {
    loop {
        let trace = turn.record(|| mark("probe"));
        let probe = trace.only("probe").start;
        if trace.named("asleep").iter().any(|sleep| sleep.track == worker && sleep.start <= 1 && sleep.end >= probe) {
            return trace;
        }
        thread::yield_now();
    }
}

#[test]
fn each_job_that_ran_has_one_slice_with_its_id() {
    let turn = Turn::take();
    for workers in [1, 2, 4] {
        let runtime = runtime(workers);
        let mut seen = ids(&turn.record(|| drop(runtime.block_on(numbered("leaf", 5000)))), "leaf");
        seen.sort();
        assert_eq!(seen, Vec::from_iter(0..5000));
    }
}

#[test]
fn scheduled_jobs_and_continuations_have_slices() {
    let turn = Turn::take();
    let runtime = runtime(2);
    let trace = turn.record(|| {
        runtime.block_on(|| {
            schedule(numbered("scheduled", 100));
            continuation((|| ()).with_name("after"));
        });
    });
    assert_eq!(trace.named("scheduled").len(), 100);
    assert!(trace.named("scheduled").iter().all(|slice| slice.start < trace.only("after").start));
}

#[test]
fn a_coroutine_is_named_after_its_function_and_children_in_place_nest() {
    let turn = Turn::take();
    let runtime = runtime(1);
    let trace = turn.record(|| assert_eq!(runtime.block_on(fib(3)), 2));
    let calls = trace.named("fib");
    assert_eq!(calls.len(), 5);
    assert!(calls.iter().all(|call| calls[0].contains(call)));
}

#[test]
fn each_resumption_of_a_coroutine_is_a_slice() {
    #[vgjs::coro]
    async fn wanderer() {
        move_to(1).await;
        move_to(0).await;
    }
    let turn = Turn::take();
    let runtime = runtime(2);
    let trace = turn.record(|| runtime.block_on(wanderer().on_thread(0)));
    let tracks: Vec<_> = trace.named("wanderer").iter().map(|slice| slice.track.as_str()).collect();
    assert_eq!(tracks, ["worker 0", "worker 1", "worker 0"]);
    assert_eq!(trace.arrows.iter().filter(|(from, to)| from == "wanderer" && to == "wanderer").count(), 2);
}

#[test]
fn an_unnamed_closure_is_named_after_where_it_was_made() {
    let turn = Turn::take();
    let runtime = runtime(1);
    let here = || mark("inside");
    let starters: [(u32, &dyn Fn()); 4] = [
        (line!(), &|| runtime.block_on(here)),
        (line!(), &|| runtime.spawn(here).wait().unwrap()),
        (line!(), &|| runtime.block_on(|| schedule(here))),
        (line!(), &|| runtime.block_on(|| vgjs::blocking::scope(|scope| scope.spawn(here)))),
    ];
    for (line, start) in starters {
        let trace = turn.record(start);
        let inside = trace.only("inside");
        let around = trace.slices.iter().rfind(|slice| slice.category == "job" && slice.contains(inside)).unwrap();
        assert_eq!(around.name, format!("{}:{line}", file!()));
    }
}

#[test]
fn an_id_too_large_for_a_double_keeps_its_digits() {
    let turn = Turn::take();
    let runtime = runtime(1);
    let trace = turn.record(|| runtime.block_on((|| ()).with_name("job").with_id(u64::MAX)));
    assert_eq!(trace.only("job").id, u64::MAX.to_string());
}

#[test]
fn a_coroutine_keeps_the_last_name_and_id_that_it_got_before_recording_began() {
    #[vgjs::coro]
    async fn coroutine() {}
    let turn = Turn::take();
    let runtime = runtime(1);
    let children = (
        coroutine().with_name("first").with_name("plain").with_id(7),
        coroutine().with_id(1).with_name("wide").with_id(1 << 32),
        coroutine().with_id(1 << 32).on_thread(0).with_id(8).with_name("bound"),
        [coroutine().with_name("own"), coroutine().with_id(9)].with_name("group").with_id(10),
    );
    let trace = turn.record(|| _ = runtime.block_on(children));
    let expected = [("plain", 7), ("wide", 1 << 32), ("bound", 8), ("own", 10), ("group", 9)];
    expected.into_iter().for_each(|(name, id)| assert_eq!(ids(&trace, name), [id], "{name}"));
}

#[test]
fn any_name_survives_the_json() {
    const NAMES: [&str; 7] = ["", "\"}],", "back\\slash\\", "new\nline\r\t", "\0\u{1b}\u{7f}", "🎮\u{2028}é", "{0}"];
    let turn = Turn::take();
    let runtime = runtime(1);
    let trace = turn.record(|| {
        for name in NAMES {
            runtime.block_on((move || mark(name)).with_name(name));
        }
        thread::Builder::new().name("a \"thread\"\n".into()).spawn(|| mark("outside")).unwrap().join().unwrap();
    });
    for name in NAMES {
        assert_eq!(trace.named(name).len(), 2, "{name:?}");
    }
    assert_eq!(trace.only("outside").track, "a \"thread\"\n");
}

#[test]
fn many_names_that_share_an_address_stay_apart() {
    let turn = Turn::take();
    let text: &str = "x".repeat(600).leak();
    let trace = turn.record(|| (0..1200).for_each(|i| mark(&text[..i % 600])));
    let lengths: Vec<_> = trace.slices.iter().map(|slice| slice.name.len()).collect();
    assert_eq!(lengths, Vec::from_iter((0..600).chain(0..600)));
}

#[test]
fn an_arrow_leads_to_a_child_on_another_worker_only() {
    #[vgjs::coro]
    async fn parent() {
        (|| ()).with_name("first").on_thread(0).await;
        ((|| ()).with_name("near").on_thread(0), (|| ()).with_name("far").on_thread(1)).await;
    }
    let turn = Turn::take();
    let runtime = runtime(2);
    let trace = turn.record(|| runtime.block_on(parent().on_thread(0)));
    assert!(trace.arrows.contains(&("parent".into(), "far".into())), "{:?}", trace.arrows);
    assert!(trace.arrows.iter().all(|(_, to)| to != "near" && to != "first"), "{:?}", trace.arrows);
}

#[test]
fn an_arrow_leads_from_the_last_child_to_its_resumed_parent() {
    #[vgjs::coro]
    async fn parent() {
        let (suspended, wait) = mpsc::channel();
        // Worker 0 runs this only once the parent has suspended.
        spawn((move || suspended.send(()).unwrap()).on_thread(0));
        (move || wait.recv().unwrap()).with_name("child").on_thread(1).await;
    }
    let turn = Turn::take();
    let runtime = runtime(2);
    let trace = turn.record(|| runtime.block_on(parent().on_thread(0)));
    assert!(trace.arrows.contains(&("child".into(), "parent".into())), "{:?}", trace.arrows);
}

#[test]
fn a_mark_is_on_the_track_of_its_worker_or_thread() {
    let turn = Turn::take();
    let runtime = runtime(2);
    let trace = turn.record(|| {
        mark("outside");
        runtime.block_on((|| mark("inside")).with_name("job").on_thread(1));
    });
    assert_eq!(Some(trace.only("outside").track.as_str()), thread::current().name());
    assert_eq!(trace.only("inside").track, "worker 1");
    assert!(trace.only("job").contains(trace.only("inside")));
}

#[test]
fn a_mark_that_recurs_gets_a_track_of_intervals_across_workers() {
    let turn = Turn::take();
    let runtime = runtime(2);
    let trace = turn.record(|| {
        mark("once");
        for worker in [0, 1, 0] {
            runtime.block_on((|| mark("frame")).on_thread(worker));
        }
    });
    let times: Vec<_> = trace.named("frame").iter().map(|mark| mark.start).collect();
    let intervals: Vec<_> = trace.intervals.iter().map(|it| (&*it.track, &*it.name, it.start, it.end)).collect();
    let track = "frame marks";
    assert_eq!(intervals, [(track, "frame 0", times[0], times[1]), (track, "frame 1", times[1], times[2])]);
}

#[test]
fn a_worker_that_does_nothing_has_a_track_and_shows_as_asleep() {
    let turn = Turn::take();
    let _runtime = runtime(3);
    let trace = wait_until_asleep(&turn, "worker 2");
    assert_eq!(trace.tracks[..3], ["worker 0", "worker 1", "worker 2"]);
}

#[test]
fn a_sleep_from_before_the_recording_lasts_until_the_worker_wakes() {
    let turn = Turn::take();
    let runtime = runtime(2);
    wait_until_asleep(&turn, "worker 1");
    let trace = turn.record(|| runtime.block_on((|| ()).with_name("alarm").on_thread(1)));
    let first = trace.slices.iter().find(|slice| slice.track == "worker 1").unwrap();
    assert_eq!((first.name.as_str(), first.start), ("asleep", 1));
    assert!(first.end < trace.only("alarm").start);
}

#[test]
fn runtimes_alive_at_once_have_tracks_of_their_own() {
    let turn = Turn::take();
    let (first, second) = (runtime(1), Runtime::builder().num_threads(1).build().unwrap());
    let trace = turn.record(|| {
        first.block_on((|| ()).with_name("one"));
        second.block_on((|| ()).with_name("two"));
        drop(second);
    });
    assert_eq!(trace.only("one").track, "runtime 1 worker 0");
    assert_eq!(trace.only("two").track, "runtime 2 worker 0");
}

#[test]
fn the_job_that_stops_the_recording_is_in_it() {
    let turn = Turn::take();
    let runtime = runtime(2);
    trace::enable_logging_to(turn.path());
    let path = runtime.block_on(trace::disable_logging.with_name("stopper")).unwrap();
    let stopper = Trace::read(path).only("stopper").clone();
    assert!(stopper.end > stopper.start);
}

#[test]
fn a_job_that_outlasts_its_recording_leaves_the_next_one_alone() {
    let turn = Turn::take();
    let runtime = runtime(1);
    let restart = || {
        trace::disable_logging().unwrap();
        trace::enable_logging_to(turn.dir.path().join("second.json"));
        block_on((|| ()).with_name("inner"));
    };
    let path = turn.path();
    trace::enable_logging_to(&path);
    runtime.block_on(restart.with_name("outer"));
    runtime.block_on((|| ()).with_name("later"));
    let (first, second) = (Trace::read(path), Trace::read(trace::disable_logging().unwrap()));
    assert_eq!((first.named("outer").len(), first.named("inner").len()), (1, 0));
    assert!(second.named("outer").is_empty());
    assert!(second.only("inner").end < second.only("later").start);
}

#[test]
fn a_job_that_panics_ends_its_slice() {
    let turn = Turn::take();
    let runtime = runtime(1);
    let trace = turn.record(|| {
        assert!(runtime.spawn((|| panic!("expected")).with_name("fails")).wait().is_err_and(|it| it.is_panic()));
        runtime.block_on((|| ()).with_name("next"));
    });
    assert!(trace.only("fails").end < trace.only("next").start);
}

#[test]
fn recording_can_be_switched_while_jobs_run() {
    let turn = Turn::take();
    let runtime = Runtime::builder().num_threads(3).build().unwrap();
    trace::set_memory_cap(64 << 10);
    let (stop, started) = (AtomicBool::new(false), Barrier::new(2));
    thread::scope(|scope| {
        let handle = runtime.handle();
        scope.spawn(|| {
            let handle = handle;
            started.wait();
            while !stop.load(Ordering::Relaxed) {
                assert_eq!(handle.block_on(fib(12)), 144);
            }
        });
        let switch = || {
            started.wait();
            let mut with_jobs = 0;
            while with_jobs < 30 {
                // Reading a trace checks that its slices nest and its arrows are bound.
                with_jobs += usize::from(!turn.record(thread::yield_now).named("fib").is_empty());
            }
        };
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(switch));
        stop.store(true, Ordering::Relaxed);
        assert!(outcome.is_ok());
    });
}

#[test]
fn past_the_cap_the_oldest_events_go_and_are_counted() {
    const CAP: usize = 64 << 10;
    let turn = Turn::take();
    let runtime = runtime(1);
    let run = || (0..20_000).for_each(|id| runtime.block_on((|| ()).with_name("leaf").with_id(id)));
    let whole = turn.record(run);
    trace::set_memory_cap(CAP);
    let capped = turn.record(run);

    let events = |trace: &Trace| trace.slices.iter().filter(|slice| slice.category == "job").count();
    assert_eq!(whole.dropped, 0);
    assert_eq!(events(&capped) + capped.dropped as usize, events(&whole));
    assert!((CAP / 72..=(CAP + (16 << 10)) / 32).contains(&events(&capped)));
    let kept = ids(&capped, "leaf");
    assert_eq!(kept, Vec::from_iter(20_000 - kept.len() as u64..20_000));
    assert_eq!(capped.named(&format!("{} earlier events dropped", capped.dropped)).len(), 1);
}

#[test]
fn a_capped_trace_covers_the_same_time_on_every_track() {
    let turn = Turn::take();
    let runtime = runtime(2);
    trace::set_memory_cap(0);
    let trace = turn.record(|| {
        runtime.block_on((|| ()).with_name("early").on_thread(1));
        // Worker 1 cannot start this before it has logged the end of the other.
        runtime.block_on((|| ()).on_thread(1));
        (0..10_000).for_each(|_| mark("late"));
    });
    assert!(trace.named("early").is_empty());
    assert!((1..10_000).contains(&trace.named("late").len()));
}

#[test]
fn threads_that_have_ended_count_towards_the_cap() {
    let turn = Turn::take();
    let _runtime = runtime(1);
    trace::set_memory_cap(4 * (16 << 10));
    let trace = turn.record(|| (0..10).for_each(|_| thread::spawn(|| mark("hello")).join().unwrap()));
    assert_eq!((trace.named("hello").len(), trace.dropped), (4, 6));
}

#[test]
fn marking_in_a_thread_locals_destructor_is_harmless() {
    struct Farewell;
    impl Drop for Farewell {
        fn drop(&mut self) {
            mark("farewell");
        }
    }
    thread_local!(static FAREWELL: Farewell = const { Farewell });
    let turn = Turn::take();
    let trace = turn.record(|| thread::spawn(|| FAREWELL.with(|_| mark("hello"))).join().unwrap());
    assert_eq!(trace.named("hello").len(), 1);
}
