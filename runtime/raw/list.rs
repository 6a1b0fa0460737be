//! A vector of children. It is queued as one range, which is halved until other workers have enough to
//! steal. Its members become jobs on the workers that run them: one at a time as a [`Stream`], or else a
//! handful at a time.

use std::mem::MaybeUninit;

use super::child::{Child, Erase, Kind, Parts};
use super::chunk::{Chunk, Moving};
use super::convert::{map_vec, rebuilt};
use super::filling::Filling;
use super::fork::Wait;
use super::grammar::{LocalChildren, group};
use super::job::Job;
use super::memory;
use super::stream::{self, Stream};
use crate::sys::slow_path;

/// The most members that are forked side by side.
const HANDFUL: usize = 16;

/// The jobs of a `Vec` of children: one that makes the others, or else every member, because they are few, or
/// some must be routed at once or come from an allocator. Not an enum, which the compiler keeps out of registers.
pub struct List<P: Parts> {
    range: Option<Child<Vec<P::Output>>>,
    members: Vec<P>,
}

impl<P: Parts> List<P> {
    /// Always inlined, like `outputs`: a vector that comes back through memory stalls the copy that follows.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn new<M, C: LocalChildren<M, Parts = P, Output = P::Output>>(members: Vec<C>, erase: Erase) -> Self {
        if members.len() <= HANDFUL && !slow_path::tracing() {
            return Self { range: None, members: map_vec(rebuilt(members), |member| member.into_parts(erase)) };
        }
        let Self { range, members } = Self::long(rebuilt(members), erase);
        Self { range, members: rebuilt(members) }
    }

    #[inline(never)]
    #[track_caller]
    fn long<M, C: LocalChildren<M, Parts = P, Output = P::Output>>(mut members: Vec<C>, erase: Erase) -> Self {
        if memory::chosen_allocator().is_some() || members.iter().any(C::is_routed) {
            let mut parts = Vec::with_capacity(members.len());
            for member in members {
                parts.push(member.into_parts(erase));
            }
            return Self { range: None, members: parts };
        }
        // No member is local, so they and their outputs are all `Send`.
        let owner = async move {
            let mut outputs = Vec::new();
            let room = Filling::new(&mut outputs, members.len());
            let whole = piece(Chunk::new(&mut members), room, true, erase);
            // SAFETY: it is awaited directly in this job's body.
            let filled = unsafe { Wait::new(whole) }.await;
            filled.finish().claim(outputs)
        };
        Self { range: Some(Child::of_kind(owner, Kind::Group, erase)), members: Vec::new() }
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn into_job(self, erase: Erase) -> Child<Vec<P::Output>> {
        match self.range {
            Some(job) => job,
            None => group(self.members, erase),
        }
    }
}

/// A job that runs some members and stores their outputs. The vectors belong to an ancestor.
type Piece<'a, T> = Child<Filling<'a, T>>;

fn piece<'a, M, C: LocalChildren<M>>(
    members: Moving<'a, C>,
    room: Filling<'a, C::Output>,
    may_stream: bool,
    erase: Erase,
) -> Piece<'a, C::Output> {
    if members.len() <= HANDFUL {
        // SAFETY: it is awaited directly in a job's body.
        let fork = async move { unsafe { Wait::new(Handful::new(members, room, erase)) }.await };
        return Child::of_kind(fork, Kind::Group, erase);
    }
    let divide = async move {
        if may_stream && stream::would_flow() {
            let mut stream = Stream { members, room };
            let shared = &raw mut stream;
            // SAFETY: it is awaited directly in a job's body, and only `rest` uses the stream meanwhile.
            let (last, rest) = unsafe { Stream::run(shared, rest(shared, erase), erase) }.await;
            stream.room.extend(last.into_iter());
            return stream.take_room().append(rest);
        }
        // SAFETY: it is awaited directly in a job's body.
        let (left, right) = unsafe { Wait::new(halves(members, room, may_stream, erase)) }.await;
        left.append(right)
    };
    Child::of_kind(divide, Kind::Group, erase)
}

/// A job that runs what a stream has left. That is no stream again: what stopped the first, such as members
/// that suspend, would make a chain of them.
///
/// # Safety
/// The stream outlives the job, and nothing else uses it once the job has started.
unsafe fn rest<'a, M, C: LocalChildren<M>>(
    stream: *mut Stream<'a, C, C::Output>,
    erase: Erase,
) -> Piece<'a, C::Output> {
    let run = async move {
        // SAFETY: the caller's promise.
        let (members, room) = unsafe { &mut *stream }.split_off();
        // SAFETY: it is awaited directly in a job's body.
        unsafe { Wait::new(piece(members, room, false, erase)) }.await
    };
    Child::of_kind(run, Kind::Group, erase)
}

