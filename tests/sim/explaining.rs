//! The report names the frame and the culprit of a planted hitch, and its figures hold.

use std::time::Duration;

use futures::lock::Mutex;
use vgjs::prelude::*;
use vgjs::{Graph, sim, trace};

use crate::support::*;

const FRAMES: usize = 24;

/// The number that follows `label` in a report, as milliseconds.
fn after(report: &str, label: &str) -> Duration {
    let rest = report.split_once(label).unwrap_or_else(|| panic!("no {label:?} in\n{report}")).1;
    Duration::from_secs_f64(rest.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e3)
}

fn error_percent(value: Duration, truth: Duration) -> f64 {
    100.0 * (value.as_secs_f64() / truth.as_secs_f64() - 1.0).abs()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Hitch {
    /// A serial job that is usually off the critical path.
    LongJob,
    LongItem,
    /// A loader holds a lock across a timer.
    Wait,
    /// It holds the worker to which a job of the frame is bound.
    Background,
    /// The frame waits for its handle.
    AwaitedBackground,
    /// Spawned jobs take every worker.
    Strangers,
    /// A loop has far more items than usual.
    Crowd,
}

impl Hitch {
    fn cause(self) -> &'static [&'static str] {
        match self {
            Self::LongJob => &["Cause: a long job: `audio`"],
            Self::LongItem => &["Cause: a long job: `physics (tests/sim/explaining.rs:"],
            Self::Wait => &["Cause: a wait: `render` waited", "until `loader` woke it"],
            Self::Background => &["Cause: Background work: `decompress` held"],
            Self::AwaitedBackground => &["Cause: Background work: the frame waited for `decompress`"],
            Self::Strangers => &["Cause: no free worker: `save`"],
            Self::Crowd => &["Cause: no free worker: `physics (tests/sim/explaining.rs:"],
        }
    }
}

#[vgjs::coro]
async fn physics(workers: usize, hitch: Option<Hitch>, noise: usize) {
    let items = if hitch == Some(Hitch::Crowd) { 64 } else { 4 } * workers;
    let is_long = |item| hitch == Some(Hitch::LongItem) && item == noise % items;
    par_for_each(0..items, |item| sim::work(if is_long(item) { ms(6) } else { us(90 + (noise + item) as u64 % 20) }))
        .await;
}

#[vgjs::coro]
async fn render(assets: &Mutex<()>, workers: usize) {
    let _assets = assets.lock().await;
    join_all((0..2 * workers).map(|_| || sim::work(us(150)))).await;
    (|| sim::work(us(100))).with_name("submit").on_thread(workers - 1).await;
}

#[vgjs::coro]
async fn loader(assets: &'static Mutex<()>) {
    let _assets = assets.lock().await;
    timer(ms(7)).await;
}

#[vgjs::coro(local)]
async fn play(workers: usize, slow_frame: usize, hitch: Hitch) {
    let assets = shared::<Mutex<()>>();
    let decompress = || (|| sim::work(ms(7))).with_name("decompress").with_priority(Priority::Background);
    for frame in 0..FRAMES {
        trace::mark("frame");
        let hitch = (frame == slow_frame).then_some(hitch);
        match hitch {
            Some(Hitch::Wait) => _ = spawn(loader(assets)),
            Some(Hitch::Background) => _ = spawn(decompress().on_thread(workers - 1)),
            Some(Hitch::AwaitedBackground) => spawn(decompress()).await.unwrap(),
            Some(Hitch::Strangers) => {
                (0..workers).for_each(|it| _ = spawn((|| sim::work(ms(7))).with_name("save").on_thread(it)))
            }
            _ => {}
        }
        // What has been spawned starts meanwhile.
        timer(us(200)).await;
        let audio = move || sim::work(if hitch == Some(Hitch::LongJob) { ms(5) } else { us(200) });
        (physics(workers, hitch, slow_frame * 31 + frame * 17), audio.with_name("audio")).await;
        render(assets, workers).await;
    }
    trace::mark("frame");
}

#[test]
fn the_report_names_the_frame_and_the_culprit_of_each_kind_of_hitch() {
    use Hitch::*;
    judge(
        ONE_OR_MORE,
        &[LongJob, LongItem, Wait, Background, AwaitedBackground, Strangers, Crowd],
        |workers, hitch| {
            let runtime = with_caller(workers);
            // The time that the runtime has taken to start follows the seed.
            runtime.block_on((|| ()).on_thread(workers - 1));
            let slow_frame = (sim::now().as_nanos() as usize + 5 * hitch as usize) % FRAMES;
            trace::start();
            runtime.block_on(play(workers, slow_frame, hitch));
            let report = trace::stop().report().to_string();
            let frame = format!("\nFrame {slow_frame} took");
            let misses = hitch.cause().iter().chain([&frame.as_str()]).filter(|text| !report.contains(**text)).count();
            if misses != 0 {
                println!("{report}");
            }
            [
                at_most("things that the report does not say", misses, 0),
                at_most("its lines", report.lines().count(), 40),
            ]
        },
    );
}

/// A frame whose work and span are known.
#[derive(Clone, Copy, Debug)]
enum Shape {
    /// Serial work before each of three parallel phases.
    Phases(Batch),
    /// A serial chain beside a wide loop.
    ChainBesideLoop,
    Tree,
    /// Layers of a graph, each node after two of the layer before.
    Layers,
    /// Spawned jobs whose handles are awaited in turn.
    Handles,
    /// Scheduled jobs, and more from their parent's continuation.
    Continuation,
    /// Blocking calls on the caller's thread, which works between them.
    Blocking,
    /// Two independent jobs that are bound to one worker.
    Bound,
}

