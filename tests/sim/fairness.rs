//! Started work goes first, nothing starves, and waits are measured in time.

use std::time::Duration;

use vgjs::Priority::{Background, High, Normal};
use vgjs::prelude::*;
use vgjs::sim;

use crate::support::*;

/// "About 100 ms": the longest that less urgent work waits for a turn.
const TURN: Duration = ms(125);

#[test]
fn few_of_many_spawned_coroutines_are_open_at_once() {
    #[vgjs::coro]
    async fn asset(open: &Level) {
        open.raise();
        par_for_each(0..50, |_| sim::work(us(500))).await;
        open.lower();
    }
    let priorities: [&[Priority]; 5] = [&[], &[Normal], &[High], &[Background], &[High, Normal, Background]];
    judge_with_seeds(2, ONE_OR_MORE, &priorities, |workers, priorities| {
        let (runtime, open) = (pool(workers), shared::<Level>());
        let start = move |index: usize| match priorities {
            [] => spawn(asset(open)),
            _ => spawn(asset(open).with_priority(priorities[index % priorities.len()])),
        };
        let handles: Vec<_> = runtime.block_on(move || (0..400).map(start).collect());
        // Waiting on the handles would lend them priority.
        sim::wait_until(Duration::MAX, || handles.iter().all(JoinHandle::is_finished));
        [at_most("open at once", open.take_peak(), 8 * workers)]
    });
}

#[test]
fn a_tree_runs_depth_first() {
    const DEPTH: usize = 13;
    #[vgjs::coro]
    async fn tree(depth: usize, open: &Level) {
        open.raise();
        if depth == 1 {
            sim::work(us(500))
        } else {
            _ = (tree(depth - 1, open), tree(depth - 1, open)).await
        }
        open.lower();
    }
    judge(ONE_OR_MORE, &[()], |workers, ()| {
        let open = shared::<Level>();
        pool(workers).block_on(tree(DEPTH, open));
        // A worker follows one path from the root, and may have eight of them open.
        [at_most("open at once", open.take_peak(), 8 * DEPTH * workers)]
    });
}

#[test]
fn less_urgent_work_starts_within_about_100_ms() {
    let priorities = [(Normal, Background), (High, Normal), (High, Background)];
    judge_with_seeds(2, ONE_OR_MORE, &pairs(ENDLESS, &priorities), |workers, (kind, (busy, waiting))| {
        let (runtime, load, started) = (pool(workers), Load::new(kind, us(500)), shared::<Events>());
        let _load = load.spawn(&runtime, 2 * workers, busy);
        let (start, _job) = (sim::now(), runtime.spawn((|| started.note()).with_priority(waiting)));
        let time = started.wait(start, 1, 3 * TURN);
        load.stop.set();
        [at_most("its start", time, TURN)]
    });
}

#[test]
fn a_wait_for_a_turn_does_not_depend_on_the_length_of_jobs() {
    judge_with_seeds(
        1,
        ONE_OR_MORE,
        &pairs(&[us(20), us(300), ms(5)], &[Normal, Background]),
        |workers, (step, priority)| {
            let (runtime, load, started) = (pool(workers), Load::new(Endless::Forks, step), shared::<Events>());
            let _load = load.spawn(&runtime, workers, Normal);
            let (start, _job) = (sim::now(), runtime.spawn((|| started.note()).with_priority(priority)));
            let time = started.wait(start, 1, 2 * TURN);
            load.stop.set();
            [at_most("its start", time, TURN)]
        },
    );
}

#[derive(Clone, Copy, Debug)]
enum Started {
    Spawned,
    AsSiblings,
    Scheduled,
}

#[test]
fn more_endless_coroutines_than_workers_have_all_run_within_2_s() {
    let ways = [Started::Spawned, Started::AsSiblings, Started::Scheduled];
    judge_with_seeds(2, ONE_OR_MORE, &pairs(&ways, ENDLESS), |workers, (way, kind)| {
        let (runtime, load, count) = (pool(workers), Load::new(kind, ms(2)), (workers + 10).min(6 * workers));
        let (start, all) = (sim::now(), (0..count).map(move |_| load.run()));
        match way {
            Started::Spawned => all.for_each(|it| drop(runtime.spawn(it))),
            Started::AsSiblings => drop(runtime.spawn(all.collect::<Vec<_>>())),
            Started::Scheduled => drop(runtime.spawn(move || all.for_each(schedule))),
        }
        let time = load.started.wait(start, count, ms(2500));
        load.stop.set();
        [at_most("the last start", time, ms(2000))]
    });
}

