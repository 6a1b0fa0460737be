//! The grammar of children, and their options.

use std::rc::Rc;

use crate::support::*;

#[coro]
async fn double(n: u32) -> u32 {
    2 * n
}

#[coro]
async fn length(text: &str) -> usize {
    text.len()
}

#[test]
fn the_result_has_the_shape_and_order_of_the_children() {
    #[coro]
    async fn body() {
        let text = String::from("four");
        let boxed: Box<dyn FnOnce() -> char + Send> = Box::new(|| 'b');
        let values = (
            || text.len(),
            boxed,
            async { &text[..1] },
            double(1),
            length(&text),
            [double(2), double(3)],
            Some((|| 1, None::<Coro<u32>>)),
            vec![vec![double(5)], vec![], vec![double(6), double(7)]],
            (double(8),),
        )
            .await;
        assert_eq!(values, (4, 'b', "f", 2, 4, [4, 6], Some((1, None)), vec![vec![10], vec![], vec![12, 14]], (16,)));
        let twelve = (|| 1, || 2, || 3, || 4, || 5, || 6, || 7, || 8, || 9, || 10, || 11, || 12).await;
        assert_eq!(twelve, (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12));
    }
    ALL.run(|rt| rt.block_on(body()));
}

#[test]
fn empty_children_finish_at_once_in_every_call() {
    type Work = fn();
    fn empty() -> (Vec<Work>, Option<Work>, [Work; 0]) {
        (Vec::new(), None, [])
    }
    #[coro]
    async fn body(continued: Counter) {
        assert_eq!(empty().await, (vec![], None, []));
        assert_eq!(parallel(empty()).await, (vec![], None, []));
        assert_eq!(spawn(empty().0).await.unwrap(), []);
        assert_eq!(schedule_with_handle(empty().1).await.unwrap(), None);
        assert_eq!(vgjs::blocking::join(empty().1, empty().2), (None, []));
        schedule(empty());
        continuation(empty());
        continuation(move || continued.add());
    }
    ALL.run(|rt| {
        let [continued] = counters();
        assert_eq!(rt.block_on(empty()), (vec![], None, []));
        rt.schedule(empty());
        rt.block_on(body(continued));
        assert_eq!(continued.get(), 1);
    });
}

#[test]
fn each_member_of_a_vector_runs_once_and_keeps_its_place() {
    ALL.run(|rt| {
        for len in [1, 2, 3, 63, 64, 65, 1000, 5000] {
            let mut runs = vec![0; len];
            let closures = runs.iter_mut().enumerate().map(|(index, runs)| move || (*runs += 1, index).1);
            assert!(rt.block_on(join_all(closures)).into_iter().eq(0..len));
            let coroutines =
                runs.iter_mut().enumerate().map(|(index, runs)| KINDS[index % 2].job(move || (*runs += 1, index).1));
            assert!(rt.block_on(coroutines.collect::<Vec<_>>()).into_iter().eq(0..len));
            assert_eq!(runs, vec![2; len]);
        }
    });
}

#[test]
fn a_coroutine_does_nothing_until_it_is_started() {
    ALL.run(|rt| {
        let [dropped] = counters();
        rt.block_on(async move {
            let made = (KINDS.map(|kind| kind.job(dropped.unrun())), join_all([dropped.unrun(), dropped.unrun()]));
            yield_now().await;
            assert_eq!(dropped.get(), 0);
            drop((made, local(dropped.unrun())));
        });
        assert_eq!(dropped.get(), 5);
    });
}

#[test]
fn ordinary_async_code_can_await_children() {
    async fn plain() -> ((u32, u32), Vec<u32>, u32) {
        (parallel((double(1), || 3)).await, join_all((0..3).map(double)).await, double(5).await)
    }
    ALL.run(|rt| assert_eq!(rt.block_on(plain()), ((2, 3), vec![0, 2, 4], 10)));
}

#[test]
fn coroutines_that_foreign_code_polls_run_in_parallel() {
    PARALLEL.run(|rt| {
        let [all] = counters();
        let coroutines = [1, 2].map(|n| Coro::new(async move { (all.meet(2), n).1 }));
        assert_eq!(rt.block_on(futures::future::join_all(coroutines)), [1, 2]);
    });
}

#[test]
fn generic_code_can_pass_children_on() {
    fn twice<M, C: Children<M> + Clone>(children: C) -> [C::Output; 2] {
        block_on([children.clone(), children])
    }
    ALL.run(|rt| assert_eq!(rt.block_on(|| twice((|| 1, || 'a').with_name("pair").with_id(7))), [(1, 'a'); 2]));
}

