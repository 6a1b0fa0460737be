//! Cancelling reaches the whole tree.

use vgjs::blocking;

use crate::support::*;

#[test]
fn a_queued_job_is_dropped_unrun() {
    ALL.drive(|rt| {
        let [dropped] = counters();
        let release = rt.occupy(0..rt.setup.threads);
        let work = dropped.unrun();
        let handles = [
            rt.spawn(dropped.unrun()),
            rt.spawn(async move { work() }),
            rt.spawn(dropped.unrun().on_thread(rt.setup.last())),
            rt.spawn(dropped.unrun().with_priority(Priority::Background)),
        ];
        let group = rt.spawn((dropped.unrun(), vec![dropped.unrun(), dropped.unrun()]));
        handles.iter().for_each(JoinHandle::cancel);
        group.cancel();
        release.add();
        handles.into_iter().for_each(assert_cancelled);
        assert_cancelled(group);
        assert_eq!(dropped.get(), 7);
    });
}

/// A binary tree whose leaves wait for ever. Each node checks that its children were dropped first.
#[coro]
async fn hanging_tree(depth: u32, started: Counter, dropped: Token) {
    let [children] = counters();
    let _dropped = dropped;
    if depth == 0 {
        return hang(started, ()).await;
    }
    let _check = OnDrop(|| assert_eq!(children.get(), 2, "a parent was dropped before its children"));
    let child = || hanging_tree(depth - 1, started, children.token());
    if depth.is_multiple_of(2) {
        _ = (child(), child()).await
    } else {
        _ = vec![child(), child()].await
    }
    unreachable!("a cancelled parent does not resume");
}

#[test]
fn suspended_coroutines_are_dropped_children_first() {
    ALL.run(|rt| {
        let [started, dropped] = counters();
        let tree = rt.spawn(hanging_tree(6, started, dropped.token()));
        rt.block_on(started.reaches(64));
        tree.cancel();
        assert_cancelled(tree);
        assert_eq!(dropped.get(), 1);
    });
}

#[test]
fn a_cancel_that_races_with_the_forks_still_ends_the_tree() {
    ALL.drive(|rt| {
        let [started, dropped] = counters();
        for round in 1..=100 {
            let tree = rt.spawn(hanging_tree(4, started, dropped.token()));
            jitter(round);
            tree.cancel();
            assert_cancelled(tree);
            assert_eq!(dropped.get(), round);
        }
    });
}

#[test]
fn it_reaches_scheduled_descendants_and_skips_continuations() {
    ALL.run(|rt| {
        for kind in KINDS {
            let [started, dropped] = counters();
            let root = rt.spawn(kind.job(move || {
                schedule(hang(started, dropped.token()));
                schedule(kind.job(move || {
                    continuation(dropped.unrun());
                    schedule(hang(started, dropped.token()));
                }));
                continuation(dropped.unrun());
            }));
            rt.block_on(started.reaches(2));
            root.cancel();
            assert_cancelled(root);
            assert_eq!(dropped.get(), 4);
        }
    });
}

#[test]
fn a_job_whose_last_continuation_is_cancelled_has_no_value() {
    ALL.run(|rt| {
        for follows in [0, 1] {
            let [started, dropped] = counters();
            let root = rt.spawn(move || {
                continuation(async move {
                    (0..follows).for_each(|_| continuation(dropped.unrun()));
                    hang(started, dropped.token()).await;
                });
            });
            rt.block_on(started.reaches(1));
            root.cancel();
            assert_cancelled(root);
            assert_eq!(dropped.get(), 1 + follows);
        }
    });
}

#[test]
fn it_reaches_a_child_that_has_a_handle_of_its_own() {
    ALL.run(|rt| {
        let ([started, dropped], inner) = (counters(), log());
        let root = rt.spawn(move || {
            inner.push(schedule_with_handle(hang(started, dropped.token())));
            started.add();
        });
        rt.block_on(started.reaches(2));
        root.cancel();
        assert_cancelled(inner.take().remove(0));
        assert!(!root.wait().is_err_and(|error| error.is_panic()));
        assert_eq!(dropped.get(), 1);
    });
}

