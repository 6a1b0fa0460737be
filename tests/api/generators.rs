//! Generators.

use futures::stream::FusedStream;
use futures::{FutureExt, StreamExt};

use crate::support::*;

/// What a body does between two yields.
#[derive(Clone, Copy, Debug)]
enum Between {
    Nothing,
    Children,
    BoundChild,
    Suspends,
    Moves,
    Schedules,
    Blocks,
}

const BETWEEN: [Between; 7] = {
    use Between::*;
    [Nothing, Children, BoundChild, Suspends, Moves, Schedules, Blocks]
};

/// Yields the running total of its inputs. It returns at 0, and panics at 13.
#[coro]
async fn total(mut co: Yielder<u32, u32>, mut input: u32, between: Between, _held: Token) {
    let mut sum = Box::new(0);
    while input != 0 {
        let mut add = || *sum += input;
        match between {
            Between::Nothing => add(),
            Between::Children => (add, yield_now()).await.0,
            Between::BoundChild => add.on_thread(vgjs::current_num_threads() - 1).await,
            Between::Suspends => (spawn(|| ()).await.unwrap(), add()).1,
            Between::Moves => (move_to(input as usize % vgjs::current_num_threads()).await, add()).1,
            Between::Schedules => (schedule(|| ()), add()).1,
            Between::Blocks => vgjs::blocking::join(add, yield_now()).0,
        }
        if input == 13 {
            fail("unlucky");
        }
        input = co.yield_(*sum).await;
    }
}

fn totals(between: Between, dropped: Counter) -> Generator<u32, u32> {
    let held = dropped.token();
    Generator::new(move |co, first| total(co, first, between, held))
}

fn count_to(end: u32, made: Counter) -> Generator<(), u32> {
    Generator::new(move |mut co: Yielder<(), u32>, ()| async move {
        for n in 0..end {
            if n == end / 2 {
                yield_now().await;
            }
            made.add();
            co.yield_(n).await;
        }
    })
}

#[test]
fn values_pass_both_ways_whatever_the_body_does_between_yields() {
    #[coro]
    async fn body(between: Between) {
        let [dropped] = counters();
        let mut generator = totals(between, dropped);
        for round in 1..=50 {
            assert_eq!(generator.resume(1).await, Some(3 * round - 2), "{between:?}");
            assert_eq!(generator.resume(2).await, Some(3 * round), "{between:?}");
        }
        assert!(!generator.is_finished());
        assert_eq!((generator.resume(0).await, dropped.get(), generator.is_finished()), (None, 1, true));
        assert_eq!(generator.resume(1).await, None);
    }
    ALL.run(|rt| BETWEEN.into_iter().for_each(|between| rt.block_on(body(between))));
}

#[test]
fn resumes_are_children_in_tuples_and_vectors() {
    #[coro]
    async fn body(dropped: Counter) {
        let (mut one, mut many) = (totals(Between::Nothing, dropped), BETWEEN.map(|between| totals(between, dropped)));
        for round in 1..=20 {
            let resumes: Vec<_> = many.iter_mut().map(|generator| generator.resume(2)).collect();
            assert_eq!((one.resume(1), resumes, || round).await, (Some(round), vec![Some(2 * round); 7], round));
        }
    }
    ALL.run(|rt| {
        let [dropped] = counters();
        rt.block_on(body(dropped));
        rt.block_on(dropped.reaches(8));
    });
}

#[test]
fn each_resume_may_come_from_another_job_and_a_blocked_one() {
    ALL.run(|rt| {
        for between in BETWEEN {
            let [dropped] = counters();
            let mut generator = totals(between, dropped);
            for round in 1..=8 {
                let worker = round as usize % rt.setup.threads;
                assert_eq!(rt.block_on(generator.resume(1).on_thread(worker)), Some(2 * round - 1));
                assert_eq!(rt.block_on(|| block_on(generator.resume(1))), Some(2 * round), "{between:?}");
            }
        }
    });
}

#[test]
fn it_never_runs_ahead() {
    ALL.run(|rt| {
        let [made] = counters();
        let mut generator = count_to(10, made);
        for n in 0..10 {
            rt.block_on([(); 8].map(|()| yield_now()));
            assert_eq!(made.get(), n as usize);
            assert_eq!(rt.block_on(generator.resume(())), Some(n));
        }
    });
}

