//! How arguments get into a coroutine, and when they are dropped.

use std::sync::Mutex;

use crate::*;

/// Writes its name in the log when it is dropped.
struct Noisy<'a>(&'static str, &'a Mutex<Vec<&'static str>>);

impl Drop for Noisy<'_> {
    fn drop(&mut self) {
        self.1.lock().unwrap().push(self.0);
    }
}

#[test]
fn arguments_may_be_patterns_or_mutable() {
    struct Point {
        x: u32,
        y: u32,
    }
    #[coro]
    async fn add((a, mut b): (u32, u32), Point { x, y }: Point, &c: &u32, mut d: u32, all @ [e, _]: [u32; 2]) -> u32 {
        b += a;
        d += c;
        b + d + x + y + e + sum(&all).await
    }
    assert_eq!(block_on(add((1, 2), Point { x: 3, y: 4 }, &5, 6, [7, 8])), 43);
}

#[test]
fn an_argument_may_be_configured_out() {
    #[coro]
    async fn pick(#[cfg(any())] absent: u32, #[cfg(any())] (a, b): (u32, u32), present: u32) -> u32 {
        present
    }
    assert_eq!(block_on(pick(1)), 1);
}

#[test]
fn unused_arguments_live_until_the_body_has_ended() {
    #[coro]
    async fn run(_named: Noisy<'_>, _: Noisy<'_>, (name, _): (&'static str, Noisy<'_>), partly: (u8, Noisy<'_>)) -> u8 {
        let _local = Noisy(name, partly.1.1);
        partly.0
    }
    let log = Mutex::new(Vec::new());
    let noisy = |name| Noisy(name, &log);
    let coroutine = run(noisy("first"), noisy("second"), ("local", noisy("third")), (0, noisy("fourth")));
    assert!(log.lock().unwrap().is_empty());
    block_on(coroutine);
    assert_eq!(*log.lock().unwrap(), ["local", "fourth", "third", "second", "first"]);
}

#[test]
fn a_coroutine_that_never_starts_drops_its_arguments() {
    #[coro]
    async fn run(_: Noisy<'_>) {
        unreachable!();
    }
    let log = Mutex::new(Vec::new());
    drop(run(Noisy("argument", &log)));
    assert_eq!(*log.lock().unwrap(), ["argument"]);
}