#[test]
fn cancelling_a_scheduled_child_leaves_its_parent_alone() {
    ALL.run(|rt| {
        let [started, dropped, continued] = counters();
        let value = rt.block_on(async move {
            let child = schedule_with_handle(hang(started, dropped.token()));
            continuation(move || continued.add());
            started.reaches(1).await;
            child.cancel();
            assert!(child.await.unwrap_err().is_cancelled() && !vgjs::is_cancelled());
            7
        });
        assert_eq!((value, dropped.get(), continued.get()), (7, 1, 1));
    });
}

#[test]
fn it_does_not_reach_what_the_job_spawned() {
    ALL.run(|rt| {
        let ([started, go], spawned) = (counters(), log());
        let root = rt.spawn(async move {
            spawned.push(spawn(go.reaches(1)));
            hang(started, ()).await;
        });
        rt.block_on(started.reaches(1));
        root.cancel();
        assert_cancelled(root);
        go.add();
        assert!(spawned.take().remove(0).wait().is_ok());
    });
}

#[test]
fn a_running_closure_sees_it_and_may_still_give_its_value() {
    ALL.drive(|rt| {
        let [started] = counters();
        let search = rt.spawn(move || {
            let at_first = vgjs::is_cancelled();
            started.add();
            spin_until(vgjs::is_cancelled);
            at_first
        });
        started.wait_for(1);
        search.cancel();
        assert!(!search.wait().unwrap());
        assert!(!vgjs::is_cancelled());
    });
}

#[test]
fn what_a_cancelled_job_starts_is_dropped_unrun() {
    ALL.drive(|rt| {
        for kind in KINDS {
            let [started, dropped] = counters();
            let root = rt.spawn(kind.job(move || {
                started.add();
                spin_until(vgjs::is_cancelled);
                schedule((dropped.unrun(), vec![dropped.unrun()]));
                drop(schedule_with_handle(dropped.unrun()));
                continuation(dropped.unrun());
            }));
            started.wait_for(1);
            root.cancel();
            assert_cancelled(root);
            assert_eq!(dropped.get(), 4);
        }
    });
}

#[test]
fn the_children_of_a_blocking_call_run_on_and_know_of_a_cancel() {
    ALL.drive(|rt| {
        let ([started, cancelled], seen) = (counters(), log());
        let child = move || async move {
            started.add();
            cancelled.reaches(1).await;
            seen.push(vgjs::is_cancelled());
        };
        let root = rt.spawn(move || {
            block_on(child());
            blocking::join(child(), || seen.push(vgjs::is_cancelled()));
            blocking::join(|| seen.push(vgjs::is_cancelled()), || schedule(child()));
            blocking::scope(|scope| scope.spawn(child()));
            vgjs::is_cancelled()
        });
        started.wait_for(1);
        root.cancel();
        cancelled.add();
        assert!(root.wait().unwrap());
        assert_eq!(seen.take(), [true; 6]);
    });
}

#[test]
fn it_stops_jobs_that_never_wait_for_anything_foreign() {
    #[coro]
    async fn forking(rounds: Counter) {
        loop {
            (|| (), async {}).await;
            rounds.add();
        }
    }
    #[coro]
    async fn moving(rounds: Counter) {
        for worker in (0..vgjs::current_num_threads()).cycle() {
            move_to(worker).await;
            yield_now().await;
            rounds.add();
        }
    }
    fn chain(rounds: Counter) {
        rounds.add();
        continuation(move || chain(rounds));
    }
    ALL.drive(|rt| {
        for start in [forking, moving, |rounds| parallel(move || chain(rounds)).into_future()] {
            let [rounds] = counters();
            let endless = rt.spawn(start(rounds));
            rounds.wait_for(20);
            endless.cancel();
            assert_cancelled(endless);
        }
    });
}

#[test]
fn a_finished_job_keeps_its_value() {
    ALL.drive(|rt| {
        for kind in KINDS {
            let handle = rt.spawn(kind.job(|| 5));
            spin_until(|| handle.is_finished());
            handle.cancel();
            handle.cancel();
            assert_eq!(handle.wait().unwrap(), 5);
        }
    });
}

