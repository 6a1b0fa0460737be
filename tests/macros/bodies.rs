//! A coroutine's body behaves as a function's does.

use std::error::Error;
use std::fmt::Display;

use crate::*;

#[test]
fn a_coroutine_may_be_recursive() {
    #[coro]
    async fn fib(n: u32) -> u32 {
        if n < 2 {
            return n;
        }
        let (a, b) = (fib(n - 1), fib(n - 2)).await;
        a + b
    }
    assert_eq!(block_on(fib(15)), 610);
}

#[test]
fn the_question_mark_converts_errors() {
    #[coro]
    async fn parse(text: &str) -> Result<u8, Box<dyn Error + Send + Sync>> {
        let number = (|| text.parse::<u32>()).await?;
        Ok(u8::try_from(number)?)
    }
    assert_eq!(block_on(parse("7")).unwrap(), 7);
    assert!(block_on(parse("x")).unwrap_err().is::<std::num::ParseIntError>());
}

#[test]
fn returned_values_coerce() {
    #[coro]
    async fn boxed(choice: u32) -> Box<dyn Display + Send> {
        if choice == 0 {
            return Box::new("zero");
        }
        if choice == 1 { Box::new('1') } else { Box::new(double(choice).await) }
    }
    #[coro]
    async fn slice(values: &[u32; 2]) -> &[u32] {
        values
    }
    assert_eq!([0, 1, 2].map(|choice| block_on(boxed(choice)).to_string()), ["zero", "1", "4"]);
    assert_eq!(block_on(slice(&[1, 2])), [1, 2]);
}

#[test]
fn a_body_may_diverge() {
    #[coro]
    async fn unfinished() -> u32 {
        todo!()
    }
    #[coro]
    async fn endless(mut value: u32) -> ! {
        loop {
            value = double(value).await;
            assert!(value < 100, "too large");
        }
    }
    assert_eq!(panic_message(|| block_on(unfinished())), "not yet implemented");
    assert_eq!(panic_message(|| block_on(endless(1))), "too large");
}

#[test]
fn a_body_may_have_inner_attributes_and_items() {
    #[coro]
    async fn run() -> u32 {
        #![allow(unused_variables)]
        const START: u32 = 2;
        let unused = ();
        double(START).await
    }
    #[rustfmt::skip]
    #[coro]
    async fn one_line() -> u32 { run().await }
    assert_eq!(block_on(one_line()), 4);
}

#[vgjs::test]
async fn awaits_may_stand_anywhere_in_an_expression() {
    let values = [1, 2];
    let Some(first) = sum(&values).await.checked_sub(double(1).await) else { unreachable!() };
    let second = match sum(&[sum(&values).await, 4]).await {
        total if total == { sum(&[7]) }.await => total,
        _ => 0,
    };
    assert_eq!((first, second), (1, 7));
}

#[vgjs::test]
async fn children_may_borrow_temporaries() {
    let totals = (sum(&(1..4).collect::<Vec<_>>()), sum(&vec![2; 100])).await;
    assert_eq!(totals, (6, 200));
}

#[vgjs::test]
async fn nested_async_code_keeps_the_ordinary_await() {
    async fn plain() -> u32 {
        double(1).await
    }
    let closure = async |value| double(value).await;
    let block = async { plain().await + closure(2).await };
    assert_eq!(block.await, 6);
}

#[test]
fn instrument_below_the_attribute_leaves_children_free_to_borrow() {
    #[coro]
    #[tracing::instrument]
    async fn total(values: &[u32]) -> u32 {
        let (a, b) = (sum(values), sum(values)).await;
        a + b
    }
    assert_eq!(block_on(total(&[1, 2])), 6);
}

/// Were their types a part of the body's state, the check for `Send` would find them "not general enough".
#[test]
fn children_may_be_made_by_closures_over_references() {
    #[coro]
    async fn totals(rows: &[Vec<u32>], words: &mut [&str]) -> Vec<u32> {
        let (mut totals, lengths, ()) = (
            rows.iter().map(|row| sum(row)).collect::<Vec<_>>(),
            rows.iter().map(|row| || row.len()).collect::<Vec<_>>(),
            || words.sort_by_key(|word| word.len()),
        )
            .await;
        assert_eq!(lengths, [2, 1]);
        totals.extend(vgjs::join_all(rows.iter().map(Vec::as_slice).map(sum)).await);
        totals.extend(vgjs::join_all(rows.iter().filter(|row| row.len() > 1).map(|row| async { row[1] })).await);
        totals
    }
    let mut words = ["frame", "job"];
    assert_eq!(block_on(totals(&[vec![1, 2], vec![4]], &mut words)), [3, 4, 3, 4, 2]);
    assert_eq!(words, ["job", "frame"]);
}
