//! `race`, `try_join` and `timeout` around two children that are ready, beside the same with tokio's spawned tasks.

use std::hint::black_box;
use std::time::Duration;

use futures::future::{self, Either};

use crate::measure::{Meter, Sample, Setup};
use crate::row::{Entry, Row};
use crate::runtimes::Vgjs;
use crate::target::Target;

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
enum Call {
    Race,
    TryJoin,
    Timeout,
}

pub fn rows() -> Vec<Row> {
    let row = |(name, call)| {
        Row::new(format!("two-ready/{name}"), "call", 1)
            .entries([
                Entry::new("vgjs", move |setup| Vgjs::run(setup.threads, on_vgjs(setup, call))),
                Entry::new("tokio", move |setup| on_tokio(setup, call)),
            ])
            .target(Target::against("vgjs", "tokio").need(0.25))
            .using_lifo_slot()
    };
    [("race", Call::Race), ("try-join", Call::TryJoin), ("timeout", Call::Timeout)].map(row).into()
}

#[vgjs::coro]
async fn coroutine() -> Result<u32, ()> {
    black_box(Ok(7))
}

async fn task() -> Result<u32, ()> {
    black_box(Ok(7))
}

#[vgjs::coro]
async fn on_vgjs(setup: Setup, call: Call) -> Sample {
    let mut meter = Meter::new(setup);
    while meter.again() {
        let both = (coroutine(), coroutine());
        match call {
            Call::Race => assert_eq!(vgjs::race(both).await, Ok(7)),
            Call::TryJoin => assert_eq!(vgjs::try_join(both).await, Ok((7, 7))),
            Call::Timeout => assert_eq!(vgjs::timeout(PATIENCE, both).await, Ok((Ok(7), Ok(7)))),
        }
    }
    meter.finish()
}

fn on_tokio(setup: Setup, call: Call) -> Sample {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    if call == Call::Timeout {
        builder.enable_time();
    }
    let runtime = builder.worker_threads(setup.threads).build().unwrap();
    let root = runtime.spawn(async move {
        let mut meter = Meter::new(setup);
        while meter.again() {
            let (a, b) = (tokio::spawn(task()), tokio::spawn(task()));
            match call {
                Call::Race => {
                    let (Either::Left((first, loser)) | Either::Right((first, loser))) = future::select(a, b).await;
                    // As in vgjs, the loser has ended when the race does.
                    loser.abort();
                    _ = loser.await;
                    assert_eq!(first.unwrap(), Ok(7));
                }
                Call::TryJoin => {
                    let both = future::try_join(async { a.await.unwrap() }, async { b.await.unwrap() });
                    assert_eq!(both.await, Ok((7, 7)));
                }
                Call::Timeout => {
                    let (a, b) = tokio::time::timeout(PATIENCE, future::join(a, b)).await.unwrap();
                    assert_eq!((a.unwrap(), b.unwrap()), (Ok(7), Ok(7)));
                }
            }
        }
        meter.finish()
    });
    runtime.block_on(root).unwrap()
}
