//! `race`, `try_join` and `timeout`: children that are cancelled without their parent.

use std::future::pending;
use std::time::{Duration, Instant};

use vgjs::{Elapsed, is_cancelled, job, race, timeout, try_join};

use crate::support::*;

const SOON: Duration = Duration::from_millis(2);
const NEVER: Duration = Duration::from_secs(3600);

/// Gives `value` once `started` has reached `count`.
async fn after<T>(started: Counter, count: usize, value: T) -> T {
    started.reaches(count).await;
    value
}

/// Waits for ever, as a child that would give a `T`.
async fn stuck<T>(started: Counter, held: impl Sized) -> T {
    hang(started, held).await;
    unreachable!()
}

#[test]
fn a_race_gives_the_first_value_once_the_losers_are_gone() {
    WIDE.run(|rt| {
        let [started, dropped] = counters();
        let loser = || stuck(started, dropped.token());
        assert_eq!(rt.block_on(race((loser(), after(started, 2, 7), loser()))), 7);
        assert_eq!(dropped.get(), 2);
        assert_eq!(rt.block_on(race([job!(async { loser().await }), job!(async { after(started, 3, 8).await })])), 8);
        assert_eq!(dropped.get(), 3);

        let mut many: Vec<_> = (0..100).map(|_| parallel(loser())).collect();
        many.insert(60, parallel(after(started, 103, 9)));
        assert_eq!(rt.block_on(race(many)), 9);
        assert_eq!(dropped.get(), 103);
        assert_eq!(rt.block_on(race((|| 1,))), 1);
    });
}

#[test]
fn members_that_end_together_give_one_value_and_drop_the_others() {
    WIDE.run(|rt| {
        let [made, dropped] = counters();
        for round in 0..scaled(400) {
            let member = |index: usize| {
                KINDS[(round + index) % 2].job(move || (jitter(round * index), made.add(), dropped.token()))
            };
            let winner = rt.block_on(race([1, 2, 3].map(member)));
            assert_eq!(dropped.get() + 1, made.get());
            drop(winner);
        }
    });
}

#[test]
fn a_losing_closure_sees_the_cancel_and_is_waited_for() {
    WIDE_PARALLEL.run(|rt| {
        let ([started], mut last_word) = (counters(), None);
        let slow = || {
            started.add();
            spin_until(is_cancelled);
            last_word = Some("bye");
            1
        };
        assert_eq!(rt.block_on(race((slow, after(started, 1, 2)))), 2);
        assert_eq!(last_word, Some("bye"));
    });
}

#[test]
fn a_member_that_has_lost_before_its_turn_never_starts() {
    SOLE.run(|rt| {
        let [dropped] = counters();
        rt.block_on(race((|| (), dropped.unrun())));
        assert_eq!(rt.block_on(timeout(Duration::ZERO, dropped.unrun())), Err(Elapsed));
        assert_eq!(dropped.get(), 2);
    });
}

#[test]
fn the_cancel_reaches_a_losers_whole_tree_and_spares_the_parent() {
    #[coro]
    async fn tree(started: Counter, dropped: Counter, text: &str) {
        schedule(hang(started, dropped.token()));
        let _handle = schedule_with_handle(hang(started, dropped.token()));
        let leaf = || hang(started, (dropped.token(), OnDrop(|| assert_eq!(text, "borrowed"))));
        _ = (leaf(), race((leaf(), job!(async { _ = timeout(NEVER, leaf()).await }))), endless_loop()).await;
    }
    #[coro]
    async fn endless_loop() {
        loop {
            par_for_each(0..100, |_| ()).await;
            yield_now().await;
        }
    }
    WIDE.run(|rt| {
        let [started, dropped] = counters();
        let parent = rt.spawn(job!(async move {
            let text = String::from("borrowed");
            race((tree(started, dropped, &text), started.reaches(5))).await;
            (dropped.get(), is_cancelled(), (|| 1, || 2).await)
        }));
        assert_eq!(parent.wait().unwrap(), (5, false, (1, 2)));
    });
}

#[test]
fn cancelling_or_terminating_the_parent_gives_it_no_result() {
    WIDE.each(|setup| {
        let (runtime, [started, dropped, went_on]) = (setup.build(), counters());
        let leaf = move || stuck::<Result<(), ()>>(started, dropped.token());
        let start = || {
            runtime.spawn(job!(async move {
                (
                    async { (race((leaf(), leaf())).await, went_on.add()) },
                    async { (try_join([leaf(), leaf()]).await, went_on.add()) },
                    async { (timeout(NEVER, timeout(NEVER, leaf())).await, went_on.add()) },
                )
                    .await
            }))
        };
        let (cancelled, terminated) = (start(), start());
        runtime.block_on(started.reaches(10));
        cancelled.cancel();
        assert_cancelled(cancelled);
        assert_eq!(dropped.get(), 5);
        drop(runtime);
        assert_cancelled(terminated);
        assert_eq!((dropped.get(), went_on.get()), (10, 0));
    });
}

