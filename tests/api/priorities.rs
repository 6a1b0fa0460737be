//! High work overtakes, and background work stays out of a frame's way.

use Priority::{Background, High, Normal};

use crate::support::*;

#[test]
fn work_from_outside_starts_in_order_of_priority() {
    ALL.drive(|rt| {
        let order = log();
        let release = rt.occupy(0..rt.setup.threads);
        let step = |priority| (move || order.push(priority)).with_priority(priority).on_thread(rt.setup.last());
        let handles = [Normal, High, Normal, High].map(|priority| rt.spawn(step(priority)));
        release.add();
        handles.into_iter().for_each(|handle| handle.wait().unwrap());
        assert_eq!(order.take(), [High, High, Normal, Normal]);
    });
}

#[test]
fn high_overtakes_a_backlog_and_its_descendants_do_too() {
    let starts: [fn(Log<Priority>); 3] = [
        |order| schedule(urgent(order).with_priority(High)),
        |order| drop(spawn(urgent(order).with_priority(High))),
        |order| schedule(vec![urgent(order)].with_priority(High)),
    ];
    #[coro]
    async fn urgent(order: Log<Priority>) {
        let step = move || order.push(High);
        (step, vec![step; 10], move || (schedule(step), continuation(step), spawn(step)).0).await;
    }
    SOLE.run(move |rt| {
        for start in starts {
            let order = log();
            let backlog = move || (0..100).for_each(|_| schedule(move || order.push(Normal)));
            rt.block_on(|| (backlog(), start(order), backlog()));
            assert_eq!(order.take(), [vec![High; 14], vec![Normal; 200]].concat());
        }
    });
}

#[test]
fn siblings_start_in_order_of_priority() {
    #[coro]
    async fn body(order: Log<Priority>) {
        let step = |priority| (move || order.push(priority)).with_priority(priority);
        (step(Background), step(Normal), step(High)).await;
        vec![step(Normal), step(Background), step(High)].await;
    }
    SOLE.run(|rt| {
        let order = log();
        rt.block_on(body(order));
        assert_eq!(order.take(), [High, Normal, Background].repeat(2));
    });
}

#[test]
fn high_work_from_outside_interrupts_a_long_tree() {
    ALL.drive(|rt| {
        let [started, done] = counters();
        #[coro]
        async fn busy(started: Counter, done: Counter) {
            started.add();
            while done.get() == 0 {
                (|| (), || ()).await;
            }
        }
        let trees: Vec<_> =
            (0..rt.setup.threads).map(|worker| rt.spawn(busy(started, done).on_thread(worker))).collect();
        started.wait_for(rt.setup.threads);
        rt.spawn((move || done.add()).with_priority(High));
        assert!(trees.into_iter().all(|tree| tree.wait().is_ok()));
    });
}

#[test]
fn background_work_and_its_descendants_leave_worker_0_free_for_frames() {
    PARALLEL.drive(|rt| {
        for kind in KINDS {
            let ([started, loaded], places) = (counters(), log());
            let load = move || kind.job(move || (places.push(here()), started.add(), loaded.wait_for(1)).2);
            let assets = move || (0..10).for_each(|_| schedule(async move { _ = parallel((load(), load())).await }));
            let loading = rt.spawn(assets.with_priority(Background));
            started.wait_for(rt.setup.last());
            for _ in 0..20 {
                assert_eq!(rt.block_on((here, vec![kind.job(here)])), (0, vec![0]));
            }
            assert_eq!(started.get(), rt.setup.last());
            loaded.add();
            // Waiting sooner would raise the priority of what is left.
            spin_until(|| loading.is_finished());
            loading.wait().unwrap();
            let places = places.take();
            assert!(places.len() == 20 && !places.contains(&0), "{places:?}");
        }
    });
}

#[test]
fn worker_0_runs_background_work_that_is_bound_to_it_or_that_it_blocks_on() {
    ON_CALLER.run(|rt| {
        let release = rt.occupy(1..rt.setup.threads);
        let background = || here.with_priority(Background);
        assert_eq!(rt.block_on(rt.spawn(background().on_thread(0))).unwrap(), 0);
        assert_eq!(rt.block_on(background()), 0);
        assert_eq!(rt.block_on(vec![(background(), here)]), [(0, 0)]);
        assert_eq!(rt.spawn(background()).wait().unwrap(), 0);
        release.add();
    });
}

#[test]
fn background_work_finishes_beside_endless_frames() {
    #[coro]
    async fn frames(yielding: bool, loaded: Counter) {
        while loaded.get() == 0 {
            if yielding { yield_now().await } else { (|| (), || ()).await.0 }
        }
    }
    Setups(&[1, 2], &[true]).run(|rt| {
        for yielding in [false, true] {
            let [loaded] = counters();
            let all = (0..rt.setup.threads)
                .map(|worker| rt.spawn(frames(yielding, loaded).on_thread(worker)))
                .collect::<Vec<_>>();
            rt.spawn((move || loaded.add()).with_priority(Background));
            assert!(rt.block_on(all).iter().all(Result::is_ok));
        }
    });
}

#[test]
fn a_parent_keeps_its_own_priority_after_a_child_of_another() {
    #[coro]
    async fn parent(order: Log<Priority>) {
        (|| ()).with_priority(High).await;
        schedule(move || order.push(Normal));
        schedule((move || order.push(High)).with_priority(High));
        schedule(move || order.push(Normal));
    }
    SOLE.run(|rt| {
        let order = log();
        rt.block_on(parent(order));
        assert_eq!(order.take(), [High, Normal, Normal]);
    });
}

#[test]
fn high_work_starts_between_two_siblings() {
    SOLE.run(|rt| {
        for (count, name) in [(3, None), (40, None), (3, Some("with options"))] {
            let order = log();
            let sibling = |index| {
                let job = parallel(move || {
                    (index == 0).then(|| spawn((move || order.push(High)).with_priority(High)));
                    order.push(Normal);
                });
                name.into_iter().fold(job, ScopedCoro::with_name)
            };
            rt.block_on(join_all((0..count).map(sibling)));
            assert_eq!(order.take()[..3], [Normal, High, Normal]);
        }
    });
}

#[test]
fn high_work_interrupts_background_work_that_has_waited_for_its_turn() {
    #[coro]
    async fn frames(loaded: Counter) {
        while loaded.get() == 0 {
            (|| (), || ()).await;
        }
    }
    #[coro]
    async fn load(order: Log<Priority>, loaded: Counter) {
        spawn((move || order.push(High)).with_priority(High));
        (move || order.push(Background)).await;
        loaded.add();
    }
    SOLE.run(|rt| {
        let (order, [loaded]) = (log(), counters());
        rt.spawn(load(order, loaded).with_priority(Background));
        rt.block_on(frames(loaded));
        assert_eq!(order.take(), [High, Background]);
    });
}
