//! The mistakes that a newcomer makes, whose errors must point the way.

use vgjs::prelude::*;

#[coro]
async fn update(step: u32) -> u32 {
    step
}

async fn a_forgotten_attribute() {
    (update(1), update(2)).await;
}

fn a_closure_that_returns_a_coroutine() {
    schedule(|| update(1));
}

fn a_closure_whose_error_would_be_lost() {
    continuation(|| std::fs::write("save", "game"));
}

#[coro]
async fn an_iterator_awaited() {
    (0..4).map(update).await;
}

fn an_iterator_spawned() {
    spawn((0..4).map(update));
}

#[coro]
async fn a_value_among_children() {
    (update(1), 2_u32).await;
}

#[coro]
async fn an_error_in_the_body() -> u32 {
    let _name: String = update(1).await;
    assert_eq!(update("one").await, 1);
    "done"
}

fn main() {}
