//! Why the slowest frame was slow: the step that has grown the most, of those that could delay it.

use super::median;
use super::path::{Account, OnPath, Step, Total};

/// A step of the slowest frame, beside the same in a usual one.
#[derive(Clone, Copy)]
pub(super) struct Compared {
    pub step: Step,
    pub path: OnPath,
    pub total: Total,
    pub usual_path: OnPath,
    pub usual_total: Total,
}

impl Compared {
    /// The time to show beside the step's. A job that is seldom on the path has its usual length.
    pub(super) fn usual_time(&self) -> u64 {
        match self.step {
            Step::Job(_) => self.usual_path.time.max(self.usual_total.longest.min(self.path.time)),
            _ => self.usual_path.time,
        }
    }

    /// Whether a job's growth is in the number of its runs, and not in their length.
    pub(super) fn is_a_crowd(&self) -> bool {
        let longer = self.total.longest.saturating_sub(self.usual_total.longest);
        self.total.runs > 1 + self.usual_total.runs * 3 / 2
            && 2 * longer < self.path.time - self.usual_time().min(self.path.time)
    }

    /// How much of the frame's delay it can answer for, if its own jobs waited for workers `queued` longer than usual.
    fn blame(&self, queued: u64) -> u64 {
        let on_path = self.path.time.saturating_sub(self.usual_path.time);
        let in_all = self.total.time.saturating_sub(self.usual_total.time);
        match self.step {
            // A job is not to blame for being on the path unless it has grown. One that is not on the path has taken
            // a worker from those that are.
            Step::Job(_) => in_all.min(on_path.max(queued)),
            Step::Background(_) | Step::Unrelated(_) => on_path.max(in_all.min(queued)),
            Step::Outside(_) | Step::Wait { .. } | Step::Idle => on_path,
        }
    }
}

pub(super) struct Hitch {
    /// That of a usual frame, if there is another frame.
    pub usual_time: Option<u64>,
    /// The critical path, in order.
    pub steps: Vec<Compared>,
    pub culprit: Option<Compared>,
}

impl Hitch {
    pub(super) fn of(slow: &Account, usual: &[Account]) -> Self {
        let compare = |&step: &Step| {
            let path = |field: fn(&OnPath) -> u64| median(usual.iter().map(|it| it.path.get(&step).map_or(0, field)));
            let total = |field: fn(&Total) -> u64| median(usual.iter().map(|it| it.totals.get(&step).map_or(0, field)));
            let mut usual_path = OnPath::default();
            (usual_path.time, usual_path.in_the_way) = (path(|it| it.time), path(|it| it.in_the_way));
            Compared {
                step,
                path: slow.path.get(&step).copied().unwrap_or_default(),
                total: slow.totals.get(&step).copied().unwrap_or_default(),
                usual_path,
                usual_total: Total {
                    time: total(|it| it.time),
                    runs: total(|it| it.runs),
                    longest: total(|it| it.longest),
                },
            }
        };
        let queued = |account: &Account| {
            account
                .path
                .iter()
                .filter(|(step, _)| matches!(step, Step::Job(_)))
                .map(|(_, it)| it.in_the_way)
                .sum::<u64>()
        };
        let queued = queued(slow).saturating_sub(median(usual.iter().map(queued)));

        let mut steps: Vec<_> = slow.path.keys().map(compare).collect();
        steps.sort_by_key(|step| step.path.when);
        let off_path = slow.totals.keys().filter(|step| !slow.path.contains_key(step)).map(compare);
        let grown = |it: &Compared| (it.blame(queued), it.total.time.saturating_sub(it.usual_total.time));
        let culprit = steps.iter().copied().chain(off_path).max_by_key(grown).filter(|_| !usual.is_empty());
        Self { usual_time: (!usual.is_empty()).then(|| median(usual.iter().map(|it| it.time))), steps, culprit }
    }
}
