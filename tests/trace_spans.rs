//! What a `tracing` subscriber sees of jobs.
#![cfg(feature = "tracing")]

mod trace_support;

use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use trace_support::{Turn, is_child, rerun, runtime, succeed};
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id};
use tracing::subscriber::{DefaultGuard, set_default};
use tracing::{Event, info_span};
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry, registry};
use vgjs::prelude::*;

/// Notes each span and event as a path of names from the root, such as "frame/physics#7".
#[derive(Clone, Default)]
struct Paths(Arc<Mutex<Seen>>);

#[derive(Default)]
struct Seen {
    paths: Vec<String>,
    open: usize,
}

struct Path(String);

impl Paths {
    /// Subscribes on the calling thread only.
    fn install() -> (Self, DefaultGuard) {
        let paths = Self::default();
        (paths.clone(), set_default(registry().with(paths)))
    }

    fn count(&self, path: &str) -> usize {
        self.0.lock().unwrap().paths.iter().filter(|seen| *seen == path).count()
    }

    #[track_caller]
    fn assert_once(&self, path: &str) {
        assert_eq!(self.count(path), 1, "{path} among {:#?}", self.0.lock().unwrap().paths);
    }

    fn note(&self, parent: Option<&Id>, name: &str, context: &Context<'_, Registry>) -> String {
        let parent = parent.map(|id| context.span(id).unwrap().extensions().get::<Path>().unwrap().0.clone() + "/");
        let path = parent.unwrap_or_default() + name;
        self.0.lock().unwrap().paths.push(path.clone());
        path
    }
}

fn add_field(name: &mut String, field: &Field, value: &dyn Debug) {
    match field.name() {
        "id" => *name += &format!("#{value:?}"),
        _ => *name = format!("{value:?}"),
    }
}

impl Layer<Registry> for Paths {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, Registry>) {
        let mut name = attributes.metadata().name().to_owned();
        attributes.record(&mut |field: &Field, value: &dyn Debug| add_field(&mut name, field, value));
        let span = context.span(id).unwrap();
        let path = self.note(span.parent().map(|parent| parent.id()).as_ref(), &name, &context);
        span.extensions_mut().insert(Path(path));
        self.0.lock().unwrap().open += 1;
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, Registry>) {
        let mut name = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| add_field(&mut name, field, value));
        self.note(context.current_span().id(), &name, &context);
    }

    fn on_close(&self, _: Id, _: Context<'_, Registry>) {
        self.0.lock().unwrap().open -= 1;
    }
}

#[vgjs::coro]
async fn nest(depth: u32) -> u32 {
    if depth == 0 { 0 } else { nest(depth - 1).await + 1 }
}

#[test]
fn a_job_is_a_span_under_the_users_span_on_any_worker() {
    let _turn = Turn::take();
    let runtime = runtime(2);
    let (paths, _guard) = Paths::install();
    info_span!("frame").in_scope(|| {
        runtime.block_on((
            (|| tracing::info!("hello")).with_name("near").on_thread(0),
            (|| vgjs::trace::mark("tick")).with_name("far").with_id(7).on_thread(1),
        ))
    });
    paths.assert_once("frame/near/hello");
    paths.assert_once("frame/far#7/tick");
}

#[test]
fn job_spans_do_not_nest_in_each_other() {
    let _turn = Turn::take();
    let runtime = runtime(1);
    let (paths, _guard) = Paths::install();
    info_span!("frame").in_scope(|| runtime.block_on(nest(3)));
    assert_eq!(paths.count("frame/nest"), 4);
}

#[test]
fn a_users_span_inside_a_job_is_the_parent_of_jobs_made_in_it() {
    let _turn = Turn::take();
    let runtime = runtime(2);
    let (paths, _guard) = Paths::install();
    let outer = || {
        info_span!("step").in_scope(|| schedule((|| ()).with_name("inside").on_thread(1)));
        schedule((|| ()).with_name("outside").on_thread(1));
    };
    info_span!("frame").in_scope(|| runtime.block_on(outer.with_name("outer")));
    paths.assert_once("frame/outer/step/inside");
    paths.assert_once("frame/outside");
}

#[test]
fn a_job_keeps_the_span_where_it_was_made_rather_than_where_it_runs() {
    let _turn = Turn::take();
    let runtime = runtime(1);
    let (paths, _guard) = Paths::install();
    let orphan = runtime.spawn((|| ()).with_name("orphan"));
    let handle = info_span!("made").in_scope(|| runtime.spawn((|| ()).with_name("job")));
    info_span!("waited").in_scope(|| (handle.wait().unwrap(), orphan.wait().unwrap()));
    paths.assert_once("made/job");
    paths.assert_once("orphan");
}

