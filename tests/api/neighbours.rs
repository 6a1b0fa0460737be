//! Other crates' executors, timers and channels.

use std::time::Duration;

use futures::StreamExt;
use futures::future::{Either, select};
use futures::task::{Spawn, SpawnExt};
use futures_timer::Delay;

use crate::support::*;

const MOMENT: Duration = Duration::from_millis(1);

fn tokio() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap()
}

#[test]
fn tokio_awaits_jobs() {
    ALL.drive(|rt| {
        let (tokio, handle) = (tokio(), rt.spawn((|| 6, Kind::Coroutine.job(|| 7))));
        assert_eq!(tokio.block_on(tokio.spawn(handle)).unwrap().unwrap(), (6, 7));
    });
}

#[test]
fn jobs_await_tokio() {
    #[coro]
    async fn body(tokio: &tokio::runtime::Runtime) -> (u32, u32) {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let task = tokio.spawn(async { (tokio::time::sleep(MOMENT).await, sender.send(2), 1).2 });
        let (task, message) = (task, receiver).await;
        (task.unwrap(), message.unwrap())
    }
    ALL.run(|rt| assert_eq!(rt.block_on(body(&tokio())), (1, 2)));
}

#[test]
fn a_timer_can_time_a_coroutine_out() {
    ALL.run(|rt| {
        let [started, dropped] = counters();
        let timed_out = rt.block_on(async {
            let outcome = select(Coro::new(hang(started, dropped.token())), Delay::new(MOMENT)).await;
            matches!(outcome, Either::Right(_))
        });
        assert!(timed_out);
        rt.block_on(dropped.reaches(1));
    });
}

#[test]
fn a_bounded_channel_joins_producers_and_consumers() {
    ALL.run(|rt| {
        let (sender, receiver) = async_channel::bounded(2);
        let produce = |sender: async_channel::Sender<u32>| async move {
            for n in 1..=200 {
                sender.send(n).await.unwrap();
            }
        };
        let consumers = [(); 3].map(|()| receiver.clone().fold(0, |sum, n| async move { sum + n }));
        let (_, sums) = rt.block_on(([sender.clone(), sender].map(produce), consumers));
        assert_eq!(sums.iter().sum::<u32>(), 200 * 201);
    });
}

#[test]
fn unblock_keeps_a_blocking_call_off_the_workers() {
    ALL.run(|rt| {
        let [ran] = counters();
        let read = blocking::unblock(move || (ran.wait_for(1), vgjs::current_thread_index()).1);
        assert_eq!(rt.block_on((read, || ran.add())), (None, ()));
    });
}

#[test]
fn a_runtime_and_its_handle_are_spawners_until_it_is_terminated() {
    ALL.each(|setup| {
        let rt = setup.build();
        let spawners: [&dyn Spawn; 2] = [&rt, &rt.handle()];
        for spawner in spawners {
            assert!(rt.block_on(spawner.spawn_with_handle(async { here() }).unwrap()) < setup.threads);
        }
        rt.terminate();
        for spawner in spawners {
            assert!(spawner.status().is_err() && SpawnExt::spawn(spawner, async {}).unwrap_err().is_shutdown());
        }
    });
}
