//! What the macros expand to. None of it is public API.
//!
//! `expr.await` in a body becomes `wait(Pick(expr).__vgjs_coroutine().__vgjs_awaited(), token).await`.
//! Each of the two methods is inherent where it applies and a trait's otherwise, so coroutines come
//! first, then anything that is `IntoFuture`, then the other children. Passing `expr` by value keeps
//! its type out of the body's state.

#![allow(missing_debug_implementations)]

pub use std;
use std::pin::Pin;
use std::task::{Context, Poll};

pub use vgjs_macros::body;

use crate::markers::IsFuture;
pub use crate::raw::AwaitToken as Token;
use crate::raw::{Boundary, Children, JoinChildren, LocalChildren, current};
use crate::{Coro, JoinHandle, LocalCoro, Resume, Runtime, ScopedCoro, Yield};

#[inline(always)]
#[track_caller]
pub fn owned<T: Send + 'static>(body: impl Future<Output = T> + Send + 'static) -> Coro<T> {
    ScopedCoro::named(body).into_future()
}

#[inline(always)]
#[track_caller]
pub fn scoped<'a, T: Send>(body: impl Future<Output = T> + Send + 'a) -> ScopedCoro<'a, T> {
    ScopedCoro::named(body)
}

#[inline(always)]
#[track_caller]
pub fn local<'a, T>(body: impl Future<Output = T> + 'a) -> LocalCoro<'a, T> {
    LocalCoro::future::<true>(body)
}

/// The body of `job!`, or an `async` block among awaited children.
#[inline(always)]
#[track_caller]
pub fn block<'a, T: Send>(body: impl Future<Output = T> + Send + 'a) -> ScopedCoro<'a, T> {
    ScopedCoro::of::<IsFuture<T>>(body)
}

pub struct Pick<T>(pub T);
/// To be polled inline.
pub struct Plain<F>(F);
/// To be forked.
pub struct Forked<C>(C);

impl<T> Pick<Coro<T>> {
    #[inline(always)]
    pub fn __vgjs_coroutine(self) -> Forked<Coro<T>> {
        Forked(self.0)
    }
}

impl<'a, T> Pick<ScopedCoro<'a, T>> {
    #[inline(always)]
    pub fn __vgjs_coroutine(self) -> Forked<ScopedCoro<'a, T>> {
        Forked(self.0)
    }
}

/// What makes its own boundary, as a handle and a generator's resume do, or must have none, as a generator's yield.
pub struct Stepped<F>(F);

impl<'a, In, Out> Pick<Resume<'a, In, Out>> {
    #[inline(always)]
    pub fn __vgjs_coroutine(self) -> Stepped<Resume<'a, In, Out>> {
        Stepped(self.0)
    }
}

impl<'a, In, Out> Pick<Yield<'a, In, Out>> {
    #[inline(always)]
    pub fn __vgjs_coroutine(self) -> Stepped<Yield<'a, In, Out>> {
        Stepped(self.0)
    }
}

impl<F> Stepped<F> {
    #[inline(always)]
    pub fn __vgjs_awaited(self) -> Self {
        self
    }
}

/// A handle that the body awaits and nothing else, so its job can run inline, and gets the body's priority.
pub struct Joined<T> {
    handle: JoinHandle<T>,
    is_past: bool,
}

impl<T> Pick<JoinHandle<T>> {
    #[inline(always)]
    pub fn __vgjs_coroutine(self) -> Stepped<Joined<T>> {
        Stepped(Joined { handle: self.0, is_past: false })
    }
}

impl<T> Future for Joined<T> {
    type Output = <JoinHandle<T> as Future>::Output;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if gives_way_once(&mut self.is_past) {
            // The job may run before this body does again, and blocked workers must know who waits for it.
            self.handle.0.begin_wait(context.waker());
            return Poll::Pending;
        }
        self.handle.0.help();
        Pin::new(&mut self.handle).poll(context)
    }
}

pub trait NotCoroutine: Sized {
    #[inline(always)]
    fn __vgjs_coroutine(self) -> Self {
        self
    }
}

impl<T> NotCoroutine for Pick<T> {}

