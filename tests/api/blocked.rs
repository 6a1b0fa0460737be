//! A blocked job runs what it waits for, and nothing else.

use std::cell::Cell;
use std::sync::Mutex;

use vgjs::blocking::{join, scope};

use crate::support::*;

/// Each way to block on one child.
const WAITS: [fn(ScopedCoro<'static, ()>); 6] = [
    |child| block_on(child),
    |child| join(|| (), child).1,
    |child| join(|| schedule(child), || ()).0,
    |child| scope(|scope| scope.spawn(child)),
    |child| spawn(child).wait().unwrap(),
    |child| schedule_with_handle(child).wait().unwrap(),
];

#[test]
fn every_blocking_call_nests_in_every_other() {
    ALL.run(|rt| {
        let [ran] = counters();
        for kind in KINDS {
            for outer in WAITS {
                for inner in WAITS {
                    let nest = move || block_on(move || outer(kind.job(move || inner(kind.job(move || ran.add())))));
                    rt.block_on(move || join(nest, nest));
                }
            }
        }
        assert_eq!(ran.get(), 2 * 36 * 2);
    });
}

#[test]
fn a_blocked_job_runs_no_stranger() {
    thread_local!(static BLOCKED: Cell<bool> = const { Cell::new(false) });
    ALL.run(|rt| {
        for wait in WAITS {
            let [ran] = counters();
            let stranger = move || (assert!(!BLOCKED.get(), "a stranger ran on a blocked stack"), ran.add()).1;
            let outside = rt.block_on(move || {
                schedule([stranger; 8]);
                schedule(stranger.on_thread(here()));
                let spawned = spawn(stranger.with_priority(Priority::High));
                BLOCKED.set(true);
                wait(ScopedCoro::new(async {
                    for _ in 0..100 {
                        parallel((yield_now(), || ())).await;
                    }
                }));
                BLOCKED.set(false);
                spawned
            });
            outside.wait().unwrap();
            assert_eq!(ran.get(), 10);
        }
    });
}

#[test]
fn a_lock_held_across_a_join_is_not_re_entered() {
    ALL.run(|rt| {
        for kind in KINDS {
            let total = Mutex::new(0);
            let add = || {
                let mut total = total.lock().unwrap();
                let (a, b) = join(kind.job(|| 1), kind.job(|| 2));
                *total += a + b;
            };
            rt.block_on(join_all((0..1000).map(|_| kind.job(add))));
            assert_eq!(total.into_inner().unwrap(), 3000);
        }
    });
}

#[test]
fn a_job_that_waits_for_a_blocked_job_does_not_bury_it() {
    ALL.drive(|rt| {
        for wait in WAITS {
            let ([blocked, slow], events) = (counters(), log());
            let a = rt.spawn(move || {
                wait(ScopedCoro::new(async move {
                    blocked.add();
                    slow.reaches(1).await;
                    events.push('c');
                }));
                events.push('a');
            });
            blocked.wait_for(1);
            let b = rt.spawn(move || a.wait().map(|()| events.push('b')));
            slow.add();
            b.wait().unwrap().unwrap();
            assert_eq!(events.take(), ['c', 'a', 'b']);
        }
    });
}

#[test]
fn a_blocked_worker_runs_a_child_that_is_bound_to_it() {
    ALL.run(|rt| {
        for wait in WAITS {
            let places = log();
            let blocked = move || {
                wait(ScopedCoro::new(async move {
                    move_to(vgjs::current_num_threads() - 1).await;
                    parallel((move || places.push(here())).on_thread(0)).await;
                    move_to(0).await;
                    places.push(here());
                }));
            };
            rt.block_on(blocked.on_thread(0));
            assert_eq!(places.take(), [0, 0]);
        }
    });
}

#[test]
fn a_blocked_worker_runs_background_children() {
    ALL.run(|rt| {
        let [ran] = counters();
        for wait in WAITS {
            let child = move || parallel(move || schedule(move || ran.add())).with_priority(Priority::Background);
            rt.block_on(move || wait(child()));
            rt.block_on((move || wait(child())).with_priority(Priority::Background));
        }
        assert_eq!(ran.get(), 12);
    });
}

#[test]
fn a_blocked_worker_runs_the_continuations_of_its_children() {
    ALL.run(|rt| {
        let [ran] = counters();
        for wait in WAITS {
            rt.block_on(move || {
                let before = ran.get();
                wait(parallel(move || continuation(move || continuation(async move { ran.add() }))));
                assert_eq!(ran.get(), before + 1);
            });
        }
    });
}

#[test]
fn a_blocked_worker_follows_the_handles_that_its_children_await() {
    ALL.run(|rt| {
        let values = rt.block_on(|| {
            let earlier = spawn(|| 1);
            let chained = spawn(async { spawn(async { earlier.await.unwrap() + 1 }).await.unwrap() + 1 });
            (block_on(chained).unwrap(), block_on(async { spawn(|| 4).await.unwrap() }))
        });
        assert_eq!(values, (3, 4));
    });
}

#[test]
fn a_blocked_worker_runs_coroutines_that_foreign_code_polls_for_its_children() {
    ALL.run(|rt| {
        let nested = |n: u32| Coro::new(async move { Coro::new(async move { n * 2 }).await });
        let values = rt.block_on(|| block_on(futures::future::join_all((0..4).map(nested))));
        assert_eq!(values, [0, 2, 4, 6]);
    });
}

#[test]
fn a_blocked_worker_finds_a_handle_deep_in_a_queue() {
    ALL.run(|rt| {
        for kind in KINDS {
            let sum = rt.block_on(move || {
                let mut handles: Vec<_> = (0..300).map(|n| spawn(kind.job(move || n))).collect();
                handles.rotate_left(150);
                handles.into_iter().map(|handle| handle.wait().unwrap()).sum::<usize>()
            });
            assert_eq!(sum, 299 * 150);
        }
    });
}

#[test]
fn a_blocked_worker_can_wait_for_a_job_that_it_has_cancelled() {
    ALL.run(|rt| {
        let [started, dropped] = counters();
        rt.block_on(async move {
            let victim = spawn((hang(started, dropped.token()), hang(started, dropped.token())));
            started.reaches(2).await;
            victim.cancel();
            assert_cancelled(victim);
        });
        assert_eq!(dropped.get(), 2);
    });
}

#[test]
fn workers_that_are_all_blocked_each_finish_their_own_tree() {
    fn fib(n: u32) -> u32 {
        if n < 2 {
            return n;
        }
        let (a, b) = match n % 3 {
            0 => join(|| fib(n - 1), || fib(n - 2)),
            1 => block_on((|| fib(n - 1), Kind::Coroutine.job(|| fib(n - 2)))),
            _ => {
                let handle = spawn(move || fib(n - 1));
                (fib(n - 2), handle.wait().unwrap())
            }
        };
        a + b
    }
    ALL.run(|rt| assert_eq!(rt.block_on([|| fib(14); 8]), [377; 8]));
}

#[test]
fn a_job_can_block_on_another_runtime() {
    ALL.run(|rt| {
        let other = Runtime::builder().num_threads(3).build().unwrap();
        let sizes = rt.block_on(|| {
            let size = vgjs::current_num_threads;
            (other.block_on(size), other.spawn(size).wait().unwrap(), size())
        });
        assert_eq!(sizes, (3, 3, rt.setup.threads));
    });
}

#[test]
fn a_scope_gives_its_value_after_nested_spawns_have_finished() {
    ALL.run(|rt| {
        let mut rows = [[0_u8; 4]; 8];
        let fill = || {
            scope(|scope| {
                for row in &mut rows {
                    scope.spawn(move || {
                        for cell in row {
                            scope.spawn(async move { *cell += 1 });
                        }
                    });
                }
                "filled"
            })
        };
        assert_eq!(rt.block_on(fill), "filled");
        assert_eq!(rows, [[1; 4]; 8]);
    });
}

#[test]
fn any_thread_can_spawn_on_a_scope() {
    ALL.run(|rt| {
        let [ran] = counters();
        rt.block_on(|| {
            scope(|scope| {
                std::thread::scope(|threads| {
                    for kind in KINDS {
                        threads.spawn(move || (0..100).for_each(|_| scope.spawn(kind.job(move || ran.add()))));
                    }
                });
            });
            assert_eq!(ran.get(), 200);
        });
    });
}

#[test]
fn many_threads_can_block_on_one_runtime() {
    ALL.drive(|rt| {
        std::thread::scope(|threads| {
            for _ in 0..4 {
                threads.spawn(|| {
                    for n in 0..100 {
                        let (value, _worker) = rt.block_on((|| n, async { here() }));
                        assert_eq!((value, vgjs::current_thread_index()), (n, None));
                    }
                });
            }
        });
    });
}

#[test]
fn a_finished_tree_is_reported_before_an_unrelated_job_runs() {
    ALL.run(|rt| {
        let [waited] = counters();
        rt.block_on(move || {
            let (sender, receiver) = std::sync::mpsc::channel::<JoinHandle<()>>();
            let three_deep = || schedule(|| schedule(|| ()));
            schedule(move || {
                receiver.recv().unwrap().wait().unwrap();
                waited.add();
            });
            sender.send(schedule_with_handle(three_deep)).unwrap();
        });
        assert_eq!(waited.get(), 1);
    });
}

#[test]
fn a_blocked_worker_runs_bound_work_that_its_children_block_on() {
    #[vgjs::coro]
    async fn through_an_awaited_spawn() -> usize {
        spawn(|| block_on(here.on_thread(0))).await.unwrap()
    }
    PARALLEL.run(|rt| {
        let through_a_handle = || spawn(here.on_thread(0)).wait().unwrap();
        let children = (through_a_handle.on_thread(1), through_an_awaited_spawn().on_thread(1));
        let places = rt.block_on((|| (block_on(children.0), block_on(children.1))).on_thread(0));
        assert_eq!(places, (0, 0));
    });
}

#[test]
fn peeking_at_a_handle_is_not_waiting_for_it() {
    SOLE.run(|rt| {
        let mut stranger = None;
        rt.block_on(|| {
            let handle = stranger.insert(spawn(|| ()));
            block_on(async {
                assert!(futures::FutureExt::now_or_never(&mut *handle).is_none());
                yield_now().await;
                assert!(!handle.is_finished());
            });
        });
    });
}

#[test]
fn a_job_is_a_stranger_again_once_its_handle_is_dropped_however_long_the_chains_before() {
    /// Ordinary async code, which runs no link in place.
    fn chain(depth: usize) -> Coro<()> {
        Coro::new(async move {
            if depth > 0 {
                spawn(chain(depth - 1)).await.unwrap();
            }
        })
    }
    for depth in [3, 200] {
        SOLE.run(move |rt| {
            let [polls] = counters();
            let waits_for_a_moment = async move {
                chain(depth).await;
                let mut handle = spawn(async move {
                    for _ in 0..50 {
                        polls.add();
                        yield_now().await;
                    }
                });
                while polls.get() == 0 {
                    assert!(futures::poll!(&mut handle).is_pending());
                    yield_now().await;
                }
                drop(handle);
                let before = polls.get();
                for _ in 0..100 {
                    yield_now().await;
                }
                assert_eq!(polls.get(), before, "{depth}");
            };
            rt.block_on(|| block_on(waits_for_a_moment));
        });
    }
}
