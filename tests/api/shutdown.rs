//! Terminating and dropping a runtime.

use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::thread;

use crate::support::*;

#[test]
fn the_drop_waits_for_scheduled_work_and_then_cancels_spawned_work() {
    ALL.each(|setup| {
        for kind in KINDS {
            let (rt, [started], events) = (setup.build(), counters(), log());
            let spawned = rt.spawn(hang(started, OnDrop(move || events.push("cancelled"))));
            rt.schedule(async move {
                started.reaches(1).await;
                schedule(kind.job(move || events.push("child")));
                continuation(kind.job(move || events.push("continuation")).on_thread(0));
            });
            drop(rt);
            assert_eq!(events.take(), ["child", "continuation", "cancelled"]);
            assert_cancelled(spawned);
        }
    });
}

#[test]
fn a_drop_during_a_panic_terminates_first() {
    ALL.each(|setup| {
        let [started, dropped] = counters();
        let message = panic_of(|| {
            let rt = setup.build();
            rt.schedule(hang(started, dropped.token()));
            rt.block_on(started.reaches(1));
            fail("in main");
        });
        assert_eq!((&*message, dropped.get()), ("in main", 1));
    });
}

#[test]
fn terminate_cancels_earlier_and_later_work() {
    ALL.run(|rt| {
        let [started, dropped] = counters();
        rt.schedule(hang(started, dropped.token()));
        let earlier = rt.spawn(hang(started, dropped.token()));
        rt.block_on(started.reaches(2));
        assert!(!rt.is_terminated());
        rt.terminate();
        rt.schedule(dropped.unrun());
        let later = rt.spawn(dropped.unrun());
        rt.wait_for_termination();
        assert!(rt.is_terminated() && earlier.is_finished() && later.is_finished());
        assert_eq!(dropped.get(), 4);
        [earlier, later].into_iter().for_each(assert_cancelled);
    });
}

#[test]
fn what_block_on_awaits_runs_to_its_end_after_terminate() {
    #[coro]
    async fn body(dropped: Counter) -> (u8, Vec<u8>, u8) {
        vgjs::terminate();
        schedule(dropped.unrun());
        assert!(spawn(dropped.unrun()).await.unwrap_err().is_cancelled());
        yield_now().await;
        let polled = futures::future::join_all([Coro::new(async { 4 })]).await[0];
        (|| 1, vec![Kind::Coroutine.job(|| 2), Kind::Closure.job(|| 3)], move || polled).await
    }
    ALL.run(|rt| {
        let [dropped] = counters();
        assert_eq!(rt.block_on(body(dropped)), (1, vec![2, 3], 4));
        assert_eq!(dropped.get(), 2);
    });
}

#[test]
fn a_scope_runs_its_children_after_terminate() {
    ALL.run(|rt| {
        let mut ran = [false; 4];
        rt.block_on(|| {
            vgjs::terminate();
            vgjs::blocking::scope(|scope| ran.iter_mut().for_each(|ran| scope.spawn(|| *ran = true)));
        });
        assert_eq!(ran, [true; 4]);
    });
}

#[test]
fn a_job_can_end_an_endless_chain_of_frames() {
    fn frame(kind: Kind, frames: Counter) {
        frames.add();
        if frames.get() == 100 {
            vgjs::terminate();
        }
        continuation(kind.job(move || frame(kind, frames)));
    }
    ALL.each(|setup| {
        for kind in KINDS {
            let (rt, [frames]) = (setup.build(), counters());
            rt.schedule(move || frame(kind, frames));
            rt.wait_for_termination();
            assert_eq!(frames.get(), 100);
        }
    });
}

#[test]
fn several_threads_may_wait_for_termination() {
    ALL.each(|setup| {
        let [stopped, started] = counters();
        let rt = setup.builder().on_thread_stop(move |_| stopped.add()).build().unwrap();
        rt.schedule(hang(started, ()));
        rt.block_on(started.reaches(1));
        let wait = || {
            rt.wait_for_termination();
            assert_eq!(stopped.get(), setup.threads - usize::from(setup.on_caller));
        };
        thread::scope(|scope| {
            scope.spawn(wait);
            scope.spawn(wait);
            scope.spawn(|| rt.terminate());
            wait();
        });
    });
}

