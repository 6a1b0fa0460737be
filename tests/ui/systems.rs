//! A system keeps no reference, a run borrows its resources, and both respect `Send` and `Sync`.

use std::cell::Cell;
use std::rc::Rc;

use vgjs::prelude::*;

fn a_system_that_keeps_its_argument(frame: &mut Systems) {
    fn keep(_: &'static u32) {}
    frame.add(keep);
}

fn a_closure_that_stores_its_argument(frame: &mut Systems) {
    let mut kept = None;
    frame.add(move |number: &u32| _ = kept.replace(number));
}

fn a_system_that_borrows_a_local(frame: &mut Systems) {
    let step = 1;
    frame.add(|number: &mut u32| *number += step);
}

fn a_resource_used_during_a_run(frame: &mut Systems) {
    let mut number = 0_u32;
    let run = frame.run(&mut number);
    println!("{number}");
    block_on(run);
}

fn two_runs_at_once(frame: &mut Systems) {
    block_on((frame.run(()), frame.run(())));
}

fn a_run_that_outlives_its_resources(frame: &'static mut Systems) {
    let mut number = 0_u32;
    spawn(frame.run(&mut number));
}

fn a_resource_that_borrows(frame: &mut Systems) {
    let text = String::new();
    block_on(frame.run(&mut vec![text.as_str()]));
}

async fn a_run_in_a_plain_future(frame: &mut Systems) {
    frame.run(()).await;
}

fn reading_what_is_not_sync(frame: &mut Systems) {
    frame.add(|_: &Cell<u32>| ());
}

fn giving_what_is_not_send(frame: &mut Systems) {
    block_on(frame.run((&mut Rc::new(0), &1)));
}

fn a_system_that_is_not_send(frame: &mut Systems) {
    let shared = Rc::new(0);
    frame.add(move || assert_eq!(*shared, 0));
}

fn a_parameter_by_value(frame: &mut Systems) {
    frame.add(|_: u32| ());
}

fn a_result_that_would_be_lost(frame: &mut Systems) {
    frame.add(|text: &String| text.parse::<u32>().map(drop));
}

fn a_plain_async_function(frame: &mut Systems) {
    async fn load(_: &mut String) {}
    frame.add(load);
}

fn a_resource_by_value(frame: &mut Systems) {
    block_on(frame.run((1_u32, &2_u8)));
}

fn main() {}
