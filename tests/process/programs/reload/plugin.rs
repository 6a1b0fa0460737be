//! A plugin that shares the game's copy of vgjs. The test builds two versions of it.

use std::thread::{self, ThreadId};

use engine as _;
use vgjs::prelude::*;

const VERSION: usize = if cfg!(second) { 2 } else { 1 };

/// The free functions find the game's runtime, and its main thread.
#[unsafe(no_mangle)]
pub fn frame(main_thread: ThreadId) -> Coro<usize> {
    scaled_sum(main_thread)
}

#[vgjs::coro]
async fn scaled_sum(main_thread: ThreadId) -> usize {
    let numbers: Vec<usize> = (1..=100).collect();
    let (scaled, thread) = (par_map(&numbers, |it| it * VERSION), (|| thread::current().id()).on_thread(0)).await;
    assert_eq!((thread, vgjs::current_num_threads()), (main_thread, 3));
    scaled.iter().sum()
}

/// A job that lasts until the game lets it end.
#[unsafe(no_mangle)]
pub fn outlast(runtime: &vgjs::Handle, gate: JoinHandle<()>) -> JoinHandle<usize> {
    runtime.spawn(async { gate.await.map(|()| VERSION).unwrap() })
}
