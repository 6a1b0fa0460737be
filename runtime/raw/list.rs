//! A vector of children. It is queued as one range, which is halved until a piece is a handful, so
//! its members become jobs on the workers that run them, a few at a time.

use super::child::{Child, Erase, Parts};
use super::fork::Wait;
use super::grammar::{LocalChildren, group};
use super::job::Job;
use super::memory;
use super::slices::{Draining, Filling};

/// The most members that are forked side by side.
const HANDFUL: usize = 8;

/// The jobs of a `Vec` of children.
pub enum List<P: Parts> {
    /// One job, which makes the others.
    Range(Child<Vec<P::Output>>),
    /// Every member, because some must be routed at once or come from an allocator.
    Members(Vec<P>),
}

impl<P: Parts> List<P> {
    #[inline]
    #[track_caller]
    pub(crate) fn new<M, C: LocalChildren<M, Parts = P, Output = P::Output>>(
        mut members: Vec<C>,
        erase: Erase,
    ) -> Self {
        if memory::chosen_allocator().is_some() || members.iter().any(C::is_routed) {
            let mut parts = Vec::with_capacity(members.len());
            for member in members {
                parts.push(member.into_parts(erase));
            }
            return Self::Members(parts);
        }
        // No member is local, so they and their outputs are all `Send`.
        let whole = async move {
            let mut outputs = Vec::new();
            let room = Filling::new(&mut outputs, members.len());
            let filled = run(Draining::new(&mut members), room, erase).await;
            filled.finish().claim(outputs)
        };
        Self::Range(Child::future(whole, erase).grouped())
    }

    #[inline]
    #[track_caller]
    pub(crate) fn into_job(self, erase: Erase) -> Child<Vec<P::Output>> {
        match self {
            Self::Range(job) => job,
            Self::Members(parts) => group(parts, erase),
        }
    }
}

/// Runs the members and stores their outputs. The future is a job's body, or is awaited directly in one.
#[expect(clippy::manual_async_fn, reason = "an `async fn` would store its arguments twice")]
fn run<'a, M, C: LocalChildren<M>>(
    mut members: Draining<'a, C>,
    mut room: Filling<'a, C::Output>,
    erase: Erase,
) -> impl Future<Output = Filling<'a, C::Output>> {
    async move {
        if members.len() <= HANDFUL {
            let parts: [_; HANDFUL] = std::array::from_fn(|_| members.next().map(|member| member.into_parts(erase)));
            // SAFETY: it is awaited directly in a job's body.
            room.extend(unsafe { Wait::new(parts) }.await.into_iter().flatten());
            return room;
        }
        let middle = (members.len() / 2).next_multiple_of(HANDFUL);
        let ((left, right), right_room) = (members.split_at(middle), room.split_off(middle));
        let halves = (piece(left, room, erase), piece(right, right_room, erase));
        // SAFETY: it is awaited directly in a job's body, and the vectors belong to an ancestor.
        let (left, right) = unsafe { Wait::new(halves) }.await;
        left.append(right)
    }
}

#[inline]
fn piece<'a, M, C: LocalChildren<M>>(
    members: Draining<'a, C>,
    room: Filling<'a, C::Output>,
    erase: Erase,
) -> Child<Filling<'a, C::Output>> {
    Child::future(run(members, room, erase), erase).grouped()
}

/// Does the same to either kind of list.
macro_rules! either {
    ($list:expr, $parts:ident => $action:expr) => {
        match $list {
            List::Range($parts) => $action,
            List::Members($parts) => $action,
        }
    };
}

impl<P: Parts> Parts for List<P> {
    type Output = Vec<P::Output>;

    #[inline]
    fn each(&self, visit: &mut impl FnMut(Job)) {
        either!(self, parts => parts.each(visit));
    }

    #[inline]
    fn each_back(&self, visit: &mut impl FnMut(Job)) {
        either!(self, parts => parts.each_back(visit));
    }

    #[inline]
    fn into_jobs(self, visit: &mut impl FnMut(Job)) {
        either!(self, parts => parts.into_jobs(visit));
    }

    #[inline]
    unsafe fn outputs<const PLAIN: bool>(self) -> Self::Output {
        // SAFETY: the caller's promise.
        either!(self, parts => unsafe { parts.outputs::<PLAIN>() })
    }
}
