//! Work is never hidden: while a worker is idle, any queued job or unstarted item starts.

use std::time::Duration;

use vgjs::prelude::*;
use vgjs::{blocking, sim};

use crate::support::*;

const ITEMS_PER_WORKER: usize = 1000;
const CHEAP: Duration = us(3);
/// Where the slow items begin, in thousandths of the batch.
const PLACES: &[usize] = &[0, 130, 770];

#[test]
fn no_item_waits_behind_a_slow_one() {
    judge(SEVERAL, &pairs(BATCHES, PLACES), |workers, (way, place)| {
        let (len, slow_has_ended, late) = (ITEMS_PER_WORKER * workers, shared::<Flag>(), shared::<Events>());
        with_caller(workers).block_on(batch(way, len, move |index| {
            if slow_has_ended.is_set() {
                late.note();
            }
            if index == len * place / 1000 {
                // Far longer than the other workers need for all the rest.
                sim::work(ms(30));
                slow_has_ended.set();
            }
            sim::work(CHEAP);
        }));
        [at_most("items that started after it", late.count(), 0)]
    });
}

#[test]
fn a_run_of_slow_items_is_shared() {
    const SLOW: Duration = ms(5);
    judge(SEVERAL, &pairs(BATCHES, PLACES), |workers, (way, place)| {
        let (runtime, len) = (with_caller(workers), ITEMS_PER_WORKER * workers);
        let (slow, start) = (len * place / 1000..len * place / 1000 + 4 * workers, sim::now());
        runtime.block_on(batch(way, len, move |index| sim::work(if slow.contains(&index) { SLOW } else { CHEAP })));
        // No schedule that leaves no worker idle takes longer than an even share and one item.
        let greedy = CHEAP * ITEMS_PER_WORKER as u32 + 4 * SLOW + SLOW;
        [at_most("the batch", sim::now() - start, greedy.mul_f64(1.05))]
    });
}

#[derive(Clone, Copy, Debug)]
enum Queued {
    Spawned,
    Scheduled,
    InAScope,
    ByNestedJoins,
    ByNestedForks,
}

#[derive(Clone, Copy, Debug)]
enum Owner {
    InALongJob,
    Blocked,
}

#[test]
fn jobs_start_while_their_worker_is_in_a_long_job_or_blocked() {
    const JOBS: usize = 40;
    const JOB: Duration = us(100);
    fn job(started: &Events) {
        started.note();
        sim::work(JOB);
    }
    fn stall(owner: Owner) {
        match owner {
            Owner::InALongJob => sim::work(ms(40)),
            Owner::Blocked => block_on(timer(ms(40))),
        }
    }
    fn joins(depth: usize, owner: Owner, started: &Events) {
        if depth == 0 { stall(owner) } else { _ = blocking::join(|| joins(depth - 1, owner, started), || job(started)) }
    }
    #[vgjs::coro]
    async fn forks(depth: usize, owner: Owner, started: &Events) {
        if depth == 0 { stall(owner) } else { _ = (forks(depth - 1, owner, started), || job(started)).await }
    }

    let ways = [Queued::Spawned, Queued::Scheduled, Queued::InAScope, Queued::ByNestedJoins, Queued::ByNestedForks];
    judge(SEVERAL, &pairs(&ways, &[Owner::InALongJob, Owner::Blocked]), |workers, (queued, owner)| {
        let (runtime, started) = (pool(workers), shared::<Events>());
        let (jobs, start) = ((0..JOBS).map(move |_| move || job(started)), sim::now());
        runtime.block_on(move || match queued {
            Queued::Spawned => (jobs.for_each(|job| drop(spawn(job))), stall(owner)).1,
            Queued::Scheduled => (jobs.for_each(schedule), stall(owner)).1,
            Queued::InAScope => blocking::scope(|scope| (jobs.for_each(|job| scope.spawn(job)), stall(owner)).1),
            Queued::ByNestedJoins => joins(JOBS, owner, started),
            Queued::ByNestedForks => block_on(forks(JOBS, owner, started)),
        });
        let on_the_others = JOB * JOBS.div_ceil(workers - 1) as u32;
        [at_most("the last start", started.since(start, JOBS), on_the_others + ms(1))]
    });
}
