//! Waiting work gets its turn beside blocking calls, changes of pace and short visits of the main thread.

use std::future::ready;

use vgjs::Priority::{Background, High, Normal};
use vgjs::prelude::*;
use vgjs::{blocking, sim};

use crate::support::*;

#[derive(Clone, Copy, Debug)]
enum Call {
    Scope(usize),
    BlockOn(usize),
}

#[test]
fn blocking_calls_do_not_use_up_the_turns_of_other_work() {
    #[vgjs::coro]
    async fn frames(call: Call, stop: &Flag) {
        let item = || stop.work(ms(1));
        while !stop.is_set() {
            match call {
                Call::Scope(width) => blocking::scope(|scope| (0..width).for_each(|_| scope.spawn(item))),
                Call::BlockOn(width) => drop(block_on(vec![item; width])),
            }
            ready(()).await;
        }
    }
    let calls = [Call::Scope(1), Call::Scope(4), Call::Scope(12), Call::BlockOn(2), Call::BlockOn(12)];
    judge(&[1], &pairs(&calls, &[Normal, Background]), |workers, (call, priority)| {
        let (runtime, stop, ran) = (pool(workers), shared::<Flag>(), shared::<Events>());
        drop(runtime.spawn(frames(call, stop)));
        sim::sleep(ms(150));
        let start = sim::now();
        drop(runtime.spawn((|| ran.note()).with_priority(priority)));
        let waited = ran.wait(start, 1, ms(2000));
        stop.set();
        // A blocking call is not interrupted, so the wait is rounded up to whole frames.
        let (Call::Scope(width) | Call::BlockOn(width)) = call;
        let turn = if priority == Background { ms(125) } else { ms(1) };
        [at_most("the wait", waited, turn + 3 * ms(width as u64))]
    });
}

#[test]
fn the_wait_behind_long_jobs_does_not_depend_on_the_quick_ones_before_them() {
    fn chain(links: &'static Events, stop: &'static Flag) {
        links.note();
        stop.work(ms(5));
        if !stop.is_set() {
            drop(spawn(move || chain(links, stop)));
        }
    }
    #[vgjs::coro]
    async fn quick_then_long(awaits: usize, links: &'static Events, stop: &'static Flag) {
        for _ in 0..awaits {
            ready(()).await;
        }
        drop(spawn(move || chain(links, stop)));
    }
    judge(&[1], &[20_000, 20_050, 20_100, 20_150, 20_200], |workers, awaits| {
        let (runtime, links, stop) = (pool(workers), shared::<Events>(), shared::<Flag>());
        drop(runtime.spawn(quick_then_long(awaits, links, stop)));
        links.wait(sim::now(), 1, ms(1000)).expect("the chain begins");
        let (before, ran) = (links.count(), shared::<Events>());
        let probe = runtime.spawn(move || (ran.note(), links.count() - before).1);
        ran.wait(sim::now(), 1, ms(2000));
        stop.set();
        [at_most("jobs of 5 ms that went first", probe.wait().unwrap(), 11)]
    });
}

#[test]
fn background_work_gets_a_turn_between_block_on_frames_of_a_sole_worker() {
    #[vgjs::coro]
    async fn frame() {
        for _ in 0..100 {
            (|| sim::work(us(10)), || sim::work(us(10))).await;
        }
    }
    judge(&[1], &[()], |workers, ()| {
        let (runtime, ran) = (with_caller(workers), shared::<Events>());
        let start = sim::now();
        drop(runtime.spawn((|| ran.note()).with_priority(Background)));
        while ran.count() == 0 && sim::now() - start < ms(1000) {
            runtime.block_on(frame());
        }
        [at_most("the wait", ran.since(start, 1), ms(125))]
    });
}

#[test]
fn a_worker_that_may_not_start_background_work_sleeps_beside_it() {
    judge(&[2, 3], &[()], |workers, ()| {
        let (runtime, load) = (pool(workers), Load::new(Endless::Yields, us(1)));
        load.spawn(&runtime, 1, Background);
        let asleep = || runtime.stats().workers[0].time_asleep;
        let (before, start) = (asleep(), sim::now());
        for _ in 0..5 {
            drop(runtime.spawn((|| ()).on_thread(0)));
            sim::sleep(ms(10));
        }
        let share = (asleep() - before).div_duration_f64(sim::now() - start);
        load.stop.set();
        [at_least("the share of the time that worker 0 sleeps", share, 0.9)]
    });
}

#[test]
fn a_blocked_background_job_does_not_keep_the_only_permit() {
    judge(&[3, 4], &[()], |workers, ()| {
        let (runtime, blocked, ended) = (pool(workers), shared::<Events>(), shared::<Events>());
        let (sender, receiver) = futures::channel::oneshot::channel();
        let receive = move || (blocked.note(), block_on(receiver).unwrap(), ended.note());
        drop(runtime.spawn(receive.with_priority(Background)));
        blocked.wait(sim::now(), 1, ms(100)).expect("an idle pool starts Background work");
        runtime.block_on(|| ());
        let start = sim::now();
        drop(runtime.spawn((move || sender.send(()).unwrap()).with_priority(Background)));
        // These frames keep the quota in force.
        while ended.count() == 0 && sim::now() - start < ms(1000) {
            runtime.block_on(|| ());
            sim::sleep(ms(1));
        }
        [at_most("the wait", ended.since(start, 1), ms(125))]
    });
}

#[test]
fn a_stream_of_short_urgent_jobs_does_not_use_up_the_turns_of_other_work() {
    #[vgjs::coro]
    async fn repeat(step: impl Fn() + Copy + Send + 'static, stop: &Flag) {
        while !stop.is_set() {
            step.await;
        }
    }
    judge(ONE_OR_MORE, &[Normal, Background], |workers, priority| {
        let (runtime, load, ran) = (pool(workers), Load::new(Endless::Forks, us(5)), shared::<Events>());
        let _load = load.spawn(&runtime, workers, Normal);
        let stream = move || {
            vgjs::spawn((|| sim::work(us(1))).with_priority(High));
            load.stop.work(us(50));
        };
        drop(runtime.spawn(repeat(stream, load.stop)));
        sim::sleep(ms(30));
        let start = sim::now();
        drop(runtime.spawn((|| ran.note()).with_priority(priority)));
        let waited = ran.wait(start, 1, ms(300));
        load.stop.set();
        [at_most("the wait", waited, ms(125))]
    });
}
