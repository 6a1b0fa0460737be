//! Finding a runtime's unfinished jobs from any thread, without the help of its workers.
//!
//! An unfinished job is queued, idle or running, or else an ancestor of one that is. Each of the three has a lock that
//! keeps such a job from finishing, and so its ancestors too. Of those, only what never changes is read.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;

use super::context::{Open, Registry};
use super::{traced, waker};
use crate::census::{Activity, Census, Entry, Relation, WorkerEntry};
use crate::raw::job::{JobRef, JobView, Runnable};
use crate::trace::Name;

/// Adds a job that cannot finish meanwhile, and those of its ancestors that are new.
fn add(census: &mut Census, job: JobView<'_>, name: Name, activity: Activity) {
    let mut next = Some(job.raw());
    // SAFETY: a parent finishes after its child.
    while let Some(job) = next.map(|job| unsafe { job.view() }).filter(|job| !census.has(job.raw().id())) {
        let state = job.state();
        // A latch has no parent.
        next = if state.is_latch() { None } else { job.parent().map(JobView::raw) };
        let relation = match () {
            () if state.is_latch() => Relation::Latch,
            () if state.is_continuation() => Relation::Continuation,
            () if state.is_scheduled() => Relation::Scheduled,
            () if state.is_root() => Relation::Spawned,
            () => Relation::Awaited,
        };
        let (name, is_transparent) = (traced::lasting_name(job), state.is_transparent());
        let (parent, type_name) = (next.map(|parent| parent.id()), (job.vtable.type_name)());
        census.add(job.raw().id(), Entry { parent, relation, name, type_name, is_transparent });
        if state.is_root() {
            let waiter = job.scope().join_scope().and_then(|root| {
                let state = root.state.lock();
                state
                    .waker
                    .as_ref()
                    .and_then(waker::job_of)
                    .or_else(|| Some(state.rare.as_ref()?.waiter.as_ref()?.raw()))
            });
            waiter.inspect(|waiter| census.note_handle(waiter.id(), job.raw().id()));
        }
    }
    census.note(job.raw().id(), name, activity);
}

impl Registry {
    pub(crate) fn census(&self) -> Census {
        let (mut census, mut registered) = (Census::default(), Vec::<JobRef>::new());
        for (slot, stats) in self.pool.slots().iter().zip(self.pool.stats()) {
            let (index, remote) = (slot.remote().index, &slot.remote().hooks);
            // SAFETY: it is null, or a vtable, and those are static.
            let outermost = unsafe { remote.outermost.load(Relaxed).as_ref() }.map(|it| (it.type_name)());
            let (open, mut innermost) = (remote.open.lock(), None);
            for entry in open.iter() {
                match *entry {
                    Open::Job(job) => {
                        // SAFETY: see the variant.
                        let job = unsafe { job.view() };
                        add(&mut census, job, traced::lasting_name(job), Activity::Running(index));
                        innermost = Some(job.raw().id());
                    }
                    Open::Blocked(target) => innermost.into_iter().for_each(|job| census.note_blocked(job, target)),
                }
            }
            drop(open);
            census.workers.push(WorkerEntry {
                is_busy: stats.is_busy,
                is_present: slot.is_claimed(),
                outermost,
                innermost,
            });
            registered.extend(remote.idle_jobs.lock().counted());
        }
        while let Some(job) = registered.pop() {
            if let Some(root) = job.join_scope() {
                registered.extend(root.state.lock().rare.iter().flat_map(|rare| rare.members.counted()));
                if root.scope.is_group() {
                    continue;
                }
            }
            job.with_scope_locked(|_| {
                // SAFETY: it has started, and cannot finish while its scope is locked.
                let job = unsafe { job.raw().view() };
                let activity = if job.state().is_idle() { Activity::Idle } else { Activity::Unseen };
                add(&mut census, job, traced::lasting_name(job), activity);
            });
        }
        let census = RefCell::new(census);
        self.pool.for_each_queued(&|job: &Runnable| {
            let (job, census) = (job.view(), &mut census.borrow_mut());
            add(
                census,
                job,
                traced::name(job),
                Activity::Queued { bound_to: job.bound_to(), priority: job.scope().priority() },
            );
        });
        census.into_inner()
    }
}
