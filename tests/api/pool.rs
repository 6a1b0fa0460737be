//! The workers: their threads, their number, their statistics, and their sleep.

use std::thread;

use vgjs::{BuildError, MAX_THREADS, WorkerStats};

use crate::support::*;

fn total(rt: &Rig, count: fn(&WorkerStats) -> u64) -> u64 {
    rt.stats().workers.iter().map(count).sum()
}

/// Waits until every worker that has a thread of its own is asleep, which is when its sleep grows.
fn settle(rt: &Rig) {
    spin_until(|| {
        let before = rt.stats().workers;
        thread::yield_now();
        let workers = before.iter().zip(rt.stats().workers).skip(usize::from(rt.setup.on_caller));
        workers.into_iter().all(|(then, now)| now.sleeps == then.sleeps && now.time_asleep > then.time_asleep)
    });
}

/// The workers that take part when `parties` jobs must all run at once.
fn crowd(rt: &Rig, parties: usize) -> Vec<usize> {
    let [all] = counters();
    let mut places = rt.block_on(vec![|| (all.meet(parties), here()).1; parties]);
    places.sort_unstable();
    places
}

#[test]
fn each_started_thread_has_its_name_and_its_callbacks_around_its_jobs() {
    ALL.each(|setup| {
        let events = log();
        let note = move |event, index| events.push((index, event, thread::current().name().map(String::from)));
        let builder = setup.builder().thread_name(|index| format!("game-{index}"));
        let rt =
            builder.on_thread_start(move |index| note(0, index)).on_thread_stop(move |index| note(2, index)).build();
        let started = usize::from(setup.on_caller)..setup.threads;
        started.clone().for_each(|worker| rt.as_ref().unwrap().schedule((move || note(1, here())).on_thread(worker)));
        drop(rt);
        let mut events = events.take();
        events.sort_by_key(|event| event.0);
        let expected = started.flat_map(|index| [0, 1, 2].map(|event| (index, event, Some(format!("game-{index}")))));
        assert_eq!(events, expected.collect::<Vec<_>>());
    });
}

#[test]
fn only_use_current_thread_makes_the_caller_a_worker() {
    ALL.each(|setup| {
        let (rt, caller) = (setup.build(), thread::current().id());
        assert_eq!(rt.block_on((|| thread::current().id() == caller).on_thread(0)), setup.on_caller);
        assert_eq!(vgjs::current_thread_index(), setup.on_caller.then_some(0));
        assert_eq!(rt.block_on(|| vgjs::Handle::current().block_on(vgjs::current_num_threads)), setup.threads);
        drop(rt);
        assert_eq!(vgjs::current_thread_index(), None);
    });
}

#[test]
fn workers_get_the_stack_size_asked_for() {
    fn dive(depth: usize) -> usize {
        let frame = std::hint::black_box([1_u8; 1 << 16]);
        usize::from(frame[depth]) + if depth == 0 { 0 } else { dive(depth - 1) }
    }
    let rt = Runtime::builder().num_threads(1).stack_size(64 << 20).build().unwrap();
    assert_eq!(watchdog(move || rt.block_on(|| dive(99))), 100);
}

#[test]
fn sixty_four_workers_share_the_cores() {
    Setups(&[64], &[false, true]).run(|rt| {
        assert!(crowd(rt, 64).into_iter().eq(0..64));
        assert_eq!(rt.block_on(par_reduce(0..100_000, || 0, |n| n as u64, |a, b| a + b)), 4_999_950_000);
    });
}

#[test]
fn a_resized_pool_uses_just_its_workers_and_retired_ones_serve_bound_work() {
    ALL.run(|rt| {
        for count in [9, 3, 1, 4] {
            rt.set_num_threads(count).unwrap();
            settle(rt);
            assert_eq!(rt.block_on(vgjs::current_num_threads), count);
            assert!(crowd(rt, count).into_iter().eq(0..count));
            assert!(rt.block_on(vec![here; 200]).into_iter().all(|place| place < count));
            assert_eq!(rt.block_on((|| (vgjs::blocking::join(|| (), || ()), here()).1).on_thread(8)), 8);
            assert_eq!(rt.stats().workers.len(), 9);
        }
    });
}