#[test]
fn the_values_of_finished_siblings_are_dropped_once() {
    ALL.run(|rt| {
        let [ready, dropped] = counters();
        let make = move || (ready.add(), dropped.token());
        let root = rt.spawn((make, vec![make; 50], hang(ready, ())));
        rt.block_on(ready.reaches(52));
        root.cancel();
        assert_cancelled(root);
        assert_eq!(dropped.get(), 51);
    });
}

#[test]
fn dropping_a_polled_coro_cancels_it() {
    ALL.run(|rt| {
        let [started, dropped] = counters();
        rt.block_on(async move {
            let tree = hanging_tree(2, started, dropped.token());
            drop(futures::future::select(tree, started.reaches(4)).await);
            dropped.reaches(1).await;
        });
        assert_eq!(dropped.get(), 1);
    });
}

#[test]
fn a_bound_coroutine_is_dropped_on_its_worker() {
    ALL.run(|rt| {
        let ([started], places) = (counters(), log());
        let handle = rt.spawn(hang(started, OnDrop(move || places.push(here()))).on_thread(rt.setup.last()));
        rt.block_on(started.reaches(1));
        handle.cancel();
        assert_cancelled(handle);
        assert_eq!(places.take(), [rt.setup.last()]);
    });
}

#[test]
fn a_cancel_racing_with_a_wake_drops_the_job_once() {
    ALL.drive(|rt| {
        let [dropped] = counters();
        for round in 1..=200 {
            let (sender, receiver) = futures::channel::oneshot::channel::<()>();
            let token = dropped.token();
            let handle = rt.spawn(async move { receiver.await.map(|()| token) });
            let waking = rt.spawn(move || _ = sender.send(()));
            jitter(round);
            handle.cancel();
            assert!(!handle.wait().is_err_and(|error| error.is_panic()));
            waking.wait().unwrap();
            assert_eq!(dropped.get(), round);
        }
    });
}

#[test]
fn cancelling_reaches_a_generator_that_forks_between_yields() {
    #[vgjs::coro]
    async fn search(_co: Yielder<Counter, ()>, started: Counter) {
        let _dropped = started.token();
        started.add();
        loop {
            (|| (), || ()).await;
        }
    }
    ALL.drive(|rt| {
        let [events] = counters();
        let handle = rt.spawn(async move { Generator::new(search).resume(events).await });
        events.wait_for(1);
        handle.cancel();
        assert_cancelled(handle);
        events.wait_for(2);
    });
}

#[test]
fn a_closure_in_a_generator_sees_that_its_resumer_is_cancelled() {
    #[vgjs::coro]
    async fn search(_co: Yielder<Counter, ()>, started: Counter) {
        (|| (started.add(), spin_until(vgjs::is_cancelled))).await;
    }
    ALL.drive(|rt| {
        let [started] = counters();
        let handle = rt.spawn(async move { Generator::new(search).resume(started).await });
        started.wait_for(1);
        handle.cancel();
        assert!(handle.wait().map_or_else(|error| error.is_cancelled(), |output| output.is_none()));
    });
}

#[test]
fn a_cancel_shows_through_a_blocking_call_however_many_handles_and_races_lie_below() {
    fn below(depth: u32, is_racing: bool, started: Counter) {
        let next = move || below(depth - 1, is_racing, started);
        match depth {
            0 => (started.add(), spin_until(vgjs::is_cancelled)).1,
            _ if is_racing && depth == 2 => block_on(vgjs::race((move || schedule_with_handle(next).wait(),))).unwrap(),
            _ => schedule_with_handle(next).wait().unwrap(),
        }
    }
    ALL.run(|rt| {
        for is_racing in [false, true] {
            let [started] = counters();
            let blocked = rt.spawn(move || block_on(|| below(4, is_racing, started)));
            // The caller may be the sole worker.
            std::thread::scope(|threads| {
                threads.spawn(|| (started.wait_for(1), blocked.cancel()));
                rt.block_on(started.reaches(1));
            });
            _ = blocked.wait();
        }
    });
}
