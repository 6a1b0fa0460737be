//! No panic is lost, and none kills a worker.

use vgjs::blocking::{join, scope};

use crate::support::*;

fn failing(kind: Kind, message: &'static str) -> ScopedCoro<'static, ()> {
    kind.job(move || fail(message))
}

/// Waits until `count` panics have been reported, and gives them with those in `raised`, sorted.
fn with_strays(rt: &Rig, count: usize, raised: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut strays = Vec::new();
    rt.block_on(async {
        while strays.len() < count {
            strays.extend(rt.setup.strays.take());
            std::thread::yield_now();
            yield_now().await;
        }
    });
    strays.extend(raised);
    strays.sort();
    strays
}

#[test]
fn an_awaited_panic_resumes_in_the_parent_once_the_siblings_have_finished() {
    #[coro]
    async fn parent(kind: Kind, place: usize, events: Log<&'static str>) {
        let _unwinding = OnDrop(|| events.push("parent"));
        let [failed] = counters();
        let sibling = || {
            ScopedCoro::new(async move {
                failed.reaches(1).await;
                yield_now().await;
                events.push("sibling");
            })
        };
        let mut children = vec![sibling(), sibling()];
        children.insert(place, kind.job(move || (failed.add(), fail("child")).1));
        children.await;
        events.push("resumed");
    }
    ALL.run(|rt| {
        for kind in KINDS {
            for place in 0..3 {
                let events = log();
                assert_eq!(panic_of(|| rt.block_on(parent(kind, place, events))), "child");
                assert_eq!(events.take(), ["sibling", "sibling", "parent"]);
            }
        }
    });
}

#[test]
fn the_second_of_two_panics_reaches_on_panic() {
    #[coro]
    async fn awaiting(a: ScopedCoro<'static, ()>, b: ScopedCoro<'static, ()>) {
        (a, b).await;
    }
    let calls: [fn(ScopedCoro<'static, ()>, ScopedCoro<'static, ()>); 7] = [
        |a, b| block_on(awaiting(a, b)),
        |a, b| _ = block_on(vec![a, b]),
        |a, b| _ = join(a, b),
        |a, b| _ = join(|| block_on(a), || block_on(b)),
        |a, b| scope(|scope| (scope.spawn(a), block_on(b)).1),
        |a, b| schedule((a, b)),
        |a, b| (schedule(a), block_on(b)).1,
    ];
    ALL.run(move |rt| {
        for kind in KINDS {
            for call in calls {
                let raised = panic_of(|| rt.block_on(|| call(failing(kind, "a"), failing(kind, "b"))));
                assert_eq!(with_strays(rt, 1, [raised]), ["a", "b"]);
            }
        }
    });
}

#[test]
fn a_scheduled_panic_skips_the_continuations_of_its_ancestors_only() {
    ALL.run(|rt| {
        for kind in KINDS {
            let [dropped, ran] = counters();
            let top = kind.job(move || {
                continuation(dropped.unrun());
                schedule(move || continuation(move || ran.add()));
                schedule(kind.job(move || {
                    continuation(dropped.unrun());
                    schedule(failing(kind, "deep"));
                }));
            });
            assert_eq!(panic_of(|| rt.block_on(top)), "deep");
            assert_eq!((dropped.get(), ran.get()), (2, 1));
        }
    });
}

#[test]
fn a_coroutine_raises_a_scheduled_panic_at_an_await_of_children() {
    #[coro]
    async fn parent(kind: Kind) {
        schedule(failing(kind, "scheduled"));
        loop {
            (|| (), yield_now()).await;
        }
    }
    ALL.run(|rt| KINDS.into_iter().for_each(|kind| assert_eq!(panic_of(|| rt.block_on(parent(kind))), "scheduled")));
}

#[test]
fn a_panic_in_a_continuation_skips_the_later_ones() {
    ALL.run(|rt| {
        for kind in KINDS {
            let [dropped] = counters();
            let job = || (continuation(failing(kind, "next")), continuation(dropped.unrun()), dropped.token());
            assert_eq!(panic_of(|| rt.block_on(job)), "next");
            assert_eq!(dropped.get(), 2);
        }
    });
}

#[test]
fn the_end_of_the_runtime_raises_a_panic_of_its_own_children() {
    ALL.each(|setup| {
        for kind in KINDS {
            let rt = setup.build();
            rt.schedule(move || schedule(failing(kind, "at the drop")));
            assert_eq!(panic_of(|| drop(rt)), "at the drop");

            let (rt, [started]) = (setup.build(), counters());
            rt.schedule((hang(started, ()), failing(kind, "at the wait")));
            assert_eq!(panic_of(|| rt.wait_for_termination()), "at the wait");
            assert!(rt.is_terminated());
        }
    });
}

#[test]
fn a_drop_during_a_panic_reports_the_runtimes_own_panic() {
    ALL.each(|setup| {
        let raised = panic_of(|| {
            let (rt, [ran]) = (setup.build(), counters());
            rt.schedule(move || (ran.add(), fail("job")).1);
            rt.block_on(ran.reaches(1));
            fail("main");
        });
        assert_eq!((&*raised, setup.strays.take()), ("main", vec!["job".into()]));
    });
}

#[test]
fn a_spawned_panic_goes_to_its_handle() {
    ALL.run(|rt| {
        for kind in KINDS {
            let error = rt.spawn(move || schedule(failing(kind, "spawned"))).wait().unwrap_err();
            assert!(error.is_panic() && !error.is_cancelled());
            assert!(error.to_string().ends_with("` panicked: spawned"), "{error}");
            assert_eq!(text(error.into_panic()), "spawned");
        }
    });
}

#[test]
fn a_spawned_panic_that_nobody_takes_reaches_on_panic() {
    ALL.drive(|rt| {
        for kind in KINDS {
            drop(rt.spawn(failing(kind, "dropped early")));
            let late = rt.spawn(failing(kind, "dropped late"));
            spin_until(|| late.is_finished());
            drop(late);
            assert_eq!(with_strays(rt, 2, []), ["dropped early", "dropped late"]);
        }
    });
}

#[test]
fn a_scheduled_panic_goes_to_its_handle_or_else_travels_up() {
    ALL.run(|rt| {
        for kind in KINDS {
            let taken = rt.block_on(async move { schedule_with_handle(failing(kind, "taken")).await });
            assert_eq!(text(taken.unwrap_err().into_panic()), "taken");

            let [dropped] = counters();
            let late = async move { (dropped.reaches(1).await, parallel(failing(kind, "untaken")).await) };
            let parent = || (drop(schedule_with_handle(late)), dropped.add());
            assert_eq!(panic_of(|| rt.block_on(parent)), "untaken");
        }
    });
}

#[test]
fn a_panic_in_a_destructor_is_seen_once() {
    fn bomb() -> OnDrop<fn()> {
        OnDrop(|| fail("drop"))
    }
    ALL.run(|rt| {
        let held = bomb();
        let finished_future = std::future::poll_fn(move |_| (&held, std::task::Poll::Ready(())).1);
        assert_eq!(panic_of(|| rt.block_on(finished_future)), "drop");

        let [unread] = counters();
        let parent = || {
            drop(schedule_with_handle(async move { (unread.reaches(1).await, bomb()) }));
            unread.add();
        };
        assert_eq!(panic_of(|| rt.block_on(parent)), "drop");

        let [detached] = counters();
        drop(rt.spawn(async move { (detached.reaches(1).await, bomb()) }));
        detached.add();
        assert_eq!(with_strays(rt, 1, []), ["drop"]);

        let raised = panic_of(|| rt.block_on((bomb, || fail("sibling"), vec![bomb], [bomb])));
        assert_eq!(with_strays(rt, 3, [raised]), ["drop", "drop", "drop", "sibling"]);

        let held = bomb();
        let raised = panic_of(|| rt.block_on(|| (continuation(move || drop(held)), fail("job"))));
        assert_eq!(with_strays(rt, 1, [raised]), ["drop", "job"]);

        let [started] = counters();
        let cancelled = rt.spawn(hang(started, bomb()));
        rt.block_on(started.reaches(1));
        cancelled.cancel();
        assert_eq!(text(cancelled.wait().unwrap_err().into_panic()), "drop");
    });
}

#[test]
fn a_panic_in_a_cancelled_tree_is_seen_once() {
    ALL.drive(|rt| {
        let [started] = counters();
        let late = move || (started.add(), spin_until(vgjs::is_cancelled), fail("late"));
        let root = rt.spawn(parallel((late, std::future::pending::<()>())));
        started.wait_for(1);
        root.cancel();
        let error = root.wait().unwrap_err();
        let raised = error.is_panic().then(|| text(error.into_panic()));
        assert_eq!(with_strays(rt, usize::from(raised.is_none()), raised), ["late"]);
    });
}

#[test]
fn a_panic_reaches_foreign_code_that_polls_the_coroutine() {
    ALL.run(|rt| {
        let polling = futures::future::join_all([Coro::new(async { fail("polled") })]);
        assert_eq!(panic_of(|| rt.block_on(polling)), "polled");
    });
}

#[test]
fn every_worker_survives_a_panic() {
    ALL.run(|rt| {
        for (worker, kind) in (0..rt.setup.threads).flat_map(|worker| KINDS.map(|kind| (worker, kind))) {
            assert_eq!(panic_of(|| rt.block_on(failing(kind, "once").on_thread(worker))), "once");
            assert_eq!(rt.block_on(here.on_thread(worker)), worker);
        }
    });
}

#[test]
fn a_waker_that_panics_does_not_lose_the_value() {
    struct Broken;
    impl std::task::Wake for Broken {
        fn wake(self: std::sync::Arc<Self>) {
            fail("waker");
        }
    }
    ALL.run(|rt| {
        let [go] = counters();
        let mut handle = rt.spawn(async move { (go.reaches(1).await, 3).1 });
        let waker = std::sync::Arc::new(Broken).into();
        assert!(std::pin::Pin::new(&mut handle).poll(&mut std::task::Context::from_waker(&waker)).is_pending());
        go.add();
        assert_eq!(with_strays(rt, 1, []), ["waker"]);
        assert_eq!(handle.wait().unwrap(), 3);
    });
}

#[test]
fn callbacks_that_panic_harm_nothing() {
    ALL.each(|setup| {
        let builder = setup.builder().on_thread_start(|_| fail("start")).on_thread_stop(|_| fail("stop"));
        let rt = builder.on_main_work(|| fail("main work")).build().unwrap();
        let handles: Vec<_> = (0..setup.threads).map(|worker| rt.spawn(here.on_thread(worker))).collect();
        assert!(handles.into_iter().map(|handle| handle.wait().unwrap()).eq(0..setup.threads));
        drop(rt);
        let mut strays = setup.strays.take_sorted();
        strays.retain(|stray| stray != "main work");
        let started = setup.threads - usize::from(setup.on_caller);
        assert_eq!(strays, [vec!["start"; started], vec!["stop"; started]].concat());
    });
}

#[test]
fn an_on_panic_that_panics_harms_nothing() {
    ALL.each(|setup| {
        let [reported] = counters();
        let rt = setup.builder().on_panic(move |_| (reported.add(), fail("again")).1).build().unwrap();
        (0..setup.threads).for_each(|worker| drop(rt.spawn((|| fail("first")).on_thread(worker))));
        rt.block_on(reported.reaches(setup.threads));
        assert_eq!(rt.block_on(here.on_thread(setup.last())), setup.last());
    });
}

#[test]
fn a_destructor_can_fork_while_its_job_unwinds() {
    ALL.run(|rt| {
        for kind in KINDS {
            let [ran] = counters();
            let job = kind.job(move || {
                let _cleanup = OnDrop(|| _ = join(|| ran.add(), kind.job(|| ran.add())));
                fail("unwinding");
            });
            assert_eq!((&*panic_of(|| rt.block_on(job)), ran.get()), ("unwinding", 2));
        }
    });
}
