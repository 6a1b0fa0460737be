//! What tracing needs to be told of a job's life. Those that are inline test whether a trace is being taken; the
//! callers of the others have.

use std::panic::Location;

use super::context::{Context, Open};
use crate::pool::Priority;
use crate::raw::job::{Header, JobView, RawJob, Status};
use crate::sys::slow_path;
use crate::trace::{self, Family, Label, Name, Notes, Start, UserSpan};

fn notes(job: &Header) -> Option<&Notes> {
    job.trailer().map(|trailer| &trailer.notes)
}

pub fn family(job: JobView<'_>) -> Family {
    Family::of(job.raw().id())
}

/// The name of a job, as far as that never changes once it has started. Any thread may ask.
#[inline(always)]
pub fn lasting_name(job: JobView<'_>) -> Name {
    let state = job.state();
    if state.is_described() {
        // Its trailer is older than its start, so no thread is writing the pointer.
        return notes(&job).map(|notes| notes.name.get()).unwrap_or_default();
    }
    let own = Name::of_type((job.vtable.type_name)(), state.is_named()).filter(|_| !state.is_transparent());
    own.unwrap_or_default().unless(job.tail_name())
}

/// The name of a job that the caller is running, or that is in a queue whose lock it has.
pub fn name(job: JobView<'_>) -> Name {
    lasting_name(job).unless(job.trailer().and_then(|trailer| trailer.options.get().name))
}

/// For a job that the caller has just made. It may call a subscriber.
pub fn made(job: &Header, mut origin: &'static Location<'static>) {
    let own = job.state().is_named().then(|| Name::of_type((job.vtable.type_name)(), true)).flatten();
    let maker = Context::with_job(|_, maker| {
        // What a transparent job makes on the user's behalf counts as made where that job was.
        let hidden = notes(&maker).filter(|_| maker.state().is_transparent());
        (if own.is_some() { Name::default() } else { lasting_name(maker) }, hidden.map(Notes::span))
    });
    let (maker, span) = maker.unwrap_or_default();
    if own.is_none() && span.is_some() {
        origin = maker.origin.unwrap_or(origin);
    }
    let notes = &job.ensure_trailer().notes;
    notes.made(own, maker, origin);
    notes.span.set(span.unwrap_or_else(UserSpan::current));
    job.state.init_described();
}

/// # Safety
/// The caller owns the job, and is about to start it.
pub unsafe fn start(job: RawJob, start: Start) {
    // SAFETY: the caller's promise.
    let (job, given) = unsafe { (job.header(), job.given_name()) };
    if let Some(notes) = notes(job) {
        if given.is_some() {
            notes.name.update(|name| name.unless(given));
        }
        notes.start(start);
        job.state().is_root().then(|| notes.lead());
    }
}

/// The same for one that the running code schedules under `parent`, or spawns.
///
/// # Safety
/// The same.
#[inline]
pub unsafe fn start_here(job: RawJob, parent: Option<JobView<'_>>) {
    if slow_path::tracing() {
        // SAFETY: the caller's promise.
        unsafe { start(job, Start::here(parent.map(family).unwrap_or_default())) };
    }
}

/// The running job is about to fork. Gives the start of its children.
pub fn fork(parent: JobView<'_>) -> Start {
    match parent.state().is_transparent() {
        true => notes(&parent).map(|notes| notes.handed_down(family(parent))).unwrap_or_default(),
        false => parent.ensure_trailer().notes.fork(),
    }
}

/// The running code makes an idle job ready.
#[inline]
pub(super) fn wake(job: JobView<'_>) {
    if slow_path::tracing() && !job.state().is_transparent() {
        notes(&job).inspect(|notes| notes.wake());
    }
}

/// Shows the calling thread as waiting for a latch or a root, until it is dropped.
pub struct Blocked {
    /// The length of its worker's list before.
    outer: Option<usize>,
    /// What the thread then goes on after.
    pub joins: Option<Family>,
}

impl Blocked {
    /// Also gives the event at which it began to wait.
    #[inline]
    pub fn on(target: RawJob) -> Option<(Self, trace::Point)> {
        let open = |context: &Context| context.open(Open::Blocked(target.id()));
        slow_path::tracing().then(|| (Self { outer: Context::with(open), joins: None }, trace::fork()))
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        self.outer.and_then(|outer| Context::with(|context| context.remote().open.lock().truncate(outer)));
        self.joins.into_iter().for_each(trace::join);
    }
}

impl Context {
    /// Returns the length of the list before.
    fn open(&self, entry: Open) -> usize {
        let mut open = self.remote().open.lock();
        open.push(entry);
        open.len() - 1
    }

    /// Calls `poll`, which does not unwind, as one run of the running `job`.
    pub(super) fn poll_traced(&self, job: JobView<'_>, poll: impl FnOnce() -> Status) -> Status {
        let (sink, trailer, scope) = (&self.registry().config.on_panic, job.ensure_trailer(), job.scope());
        // SAFETY: the job is running.
        let options = unsafe { job.raw().options() };
        let label = Label {
            name: lasting_name(job).unless(options.name),
            id: options.id,
            is_background: scope.tagged_priority() == Priority::Background as u8
                || scope.priority() == Priority::Background,
            is_bound: options.thread.is_some(),
        };
        let outer = self.open(Open::Job(job.raw()));
        let mut run = sink.guard(|| trailer.notes.begin(label));
        let status = poll();
        if trailer.has_dependents() {
            trailer.notes.lead();
        }
        match &mut run {
            Some(run) if status == Status::Suspended => trailer.notes.suspend(run),
            Some(run) => trailer.notes.end(run, family(job)),
            None => {}
        }
        self.remote().open.lock().truncate(outer);
        // A subscriber may use this crate, so it must not find the body's message to `after_poll`.
        let joining = self.local().joining.take();
        self.with_running(None, || sink.guard(|| run.into_iter().for_each(drop)));
        self.local().joining.set(joining);
        status
    }
}