impl<C> Forked<C> {
    #[inline(always)]
    pub fn __vgjs_awaited(self) -> Self {
        self
    }
}

impl<F: IntoFuture> Pick<F> {
    #[inline(always)]
    pub fn __vgjs_awaited(self) -> Plain<F> {
        Plain(self.0)
    }
}

pub trait NotFuture<C> {
    fn __vgjs_awaited(self) -> Forked<C>;
}

impl<C> NotFuture<C> for Pick<C> {
    #[inline(always)]
    fn __vgjs_awaited(self) -> Forked<C> {
        Forked(self.0)
    }
}

mod sealed {
    /// Users cannot name this, so they cannot implement it and be handed a token.
    pub trait Awaited<'a, M, Body> {
        type Future;

        #[track_caller]
        fn start(self, token: super::Token) -> Self::Future;
    }

    pub struct SendBody;
    pub struct LocalBody;
}
use sealed::{Awaited, LocalBody, SendBody};

impl<F: IntoFuture, Body> Awaited<'_, (), Body> for Plain<F> {
    type Future = AtBoundary<F::IntoFuture>;

    #[inline(always)]
    fn start(self, _: Token) -> Self::Future {
        AtBoundary { future: self.0.into_future(), is_past: false }
    }
}

impl<F: Future, Body> Awaited<'_, (), Body> for Stepped<F> {
    type Future = F;

    #[inline(always)]
    fn start(self, _: Token) -> F {
        self.0
    }
}

pin_project_lite::pin_project! {
    /// Lets the body be cancelled, or give way to other work, even if the future is always ready.
    pub struct AtBoundary<F> {
        #[pin]
        future: F,
        is_past: bool,
    }
}

impl<F: Future> Future for AtBoundary<F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        if gives_way_once(this.is_past) { Poll::Pending } else { this.future.poll(context) }
    }
}

/// The boundary at an await. A body that has given way there gets further in its next turn, however short that is.
#[inline(always)]
fn gives_way_once(is_past: &mut bool) -> bool {
    !std::mem::replace(is_past, true) && current::await_boundary() == Boundary::GiveWay
}

impl<'a, M, C: Children<M> + 'a> Awaited<'a, M, SendBody> for Forked<C> {
    type Future = JoinChildren<'a, C::Parts>;

    #[inline(always)]
    fn start(self, token: Token) -> Self::Future {
        token.wait(self.0)
    }
}

impl<'a, M, C: LocalChildren<M> + 'a> Awaited<'a, M, LocalBody> for Forked<C> {
    type Future = JoinChildren<'a, C::Parts, *mut ()>;

    #[inline(always)]
    fn start(self, token: Token) -> Self::Future {
        token.wait_local(self.0)
    }
}

#[inline(always)]
#[track_caller]
pub fn wait<'a, M, A: Awaited<'a, M, SendBody>>(awaited: A, token: Token) -> A::Future {
    awaited.start(token)
}

#[inline(always)]
#[track_caller]
pub fn wait_local<'a, M, A: Awaited<'a, M, LocalBody>>(awaited: A, token: Token) -> A::Future {
    awaited.start(token)
}

#[track_caller]
pub fn run_main<'a, T>(num_threads: Option<usize>, body: impl FnOnce() -> LocalCoro<'a, T>) -> T {
    run(builder(num_threads).build_global().map(Runtime::owning), body)
}

#[track_caller]
pub fn run_test<'a, T>(num_threads: Option<usize>, body: impl FnOnce() -> LocalCoro<'a, T>) -> T {
    run(builder(num_threads).build(), body)
}

fn builder(num_threads: Option<usize>) -> crate::Builder {
    num_threads.into_iter().fold(Runtime::builder().use_current_thread(), crate::Builder::num_threads)
}

#[track_caller]
fn run<'a, T>(runtime: Result<Runtime, crate::BuildError>, body: impl FnOnce() -> LocalCoro<'a, T>) -> T {
    match runtime {
        Ok(runtime) => runtime.block_on(body().terminating_on_panic()),
        Err(error) => panic!("the vgjs runtime cannot start: {error}"),
    }
}
