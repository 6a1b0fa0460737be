//! Fragments of `macro_rules!` in a body. Each stays in one piece, whatever stands next to it.

use std::fmt::Display;

use crate::*;

#[test]
fn fragments_of_a_macro_keep_their_precedence() {
    macro_rules! scaled {
        ($name:ident($argument:ident: $ty:ty), $first:stmt, $factor:expr, $child:expr) => {
            #[coro]
            async fn $name($argument: $ty) -> u32 {
                $first;
                $factor * $child.await
            }
        };
    }
    scaled!(triple(values: &[u32]), let one = 1, one + 2, || values[0]);
    assert_eq!(block_on(triple(&[5])), 15);
}

#[test]
fn the_body_may_be_a_fragment_of_a_macro() {
    macro_rules! define {
        ($name:ident, $body:block) => {
            #[coro]
            async fn $name() -> u32 $body
        };
    }
    define!(three, { sum(&[1, 2]).await });
    assert_eq!(block_on(three()), 3);
}

/// If the closure took the `else` for its own, the user could poll the wait in it and then leak it.
#[test]
fn an_if_at_the_end_of_a_closure_does_not_take_the_else_of_a_let() {
    macro_rules! define {
        ($tail:expr) => {
            #[coro]
            #[allow(irrefutable_let_patterns)]
            async fn run(values: &[u32]) -> Vec<&'static str> {
                // The compiler does not parse a macro's arguments before `#[coro]` has seen them.
                vec![{
                    let closure = async || $tail else {
                        panic!("the closure awaited {}", sum(values).await);
                    };
                    closure().await;
                    "the closure ended with the fragment"
                }]
            }
        };
    }
    define!(if std::hint::black_box(false) {});
    assert_eq!(block_on(run(&[1, 2])), ["the closure ended with the fragment"]);
}

#[test]
fn a_field_that_is_called_does_not_become_a_method() {
    struct Source {
        get: fn() -> u32,
    }
    impl Source {
        fn get(&self) -> u32 {
            (self.get)() + 100
        }
    }
    const SOURCE: Source = Source { get: || 1 };
    macro_rules! define {
        ($callee:expr) => {
            #[coro]
            async fn run() -> u32 {
                double($callee()).await
            }
        };
    }
    define!(SOURCE.get);
    assert_eq!((block_on(run()), SOURCE.get()), (2, 101));
}

#[test]
fn a_struct_literal_may_be_matched_on() {
    macro_rules! define {
        ($range:expr) => {
            #[coro]
            async fn run() -> u32 {
                match $range {
                    std::ops::Range { start: 0, .. } => 0,
                    std::ops::Range { end, .. } => double(end).await,
                }
            }
        };
    }
    define!(std::ops::Range { start: 1, end: 4 });
    assert_eq!(block_on(run()), 8);
}

#[test]
fn a_type_keeps_its_bounds_together() {
    macro_rules! define {
        ($object:ty) => {
            #[coro]
            async fn run() -> String {
                let value: &$object = &double(2).await;
                value.to_string()
            }
        };
    }
    define!(dyn Display + Sync);
    assert_eq!(block_on(run()), "4");
}

#[test]
fn fragments_still_serve_where_parentheses_cannot_stand() {
    fn constant<const N: u32>() -> u32 {
        N
    }
    macro_rules! define {
        ($format:expr, $joined:expr, $number:expr, $constant:expr, $block:block, $item:item) => {
            #[coro]
            async fn run() -> [String; 2] {
                $item
                let value = match double(1).await {
                    $number if constant::<$number>() == 2 => constant::<$constant>(),
                    _ => $block,
                };
                let value = if value > 0 $block else { 0 } + value;
                [format!($format, double(value).await), format!($joined, double(value).await)]
            }
        };
    }
    define!("<{}>", concat!("[", "{}]"), 2, { 1 + 2 }, { ONE }, const ONE: u32 = 1;);
    assert_eq!(block_on(run()), ["<8>", "[8]"]);
}
