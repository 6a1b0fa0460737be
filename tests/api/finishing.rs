//! Scheduled jobs, continuations, handles, and when a job has finished.

use crate::support::*;

/// Schedules a binary tree that has `2^depth` leaves.
fn tree(kind: Kind, depth: u32, leaves: Counter) {
    if depth == 0 {
        return leaves.add();
    }
    schedule([(); 2].map(|()| kind.job(move || tree(kind, depth - 1, leaves))));
}

#[test]
fn every_wait_covers_the_tree_that_the_job_scheduled() {
    #[coro]
    async fn body(kind: Kind) {
        let [leaves] = counters();
        let job = move || kind.job(move || tree(kind, 5, leaves));
        job().await;
        assert_eq!(leaves.get(), 32);
        spawn(job()).await.unwrap();
        assert_eq!(leaves.get(), 64);
        schedule_with_handle(job()).await.unwrap();
        assert_eq!(leaves.get(), 96);
        vgjs::blocking::join(|| tree(kind, 5, leaves), || tree(kind, 5, leaves));
        assert_eq!(leaves.get(), 160);
        vgjs::blocking::scope(|scope| scope.spawn(job()));
        assert_eq!(leaves.get(), 192);
    }
    ALL.run(|rt| KINDS.into_iter().for_each(|kind| rt.block_on(body(kind))));
}

#[test]
fn an_await_does_not_wait_for_what_the_parent_itself_scheduled() {
    #[coro]
    async fn body(go: Counter, ran: Counter) {
        schedule(async move { (go.reaches(1).await, ran.add()) });
        (|| (), yield_now()).await;
        vgjs::blocking::join(|| (), || ());
        go.add();
    }
    ALL.run(|rt| {
        let [go, ran] = counters();
        rt.block_on(body(go, ran));
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn a_job_does_not_wait_for_what_it_spawned() {
    ALL.run(|rt| {
        let [go] = counters();
        let mut spawned = rt.block_on(move || spawn(go.reaches(1)));
        assert!(!spawned.is_finished() && spawned.try_take().is_none());
        go.add();
        spawned.wait().unwrap();
    });
}

#[test]
fn a_continuation_starts_after_the_whole_tree_and_takes_its_jobs_place() {
    ALL.run(|rt| {
        for kind in KINDS {
            let ([leaves], seen) = (counters(), log());
            rt.block_on(kind.job(move || {
                continuation(move || seen.push(leaves.get()));
                schedule(kind.job(move || {
                    continuation(kind.job(move || (seen.push(leaves.get()), tree(kind, 3, leaves)).1));
                    tree(kind, 4, leaves);
                }));
            }));
            assert_eq!(seen.take(), [16, 24]);
        }
    });
}

#[test]
fn continuations_run_in_the_order_given_each_with_its_own_first() {
    ALL.run(|rt| {
        for kind in KINDS {
            let order = log();
            let step = move |n| kind.job(move || order.push(n));
            rt.block_on(kind.job(move || {
                continuation(kind.job(move || (continuation(step(2)), continuation(step(3)), order.push(1)).2));
                continuation((step(4), vec![step(4), step(4)]));
                continuation(step(5));
                order.push(0);
            }));
            assert_eq!(order.take(), [0, 1, 2, 3, 4, 4, 4, 5]);
        }
    });
}

#[test]
fn the_last_continuation_orders_its_own_as_any_other_does() {
    ALL.run(|rt| {
        for kind in KINDS {
            let order = log();
            let step = move |n| kind.job(move || order.push(n));
            let with_two =
                move |n| kind.job(move || (continuation(step(n + 1)), continuation(step(n + 2)), order.push(n)).2);
            let last = kind.job(move || (continuation(with_two(1)), continuation(with_two(4)), order.push(0)).2);
            rt.block_on(move || continuation(last));
            assert_eq!(order.take(), [0, 1, 2, 3, 4, 5, 6]);
        }
    });
}

#[test]
fn a_last_continuation_that_panics_skips_its_own() {
    ALL.run(|rt| {
        for kind in KINDS {
            let [dropped] = counters();
            let last = kind.job(move || (continuation(dropped.unrun()), continuation(dropped.unrun()), fail("link")).2);
            assert_panics("link", || rt.block_on(move || continuation(last)));
            assert_eq!(dropped.get(), 2);
        }
    });
}

#[test]
fn the_continuations_of_a_joined_closure_run_before_the_join_returns() {
    ALL.run(|rt| {
        let [ran] = counters();
        let side = move || continuation(move || ran.add());
        assert_eq!(rt.block_on(move || (vgjs::blocking::join(side, side), ran.get()).1), 2);
    });
}

#[test]
fn a_continuation_can_read_scheduled_values() {
    ALL.run(|rt| {
        for kind in KINDS {
            let sums = log();
            rt.block_on(move || {
                let handles: Vec<_> = (1..=10).map(|n| schedule_with_handle(kind.job(move || n))).collect();
                let take = |mut handle: JoinHandle<u32>| handle.try_take().unwrap().unwrap();
                continuation(move || sums.push(handles.into_iter().map(take).sum::<u32>()));
            });
            assert_eq!(sums.take(), [55]);
        }
    });
}

#[test]
fn scheduled_jobs_and_continuations_keep_their_thread() {
    ALL.run(|rt| {
        let (places, last) = (log(), rt.setup.last());
        let note = move || places.push(here());
        rt.block_on((move || (schedule(note.on_thread(last)), continuation([note; 2].on_thread(last)))).on_thread(0));
        assert_eq!(places.take(), [last; 3]);
    });
}

#[test]
fn each_of_many_scheduled_jobs_runs_once() {
    ALL.run(|rt| {
        let ran = log();
        rt.block_on([0, 1].map(|half| {
            move || (half * 5000..(half + 1) * 5000).for_each(|n| schedule(KINDS[half].job(move || ran.push(n))))
        }));
        assert!(ran.take_sorted().into_iter().eq(0..10_000));
    });
}

#[test]
fn a_handle_gives_its_result_once() {
    ALL.drive(|rt| {
        let mut handle = rt.spawn(|| 'x');
        spin_until(|| handle.is_finished());
        assert_eq!(handle.try_take().unwrap().unwrap(), 'x');
        assert!(handle.try_take().is_none() && handle.is_finished());
        assert_panics("taken", || handle.wait());
    });
}

#[test]
fn a_job_runs_on_without_its_handle_and_its_value_is_dropped() {
    ALL.run(|rt| {
        let [go, dropped] = counters();
        drop(rt.spawn(async move { (go.reaches(1).await, dropped.token()) }));
        go.add();
        rt.block_on(dropped.reaches(1));
        assert_eq!(dropped.get(), 1);
    });
}

#[test]
fn a_handle_wakes_whoever_polled_it_last() {
    ALL.drive(|rt| {
        let [go] = counters();
        let mut handle = rt.spawn(async move { (go.reaches(1).await, 9).1 });
        rt.block_on(async { assert!(futures::poll!(&mut handle).is_pending()) });
        let (value, ()) = futures::executor::block_on(futures::future::join(handle, async { go.add() }));
        assert_eq!(value.unwrap(), 9);
    });
}

#[test]
fn a_join_error_is_an_ordinary_error() {
    SOLE.run(|rt| {
        let handle = rt.spawn(std::future::pending::<()>());
        handle.cancel();
        let error: Box<dyn std::error::Error + Send + Sync> = handle.wait().unwrap_err().into();
        assert_eq!(error.to_string(), "the job was cancelled");
        assert_panics("is_panic", || error.downcast::<JoinError>().unwrap().into_panic());
    });
}
