//! The frame comes first: giving way, the quota of Background work, and lending priority.

use std::time::Duration;

use vgjs::Priority::{Background, High, Normal};
use vgjs::prelude::*;
use vgjs::sim;

use crate::support::*;

const ITEM: Duration = ms(1);

/// What a level that is loading is made of.
#[derive(Clone, Copy, Debug)]
pub enum Loading {
    Loop,
    JoinAll,
    ChainsOfAwaits,
    LongClosures,
}

pub const LOADINGS: &[Loading] = &[Loading::Loop, Loading::JoinAll, Loading::ChainsOfAwaits, Loading::LongClosures];

/// Background work for every worker, for longer than any test lasts.
#[derive(Clone, Copy)]
pub struct Loader {
    /// The workers that are in it.
    pub running: &'static Level,
    pub on_worker_0: &'static Events,
    pub stop: &'static Flag,
}

impl Loader {
    pub fn start(runtime: &vgjs::Handle, workers: usize, loading: Loading) -> Self {
        let loader = Self { running: shared(), on_worker_0: shared(), stop: shared() };
        let start = |job: Coro<()>| drop(runtime.spawn(job.with_priority(Background)));
        match loading {
            Loading::Loop => start(batch(Batch::Loop, 400 * workers, move |_| loader.item(ITEM))),
            Loading::JoinAll => start(loader.join_all(400 * workers)),
            Loading::ChainsOfAwaits => (0..2 * workers).for_each(|_| start(loader.chain(400, ITEM))),
            Loading::LongClosures => (0..2 * workers).for_each(|_| {
                drop(runtime.spawn((move || loader.item(ms(300))).with_priority(Background)));
            }),
        }
        loader
    }

    fn item(self, cost: Duration) {
        if !self.stop.is_set() {
            if vgjs::current_thread_index() == Some(0) {
                self.on_worker_0.note();
            }
            self.running.during(|| sim::work(cost));
        }
    }

    #[vgjs::coro]
    async fn chain(self, len: usize, cost: Duration) {
        for _ in (0..len).take_while(|_| !self.stop.is_set()) {
            (move || self.item(cost)).await;
        }
    }

    #[vgjs::coro]
    async fn join_all(self, len: usize) {
        join_all((0..len / 4).map(|_| self.chain(4, ITEM))).await;
    }
}

/// Runs frames of eight items a worker, 2 ms apart, as loops and vectors by turns. Gives the longest.
#[vgjs::coro]
pub async fn frames(count: usize, workers: usize, priority: Priority) -> Duration {
    let mut longest = Duration::ZERO;
    for way in [Batch::Loop, Batch::Vector].into_iter().cycle().take(count) {
        sim::work(ms(2));
        let start = sim::now();
        batch(way, 8 * workers, |_| sim::work(ITEM)).with_priority(priority).await;
        longest = longest.max(sim::now() - start);
    }
    longest
}

#[test]
fn frames_beside_a_loading_level_lose_only_its_quota() {
    judge_with_seeds(2, SEVERAL, &pairs(LOADINGS, &[Normal, High]), |workers, (loading, priority)| {
        let runtime = with_caller(workers);
        let alone = runtime.block_on(frames(2, workers, priority));
        let loader = Loader::start(&runtime.handle(), workers, loading);
        let beside = runtime.block_on(frames(26, workers, priority));
        loader.stop.set();
        // 1.4 where the quota is a quarter. With fewer than four workers, it is more.
        let bound = 1.05 * workers as f64 / (workers - quota(workers)) as f64;
        [
            at_most("the longest frame over that alone", beside.div_duration_f64(alone), bound),
            at_most("Background workers", loader.running.take_peak(), quota(workers)),
            at_most("Background items on worker 0", loader.on_worker_0.count(), 0),
        ]
    });
}

#[test]
fn background_work_alone_has_every_worker_but_the_first() {
    judge(SEVERAL, LOADINGS, |workers, loading| {
        let runtime = pool(workers);
        let loader = Loader::start(&runtime.handle(), workers, loading);
        sim::sleep(ms(10));
        loader.stop.set();
        [
            at_least("Background workers", loader.running.take_peak(), workers - 1),
            at_most("Background items on worker 0", loader.on_worker_0.count(), 0),
        ]
    });
}

#[test]
fn the_quota_lapses_50_ms_after_the_last_urgent_work() {
    judge(SEVERAL, &pairs(LOADINGS, &[Normal, High]), |workers, (loading, priority)| {
        let runtime = pool(workers);
        runtime.block_on((|| sim::work(ITEM)).with_priority(priority));
        let loader = Loader::start(&runtime.handle(), workers, loading);
        let [before, after] = [ms(45), ms(15)].map(|time| (sim::sleep(time), loader.running.take_peak()).1);
        loader.stop.set();
        [
            at_most("Background workers for 45 ms", before, quota(workers)),
            at_least("Background workers for 45 ms", before, 1),
            at_least("Background workers by 60 ms", after, workers - 1),
            at_most("Background items on worker 0", loader.on_worker_0.count(), 0),
        ]
    });
}

