//! `async` blocks whose awaits take children: in `job!`, and among what a body awaits.

use std::rc::Rc;

use vgjs::job;

use crate::*;

#[test]
fn a_job_borrows_or_owns_what_it_uses() {
    let (mut values, other) = (vec![1, 2], vec![10]);
    let borrowing = job!(async {
        let (own, others) = (sum(&values), sum(&other)).await;
        values.push(own + others);
    });
    block_on(borrowing);
    let owning: ScopedCoro<'static, u32> = job!(async move { sum(&values).await },);
    assert_eq!(block_on(owning), 16);
}

#[test]
fn a_job_returns_from_its_own_block() {
    #[coro]
    async fn outer(text: &str) -> u32 {
        let parsed = job!(async {
            let number = (|| text.parse()).await?;
            assert_eq!(job!(async { sum(&[number]).await }).await, number);
            Ok::<u32, std::num::ParseIntError>(number)
        });
        parsed.await.unwrap_or(99)
    }
    assert_eq!(block_on((outer("7"), outer("x"))), (7, 99));
}

#[test]
fn blocks_in_an_awaited_tuple_or_array_are_jobs() {
    #[coro]
    async fn outer(values: &[u32]) -> u32 {
        let (a, ([b, c], d)) = (
            async { sum(values).await + sum(&values[1..]).await },
            ([async { sum(values).await }, async move { (async { sum(values).await },).await.0 }], || 100),
        )
            .await;
        assert_eq!([async { sum(values).await }].await, [3]);
        a + b + c + d
    }
    assert_eq!(block_on(outer(&[1, 2])), 111);
}

#[test]
fn such_a_block_is_send_even_in_a_local_body() {
    #[coro(local)]
    async fn outer(shared: Rc<[u32]>) -> (u32, u32) {
        let values = &*shared;
        (async { sum(values).await }, async { double(sum(values).await).await }).await
    }
    assert_eq!(block_on(|| block_on(outer(Rc::new([1, 2])))), (3, 6));
}

#[test]
fn a_block_may_come_from_a_macro() {
    macro_rules! as_job {
        ($block:expr) => {
            job!($block)
        };
    }
    macro_rules! define {
        ($values:ident, $member:expr) => {
            #[coro]
            async fn both($values: &[u32]) -> (u32, u32) {
                ($member, $member).await
            }
        };
    }
    define!(values, async { sum(values).await });
    let values = [4, 5];
    assert_eq!(block_on(as_job!(async { both(&values).await })), (9, 9));
}
