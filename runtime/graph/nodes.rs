//! A graph whose edges the user gives.

use std::borrow::Cow;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::engine::Engine;
use super::run::Work;
use super::timing::Timer;
use crate::{Priority, ScopedCoro, parallel};

/// A node of one [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId {
    graph: u64,
    index: u32,
}

type MakeJob<C> = dyn for<'a> Fn(&'a C) -> ScopedCoro<'a, ()> + Send + Sync;

enum Body<C> {
    Closure(Box<dyn Fn(&C) + Send + Sync>),
    Coroutine(Box<MakeJob<C>>),
}

/// Jobs with an order between them, which all get the same `&C`.
///
/// A node can only follow earlier nodes, so a cycle cannot be written. To have the order worked out from what
/// each node reads and writes, and to need no lock, use [`Systems`](crate::Systems).
///
/// The graph times its nodes, and of those that are ready starts the one with the longest path ahead of it.
/// Only the first run allocates.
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
    engine: Engine,
    bodies: Vec<Body<C>>,
}

impl<C> Graph<C> {
    /// An empty graph.
    pub fn new() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self { id: COUNT.fetch_add(1, Relaxed), engine: Engine::default(), bodies: Vec::new() }
    }

    /// Adds a closure that runs once the nodes in `after` have finished. `name`, a `&'static str` or a `String`,
    /// shows in traces.
    ///
    /// # Panics
    /// If a node in `after` belongs to another graph.
    #[track_caller]
    pub fn add(
        &mut self,
        name: impl Into<Cow<'static, str>>,
        after: &[NodeId],
        work: impl Fn(&C) + Send + Sync + 'static,
    ) -> NodeId {
        self.add_node(name.into(), after, Body::Closure(Box::new(work)))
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
        name: impl Into<Cow<'static, str>>,
        after: &[NodeId],
        work: impl for<'a> Fn(&'a C) -> ScopedCoro<'a, ()> + Send + Sync + 'static,
    ) -> NodeId {
        self.add_node(name.into(), after, Body::Coroutine(Box::new(work)))
    }

    #[track_caller]
    fn add_node(&mut self, name: Cow<'static, str>, earlier: &[NodeId], body: Body<C>) -> NodeId {
        let mut after = Vec::with_capacity(earlier.len());
        for &node in earlier {
            after.push(self.index_of(node));
        }
        let index = self.engine.add(name, after);
        self.bodies.push(body);
        NodeId { graph: self.id, index }
    }

    #[track_caller]
    fn index_of(&self, node: NodeId) -> u32 {
        assert!(node.graph == self.id, "this `NodeId` belongs to another graph: use one that this graph's `add` gave");
        node.index
    }

    /// Binds a node to worker `index`. A run panics if its runtime has no such worker.
    ///
    /// Until the nodes that are bound to worker 0 have run, that worker takes those that lead to them first. If it
    /// is the thread that waits for the run, it also leaves a long node to other workers, rather than delay them.
    #[track_caller]
    pub fn set_thread(&mut self, node: NodeId, index: usize) {
        let node = self.index_of(node);
        self.engine.node_mut(node).options.thread = Some(index);
    }

    /// Sets a node's priority. By default it is that of the run.
    #[track_caller]
    pub fn set_priority(&mut self, node: NodeId, priority: Priority) {
        let node = self.index_of(node);
        self.engine.node_mut(node).options.priority = Some(priority);
    }

    /// The graph in Graphviz's DOT language. After a run it shows each node's time, and the longest path in red.
    pub fn to_dot(&self) -> String {
        self.engine.to_dot(&|_, _| None)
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
        self.engine.run(&InContext(&self.bodies, context)).transparent().await;
    }
}

struct InContext<'a, C>(&'a [Body<C>], &'a C);

impl<C: Sync> Work for InContext<'_, C> {
    fn job<'a>(&'a self, node: usize, timer: Timer<'a>) -> ScopedCoro<'a, ()> {
        let context = self.1;
        match &self.0[node] {
            Body::Closure(work) => parallel(move || {
                let _lap = timer.start();
                work(context);
            }),
            Body::Coroutine(make) => timed(&**make, context, timer).transparent(),
        }
    }
}

#[crate::coro]
async fn timed<C: Sync>(make: &MakeJob<C>, context: &C, timer: Timer<'_>) {
    let _lap = timer.start();
    make(context).await;
}

impl<C> Default for Graph<C> {
    fn default() -> Self {
        Self::new()
    }
}

impl<C> fmt::Debug for Graph<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("nodes", &self.engine).finish()
    }
}
