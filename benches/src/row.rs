//! A workload, the runtimes that run it, and what they scored.

use crate::measure::{Metric, Sample, Setup, percentile};
use crate::target::Target;

/// The rows that share a table.
pub struct Table {
    pub title: &'static str,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub name: String,
    /// What the times are given for, such as "call", and how many of them an iteration has.
    pub unit: (&'static str, u64),
    pub entries: Vec<Entry>,
    /// Each gets a line of the table.
    pub metrics: Vec<Metric>,
    pub targets: Vec<Target>,
    /// It takes long, so it gets fewer rounds.
    pub is_large: bool,
    /// Its target turns on less than its samples differ by, so it gets more rounds.
    pub is_close: bool,
    /// It is part of the scaling curve.
    pub scales: bool,
    pub fewest_threads: usize,
}

impl Row {
    pub fn new(name: impl Into<String>, unit: &'static str, units: usize) -> Self {
        Self {
            name: name.into(),
            unit: (unit, units as u64),
            entries: Vec::new(),
            metrics: vec![Metric::Time],
            targets: Vec::new(),
            is_large: false,
            is_close: false,
            scales: false,
            fewest_threads: 1,
        }
    }

    pub fn entries(mut self, entries: impl IntoIterator<Item = Entry>) -> Self {
        self.entries.extend(entries);
        self
    }

    pub fn showing(mut self, metrics: &[Metric]) -> Self {
        self.metrics.extend(metrics);
        self
    }

    pub fn target(mut self, target: Target) -> Self {
        self.targets.push(target);
        self
    }

    /// Gives each entry of vgjs a target.
    pub fn targets(mut self, target: impl Fn(&'static str) -> Target) -> Self {
        self.targets.extend(self.entries.iter().filter(|entry| entry.is_ours()).map(|entry| target(entry.name)));
        self
    }

    pub fn large_if(self, is_large: bool) -> Self {
        Self { is_large, ..self }
    }

    pub fn close(self) -> Self {
        Self { is_close: true, ..self }
    }

    pub fn scaling(self) -> Self {
        Self { scales: true, ..self }
    }

    pub fn needing_two_workers(self) -> Self {
        Self { fewest_threads: 2, ..self }
    }

    /// Marks tokio as hiding work: here the next task waits in its LIFO slot, which no other worker can reach.
    pub fn using_lifo_slot(mut self) -> Self {
        self.entries.iter_mut().filter(|entry| entry.runtime() == "tokio").for_each(|entry| entry.hides_work = true);
        self
    }
}

/// One way to run a row.
pub struct Entry {
    /// A runtime, or `runtime:way`. Any other name is a reference that the row is measured against.
    pub name: &'static str,
    pub run: Box<dyn Fn(Setup) -> Sample>,
    /// A queued job may wait while a worker is idle.
    pub hides_work: bool,
}

impl Entry {
    /// The reference that runs in the build without the `tracing` feature.
    pub const UNTRACED: &str = "no-feature";
    const PEERS: [&str; 8] =
        ["rayon", "tokio", "async-executor", "bevy_tasks", "chili", "micropool", "forte", "tracing-chrome"];

    pub fn new(name: &'static str, run: impl Fn(Setup) -> Sample + 'static) -> Self {
        let entry = Self { name, run: Box::new(run), hides_work: false };
        Self { hides_work: matches!(entry.runtime(), "chili" | "forte"), ..entry }
    }

    pub fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub fn with_threads(self, threads: fn(usize) -> usize) -> Self {
        Self { run: Box::new(move |setup| (self.run)(setup.with_threads(threads(setup.threads)))), ..self }
    }

    pub fn runtime(&self) -> &'static str {
        self.name.split_once(':').map_or(self.name, |(runtime, _)| runtime)
    }

    pub fn is_ours(&self) -> bool {
        self.runtime() == "vgjs"
    }

    pub fn is_peer(&self) -> bool {
        Self::PEERS.contains(&self.runtime())
    }

    /// Its place among the columns: vgjs, then the peers, then the references.
    pub fn rank(&self) -> usize {
        let peer = Self::PEERS.iter().position(|&peer| peer == self.runtime());
        if self.is_ours() { 0 } else { 1 + peer.unwrap_or(Self::PEERS.len()) }
    }
}

/// What came of one entry's children.
#[derive(Default)]
pub struct Outcome {
    pub samples: Vec<Sample>,
    /// "hang" or "crash". It outweighs any samples.
    pub failure: Option<&'static str>,
}

impl Outcome {
    pub fn median(&self, metric: Metric) -> Option<f64> {
        let mut values: Vec<_> = self.samples.iter().filter_map(|sample| sample.get(metric)).collect();
        (self.failure.is_none() && !values.is_empty()).then(|| percentile(&mut values, 50))
    }
}

/// A row's results at one worker count.
pub struct Scores<'a> {
    pub row: &'a Row,
    pub threads: usize,
    /// In the order of the row's entries.
    pub outcomes: Vec<Outcome>,
}

impl Scores<'_> {
    pub fn iter(&self) -> impl Iterator<Item = (&Entry, &Outcome)> {
        self.row.entries.iter().zip(&self.outcomes)
    }

    pub fn get(&self, name: &str, metric: Metric) -> Option<f64> {
        self.iter().find(|(entry, _)| entry.name == name)?.1.median(metric)
    }

    pub fn time(&self, name: &str) -> Option<f64> {
        self.get(name, Metric::Time)
    }

    /// The name and value of the lowest among the peers that `admit` accepts.
    pub fn best_peer(&self, metric: Metric, admit: impl Fn(&Entry) -> bool) -> Option<(&'static str, f64)> {
        self.iter()
            .filter(|(entry, _)| entry.is_peer() && admit(entry))
            .filter_map(|(entry, outcome)| Some((entry.name, outcome.median(metric)?)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The workers that can run at once.
    pub fn cores(&self) -> usize {
        self.threads.min(crate::measure::cpus())
    }
}
