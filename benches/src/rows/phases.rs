//! Phases of independent jobs with serial work between them, on each runtime, with one job per item.

use micropool::iter::{ExactParallelSourceExt, IntoExactParallelSource, ParallelIteratorExt};

use crate::measure::{Meter, Sample, Setup, tally, work};
use crate::row::Entry;
use crate::runtimes::{AsyncExecutor, Bevy, Executor, Forte, Micropool, Rayon, Tokio, Vgjs};

/// One iteration.
#[derive(Clone, Copy)]
pub struct Shape {
    pub phases: usize,
    pub jobs: usize,
    pub job_nanos: u64,
    /// Before each phase.
    pub serial_nanos: u64,
    pub meter: fn(Setup) -> Meter,
    /// Called once, inside the runtime, before the first phase.
    pub prelude: fn(Setup),
}

impl Shape {
    /// A single phase.
    pub fn batch(jobs: usize, job_nanos: u64) -> Self {
        Self { phases: 1, jobs, job_nanos, serial_nanos: 0, meter: Meter::new, prelude: |_| () }
    }

    /// The time of an iteration on a perfect scheduler.
    pub fn ideal_nanos(self, cores: usize) -> f64 {
        (self.phases as u64 * (self.serial_nanos + self.jobs.div_ceil(cores) as u64 * self.job_nanos)) as f64
    }

    /// Entries of these names.
    pub fn entries<const N: usize>(self, names: [&'static str; N]) -> [Entry; N] {
        names.map(|name| {
            let run = match name {
                "vgjs" => vgjs_vector,
                "vgjs:schedule" => vgjs_schedule,
                "vgjs:scope" => vgjs_scope,
                "vgjs:phase" => vgjs_phase,
                "vgjs:loop" => vgjs_loop,
                "rayon" => rayon_scope,
                "tokio" => spawned::<Tokio>,
                "async-executor" => spawned::<AsyncExecutor>,
                "bevy_tasks" => bevy_scope,
                "micropool" | "micropool:loop" => micropool_per_item,
                "forte" => forte_scope,
                "serial" => serial,
                _ => unreachable!("no runtime is called {name}"),
            };
            Entry::new(name, move |setup| run(setup.threads, Phases::new(setup, self)))
        })
    }

    /// The entry `name`, under another.
    pub fn entry(self, name: &'static str, shown_as: &'static str) -> Entry {
        let [entry] = self.entries([name]);
        entry.named(shown_as)
    }
}

/// The jobs of one phase.
#[derive(Clone, Copy)]
struct Batch {
    jobs: usize,
    steps: u32,
}

impl Batch {
    #[inline(always)]
    fn job(self, index: usize) -> impl FnOnce() + Send + 'static {
        let steps = self.steps;
        move || {
            work(steps);
            tally::ran(index);
        }
    }

    #[inline(always)]
    fn jobs(self) -> impl Iterator<Item = impl FnOnce() + Send + 'static> {
        (0..self.jobs).map(move |index| self.job(index))
    }
}

/// Hands out batches until the meter has had enough, and does the serial work between them.
struct Phases {
    setup: Setup,
    shape: Shape,
    meter: Meter,
    batch: Batch,
    serial_steps: u32,
    /// In this iteration, or `None` before the first.
    phases_left: Option<usize>,
}

impl Phases {
    fn new(setup: Setup, shape: Shape) -> Self {
        let batch = Batch { jobs: shape.jobs, steps: setup.steps(shape.job_nanos) };
        let serial_steps = setup.steps(shape.serial_nanos);
        Self { setup, shape, meter: (shape.meter)(setup), batch, serial_steps, phases_left: None }
    }

    #[inline]
    fn next(&mut self) -> Option<Batch> {
        if self.phases_left.is_none() {
            (self.shape.prelude)(self.setup);
        }
        let left =
            self.phases_left.filter(|&left| left > 0).or_else(|| self.meter.again().then_some(self.shape.phases));
        self.phases_left = Some(left? - 1);
        work(self.serial_steps);
        Some(self.batch)
    }

