//! The rows, and their targets.

use std::time::Duration;

use vgjs::sim::Profile;

use crate::workloads::{self, Frame, Way};

type Run = Box<dyn FnOnce() -> (f64, Profile) + Send>;

pub struct Row {
    pub name: String,
    /// Gives the first thread of a simulation with this many cores.
    pub run: Box<dyn Fn(usize) -> Run>,
    /// The least that the figure should be on 16 cores, and on 64.
    targets: Option<[f64; 2]>,
}

impl Row {
    fn new(
        name: impl Into<String>,
        targets: Option<[f64; 2]>,
        run: impl Fn(usize) -> (f64, Profile) + Copy + Send + 'static,
    ) -> Self {
        Self { name: name.into(), targets, run: Box::new(move |cores| Box::new(move || run(cores))) }
    }

    pub fn target(&self, cores: usize) -> Option<f64> {
        Some(self.targets?[[16, 64].iter().position(|&it| it == cores)?])
    }
}

pub fn scaling() -> Vec<Row> {
    let mut rows = vec![
        Row::new("fib", Some([97.0, 95.0]), workloads::fib),
        Row::new("skynet", Some([97.0, 95.0]), workloads::skynet),
    ];
    for (name, serial, targets) in [("frame", 0, [92.0, 85.0]), ("frame-serial", 200, [80.0, 72.0])] {
        rows.extend(Way::ALL.map(|(way_name, way)| {
            Row::new(format!("{name}/{way_name}"), Some(targets), move |cores| {
                let (job, serial) = (Duration::from_micros(5), Duration::from_micros(serial));
                let frame = Frame { way, phases: 8, jobs: 32 * cores, job, serial, gap: Duration::ZERO };
                let (time, profile) = frame.time(cores, 5);
                (workloads::percent((serial + 32 * job) * 8, time), profile)
            })
        }));
    }
    rows.push(Row::new("graph", Some([85.0, 85.0]), workloads::graph));
    rows
}

pub fn waking() -> Vec<Row> {
    Way::ALL.map(|(name, way)| Row::new(format!("wake/{name}"), None, move |cores| workloads::wake(cores, way))).into()
}
