//! Puts the closures and futures that give a coroutine under a [`Watch`], which reports if it is never started.
//!
//! That cannot be a compile error: a program may well start the coroutine, and generic code cannot tell.

use std::any::type_name;
use std::mem::needs_drop;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::Watch;

/// Whether a `T` is a coroutine, or has one first in up to two layers of groups or `Result`s.
///
/// Generic code can learn this only from the type's name. The test is of fixed prefixes, so that the optimiser reduces
/// it to a constant. A wrong answer would only add or lose a report.
#[inline(always)]
pub(crate) fn holds_coroutine<T>() -> bool {
    (const { needs_drop::<T>() }) && names_coroutine(type_name::<T>())
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn names_coroutine(name: &str) -> bool {
    let name = first_member(first_member(name));
    name.starts_with("vgjs::raw::spawn::coro::Coro<")
        || name.starts_with("vgjs::raw::fork::coro::ScopedCoro<")
        || name.starts_with("vgjs::raw::fork::coro::LocalCoro<")
}

/// The name from its first member on, if it is that of a group or a `Result`.
#[inline(always)]
fn first_member(name: &str) -> &str {
    macro_rules! strip {
        ($($prefix:expr),+) => {
            $(if let Some((start, rest)) = name.split_at_checked($prefix.len()) && start == $prefix {
                return rest;
            })+
        };
    }
    strip!("(", "[", "alloc::vec::Vec<", "core::option::Option<", "core::result::Result<", "vgjs::options::Job<");
    name
}

/// Calls a closure that is a child.
#[inline(always)]
pub(crate) fn call<F: FnOnce() -> T, T>(closure: F) -> T {
    fn watching<F: FnOnce() -> T, T>(closure: F) -> T {
        Watch::new(type_name::<F>()).over(closure, |_| true)
    }
    if holds_coroutine::<T>() { watching(closure) } else { closure() }
}

/// Wraps the closure of a loop, whose items share one watch.
pub(crate) fn each<F: Fn(I) -> T, I, T>(closure: F) -> impl Fn(I) -> T {
    let watch = holds_coroutine::<T>().then(|| Watch::new(type_name::<F>()));
    move |item| match &watch {
        Some(watch) if holds_coroutine::<T>() => watch.over(|| closure(item), |_| true),
        _ => closure(item),
    }
}

pin_project_lite::pin_project! {
    /// A future under a watch. Only what it makes in its last poll counts as given.
    pub(crate) struct Watched<F> {
        #[pin]
        pub(crate) future: F,
    }
}

impl<F: Future> Future for Watched<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let future = self.project().future;
        Watch::new(type_name::<F>()).over(|| future.poll(context), Poll::is_ready)
    }
}

#[cfg(test)]
mod tests {
    use super::holds_coroutine;
    use crate::{Coro, Job, JoinHandle, LocalCoro, ScopedCoro};

    #[test]
    fn coroutines_are_known_by_the_names_of_their_types() {
        assert!(holds_coroutine::<Coro<()>>());
        assert!(holds_coroutine::<Option<ScopedCoro<'_, u8>>>());
        assert!(holds_coroutine::<Result<Vec<LocalCoro<'_, u8>>, ()>>());
        assert!(holds_coroutine::<Job<(Coro<()>, u8)>>());
        assert!(holds_coroutine::<[Coro<()>; 2]>());

        assert!(!holds_coroutine::<&Coro<()>>());
        assert!(!holds_coroutine::<Vec<String>>());
        assert!(!holds_coroutine::<JoinHandle<Coro<()>>>());
    }
}
