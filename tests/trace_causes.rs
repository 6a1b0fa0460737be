//! What a recording says of causes and waits, zones and counters, snapshots and reports, and what it adds to a dump.

mod trace_support;

use std::sync::{Arc, Barrier};

use futures::channel::oneshot;
use trace_support::{Trace, Turn, is_child, rerun, runtime, succeed};
use vgjs::prelude::*;
use vgjs::trace::{self, counter, mark, zone};

#[track_caller]
fn assert_arrow(trace: &Trace, from: &str, to: &str) {
    assert!(trace.arrows.contains(&(from.into(), to.into())), "none from {from} to {to} in {:?}", trace.arrows);
}

#[vgjs::coro]
async fn render(ready: oneshot::Receiver<()>) {
    ready.await.unwrap();
}

#[test]
fn a_wake_on_the_same_worker_has_an_arrow_and_a_wait_that_says_who_ended_it() {
    let turn = Turn::take();
    let (runtime, (sender, receiver)) = (runtime(1), oneshot::channel());
    let trace = turn.record(|| _ = runtime.block_on((render(receiver), (|| sender.send(())).with_name("loader"))));
    assert_arrow(&trace, "loader", "render");
    let (runs, [wait]) = (trace.named("render"), &trace.waits[..]) else { panic!("{:?}", trace.waits) };
    assert_eq!((&*wait.name, wait.start, wait.end), ("render waits for a wake", runs[0].end, runs[1].start));
    assert_eq!(wait.id, "loader");
}

#[test]
fn a_wake_from_another_thread_names_that_thread() {
    let turn = Turn::take();
    let (runtime, (sender, receiver)) = (runtime(1), oneshot::channel());
    let send = || std::thread::Builder::new().name("disk".into()).spawn(|| sender.send(())).unwrap().join().unwrap();
    let trace = turn.record(|| _ = runtime.block_on((render(receiver), send)));
    assert_arrow(&trace, "wake", "render");
    assert_eq!((&*trace.only("wake").track, &trace.waits[0].id), ("disk", &"thread disk".into()));
}

#[test]
fn on_one_worker_each_kind_of_resumption_has_its_cause() {
    #[vgjs::coro]
    async fn child() {
        yield_now().await;
        continuation((|| ()).with_name("then"));
    }
    #[vgjs::coro]
    async fn parent() {
        vec![child()].await;
        let mut handle = spawn((|| ()).with_name("spawned"));
        (&mut handle).await.unwrap();
    }
    let turn = Turn::take();
    let runtime = runtime(1);
    let trace = turn.record(|| runtime.block_on(parent()));
    for (from, to) in [("child", "child"), ("child", "then"), ("then", "parent"), ("spawned", "parent")] {
        assert_arrow(&trace, from, to);
    }
    for wait in ["child waits for its turn", "parent waits for children", "parent waits for a job"] {
        assert!(trace.waits.iter().any(|it| it.name == wait), "no {wait} in {:?}", trace.waits);
    }
}

#[test]
fn every_edge_of_a_graph_is_an_arrow() {
    let turn = Turn::take();
    let mut graph = vgjs::Graph::new();
    let input = graph.add("input", &[], |()| ());
    let middle = ["ai", "audio", "physics"].map(|name| graph.add(name, &[input], |()| ()));
    graph.add_coro("draw", &middle, |()| par_for_each(0..4, |_| ()));
    for workers in [1, 2, 4] {
        let runtime = runtime(workers);
        let trace = turn.record(|| runtime.block_on(graph.run(&())));
        for name in ["ai", "audio", "physics"] {
            assert_arrow(&trace, "input", name);
            assert_arrow(&trace, name, "draw");
        }
    }
}

