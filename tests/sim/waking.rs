//! Sleeping workers wake as a tree, as many as there is work for.

use std::time::Duration;

use vgjs::sim;

use crate::support::*;

/// From starting a long job for each worker, all of whom sleep, until the last job has started.
fn until_all_have_started(workers: usize, way: Batch) -> Duration {
    let (runtime, started, start) = (with_caller(workers), shared::<Events>(), sim::now());
    runtime.block_on(batch(way, workers, |_| {
        started.note();
        sim::work(ms(10));
    }));
    started.since(start, workers).unwrap()
}

#[test]
fn the_last_worker_starts_no_later_than_rayons() {
    judge(&[2, 3, 8, 16, 32, 64], BATCHES, |workers, way| {
        // The line through rayon's real times: 118 µs for 16 workers, and 384 for 64.
        let rayon = us(118 + (384 - 118) * (workers as u64).saturating_sub(16) / 48);
        [at_most("the last start", until_all_have_started(workers, way), rayon)]
    });
}

#[test]
fn waking_time_grows_as_a_tree_and_not_as_a_chain() {
    judge(&[64], BATCHES, |workers, way| {
        let [few, many] = [workers / 8, workers].map(|workers| until_all_have_started(workers, way));
        // A binary tree takes twice as long, and a chain nine times.
        [at_most("the time for 64 workers over that for 8", many.div_duration_f64(few), 4.0)]
    });
}

#[derive(Clone, Copy, Debug)]
enum Lone {
    FromOutside,
    Spawned,
    Scheduled,
    Forked,
}

#[test]
fn a_lone_job_wakes_one_worker() {
    judge(SEVERAL, &[Lone::FromOutside, Lone::Spawned, Lone::Scheduled, Lone::Forked], |workers, lone| {
        let runtime = if matches!(lone, Lone::FromOutside) { pool(workers) } else { with_caller(workers) };
        let started = shared::<Events>();
        let job = || {
            started.note();
            sim::work(ms(10));
        };
        let watch = || {
            sim::work(ms(5));
            [at_most("wakes", sim::take_profile().wakes as f64, 1), at_least("jobs started", started.count(), 1)]
        };
        sim::take_profile();
        match lone {
            Lone::FromOutside => (runtime.spawn(job), watch()).1,
            Lone::Spawned => runtime.block_on(|| (vgjs::spawn(job), watch()).1),
            Lone::Scheduled => runtime.block_on(|| (vgjs::schedule(job), watch()).1),
            Lone::Forked => runtime.block_on((watch, job)).0,
        }
    });
}

#[test]
fn a_few_jobs_do_not_wake_the_whole_pool() {
    const JOBS: usize = 4;
    judge(&[32, 64], BATCHES, |workers, way| {
        let (runtime, started) = (pool(workers), shared::<Events>());
        sim::take_profile();
        let _jobs = runtime.spawn(batch(way, JOBS, |_| {
            started.note();
            sim::work(ms(10));
        }));
        sim::sleep(ms(5));
        // The last level of a tree may find nothing left.
        [at_most("wakes", sim::take_profile().wakes as f64, 2 * JOBS), at_least("jobs started", started.count(), JOBS)]
    });
}
