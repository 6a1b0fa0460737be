//! The tree of a runtime's unfinished jobs, in words.

use std::collections::HashMap;
use std::fmt::{self, Write};

use crate::Priority;
use crate::census::{Activity, Census, Relation, WorkerEntry};
use crate::raw::current;
use crate::sys::slow_path;
use crate::trace::Name;

/// Deeper jobs are indented no further, and say their depth.
const MAX_INDENT: usize = 24;

/// What each worker is doing, and a tree of the unfinished jobs: their names, what they wait for, and where they were
/// made. It is text, made by [`dump`].
#[derive(Clone, Debug)]
pub struct Dump(String);

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Shows where the runtime is stuck. Any thread may call it, and it needs no help from the workers.
///
/// It always has the jobs that are queued or wait for a waker, and their ancestors. Only while a [trace](crate::trace) is
/// being taken does it also know each running job, and where jobs were made. Workers that are not stuck go on meanwhile,
/// so their jobs may be missed or seen late, and it holds each of their queues for as long as it takes to read it.
///
/// ```
/// #[vgjs::coro]
/// async fn load_level() {
///     std::future::pending().await
/// }
///
/// let _loading = vgjs::spawn(load_level());
/// while !vgjs::dump().to_string().contains("load_level: waits for a wake") {}
/// ```
pub fn dump() -> Dump {
    Dump::of(&current::with_runtime(|runtime| runtime.census()))
}

/// The jobs that show, by their indices in the census.
struct Tree<'a> {
    census: &'a Census,
    addresses: Vec<usize>,
    /// The last list is of those that have no parent.
    children: Vec<Vec<usize>>,
    /// How each hangs from the parent that shows.
    relations: Vec<Relation>,
}

impl Dump {
    pub(crate) fn of(census: &Census) -> Self {
        let (tree, mut text) = (Tree::new(census), String::new());
        // Writing to a string does not fail.
        let _ = tree.write(&mut text);
        Self(text)
    }
}

impl<'a> Tree<'a> {
    fn new(census: &'a Census) -> Self {
        let count = census.jobs.len();
        let mut addresses = vec![0; count];
        census.indices.iter().for_each(|(&address, &index)| addresses[index] = address);
        let index = |address: &usize| census.indices.get(address).copied();
        let blockers: HashMap<_, _> = census.blocked.iter().map(|(job, &latch)| (latch, index(job))).collect();
        let mut all_children = vec![Vec::new(); count + 1];
        for (job, (entry, _)) in census.jobs.iter().enumerate() {
            let blocker =
                || blockers.get(&addresses[job]).copied().flatten().filter(|_| entry.relation == Relation::Latch);
            all_children[entry.parent.as_ref().and_then(index).or_else(blocker).unwrap_or(count)].push(job);
        }

        // The members of a transparent job, and the children of a known job's blocking call, take its place.
        let mut relations: Vec<_> = census.jobs.iter().map(|(entry, _)| entry.relation).collect();
        let (mut children, mut rest) = (vec![Vec::new(); count + 1], vec![(count, count)]);
        while let Some((job, shown)) = rest.pop() {
            for &child in &all_children[job] {
                let (entry, activity) = &census.jobs[child];
                if job != shown && entry.relation == Relation::Awaited && relations[job] != Relation::Latch {
                    relations[child] = relations[job];
                }
                let is_hidden = match entry.relation {
                    Relation::Latch => shown != count,
                    _ => entry.is_transparent && *activity == Activity::Unseen && !all_children[child].is_empty(),
                };
                children[shown].extend((!is_hidden).then_some(child));
                rest.push((child, if is_hidden { shown } else { child }));
            }
        }
        Self { census, addresses, children, relations }
    }

    fn write(&self, out: &mut String) -> fmt::Result {
        for (index, worker) in self.census.workers.iter().enumerate() {
            writeln!(out, "worker {index}: {}", self.worker(worker))?;
        }
        let mut rest = self.lines_under(self.census.jobs.len(), 0);
        if rest.is_empty() {
            writeln!(out, "no job is queued or waiting")?;
        }
        while let Some((job, depth, line)) = rest.pop() {
            let number = if depth > MAX_INDENT { format!("[{depth}] ") } else { String::new() };
            writeln!(out, "{:indent$}{number}{line}", "", indent = 2 * depth.min(MAX_INDENT))?;
            rest.extend(self.lines_under(job, depth + 1));
        }
        if !slow_path::tracing() {
            writeln!(out, "Running jobs, and where each job was made, show only while tracing: set VGJS_REPORT=1.")?;
        }
        Ok(())
    }

