//! The cost of each way to start, await, move and wake a single job.

use std::future::pending;
use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use super::short;
use crate::measure::{Meter, Sample, Setup, tally};
use crate::row::{Entry, Row};
use crate::runtimes::{AsyncExecutor, Bevy, Executor, FORTE, Forte, Rayon, Tokio, Vgjs, entries};
use crate::target::Target;

const LINKS: usize = 10_000;
const YIELDS: usize = 1_000;

pub fn rows() -> Vec<Row> {
    let against_tokio = || Target::against("vgjs", "tokio").floor(0.5).goal(0.25);
    let mut rows = vec![
        Row::new("spawn/from-worker", "job", 1)
            .entries(entries!(spawn_inside(): Vgjs, Tokio, AsyncExecutor, Bevy, Forte))
            .target(against_tokio())
            .using_lifo_slot(),
        Row::new("spawn/from-outside", "job", 1)
            .entries(entries!(spawn_outside(): Vgjs, Tokio, AsyncExecutor, Bevy, Forte))
            .entries([Entry::new("rayon", install_outside)])
            .target(against_tokio()),
    ];
    rows.extend([2, 10, 1_000, 1_000_000].map(|count| {
        let row = Row::new(format!("join-all/{}", short(count)), "child", count)
            .entries([Entry::new("vgjs", move |setup| Vgjs::run(setup.threads, join_all(setup, count)))])
            .entries(entries!(spawn_all(count): Tokio, AsyncExecutor, Bevy, Forte))
            .targets(Target::usual)
            .large_if(count >= 1_000_000);
        if count <= 10 { row.using_lifo_slot() } else { row }
    }));
    rows.extend([1, 100].map(|tasks| {
        Row::new(format!("yield/{tasks}"), "yield", tasks * YIELDS)
            .entries(entries!(yielding(tasks): Vgjs, Tokio, AsyncExecutor, Bevy, Forte))
            .targets(Target::usual)
    }));
    rows.extend([
        Row::new("continuation/10k", "link", LINKS)
            .entries([Entry::new("vgjs", continuations), Entry::new("rayon", scope_chain)])
            .entries(entries!(task_chain(): Tokio, AsyncExecutor, Bevy, Forte))
            .targets(Target::usual)
            .using_lifo_slot(),
        Row::new("channel/ping-pong", "round trip", 1)
            .entries(entries!(ping_pong(): Vgjs, Tokio, AsyncExecutor, Bevy, Forte))
            .entries([Entry::new("by-turns", by_turns)])
            .targets(Target::usual)
            .using_lifo_slot(),
        Row::new("move-to/round-trip", "round trip", 1)
            .entries([Entry::new("vgjs", moving), Entry::new("tokio", two_runtimes), Entry::new("forte", spawn_on)])
            .targets(Target::usual)
            .needing_two_workers(),
    ]);
    rows
}

fn spawn_inside<R: Executor>(setup: Setup) -> Sample {
    R::run_task(setup.threads, async move {
        let mut meter = Meter::new(setup);
        while meter.again() {
            assert_eq!(R::spawn(async { black_box(7) }).await, 7);
        }
        meter.finish()
    })
}

fn spawn_outside<R: Executor>(setup: Setup) -> Sample {
    R::beside(setup.threads, || Meter::new(setup).time(|| assert_eq!(R::wait(R::spawn(async { black_box(7) })), 7)))
}

fn install_outside(setup: Setup) -> Sample {
    let pool = Rayon::pool(setup.threads);
    Meter::new(setup).time(|| assert_eq!(pool.install(|| black_box(7)), 7))
}

async fn echo(index: usize) -> usize {
    black_box(index)
}

#[vgjs::coro]
async fn join_all(setup: Setup, count: usize) -> Sample {
    let mut meter = Meter::new(setup);
    while meter.again() {
        assert!(vgjs::join_all((0..count).map(echo)).await.into_iter().eq(0..count));
    }
    meter.finish()
}

fn spawn_all<R: Executor>(setup: Setup, count: usize) -> Sample {
    R::run_task(setup.threads, async move {
        let (mut meter, mut tasks) = (Meter::new(setup), Vec::new());
        while meter.again() {
            tasks.extend((0..count).map(|index| R::spawn(echo(index))));
            for (index, task) in tasks.drain(..).enumerate() {
                assert_eq!(task.await, index);
            }
        }
        meter.finish()
    })
}

fn yielding<R: Executor>(setup: Setup, tasks: usize) -> Sample {
    let task = |_| {
        R::spawn(async {
            for _ in 0..YIELDS {
                R::yield_now().await;
            }
        })
    };
    R::run_task(setup.threads, async move {
        let mut meter = Meter::new(setup);
        while meter.again() {
            for task in (0..tasks).map(task).collect::<Vec<_>>() {
                task.await;
            }
        }
        meter.finish()
    })
}

