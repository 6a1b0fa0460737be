//! Idle is free: idle workers sleep, with no timer ticking.

use std::time::Duration;

use vgjs::Priority::{Background, High, Normal};
use vgjs::prelude::*;
use vgjs::sim;

use crate::support::*;

#[derive(Clone, Copy, Debug)]
enum Idle {
    NothingIsLeft,
    AJobIsSuspended,
    AJobIsBlocked,
    TheCallersBodyIsSuspended,
}

#[test]
fn idle_workers_use_no_time_at_all() {
    #[vgjs::coro]
    async fn suspend() {
        (timer(ms(2000)), || ()).await;
    }
    let cases = [Idle::NothingIsLeft, Idle::AJobIsSuspended, Idle::AJobIsBlocked, Idle::TheCallersBodyIsSuspended];
    judge(ONE_OR_MORE, &cases, |workers, idle| {
        let runtime =
            if matches!(idle, Idle::TheCallersBodyIsSuspended) { with_caller(workers) } else { pool(workers) };
        let start =
            |priority| runtime.spawn(batch(Batch::Loop, 8 * workers, |_| sim::work(us(100))).with_priority(priority));
        [Background, Normal, High].map(start).into_iter().for_each(|handle| handle.wait().unwrap());
        let watcher = sim::spawn(|| {
            // By then every span of time that the policy measures has passed.
            sim::sleep(ms(300));
            sim::take_profile();
            sim::sleep(ms(1500));
            sim::take_profile().cpu()
        });
        match idle {
            Idle::NothingIsLeft => sim::sleep(ms(2000)),
            Idle::AJobIsSuspended | Idle::TheCallersBodyIsSuspended => runtime.block_on(suspend()),
            Idle::AJobIsBlocked => runtime.block_on(|| block_on(suspend())),
        }
        [at_most("CPU time in 1.5 s", watcher.join().unwrap(), Duration::ZERO)]
    });
}

#[test]
fn workers_fall_asleep_soon_after_the_last_job() {
    judge(ONE_OR_MORE, BATCHES, |workers, way| {
        let runtime = pool(workers);
        runtime.block_on(batch(way, 32 * workers, |_| sim::work(us(20))));
        sim::take_profile();
        sim::sleep(ms(300));
        [at_most("CPU time a worker afterwards", sim::take_profile().cpu() / workers as u32, ms(1))]
    });
}