    /// The lines of a job's children, the last first. Equal ones without children of their own become one.
    fn lines_under(&self, job: usize, depth: usize) -> Vec<(usize, usize, String)> {
        let mut lines: Vec<_> = self.children[job].iter().map(|&child| (self.line(child), child)).collect();
        lines.sort_unstable_by(|a, b| b.cmp(a));
        let is_leaf = |job: usize| self.children[job].is_empty();
        let runs = lines.chunk_by(|a, b| a.0 == b.0 && is_leaf(a.1) && is_leaf(b.1));
        let counted = |run: &[(String, usize)]| match run.len() {
            1 => run[0].0.clone(),
            count => format!("{count} × {}", run[0].0),
        };
        runs.map(|run| (run[0].1, depth, counted(run))).collect()
    }

    fn worker(&self, worker: &WorkerEntry) -> String {
        let outermost = worker.outermost.and_then(|type_name| Name::of_type(type_name, true));
        match (worker.innermost, outermost) {
            (Some(job), _) if self.census.blocked.contains_key(&job) => format!("blocked in {}", self.name_at(job)),
            (Some(job), _) => format!("runs {}", self.name_at(job)),
            (None, Some(name)) => format!("in a job from {name}, or a child of that"),
            _ if !worker.is_present => "outside the runtime".into(),
            _ if worker.is_busy => "in a job".into(),
            _ => "idle".into(),
        }
    }

    fn name_at(&self, address: usize) -> String {
        self.census.indices.get(&address).map_or_else(|| "a job".into(), |&job| self.name(job))
    }

    fn name(&self, job: usize) -> String {
        let entry = &self.census.jobs[job].0;
        match entry.name {
            name if entry.is_transparent && name.is_known() => format!("more of {name}"),
            _ if entry.is_transparent => "more of a vector, a loop or a graph".into(),
            name if name.is_known() => name.to_string().replace(char::is_control, " "),
            _ => "an unnamed job".into(),
        }
    }

    fn line(&self, job: usize) -> String {
        let (entry, activity) = &self.census.jobs[job];
        if entry.relation == Relation::Latch {
            return "a blocking call: waits for its children".into();
        }
        let relation = match self.relations[job] {
            Relation::Scheduled => "scheduled",
            Relation::Continuation => "a continuation",
            Relation::Spawned => "spawned",
            Relation::Awaited | Relation::Latch => "",
        };
        let origin = entry.name.origin.filter(|_| entry.name.shown().origin.is_none());
        let place = match origin {
            Some(origin) => format!("{}:{}", origin.file(), origin.line()),
            None if entry.name.is_known() && entry.name.origin.is_none() => Name::module_of(entry.type_name),
            None => String::new(),
        };
        let remarks = [relation, &place].into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(", ");
        let remarks = if remarks.is_empty() { remarks } else { format!(" [{remarks}]") };
        format!("{}: {}{remarks}", self.name(job), self.state(job, *activity))
    }

    fn state(&self, job: usize, activity: Activity) -> String {
        let (census, address) = (self.census, self.addresses[job]);
        let has_child = |relation| self.children[job].iter().any(|&child| self.relations[child] == relation);
        let is_root =
            |target: &usize| census.indices.get(target).is_none_or(|&it| census.jobs[it].0.relation != Relation::Latch);
        match activity {
            Activity::Running(worker) => match census.blocked.get(&address) {
                Some(target) if is_root(target) && census.has(*target) => {
                    format!("blocks worker {worker} on the handle of {}", self.name_at(*target))
                }
                Some(_) => format!("blocks worker {worker} until other jobs have finished"),
                None if has_child(Relation::Awaited) && census.workers[worker].innermost != Some(address) => {
                    "waits for its children".into()
                }
                None => format!("runs on worker {worker}"),
            },
            Activity::Idle => match census.handles.get(&address).map(Vec::as_slice) {
                Some([root]) => format!("waits for the handle of {}", self.name_at(*root)),
                Some([root, more @ ..]) => {
                    format!("waits for the handles of {} and {} more", self.name_at(*root), more.len())
                }
                _ => "waits for a wake".into(),
            },
            Activity::Queued { bound_to, priority } => {
                let worker = bound_to.map_or_else(|| "a worker".into(), |index| format!("worker {index}"));
                let priority =
                    if priority == Priority::Normal { String::new() } else { format!(" at {priority:?} priority") };
                format!("queued for {worker}{priority}")
            }
            Activity::Unseen if has_child(Relation::Awaited) => "waits for its children".into(),
            Activity::Unseen if has_child(Relation::Continuation) => "has ended, and waits for its continuation".into(),
            Activity::Unseen if has_child(Relation::Scheduled) => "runs, or waits for what it has scheduled".into(),
            Activity::Unseen => "runs, or waits for a child that does".into(),
        }
    }
}
