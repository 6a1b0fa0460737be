//! What a random program is made of.

use std::fmt;
use std::sync::{Arc, OnceLock};

use vgjs::Priority;

use crate::ledger::Record;
use crate::meddle::Site;
use crate::serial::Expected;

/// One job.
pub struct Node {
    pub id: u64,
    pub is_closure: bool,
    pub thread: Option<usize>,
    pub priority: Option<Priority>,
    /// What the job captures panics when it is dropped.
    pub capture_panics: bool,
    /// Its output panics if it is dropped unread.
    pub output_panics: bool,
    pub steps: Vec<Step>,
    pub expected: OnceLock<Expected>,
    pub record: Record,
}

pub type Nodes = Vec<Arc<Node>>;

#[derive(Debug)]
pub enum Step {
    /// Takes about this many microseconds, so that other workers steal.
    Work(u64),
    Panic,
    /// Asks for a worker that does not exist, and catches the panic.
    Misuse {
        blocking: bool,
    },
    Terminate,
    Resize(usize),
    Schedule(Arc<Node>),
    /// `schedule_with_handle`, with a continuation that reads the handle.
    ScheduleAndRead(Arc<Node>),
    Continuation(Arc<Node>),
    Spawn(Spawn),
    Block(Blocking, Nodes),
    // The rest are for coroutines only.
    Await(Shape, Nodes),
    /// Awaits the nodes in a way that need not run them all. They add nothing to the job's value.
    Contest(Contest, Nodes),
    Move(Option<usize>),
    Yield,
    /// Waits for a wake from a thread outside the runtime.
    ForeignWake,
    /// Waits to be cancelled.
    Forever,
    /// Leaves the polling of `Coro`s to `futures::future::join_all`.
    Poll(Nodes),
    /// Resumes a generator once per node. Unless `drain`, it is then dropped at its last yield.
    Generate {
        nodes: Nodes,
        drain: bool,
    },
    Loops {
        len: usize,
        panic_at: Option<usize>,
    },
}

#[derive(Debug)]
pub struct Spawn {
    pub node: Arc<Node>,
    /// The node is the child of a local coroutine.
    pub local: bool,
    /// Cancels after so many microseconds.
    pub cancel: Option<u64>,
    pub then: Fate,
}

/// What becomes of a handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Detach,
    Wait,
    Await,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocking {
    BlockOn,
    /// Of two closures without options.
    Join,
    Scope,
}

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// One to three children, as `a`, `(a, b)` or `(a, (Some(b), [c]))`.
    Tuple,
    Vector,
    /// A vector, and a tuple of the first child and that.
    Mixed,
    /// The same, each in an `async` block.
    Blocks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contest {
    Race,
    /// The node at this index, if there is one, gives an error.
    TryJoin(usize),
    /// After so many microseconds.
    Timeout(u64),
    /// `join_all_limited`, which takes no more nodes after a panic.
    Limited(usize),
}

/// A whole run of a runtime.
#[derive(Debug)]
pub struct Program {
    pub seed: u64,
    pub workers: usize,
    pub use_current_thread: bool,
    /// Jobs come from an allocator that counts them. This also keeps them off the fast paths.
    pub counts_memory: bool,
    pub has_panics: bool,
    /// Whether any step may call `terminate`. If so the runtime ends by `wait_for_termination`.
    pub terminates: bool,
    /// Where the user's code calls back into vgjs and, with `has_panics`, panics.
    pub meddles: Vec<Site>,
    /// The subscriber may panic whenever a job is made, so any step may fail.
    pub making_fails: bool,
    /// What the building thread does, and what another thread does meanwhile.
    pub main: Vec<Step>,
    pub guest: Vec<Step>,
}

impl Step {
    pub fn nodes(&self) -> &[Arc<Node>] {
        match self {
            Self::Schedule(node)
            | Self::ScheduleAndRead(node)
            | Self::Continuation(node)
            | Self::Spawn(Spawn { node, .. }) => std::slice::from_ref(node),
            Self::Block(_, nodes)
            | Self::Await(_, nodes)
            | Self::Contest(_, nodes)
            | Self::Poll(nodes)
            | Self::Generate { nodes, .. } => nodes,
            _ => &[],
        }
    }

    /// The nodes that finish before the job that has this step does, even if that is cancelled.
    pub fn children(&self) -> &[Arc<Node>] {
        if matches!(self, Self::Spawn(_) | Self::Poll(_) | Self::Generate { .. }) { &[] } else { self.nodes() }
    }
}

impl Program {
    pub fn each_node(&self, visit: &mut impl FnMut(&Node)) {
        let mut rest: Vec<_> = self.main.iter().chain(&self.guest).flat_map(Step::nodes).collect();
        while let Some(node) = rest.pop() {
            visit(node);
            rest.extend(node.steps.iter().flat_map(Step::nodes));
        }
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if self.is_closure { "closure" } else { "coroutine" }, self.id)?;
        self.thread.iter().try_for_each(|index| write!(f, " on {index}"))?;
        self.priority.iter().try_for_each(|priority| write!(f, " {priority:?}"))?;
        let flags = [(self.capture_panics, " capture-panics"), (self.output_panics, " output-panics")];
        flags.iter().filter(|(is_set, _)| *is_set).try_for_each(|(_, name)| f.write_str(name))?;
        write!(f, " ({})", self.record)
    }
}

/// Writes one line for each step and each node.
fn outline(f: &mut fmt::Formatter<'_>, steps: &[Step], indent: usize) -> fmt::Result {
    for step in steps {
        writeln!(f, "{:indent$}{step:?}", "")?;
        for node in step.nodes() {
            writeln!(f, "{:indent$}  {node}", "")?;
            outline(f, &node.steps, indent + 4)?;
        }
    }
    Ok(())
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{self:?}")?;
        outline(f, &self.main, 0)?;
        outline(f, &self.guest, 0)
    }
}
