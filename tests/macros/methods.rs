//! Coroutines as methods of types and traits.

use std::pin::Pin;
use std::sync::Arc;

use crate::*;

struct Stack<T>(Vec<T>);

impl<T: Send + Sync> Stack<T> {
    #[coro]
    async fn push(&mut self, item: T) {
        self.0.push(item);
    }

    #[coro]
    async fn top(&self) -> Option<&T> {
        self.0.last()
    }

    #[coro]
    async fn pinned_len(self: Pin<&mut Self>) -> usize {
        self.0.len()
    }

    #[coro(scoped)]
    async fn with(mut self, item: T, more: Option<&[&str]>) -> Self {
        assert!(more.is_none());
        self.push(item).await;
        self
    }

    #[coro(scoped)]
    async fn shared_len(self: Arc<Self>) -> usize {
        self.0.len()
    }
}

#[test]
fn methods_take_any_receiver() {
    let text = String::from("job");
    let mut stack = block_on(Stack(Vec::new()).with(text.as_str(), None));
    block_on(stack.push(&text[1..]));
    assert_eq!(block_on(stack.top()), Some(&"ob"));
    assert_eq!(block_on(Pin::new(&mut stack).pinned_len()), 2);
    assert_eq!(block_on(Arc::new(stack).shared_len()), 2);
}

#[test]
fn lifetimes_of_the_impl_may_be_arguments() {
    struct Window<'a, const N: usize>(&'a [u32; N]);

    impl<'a, const N: usize> Window<'a, N> {
        #[coro]
        async fn new(values: &'a [u32; N], name: &str) -> Window<'a, N> {
            assert_eq!(name, "window");
            Self(values)
        }

        #[coro(scoped)]
        async fn add(self, other: Window<'_, N>) -> u32 {
            sum(self.0).await + sum(other.0).await
        }
    }
    let values = [1, 2];
    let window = block_on(Window::new(&values, "window"));
    assert_eq!(block_on(window.add(Window(&[3, 4]))), 10);
}

trait System: Send + Sync {
    #[coro]
    async fn update(&mut self, input: &[u32]) -> u32;

    #[coro]
    async fn twice(&mut self, input: &[u32]) -> u32 {
        self.update(input).await + self.update(input).await
    }

    #[coro]
    async fn finish(self: Box<Self>) -> u32;
}

struct Counter(u32);

impl System for Counter {
    #[coro]
    async fn update(&mut self, input: &[u32]) -> u32 {
        self.0 += sum(input).await;
        self.0
    }

    #[coro]
    async fn finish(self: Box<Self>) -> u32 {
        self.0
    }
}

#[test]
fn trait_methods_work_behind_dyn() {
    let mut system: Box<dyn System> = Box::new(Counter(0));
    assert_eq!(block_on(system.twice(&[1, 2])), 9);
    assert_eq!(block_on(system.finish()), 6);
}

#[test]
fn a_generic_trait_method_matches_its_implementation() {
    trait Visit {
        #[coro]
        async fn visit<F: FnMut(u32) + Send>(&self, each: F, last: impl FnOnce() + Send);
    }
    impl Visit for Counter {
        #[coro]
        async fn visit<G: FnMut(u32) + Send>(&self, mut each: G, last: impl FnOnce() + Send) {
            each(self.0);
            last();
        }
    }
    let (mut seen, mut ended) = (0, false);
    block_on(Counter(7).visit(|value| seen = value, || ended = true));
    assert_eq!((seen, ended), (7, true));
}
