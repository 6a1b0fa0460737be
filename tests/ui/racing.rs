//! Calls that cancel or limit their children lend borrows as any await does, and say what they take.

use std::rc::Rc;
use std::time::Duration;

use vgjs::{join_all_limited, par_fold, par_try_for_each, race, timeout, try_join};

async fn a_race_in_plain_async_code(data: &[u8]) {
    race((|| data.len(), || 0)).await;
}

async fn a_try_join_in_plain_async_code(data: &[u8]) {
    _ = try_join([|| data.first().copied().ok_or(())]).await;
}

async fn a_timeout_in_plain_async_code(data: &[u8]) {
    _ = timeout(Duration::MAX, || data.len()).await;
}

async fn a_limit_in_plain_async_code(data: &[u8]) {
    join_all_limited(2, data.iter().map(|&byte| move || byte)).await;
}

async fn a_fold_in_plain_async_code(data: &[u8]) {
    par_fold(data.iter().enumerate(), || (), |(), _| ()).await;
}

async fn a_fallible_loop_in_plain_async_code(data: &mut [u8]) {
    _ = par_try_for_each(data.iter_mut().enumerate(), |_| Err(())).await;
}

fn a_state_that_is_not_send() {
    _ = par_fold(0..9, || Rc::new(0), |_, _| ());
}

fn a_child_that_is_not_send(shared: Rc<u8>) {
    _ = timeout(Duration::MAX, move || *shared);
}

fn a_race_of_nothing() {
    _ = race(());
}

fn a_race_of_two_types() {
    _ = race((|| 1_u8, || "one"));
}

fn a_member_without_a_result() {
    _ = try_join((|| Ok::<u8, ()>(1), || 2_u8));
}

fn main() {}
