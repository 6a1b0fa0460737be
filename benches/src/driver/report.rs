//! The Markdown tables.

use crate::measure::{self, Metric};
use crate::row::{Entry, Row, Scores, Table};

/// Prints the results at one worker count, and then the targets.
pub fn run(threads: usize, tables: &[Table], run: &[Scores]) {
    println!("## {threads} workers on {} CPUs\n", measure::cpus());
    println!("Medians; lower is better. † marks a peer that can leave a job queued while a worker is idle.\n");
    for table in tables {
        let is_here = |scores: &&Scores| table.rows.iter().any(|row| row.name == scores.row.name);
        results(table.title, &run.iter().filter(is_here).collect::<Vec<_>>());
    }
    targets(run);
}

fn results(title: &str, rows: &[&Scores]) {
    let mut entries: Vec<&Entry> = Vec::new();
    for entry in rows.iter().flat_map(|scores| &scores.row.entries) {
        if entries.iter().all(|seen| seen.name != entry.name) {
            entries.push(entry);
        }
    }
    entries.sort_by_key(|entry| entry.rank());

    let mut lines = Vec::new();
    for scores in rows {
        for &metric in &scores.row.metrics {
            let name = if metric == scores.row.metrics[0] { &scores.row.name } else { "" };
            let (unit, scale) = unit(scores, metric);
            let mut line = vec![name.to_owned(), unit];
            line.extend(entries.iter().map(|entry| cell(scores, entry.name, metric, scale)));
            line.push(ratio(scores, metric).unwrap_or_default());
            lines.push(line);
        }
    }
    let names = entries.iter().map(|entry| entry.name);
    print(title, ["row", "unit"].into_iter().chain(names).chain(["vgjs / best peer"]), 2, lines);
}

/// A line's unit, and what to divide its values by.
fn unit(scores: &Scores, metric: Metric) -> (String, f64) {
    let (unit, count) = (scores.row.unit.0, scores.row.unit.1 as f64);
    let time = |prefix: &str| {
        let least = scores.outcomes.iter().filter_map(|it| it.median(Metric::Time)).fold(f64::MAX, f64::min) / count;
        let (name, scale) =
            [("ms", 1e6), ("µs", 1e3)].into_iter().find(|it| least >= 2.0 * it.1).unwrap_or(("ns", 1.0));
        (format!("{prefix}{name} / {unit}"), scale * count)
    };
    match metric {
        Metric::Time => time(""),
        Metric::P99 => time("p99 "),
        Metric::Cpu => time("CPU "),
        Metric::Allocations => (format!("allocations / 100,000 {unit}s"), count / 1e5),
        Metric::Peak => ("peak MB".into(), 1e6),
        Metric::After => ("MB afterwards".into(), 1e6),
        Metric::Overhead => ("bytes beyond its state".into(), 1.0),
        Metric::Checksum => ("checksum".into(), 1.0),
    }
}

fn cell(scores: &Scores, name: &str, metric: Metric, scale: f64) -> String {
    let Some((entry, outcome)) = scores.iter().find(|(entry, _)| entry.name == name) else { return String::new() };
    match outcome.median(metric) {
        Some(value) => number(value / scale) + if entry.hides_work { " †" } else { "" },
        None => outcome.failure.unwrap_or_default().into(),
    }
}

fn ratio(scores: &Scores, metric: Metric) -> Option<String> {
    let (peer, best) = scores.best_peer(metric, |_| true)?;
    Some(format!("{} ({peer})", number(scores.get("vgjs", metric)? / best)))
}

fn targets(run: &[Scores]) {
    let mut lines = Vec::new();
    let mut tallies = [("needs", 0, 0), ("floors", 0, 0), ("goals", 0, 0)];
    for scores in run {
        for target in &scores.row.targets {
            let Some(figure) = (target.figure)(scores, run) else { continue };
            let mut line = vec![scores.row.name.clone(), target.what.clone(), number(figure)];
            for (bound, (level, held, all)) in target.bounds.into_iter().zip(&mut tallies) {
                line.push(bound.map_or_else(String::new, |bound| {
                    let (holds, verdict) = match target.holds(figure, bound) {
                        true => (true, "holds"),
                        false if *level == "goals" && target.is_at_limit(scores) => (true, "at limit"),
                        false => (false, "MISSED"),
                    };
                    (*held, *all) = (*held + usize::from(holds), *all + 1);
                    format!("{} {bound} {verdict}", target.relation())
                }));
            }
            lines.push(line);
        }
    }
    if !lines.is_empty() {
        print("Targets", ["row", "figure", "value", "need", "floor", "goal"], 2, lines);
        let tallies = tallies.map(|(level, held, all)| format!("{held} of {all} {level}"));
        println!("Holding: {}. ≲ allows 5% for noise.\n", tallies.join(", "));
    }
}

/// Prints each entry's speed-up over the fewest workers, if there are several worker counts.
pub fn scaling(runs: &[Vec<Scores>]) {
    let mut counts: Vec<_> = runs.iter().flatten().map(|scores| scores.threads).collect();
    counts.sort_unstable();
    counts.dedup();
    if counts.len() < 2 {
        return;
    }
    let time = |row: &Row, entry: &Entry, threads: usize| {
        runs.iter().flatten().find(|it| it.row.name == row.name && it.threads == threads)?.time(entry.name)
    };
    let mut lines = Vec::new();
    for row in runs[0].iter().map(|scores| scores.row).filter(|row| row.scales) {
        for entry in row.entries.iter().filter(|entry| entry.is_ours() || entry.is_peer()) {
            let cell = |&threads: &usize| {
                let (first, this) = (time(row, entry, counts[0])?, time(row, entry, threads)?);
                Some(format!("{} ({}×)", number(this / row.unit.1 as f64), number(first / this)))
            };
            let cells = counts.iter().map(|threads| cell(threads).unwrap_or_default());
            let labels = [row.name.clone(), entry.name.into(), format!("ns / {}", row.unit.0)];
            lines.push(labels.into_iter().chain(cells).collect());
        }
    }
    let header = ["row", "entry", "unit"].map(String::from).into_iter();
    print("Scaling", header.chain(counts.iter().map(|count| format!("{count} workers"))), 3, lines);
}

/// Three significant digits, or all those before the point.
pub fn number(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) };
    format!("{value:.*}", decimals as usize)
}

/// Prints a table, unless it has no lines. The first `labels` columns are aligned left, the others right.
pub fn print(title: &str, header: impl IntoIterator<Item: Into<String>>, labels: usize, mut lines: Vec<Vec<String>>) {
    if lines.is_empty() {
        return;
    }
    lines.insert(0, header.into_iter().map(Into::into).collect());
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).fold(3, usize::max);
    let widths: Vec<_> = (0..lines[0].len()).map(width).collect();
    let rule = |(column, &width): (usize, &usize)| "-".repeat(width - 1) + if column < labels { "-" } else { ":" };
    lines.insert(1, widths.iter().enumerate().map(rule).collect());

    println!("### {title}\n");
    for line in lines {
        for (column, (cell, &width)) in line.iter().zip(&widths).enumerate() {
            if column < labels { print!("| {cell:<width$} ") } else { print!("| {cell:>width$} ") }
        }
        println!("|");
    }
    println!();
}