const SHAPES: &[Shape] = &[
    Shape::Phases(Batch::Loop),
    Shape::Phases(Batch::Vector),
    Shape::Phases(Batch::Schedule),
    Shape::ChainBesideLoop,
    Shape::Tree,
    Shape::Layers,
    Shape::Handles,
    Shape::Continuation,
    Shape::Blocking,
    Shape::Bound,
];

fn job(micros: u64) -> impl Fn() + Copy + Send + Sync {
    move || sim::work(us(micros))
}

#[vgjs::coro]
async fn tree(depth: u32) {
    if depth == 0 {
        return job(100)();
    }
    job(20)();
    (tree(depth - 1), tree(depth - 1)).await;
}

#[vgjs::coro]
async fn chain() {
    for _ in 0..6 {
        job(500).await;
    }
}

fn layers() -> Graph<()> {
    let (mut graph, mut last) = (Graph::new(), Vec::new());
    for layer in 0..5 {
        let node = |at: usize| {
            let after: Vec<_> = last.iter().cycle().skip(at).take(2).copied().collect();
            // The long nodes are a chain.
            let work = job(if at == 4 - layer { 600 } else { 200 });
            graph.add("node", &after, move |()| work())
        };
        last = (0..20).map(node).collect();
    }
    graph
}

impl Shape {
    /// In microseconds.
    fn work_and_span(self) -> (u64, u64) {
        match self {
            Self::Phases(_) => (3 * (300 + 100 * 80), 3 * (300 + 80)),
            Self::ChainBesideLoop => (3000 + 400 * 50, 3000),
            Self::Tree => (256 * 100 + 255 * 20, 100 + 8 * 20),
            Self::Layers => (5 * (19 * 200 + 600), 5 * 600),
            Self::Handles => (24 * 1000 + 400, 1400),
            Self::Continuation => (2 * 40 * 300 + 1000 + 200, 1000 + 200 + 300),
            Self::Blocking => (500 + 40 * 400 + 2 * 700, 500 + 400 + 700),
            Self::Bound => (2 * 1500 + 64 * 100, 1500),
        }
    }

    #[vgjs::coro]
    async fn frame(self, graph: &Graph<()>) {
        match self {
            Self::Phases(way) => {
                for _ in 0..3 {
                    job(300)();
                    batch(way, 100, |_| job(80)()).await;
                }
            }
            Self::ChainBesideLoop => _ = (par_for_each(0..400, |_| job(50)()), chain()).await,
            Self::Tree => tree(8).await,
            Self::Layers => graph.run(&()).await,
            Self::Handles => {
                for handle in Vec::from_iter((0..24).map(|_| spawn(job(1000)))) {
                    handle.await.unwrap();
                }
                job(400)();
            }
            Self::Continuation => {
                let second = || (job(200)(), schedule(vec![job(300); 40])).0;
                (move || (schedule((job(1000), vec![job(300); 40])), continuation(second)).0).await;
            }
            Self::Bound => _ = (job(1500).on_thread(0), job(1500).on_thread(0), vec![job(100); 64]).await,
            Self::Blocking => unreachable!("it is no coroutine"),
        }
    }

    /// Gives the median time of some frames.
    fn play(self, runtime: &Runtime) -> Duration {
        let graph = layers();
        let frame = |_| {
            trace::mark("frame");
            let start = sim::now();
            if let Self::Blocking = self {
                job(500)();
                runtime.scope(|scope| (0..40).for_each(|_| scope.spawn(job(400))));
                runtime.block_on(|| vgjs::blocking::join(job(700), job(700)));
            } else {
                runtime.block_on(self.frame(&graph));
            }
            sim::now() - start
        };
        let mut times: Vec<_> = (0..7).map(frame).collect();
        trace::mark("frame");
        times.sort();
        times[3]
    }

    fn report(self, workers: usize) -> String {
        let runtime = with_caller(workers);
        trace::start();
        self.play(&runtime);
        trace::stop().report().to_string()
    }
}

#[test]
fn work_and_span_are_those_of_the_frame_on_any_number_of_workers() {
    judge(ONE_OR_MORE, SHAPES, |workers, shape| {
        let (report, (work, span)) = (shape.report(workers), shape.work_and_span());
        // A call of `schedule` that wakes a worker takes 4 µs, and that is a part of the job that makes it.
        let wakes = if let Shape::Phases(Batch::Schedule) = shape { 3 * 4 * workers as u64 } else { 0 };
        let error = |label, known| {
            let value = after(&report, label);
            error_percent(value, value.clamp(us(known), us(known + wakes)))
        };
        [
            at_most("error of the work (%)", error("frame has ", work), 1.0),
            at_most("error of the span (%)", error("a span of ", span), 3.0),
        ]
    });
}

#[test]
fn the_expected_times_are_within_15_percent_of_runs_on_that_many_cores() {
    // The machine has 16 cores, and the recorded run uses one or two of them.
    judge(&[16], &pairs(SHAPES, &[1, 2]), |_, (shape, recorded_on)| {
        let report = shape.report(recorded_on);
        [(4, "Expect "), (8, "on 4 cores, "), (16, "on 8 cores, ")].map(|(cores, label)| {
            let error = error_percent(after(&report, label), shape.play(&with_caller(cores)));
            at_most(format!("error on {cores} cores (%)"), error, 15.0)
        })
    });
}

#[test]
fn the_serial_job_that_limits_a_frame_is_named() {
    judge(&[1, 8], &[Shape::ChainBesideLoop], |workers, shape| {
        let report = shape.report(workers);
        [at_least(
            "the serial time under the chain's name",
            after(report.split_once("Serial: chain (").unwrap().1, ") "),
            ms(3),
        )]
    });
}
