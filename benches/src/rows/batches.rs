//! One job that starts many: what each costs, and how long they must be to pay for that.

use super::phases::Shape;
use super::short;
use crate::row::{Row, Scores};
use crate::target::Target;

/// In nanoseconds.
pub const JOB_SIZES: [u64; 8] = [50, 100, 200, 500, 1_000, 3_000, 10_000, 100_000];

pub fn flat_rows() -> Vec<Row> {
    let row = |jobs| {
        let shape = Shape::batch(jobs, 0);
        Row::new(format!("schedule/{}", short(jobs)), "job", jobs)
            .entries([shape.entry("vgjs:schedule", "vgjs")])
            .entries(shape.entries(["vgjs:scope", "vgjs:phase"]))
            .entries(shape.entries(["rayon", "tokio", "async-executor", "bevy_tasks", "forte"]))
            .target(Target::usual("vgjs:scope"))
            .target(Target::usual("vgjs:phase"))
    };
    vec![
        row(1_000).target(Target::usual("vgjs")),
        row(1_000_000).target(Target::against_any("vgjs").need(0.5).floor(0.25).goal(0.125)).large_if(true).scaling(),
    ]
}

pub fn efficiency_row_name(nanos: u64) -> String {
    if nanos < 1_000 { format!("efficiency/{nanos}ns") } else { format!("efficiency/{}us", nanos / 1_000) }
}

/// In percent of what the cores could do.
pub fn efficiency(scores: &Scores, entry: &str) -> Option<f64> {
    Some(100.0 * scores.time("serial")? / scores.cores() as f64 / scores.time(entry)?)
}

pub fn efficiency_rows() -> Vec<Row> {
    let row = |nanos| {
        let jobs = if nanos == 1_000 { 100_000 } else { (20_000_000 / nanos as usize).min(20_000) };
        let names = ["vgjs", "rayon", "tokio", "bevy_tasks", "micropool", "forte", "serial"];
        let row = Row::new(efficiency_row_name(nanos), "job", jobs).entries(Shape::batch(jobs, nanos).entries(names));
        let target = Target::new("vgjs, efficiency in percent", |scores| efficiency(scores, "vgjs")).at_least();
        match nanos {
            200 => row.target(target.goal(90.0)),
            500 => row.target(target.floor(90.0)),
            1_000 => row.target(target.need(95.0)).scaling(),
            _ => row.targets(Target::usual),
        }
    };
    JOB_SIZES.map(row).into()
}
