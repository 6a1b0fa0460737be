//! A blocked job runs what it waits for, on whichever runtime, at a cost that other work does not change.

use std::time::Duration;

use vgjs::prelude::*;
use vgjs::{Handle, sim};

use crate::support::*;

/// As in the real benchmark, growth is linear if many cost at most this many times as much each as few.
const LINEAR: f64 = 1.5;

#[test]
fn runtimes_that_block_on_each_other_end() {
    fn call(runtime: &Handle, waits: bool, job: impl FnOnce() + Send + 'static) {
        if waits { runtime.spawn(job).wait().unwrap() } else { runtime.block_on(job) }
    }
    judge(ONE_OR_MORE, &["block_on", "wait"], |workers, how| {
        let (a, b, waits) = (pool(workers), pool(workers), how == "wait");
        let (arrived, ended) = (shared::<Events>(), shared::<Events>());
        let start = |index| {
            let (on_a, on_b) = (a.handle(), b.handle());
            let job = move || {
                // Every worker of A is in such a job before any blocks.
                arrived.note();
                arrived.wait(Duration::ZERO, workers, ms(100));
                call(&on_b, waits, move || call(&on_a, waits, || ended.note()));
            };
            a.spawn(job.on_thread(index))
        };
        (0..workers).map(start).collect::<Vec<_>>().into_iter().for_each(|handle| handle.wait().unwrap());
        [at_least("innermost jobs run", ended.count(), workers)]
    });
}

#[test]
fn waiting_on_handles_in_random_order_takes_linear_time() {
    fn each(count: usize) -> Duration {
        let mut handles: Vec<_> = (0..count).map(|index| (index, spawn(move || index))).collect();
        handles.sort_by_key(|&(index, _)| (index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(17));
        let start = sim::now();
        handles.into_iter().for_each(|(index, handle)| assert_eq!(handle.wait().unwrap(), index));
        (sim::now() - start) * 1000 / count as u32
    }
    judge_with_seeds(1, ONE_OR_MORE, &[()], |workers, ()| {
        // The other workers would run the jobs before they are waited for.
        let runtime = with_caller(workers);
        let release = hold(&runtime, 1..workers);
        let [few, many] = [4_000, 40_000].map(|count| runtime.block_on(move || each(count)));
        release.set();
        [at_most("the time a handle of 40,000 over that of 4,000", many.div_duration_f64(few), LINEAR)]
    });
}

#[test]
fn blocking_takes_no_longer_beside_a_million_unrelated_jobs() {
    /// Each call finds no work of its own, or must find its own among the rest.
    fn frames() -> Duration {
        let start = sim::now();
        for _ in 0..5 {
            block_on((timer(us(20)), || sim::work(us(5))));
            spawn(|| sim::work(us(5))).wait().unwrap();
        }
        (sim::now() - start) / 5
    }
    #[vgjs::coro(local)]
    async fn body() -> [Duration; 2] {
        let ran = shared::<Events>();
        let times = [1_000, 999_000].map(|more| {
            (0..more).for_each(|_| drop(spawn(|| ran.note())));
            frames()
        });
        assert_eq!(ran.count(), 0, "a blocked job ran a stranger");
        // One worker drains them in the least real time.
        while ran.count() < 1_000_000 {
            timer(ms(100)).await;
        }
        times
    }
    judge_with_seeds(1, ONE_OR_MORE, &[()], |workers, ()| {
        let runtime = with_caller(workers);
        let release = hold(&runtime, 1..workers);
        let [few, many] = runtime.block_on(body());
        release.set();
        [at_most("a frame beside a million over one beside a thousand", many.div_duration_f64(few), LINEAR)]
    });
}
