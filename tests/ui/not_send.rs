//! What is not `Send` stays on its thread.

use std::cell::Cell;
use std::rc::Rc;

use vgjs::prelude::*;

#[coro(local)]
async fn on_this_thread() {}

#[coro]
async fn held_across_an_await() {
    let counter = Rc::new(0);
    yield_now().await;
    drop(counter);
}

#[coro]
async fn returned() -> Rc<u8> {
    Rc::new(0)
}

#[coro]
async fn a_local_coroutine_in_a_send_body() {
    on_this_thread().await;
}

#[coro]
async fn a_local_coroutine_among_the_children_of_a_send_body() {
    (on_this_thread(), || ()).await;
}

#[coro(local)]
async fn lent_by_a_local_body(counter: &Cell<u8>) {
    (|| counter.set(1)).await;
}

#[coro(local)]
async fn returned_to_a_local_body() {
    (|| Rc::new(0)).await;
}

#[coro]
async fn captured_deep_in_a_group() {
    let counter = Rc::new(0);
    (|| (), vec![Some([move || drop(counter)])]).await;
}

fn returned_through_a_constructor() {
    let _ = Coro::new(async { Rc::new(0) });
    let _ = ScopedCoro::new(async { Rc::new(0) });
}

fn a_local_coroutine_spawned() {
    spawn(on_this_thread());
}

fn the_handle_of_a_local_value_sent_away() {
    let handle = spawn_local(local(|| Rc::new(0)));
    let _ = Coro::new(async { drop(handle.await) });
}

fn main() {}