/// Notes that link `index` has run, and gives the next.
#[inline]
fn link(index: usize) -> Option<usize> {
    tally::ran(index);
    index.checked_sub(1)
}

fn finish_chains(mut meter: Meter) -> Sample {
    tally::check(LINKS, meter.iterations());
    meter.finish()
}

fn continuations(setup: Setup) -> Sample {
    fn chain(index: usize) {
        if let Some(next) = link(index) {
            vgjs::continuation(move || chain(next));
        }
    }
    #[vgjs::coro]
    async fn root(mut meter: Meter) -> Sample {
        while meter.again() {
            (|| chain(LINKS - 1)).await;
        }
        finish_chains(meter)
    }
    Vgjs::run(setup.threads, root(Meter::new(setup)))
}

fn scope_chain(setup: Setup) -> Sample {
    fn chain(scope: &rayon::Scope<'_>, index: usize) {
        if let Some(next) = link(index) {
            scope.spawn(move |scope| chain(scope, next));
        }
    }
    Rayon::pool(setup.threads).install(|| {
        let mut meter = Meter::new(setup);
        while meter.again() {
            rayon::scope(|scope| chain(scope, LINKS - 1));
        }
        finish_chains(meter)
    })
}

fn task_chain<R: Executor>(setup: Setup) -> Sample {
    fn chain<R: Executor>(index: usize, done: async_channel::Sender<()>) {
        match link(index) {
            Some(next) => R::detach(R::spawn(async move { chain::<R>(next, done) })),
            None => done.try_send(()).unwrap(),
        }
    }
    R::run_task(setup.threads, async move {
        let (mut meter, (done, finished)) = (Meter::new(setup), async_channel::bounded(1));
        while meter.again() {
            chain::<R>(LINKS - 1, done.clone());
            finished.recv().await.unwrap();
        }
        finish_chains(meter)
    })
}

/// The player that measures, and its partner, which ends when it does.
fn players(setup: Setup) -> (impl Future<Output = Sample>, impl Future<Output = ()>) {
    let ((ping, pinged), (pong, ponged)) = (async_channel::bounded(1), async_channel::bounded(1));
    let player = async move {
        let (mut meter, mut ball) = (Meter::new(setup), 0);
        while meter.again() {
            ping.send(ball).await.unwrap();
            ball = ponged.recv().await.unwrap();
        }
        assert_eq!(ball, meter.iterations());
        meter.finish()
    };
    let partner = async move {
        while let Ok(ball) = pinged.recv().await {
            pong.send(ball + 1).await.unwrap();
        }
    };
    (player, partner)
}

fn ping_pong<R: Executor>(setup: Setup) -> Sample {
    let (player, partner) = players(setup);
    R::run_task(setup.threads, async move {
        let partner = R::spawn(partner);
        let sample = player.await;
        partner.await;
        sample
    })
}

/// What the channels alone cost.
fn by_turns(setup: Setup) -> Sample {
    let (player, partner) = players(setup);
    let (mut player, mut partner, mut context) = (pin!(player), pin!(partner), Context::from_waker(Waker::noop()));
    loop {
        if let Poll::Ready(sample) = player.as_mut().poll(&mut context) {
            return sample;
        }
        assert!(partner.as_mut().poll(&mut context).is_pending());
    }
}

fn moving(setup: Setup) -> Sample {
    Vgjs::run(setup.threads, async move {
        let mut meter = Meter::new(setup);
        while meter.again() {
            for worker in [1, 0] {
                vgjs::move_to(worker).await;
                assert_eq!(vgjs::current_thread_index(), Some(worker));
            }
        }
        meter.finish()
    })
}

/// tokio binds work to a thread by giving that thread a runtime of its own.
fn two_runtimes(setup: Setup) -> Sample {
    let [here, there] = [(); 2].map(|()| tokio::runtime::Builder::new_current_thread().build().unwrap());
    let other = there.handle().clone();
    std::thread::spawn(move || there.block_on(pending::<()>()));
    let root = here.spawn(async move {
        let mut meter = Meter::new(setup);
        while meter.again() {
            assert_eq!(other.spawn(echo(7)).await.unwrap(), 7);
        }
        meter.finish()
    });
    here.block_on(root).unwrap()
}

fn spawn_on(setup: Setup) -> Sample {
    Forte::run(setup.threads, |worker| {
        let other = (worker.member_index() + 1) % setup.threads;
        Meter::new(setup).time(|| assert_eq!(worker.block_on(FORTE.spawn_on(other, echo(7))), 7))
    })
}