#[test]
fn local_children_mix_with_others() {
    #[coro(local)]
    async fn body(shared: Rc<u32>) -> (Rc<u32>, u32, u32) {
        (local(|| shared.clone()), double(2), local(async { (yield_now().await, *shared).1 })).await
    }
    ALL.run(|rt| {
        let sum = rt.block_on(|| {
            let (a, b, c) = block_on(body(Rc::new(1)));
            *a + b + c + *spawn_local(body(a)).wait().unwrap().0
        });
        assert_eq!(sum, 7);
    });
}

#[test]
fn on_thread_holds_for_each_member_that_has_no_thread_of_its_own() {
    ALL.run(|rt| {
        for worker in 0..rt.setup.threads {
            let group = || (here, vec![KINDS.map(|kind| kind.job(here))], here.on_thread(0), join_all([here; 2]));
            let expected = (worker, vec![[worker; 2]], 0, vec![worker; 2]);
            assert_eq!(rt.block_on(group().on_thread(worker)), expected);
            assert_eq!(rt.block_on(parallel(group()).on_thread(worker)), expected);
            assert_eq!(rt.spawn(group().on_thread(worker)).wait().unwrap(), expected);
        }
    });
}

#[test]
fn the_last_option_given_wins() {
    ALL.run(|rt| {
        let last = rt.setup.last();
        let places = (here.on_thread(99).on_thread(last), Coro::new(async { here() }).on_thread(99).on_thread(last));
        assert_eq!(rt.block_on(places), (last, last));
    });
}

#[test]
fn the_children_of_a_bound_job_are_not_bound() {
    #[coro]
    async fn parent() -> (usize, usize, usize) {
        let [both] = counters();
        let child = || (both.meet(2), here()).1;
        let (a, b) = (child, child).await;
        (a, b, here())
    }
    PARALLEL.run(|rt| {
        let (a, b, after) = rt.block_on(parent().on_thread(1));
        assert!(a != b && after == 1);
    });
}

#[test]
fn a_moved_coroutine_stays_across_awaits_and_its_parent_does_not_move() {
    #[coro]
    async fn child(target: usize) {
        move_to(target).await;
        for worker in 0..vgjs::current_num_threads() {
            here.on_thread(worker).await;
            assert_eq!(here(), target);
            spawn(here.on_thread(worker)).await.unwrap();
            yield_now().await;
            assert_eq!(here(), target);
        }
    }
    #[coro]
    async fn parent(target: usize) -> usize {
        child(target).await;
        here()
    }
    ALL.run(|rt| assert_eq!(rt.block_on(parent(rt.setup.last()).on_thread(0)), 0));
}

#[test]
fn move_to_any_lets_a_coroutine_leave_a_stuck_worker() {
    PARALLEL.run(|rt| {
        let [stuck, left] = counters();
        let place = rt.block_on(async move {
            move_to(1).await;
            schedule((move || (stuck.add(), left.wait_for(1)).1).on_thread(1));
            move_to_any().await;
            stuck.reaches(1).await;
            left.add();
            here()
        });
        assert_ne!(place, 1);
    });
}

#[test]
fn a_call_that_gives_nothing_takes_children_that_never_return() {
    fn fatal() -> ! {
        panic!("fatal")
    }
    #[coro]
    async fn endless() -> ! {
        loop {
            yield_now().await;
        }
    }
    ALL.run(|rt| {
        let [turns] = counters();
        let turn = move || {
            turns.add();
            assert!(turns.get() < 3, "third turn");
        };
        let looping = move || {
            schedule(move || {
                loop {
                    turn();
                }
            });
        };
        assert_eq!(panic_of(|| rt.block_on(looping)), "third turn");
        assert_eq!(panic_of(|| rt.block_on(|| continuation(fatal))), "fatal");

        let [started] = counters();
        let parent = rt.spawn(move || {
            schedule(endless());
            schedule(async move {
                loop {
                    started.add();
                    yield_now().await;
                }
            });
        });
        rt.block_on(started.reaches(1));
        parent.cancel();
        assert_cancelled(parent);
    });
}

#[test]
fn a_call_that_gives_nothing_takes_coroutines_that_gather_nothing() {
    ALL.run(|rt| {
        let [ran] = counters();
        let work = move || ran.add();
        rt.block_on(move || {
            schedule(parallel((work, [work; 2], vec![work])));
            schedule(Some(join_all([work, work])));
            continuation(par_map(0..3, move |_| work()));
        });
        assert_eq!(ran.get(), 9);
    });
}
