//! The graph of what followed what. [`replay`](super::replay) builds it from the events.
//!
//! Its nodes are *strands*, which are the stretches of a job's own code between two events; waits for a waker; and
//! links, which take no time and only join others. A node follows at most two, both earlier in the list.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::ops::Index;

use super::event::{Track, Why};

/// A node's place in the list.
pub(super) type NodeId = u32;
/// No node: what was followed is unknown, or came before the graph's start.
pub(super) const NONE: NodeId = NodeId::MAX;

const BLOCK: usize = 1 << 12;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    /// A strand of a job.
    Job,
    /// A strand of a thread that is outside all recorded jobs.
    Outside,
    /// It follows its job's last strand, and then the strand that woke the job.
    Wait,
    /// It lasts from the end of what it follows until its event.
    #[default]
    Link,
    /// A link of the edges into a graph's node.
    Edges,
}

/// What many nodes have in common.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Role {
    pub kind: Kind,
    /// An index into the graph's texts.
    pub name: u32,
    pub track: Track,
    /// For the first strand of a run.
    pub why: Option<Why>,
    pub is_background: bool,
    pub is_bound: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub end: u64,
    pub len: u32,
    role: u32,
    /// First what the same job did before, and then any other cause.
    pub after: [NodeId; 2],
}

impl Node {
    pub(super) fn start(&self) -> u64 {
        self.end - u64::from(self.len)
    }

    pub(super) fn causes(&self) -> impl Iterator<Item = NodeId> + use<> {
        self.after.into_iter().filter(|&id| id != NONE)
    }
}

#[derive(Default)]
pub(super) struct Graph {
    /// Nodes are cut off at this time.
    pub start: u64,
    /// In blocks of [`BLOCK`], since there may be too many to copy as a vector grows.
    nodes: Vec<Vec<Node>>,
    /// The names of jobs, zones and threads, each once.
    pub texts: Vec<String>,
    roles: Vec<Role>,
    numbers: QuickMap<Role, u32>,
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize / BLOCK][id as usize % BLOCK]
    }
}

impl Graph {
    pub(super) fn role(&self, id: NodeId) -> &Role {
        &self.roles[self[id].role as usize]
    }

    pub(super) fn is_link(&self, id: NodeId) -> bool {
        matches!(self.role(id).kind, Kind::Link | Kind::Edges)
    }

    pub(super) fn ids(&self) -> std::ops::Range<NodeId> {
        0..self.len() as NodeId
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.last().map_or(0, |last| (self.nodes.len() - 1) * BLOCK + last.len())
    }

    /// Forgets all nodes.
    pub(super) fn restart(&mut self, start: u64) {
        self.nodes.clear();
        self.start = start;
    }

    /// When what follows the node could have begun.
    fn done_at(&self, id: NodeId) -> u64 {
        if self.is_link(id) { self[id].start() } else { self[id].end }
    }

    /// Of what the node follows, the one that ended last.
    pub(super) fn last_cause(&self, id: NodeId) -> Option<NodeId> {
        self[id].causes().max_by_key(|&cause| self.done_at(cause))
    }

    /// The node, or the strand or wait that completed it if it is a link.
    pub(super) fn behind_links(&self, mut id: NodeId) -> Option<NodeId> {
        while id != NONE && self.is_link(id) {
            id = self.last_cause(id)?;
        }
        (id != NONE).then_some(id)
    }

    /// Adds a strand or a wait: as several nodes, if it is too long for one. Returns the last.
    pub(super) fn add(&mut self, mut role: Role, start: u64, end: u64, mut after: [NodeId; 2]) -> NodeId {
        let mut start = start.max(self.start).min(end);
        loop {
            let len = u32::try_from(end - start).unwrap_or(u32::MAX);
            start += u64::from(len);
            let id = self.push(role, start, len, after);
            if start == end {
                return id;
            }
            (role.why, after[0]) = (None, id);
        }
    }

    /// Adds a link for an event at `time`.
    pub(super) fn link(&mut self, kind: Kind, time: u64, after: [NodeId; 2]) -> NodeId {
        let done = after.into_iter().filter(|&id| id != NONE).map(|id| self.done_at(id)).max().unwrap_or(self.start);
        let len = u32::try_from(time.saturating_sub(done)).unwrap_or(u32::MAX);
        self.push(Role { kind, ..Role::default() }, time, len, after)
    }

    fn push(&mut self, role: Role, end: u64, len: u32, after: [NodeId; 2]) -> NodeId {
        let role = *self.numbers.entry(role).or_insert_with(|| {
            self.roles.push(role);
            self.roles.len() as u32 - 1
        });
        let id = self.len();
        if id.is_multiple_of(BLOCK) {
            self.nodes.push(Vec::with_capacity(BLOCK));
        }
        self.nodes[id / BLOCK].push(Node { end, len, role, after });
        id as NodeId
    }
}

/// A map for keys that the recorder has made, which nobody chose so that they would collide.
pub(super) type QuickMap<K, V> = HashMap<K, V, BuildHasherDefault<QuickHasher>>;

#[derive(Default)]
pub(super) struct QuickHasher(u64);

impl Hasher for QuickHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u32(&mut self, number: u32) {
        self.write_u64(number.into());
    }

    fn write_usize(&mut self, number: usize) {
        self.write_u64(number as u64);
    }

    fn write_u64(&mut self, number: u64) {
        self.0 = (self.0 ^ number).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