#[test]
fn it_is_a_stream() {
    ALL.run(|rt| {
        let [made] = counters();
        let mut stream = count_to(100, made);
        assert!(rt.block_on(stream.by_ref().collect::<Vec<_>>()).into_iter().eq(0..100));
        assert!(stream.is_terminated());
        let mut merged = rt.block_on(futures::stream::select(count_to(3, made), count_to(4, made)).collect::<Vec<_>>());
        merged.sort_unstable();
        assert_eq!(merged, [0, 0, 1, 1, 2, 2, 3]);
    });
}

#[test]
fn a_stream_loses_no_item_when_its_next_is_dropped() {
    ALL.run(|rt| {
        let ([made], mut items) = (counters(), Vec::new());
        let mut stream = count_to(20, made);
        rt.block_on(async {
            while !stream.is_finished() {
                items.extend(stream.next().now_or_never().flatten());
                yield_now().await;
            }
        });
        assert!(items.into_iter().eq(0..20));
    });
}

#[test]
fn the_value_of_a_dropped_resume_is_dropped() {
    ALL.run(|rt| {
        let [go] = counters();
        let mut echo = Generator::new(move |mut co: Yielder<u32, u32>, mut input| async move {
            go.reaches(1).await;
            loop {
                input = co.yield_(input).await;
            }
        });
        rt.block_on(async {
            assert!(futures::poll!(echo.resume(1)).is_pending());
            drop(echo.resume(2));
            go.add();
            assert_eq!(echo.resume(3).await, Some(3));
        });
    });
}

#[test]
fn dropping_it_at_any_point_runs_its_destructors_once() {
    ALL.each(|setup| {
        let (rt, [dropped]) = (setup.build(), counters());
        drop(totals(Between::Nothing, dropped));
        for between in BETWEEN {
            let [mut at_a_yield, mut mid_resume] = [(); 2].map(|()| totals(between, dropped));
            assert_eq!(rt.block_on(at_a_yield.resume(1)), Some(1));
            drop(at_a_yield);
            rt.block_on(async move { _ = futures::poll!(mid_resume.resume(1)) });
        }
        rt.block_on(dropped.reaches(15));
        drop(rt);
        assert_eq!(dropped.get(), 15);
    });
}

#[test]
fn cancelling_its_owner_drops_a_body_that_waits_for_children() {
    ALL.run(|rt| {
        let [started, dropped] = counters();
        let held = dropped.token();
        let mut generator = Generator::<(), ()>::new(move |_, ()| parallel(Coro::new(hang(started, held))));
        let owner = rt.spawn(async move { generator.resume(()).await });
        rt.block_on(started.reaches(1));
        owner.cancel();
        assert_cancelled(owner);
        rt.block_on(dropped.reaches(1));
    });
}

#[test]
fn it_survives_the_cancelling_of_a_job_that_resumed_it() {
    ALL.run(|rt| {
        for between in BETWEEN {
            let ([started, dropped], parked) = (counters(), log());
            let first = rt.spawn(async move {
                let mut generator = totals(between, dropped);
                generator.resume(1).await;
                parked.push(generator);
                hang(started, ()).await;
            });
            rt.block_on(started.reaches(1));
            first.cancel();
            assert_cancelled(first);
            assert_eq!(rt.block_on(parked.take()[0].resume(2)), Some(3), "{between:?}");
        }
    });
}

#[test]
fn a_panic_reaches_whoever_resumed_it_and_finishes_it() {
    ALL.run(|rt| {
        for between in BETWEEN {
            for earlier in 0..2 {
                let [dropped] = counters();
                let mut generator = totals(between, dropped);
                (0..earlier).for_each(|_| _ = rt.block_on(generator.resume(1)));
                assert_eq!(panic_of(|| rt.block_on(generator.resume(13))), "unlucky");
                assert_eq!((dropped.get(), generator.is_finished()), (1, true));
                assert_eq!(rt.block_on(generator.resume(1)), None);
            }
        }
    });
}

#[test]
fn helper_coroutines_can_yield_for_it() {
    #[coro]
    async fn walk(co: &mut Yielder<(), u32>, node: u32) {
        if node < 8 {
            walk(co, 2 * node).await;
            co.yield_(node).await;
            (walk(co, 2 * node + 1), || ()).await;
        }
    }
    #[coro]
    async fn in_order(mut co: Yielder<(), u32>, (): ()) {
        walk(&mut co, 1).await;
    }
    ALL.run(|rt| {
        assert_eq!(rt.block_on(Generator::new(in_order).collect::<Vec<_>>()), [4, 2, 5, 1, 6, 3, 7]);
        assert_eq!(rt.block_on(Generator::new(in_order).take(3).collect::<Vec<_>>()), [4, 2, 5]);
    });
}

