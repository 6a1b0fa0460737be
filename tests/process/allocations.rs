//! In steady state the allocator is not called, and nothing leaks.

use crate::heap;
use crate::isolate::isolated;
use crate::support::*;

#[coro]
async fn fib(n: u32) -> u32 {
    if n < 2 {
        return n;
    }
    let (a, b) = (fib(n - 1), fib(n - 2)).await;
    a + b
}

/// Queues and caches grow now and then until they fit, so one of the first few windows must be quiet.
#[track_caller]
fn assert_settles(allowed: usize, mut window: impl FnMut()) {
    let mut counts = Vec::with_capacity(20);
    while counts.last().is_none_or(|&calls| calls > allowed) {
        assert!(counts.len() < 20, "allocator calls per window: {counts:?}");
        let before = heap::calls();
        window();
        counts.push(heap::calls() - before);
    }
}

#[test]
#[cfg_attr(not(pooled), ignore = "jobs come from the global allocator")]
#[cfg_attr(emulated, ignore = "the count grows with the time slices that a run takes")]
fn recursive_coroutines_allocate_at_most_once_per_100_000_jobs() {
    isolated(|| ON_CALLER.run(|rt| assert_settles(1, || assert_eq!(rt.block_on(fib(24)), 46_368))));
}

#[test]
#[cfg_attr(not(pooled), ignore = "jobs come from the global allocator")]
#[cfg_attr(emulated, ignore = "the count grows with the time slices that a run takes")]
fn frames_of_scheduled_jobs_allocate_at_most_once_per_100_000_jobs() {
    #[coro]
    async fn frames() {
        for _ in 0..100 {
            (|| (0..1000).for_each(|_| schedule(|| ()))).await;
        }
    }
    isolated(|| ON_CALLER.run(|rt| assert_settles(1, || rt.block_on(frames()))));
}

#[test]
#[cfg_attr(not(pooled), ignore = "jobs come from the global allocator")]
#[cfg_attr(emulated, ignore = "the count grows with the time slices that a run takes")]
fn resuming_a_generator_allocates_nothing() {
    #[coro]
    async fn echo(mut co: Yielder<u32, u32>, mut input: u32) {
        loop {
            if input % 2 == 1 {
                (|| (), yield_now()).await;
            }
            input = co.yield_(input).await;
        }
    }
    #[coro]
    async fn resume(generator: &mut Generator<u32, u32>, input: u32) {
        for _ in 0..2000 {
            assert_eq!(generator.resume(input).await, Some(input));
        }
    }
    isolated(|| {
        ON_CALLER.run(|rt| {
            let mut generator = Generator::new(echo);
            (0..2).for_each(|input| assert_settles(0, || rt.block_on(resume(&mut generator, input))));
        });
    });
}

#[test]
#[cfg_attr(not(pooled), ignore = "jobs come from the global allocator")]
#[cfg_attr(emulated, ignore = "the count grows with the time slices that a run takes")]
fn running_a_graph_allocates_nothing() {
    #[coro]
    async fn node(_: &()) {
        fib(2).await;
    }
    isolated(|| {
        ON_CALLER.run(|rt| {
            let mut graph = vgjs::Graph::new();
            let root = graph.add("root", &[], |()| ());
            let fan: Vec<_> = (0..50).map(|_| graph.add_coro("fan", &[root], node)).collect();
            let present = graph.add("present", &fan, |()| ());
            graph.set_thread(present, 0);
            graph.set_priority(fan[7], Priority::High);
            assert_settles(0, || (0..30).for_each(|_| rt.block_on(graph.run(&()))));
        });
    });
}

#[test]
#[cfg_attr(not(pooled), ignore = "jobs come from the global allocator")]
#[cfg_attr(emulated, ignore = "the count grows with the time slices that a run takes")]
fn a_run_of_systems_allocates_nothing() {
    #[coro]
    async fn reader(_: &u64) {
        fib(2).await;
    }
    isolated(|| {
        ON_CALLER.run(|rt| {
            let (mut frame, mut count) = (Systems::new(), 0_u64);
            frame.add(|count: &mut u64, step: &u8| *count += u64::from(*step));
            (0..50).for_each(|number| _ = frame.add(reader).with_name(format!("reader {number}")));
            frame.add(|_: &mut u64| ()).on_thread(0).with_name(String::from("present"));
            // Enough runs that some are timed, and rank the systems again.
            assert_settles(0, || (0..70).for_each(|_| rt.block_on(frame.run((&1_u8, &mut count)))));
        });
    });
}

#[test]
#[cfg_attr(not(pooled), ignore = "jobs come from the global allocator")]
#[cfg_attr(emulated, ignore = "the count grows with the time slices that a run takes")]
fn loops_and_joins_allocate_nothing_but_a_reductions_vector_of_groups() {
    isolated(|| {
        ON_CALLER.run(|rt| {
            let mut values = vec![0; 5000];
            assert_settles(0, || {
                for _ in 0..10 {
                    rt.block_on(par_for_each(&mut values, |value| *value = 1));
                    vgjs::blocking::join(|| (), fib(5));
                }
            });
            assert_settles(1, || assert_eq!(rt.block_on(par_reduce(&values, || 0, |&it| it, |a, b| a + b)), 5000));
        });
    });
}

#[test]
fn runtimes_that_end_with_panics_and_cancels_leave_no_memory_behind() {
    fn round(setup: Setup) {
        let rt = setup.builder().allocator(&heap::Counting).on_panic(drop).build().unwrap();
        let mut generator = Generator::new(|mut co: Yielder<(), ()>, ()| async move {
            yield_now().await;
            co.yield_(()).await;
        });
        rt.spawn((std::future::pending::<()>(), vec![fib(5), fib(6)], || fail("spawned")));
        rt.spawn(|| (schedule(std::future::pending::<()>()), continuation(|| ())));
        rt.spawn(futures::future::join_all([Coro::new(std::future::pending::<()>())]));
        rt.block_on((generator.resume(()), fib(8)));
        panic_of(|| rt.block_on((|| fail("first"), || vec![1], || fail("second"))));
    }
    isolated(|| {
        ALL.each(|setup| {
            (0..5).for_each(|_| round(setup));
            let before = heap::bytes();
            (0..40).for_each(|_| round(setup));
            let grown = heap::bytes().saturating_sub(before);
            assert!(grown < 40 * 32, "40 runtimes left {grown} bytes");
        });
    });
}
