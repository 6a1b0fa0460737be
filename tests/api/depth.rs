//! Depth overflows no stack.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::support::*;

/// Runs `test` a million deep once, and in every setup deep enough to overflow its small stacks.
fn at_depth(million: bool, test: fn(&Runtime, usize)) {
    let run = move |setup: Setup, depth| test(&setup.builder().stack_size(256 << 10).build().unwrap(), depth);
    ALL.each(move |setup| run(setup, if cfg!(emulated) { 1000 } else { 10_000 }));
    if million {
        ONCE.each(move |setup| run(setup, scaled(1_000_000)));
    }
}

#[coro]
async fn nest(depth: usize, bottom: Coro<()>) -> usize {
    if depth == 0 {
        bottom.await;
        return 0;
    }
    1 + if depth.is_multiple_of(64) { (nest(depth - 1, bottom), || ()).await.0 } else { nest(depth - 1, bottom).await }
}

/// Each job schedules the next, and so is its parent.
fn descend(depth: usize, bottom: Coro<()>) {
    if depth == 0 { schedule(bottom) } else { schedule(move || descend(depth - 1, bottom)) }
}

fn assert_cancels<T>(rt: &Runtime, start: impl FnOnce(Coro<()>) -> JoinHandle<T>) {
    let [started, dropped] = counters();
    let top = start(Coro::new(hang(started, dropped.token())));
    rt.block_on(started.reaches(1));
    top.cancel();
    assert_cancelled(top);
    assert_eq!(dropped.get(), 1);
}

#[test]
fn nested_coroutines_finish() {
    at_depth(true, |rt, depth| assert_eq!(rt.block_on(nest(depth, Coro::new(yield_now()))), depth));
}

#[test]
fn nested_coroutines_fail() {
    // Each level unwinds, which costs microseconds.
    at_depth(false, |rt, depth| {
        assert_eq!(panic_of(|| rt.block_on(nest(depth, Coro::new(async { fail("bottom") })))), "bottom");
    });
}

#[test]
fn nested_coroutines_are_cancelled() {
    at_depth(true, |rt, depth| assert_cancels(rt, |bottom| rt.spawn(nest(depth, bottom))));
}

