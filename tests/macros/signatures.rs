//! Which coroutine type a signature gives, and what its arguments and result may borrow.

use std::fmt::Display;
use std::rc::Rc;

use crate::*;

#[test]
fn a_signature_that_cannot_borrow_gives_an_owned_coroutine() {
    #[coro]
    async fn apply(text: &'static str, measure: fn(&str) -> usize, trim: Box<dyn Fn(&str) -> &str + Send>) -> usize {
        measure(trim(text))
    }
    #[coro]
    async fn rest(text: &'static str) -> &str {
        &text[1..]
    }
    let length: Coro<usize> = apply(" job ", str::len, Box::new(str::trim));
    let rest: Coro<&'static str> = rest("job");
    assert_eq!(block_on((length, rest)), (3, "ob"));
}

#[test]
fn elided_lifetimes_stay_late_bound() {
    #[coro]
    async fn append(target: &mut Vec<u32>, source: Option<&[u32]>, more: std::slice::Iter<'_, u32>) {
        target.extend(source.into_iter().flatten().chain(more));
    }
    fn call(
        append: impl for<'a> Fn(&'a mut Vec<u32>, Option<&'a [u32]>, std::slice::Iter<'a, u32>) -> ScopedCoro<'a, ()>,
    ) {
        let mut target = vec![1];
        block_on(append(&mut target, Some(&[2]), [3].iter()));
        assert_eq!(target, [1, 2, 3]);
    }
    call(append);
}

#[test]
fn a_generic_behind_a_reference_stays_late_bound() {
    #[coro]
    async fn count<T: Sync>(items: &[T]) -> usize {
        items.len()
    }
    let count: for<'a> fn(&'a [String]) -> ScopedCoro<'a, usize> = count;
    assert_eq!(block_on(count(&[String::new()])), 1);
}

#[test]
fn a_single_named_lifetime_is_the_coroutines_own() {
    #[coro]
    async fn longer<'a>(left: &'a str, right: &'a str) -> &'a str {
        if left.len() < right.len() { right } else { left }
    }
    let longer: for<'a> fn(&'a str, &'a str) -> ScopedCoro<'a, &'a str> = longer;
    assert_eq!(block_on(longer("job", "frame")), "frame");
}

#[test]
fn a_result_with_a_named_lifetime_outlives_the_other_arguments() {
    #[coro]
    async fn strip<'a>(text: &'a str, prefix: &str) -> &'a str {
        text.trim_start_matches(prefix)
    }
    #[coro]
    async fn swap<'a, 'b>(left: &'a str, right: &'b str) -> (&'b str, &'a str) {
        (right, left)
    }
    let prefix = String::from("vg");
    let stripped = block_on(strip("vgjs", &prefix));
    let (_, kept) = block_on(swap("kept", &prefix));
    drop(prefix);
    assert_eq!((stripped, kept), ("js", "kept"));
}

#[test]
fn a_lifetime_behind_a_mutable_reference_is_left_alone() {
    #[coro]
    async fn pop(words: &mut Vec<&str>) {
        words.pop();
    }
    let mut words = vec!["a", "b", "c"];
    block_on(pop(&mut words));
    block_on(pop(&mut words));
    assert_eq!(words, ["a"]);
}

#[test]
fn generic_arguments_may_borrow() {
    #[coro]
    async fn pair<A: Send, B, const N: usize>(first: A, rest: [B; N], separator: &str) -> (A, usize)
    where
        B: Send,
    {
        (first, rest.len() * separator.len())
    }
    #[coro]
    async fn fresh<T: Default + Send>() -> T {
        T::default()
    }
    let text = String::from("job");
    assert_eq!(block_on(pair(&text, [&text, &text], ", ")), (&text, 4));
    assert_eq!(block_on(fresh::<&str>()), "");
}

#[test]
fn impl_trait_arguments_may_borrow() {
    #[coro]
    async fn total(values: impl Iterator<Item = &u32> + Send, scale: impl Fn(&u32) -> u32 + Send) -> u32 {
        values.map(scale).sum()
    }
    #[coro]
    async fn next(values: &mut (impl Iterator<Item = &u32> + Send)) -> Option<u32> {
        values.next().copied()
    }
    let (values, factor) = (vec![1, 2, 3], 10);
    let mut values = values.iter();
    assert_eq!(block_on(next(&mut values)), Some(1));
    assert_eq!(block_on(total(values, |value| value * factor)), 50);
}

#[test]
fn trait_objects_may_borrow() {
    #[coro]
    async fn call<T: Send>(add: &mut (dyn FnMut(u32) + Send), get: Box<dyn Fn(&T) -> u32 + Send + '_>, from: T) {
        add(get(&from));
    }
    let (mut total, factor) = (0, 3);
    block_on(call(&mut |value| total += value, Box::new(|value| value * factor), 2_u32));
    assert_eq!(total, 6);
}

#[test]
fn the_result_may_be_impl_trait() {
    #[coro]
    async fn label(value: u32) -> Result<impl Display, Box<dyn std::error::Error + Send + Sync>> {
        Ok(u8::try_from(double(value).await)?)
    }
    #[coro]
    async fn evens(values: &[u32]) -> impl Iterator<Item = &u32> {
        values.iter().filter(|value| *value % 2 == 0)
    }
    assert_eq!(block_on(label(4)).unwrap().to_string(), "8");
    assert_eq!(block_on(evens(&[1, 2, 4])).count(), 2);
}

#[vgjs::test(num_threads = 2)]
async fn a_local_coroutine_need_not_be_send() {
    #[coro(local)]
    async fn add(value: Rc<u32>, more: &[u32]) -> Rc<u32> {
        Rc::new(sum(more).await + *value)
    }
    #[coro(local)]
    async fn start(value: Rc<u32>) -> u32 {
        *add(value, &[2, 3]).await
    }
    let coroutine: LocalCoro<'static, u32> = start(Rc::new(1));
    assert_eq!(coroutine.await, 6);
}
