//! What [`Graph`](super::Graph) and [`Systems`](super::Systems) share: all but what their nodes do.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::{Mutex, OnceLock};

use super::plan::{Node, Plan};
use super::run::{Run, State, Work};
use super::timing::Ranking;
use crate::sys::sync::lock_std;

#[derive(Default)]
pub(super) struct Engine {
    nodes: Vec<Node>,
    plan: OnceLock<Plan>,
    /// The states of past runs, for reuse. There are several if runs have overlapped.
    #[allow(clippy::vec_box, reason = "a state is large, and moves in and out at each run")]
    spare: Mutex<Vec<Box<State>>>,
}

/// Puts a state back, however its run ends.
struct Borrowed<'a>(&'a Engine, Option<Box<State>>);

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        lock_std(&self.0.spare).extend(self.1.take());
    }
}

impl Engine {
    pub(super) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Adds a node that follows some earlier ones, and gives its index.
    #[track_caller]
    pub(super) fn add(&mut self, name: Cow<'static, str>, after: Vec<u32>) -> u32 {
        let count = u32::try_from(self.nodes.len() + 1).expect("a graph has at most 4,294,967,295 nodes");
        self.nodes.push(Node::new(name, after));
        self.forget_plan();
        count - 1
    }

    pub(super) fn node_mut(&mut self, index: u32) -> &mut Node {
        self.forget_plan();
        &mut self.nodes[index as usize]
    }

    /// The nodes keep their times.
    fn forget_plan(&mut self) {
        if self.plan.take().is_some() {
            self.spare = Mutex::default();
        }
    }

    fn plan(&self) -> &Plan {
        self.plan.get_or_init(|| Plan::new(&self.nodes))
    }

    /// Runs every node once.
    #[crate::coro]
    pub(super) async fn run(&self, work: &dyn Work) {
        let (nodes, plan) = (&self.nodes[..], self.plan());
        let mut borrowed = Borrowed(self, lock_std(&self.spare).pop());
        let state = borrowed.1.get_or_insert_with(|| Box::new(State::new(nodes, plan)));
        let run = Run::new(nodes, plan, state, work);
        run.start().await;
        state.learn(nodes, plan, run.expected);
    }

    /// The graph in the DOT language. `reason` gives the label of the edge from one node to another, if it has one.
    pub(super) fn to_dot(&self, reason: &dyn Fn(usize, usize) -> Option<String>) -> String {
        const CRITICAL: &str = "color=red, penwidth=2";
        let (critical, mut dot) = (self.critical_path(), String::from("digraph {\n"));
        let mut statement = |subject: String, label: Option<String>, is_critical: bool| {
            let label = label.map(|label| format!("label=\"{}\"", escape(&label)));
            let attributes: Vec<_> = label.as_deref().into_iter().chain(is_critical.then_some(CRITICAL)).collect();
            let _ = match attributes.is_empty() {
                true => writeln!(dot, "    {subject};"),
                false => writeln!(dot, "    {subject} [{}];", attributes.join(", ")),
            };
        };
        for (index, node) in self.nodes.iter().enumerate() {
            let label = node.time().map_or(node.name.to_string(), |time| format!("{}\n{time:.1?}", node.name));
            let place = critical.binary_search(&index).ok();
            statement(format!("n{index}"), Some(label), place.is_some());
            for earlier in node.predecessors().into_iter().map(|earlier| earlier as usize) {
                let is_critical = place.is_some_and(|place| critical[..place].last() == Some(&earlier));
                statement(format!("n{earlier} -> n{index}"), reason(earlier, index), is_critical);
            }
        }
        dot + "}\n"
    }

    /// The nodes of the longest path, in order. It is empty until they have all been timed.
    fn critical_path(&self) -> Vec<usize> {
        if self.nodes.iter().any(|node| node.time().is_none()) {
            return Vec::new();
        }
        let spans = Ranking::new(&self.nodes, self.plan()).spans;
        let first = (0..spans.len()).max_by_key(|&node| spans[node].path);
        std::iter::successors(first, |&node| self.plan().successors(node).max_by_key(|&next| spans[next].path))
            .collect()
    }
}

fn escape(label: &str) -> String {
    let label = label.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n");
    label.replace(char::is_control, " ")
}

/// The names of the nodes.
impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.nodes.iter().map(|node| &node.name)).finish()
    }
}