#[test]
fn the_quota_holds_for_as_long_as_one_urgent_closure_runs() {
    judge(SEVERAL, LOADINGS, |workers, loading| {
        let runtime = pool(workers);
        let _urgent = runtime.spawn(|| sim::work(ms(120)));
        sim::sleep(ms(1));
        let loader = Loader::start(&runtime.handle(), workers, loading);
        sim::sleep(ms(120 + 40));
        loader.stop.set();
        [at_most("Background workers", loader.running.take_peak(), quota(workers))]
    });
}

#[test]
fn background_work_that_has_the_workers_shrinks_to_its_quota() {
    // A running closure is never interrupted, so long ones are left out.
    judge(SEVERAL, &LOADINGS[..3], |workers, loading| {
        let runtime = with_caller(workers);
        let loader = Loader::start(&runtime.handle(), workers, loading);
        sim::sleep(ms(20));
        runtime.block_on(frames(1, workers, Normal));
        loader.running.take_peak();
        runtime.block_on(frames(4, workers, Normal));
        loader.stop.set();
        [at_most("Background workers after the first frame", loader.running.take_peak(), quota(workers))]
    });
}

#[test]
fn less_urgent_work_gives_way_at_its_next_boundary() {
    let priorities = [(Normal, High), (Background, Normal), (Background, High)];
    judge(ONE_OR_MORE, &pairs(ENDLESS, &priorities), |workers, (kind, (busy, urgent))| {
        let (runtime, load, started) = (pool(workers), Load::new(kind, ITEM), shared::<Events>());
        let _load = load.spawn(&runtime, workers, busy);
        // Background work may keep its quota.
        let jobs = if busy == Background { (workers - quota(workers)).max(1) } else { workers };
        let job = || {
            started.note();
            sim::work(ms(20));
        };
        let start = sim::now();
        (0..jobs).for_each(|_| drop(runtime.spawn(job.with_priority(urgent))));
        let time = started.wait(start, jobs, ms(100));
        load.stop.set();
        [at_most("until each worker has started one", time, ITEM + us(200))]
    });
}

#[derive(Clone, Copy, Debug)]
enum Waits {
    Wait,
    Await,
}

#[vgjs::coro]
async fn wait_for(handle: JoinHandle<()>, waits: Waits) -> Duration {
    let start = sim::now();
    match waits {
        Waits::Wait => handle.wait().unwrap(),
        Waits::Await => handle.await.unwrap(),
    }
    sim::now() - start
}

#[test]
fn awaiting_a_queued_background_job_is_as_quick_as_waiting_for_it() {
    #[vgjs::coro]
    async fn waiter(queued: usize, waits: Waits, stop: &'static Flag) -> Duration {
        let job = move |index| move || stop.work(if index == queued / 2 { Duration::ZERO } else { ms(5) });
        let mut handles: Vec<_> = (0..queued).map(|index| spawn(job(index).with_priority(Background))).collect();
        let (handle, start) = (handles.swap_remove(queued / 2), sim::now());
        match waits {
            Waits::Wait => handle.wait().unwrap(),
            Waits::Await => handle.await.unwrap(),
        }
        sim::now() - start
    }
    let cases = pairs(&pairs(&[Waits::Wait, Waits::Await], &[1, 100]), &["on the caller's thread", "in a pool"]);
    judge(ONE_OR_MORE, &cases, |workers, ((waits, queued), place)| {
        let runtime = if place == "in a pool" { pool(workers) } else { with_caller(workers) };
        let load = Load::new(Endless::AwaitsClosures, us(500));
        let _load = load.spawn(&runtime, workers - 1, Normal);
        load.stop.set_after(ms(300));
        let time = runtime.block_on(waiter(queued, waits, load.stop));
        load.stop.set();
        [at_most("the wait", time, us(100))]
    });
}

#[test]
fn waiting_lends_priority_to_the_whole_tree() {
    let cases = pairs(&pairs(&[Waits::Wait, Waits::Await], BATCHES), &["queued", "started"]);
    judge(ONE_OR_MORE, &cases, |workers, ((waits, way), state)| {
        let (runtime, load) = (pool(workers), Load::new(Endless::Forks, us(500)));
        let start = || runtime.spawn(batch(way, 8 * workers, |_| sim::work(ITEM)).with_priority(Background));
        let early = (state == "started").then(|| (start(), sim::sleep(us(500))).0);
        let _load = load.spawn(&runtime, workers, Normal);
        load.stop.set_after(ms(100));
        let time = runtime.block_on(wait_for(early.unwrap_or_else(start), waits).with_priority(High));
        load.stop.set();
        // As at High: eight items a worker, a boundary for the others to give way, and an uneven end.
        [at_most("the wait", time, 10 * ITEM)]
    });
}

#[test]
fn polling_through_select_lends_nothing() {
    #[vgjs::coro]
    async fn poll_for(handle: JoinHandle<()>, time: Duration) {
        futures::future::select(handle, timer(time)).await;
    }
    judge(SEVERAL, BATCHES, |workers, way| {
        let (runtime, load, running) = (pool(workers), Load::new(Endless::Forks, us(500)), shared::<Level>());
        let _load = load.spawn(&runtime, workers, Normal);
        let job = batch(way, 8 * workers, move |_| running.during(|| load.stop.work(ITEM)));
        runtime.block_on(poll_for(runtime.spawn(job.with_priority(Background)), ms(30)).with_priority(High));
        load.stop.set();
        [at_most("workers on the Background job", running.take_peak(), quota(workers))]
    });
}