#[test]
fn it_ends_with_a_live_generator_a_queued_coroutine_and_work_for_an_absent_worker() {
    #[coro]
    async fn idle(mut co: Yielder<Token, ()>, _held: Token) {
        (|| (), yield_now()).await;
        co.yield_(()).await;
    }
    ALL.each(|setup| {
        let (rt, [started, dropped]) = (setup.build(), counters());
        let mut generator = Generator::new(idle);
        assert_eq!(rt.block_on(generator.resume(dropped.token())), Some(()));
        rt.schedule(hang(started, dropped.token()));
        rt.schedule(hang(started, dropped.token()).on_thread(0));
        let handle = rt.handle();
        let ending = thread::spawn(move || (handle.terminate(), handle.wait_for_termination()));
        ending.join().unwrap();
        drop((rt, generator));
        assert_eq!(dropped.get(), 3);
    });
}

#[test]
fn another_thread_can_drop_the_runtime_while_worker_0_is_away() {
    ON_CALLER.each(|setup| {
        let (rt, places) = (setup.build(), log());
        rt.schedule((move || places.push(here())).on_thread(0));
        thread::spawn(move || drop(rt)).join().unwrap();
        assert_eq!(places.take(), [0]);
    });
}

#[test]
fn the_drop_waits_for_a_block_on_of_another_thread() {
    ALL.each(|setup| {
        let (rt, [entered]) = (setup.build(), counters());
        let handle = rt.handle();
        let caller = thread::spawn(move || {
            handle.block_on(async {
                entered.add();
                while !vgjs::is_terminated() {
                    yield_now().await;
                }
                parallel((|| 1, (|| 2).on_thread(0))).await
            })
        });
        rt.block_on(entered.reaches(1));
        drop(rt);
        assert_eq!(caller.join().unwrap(), (1, 2));
    });
}

#[test]
fn a_handle_that_outlives_its_runtime_refuses_work() {
    ALL.each(|setup| {
        let (handle, [dropped]) = (setup.build().handle(), counters());
        handle.schedule(dropped.unrun());
        assert_cancelled(handle.spawn(dropped.unrun()));
        assert_panics("ended", || handle.block_on(dropped.unrun()));
        assert!(matches!(handle.set_num_threads(3), Err(vgjs::BuildError::Ended)));
        handle.wait_for_termination();
        assert_eq!((handle.is_terminated(), handle.stats().busy, dropped.get()), (true, 0, 3));
    });
}

#[test]
fn wakes_during_and_after_the_drop_are_harmless() {
    ALL.each(|setup| {
        for _ in 0..10 {
            let (rt, [started, dropped], wakers) = (setup.build(), counters(), log::<Waker>());
            for _ in 0..8 {
                let mut first = true;
                let token = dropped.token();
                rt.spawn(poll_fn(move |context| {
                    let _ = &token;
                    if std::mem::take(&mut first) {
                        wakers.push(context.waker().clone());
                        started.add();
                    }
                    Poll::<()>::Pending
                }));
            }
            rt.block_on(started.reaches(8));
            let wakers = wakers.take();
            let waking = thread::spawn(move || {
                spin_until(|| {
                    wakers.iter().for_each(Waker::wake_by_ref);
                    dropped.get() == 8
                });
                wakers
            });
            drop(rt);
            assert_eq!(dropped.get(), 8);
            waking.join().unwrap().into_iter().for_each(Waker::wake);
        }
    });
}

#[test]
fn work_that_races_with_the_drop_is_run_or_dropped_once() {
    ALL.each(|setup| {
        for round in 0..10 {
            let (rt, [made, dropped]) = (setup.build(), counters());
            let handle = rt.handle();
            let feeder = thread::spawn(move || {
                let mut handles = Vec::new();
                for _ in 0..100 {
                    let (first, second) = (dropped.token(), dropped.token());
                    handle.schedule(move || drop(first));
                    handles.push(handle.spawn(hang(made, second)));
                    made.add();
                }
                handles
            });
            made.wait_for(round * 5);
            drop(rt);
            feeder.join().unwrap().into_iter().for_each(assert_cancelled);
            assert_eq!(dropped.get(), 200);
        }
    });
}

