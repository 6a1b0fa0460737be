//! A coroutine that is made once and resumed many times.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker, ready};

use futures_core::{FusedStream, Stream};
use pin_project_lite::pin_project;

use crate::children::output_or_panic;
use crate::raw::Failure;
use crate::raw::generator::{self, RawGenerator, ResumeOutcome};
use crate::sys::sync::lock_std;
use crate::{Children, ScopedCoro, parallel};

/// One direction between the two ends.
struct Mailbox<T>(Mutex<(Option<T>, Option<Waker>)>);

impl<T> Mailbox<T> {
    fn new() -> Self {
        Self(Mutex::new((None, None)))
    }

    fn lock(&self) -> MutexGuard<'_, (Option<T>, Option<Waker>)> {
        lock_std(&self.0)
    }

    fn send(&self, value: T) {
        let (_unread, waker) = std::mem::replace(&mut *self.lock(), (Some(value), None));
        waker.into_iter().for_each(Waker::wake);
    }

    fn receive(&self, waker: &Waker) -> Poll<T> {
        let take = || self.lock().0.take();
        let value = take().or_else(|| {
            // Cloning and dropping a waker may panic or call back, so neither the lock nor a value is held then.
            let waker = waker.clone();
            let replaced = self.lock().1.replace(waker);
            drop(replaced);
            take()
        });
        value.map_or(Poll::Pending, Poll::Ready)
    }
}

/// How values pass when the body is not being resumed inline. Either end may outlive the other.
struct Mailboxes<In, Out> {
    inputs: Mailbox<In>,
    outputs: Mailbox<Out>,
}

type Channel<In, Out> = generator::Channel<In, Out, Mailboxes<In, Out>>;

type Start<In, Out> = Box<dyn FnOnce(Yielder<In, Out>, In) -> ScopedCoro<'static, ()> + Send>;

enum Body<In, Out> {
    /// The mutex makes the generator `Sync`.
    Unstarted(Mutex<Start<In, Out>>),
    Started(RawGenerator),
    Finished,
    /// Its runtime was terminated.
    Cancelled,
}

/// A coroutine that is made once, and takes an `In` and gives an `Out` each time it is resumed.
///
/// It never runs ahead of its resumer, and may await children between yields. A panic in it reaches
/// whoever resumed it. Dropping it drops its body where that waits: at once, or on a worker soon after
/// if the body has ever had to wait for anything but a resume. With `In = ()` it is a [`Stream`].
///
/// ```
/// use vgjs::prelude::*;
///
/// #[vgjs::coro]
/// async fn running_total(mut co: Yielder<u32, u32>, first: u32) {
///     let mut total = first;
///     while total < 100 {
///         total += co.yield_(total).await;
///     }
/// }
///
/// #[vgjs::main]
/// async fn main() {
///     let mut totals = Generator::new(running_total);
///     assert_eq!(totals.resume(1).await, Some(1));
///     assert_eq!(totals.resume(2).await, Some(3));
///     assert_eq!(totals.resume(100).await, None);
/// }
/// ```
#[must_use = "a generator does nothing until it is resumed"]
pub struct Generator<In, Out> {
    body: Body<In, Out>,
    channel: Arc<Channel<In, Out>>,
    /// The body has been given an input, and its answer has not been collected.
    owes_output: bool,
}

impl<In: Send + 'static, Out: Send + 'static> Generator<In, Out> {
    /// Makes a generator of a function that gives its body. The first resume calls it with that input.
    pub fn new<M, C>(body: impl FnOnce(Yielder<In, Out>, In) -> C + Send + 'static) -> Self
    where
        C: Children<M, Output = ()> + 'static,
    {
        Self {
            body: Body::Unstarted(Mutex::new(Box::new(|co, first| parallel(body(co, first))))),
            channel: Arc::new(Channel::new(Mailboxes { inputs: Mailbox::new(), outputs: Mailbox::new() })),
            owes_output: false,
        }
    }
}

impl<In, Out> Generator<In, Out> {
    /// A child that runs the body to its next yield, and gives that value, or `None` if it has returned.
    ///
    /// If this is dropped half-way, the body still runs to that yield, and the value is dropped.
    pub fn resume(&mut self, input: In) -> Resume<'_, In, Out> {
        Resume { generator: self, input: Some(input) }
    }

    /// Whether the body has returned or panicked, as far as a resume has shown.
    pub fn is_finished(&self) -> bool {
        matches!(self.body, Body::Finished)
    }

    /// Passes on `input`, if there is one, and collects the answer.
    #[inline(always)]
    fn poll_output(&mut self, input: &mut Option<In>, context: &Context<'_>) -> Poll<Option<Out>> {
        if let Body::Started(body) = &mut self.body
            && let Some(output) = body.resume_fast(&*self.channel, input)
        {
            return Poll::Ready(Some(output));
        }
        self.poll_output_slow(input, context.waker())
    }