#[test]
fn a_chain_of_scheduled_jobs_finishes() {
    at_depth(true, |rt, depth| {
        let [ran] = counters();
        rt.block_on(|| descend(depth, Coro::new(async move { ran.add() })));
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn a_chain_of_scheduled_jobs_fails() {
    at_depth(true, |rt, depth| {
        assert_eq!(panic_of(|| rt.block_on(|| descend(depth, Coro::new(async { fail("bottom") })))), "bottom");
    });
}

#[test]
fn a_chain_of_scheduled_jobs_is_cancelled() {
    at_depth(true, |rt, depth| assert_cancels(rt, |bottom| rt.spawn(move || descend(depth, bottom))));
}

#[test]
fn a_chain_of_jobs_with_handles_is_cancelled() {
    fn link(depth: usize, bottom: Coro<()>) {
        if depth == 0 { schedule(bottom) } else { drop(schedule_with_handle(move || link(depth - 1, bottom))) }
    }
    at_depth(false, |rt, depth| {
        let [started, dropped] = counters();
        let top = rt.spawn(move || link(depth, Coro::new(hang(started, dropped.token()))));
        rt.block_on(started.reaches(1));
        top.cancel();
        assert!(!top.wait().is_err_and(|error| error.is_panic()));
        assert_eq!(dropped.get(), 1);
    });
}

#[test]
fn a_chain_of_coroutines_that_foreign_code_polls_finishes_or_is_cancelled() {
    fn link(depth: usize, bottom: Coro<()>) -> Coro<()> {
        Coro::new(async move { if depth == 0 { bottom.await } else { link(depth - 1, bottom).await } })
    }
    at_depth(false, |rt, depth| {
        let [started, dropped] = counters();
        rt.block_on(link(depth, Coro::new(async move { started.add() })));
        let top = rt.spawn(link(depth, Coro::new(hang(started, dropped.token()))));
        rt.block_on(started.reaches(2));
        top.cancel();
        assert_cancelled(top);
        rt.block_on(dropped.reaches(1));
    });
}

#[test]
fn a_chain_of_jobs_that_await_each_others_handles_finishes_under_a_blocked_job() {
    at_depth(false, |rt, depth| {
        let chain = || (0..depth).fold(spawn(|| 0), |last, _| spawn(async { last.await.unwrap() + 1 }));
        assert_eq!(rt.block_on(|| chain().wait().unwrap()), depth);
    });
}

#[test]
fn a_blocked_job_works_through_a_suspended_chain_of_handles_in_linear_time() {
    const DEPTH: usize = scaled(200_000);
    SOLE.run(|rt| {
        let [started, gate] = counters();
        let link = |last: JoinHandle<usize>, _| rt.spawn(async move { (started.add(), last.await.unwrap() + 1).1 });
        let last = (0..DEPTH).fold(rt.spawn(async move { (gate.reaches(1).await, 0).1 }), link);
        rt.block_on(started.reaches(DEPTH));
        assert_eq!(rt.block_on(|| (gate.add(), last.wait().unwrap()).1), DEPTH);
    });
}

#[test]
fn a_blocked_job_works_through_suspended_nested_handles_in_linear_time() {
    const DEPTH: usize = scaled(400_000);
    #[coro]
    async fn nested(depth: usize, started: Counter, gate: Counter) -> usize {
        if depth == 0 {
            started.add();
            gate.reaches(1).await;
            return 0;
        }
        schedule_with_handle(nested(depth - 1, started, gate)).await.unwrap() + 1
    }
    SOLE.run(|rt| {
        let [started, gate] = counters();
        let top = rt.spawn(nested(DEPTH, started, gate));
        rt.block_on(started.reaches(1));
        assert_eq!(rt.block_on(|| (gate.add(), top.wait().unwrap()).1), DEPTH);
    });
}

#[test]
fn nested_generators_are_resumed_and_dropped() {
    fn relay(depth: usize, held: Token) -> Generator<(), usize> {
        Generator::new(move |mut co: Yielder<(), usize>, ()| async move {
            if depth == 0 {
                co.yield_(0).await;
                return drop(held);
            }
            let mut inner = relay(depth - 1, held);
            let below = inner.resume(()).await.unwrap();
            co.yield_(below + 1).await;
        })
    }
    at_depth(false, |rt, depth| {
        let [dropped] = counters();
        assert_eq!(rt.block_on(relay(depth, dropped.token()).resume(())), Some(depth));
        rt.block_on(dropped.reaches(1));
    });
}

#[test]
fn many_continuations_of_one_job_run_or_are_skipped() {
    at_depth(false, |rt, count| {
        let [ran, dropped] = counters();
        rt.block_on(|| (0..count).for_each(|_| continuation(move || ran.add())));
        let failing = || ((0..count).for_each(|_| continuation(dropped.unrun())), fail("first"));
        assert_eq!(panic_of(|| rt.block_on(failing)), "first");
        assert_eq!((ran.get(), dropped.get()), (count, count));
    });
}

#[test]
fn many_jobs_that_each_block_do_not_pile_up_on_one_stack() {
    at_depth(false, |rt, count| {
        let sums = rt.block_on(join_all((0..count).map(|n| move || vgjs::blocking::join(|| n, || 1))));
        assert!(sums.into_iter().eq((0..count).map(|n| (n, 1))));
    });
}

#[test]
#[cfg_attr(all(emulated, unix), ignore = "under qemu it outlasts a time slice, after which other jobs get a turn")]
fn recursive_fan_out_keeps_few_coroutines_alive() {
    #[coro]
    async fn fan(depth: u32, alive: &AtomicUsize) -> usize {
        let mut most = alive.fetch_add(1, Relaxed) + 1;
        if depth > 0 {
            most = [(); 4].map(|()| fan(depth - 1, alive)).await.into_iter().fold(most, usize::max);
        }
        alive.fetch_sub(1, Relaxed);
        most
    }
    ALL.run(|rt| {
        // A tree that takes long rightly gives siblings a turn, so it is smaller under a sanitizer.
        let most = rt.block_on(fan(if cfg!(pooled) { 7 } else { 5 }, &AtomicUsize::new(0)));
        assert!(most <= 4 * 8 * rt.setup.threads, "{most} coroutines were alive at once");
    });
}

#[test]
#[cfg_attr(not(pooled), ignore = "a sanitizer makes frames larger")]
fn two_thousand_joins_nest_on_a_default_stack() {
    fn left(depth: usize) -> usize {
        if depth == 0 { 0 } else { 1 + vgjs::blocking::join(|| left(depth - 1), || ()).0 }
    }
    fn right(depth: usize) -> usize {
        if depth == 0 { 0 } else { 1 + vgjs::blocking::join(|| (), || right(depth - 1)).1 }
    }
    ALL.run(|rt| assert_eq!((rt.block_on(|| left(2000)), rt.block_on(|| right(2000))), (2000, 2000)));
}

#[test]
#[cfg_attr(not(pooled), ignore = "a sanitizer makes frames larger")]
fn starting_a_large_future_takes_the_stack_of_three_copies() {
    const SIZE: usize = 256 << 10;
    async fn large(ran: Counter) {
        let buffer = [1_u8; SIZE];
        yield_now().await;
        std::hint::black_box(&buffer);
        ran.add();
    }
    let starts: [fn(Counter); 4] = [
        |ran| _ = spawn(large(ran)),
        |ran| schedule(large(ran)),
        |ran| _ = schedule_with_handle(large(ran)),
        |ran| continuation(large(ran)),
    ];
    ONCE.each(move |setup| {
        let (rt, [ran]) = (setup.builder().stack_size(SIZE * 7 / 2).build().unwrap(), counters());
        starts.into_iter().for_each(|start| rt.spawn((move || start(ran)).on_thread(setup.last())).wait().unwrap());
        rt.block_on(ran.reaches(4));
    });
}
