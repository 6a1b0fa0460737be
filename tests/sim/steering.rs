//! Setting the quota of Background work, and changing a job's priority by hand.

use vgjs::Priority::{Background, High, Normal};
use vgjs::prelude::*;
use vgjs::sim;

use crate::priorities::{LOADINGS, Loader};
use crate::support::*;

#[test]
fn background_workers_sets_the_quota() {
    judge(&[3, 8, 32], &pairs(LOADINGS, &["one", "two thirds"]), |workers, (loading, share)| {
        let quota = if share == "one" { 1 } else { 2 * workers / 3 };
        let runtime = settled(Runtime::builder().num_threads(workers).background_workers(quota));
        let load = Load::new(Endless::AwaitsClosures, us(500));
        let _load = load.spawn(&runtime, 1, Normal);
        let loader = Loader::start(&runtime.handle(), workers, loading);
        sim::sleep(ms(150));
        let peak = loader.running.take_peak();
        load.stop.set();
        loader.stop.set();
        // The Normal job may sit on one of the workers that Background work could have had.
        [at_most("Background workers", peak, quota), at_least("Background workers", peak, quota.min(workers - 2))]
    });
}

#[test]
fn raising_a_priority_reaches_the_whole_tree() {
    judge(ONE_OR_MORE, &pairs(BATCHES, &["queued", "started"]), |workers, (way, state)| {
        let (runtime, load, ran) = (pool(workers), Load::new(Endless::Forks, us(500)), shared::<Events>());
        let item = |_| {
            sim::work(ms(1));
            ran.note();
        };
        let start = || runtime.spawn(batch(way, 8 * workers, item).with_priority(Background));
        let early = (state == "started").then(|| (start(), sim::sleep(us(500))).0);
        let _load = load.spawn(&runtime, workers, Normal);
        let handle = early.unwrap_or_else(start);
        handle.set_priority(High);
        let time = ran.wait(sim::now(), 8 * workers, ms(200));
        load.stop.set();
        // Eight items a worker, a boundary for the others to give way, and an uneven end.
        [at_most("until it has run", time, ms(10))]
    });
}

#[test]
fn lowering_a_priority_reaches_the_whole_tree() {
    judge(SEVERAL, &pairs(BATCHES, &[Normal, High]), |workers, (way, before)| {
        let (runtime, load, running) = (pool(workers), Load::new(Endless::Forks, us(500)), shared::<Level>());
        let job = batch(way, 200 * workers, move |_| running.during(|| load.stop.work(ms(1))));
        let handle = runtime.spawn(job.with_priority(before));
        let _load = load.spawn(&runtime, workers, Normal);
        handle.set_priority(Background);
        // The item that is running, and one that a worker may have been about to start.
        sim::sleep(ms(2));
        running.take_peak();
        sim::sleep(ms(30));
        load.stop.set();
        [at_most("workers on it", running.take_peak(), quota(workers))]
    });
}
