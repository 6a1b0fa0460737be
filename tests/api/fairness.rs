//! Work is never hidden or starved, and no wake-up is lost.

use std::future::poll_fn;
use std::task::Poll;

use vgjs::blocking::{join, scope};

use crate::support::*;

#[test]
fn children_that_wait_for_each_other_all_start() {
    #[coro]
    async fn awaiting(kind: Kind, parties: usize) -> usize {
        let [pair, all] = counters();
        (kind.job(|| pair.meet(2)), kind.job(|| pair.meet(2))).await;
        join_all((0..parties).map(|_| kind.job(|| all.meet(parties)))).await.len()
    }
    PARALLEL.run(|rt| {
        for kind in KINDS.repeat(5) {
            assert_eq!(rt.block_on(awaiting(kind, rt.setup.threads)), rt.setup.threads);
        }
    });
}

#[test]
fn a_child_starts_while_the_job_that_queued_it_is_stuck() {
    let starts: [fn(ScopedCoro<'static, ()>, Counter); 5] = [
        |child, ran| (schedule(child), ran.wait_for(1)).1,
        |child, ran| (schedule(vec![child]), ran.wait_for(1)).1,
        |child, ran| (spawn(child), ran.wait_for(1)).1,
        |child, ran| join(|| ran.wait_for(1), child).0,
        |child, ran| scope(|scope| (scope.spawn(child), ran.wait_for(1)).1),
    ];
    PARALLEL.run(move |rt| {
        for kind in KINDS.repeat(5) {
            for start in starts {
                let [ran] = counters();
                rt.block_on(move || start(kind.job(move || ran.add()), ran));
                assert_eq!(ran.get(), 1);
            }
        }
    });
}

#[test]
fn a_woken_job_starts_while_its_waker_is_stuck() {
    PARALLEL.run(|rt| {
        for _ in 0..20 {
            let [waiting, go, ran] = counters();
            let woken = async move { (waiting.add(), go.reaches(1).await, ran.add()) };
            let waker = async move { (waiting.reaches(1).await, go.add(), ran.wait_for(1)) };
            rt.block_on((woken, waker));
            assert_eq!(ran.get(), 1);
        }
    });
}

#[test]
fn jobs_that_worker_0_leaves_behind_are_run_by_the_others() {
    Setups(&[2, 8], &[true]).run(|rt| {
        let [ran] = counters();
        for (round, kind) in KINDS.repeat(10).into_iter().enumerate() {
            rt.block_on(local(|| (0..50).for_each(|_| drop(spawn(kind.job(move || ran.add()))))));
            ran.wait_for((round + 1) * 50);
        }
        assert_eq!(ran.get(), 1000);
    });
}

#[test]
fn one_worker_goes_depth_first() {
    #[coro]
    async fn visit(node: u32, order: Log<u32>) {
        order.push(node);
        if node < 4 {
            (visit(2 * node, order), visit(2 * node + 1, order)).await;
        }
    }
    SOLE.run(|rt| {
        let order = log();
        rt.block_on(visit(1, order));
        assert_eq!(order.take(), [1, 2, 4, 5, 3, 6, 7]);
    });
}

/// Keeps every worker in `hog`, and checks that bound, spawned and woken jobs of its priority still run.
fn assert_does_not_starve(hog: fn(Counter) -> Coro<()>) {
    let check = move |rt: &Rig, bound: bool, priority| {
        let ([waiting, go, started], workers) = (counters(), 0..rt.setup.threads);
        let woken = rt.spawn(async move { (waiting.add(), go.reaches(1).await) }.with_priority(priority));
        waiting.wait_for(1);
        let place = |worker| if bound { hog(started).on_thread(worker) } else { hog(started) };
        let hogs: Vec<_> = workers.clone().map(|worker| rt.spawn(place(worker).with_priority(priority))).collect();
        started.wait_for(hogs.len());
        go.add();
        let visits: Vec<_> = workers.clone().map(|worker| here.on_thread(worker)).collect();
        let visits = rt.spawn(visits.with_priority(priority));
        let spawned = rt.spawn(async { spawn(Kind::Coroutine.job(|| 5)).await.unwrap() }.with_priority(priority));
        assert!(visits.wait().unwrap().into_iter().eq(workers));
        assert_eq!((spawned.wait().unwrap(), woken.wait().is_ok()), (5, true));
        hogs.iter().for_each(JoinHandle::cancel);
        hogs.into_iter().for_each(assert_cancelled);
    };
    ALL.drive(move |rt| [false, true].into_iter().for_each(|bound| check(rt, bound, Priority::Normal)));
    Setups(&[1, 2], &[true]).drive(move |rt| {
        check(rt, false, Priority::High);
        check(rt, false, Priority::Background);
    });
}

/// Writes a test in which every worker repeats `$round` for ever.
macro_rules! hog_test {
    ($name:ident, $($round:tt)+) => {
        #[test]
        fn $name() {
            #[coro]
            async fn hog(started: Counter) {
                started.add();
                loop {
                    $($round)+;
                }
            }
            assert_does_not_starve(hog);
        }
    };
}

hog_test!(a_yield_loop_starves_nobody, yield_now().await);
hog_test!(awaiting_one_child_for_ever_starves_nobody, Coro::new(async {}).await);
hog_test!(awaiting_pairs_for_ever_starves_nobody, (|| (), async {}).await);
hog_test!(awaiting_vectors_for_ever_starves_nobody, vec![|| (); 4].await);
hog_test!(awaiting_scheduling_closures_for_ever_starves_nobody, (|| schedule(|| ())).await);
hog_test!(awaiting_spawned_jobs_for_ever_starves_nobody, spawn(|| ()).await.unwrap());

#[test]
fn two_coroutines_that_wake_each_other_starve_nobody() {
    #[coro]
    async fn ping_pong(started: Counter) {
        let ((ping, pinged), (pong, ponged)) = (async_channel::bounded(1), async_channel::bounded(1));
        let serve = async {
            started.add();
            while ping.send(()).await.is_ok() && ponged.recv().await.is_ok() {}
        };
        let answer = async { while pinged.recv().await.is_ok() && pong.send(()).await.is_ok() {} };
        (serve, answer).await;
    }
    assert_does_not_starve(ping_pong);
}

#[test]
fn resuming_a_generator_for_ever_starves_nobody() {
    #[coro]
    async fn resume(started: Counter) {
        let mut generator = Generator::new(|mut co: Yielder<(), ()>, ()| async move {
            loop {
                co.yield_(()).await;
            }
        });
        started.add();
        while generator.resume(()).await.is_some() {}
    }
    assert_does_not_starve(resume);
}

#[test]
fn an_endless_chain_of_continuations_starves_nobody() {
    fn chain() {
        continuation(chain);
    }
    assert_does_not_starve(|started| Coro::new(async move { (started.add(), chain()).1 }));
}

#[test]
fn a_busy_coroutine_does_not_starve_what_it_spawned_or_woke() {
    #[coro]
    async fn impatient() -> usize {
        let [go, ran] = counters();
        spawn(async move { (go.reaches(1).await, ran.add()) });
        yield_now().await;
        go.add();
        spawn(move || ran.add());
        while ran.get() < 2 {
            (|| (), async {}).await;
        }
        ran.get()
    }
    ALL.run(|rt| assert_eq!(rt.block_on(impatient()), 2));
}

#[test]
fn a_yield_lets_queued_work_run_first() {
    SOLE.run(|rt| {
        let [ran] = counters();
        let seen = rt.block_on(async move {
            schedule(move || ran.add());
            schedule((move || ran.add()).on_thread(0));
            spawn(move || ran.add());
            yield_now().await;
            ran.get()
        });
        assert_eq!(seen, 3);
    });
}

#[test]
fn a_wake_of_its_own_outlasts_what_a_coroutine_runs_before_it_suspends() {
    fn wake_and_go_on() -> impl Future<Output = ()> + Send {
        poll_fn(|context| {
            context.waker().wake_by_ref();
            Poll::Ready(())
        })
    }
    #[coro]
    async fn body(depth: u32) {
        let mut is_first = true;
        // One poll: at an await in between, the job might give way, and be polled again for the wake.
        let wait_for_own_wake = poll_fn(move |context| {
            if !std::mem::take(&mut is_first) {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            if depth > 0 {
                block_on((wake_and_go_on(), body(depth - 1), yield_now()));
            }
            Poll::Pending
        });
        wait_for_own_wake.await;
    }
    #[coro]
    async fn after_a_sibling_that_woke_itself() {
        (wake_and_go_on(), body(0), body(3)).await;
    }
    ALL.run(|rt| (rt.block_on(body(3)), rt.block_on(after_a_sibling_that_woke_itself())).0);
}

#[test]
fn a_coroutine_that_keeps_changing_worker_always_arrives() {
    PARALLEL.run(|rt| {
        let workers = rt.setup.threads;
        rt.block_on(async move {
            for step in 0..scaled(if workers == 2 { 10_000 } else { 2000 }) {
                let target = (step * 5 + step / 7) % workers;
                move_to(target).await;
                assert_eq!(here(), target);
                jitter(step);
            }
        });
    });
}

#[test]
fn no_wake_from_another_thread_is_lost() {
    ALL.drive(|rt| {
        let [asked, answered] = counters();
        let server = rt.spawn(async move {
            for round in 1..=500 {
                asked.reaches(round).await;
                answered.add();
            }
        });
        for round in 1..=500 {
            jitter(round);
            asked.add();
            answered.wait_for(round);
        }
        assert!(server.wait().is_ok());
    });
}

#[test]
fn polls_grow_linearly_when_children_finish_one_at_a_time() {
    const CHILDREN: usize = scaled(10_000);
    ALL.run(|rt| {
        let [polls] = counters();
        let gates: Vec<_> = (0..=CHILDREN).map(|_| counters::<1>()[0]).collect();
        let child = |index: usize| {
            let (mut turn, next) = (gates[index + 1].reaches(1), gates[index]);
            poll_fn(move |context| {
                polls.add();
                std::task::ready!(std::pin::Pin::new(&mut turn).poll(context));
                next.add();
                Poll::Ready(())
            })
        };
        rt.block_on((join_all((0..CHILDREN).map(child)), || gates[CHILDREN].add()));
        assert!(polls.get() <= 2 * CHILDREN, "{} polls", polls.get());
    });
}

#[test]
fn work_from_outside_waits_for_only_a_few_long_jobs() {
    SOLE.drive(|rt| {
        let [started, queued] = counters();
        // Longer than a time slice.
        let long = move || (started.add(), queued.wait_for(1), std::thread::sleep(std::time::Duration::from_millis(1)));
        let batch = rt.spawn(vec![long; 64]);
        started.wait_for(1);
        let outsiders = [(); 3].map(|()| rt.spawn(move || started.get()));
        queued.add();
        let waited = outsiders.map(|outsider| outsider.wait().unwrap());
        assert!(waited.iter().all(|&jobs| jobs <= 16), "{waited:?}");
        batch.wait().unwrap();
    });
}