#[test]
fn a_destructor_may_start_work_while_the_runtime_ends() {
    ALL.each(|setup| {
        let (rt, [started, dropped, joined]) = (setup.build(), counters());
        let last_words = OnDrop(move || {
            schedule(dropped.unrun());
            spawn(dropped.unrun());
            vgjs::blocking::join(|| joined.add(), || joined.add());
        });
        rt.spawn(hang(started, last_words));
        rt.block_on(started.reaches(1));
        drop(rt);
        assert_eq!((dropped.get(), joined.get()), (2, 2));
    });
}

#[test]
fn local_jobs_are_dropped_at_home_when_the_runtime_ends() {
    ALL.each(|setup| {
        let (rt, [started], places) = (setup.build(), counters(), log());
        for worker in 0..setup.threads {
            let start = move || {
                let home = thread::current().id();
                let held = Rc::new(OnDrop(move || places.push(thread::current().id() == home)));
                spawn_local(local(hang(started, held)));
            };
            rt.block_on(start.on_thread(worker));
        }
        rt.block_on(started.reaches(setup.threads));
        drop(rt);
        assert_eq!(places.take(), vec![true; setup.threads]);
    });
}

#[test]
fn values_and_unstarted_coroutines_outlive_their_runtime() {
    ALL.each(|setup| {
        let rt = setup.build();
        let mut handle = rt.spawn(|| vec![1, 2]);
        let coroutine = rt.block_on(|| Coro::new(async { Box::new(3) }));
        rt.block_on(async {
            while !handle.is_finished() {
                yield_now().await;
            }
        });
        drop(rt);
        assert_eq!(handle.try_take().unwrap().unwrap(), [1, 2]);
        assert_eq!(*setup.build().block_on(coroutine), 3);
    });
}

#[test]
fn each_drop_runs_every_thread_local_destructor() {
    thread_local!(static HELD: std::cell::Cell<Option<Token>> = const { std::cell::Cell::new(None) });
    OFF_CALLER.each(|setup| {
        let [dropped] = counters();
        for round in 1..=scaled(1000) / setup.threads / 2 {
            drop(setup.builder().on_thread_start(move |_| HELD.set(Some(dropped.token()))).build().unwrap());
            assert_eq!(dropped.get(), round * setup.threads);
        }
    });
}

#[test]
fn an_executor_inside_a_job_does_not_wait_for_ever_for_a_cancelled_coroutine() {
    OFF_CALLER.each(|setup| {
        for kind in KINDS.into_iter().filter(|_| setup.threads > 1) {
            let (rt, [started]) = (setup.build(), counters());
            let handle = rt.spawn(kind.job(move || futures::executor::block_on(Coro::new(hang(started, ())))));
            started.wait_for(1);
            drop(rt);
            assert!(text(handle.wait().unwrap_err().into_panic()).contains("was terminated"));
        }
    });
}

#[test]
fn a_local_parent_outlives_a_child_that_another_thread_had_to_cancel() {
    #[vgjs::coro(local)]
    async fn parent(events: Log<&'static str>, woken: Counter, release: Counter) {
        let _own = OnDrop(move || events.push("parent"));
        let child = local(async move {
            let _own = OnDrop(move || events.push("child"));
            woken.reaches(1).await;
        });
        (child, (|| release.wait_for(1)).on_thread(1)).await;
    }
    Setups(&[3], &[true]).each(|setup| {
        let (events, [woken, release, held, go_on, seat_is_free, done]) = (log(), counters());
        let home = thread::current().id();
        // Holds the other thread between two of its stays as worker 0.
        let on_main_work = move || {
            if thread::current().id() != home && go_on.get() > 0 {
                seat_is_free.meet(2);
                done.wait_for(1);
            }
        };
        let rt = setup.builder().on_main_work(on_main_work).build().unwrap();
        let handle = rt.handle();
        spawn_local(parent(events, woken, release));
        rt.run_pending();
        rt.schedule((move || release.wait_for(1)).on_thread(2));
        spin_until(|| handle.stats().busy == 2);
        let other = thread::spawn(move || drop(rt));

        woken.add();
        handle.spawn((move || (held.add(), go_on.wait_for(1))).on_thread(0));
        held.wait_for(1);
        release.add();
        spin_until(|| handle.stats().busy == 1);
        go_on.add();
        seat_is_free.meet(2);
        handle.run_pending();
        done.add();
        other.join().unwrap();
        handle.wait_for_termination();
        assert_eq!(events.take(), ["child", "parent"]);
    });
}