#[test]
fn an_impossible_size_leaves_the_pool_as_it_was() {
    ALL.run(|rt| {
        assert!(matches!(rt.set_num_threads(0), Err(BuildError::ZeroThreads)));
        assert!(matches!(rt.set_num_threads(MAX_THREADS + 1), Err(BuildError::TooManyThreads(_))));
        assert_eq!(rt.block_on(vgjs::current_num_threads), rt.setup.threads);
    });
}

#[test]
fn resizing_under_load_loses_no_job() {
    #[coro]
    async fn leaves(depth: usize, ran: Counter) -> usize {
        if depth == 0 {
            schedule((move || ran.add()).with_priority([Priority::High, Priority::Background][ran.get() % 2]));
            yield_now().await;
            return 1;
        }
        if depth == 3 {
            vgjs::set_num_threads(1 + ran.get() % 7).unwrap();
        }
        let (left, right) = (leaves(depth - 1, ran), || block_on(leaves(depth - 1, ran))).await;
        left + right
    }
    ALL.drive(|rt| {
        let [ran] = counters();
        let load = rt.spawn([(); 4].map(|()| leaves(7, ran)));
        for count in (1..=8).cycle().take_while(|_| !load.is_finished()) {
            rt.set_num_threads(count).unwrap();
            thread::yield_now();
        }
        assert_eq!((load.wait().unwrap(), ran.get()), ([128; 4], 512));
    });
}

#[test]
fn the_queue_of_a_worker_that_retires_is_taken_over() {
    PARALLEL.run(|rt| {
        let [ran] = counters();
        let retiring = move || {
            (0..50).for_each(|_| schedule(move || ran.add()));
            schedule((move || ran.add()).with_priority(Priority::Background));
            vgjs::set_num_threads(1).unwrap();
            schedule(move || ran.add());
            ran.wait_for(52);
        };
        rt.block_on(retiring.on_thread(1));
        assert_eq!(ran.get(), 52);
    });
}

#[test]
fn stats_count_jobs_steals_and_busy_workers() {
    ALL.drive(|rt| {
        let before = total(rt, |worker| worker.jobs_run);
        rt.block_on((vec![|| (); 100], yield_now(), || schedule([|| (); 8])));
        assert_eq!(total(rt, |worker| worker.jobs_run) - before, 110);

        let release = rt.occupy(0..rt.setup.threads);
        assert_eq!(rt.stats().busy, rt.setup.threads);
        release.add();
        spin_until(|| rt.stats().busy == 0);

        let before = total(rt, |worker| worker.steals);
        rt.block_on(|| crowd(rt, rt.setup.threads));
        assert!(total(rt, |worker| worker.steals) - before >= rt.setup.last() as u64);
    });
}

#[test]
fn a_lone_job_wakes_only_a_few_of_many_workers() {
    Setups(&[32], &[false]).run(|rt| {
        settle(rt);
        let before = total(rt, |worker| worker.sleeps);
        for _ in 0..20 {
            rt.spawn(|| ()).wait().unwrap();
            settle(rt);
        }
        let wakes = total(rt, |worker| worker.sleeps) - before;
        assert!((20..=50).contains(&wakes), "{wakes} wake-ups for 20 jobs");
    });
}

#[test]
fn awaiting_one_child_at_a_time_wakes_nobody() {
    #[coro]
    async fn body() {
        for _ in 0..scaled(50_000) {
            (|| ()).await;
            Coro::new(async {}).await;
        }
    }
    PARALLEL.run(|rt| {
        settle(rt);
        let before = total(rt, |worker| worker.sleeps);
        rt.block_on(body());
        settle(rt);
        let wakes = total(rt, |worker| worker.sleeps) - before;
        assert!(wakes <= 20, "{wakes} wake-ups");
    });
}
