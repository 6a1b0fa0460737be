//! A call that gives nothing back takes no child whose value would be lost.

use vgjs::prelude::*;

fn fallible() -> Result<(), std::fmt::Error> {
    Ok(())
}

#[coro]
async fn save() -> Result<(), std::fmt::Error> {
    fallible()
}

#[coro]
async fn find(text: &str) -> Option<()> {
    text.find('x').map(drop)
}

fn the_error_of_a_future() {
    schedule(async { fallible() });
}

fn the_error_of_a_coroutine() {
    continuation(save());
}

fn the_failure_of_a_borrowing_coroutine(text: &str) {
    vgjs::blocking::scope(|scope| scope.spawn(find(text)));
}

fn an_error_deep_in_a_group(phase: &vgjs::Phase) {
    phase.defer((|| (), vec![save().with_name("save")]));
}

fn the_errors_that_a_coroutine_has_gathered(runtime: &Runtime) {
    runtime.schedule(join_all([save(), save()]));
}

fn a_coroutine_that_a_future_has_not_awaited(runtime: &vgjs::Handle) {
    runtime.schedule(async { save() });
}

fn main() {}