#[test]
fn what_endless_parents_schedule_runs_and_does_not_pile_up() {
    #[vgjs::coro]
    async fn parent(forks: bool, late: &'static Events, stop: &Flag) {
        let step = || stop.work(ms(2));
        while !stop.is_set() {
            let scheduled = sim::now();
            schedule(move || _ = (sim::now() - scheduled > ms(2000)).then(|| late.note()));
            if forks { _ = (step, step).await } else { step.await }
        }
    }
    judge_with_seeds(1, ONE_OR_MORE, &[("forking", true), ("awaiting closures", false)], |workers, (_, forks)| {
        let (runtime, late, stop) = (pool(workers), shared::<Events>(), shared::<Flag>());
        let parents: Vec<_> = (0..workers).map(|_| runtime.spawn(parent(forks, late, stop))).collect();
        let sample = |_| {
            sim::sleep(ms(10));
            sim::heap_bytes() as f64
        };
        let [first, second] = [(); 2].map(|()| (0..250).map(sample).fold(0.0, f64::max));
        stop.set();
        parents.into_iter().for_each(|parent| parent.wait().unwrap());
        [
            at_most("jobs that waited over 2 s", late.count(), 0),
            at_most("peak memory in the second 2.5 s over that in the first", second / first, 1.25),
        ]
    });
}

#[test]
fn ten_thousand_empty_jobs_beside_endless_coroutines_take_10_ms_a_worker() {
    const JOBS: usize = 10_000;
    let ways = [Started::Spawned, Started::AsSiblings, Started::Scheduled];
    judge_with_seeds(1, ONE_OR_MORE, &pairs(&ways, &ENDLESS[..4]), |workers, (way, kind)| {
        let (runtime, load, ran) = (pool(workers), Load::new(kind, us(20)), shared::<Events>());
        let _load = load.spawn(&runtime, workers.max(2), Normal);
        let (start, jobs) = (sim::now(), (0..JOBS).map(move |_| move || ran.note()));
        match way {
            Started::Spawned => jobs.for_each(|it| drop(runtime.spawn(it))),
            Started::AsSiblings => drop(runtime.spawn(jobs.collect::<Vec<_>>())),
            Started::Scheduled => drop(runtime.spawn(move || jobs.for_each(schedule))),
        }
        let cpu = ran.wait(start, JOBS, ms(2000) / workers as u32).map(|time| time * workers as u32);
        load.stop.set();
        [at_most("CPU time of all workers meanwhile", cpu, ms(10) * workers.max(2) as u32)]
    });
}

#[test]
fn the_turn_of_less_urgent_work_lasts_a_slice_and_not_one_job() {
    const JOBS: usize = 500;
    judge_with_seeds(2, ONE_OR_MORE, &[(Normal, Background), (High, Normal)], |workers, (busy, waiting)| {
        let (runtime, load, ran) = (pool(workers), Load::new(Endless::Forks, us(500)), shared::<Events>());
        let _load = load.spawn(&runtime, workers, busy);
        let start = sim::now();
        (0..JOBS).for_each(|_| drop(runtime.spawn((|| ran.note()).with_priority(waiting))));
        let time = ran.wait(start, JOBS, 4 * TURN);
        load.stop.set();
        [at_most("until 500 empty jobs have run", time, 2 * TURN)]
    });
}

#[test]
fn a_job_spawned_among_long_closures_waits_for_a_few() {
    const CLOSURE: Duration = ms(5);
    #[vgjs::coro]
    async fn spawner(load: Load, others: usize, spawned: &Events, started: &'static Events) {
        // Jobs that were spawned earlier would rightly go first.
        while load.started.count() < others {
            (|| sim::work(CLOSURE)).await;
        }
        for _ in 0..3 {
            (|| sim::work(CLOSURE)).await;
        }
        spawned.note();
        let _job = spawn(|| started.note());
        load.run().await;
    }
    judge(ONE_OR_MORE, ENDLESS, |workers, kind| {
        let (runtime, load) = (pool(workers), Load::new(kind, CLOSURE));
        let (spawned, started) = (shared::<Events>(), shared::<Events>());
        let _spawner = runtime.spawn(spawner(load, workers - 1, spawned, started));
        let _load = load.spawn(&runtime, workers - 1, Normal);
        let time = spawned.wait(Duration::ZERO, 1, ms(2000)).and_then(|start| started.wait(start, 1, ms(2000)));
        load.stop.set();
        [at_most("its start", time, 4 * CLOSURE + ms(1))]
    });
}
