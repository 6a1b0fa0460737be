//! What a job carries while tracing, so that each of its runs can say what it followed and who waits for it.
//!
//! A transparent job has no slices. It hands its own start to its members, which so count as children of the nearest
//! job that shows, and as independent of each other.

use std::cell::Cell;
use std::panic::Location;

use super::event::{Event, Family, Point, Why};
use super::name::Name;
use super::spans::{JobSpan, UserSpan};
use super::writer;
use crate::sys::slow_path;

/// What a job follows, and what waits for it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Start {
    why: Why,
    cause: Point,
    family: Family,
}

impl Start {
    /// For the children of a fork.
    #[inline]
    pub(crate) fn forked(fork: Point) -> Self {
        Self { why: Why::Started, cause: fork, family: fork.into() }
    }

    /// For a job that the running code schedules or spawns now.
    pub(crate) fn here(family: Family) -> Self {
        Self { why: Why::Started, cause: writer::log(Event::Signal), family }
    }

    /// For a continuation, which follows what is in `family` by now, and then counts in it.
    pub(crate) fn after(family: Family) -> Self {
        Self { why: Why::Followed, cause: writer::log(Event::Close { from: family, into: family }), family }
    }
}

/// Only whoever makes, starts or runs the job uses these, but for `name`, which does not change once it has started.
#[derive(Default)]
pub(crate) struct Notes {
    pub name: Cell<Name>,
    pub span: Cell<UserSpan>,
    why: Cell<Why>,
    /// What its next run follows. Once it has finished, that event.
    cause: Cell<Point>,
    family: Cell<Family>,
    /// The end of its last run.
    previous: Cell<Point>,
    /// The fork whose children it awaits.
    fork: Cell<Point>,
    /// It counts in a family of its own, and that in `family` once it has finished.
    has_own_family: Cell<bool>,
}

/// What the runtime knows of a job that it is about to run.
#[derive(Clone, Copy)]
pub(crate) struct Label {
    pub name: Name,
    pub id: Option<u64>,
    pub is_background: bool,
    pub is_bound: bool,
}

/// One run of a job. Runs on one thread must nest.
pub(crate) struct Running {
    slice: Option<writer::Slice>,
    _span: Option<JobSpan>,
}

impl Notes {
    /// Names a new job: after its own `coroutine`, if it is one of the user's, and otherwise after its `maker`.
    #[inline]
    pub(crate) fn made(&self, coroutine: Option<Name>, maker: Name, origin: &'static Location<'static>) {
        let mut name = coroutine.unwrap_or(maker.handed_down());
        name.origin = Some(origin);
        self.name.set(name);
    }

    pub(crate) fn set_origin(&self, origin: &'static Location<'static>) {
        let mut name = self.name.get();
        name.origin = Some(origin);
        self.name.set(name);
    }

    #[inline]
    pub(crate) fn span(&self) -> UserSpan {
        let span = self.span.take();
        self.span.set(span.clone());
        span
    }

    #[inline]
    pub(crate) fn start(&self, Start { why, cause, family }: Start) {
        self.why.set(why);
        self.cause.set(cause);
        self.family.set(family);
    }

    /// From now on the job has a family of its own, which begins with its members if it is transparent.
    pub(crate) fn lead(&self) {
        self.has_own_family.set(true);
    }

    /// The start of the members of a transparent job, whose own family would be `own`.
    #[inline]
    pub(crate) fn handed_down(&self, own: Family) -> Start {
        let family = if self.has_own_family.get() { own } else { self.family.get() };
        Start { why: self.why.get(), cause: self.cause.get(), family }
    }

    /// Makes the members of a transparent job follow all these events, if there are any, as its own family.
    pub(crate) fn follow(&self, events: impl Iterator<Item = Point>) {
        self.lead();
        if let Some(cause) = events.reduce(|first, second| writer::log(Event::Merge(first, second))) {
            self.why.set(Why::Followed);
            self.cause.set(cause);
        }
    }

    /// The running job begins to await children. Gives their start.
    #[inline]
    pub(crate) fn fork(&self) -> Start {
        self.fork.set(super::fork());
        Start::forked(self.fork.get())
    }

    /// Its children have finished. Unless it `has_waited`, that was at this thread's last event, whose time will do.
    #[inline]
    pub(crate) fn join(&self, has_waited: bool) {
        let fork = self.fork.take();
        if fork.is_some() {
            writer::log_at(has_waited, Event::Join(fork.into()));
        } else if has_waited {
            // A transparent job's wait is no event, yet its parent's join must come after it.
            writer::pass_time();
        }
    }

    /// The running code wakes the job.
    pub(crate) fn wake(&self) {
        self.why.set(Why::Woken);
        self.cause.set(writer::log(Event::Signal));
    }

    /// All that counts in the job's `own` family, if it has one, has finished. Gives that event.
    #[inline]
    pub(crate) fn close(&self, own: Family) -> Point {
        if self.has_own_family.take() {
            self.cause.set(writer::log(Event::Close { from: own, into: self.family.get() }));
        }
        self.cause.get()
    }

    /// What [`Self::close`] gave.
    pub(crate) fn closed(&self) -> Point {
        self.cause.get()
    }

    /// The calling thread starts to run the job. It may call a subscriber.
    #[inline(always)]
    pub(crate) fn begin(&self, label: Label) -> Running {
        let flags = slow_path::flags();
        let span = (flags & slow_path::SPANS != 0).then(|| JobSpan::enter(label, &self.span())).flatten();
        Running { slice: writer::begin(label, self.why.get(), self.cause.get(), self.previous.get()), _span: span }
    }

    /// A run has ended, and was not the job's last. Dropping `run` may call a subscriber.
    #[inline]
    pub(crate) fn suspend(&self, run: &mut Running) {
        self.previous.set(run.slice.take().map(|slice| slice.end(Event::End(Family::default()))).unwrap_or_default());
        self.why.set(if self.fork.get().is_some() { Why::Joined } else { Why::Yielded });
        self.cause.set(self.fork.get());
    }

    /// The job's last run has ended. Its own family would be `own`.
    #[inline(always)]
    pub(crate) fn end(&self, run: &mut Running, own: Family) {
        let Start { cause, family, .. } = self.handed_down(own);
        run.slice
            .take()
            .map(|slice| slice.end(if family == cause.into() { Event::EndOfChild } else { Event::End(family) }));
    }
}
