//! The caller's thread is kept for the caller.

use std::time::Duration;

use vgjs::Priority::{Background, High, Normal};
use vgjs::prelude::*;
use vgjs::sim;

use crate::support::*;

#[test]
fn worker_0_never_takes_a_long_job_that_an_item_of_its_frame_spawned() {
    #[vgjs::coro(local)]
    async fn body(workers: usize, way: Batch, taken: &'static Events) {
        let long = move || {
            if vgjs::current_thread_index() == Some(0) {
                taken.note();
            }
            sim::work(ms(10));
        };
        let len = 4 * workers;
        for frame in 0..24 {
            // Uneven items, so that worker 0 is often the first to run out of them.
            let item = move |index: usize| {
                sim::work(us(50 + 150 * ((index * 7 + frame * 3) % 5) as u64));
                if index == frame * 5 % len {
                    drop(spawn(long));
                }
            };
            batch(way, len, item).await;
            sim::sleep(ms(12));
        }
    }
    judge(SEVERAL, BATCHES, |workers, way| {
        let taken = shared::<Events>();
        with_caller(workers).block_on(body(workers, way, taken));
        [at_most("long jobs on worker 0, of 24", taken.count(), 0)]
    });
}

/// The body spawns a job that only worker 0 is free for, and awaits a child that takes 300 ms on worker 1.
/// Gives the time until the job starts, if it does meanwhile.
fn start_beside_a_waiting_body(workers: usize, priority: Priority, is_bound: bool) -> Option<Duration> {
    #[vgjs::coro(local)]
    async fn body(priority: Priority, is_bound: bool) -> Option<Duration> {
        let (started, start) = (shared::<Events>(), sim::now());
        let child = move || {
            let job = (|| started.note()).with_priority(priority);
            let _job = spawn(if is_bound { job.on_thread(0) } else { job });
            sim::work(ms(300));
            started.since(start, 1)
        };
        child.on_thread(1).await
    }
    let runtime = with_caller(workers);
    let release = hold(&runtime, 2..workers);
    let time = runtime.block_on(body(priority, is_bound));
    release.set();
    time
}

#[test]
fn worker_0_starts_other_work_once_its_body_has_waited_50_ms() {
    judge(SEVERAL, &[Normal, High], |workers, priority| {
        let time = start_beside_a_waiting_body(workers, priority, false);
        [at_least("its start", time, ms(50)), at_most("its start", time, ms(55))]
    });
}

#[test]
fn worker_0_starts_bound_work_at_once() {
    judge(SEVERAL, &[High, Normal, Background], |workers, priority| {
        [at_most("its start", start_beside_a_waiting_body(workers, priority, true), ms(1))]
    });
}

#[test]
fn worker_0_leaves_background_work_alone_however_long_its_body_waits() {
    judge(SEVERAL, &[Background], |workers, priority| {
        [at_least("its start", start_beside_a_waiting_body(workers, priority, false), ms(300))]
    });
}

#[test]
fn worker_0_starts_background_work_that_its_body_waits_for_directly() {
    #[vgjs::coro(local)]
    async fn body(way: Batch, blocks: bool) -> Duration {
        let (start, handle) = (sim::now(), spawn(batch(way, 10, |_| sim::work(us(100))).with_priority(Background)));
        if blocks {
            handle.wait().unwrap()
        } else {
            handle.await.unwrap()
        }
        sim::now() - start
    }
    judge(ONE_OR_MORE, &pairs(BATCHES, &["wait", "await"]), |workers, (way, call)| {
        let runtime = with_caller(workers);
        hold(&runtime, 1..workers).set_after(ms(500));
        [at_most("1 ms of work", runtime.block_on(body(way, call == "wait")), us(1100))]
    });
}

#[test]
fn a_sole_worker_is_not_kept_for_its_body() {
    #[vgjs::coro(local)]
    async fn body(priority: Priority) -> Option<Duration> {
        let (started, start) = (shared::<Events>(), sim::now());
        let _job = spawn((|| started.note()).with_priority(priority));
        (timer(ms(100)), || ()).await;
        started.since(start, 1)
    }
    judge(&[1], &[High, Normal, Background], |workers, priority| {
        [at_most("its start", with_caller(workers).block_on(body(priority)), ms(1))]
    });
}
