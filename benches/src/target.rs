//! The figures that vgjs aims for.

use crate::measure::Metric;
use crate::row::{Entry, Scores};

/// How far past a bound that holds "within noise" a figure may be.
const NOISE: f64 = 1.05;

/// Works a figure out from a row's scores and those of the whole run, if all that it needs was run.
type Figure = dyn Fn(&Scores, &[Scores]) -> Option<f64>;

pub struct Target {
    pub what: String,
    pub figure: Box<Figure>,
    /// From the weakest to the hardest: the need, the floor and the goal.
    pub bounds: [Option<f64>; 3],
    is_minimum: bool,
    allows_noise: bool,
    /// The entry for which the goal also holds once nothing but the jobs' own work is left.
    limited: Option<&'static str>,
}

impl Target {
    pub fn new(what: impl Into<String>, figure: impl Fn(&Scores) -> Option<f64> + 'static) -> Self {
        Self::across_rows(what, move |scores, _| figure(scores))
    }

    pub fn across_rows(what: impl Into<String>, figure: impl Fn(&Scores, &[Scores]) -> Option<f64> + 'static) -> Self {
        Self {
            what: what.into(),
            figure: Box::new(figure),
            bounds: [None; 3],
            is_minimum: false,
            allows_noise: false,
            limited: None,
        }
    }

    /// The time of `ours` over that of one other entry.
    pub fn against(ours: &'static str, other: &'static str) -> Self {
        Self::new(format!("{ours} / {other}"), move |scores| Some(scores.time(ours)? / scores.time(other)?))
    }

    /// The time of `ours` over the best among the peers that `admit` accepts.
    pub fn against_best(ours: &'static str, which: &str, admit: impl Fn(&Entry) -> bool + Copy + 'static) -> Self {
        Self::new(format!("{ours} / {which}"), move |scores| {
            Some(scores.time(ours)? / scores.best_peer(Metric::Time, admit)?.1)
        })
    }

    pub fn against_any(ours: &'static str) -> Self {
        Self::against_best(ours, "best peer", |_| true)
    }

    /// The target of a row that has no sharper one.
    pub fn usual(ours: &'static str) -> Self {
        Self::usual_among(ours, "best peer without †", |_| true)
    }

    /// The same, in a row whose peers do not all do the work in the shape that `ours` does.
    pub fn usual_among(ours: &'static str, which: &str, admit: fn(&Entry) -> bool) -> Self {
        let target = Self::against_best(ours, which, move |peer| !peer.hides_work && admit(peer));
        Self { limited: Some(ours), ..target.floor(1.0).goal(0.5).within_noise() }
    }

    pub fn need(self, bound: f64) -> Self {
        self.bound(0, bound)
    }

    pub fn floor(self, bound: f64) -> Self {
        self.bound(1, bound)
    }

    pub fn goal(self, bound: f64) -> Self {
        self.bound(2, bound)
    }

    fn bound(mut self, level: usize, bound: f64) -> Self {
        self.bounds[level] = Some(bound);
        self
    }

    pub fn at_least(self) -> Self {
        Self { is_minimum: true, ..self }
    }

    pub fn within_noise(self) -> Self {
        Self { allows_noise: true, ..self }
    }

    /// Whether the entry is within noise of the serial time, shared among the cores.
    pub fn is_at_limit(&self, scores: &Scores) -> bool {
        let times = self.limited.and_then(|ours| scores.time(ours).zip(scores.time("serial")));
        times.is_some_and(|(ours, serial)| ours <= NOISE * serial / scores.cores() as f64)
    }

    pub fn holds(&self, figure: f64, bound: f64) -> bool {
        if self.is_minimum { figure >= bound } else { figure <= bound * if self.allows_noise { NOISE } else { 1.0 } }
    }

    pub fn relation(&self) -> &'static str {
        match (self.is_minimum, self.allows_noise) {
            (true, _) => "≥",
            (false, true) => "≲",
            (false, false) => "≤",
        }
    }
}
