//! Worker 0 inside an event loop that somebody else owns.

use std::rc::Rc;

use crate::support::*;

/// Calls `run_pending` only when `on_main_work` has asked for it, until `done`.
fn event_loop(rt: &Runtime, asked: Counter, done: impl Fn() -> bool) {
    let mut answered = 0;
    while !done() {
        asked.wait_for(answered + 1);
        answered = asked.get();
        rt.run_pending();
    }
}

fn build(setup: Setup, asked: Counter) -> Runtime {
    setup.builder().on_main_work(move || asked.add()).build().unwrap()
}

#[test]
fn run_pending_runs_what_is_bound_to_worker_0_and_counts_it() {
    ON_CALLER.run(|rt| {
        let places = log();
        assert_eq!(rt.run_pending(), 0);
        (0..3).for_each(|_| rt.schedule((move || places.push(here())).on_thread(0)));
        assert!(places.take().is_empty());
        assert_eq!((vgjs::run_pending(), places.take(), rt.run_pending()), (3, vec![0; 3], 0));
    });
}

#[test]
fn run_pending_leaves_other_work_to_the_other_workers_if_there_are_any() {
    ON_CALLER.run(|rt| {
        let release = rt.occupy(1..rt.setup.threads);
        let [ran] = counters();
        rt.schedule(move || ran.add());
        rt.schedule((move || schedule(move || ran.add())).on_thread(0));
        rt.run_pending();
        assert_eq!(ran.get(), if rt.setup.threads == 1 { 2 } else { 0 });
        release.add();
        ran.wait_for(2);
    });
}

#[test]
fn run_pending_returns_although_a_job_never_ends() {
    fn chain(rounds: Counter) {
        rounds.add();
        continuation((move || chain(rounds)).on_thread(0));
    }
    ON_CALLER.run(|rt| {
        let [yields, links] = counters();
        let yielding = async move {
            loop {
                yields.add();
                yield_now().await;
            }
        };
        rt.spawn(yielding.on_thread(0));
        assert!(rt.run_pending() >= 1 && yields.get() >= 1);
        rt.spawn((move || chain(links)).on_thread(0));
        assert!(rt.run_pending() >= 1 && links.get() >= 1);
    });
}

#[test]
fn run_pending_returns_although_a_lone_job_never_suspends() {
    fn chain(rounds: Counter) {
        rounds.add();
        continuation((move || chain(rounds)).on_thread(0));
    }
    #[coro]
    async fn forking(rounds: Counter) {
        loop {
            (|| rounds.add()).on_thread(0).await;
        }
    }
    ON_CALLER.run(|rt| {
        let [links, forks] = counters();
        for (rounds, endless) in [(links, Coro::new(async move { chain(links) })), (forks, forking(forks))] {
            let handle = rt.spawn(endless.on_thread(0));
            assert_eq!(rt.run_pending(), 1);
            let before = rounds.get();
            assert!(rt.run_pending() >= 1 && rounds.get() > before);
            handle.cancel();
            assert!(handle.wait().is_err());
        }
    });
}

#[test]
fn on_main_work_is_called_for_every_arrival() {
    #[coro]
    async fn commute(trips: Counter) {
        for step in 0..500 {
            move_to(vgjs::current_num_threads() - 1).await;
            jitter(step);
            move_to(0).await;
            match step % 4 {
                0 => yield_now().await,
                1 => (|| (), vec![|| (); 3]).await.0,
                2 => spawn(|| ()).await.unwrap(),
                _ => (|| schedule(|| ())).with_priority(Priority::Background).await,
            }
            trips.add();
        }
    }
    ON_CALLER.each(|setup| {
        let [asked, trips] = counters();
        let rt = build(setup, asked);
        let handle = rt.spawn(commute(trips));
        event_loop(&rt, asked, || trips.get() == 500);
        assert!(handle.wait().is_ok());
    });
}

#[test]
fn on_main_work_is_called_for_what_a_block_on_left_behind_and_for_foreign_wakes() {
    ON_CALLER.each(|setup| {
        let [asked, waiting, go, done] = counters();
        let rt = build(setup, asked);
        let state = Rc::new(done);
        let job = local(async move { (waiting.add(), go.reaches(1).await, state.add()).2 });
        rt.block_on(local(|| drop(spawn_local(job))));
        let waker = std::thread::spawn(move || (waiting.wait_for(1), go.add()));
        event_loop(&rt, asked, || done.get() == 1);
        assert!(waker.join().is_ok());
    });
}

#[test]
fn on_main_work_is_not_called_for_work_that_others_can_run() {
    Setups(&[2, 8], &[true]).each(|setup| {
        let [asked, ran] = counters();
        let rt = build(setup, asked);
        rt.block_on((|| schedule((|| ()).on_thread(0))).on_thread(1));
        rt.schedule(move || schedule(move || ran.add()));
        ran.wait_for(1);
        assert_eq!(asked.get(), 0);
    });
}