#[test]
fn an_escaped_yielder_outlives_its_generator_harmlessly() {
    ALL.run(|rt| {
        let ([dropped], escaped) = (counters(), log());
        let mut generator = Generator::new(move |co: Yielder<(), Token>, ()| async move { escaped.push(co) });
        assert!(rt.block_on(generator.resume(())).is_none());
        drop(generator);
        let mut co = escaped.take().remove(0);
        assert!(rt.block_on(|| co.yield_(dropped.token()).now_or_never()).is_none());
        drop(co);
        assert_eq!(dropped.get(), 1);
    });
}

#[test]
fn a_yielder_works_from_a_job_that_the_body_spawned() {
    ALL.run(|rt| {
        let mut generator = Generator::new(|mut co: Yielder<u32, u32>, first| async move {
            let second = co.yield_(first).await;
            let elsewhere = spawn(async move { (co.yield_(second).await, co) });
            let (third, mut co) = elsewhere.await.unwrap();
            co.yield_(third).await;
        });
        assert_eq!([1, 2, 3, 4].map(|n| rt.block_on(generator.resume(n))), [Some(1), Some(2), Some(3), None]);
    });
}

#[test]
fn one_that_never_waited_moves_to_another_runtime() {
    ALL.each(|setup| {
        let [dropped] = counters();
        let mut generator = totals(Between::Nothing, dropped);
        assert_eq!(setup.build().block_on(generator.resume(1)), Some(1));
        assert_eq!(setup.build().block_on(generator.resume(2)), Some(3));
        drop(generator);
        assert_eq!(dropped.get(), 1);
    });
}

#[test]
fn a_block_on_can_still_resume_it_after_terminate() {
    ALL.run(|rt| {
        let [dropped] = counters();
        rt.block_on(async move {
            let mut generators = [Between::Nothing, Between::Children, Between::Moves].map(|it| totals(it, dropped));
            for round in 1..=3 {
                for generator in &mut generators {
                    assert_eq!(generator.resume(1).await, Some(round));
                }
                vgjs::terminate();
            }
        });
    });
}

#[test]
fn a_resume_gets_on_while_urgent_work_waits_that_its_worker_may_not_run() {
    SOLE.run(|rt| {
        let background = || {
            spawn((|| ()).with_priority(Priority::High));
            let mut echo = Generator::new(|mut co, first: u8| async move { _ = co.yield_(first).await });
            block_on(echo.resume(7))
        };
        assert_eq!(rt.block_on(background.with_priority(Priority::Background)), Some(7));
    });
}

#[test]
fn an_endless_stream_under_a_combinator_lets_other_jobs_run_and_can_be_cancelled() {
    use futures::stream::{FuturesUnordered, StreamExt};
    SOLE.drive(|rt| {
        let [started] = counters();
        let endless = Generator::new(move |mut co: Yielder<(), ()>, ()| async move {
            started.add();
            loop {
                co.yield_(()).await;
            }
        });
        let handle = rt.spawn(FuturesUnordered::from_iter([endless.count()]).count());
        started.wait_for(1);
        rt.spawn(|| ()).wait().unwrap();
        handle.cancel();
        assert_cancelled(handle);
    });
}

/// For ThreadSanitizer: the resumer must leave a body alone once that runs elsewhere.
#[test]
fn a_resume_can_be_polled_while_the_body_changes_its_options_on_another_worker() {
    #[vgjs::coro]
    async fn restless(mut co: Yielder<(), usize>, (): ()) {
        for _ in 0..200 {
            move_to(1).await;
            schedule(|| ());
        }
        co.yield_(here()).await;
    }
    PARALLEL.run(|rt| {
        let mut generator = Generator::new(restless);
        let mut resume = generator.resume(());
        let eager = std::future::poll_fn(|context| {
            context.waker().wake_by_ref();
            futures::FutureExt::poll_unpin(&mut resume, context)
        });
        assert_eq!(rt.block_on(eager.on_thread(0)), Some(1));
    });
}

#[test]
fn a_body_that_wakes_itself_as_it_yields_goes_on_without_a_resume() {
    ALL.run(|rt| {
        let [went_on] = counters();
        let mut generator = Generator::new(move |mut co: Yielder<(), u32>, ()| async move {
            futures::future::join(co.yield_(1), yield_now().map(|()| went_on.add())).await;
        });
        assert_eq!(rt.block_on(generator.resume(())), Some(1));
        rt.block_on(went_on.reaches(1));
    });
}