#[test]
fn a_race_that_foreign_code_polls_ends_with_its_runtime() {
    ALL.each(|setup| {
        let (runtime, [started, dropped]) = (setup.build(), counters());
        let mut polled = race([(); 2].map(|()| hang(started, dropped.token()))).into_future();
        runtime.block_on(async { assert!(futures::poll!(&mut polled).is_pending()) });
        runtime.block_on(started.reaches(2));
        drop(runtime);
        assert_eq!(dropped.get(), 2);
    });
}

#[test]
fn a_local_timeout_is_dropped_at_home_when_another_thread_ends_the_runtime() {
    ON_CALLER.each(|setup| {
        let (runtime, [started, dropped]) = (setup.build(), counters());
        let handle = spawn_local(timeout(NEVER, hang(started, dropped.token())));
        runtime.block_on(started.reaches(1));
        let other = runtime.handle();
        std::thread::spawn(move || (other.terminate(), other.wait_for_termination())).join().unwrap();
        drop(runtime);
        assert_cancelled(handle);
        assert_eq!(dropped.get(), 1);
    });
}

#[test]
fn under_a_cancelled_jobs_blocking_call_members_run_and_see_the_cancel() {
    OFF_CALLER.run(|rt| {
        let ([started], seen) = (counters(), log());
        let blocked = rt.spawn(move || {
            started.add();
            spin_until(is_cancelled);
            seen.push(block_on(race((timeout(NEVER, race([is_cancelled])),))));
        });
        started.wait_for(1);
        blocked.cancel();
        _ = blocked.wait();
        assert_eq!(seen.take(), [Ok(true)]);
    });
}

#[test]
fn try_join_gives_the_values_in_their_shape() {
    WIDE.run(|rt| {
        let text = String::from("12");
        let number = || text.parse::<u8>();
        assert_eq!(rt.block_on(try_join((number, async { Ok(&text[1..]) }, || Ok(())))), Ok((12, "2", ())));
        assert_eq!(rt.block_on(try_join([number; 3])), Ok([12; 3]));
        for len in [0, 1, 16, 17, 300] {
            let members = Vec::from_iter((0..len).map(|index| KINDS[index % 2].job(move || Ok::<_, ()>(index))));
            assert_eq!(rt.block_on(try_join(members)), Ok(Vec::from_iter(0..len)));
        }
    });
}

#[test]
fn the_first_error_cancels_the_rest_and_drops_their_values() {
    WIDE.run(|rt| {
        let [started, dropped] = counters();
        let done = || parallel(|| (started.add(), Ok(dropped.token())).1);
        let waiting = || parallel(stuck(started, dropped.token()));
        let failing = |count| parallel(after(started, count, Err("first")));
        assert_eq!(rt.block_on(try_join((done(), waiting(), failing(2)))).err(), Some("first"));
        assert_eq!(rt.block_on(try_join([failing(4), done(), waiting()])).err(), Some("first"));
        assert_eq!(dropped.get(), 4);
        let many = (0..40).flat_map(|_| [done(), waiting()]).chain([failing(84)]);
        assert_eq!(rt.block_on(try_join(Vec::from_iter(many))).err(), Some("first"));
        assert_eq!(dropped.get(), 84);
    });
    WIDE_PARALLEL.run(|rt| {
        let [started] = counters();
        let late = || (started.add(), spin_until(is_cancelled), Err::<(), _>("late")).2;
        assert_eq!(rt.block_on(try_join((late, after(started, 1, Err::<(), _>("first"))))), Err("first"));
    });
}

#[test]
fn a_timeout_gives_the_values_of_children_that_end_in_time() {
    WIDE.run(|rt| {
        let text = String::from("frame");
        for duration in [NEVER, Duration::MAX] {
            let children = (|| text.len(), Kind::Coroutine.job(|| &text[..1]));
            assert_eq!(rt.block_on(timeout(duration, children)), Ok((5, "f")));
        }
    });
}

#[test]
fn a_timeout_cancels_children_that_wait_and_never_early() {
    WIDE.run(|rt| {
        let ([started, dropped], start) = (counters(), Instant::now());
        let children = [(); 3].map(|()| hang(started, dropped.token()));
        assert_eq!(rt.block_on(timeout(SOON, children)), Err(Elapsed));
        assert!(start.elapsed() >= SOON);
        assert_eq!(dropped.get(), 3);
    });
}

#[test]
fn a_timeout_holds_while_every_worker_is_in_a_closure() {
    WIDE.run(|rt| {
        let spinners = vec![|| spin_until(is_cancelled); rt.setup.threads + 2];
        assert_eq!(rt.block_on(timeout(SOON * 5, spinners)), Err(Elapsed));
        // This one has a value, but only after its cancel.
        assert_eq!(rt.block_on(timeout(SOON, || (spin_until(is_cancelled), 1))), Err(Elapsed));
    });
}