/// A function, like [`Handful::new`], so that its variables take no room in the waiting job.
#[inline]
fn halves<'a, M, C: LocalChildren<M>>(
    members: Moving<'a, C>,
    mut room: Filling<'a, C::Output>,
    may_stream: bool,
    erase: Erase,
) -> (Piece<'a, C::Output>, Piece<'a, C::Output>) {
    let middle = (members.len() / 2).next_multiple_of(HANDFUL);
    let ((left, right), right_room) = (members.split_at(middle), room.split_off(middle));
    (piece(left, room, may_stream, erase), piece(right, right_room, may_stream, erase))
}

/// The jobs of a few members, and where their outputs go.
struct Handful<'a, P: Parts> {
    /// How many of `parts`, from the start, there are.
    len: usize,
    parts: [MaybeUninit<P>; HANDFUL],
    room: Filling<'a, P::Output>,
}

impl<'a, P: Parts> Handful<'a, P> {
    #[inline(always)]
    fn new<M, C: LocalChildren<M, Parts = P>>(
        members: Moving<'a, C>,
        room: Filling<'a, P::Output>,
        erase: Erase,
    ) -> Self {
        let mut handful = Self { len: 0, parts: [const { MaybeUninit::uninit() }; HANDFUL], room };
        for member in members {
            handful.parts[handful.len].write(member.into_parts(erase));
            handful.len += 1;
        }
        handful
    }

    #[inline(always)]
    fn parts(&self) -> impl DoubleEndedIterator<Item = &P> {
        // SAFETY: see `len`.
        self.parts[..self.len].iter().map(|part| unsafe { part.assume_init_ref() })
    }
}

/// Moves the first `len` parts out. The iterator is run to its end.
#[inline(always)]
fn drain<'a, P>(parts: &'a [MaybeUninit<P>], len: &mut usize) -> impl Iterator<Item = P> + use<'a, P> {
    // SAFETY: that many were there, and with a length of zero nothing else uses them.
    parts[..std::mem::take(len)].iter().map(|part| unsafe { part.assume_init_read() })
}

impl<'a, P: Parts> Parts for Handful<'a, P> {
    type Output = Filling<'a, P::Output>;

    #[inline(always)]
    fn each(&self, visit: &mut impl FnMut(Job)) {
        for part in self.parts() {
            part.each(visit);
        }
    }

    #[inline(always)]
    fn each_back(&self, visit: &mut impl FnMut(Job)) {
        for part in self.parts().rev() {
            part.each_back(visit);
        }
    }

    fn into_jobs(mut self, visit: &mut impl FnMut(Job)) {
        drain(&self.parts, &mut self.len).for_each(|part| part.into_jobs(visit));
    }

    #[inline(always)]
    unsafe fn outputs<const PLAIN: bool>(mut self) -> Self::Output {
        let mut room = self.room.split_off(0);
        // SAFETY: the caller's promise covers each part.
        room.extend(drain(&self.parts, &mut self.len).map(|part| unsafe { part.outputs::<PLAIN>() }));
        room
    }
}

impl<P: Parts> Drop for Handful<'_, P> {
    #[inline]
    fn drop(&mut self) {
        drain(&self.parts, &mut self.len).for_each(drop);
    }
}

impl<P: Parts> Parts for List<P> {
    type Output = Vec<P::Output>;

    #[inline]
    fn each(&self, visit: &mut impl FnMut(Job)) {
        self.range.each(visit);
        self.members.each(visit);
    }

    #[inline]
    fn each_back(&self, visit: &mut impl FnMut(Job)) {
        self.members.each_back(visit);
        self.range.each_back(visit);
    }

    #[inline]
    fn into_jobs(self, visit: &mut impl FnMut(Job)) {
        (self.range, self.members).into_jobs(visit);
    }

    #[inline(always)]
    unsafe fn outputs<const PLAIN: bool>(self) -> Self::Output {
        // SAFETY: the caller's promise.
        unsafe {
            match self.range {
                Some(range) => rebuilt(range.outputs::<PLAIN>()),
                None => self.members.outputs::<PLAIN>(),
            }
        }
    }
}
