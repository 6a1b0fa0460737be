//! A frame's jobs and the order between them, built once and run many times.

use std::cmp::Reverse;
use std::fmt::{self, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock};

use crate::options::Options;
use crate::sys::slow_path;
use crate::sys::sync::atomic::AtomicU32;
use crate::sys::sync::lock_std;
use crate::{Priority, ScopedCoro, parallel};

/// A node of one [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId {
    graph: u64,
    index: usize,
}

type MakeJob<C> = dyn for<'a> Fn(&'a C) -> ScopedCoro<'a, ()> + Send + Sync;

enum Work<C> {
    Closure(Box<dyn Fn(&C) + Send + Sync>),
    Coroutine(Box<MakeJob<C>>),
}

struct Node<C> {
    name: &'static str,
    work: Work<C>,
    /// The nodes that must finish first, each once.
    after: Vec<usize>,
    options: Options,
}

/// An edge to a node, with what is needed to follow it.
#[derive(Clone, Copy)]
struct Edge {
    to: usize,
    /// Whether it is the only one, so that nothing needs counting.
    sole: bool,
    /// Higher goes first: the node's priority, and the number of nodes on its longest path onwards.
    rank: (Priority, usize),
}

/// The edges that leave each node, best first. The last list leads to the nodes that wait for none.
struct Plan(Vec<Vec<Edge>>);

/// Jobs with an order between them, which all get the same `&C`.
///
/// A node can only follow earlier nodes, so a cycle cannot be written. Of the nodes that a finished one
/// makes ready, the one with the longest path ahead of it starts first. A run allocates nothing.
///
/// ```
/// use std::sync::Mutex;
/// use vgjs::Graph;
///
/// type Log = Mutex<Vec<&'static str>>;
/// let mut frame = Graph::new();
/// let input = frame.add("input", &[], |log: &Log| log.lock().unwrap().push("input"));
/// let physics = frame.add("physics", &[input], |_| ());
/// let audio = frame.add("audio", &[input], |_| ());
/// let present = frame.add("present", &[physics, audio], |log| log.lock().unwrap().push("present"));
/// frame.set_thread(present, 0);
///
/// let log = Log::default();
/// vgjs::block_on(frame.run(&log));
/// assert_eq!(*log.lock().unwrap(), ["input", "present"]);
/// ```
pub struct Graph<C> {
    id: u64,
    nodes: Vec<Node<C>>,
    plan: OnceLock<Plan>,
    /// The counters of past runs, for reuse. There are several if runs have overlapped.
    spare: Mutex<Vec<Vec<AtomicU32>>>,
}

impl<C> Graph<C> {
    /// An empty graph.
    pub fn new() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self { id: COUNT.fetch_add(1, Relaxed), nodes: Vec::new(), plan: OnceLock::new(), spare: Mutex::default() }
    }

    /// Adds a closure that runs once the nodes in `after` have finished. `name` shows in traces.
    ///
    /// # Panics
    /// If a node in `after` belongs to another graph.
    #[track_caller]
    pub fn add(&mut self, name: &'static str, after: &[NodeId], work: impl Fn(&C) + Send + Sync + 'static) -> NodeId {
        self.add_node(name, after, Work::Closure(Box::new(work)))
    }

    /// Like [`add`](Self::add), for a `#[coro]` function of `&C`. For any other coroutine, or other
    /// children, write a closure such as `|_| parallel(tick())`.
    ///
    /// To change the context across an await, keep the data in an async mutex, whose guard is `Send`.
    /// The graph's order keeps it from being contended.
    ///
    /// ```
    /// use futures::lock::Mutex;
    /// use vgjs::prelude::*;
    ///
    /// #[vgjs::coro]
    /// async fn fall(heights: &Mutex<Vec<f32>>) {
    ///     par_for_each(&mut *heights.lock().await, |height| *height -= 1.0).await;
    /// }
    ///
    /// let mut frame = vgjs::Graph::new();
    /// let fallen = frame.add_coro("fall", &[], fall);
    /// frame.add_coro("rest", &[fallen], |_| parallel(yield_now()));
    /// let heights = Mutex::new(vec![3.0; 100]);
    /// block_on(frame.run(&heights));
    /// assert_eq!(heights.into_inner(), [2.0; 100]);
    /// ```
    #[track_caller]
    pub fn add_coro(
        &mut self,
        name: &'static str,
        after: &[NodeId],
        work: impl for<'a> Fn(&'a C) -> ScopedCoro<'a, ()> + Send + Sync + 'static,
    ) -> NodeId {
        self.add_node(name, after, Work::Coroutine(Box::new(work)))
    }

    #[track_caller]
    fn add_node(&mut self, name: &'static str, earlier: &[NodeId], work: Work<C>) -> NodeId {
        let mut after = Vec::with_capacity(earlier.len());
        for &node in earlier {
            after.push(self.index_of(node));
        }
        after.sort_unstable();
        after.dedup();
        assert!(u32::try_from(after.len()).is_ok(), "a node can follow at most 4,294,967,295 others");
        self.nodes.push(Node { name, work, after, options: Options::default() });
        self.plan.take();
        NodeId { graph: self.id, index: self.nodes.len() - 1 }
    }

    #[track_caller]
    fn index_of(&self, node: NodeId) -> usize {
        assert!(node.graph == self.id, "this `NodeId` belongs to another graph: use one that this graph's `add` gave");
        node.index
    }

    /// Binds a node to worker `index`. A run panics if its runtime has no such worker.
    #[track_caller]
    pub fn set_thread(&mut self, node: NodeId, index: usize) {
        let node = self.index_of(node);
        self.nodes[node].options.thread = Some(index);
    }

    /// Sets a node's priority. By default it is that of the run.
    #[track_caller]
    pub fn set_priority(&mut self, node: NodeId, priority: Priority) {
        let node = self.index_of(node);
        self.nodes[node].options.priority = Some(priority);
        self.plan.take();
    }

    /// The graph in Graphviz's DOT language.
    pub fn to_dot(&self) -> String {
        let mut dot = String::from("digraph {\n");
        for (index, node) in self.nodes.iter().enumerate() {
            let label = node.name.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n");
            let _ = writeln!(dot, "    n{index} [label=\"{}\"];", label.replace(char::is_control, " "));
            node.after.iter().for_each(|earlier| _ = writeln!(dot, "    n{earlier} -> n{index};"));
        }
        dot + "}\n"
    }

    fn plan(&self) -> &Plan {
        self.plan.get_or_init(|| {
            let count = self.nodes.len();
            let mut edges = vec![Vec::<Edge>::new(); count + 1];
            // Each node's successors come after it, so they have all been seen by the time it is.
            for (to, node) in self.nodes.iter().enumerate().rev() {
                let path = 1 + edges[to].iter().map(|edge| edge.rank.1).max().unwrap_or(0);
                let edge =
                    Edge { to, sole: node.after.len() <= 1, rank: (node.options.priority.unwrap_or_default(), path) };
                node.after
                    .iter()
                    .chain(node.after.is_empty().then_some(&count))
                    .for_each(|&from| edges[from].push(edge));
            }
            edges.iter_mut().for_each(|edges| edges.sort_unstable_by_key(|edge| (Reverse(edge.rank), edge.to)));
            Plan(edges)
        })
    }

    fn spare(&self) -> MutexGuard<'_, Vec<Vec<AtomicU32>>> {
        lock_std(&self.spare)
    }
}