#[test]
fn each_timeout_keeps_its_own_deadline() {
    WIDE.run(|rt| {
        assert_eq!(rt.block_on(timeout(NEVER, timeout(SOON, pending::<()>()))), Ok(Err(Elapsed)));
        assert_eq!(rt.block_on(timeout(SOON, timeout(NEVER, pending::<()>()))), Err(Elapsed));
        let timed = |index: u32| {
            job!(async move {
                let (duration, start) = (SOON * (index * 7 % 10) / 4, Instant::now());
                // This leaves the timer set for a deadline that nobody has any more.
                _ = timeout(duration / 2, || ()).await;
                timeout(duration, pending::<()>()).await == Err(Elapsed) && start.elapsed() >= duration
            })
        };
        assert_eq!(rt.block_on(join_all((0..100).map(timed))), [true; 100]);
    });
}

#[test]
fn a_members_panic_cancels_the_others_and_reaches_the_parent() {
    WIDE.run(|rt| {
        for kind in KINDS {
            let [started, dropped] = counters();
            let waiting = || parallel(stuck::<Result<(), ()>>(started, dropped.token()));
            let failing = || kind.job(|| (fail("member"), Ok(())).1);
            assert_panics("member", || rt.block_on(race((waiting(), failing()))));
            assert_panics("member", || {
                rt.block_on(try_join(Vec::from_iter((0..40).map(|_| waiting()).chain([failing()]))))
            });
            assert_panics("member", || rt.block_on(timeout(NEVER, failing())));
            assert_eq!(dropped.get(), 41);
        }
    });
}

#[test]
fn a_losers_panic_reaches_the_parent() {
    WIDE.run(|rt| {
        let [started] = counters();
        let loser = || stuck::<Result<(), ()>>(started, OnDrop(|| fail("destructor")));
        assert_panics("destructor", || rt.block_on(race((loser(), after(started, 1, Ok(()))))));
        assert_panics("destructor", || rt.block_on(try_join((loser(), after(started, 2, Err::<(), _>(()))))));
        assert_panics("destructor", || rt.block_on(timeout(SOON, loser())));
    });
    WIDE_PARALLEL.run(|rt| {
        let [started] = counters();
        let late = || (started.add(), spin_until(is_cancelled), fail("late")).2;
        assert_panics("late", || rt.block_on(race((late, started.reaches(1)))));
    });
}

#[test]
fn further_panics_and_those_of_a_losers_children_are_reported() {
    WIDE.run(|rt| {
        let [started] = counters();
        let loser = || hang(started, OnDrop(|| fail("loser")));
        assert_panics("loser", || rt.block_on(race((loser(), loser(), started.reaches(2)))));
        assert_eq!(rt.setup.strays.take(), ["loser"]);
        // If the cancel comes before the loser has suspended, its child's panic is its own, and the race raises that.
        let nested = || rt.block_on(race((job!(async { _ = (loser(),).await }), started.reaches(3))));
        let raised = std::panic::catch_unwind(std::panic::AssertUnwindSafe(nested)).err();
        raised.into_iter().for_each(|panic| rt.setup.strays.push(text(panic)));
        assert_eq!(rt.setup.strays.take(), ["loser"]);
    });
}

#[test]
fn options_hold_for_each_member() {
    WIDE.run(|rt| {
        let (last, place) = (rt.setup.last(), || Ok::<_, ()>(here()));
        assert_eq!(rt.block_on(try_join([place; 3]).on_thread(last)), Ok([last; 3]));
        assert_eq!(rt.block_on(try_join((place.on_thread(last), place.on_thread(0)))), Ok((last, 0)));
        assert_eq!(rt.block_on(race((here, here)).on_thread(last)), last);
        assert_eq!(rt.block_on(timeout(NEVER, here).with_priority(Priority::Background).on_thread(last)), Ok(last));
    });
}

#[test]
fn deeply_nested_races_finish_and_are_cancelled_without_recursion() {
    #[coro]
    async fn nested(depth: usize, bottom: Counter, ends: bool) -> usize {
        if depth > 0 {
            return race((nested(depth - 1, bottom, ends),)).await + usize::from(!is_cancelled());
        }
        bottom.add();
        if ends { 0 } else { pending().await }
    }
    ONCE.run(|rt| {
        let ([bottom], depth) = (counters(), scaled(100_000));
        assert_eq!(rt.block_on(nested(depth, bottom, true)), depth);
        assert_eq!(rt.block_on(race((nested(depth, bottom, false), after(bottom, 2, 1)))), 1);
    });
}

#[test]
fn an_empty_race_says_what_to_write() {
    assert_panics("at least one", || race(Vec::<fn()>::new()));
    assert_panics("at least one", || race::<_, [fn(); 0]>([]));
}
