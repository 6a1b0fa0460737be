//! A vector of children. It is queued as one range, which splitter jobs halve. Its members become jobs on the workers
//! that run them, a leaf at a time.

use std::mem::MaybeUninit;

use super::child::{Child, ChildRef, EraseToken, Parts};
use super::children::{LocalChildren, splitter};
use super::fork::JoinChildren;
use crate::raw::job::{Kind, RawJob};
use crate::sys::slice::{Chunk, CollectTarget, Moving, map_vec, rebuilt};
use crate::sys::{alloc, slow_path};

/// The most members that are forked side by side.
const LEAF_LEN: usize = 16;

/// The jobs of a `Vec` of children: one that makes the others, or else every member, because they are few, or
/// some must be routed at once or come from an allocator. Not an enum, which the compiler keeps out of registers.
pub struct VecJobs<P: Parts> {
    range: Option<Child<Vec<P::Output>>>,
    members: Vec<P>,
}

impl<P: Parts> VecJobs<P> {
    /// Always inlined, like `outputs`: a vector that comes back through memory stalls the copy that follows.
    #[inline(always)]
    #[track_caller]
    pub(in crate::raw) fn new<M, C: LocalChildren<M, Parts = P, Output = P::Output>>(
        members: Vec<C>,
        erase: EraseToken,
    ) -> Self {
        if members.len() <= LEAF_LEN && !slow_path::tracing() {
            return Self { range: None, members: map_vec(rebuilt(members), |member| member.into_parts(erase)) };
        }
        let Self { range, members } = Self::long(rebuilt(members), erase);
        Self { range, members: rebuilt(members) }
    }

    #[inline(never)]
    #[track_caller]
    fn long<M, C: LocalChildren<M, Parts = P, Output = P::Output>>(mut members: Vec<C>, erase: EraseToken) -> Self {
        if alloc::chosen_allocator().is_some() || members.iter().any(C::is_routed) {
            let mut parts = Vec::with_capacity(members.len());
            for member in members {
                parts.push(member.into_parts(erase));
            }
            return Self { range: None, members: parts };
        }
        // No member is local, so they and their outputs are all `Send`.
        let owner = async move {
            let mut outputs = Vec::new();
            let target = CollectTarget::new(&mut outputs, members.len());
            let whole = piece(Chunk::new(&mut members), target, erase);
            // SAFETY: it is awaited directly in this job's body.
            let filled = unsafe { JoinChildren::<_>::new(whole) }.await;
            filled.finish().into_vec(outputs)
        };
        Self { range: Some(Child::future(owner, Kind::Transparent, erase)), members: Vec::new() }
    }

    #[inline(always)]
    #[track_caller]
    pub(in crate::raw) fn into_job(self, erase: EraseToken) -> Child<Vec<P::Output>> {
        match self.range {
            Some(job) => job,
            // A search ends in many of these, which need no fork.
            None if self.members.is_empty() => Child::future(std::future::ready(Vec::new()), Kind::Transparent, erase),
            None => splitter(self.members, erase),
        }
    }
}

/// A job that runs some members and stores their outputs. The vectors belong to an ancestor.
type Piece<'a, T> = Child<CollectTarget<'a, T>>;

fn piece<'a, M, C: LocalChildren<M>>(
    members: Moving<'a, C>,
    target: CollectTarget<'a, C::Output>,
    erase: EraseToken,
) -> Piece<'a, C::Output> {
    if members.len() <= LEAF_LEN {
        // SAFETY: it is awaited directly in a job's body.
        let fork = async move { unsafe { JoinChildren::<_>::new(Leaf::new(members, target, erase)) }.await };
        return Child::future(fork, Kind::Transparent, erase);
    }
    let divide = async move {
        // SAFETY: it is awaited directly in a job's body.
        let (left, right) = unsafe { JoinChildren::<_>::new(halves(members, target, erase)) }.await;
        left.append(right)
    };
    Child::future(divide, Kind::Transparent, erase)
}

/// A function, like [`Leaf::new`], so that its variables take no room in the waiting job.
#[inline]
fn halves<'a, M, C: LocalChildren<M>>(
    members: Moving<'a, C>,
    mut target: CollectTarget<'a, C::Output>,
    erase: EraseToken,
) -> (Piece<'a, C::Output>, Piece<'a, C::Output>) {
    let middle = (members.len() / 2).next_multiple_of(LEAF_LEN);
    let ((left, right), right_target) = (members.split_at(middle), target.split_off(middle));
    (piece(left, target, erase), piece(right, right_target, erase))
}

/// The jobs of a few members, and where their outputs go.
struct Leaf<'a, P: Parts> {
    /// How many of `parts`, from the start, there are.
    len: usize,
    parts: [MaybeUninit<P>; LEAF_LEN],
    target: CollectTarget<'a, P::Output>,
}

impl<'a, P: Parts> Leaf<'a, P> {
    #[inline(always)]
    fn new<M, C: LocalChildren<M, Parts = P>>(
        members: Moving<'a, C>,
        target: CollectTarget<'a, P::Output>,
        erase: EraseToken,
    ) -> Self {
        let mut leaf = Self { len: 0, parts: [const { MaybeUninit::uninit() }; LEAF_LEN], target };
        for member in members {
            leaf.parts[leaf.len].write(member.into_parts(erase));
            leaf.len += 1;
        }
        leaf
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

impl<'a, P: Parts> Parts for Leaf<'a, P> {
    type Output = CollectTarget<'a, P::Output>;

    #[inline(always)]
    fn each(&self, visit: &mut impl FnMut(ChildRef<'_>)) {
        for part in self.parts() {
            part.each(visit);
        }
    }

    #[inline(always)]
    fn each_back(&self, visit: &mut impl FnMut(ChildRef<'_>)) {
        for part in self.parts().rev() {
            part.each_back(visit);
        }
    }

    fn into_jobs(mut self, visit: &mut impl FnMut(RawJob)) {
        drain(&self.parts, &mut self.len).for_each(|part| part.into_jobs(visit));
    }

    #[inline(always)]
    unsafe fn outputs<const PLAIN: bool>(mut self) -> Self::Output {
        let mut target = self.target.split_off(0);
        // SAFETY: the caller's promise covers each part.
        target.extend(drain(&self.parts, &mut self.len).map(|part| unsafe { part.outputs::<PLAIN>() }));
        target
    }
}

impl<P: Parts> Drop for Leaf<'_, P> {
    #[inline]
    fn drop(&mut self) {
        drain(&self.parts, &mut self.len).for_each(drop);
    }
}

impl<P: Parts> Parts for VecJobs<P> {
    type Output = Vec<P::Output>;

    #[inline]
    fn each(&self, visit: &mut impl FnMut(ChildRef<'_>)) {
        self.range.each(visit);
        self.members.each(visit);
    }

    #[inline]
    fn each_back(&self, visit: &mut impl FnMut(ChildRef<'_>)) {
        self.members.each_back(visit);
        self.range.each_back(visit);
    }

    #[inline]
    fn into_jobs(self, visit: &mut impl FnMut(RawJob)) {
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
