//! Taking work from a queue, a worker's own or another's, and which a worker prefers when its stack is empty.

use std::cell::Cell;

use super::run_queue::{RunQueue, Scan, Taken};
use super::tuning::{FAR_SCAN_DEPTH, SCAN_DEPTH};
use super::{Hooks, Lane, Priority, Task, Worker, WorkerSlot};
use crate::sys::deque::Peek;
use crate::sys::sync::advisory;

/// One lane of one of the three run queues that a worker serves: its bound one, its stealable one and the injector.
/// They are numbered in the order in which it prefers them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Source(pub(super) u32);

impl Source {
    const BOUND: u32 = 0;
    const INJECTOR: u32 = 2;

    /// The sources of one lane, as a set of bits.
    pub(super) const fn all_of(lane: Lane) -> u16 {
        7 << (3 * lane as u16)
    }

    pub(super) const fn bound(lane: Lane) -> u16 {
        1 << (3 * lane as u16)
    }

    /// The most preferred of a set.
    pub(super) fn first(set: u16) -> Option<Self> {
        (set != 0).then(|| Self(set.trailing_zeros()))
    }

    pub(super) fn lane(self) -> Lane {
        Lane::ALL[self.0 as usize / 3]
    }
}

pub(super) const YIELDED: u16 = Source::all_of(Lane::Yielded);

/// Moves each of the four bits of a set of lanes to that lane's first source.
#[inline(always)]
fn spread(lanes: u8) -> u16 {
    let lanes = u16::from(lanes);
    lanes & 1 | (lanes & 2) << 2 | (lanes & 4) << 4 | (lanes & 8) << 6
}

/// How far a worker with a filter looks into each end of a queue, and whether that has left anything unseen.
pub(super) struct Reach {
    pub(super) depth: usize,
    pub(super) was_partial: Cell<bool>,
}

impl Reach {
    pub(super) fn near() -> Self {
        Self { depth: SCAN_DEPTH, was_partial: Cell::new(false) }
    }

    pub(super) fn far() -> Self {
        Self { depth: FAR_SCAN_DEPTH, ..Self::near() }
    }
}

