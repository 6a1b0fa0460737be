//! Children cannot outlive what they borrow, or share what they borrow mutably.

use vgjs::prelude::*;

#[coro]
async fn read(data: &[u8]) -> usize {
    data.len()
}

#[coro]
async fn write(data: &mut [u8]) {
    data.fill(0);
}

#[coro(local)]
async fn read_locally(data: &[u8]) -> usize {
    data.len()
}

// Dropping a coroutine drops its arguments, which may use what they borrow.
fn dropped_after_what_it_borrows() {
    let _coroutine;
    let data = vec![0];
    _coroutine = read(&data);
}

fn local_dropped_after_what_it_borrows() {
    let _coroutine;
    let data = vec![0];
    _coroutine = read_locally(&data);
}

#[coro]
async fn borrowing_from_a_block_that_has_ended() -> usize {
    {
        let data = vec![0];
        read(&data)
    }
    .await
}

#[coro]
async fn two_writers(data: &mut [u8]) {
    (write(data), write(data)).await;
}

#[coro]
async fn spawning_a_borrowing_coroutine() {
    let data = vec![0];
    spawn(read(&data));
}

#[coro]
async fn scheduling_a_borrowing_closure() {
    let data = vec![0];
    schedule(|| println!("{data:?}"));
}

fn continuing_with_a_borrowing_coroutine(data: &[u8]) {
    continuation(par_for_each(data, |_| ()));
}

fn spawning_a_borrowing_local_coroutine(data: &[u8]) {
    spawn_local(read_locally(data));
}

struct View<'a>(&'a [u8]);

impl View<'_> {
    // The attribute cannot see that `Self` borrows: this needs `#[coro(scoped)]`.
    #[coro]
    async fn len(self) -> usize {
        self.0.len()
    }
}

fn main() {}
