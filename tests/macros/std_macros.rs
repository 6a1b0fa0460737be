//! Awaits in the arguments of macros.

use std::fmt::Write;

use crate::*;

#[vgjs::test]
async fn assertions_may_await_borrowing_children() {
    let values = [1, 2];
    assert!(sum(&values).await > 2);
    assert!(sum(&values).await > 2, "only {}", sum(&values).await);
    assert_eq!(sum(&values).await, 3);
    std::assert_ne!(sum(&values).await, 4,);
    debug_assert!(sum(&values).await > 2,);
    ::core::debug_assert_eq!(sum(&values).await, 3);
    debug_assert_ne!(sum(&values).await, 4);
}

#[test]
fn formatting_may_await_borrowing_children() {
    #[coro]
    async fn describe(values: &[u32]) -> String {
        let mut text =
            format!("{values:?} {} {total:>width$}", sum(values).await, total = sum(values).await, width = 2);
        write!(text, " {}", sum(values).await).unwrap();
        writeln!(text, " {}", sum(values).await).unwrap();
        println!("{}", sum(values).await);
        eprintln!("{}", sum(values).await);
        text
    }
    assert_eq!(block_on(describe(&[1, 2])), "[1, 2] 3  3 3 3\n");
}

#[vgjs::test]
async fn vec_matches_and_dbg_may_await_borrowing_children() {
    let values = [1, 2];
    assert_eq!(vec![sum(&values).await], [3]);
    assert_eq!(vec![0, sum(&values).await,], [0, 3]);
    assert_eq!(vec![sum(&values).await; (|| values.len()).await], [3, 3]);
    assert!(matches!(sum(&values).await, total @ (3 | 5) if total == sum(&values).await));
    assert_eq!(dbg!(sum(&values).await) + 1, 4);
    assert_eq!(dbg!(1, sum(&values).await), (1, 3));
}

#[vgjs::test]
async fn dbg_takes_a_struct_literal() {
    #[derive(Debug, PartialEq)]
    struct Total {
        value: u32,
    }
    assert_eq!(dbg!(Total { value: sum(&[1, 2]).await }), Total { value: 3 });
}

#[test]
fn a_panic_message_may_await_borrowing_children() {
    #[coro]
    async fn fail(values: &[u32]) {
        panic!("total {}", sum(values).await)
    }
    assert_eq!(panic_message(|| block_on(fail(&[1, 2]))), "total 3");
}

#[test]
fn a_failed_assertion_quotes_the_users_text() {
    #[coro]
    async fn fail(values: &[u32]) {
        assert!(sum(&values[1..]).await == { u32::MAX });
    }
    let message = panic_message(|| block_on(fail(&[1, 2])));
    assert_eq!(message, "assertion failed: sum(&values[1..]).await == { u32::MAX }");
}

#[vgjs::test]
async fn a_rewritten_call_is_located_at_the_users_line() {
    struct Caller(u32);

    impl Caller {
        #[track_caller]
        fn write_fmt(&mut self, _: std::fmt::Arguments<'_>) {
            self.0 = std::panic::Location::caller().line();
        }
    }
    let mut caller = Caller(0);
    write!(caller, "{}", sum(&[1, 2]).await);
    assert_eq!(caller.0, line!() - 1);
}

#[vgjs::test]
async fn a_users_macro_with_a_name_from_std_gets_no_rewritten_await() {
    macro_rules! format {
        ($($tokens:tt)*) => {
            "the user's"
        };
    }
    assert_eq!(format!("{}", 3), "the user's");
    assert_eq!(format!("{:?}", async { nothing.await }), "the user's");
    assert_eq!(format!("{}", sum(&[1, 2]).await), "3");
}

#[vgjs::test]
async fn any_other_macro_gets_its_arguments_as_written() {
    macro_rules! count {
        ($($token:tt)*) => {
            [$(stringify!($token)),*].len()
        };
    }
    assert_eq!(count!(child.await), 3);
    assert_eq!(vec![count!(child.await), (|| 0).await], [3, 0]);
}
