//! `#[vgjs::test]`. `#[vgjs::main]` builds the global runtime, so its doctests run it, each in a process of its own.

use std::num::ParseIntError;
use std::rc::Rc;

use crate::*;

const THREE: usize = 3;

#[vgjs::test(num_threads = 1)]
async fn a_test_has_the_workers_that_it_asks_for() {
    assert_eq!(vgjs::current_num_threads(), 1);
}

#[vgjs::test(num_threads = THREE + 1)]
async fn the_number_of_workers_may_be_computed() {
    assert_eq!(vgjs::current_num_threads(), 4);
}

#[vgjs::test(num_threads = 2)]
async fn a_test_stays_on_its_thread_as_worker_zero() {
    let thread = Rc::new(std::thread::current().id());
    (double(1), double(2)).await;
    assert_eq!((*thread, vgjs::current_thread_index()), (std::thread::current().id(), Some(0)));
}

#[vgjs::test]
async fn a_test_may_return_a_result() -> Result<(), ParseIntError> {
    assert_eq!((|| "7".parse::<u32>()).await?, 7);
    Ok(())
}

#[vgjs::test]
#[should_panic(expected = "from a child")]
async fn a_test_keeps_should_panic() {
    (|| panic!("from a child")).await;
}

#[vgjs::test]
#[ignore = "fails if it is run"]
async fn a_test_keeps_ignore() {
    assert!(std::env::args().any(|argument| argument.ends_with("-ignored")));
}