#[test]
fn loops_and_unnamed_closures_carry_the_name_of_their_system_and_methods_their_type() {
    struct World;
    impl World {
        #[vgjs::coro]
        async fn physics(&self) -> [u32; 2] {
            let chunks = (par_for_each(0..100, |_| ()).await, line!()).1;
            [chunks, ((|| ()).await, line!()).1]
        }
    }
    let turn = Turn::take();
    for workers in [1, 3] {
        let (runtime, mut lines) = (runtime(workers), [0; 2]);
        let trace = turn.record(|| lines = runtime.block_on(World.physics()));
        let mut names: Vec<_> = trace.slices.iter().filter(|it| it.category == "job").map(|it| &*it.name).collect();
        names.sort();
        names.dedup();
        let [chunks, closure] = lines.map(|line| format!("World::physics ({}:{line})", file!()));
        assert_eq!(names.len(), 3, "{names:?}");
        assert!(["World::physics", &chunks, &closure].iter().all(|name| names.contains(name)), "{names:?}");
    }
}

#[test]
fn frames_keep_their_numbers_past_the_cap() {
    let turn = Turn::take();
    let runtime = runtime(1);
    trace::set_memory_cap(32 << 10);
    trace::start();
    for frame in 0..5000 {
        mark("frame");
        runtime.block_on((|| ()).with_id(frame));
    }
    let snapshot = trace::stop();
    snapshot.save(turn.path()).unwrap();
    let trace = Trace::read(turn.path());
    assert!((100..2500).contains(&trace.intervals.len()));
    for frame in &trace.intervals {
        let job = &trace.slices[trace.slices.partition_point(|it| it.start <= frame.start)];
        assert_eq!(frame.name, format!("frame {}", job.id));
    }
    let slowest = trace.intervals.iter().map(|it| it.end - it.start).max().unwrap();
    let (report, mut slowest) =
        (snapshot.report().to_string(), trace.intervals.iter().filter(|it| it.end - it.start == slowest));
    assert!(slowest.any(|it| report.contains(&format!("Slowest: {} (", it.name))), "{report}");
}

#[test]
fn zones_nest_in_their_job_however_they_are_dropped() {
    #[vgjs::coro(local)]
    async fn job() {
        let (outer, inner) = (zone("outer"), zone("inner"));
        drop(outer);
        mark("between");
        drop(inner);
        let held = zone("held");
        (|| std::mem::forget(zone("leaked"))).with_name("child").await;
        yield_now().await;
        let _later = zone("later");
        drop(held);
        mark("last");
    }
    let turn = Turn::take();
    let runtime = runtime(1);
    let trace = turn.record(|| runtime.block_on(job()));
    let (runs, only) = (trace.named("job"), |name| trace.only(name));
    assert!(runs[0].contains(only("outer")) && only("outer").contains(only("inner")));
    assert!(only("inner").end < only("between").start);
    assert!(only("child").contains(only("leaked")) && runs.iter().any(|run| run.contains(only("held"))));
    assert!(runs.last().unwrap().contains(only("later")) && only("later").contains(only("last")));
}

#[test]
fn a_counter_keeps_its_finite_values() {
    let turn = Turn::take();
    let trace =
        turn.record(|| [1.0, f64::NAN, -2.5e300, f64::INFINITY].into_iter().for_each(|it| counter("\"hp\"", it)));
    assert_eq!(trace.counters, [("\"hp\"".into(), 1.0), ("\"hp\"".into(), -2.5e300)]);
}