#[test]
fn each_resumption_is_a_span_under_the_same_parent() {
    #[vgjs::coro]
    async fn wanderer() {
        move_to(1).await;
        move_to(0).await;
    }
    let _turn = Turn::take();
    let runtime = runtime(2);
    let (paths, _guard) = Paths::install();
    info_span!("frame").in_scope(|| runtime.block_on(wanderer().on_thread(0)));
    assert_eq!(paths.count("frame/wanderer"), 3);
}

#[test]
fn every_span_closes_even_if_its_last_job_ends_on_another_thread() {
    let _turn = Turn::take();
    let runtime = runtime(2);
    let (paths, _guard) = Paths::install();
    let (go, wait) = std::sync::mpsc::channel();
    let job = (move || wait.recv().unwrap()).with_name("job").on_thread(1);
    info_span!("level").in_scope(|| info_span!("load").in_scope(|| runtime.schedule(job)));
    go.send(()).unwrap();
    drop(runtime);
    paths.assert_once("level/load/job");
    assert_eq!(paths.0.lock().unwrap().open, 0);
}

#[test]
fn ten_thousand_nested_coroutines_run_under_a_subscriber() {
    let _turn = Turn::take();
    let runtime = runtime(2);
    let (paths, _guard) = Paths::install();
    assert_eq!(info_span!("frame").in_scope(|| runtime.block_on(nest(10_000))), 10_000);
    drop(runtime);
    assert!(paths.count("frame/nest") > 10_000);
    assert_eq!(paths.0.lock().unwrap().open, 0);
}

#[test]
fn a_subscriber_that_filters_out_jobs_sees_none() {
    let _turn = Turn::take();
    let runtime = runtime(1);
    let paths = Paths::default();
    let _guard = set_default(registry().with(paths.clone()).with(LevelFilter::DEBUG));
    info_span!("frame").in_scope(|| runtime.block_on(nest(3)));
    assert_eq!(paths.0.lock().unwrap().paths, ["frame"]);
}

#[test]
fn a_global_subscriber_is_noticed_while_the_runtime_runs() {
    if !is_child() {
        let _turn = Turn::take();
        return drop(succeed(&mut rerun(None)));
    }
    let (runtime, paths) = (runtime(2), Paths::default());
    runtime.block_on((|| ()).with_name("before"));
    tracing::subscriber::set_global_default(registry().with(paths.clone())).unwrap();
    runtime.block_on((|| ()).with_name("after").on_thread(1));
    assert_eq!((paths.count("before"), paths.count("after")), (0, 1));
}

#[test]
fn the_recorder_and_a_subscriber_work_together() {
    let turn = Turn::take();
    let runtime = runtime(1);
    let (paths, _guard) = Paths::install();
    // Side by side: how often a nested job runs depends on the size of its stack frames.
    let trace = turn.record(|| assert_eq!(runtime.block_on([0; 6].map(nest)), [0; 6]));
    assert_eq!((trace.named("nest").len(), paths.count("nest")), (6, 6));
}

/// Panics in each of the callbacks that it lists.
struct Faulty(&'static [&'static str]);

impl Faulty {
    fn fail_in(&self, callback: &str) {
        if self.0.contains(&callback) {
            std::panic::resume_unwind(Box::new("a faulty subscriber"));
        }
    }
}

impl Layer<Registry> for Faulty {
    fn on_new_span(&self, _: &Attributes<'_>, _: &Id, _: Context<'_, Registry>) {
        self.fail_in("new");
    }

    fn on_enter(&self, _: &Id, _: Context<'_, Registry>) {
        self.fail_in("enter");
    }

    fn on_exit(&self, _: &Id, _: Context<'_, Registry>) {
        self.fail_in("exit");
    }

    fn on_close(&self, _: Id, _: Context<'_, Registry>) {
        self.fail_in("close");
    }
}

#[test]
fn a_panicking_subscriber_loses_no_job_and_kills_no_worker() {
    let _turn = Turn::take();
    let faults: [&[&str]; 6] =
        [&["new"], &["enter"], &["exit"], &["close"], &["exit", "close"], &["enter", "exit", "close"]];
    for callbacks in faults {
        let runtime = Runtime::builder().num_threads(2).use_current_thread().on_panic(|_| ()).build().unwrap();
        let _guard = set_default(registry().with(Faulty(callbacks)));
        for _ in 0..2 {
            assert_eq!(runtime.block_on((nest(5).on_thread(0), nest(6).on_thread(1))), (5, 6), "{callbacks:?}");
        }
    }
}
