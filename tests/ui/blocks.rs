//! `job!`, and an `async` block among awaited children, lend no more than a `#[coro]` function does.

use std::rc::Rc;

use vgjs::job;

#[vgjs::coro]
async fn read(data: &[u8]) -> usize {
    data.len()
}

fn is_no_future(data: &[u8]) {
    std::mem::forget(job!(async { read(data).await }).into_future());
}

fn does_not_outlive_its_data() {
    let data = vec![0];
    let _pending = job!(async { read(&data).await });
    drop(data);
}

fn leaks_no_wait_from_a_nested_block() {
    _ = job!(async {
        let data = vec![0];
        std::mem::forget(async { read(&data).await });
    });
}

#[vgjs::coro]
async fn leaks_no_wait_from_a_tuple_that_is_not_awaited() {
    let data = vec![0];
    std::mem::forget((async { read(&data).await },));
}

#[vgjs::coro]
async fn leaks_no_wait_from_an_argument_in_an_awaited_tuple() {
    fn steal(_: impl Future) -> fn() {
        || ()
    }
    let data = vec![0];
    (steal(async { read(&data).await }),).await;
}

#[vgjs::coro]
async fn shares_no_mutable_borrow(data: &mut Vec<u8>) {
    (async { data.push(1) }, async { read(data).await }).await;
}

#[vgjs::coro(local)]
async fn is_send_in_a_local_body(data: Rc<[u8]>) {
    (async { data.len() },).await;
}

fn main() {}
