//! What the job of a node captures: it records the job's start and end, and checks their order.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::ledger::{Ledger, Output};
use crate::meddle::{self, Site};
use crate::program::{Node, Step};
use crate::run::World;

pub struct Capture {
    pub node: Arc<Node>,
    pub world: Arc<World>,
    /// For a continuation, the job that it follows.
    pub follows: Option<Arc<Node>>,
}

impl Capture {
    pub fn new(world: &Arc<World>, node: &Arc<Node>) -> Self {
        node.record.made.fetch_add(1, Relaxed);
        world.ledger.check(!node.record.is_over.load(Relaxed), || format!("{} came after its waiter", node.id));
        Self { node: node.clone(), world: world.clone(), follows: None }
    }

    pub fn ledger(&self) -> &Arc<Ledger> {
        &self.world.ledger
    }

    pub fn start(&self) {
        let (node, ledger) = (&self.node, self.ledger());
        node.record.started.fetch_add(1, Relaxed);
        self.check_thread(node.thread);
        let Some(job) = &self.follows else { return };
        ledger.check(!job.record.is_live(), || format!("continuation {} started during {}", node.id, job.id));
        let mut is_earlier = true;
        for step in &job.steps {
            is_earlier &= !matches!(step, Step::Continuation(next) if Arc::ptr_eq(next, node));
            if is_earlier || !matches!(step, Step::Continuation(_)) {
                step.children().iter().for_each(|child| ledger.check_finished(child, "a continuation"));
            }
        }
    }

    pub fn check_thread(&self, bound_to: Option<usize>) {
        let here = vgjs::current_thread_index();
        self.ledger().check(here.is_some() && bound_to.is_none_or(|index| here == Some(index)), || {
            format!("{} is bound to {bound_to:?} and runs on {here:?}", self.node.id)
        });
    }

    /// Ends the body, leaving `value` in the parent's `slot` as well.
    pub fn finish(self, value: u64, slot: &mut u64) -> Output {
        let (node, ledger) = (self.node.clone(), self.ledger().clone());
        node.record.returned.fetch_add(1, Relaxed);
        ledger.check(value == node.expected().value, || format!("{} has the wrong value", node.id));
        *slot = value;
        // First, because a returned value is leaked if a local's destructor then panics.
        drop(self);
        Output::new(ledger, value, node.output_panics)
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        let node = &self.node;
        for step in
            node.steps.iter().filter(|step| matches!(step, Step::Await(..) | Step::Contest(..) | Step::Block(..)))
        {
            step.children().iter().for_each(|child| self.ledger().check_finished(child, "a parent's destructor"));
        }
        meddle::call_back(Site::Destructor);
        node.record.dropped.fetch_add(1, Relaxed);
        if node.capture_panics {
            self.ledger().raise_in_destructor();
        }
    }
}
