//! What has been found of a runtime's unfinished jobs, as plain values. Jobs are told apart by their addresses.
//!
//! The workers go on meanwhile, so the entries are from different moments, and an address may have been used twice.

use std::collections::HashMap;

use crate::pool::Priority;
use crate::trace::Name;

/// How a job hangs from its parent.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Relation {
    Awaited,
    Scheduled,
    Continuation,
    /// It has none.
    Spawned,
    /// It is no job, but the parent of a blocking call's children.
    Latch,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) enum Activity {
    /// It waits for its children, or is running where that cannot be seen.
    #[default]
    Unseen,
    Running(usize),
    /// It waits for a waker.
    Idle,
    Queued {
        bound_to: Option<usize>,
        priority: Priority,
    },
}

pub(crate) struct Entry {
    pub parent: Option<usize>,
    pub relation: Relation,
    pub name: Name,
    pub type_name: &'static str,
    pub is_transparent: bool,
}

pub(crate) struct WorkerEntry {
    pub is_busy: bool,
    /// A thread is this worker now.
    pub is_present: bool,
    /// The type of the job that its loop is running.
    pub outermost: Option<&'static str>,
    /// The job whose code it is in. It is known while tracing.
    pub innermost: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Census {
    pub workers: Vec<WorkerEntry>,
    /// In the order in which they were found.
    pub jobs: Vec<(Entry, Activity)>,
    /// Their indices, by address.
    pub indices: HashMap<usize, usize>,
    /// By the address of a job, that of the latch or the root on which it blocks.
    pub blocked: HashMap<usize, usize>,
    /// By the address of a job, those of the roots whose handles it has polled.
    pub handles: HashMap<usize, Vec<usize>>,
}

impl Census {
    pub(crate) fn has(&self, job: usize) -> bool {
        self.indices.contains_key(&job)
    }

    pub(crate) fn add(&mut self, job: usize, entry: Entry) {
        self.indices.insert(job, self.jobs.len());
        self.jobs.push((entry, Activity::Unseen));
    }

    pub(crate) fn note(&mut self, job: usize, name: Name, activity: Activity) {
        if let Some(&index) = self.indices.get(&job).filter(|_| activity != Activity::Unseen) {
            (self.jobs[index].0.name, self.jobs[index].1) = (name, activity);
        }
    }

    pub(crate) fn note_blocked(&mut self, job: usize, target: usize) {
        self.blocked.insert(job, target);
    }

    pub(crate) fn note_handle(&mut self, waiter: usize, root: usize) {
        self.handles.entry(waiter).or_default().push(root);
    }
}