    #[cold]
    fn poll_output_slow(&mut self, input: &mut Option<In>, waker: &Waker) -> Poll<Option<Out>> {
        if self.owes_output && input.is_some() {
            // An earlier resume was dropped before its answer came.
            drop(ready!(self.poll_output_slow(&mut None, waker)));
        }
        if let Body::Unstarted(_) = self.body
            && let (Body::Unstarted(start), Some(first)) =
                (std::mem::replace(&mut self.body, Body::Finished), input.take())
        {
            let start = start.into_inner().unwrap_or_else(PoisonError::into_inner);
            let co = Yielder { channel: self.channel.clone(), awaits_input: false };
            self.body = Body::Started(RawGenerator::new(start(co, first)));
        }
        let body = match &mut self.body {
            Body::Started(body) => body,
            Body::Cancelled => return output_or_panic(Err(Failure::Cancelled), waker),
            _ => return Poll::Ready(None),
        };
        let output = match body.resume(&*self.channel, input, waker) {
            ResumeOutcome::Yielded(output) => Poll::Ready(Some(output)),
            ResumeOutcome::Later => {
                waker.wake_by_ref();
                Poll::Pending
            }
            ResumeOutcome::Spawned => {
                // Noted first, in case a waker panics below.
                self.owes_output = true;
                input.take().into_iter().for_each(|input| self.channel.shared().inputs.send(input));
                match self.channel.shared().outputs.receive(waker) {
                    Poll::Ready(output) => Poll::Ready(Some(output)),
                    Poll::Pending => match body.poll_end(waker) {
                        Poll::Ready(result) => {
                            self.body = if matches!(result, Err(Failure::Cancelled)) {
                                Body::Cancelled
                            } else {
                                Body::Finished
                            };
                            self.owes_output = false;
                            return output_or_panic(result, waker).map(|()| None);
                        }
                        Poll::Pending => Poll::Pending,
                    },
                }
            }
        };
        self.owes_output = output.is_pending() && input.is_none();
        output
    }
}

pin_project! {
    /// One step of a [`Generator`]: what [`Generator::resume`] gives.
    #[must_use = "a generator does not run until its resume is awaited"]
    pub struct Resume<'a, In, Out> {
        generator: &'a mut Generator<In, Out>,
        input: Option<In>,
    }
}

impl<In, Out> Future for Resume<'_, In, Out> {
    type Output = Option<Out>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Out>> {
        let this = self.project();
        this.generator.poll_output(this.input, context)
    }
}

impl<Out> Stream for Generator<(), Out> {
    type Item = Out;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Out>> {
        let mut input = (!self.owes_output).then_some(());
        self.poll_output(&mut input, context)
    }
}

impl<Out> FusedStream for Generator<(), Out> {
    fn is_terminated(&self) -> bool {
        self.is_finished()
    }
}

/// A generator's body's end of it.
pub struct Yielder<In, Out> {
    channel: Arc<Channel<In, Out>>,
    /// An output has been sent, and the input that answers it has not been collected.
    awaits_input: bool,
}

impl<In, Out> Yielder<In, Out> {
    /// Gives `output` to the resumer, and waits for the next resume's input.
    pub fn yield_(&mut self, output: Out) -> Yield<'_, In, Out> {
        Yield { yielder: self, output: Some(output) }
    }

    #[cold]
    fn poll_slow(&mut self, output: &mut Option<Out>, waker: &Waker) -> Poll<In> {
        loop {
            if self.awaits_input {
                let input = ready!(self.channel.shared().inputs.receive(waker));
                self.awaits_input = false;
                // With an output still to send, that input answered a yield that was dropped.
                if output.is_none() {
                    return Poll::Ready(input);
                }
            }
            self.awaits_input = true;
            self.channel.shared().outputs.send(output.take().expect("a yield was polled after it had finished"));
        }
    }
}

pin_project! {
    /// What [`Yielder::yield_`] gives.
    #[must_use = "a generator does not yield until this is awaited"]
    pub struct Yield<'a, In, Out> {
        yielder: &'a mut Yielder<In, Out>,
        output: Option<Out>,
    }
}

impl<In, Out> Future for Yield<'_, In, Out> {
    type Output = In;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<In> {
        let this = self.project();
        let Yielder { channel, awaits_input } = this.yielder;
        let exchanged = generator::with_handoff(&**channel, context.waker(), |input, output| {
            match (*awaits_input, this.output.is_some()) {
                (false, true) => {
                    *awaits_input = true;
                    output.set(this.output.take());
                    Some(Poll::Pending)
                }
                (true, false) => input.take().map(Poll::Ready).inspect(|_| *awaits_input = false),
                _ => None,
            }
        });
        exchanged.flatten().unwrap_or_else(|| this.yielder.poll_slow(this.output, context.waker()))
    }
}

macro_rules! opaque_debug {
    ($($type:ident $(<$lifetime:lifetime>)?),+) => {$(
        impl<In, Out> fmt::Debug for $type<$($lifetime,)? In, Out> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($type)).finish_non_exhaustive()
            }
        }
    )+};
}
opaque_debug!(Generator, Yielder, Resume<'_>, Yield<'_>);

#[cfg(test)]
mod tests {
    use std::ptr;

    use crate::raw::generator::Channel;

    #[test]
    fn channels_of_different_types_never_share_an_address() {
        let outer = Channel::<u8, u8, _>::new(Channel::<String, String, ()>::new(()));
        assert!(!ptr::addr_eq(&outer, outer.shared()));
        assert_ne!(size_of_val(outer.shared()), 0);
    }
}
