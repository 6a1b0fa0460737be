//! Graphs of empty nodes, beside the same graphs on rayon's `scope` with a counter for each node.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::scramble;
use crate::measure::{Meter, Sample, Setup, tally};
use crate::row::{Entry, Row};
use crate::runtimes::{Rayon, Vgjs};
use crate::target::Target;

pub const NODES: usize = 1_000;

/// Gives the earlier nodes that a node follows, each once.
type Edges = fn(usize) -> Vec<usize>;

pub fn rows() -> Vec<Row> {
    let row = |name, edges: Edges| {
        Row::new(name, "node", NODES)
            .entries([
                Entry::new("vgjs", move |setup| Vgjs::run(setup.threads, repeat(Meter::new(setup), edges))),
                Entry::new("rayon", move |setup| on_rayon(setup, edges)),
            ])
            .target(Target::against("vgjs", "rayon").need(0.5))
    };
    vec![row("graph/chain", chain), row("graph/fan", fan), row("graph/layers", layers)]
}

fn chain(node: usize) -> Vec<usize> {
    node.checked_sub(1).into_iter().collect()
}

/// Out from the first node, and in to the last.
fn fan(node: usize) -> Vec<usize> {
    if node == NODES - 1 { (1..node).collect() } else { (0..node.min(1)).collect() }
}

/// Each node follows up to three random ones of the layer before.
pub fn layers(node: usize) -> Vec<usize> {
    const WIDTH: usize = 40;
    let Some(layer) = (node / WIDTH).checked_sub(1) else { return Vec::new() };
    let mut after: Vec<_> =
        (0..3).map(|edge| layer * WIDTH + scramble((node * 3 + edge) as u64) as usize % WIDTH).collect();
    after.sort_unstable();
    after.dedup();
    after
}

#[vgjs::coro]
pub async fn repeat(mut meter: Meter, edges: Edges) -> Sample {
    let (mut graph, mut ids) = (vgjs::Graph::new(), Vec::new());
    for node in 0..NODES {
        let after: Vec<_> = edges(node).into_iter().map(|earlier| ids[earlier]).collect();
        ids.push(graph.add("node", &after, move |()| tally::ran(node)));
    }
    while meter.again() {
        graph.run(&()).await;
    }
    tally::check(NODES, meter.iterations());
    meter.finish()
}

#[derive(Default)]
struct Counted {
    successors: Vec<usize>,
    predecessors: usize,
    waiting: AtomicUsize,
}

fn start<'a>(scope: &rayon::Scope<'a>, nodes: &'a [Counted], node: usize) {
    scope.spawn(move |scope| {
        tally::ran(node);
        for &next in &nodes[node].successors {
            if nodes[next].waiting.fetch_sub(1, AcqRel) == 1 {
                start(scope, nodes, next);
            }
        }
    });
}

fn on_rayon(setup: Setup, edges: Edges) -> Sample {
    let mut nodes: Vec<Counted> = Vec::new();
    for node in 0..NODES {
        let after = edges(node);
        after.iter().for_each(|&earlier| nodes[earlier].successors.push(node));
        nodes.push(Counted { predecessors: after.len(), ..Counted::default() });
    }
    let roots: Vec<_> = (0..NODES).filter(|&node| nodes[node].predecessors == 0).collect();
    let mut meter = Meter::new(setup);
    let sample = Rayon::pool(setup.threads).install(|| {
        meter.time(|| {
            nodes.iter().for_each(|node| node.waiting.store(node.predecessors, Relaxed));
            rayon::scope(|scope| roots.iter().for_each(|&root| start(scope, &nodes, root)));
        })
    });
    tally::check(NODES, meter.iterations());
    sample
}