impl<C: Sync> Graph<C> {
    /// A child that runs every node once.
    ///
    /// If a node panics, those that follow it do not run, the others do, and then the panic reaches
    /// whoever awaits this. The graph can run again.
    #[track_caller]
    pub fn run<'a>(&'a self, context: &'a C) -> ScopedCoro<'a, ()> {
        self.run_all(context).transparent()
    }

    #[crate::coro]
    async fn run_all(&self, context: &C) {
        let mut waiting = self.spare().pop().unwrap_or_default();
        waiting.clear();
        waiting.extend(self.nodes.iter().map(|node| AtomicU32::new(node.after.len() as u32)));
        let run = Run { graph: self, plan: self.plan(), context, waiting };
        follow(&run, None, &run.plan.0[self.nodes.len()]).transparent().await;
    }
}

/// One run of a graph.
struct Run<'a, C> {
    graph: &'a Graph<C>,
    plan: &'a Plan,
    context: &'a C,
    /// How many unfinished nodes each node follows. Narrow, so that fewer cache lines cross between cores.
    waiting: Vec<AtomicU32>,
}

impl<C: Sync> Run<'_, C> {
    /// Follows an edge from a finished node. True if that makes its target ready.
    #[inline]
    fn arrive(&self, edge: Edge) -> bool {
        let waiting = &self.waiting[edge.to];
        // Each releases its node's writes to the last to arrive, which need not write.
        edge.sole || waiting.load(Acquire) == 1 || waiting.fetch_sub(1, AcqRel) == 1
    }

    #[inline]
    fn job(&self, index: usize) -> ScopedCoro<'_, ()> {
        let (node, context) = (&self.graph.nodes[index], self.context);
        let job = match &node.work {
            Work::Closure(work) => parallel(move || work(context)),
            Work::Coroutine(make) => make(context),
        };
        // Options cost time, and a name is of use only in a trace.
        if node.options.affect_routing() || slow_path::tracing() {
            return job.set(Options { name: Some(node.name), ..node.options });
        }
        job
    }
}

impl<C> Drop for Run<'_, C> {
    fn drop(&mut self) {
        self.graph.spare().push(std::mem::take(&mut self.waiting));
    }
}

/// Runs the `ready` node, follows the `edges`, and goes on with all that becomes ready.
#[crate::coro]
async fn follow<C: Sync>(run: &Run<'_, C>, mut ready: Option<usize>, mut edges: &[Edge]) {
    /// More edges than this are split before they are followed, so that a thief gets many at once.
    const WIDE: usize = 16;
    loop {
        if edges.len() > WIDE {
            // The best go first here, and a thief starts with the next best.
            let best = edges.partition_point(|edge| edge.rank == edges[0].rank);
            let (first, rest) = edges.split_at(if best == edges.len() { best / 2 } else { best });
            (follow(run, ready, first).transparent(), follow(run, None, rest).transparent()).await;
            return;
        }
        while let Some(&edge) = edges.split_off_first() {
            if run.arrive(edge)
                && let Some(better) = ready.replace(edge.to)
            {
                (follow(run, Some(better), &[]).transparent(), follow(run, ready, edges).transparent()).await;
                return;
            }
        }
        let Some(node) = ready.take() else { return };
        run.job(node).await;
        edges = &run.plan.0[node];
    }
}

impl<C> Default for Graph<C> {
    fn default() -> Self {
        Self::new()
    }
}

impl<C> fmt::Debug for Graph<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("nodes", &self.nodes.iter().map(|node| node.name).collect::<Vec<_>>()).finish()
    }
}