impl<H: Hooks> Worker<'_, H> {
    pub(super) fn queue_of(&self, source: Source) -> &RunQueue<H::Task> {
        match source.0 % 3 {
            Source::BOUND => &self.remote().bound,
            Source::INJECTOR => &self.pool.injector,
            _ => &self.remote().stealable,
        }
    }

    /// Whether any of this worker's sources has work, be it for this worker or not.
    #[inline]
    pub(crate) fn has_queued_work(&self) -> bool {
        let remote = self.remote();
        !(remote.bound.mask().is_empty() && remote.stealable.mask().is_empty() && self.pool.injector.mask().is_empty())
    }

    /// The sources with work of this priority that this worker may start, if its filter agrees.
    #[inline]
    pub(super) fn sources(&self, priority: Priority) -> u16 {
        let bound = self.remote().bound.mask().lanes(priority);
        let (own, injected) =
            (self.remote().stealable.mask().lanes(priority), self.pool.injector.mask().lanes(priority));
        if own | injected == 0 || !self.may_start(priority) {
            return spread(bound);
        }
        spread(bound) | spread(own) << 1 | spread(injected) << 2
    }

    /// Those of the `wanted` [`Self::sources`] in which the filter, if there is one, accepts something.
    pub(super) fn accepted_sources(&self, priority: Priority, wanted: u16, reach: &Reach) -> u16 {
        let sources = self.sources(priority) & wanted;
        self.with_scan(reach, |scan| {
            let Some(scan) = scan else { return sources };
            let has_match = |&bit: &u32| self.queue_of(Source(bit)).has_match(priority, Source(bit).lane(), scan);
            (0..12).filter(|bit| sources >> bit & 1 != 0).filter(has_match).map(|bit| 1 << bit).sum()
        })
    }

    #[inline]
    pub(super) fn with_scan<R>(&self, reach: &Reach, look: impl FnOnce(Option<&Scan<'_, H::Task>>) -> R) -> R {
        let Some(filter) = self.filter else { return look(None) };
        look(Some(&Scan { accepts: &|task| filter.accepts(task), depth: reach.depth, was_partial: &reach.was_partial }))
    }

    /// Begins a stack with work from this worker's sources: that whose turn it is, or else the most urgent, with
    /// yielded tasks after all others.
    #[inline]
    pub(crate) fn take_queued(&self) -> Option<H::Task> {
        advisory(|| self.take_alike().or_else(|| self.has_queued_work().then(|| self.choose(&Reach::near()))?))
    }

    /// [`Self::choose`] for a worker that has just run out of its stack, and has nothing to choose from but tasks of
    /// the same priority in its own stealable queue. This halves the cost of a yield.
    #[inline(always)]
    fn take_alike(&self) -> Option<H::Task> {
        let (local, remote, priority) = (self.local(), self.remote(), self.priority());
        let lane = remote.stealable.mask().first_lane_if_only(priority).filter(|&lane| lane != Lane::Suspended)?;
        let is_alike = self.filter.is_none()
            && local.accepts_pushes_of(priority as u8)
            && remote.activity() == Some(priority)
            && remote.bound.mask().is_empty()
            && self.pool.injector.mask().is_empty()
            && !self.pool.is_hinted_above(priority)
            && !local.fairness.has_turn()
            && !(lane == Lane::Yielded && local.fairness.is_look_due.get());
        let task = is_alike.then(|| remote.stealable.take_oldest(priority, lane))??;
        self.begin_alike_stack();
        Some(task)
    }

    pub(super) fn choose(&self, reach: &Reach) -> Option<H::Task> {
        if let found @ Some(_) = self.continue_turn(reach) {
            return found;
        }
        let mut has_yielded = false;
        for priority in Priority::ALL {
            let sources = self.sources(priority);
            has_yielded |= sources & YIELDED != 0;
            if sources & !YIELDED == 0 {
                continue;
            }
            // More urgent work elsewhere goes first. A worker that takes a permit has not been told of any.
            let is_possible =
                |&above: &Priority| above > priority && (self.pool.is_hinted(above) || self.lacks_permit(priority));
            let stolen = Priority::ALL.into_iter().filter(is_possible).find_map(|above| self.steal_any(above, reach));
            if let found @ Some(_) = stolen.or_else(|| self.take_first(priority, sources & !YIELDED, reach)) {
                return found;
            }
        }
        if !has_yielded {
            return None;
        }
        // What a task yields for may be queued behind another worker's long task.
        let look_elsewhere = self.local().fairness.is_look_due.take();
        let steal = || Priority::ALL.into_iter().find_map(|priority| self.steal_any(priority, reach));
        let take = |priority| self.take_first(priority, self.sources(priority) & YIELDED, reach);
        look_elsewhere.then(steal).flatten().or_else(|| Priority::ALL.into_iter().find_map(take))
    }

    #[inline]
    fn take_first(&self, priority: Priority, mut sources: u16, reach: &Reach) -> Option<H::Task> {
        while let Some(source) = Source::first(sources) {
            if let found @ Some(_) = self.take(priority, source, reach) {
                return found;
            }
            sources &= sources - 1;
        }
        None
    }

    /// Begins a stack with work from one source.
    #[inline]
    pub(super) fn take(&self, priority: Priority, source: Source, reach: &Reach) -> Option<H::Task> {
        let (queue, lane) = (self.queue_of(source), source.lane());
        match source.0 % 3 {
            Source::BOUND => self.take_one(queue, priority, lane, true, reach),
            Source::INJECTOR => self.with_permit(priority, || self.take_some(queue, priority, lane, reach)),
            _ => self.with_permit(priority, || self.take_one(queue, priority, lane, false, reach)),
        }
    }

    #[inline]
    fn with_permit(&self, priority: Priority, take: impl FnOnce() -> Option<H::Task>) -> Option<H::Task> {
        let task = self.take_permit(priority).then(take).flatten();
        if task.is_none() && self.remote().activity() != Some(Priority::Background) {
            self.settle_permit();
        }
        task
    }

    #[inline]
    fn take_one(
        &self,
        queue: &RunQueue<H::Task>,
        priority: Priority,
        lane: Lane,
        is_bound: bool,
        reach: &Reach,
    ) -> Option<H::Task> {
        Some(match self.with_scan(reach, |scan| queue.take(priority, lane, scan))? {
            Taken::Stack(stack) => self.resume_stack(priority, stack, is_bound),
            Taken::Task(task) => {
                if lane == Lane::Suspended {
                    // The rest of its stack may have moved to a lane that another blocked worker has just looked at.
                    self.pool.notify_blocked();
                }
                self.begin_stack(priority);
                task
            }
        })
    }

    /// Takes from a queue that is not this worker's. A batch goes into its own, to spare both the lock. Not so when it
    /// leaves less urgent work: others that do the same would miss the batch on its way, and go back to that work.
    fn take_some(&self, queue: &RunQueue<H::Task>, priority: Priority, lane: Lane, reach: &Reach) -> Option<H::Task> {
        let is_preempted = self.remote().activity().is_some_and(|own| own < priority);
        if self.filter.is_some() || lane == Lane::Suspended || is_preempted {
            return self.take_one(queue, priority, lane, false, reach);
        }
        let mut stolen = self.local().stolen.take();
        queue.take_half(priority, lane, &mut stolen);
        let mut tasks = stolen.drain(..);
        let (first, others) = (tasks.next(), tasks.len());
        if others != 0 {
            self.remote().stealable.push(priority, lane, &mut tasks);
        }
        drop(tasks);
        self.local().stolen.set(stolen);
        if others != 0 {
            self.pool.notify_work(priority, others);
        }
        first.inspect(|_| self.begin_stack(priority))
    }

    /// The other workers, from a random one. In a fixed order each thief would get half of what the last one stole.
    pub(super) fn victims(&self) -> impl Iterator<Item = &WorkerSlot<H>> {
        let (slots, index) = (self.pool.slots(), self.remote().index);
        let (before, after) = slots.split_at(self.local().steal_policy.random_below(slots.len()));
        after.iter().chain(before).copied().filter(move |slot| !std::ptr::eq(*slot, slots[index]))
    }

    /// Another worker that has work of this priority in its deque or in one of the `lanes`.
    pub(super) fn find_victim(&self, priority: Priority, lanes: u8) -> Option<&WorkerSlot<H>> {
        self.victims().find(|victim| has_work(victim, priority, lanes))
    }

    /// Whether another worker has the work that a hint speaks of. If none has, the hint is cleared.
    pub(super) fn follow_hint(&self, priority: Priority) -> bool {
        let find = || self.find_victim(priority, !Lane::Yielded.bit());
        find().or_else(|| self.pool.clear_hint(priority, find)).is_some()
    }

    /// Begins a stack with work from one lane of `victim`.
    pub(super) fn take_from(
        &self,
        victim: &WorkerSlot<H>,
        priority: Priority,
        lane: Lane,
        reach: &Reach,
    ) -> Option<H::Task> {
        let take = || self.take_some(&victim.remote().stealable, priority, lane, reach);
        self.with_permit(priority, take).inspect(|_| self.remote().count_steal())
    }

    /// Steals from the first worker that has work of this priority, for a thief that has other things to do. It leaves
    /// yielded tasks alone.
    pub(super) fn steal_any(&self, priority: Priority, reach: &Reach) -> Option<H::Task> {
        const LANES: u8 = !Lane::Yielded.bit();
        if self.pool.is_hinted(priority) && !self.follow_hint(priority) || !self.may_start(priority) {
            return None;
        }
        self.victims().filter(|victim| has_work(victim, priority, LANES)).find_map(|victim| {
            if victim.stealer().status().has_only_private() {
                victim.stealer().force_publish();
            }
            self.steal_from(victim, priority, LANES, true, reach)
        })
    }

    /// Begins a stack with work of this priority from one of the `lanes` of `victim`, or from its deque: started work
    /// before new. Without `wait`, it gives up on a deque that somebody else is using.
    pub(super) fn steal_from(
        &self,
        victim: &WorkerSlot<H>,
        priority: Priority,
        lanes: u8,
        wait: bool,
        reach: &Reach,
    ) -> Option<H::Task> {
        let queue = &victim.remote().stealable;
        let lanes = lanes & queue.mask().lanes(priority);
        let take =
            |lane: Lane| (lanes & lane.bit() != 0).then(|| self.take_some(queue, priority, lane, reach)).flatten();
        let steal = || {
            let started = take(Lane::Woken).or_else(|| take(Lane::Suspended));
            let started = started.or_else(|| self.steal_from_deque(victim, priority, wait, reach));
            started.or_else(|| take(Lane::New)).or_else(|| take(Lane::Yielded))
        };
        self.with_permit(priority, steal).inspect(|_| self.remote().count_steal())
    }

    /// Begins a stack with the oldest accepted task of a deque, which may be this worker's own, or with a batch.
    pub(super) fn steal_from_deque(
        &self,
        victim: &WorkerSlot<H>,
        priority: Priority,
        wait: bool,
        reach: &Reach,
    ) -> Option<H::Task> {
        if victim.stealer().status().tag() != Some(priority as u8) {
            return None;
        }
        let mut stolen = self.local().stolen.take();
        let mut is_first_accepted = false;
        self.with_scan(reach, |scan| {
            let choose = |len, test: &Peek<'_, H::Task>| {
                is_first_accepted = scan.is_some();
                scan.map_or(Some(0), |scan| scan.find(len, |&index| test(index, scan.accepts)))
            };
            victim.stealer().steal(priority as u8, wait, choose, &mut stolen);
        });
        // The tasks are in the victim's cache. Asking for them all now overlaps the misses.
        stolen.iter().for_each(Task::prefetch);
        // A filter has seen only the first of a batch. It sees the others when they are popped.
        let task = if is_first_accepted && !stolen.is_empty() { Some(stolen.swap_remove(0)) } else { stolen.pop() };
        if task.is_some() {
            self.begin_stack(priority);
        }
        if stolen.drain(..).fold(false, |must_publish, task| self.slot.deque().push(task, true) | must_publish) {
            self.publish();
        }
        self.local().stolen.set(stolen);
        task
    }
}

pub(super) fn has_work<H: Hooks>(slot: &WorkerSlot<H>, priority: Priority, lanes: u8) -> bool {
    slot.stealer().status().tag() == Some(priority as u8) || slot.remote().stealable.mask().lanes(priority) & lanes != 0
}