    fn finish(mut self) -> Sample {
        let sample = self.meter.finish();
        tally::check(self.shape.jobs, self.meter.iterations() * self.shape.phases as u64);
        sample
    }

    fn run(mut self, mut phase: impl FnMut(Batch)) -> Sample {
        while let Some(batch) = self.next() {
            phase(batch);
        }
        self.finish()
    }
}

fn vgjs_vector(threads: usize, phases: Phases) -> Sample {
    #[vgjs::coro]
    async fn root(mut phases: Phases) -> Sample {
        while let Some(batch) = phases.next() {
            batch.jobs().collect::<Vec<_>>().await;
        }
        phases.finish()
    }
    Vgjs::run(threads, root(phases))
}

fn vgjs_schedule(threads: usize, phases: Phases) -> Sample {
    #[vgjs::coro]
    async fn root(mut phases: Phases) -> Sample {
        while let Some(batch) = phases.next() {
            (move || batch.jobs().for_each(vgjs::schedule)).await;
        }
        phases.finish()
    }
    Vgjs::run(threads, root(phases))
}

fn vgjs_loop(threads: usize, phases: Phases) -> Sample {
    #[vgjs::coro]
    async fn root(mut phases: Phases) -> Sample {
        while let Some(batch) = phases.next() {
            vgjs::par_for_each(0..batch.jobs, move |index| batch.job(index)()).await;
        }
        phases.finish()
    }
    Vgjs::run(threads, root(phases))
}

fn vgjs_phase(threads: usize, phases: Phases) -> Sample {
    #[vgjs::coro]
    async fn root(mut phases: Phases) -> Sample {
        let phase = vgjs::Phase::new();
        while let Some(batch) = phases.next() {
            batch.jobs().for_each(|job| phase.defer(job));
            phase.release().await;
        }
        phases.finish()
    }
    Vgjs::run(threads, root(phases))
}

fn vgjs_scope(threads: usize, phases: Phases) -> Sample {
    let phase = |batch: Batch| vgjs::blocking::scope(|scope| batch.jobs().for_each(|job| scope.spawn(job)));
    Vgjs::run(threads, || phases.run(phase))
}

fn rayon_scope(threads: usize, phases: Phases) -> Sample {
    let phase = |batch: Batch| rayon::scope(|scope| batch.jobs().for_each(|job| scope.spawn(|_| job())));
    Rayon::pool(threads).install(|| phases.run(phase))
}

fn forte_scope(threads: usize, phases: Phases) -> Sample {
    Forte::run(threads, |worker| {
        phases.run(|batch| worker.scope(|scope| batch.jobs().for_each(|job| scope.spawn(|_: &forte::Worker| job()))))
    })
}

fn bevy_scope(threads: usize, phases: Phases) -> Sample {
    let pool = Bevy::scope_pool(threads);
    phases.run(|batch| drop(pool.scope(|scope| batch.jobs().for_each(|job| scope.spawn(async { job() })))))
}

fn micropool_per_item(threads: usize, phases: Phases) -> Sample {
    Micropool::builder(threads).build_global();
    phases.run(|batch| {
        (0..batch.jobs).into_par_iter().with_thread_pool(micropool::split_per_item()).for_each(|it| batch.job(it)());
    })
}

fn spawned<R: Executor>(threads: usize, mut phases: Phases) -> Sample {
    R::run_task(threads, async move {
        let mut tasks = Vec::new();
        while let Some(batch) = phases.next() {
            tasks.extend(batch.jobs().map(|job| R::spawn(async { job() })));
            for task in tasks.drain(..) {
                task.await;
            }
        }
        phases.finish()
    })
}

fn serial(_: usize, phases: Phases) -> Sample {
    phases.run(|batch| batch.jobs().for_each(|job| job()))
}
