//! Running many members of a vector one after the other, each made into a job just before it runs.
//!
//! One job that stands for all the later members is on the deque while a member runs, so nothing is hidden from
//! other workers. It is taken back in between, and only then is what it stands for changed.

use super::child::{Child, Erase, Parts};
use super::chunk::Moving;
use super::entry::Entry;
use super::filling::Filling;
use super::fork::Wait;
use super::grammar::LocalChildren;
use super::panic::AbortOnUnwind;
use super::worker::Worker;
use crate::sys::slow_path;

/// The members that have not been made into jobs, and the room for all the outputs.
pub(super) struct Stream<'a, C, T> {
    pub(super) members: Moving<'a, C>,
    pub(super) room: Filling<'a, T>,
}

/// Whether the running job could fork without a lock and with nothing to look at first.
#[inline]
pub(super) fn would_flow() -> bool {
    Worker::in_job().is_some_and(|(worker, job)| {
        job.extra_bits() | job.tree().cancel_bits() | slow_path::flags() == 0
            && worker.deque.has_spares()
            && !worker.needs_a_look()
    })
}

impl<C, T> Drop for Stream<'_, C, T> {
    /// A member's panic unwinds through here, where that of an output's destructor would abort.
    fn drop(&mut self) {
        let room = self.take_room();
        Worker::current().inspect(|worker| _ = worker.runtime().config.on_panic.guard(|| drop(room)));
    }
}

impl<'a, C, T> Stream<'a, C, T> {
    pub(super) fn take_room(&mut self) -> Filling<'a, T> {
        let none = self.room.split_off(self.room.room());
        std::mem::replace(&mut self.room, none)
    }

    /// Takes out the members that are left, and their room.
    pub(super) fn split_off(&mut self) -> (Moving<'a, C>, Filling<'a, T>) {
        let members = self.members.take_all();
        let room = self.room.split_off(self.room.room() - members.len());
        (members, room)
    }

    /// Runs members for as long as each returns at once and no thief is short of work. The wait gives the
    /// output of the member at which it stopped, if any, and that of `rest`.
    ///
    /// # Safety
    /// As for [`Wait::new`], and [`would_flow`] has just said so. Until the wait ends, only `rest` uses `this`.
    #[inline(never)]
    pub(super) unsafe fn run<M, R>(
        this: *mut Self,
        rest: Child<R>,
        erase: Erase,
    ) -> Wait<'a, (Option<Child<T>>, Child<R>)>
    where
        C: LocalChildren<M, Output = T>,
    {
        // SAFETY: the caller is a job's body.
        let (worker, parent) = unsafe { Worker::in_job().unwrap_unchecked() };
        let (tree, later) = (parent.tree(), rest.job());
        later.adopt(Some(parent), tree);
        // SAFETY: at the start of each round this thread holds `rest`, so `this` is its own and it may unwind.
        // After a member that has not returned plainly, or without `rest`, it does nothing but wait.
        unsafe {
            while worker.deque.has_spares()
                && let Some(member) = (*this).members.next()
            {
                let member = member.into_job(erase);
                if member.job().extra().is_some() {
                    return Wait::new((Some(member), rest));
                }
                member.job().adopt(Some(parent), tree);
                let guard = AbortOnUnwind;
                worker.push(Entry::single(later));
                let ran = worker.run_plainly(member.job());
                worker.job.set(Some(parent));
                worker.count_jobs(ran.unwrap_or(0));
                let goes_on = ran.is_some() && worker.go_on_with(later, tree);
                guard.disarm();
                if !goes_on {
                    return Wait::forked((Some(member), rest), 1 + u8::from(ran.is_none()));
                }
                (*this).room.push(member.outputs::<true>());
            }
            Wait::new((None, rest))
        }
    }
}