#[test]
fn a_snapshot_keeps_its_events_while_the_recording_goes_on_past_the_cap() {
    let turn = Turn::take();
    trace::set_memory_cap(32 << 10);
    trace::start();
    mark("before");
    let snapshot = trace::snapshot();
    (0..10_000).for_each(|_| mark("after"));
    let path = turn.path();
    std::thread::spawn(move || snapshot.save(path)).join().unwrap().unwrap();
    assert_eq!(Vec::from_iter(Trace::read(turn.path()).slices.into_iter().map(|it| it.name)), ["before"]);
    assert!(trace::snapshot().report().to_string().contains(r#"frames between marks "after""#));
}

#[test]
fn a_snapshot_without_a_recording_or_without_frames_says_what_to_do() {
    let turn = Turn::take();
    assert!(trace::snapshot().report().to_string().contains("call `trace::start`"));
    assert!(trace::stop().save(turn.path()).unwrap_err().to_string().contains("call `trace::start`"));
    trace::start();
    assert!(trace::snapshot().report().to_string().contains("call `trace::mark(\"frame\")`"));
    // The end of the last runtime neither stops it nor writes a file.
    runtime(2).block_on((|| ()).with_name("lone\njob"));
    assert!(trace::stop().report().to_string().contains("100%        1  lone job\n"));
    assert!(turn.files().is_empty());
}

#[test]
fn reports_can_be_made_of_snapshots_that_cut_jobs_anywhere() {
    #[vgjs::coro]
    async fn busy(depth: u32) {
        let _ = zone("zone");
        if depth > 0 {
            schedule(move || continuation(|| ()));
            (busy(depth - 1), spawn(busy(depth - 1)), || block_on(yield_now())).await.1.unwrap();
        }
        mark("frame");
    }
    let turn = Turn::take();
    let runtime = Runtime::builder().num_threads(3).build().unwrap();
    trace::set_memory_cap(16 << 10);
    let _endless = runtime.spawn(async {
        loop {
            busy(5).await;
        }
    });
    for round in 0..20 {
        trace::start();
        while !trace::snapshot().report().to_string().contains("critical path") {
            std::thread::yield_now();
        }
        let snapshot = if round % 2 == 0 { trace::stop() } else { trace::snapshot() };
        snapshot.save(turn.path()).unwrap();
        Trace::read(turn.path());
        assert!(runtime.dump().to_string().starts_with("worker 0: "));
    }
    trace::stop();
}

#[test]
#[cfg_attr(emulated, ignore = "it starts a program")]
fn vgjs_report_prints_one_report_at_the_end_and_writes_no_file() {
    if is_child() {
        runtime(1).block_on(|| mark("frame"));
        return (0..3).for_each(|_| block_on((|| mark("frame")).with_name("physics")));
    }
    let turn = Turn::take();
    let errors = succeed(rerun(None).env("VGJS_REPORT", "1").current_dir(&turn.dir));
    assert!(errors.starts_with("3 frames on ") && errors.matches("Slowest:").count() == 1, "{errors}");
    assert!(turn.files().is_empty());
    assert_eq!(succeed(rerun(None).env("VGJS_REPORT", "0")), "");
}

#[test]
fn while_tracing_a_dump_has_the_running_jobs_and_where_each_was_made() {
    const LINE: u32 = line!();
    #[vgjs::coro]
    async fn physics(gate: Arc<Barrier>) {
        let stuck = || _ = (gate.wait(), gate.wait());
        (|| block_on(stuck.with_name("solve"))).on_thread(0).await;
    }
    let _turn = Turn::take();
    let (runtime, gate) = (Runtime::builder().num_threads(1).build().unwrap(), Arc::new(Barrier::new(2)));
    trace::start();
    runtime.schedule(physics(gate.clone()));
    gate.wait();
    let dump = runtime.dump().to_string();
    gate.wait();
    let (file, coroutine, closure) = (file!(), LINE + 2, LINE + 4);
    let expected = format!(
        "worker 0: runs solve
physics: waits for its children [scheduled, {file}:{coroutine}]
  physics ({file}:{closure}): blocks worker 0 until other jobs have finished
    solve: runs on worker 0 [{file}:{closure}]
"
    );
    assert_eq!(dump, expected);
}

#[test]
fn a_recorded_loop_still_takes_cheap_items_many_at_a_time() {
    const LEN: usize = 200_000;
    let (turn, runtime) = (Turn::take(), runtime(1));
    let each = || block_on(par_for_each(0..LEN, |_| ()));
    let reduce = || assert_eq!(block_on(par_reduce(0..LEN, || 0, |_| 1, |a, b| a + b)), LEN);
    for run in [&each as &(dyn Fn() + Sync), &reduce] {
        let jobs = turn.record(|| runtime.block_on(run)).slices.len();
        assert!(jobs < LEN / 4, "{jobs} slices");
    }
}
