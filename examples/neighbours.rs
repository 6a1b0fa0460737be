//! vgjs among other async crates. Any future is a child, and a `Coro` is a future, so they need no glue.

use std::time::Duration;

use anyhow::Result;
use futures_timer::Delay;
use vgjs::prelude::*;

#[vgjs::coro]
async fn sum_of_squares(numbers: Vec<u64>) -> u64 {
    assert!(vgjs::current_thread_index().is_some(), "whoever awaits it, a coroutine runs on a worker");
    par_reduce(&numbers, || 0, |n| n * n, |a, b| a + b).await
}

/// A timer and a channel: waiting for either suspends the coroutine and frees its worker.
#[vgjs::coro]
async fn tick(ticks: async_channel::Sender<u32>) -> Result<()> {
    for number in 1..=3 {
        Delay::new(Duration::from_millis(2)).await;
        ticks.send(number).await?;
    }
    Ok(())
}

#[vgjs::coro]
async fn listen(ticks: async_channel::Receiver<u32>, heard: &mut Vec<u32>) {
    while let Ok(number) = ticks.recv().await {
        heard.push(number);
    }
}

#[vgjs::main]
async fn main() -> Result<()> {
    let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build()?;

    // tokio awaits vgjs for its computing, and vgjs awaits tokio for the answer. A future that needs
    // tokio's timers or sockets must be spawned there.
    let request = tokio.spawn(async {
        tokio::time::sleep(Duration::from_millis(2)).await;
        sum_of_squares(vec![1, 2, 3]).await
    });

    // Blocking calls go to the threads of the `blocking` crate, so that no worker stands still.
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("save");
    let save = blocking::unblock(move || std::fs::write(&path, "level 2").and_then(|()| std::fs::read_to_string(path)));

    let (sender, receiver) = async_channel::bounded(1);
    let mut heard = Vec::new();
    let (answer, saved, ticked, ()) = (request, save, tick(sender), listen(receiver, &mut heard)).await;

    ticked?;
    let (answer, saved) = (answer?, saved?);
    println!("tokio answered {answer}, the file holds {saved:?}, and the ticks were {heard:?}");
    assert_eq!((answer, saved.as_str(), heard), (14, "level 2", vec![1, 2, 3]));
    Ok(())
}
