//! Nothing that both borrows and forks is a `Future`, so nothing of the kind can be polled by hand.

use vgjs::prelude::*;

fn poll(_: impl Future) {}

#[coro]
async fn read(_: &[u8]) {}

#[coro(local)]
async fn read_locally(_: &[u8]) {}

fn coroutines(data: &[u8]) {
    poll(read(data).with_name("read"));
    poll(read_locally(data));
}

fn a_future_with_options(data: &[u8]) {
    poll(async { data.len() }.on_thread(1));
}

fn groups(data: &[u8]) {
    poll(parallel(|| data.len()));
    poll(join_all([|| data.len()]));
}

fn loops(data: &[u8]) {
    poll(par_for_each(data, |_| {}));
    poll(par_map(data, |byte| *byte));
    poll(par_reduce(data, || 0, |byte| *byte, |a, b| a + b));
}

fn graphs(graph: &vgjs::Graph<u8>, context: &u8) {
    poll(graph.run(context));
}

fn main() {}
