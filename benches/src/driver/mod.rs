//! Chooses the rows, runs their children in interleaved rounds, and reports.

pub mod child;
mod efficiency;
mod report;

use std::io::IsTerminal;

use child::Launcher;

use crate::options::Options;
use crate::row::{Entry, Outcome, Row, Scores, Table};
use crate::{Result, measure, rows};

pub fn run(options: &Options) -> Result<()> {
    let tables = select(options)?;
    let rows: Vec<_> = tables.iter().flat_map(|table| &table.rows).collect();
    if options.list {
        for row in rows {
            println!("{}: {}", row.name, row.entries.iter().map(|entry| entry.name).collect::<Vec<_>>().join(" "));
        }
        return Ok(());
    }

    let launcher = Launcher::new(options, &rows)?;
    let mut runs = Vec::new();
    for (threads, whole) in worker_counts(options) {
        let chosen = rows.iter().filter(|row| threads >= row.fewest_threads && (whole || row.scales));
        let scores: Vec<_> = chosen.map(|row| score(row, threads, options, &launcher)).collect::<Result<_>>()?;
        if whole {
            report::run(threads, &tables, &scores);
            efficiency::report(&scores);
        }
        runs.push(scores);
    }
    report::scaling(&runs);
    if let Some(path) = &options.plot {
        efficiency::plot(&runs[0], path)?;
    }
    let failed =
        runs.iter().flatten().flat_map(Scores::iter).any(|(entry, it)| !entry.is_peer() && it.failure.is_some());
    if failed { Err("vgjs hung or crashed".into()) } else { Ok(()) }
}

/// The tables, with only the rows and entries that the options ask for.
fn select(options: &Options) -> Result<Vec<Table>> {
    let mut tables = rows::all();
    let all = || tables.iter().flat_map(|table| &table.rows);
    let is_called = |entry: &Entry, name: &String| entry.name == name || entry.runtime() == name;

    let mut names = Vec::new();
    for filter in &options.filters {
        let exact = all().any(|row| row.name == *filter);
        let before = names.len();
        names
            .extend(all().map(|row| row.name.clone()).filter(|name| name == filter || !exact && name.contains(filter)));
        if names.len() == before {
            return Err(format!("no row matches `{filter}`: see --list").into());
        }
    }
    for name in &options.only {
        if !all().flat_map(|row| &row.entries).any(|entry| is_called(entry, name)) {
            return Err(format!("there is no runtime `{name}`: see --list").into());
        }
    }

    let is_wanted = |entry: &Entry| options.only.is_empty() || options.only.iter().any(|name| is_called(entry, name));
    for table in &mut tables {
        table.rows.retain(|row| {
            (names.is_empty() || names.contains(&row.name))
                && !options.skip.iter().any(|text| row.name.contains(text))
                && row.entries.iter().any(is_wanted)
        });
        for row in &mut table.rows {
            row.entries.retain(|entry| is_wanted(entry) || !(entry.is_ours() || entry.is_peer()));
        }
    }
    Ok(tables)
}

/// Each worker count, and whether all rows run at it or only those of the scaling curve.
fn worker_counts(options: &Options) -> Vec<(usize, bool)> {
    if !options.threads.is_empty() {
        return options.threads.iter().map(|threads| (threads.get(), true)).collect();
    }
    let cpus = measure::cpus();
    let curve = (0..).map(|power| 1 << power).take_while(|&threads| cpus > 2 && threads < cpus);
    [(cpus, true)].into_iter().chain(curve.map(|threads| (threads, false))).collect()
}

/// Each round runs every entry once, and starts one entry further on than the last.
fn score<'a>(row: &'a Row, threads: usize, options: &Options, launcher: &Launcher) -> Result<Scores<'a>> {
    let rounds = options.rounds.get().div_ceil(if row.is_large { 3 } else { 1 }) * if row.is_close { 7 } else { 1 };
    let count = row.entries.len();
    let mut outcomes: Vec<_> = (0..count).map(|_| Outcome::default()).collect();
    for round in 0..rounds {
        progress(&format!("{}, {threads} workers, round {} of {rounds}", row.name, round + 1));
        for index in (0..count).map(|place| (place + round) % count) {
            if outcomes[index].failure.is_none() {
                launcher.run(row, &row.entries[index], threads, &mut outcomes[index])?;
            }
        }
    }
    progress("");
    Ok(Scores { row, threads, outcomes })
}

fn progress(text: &str) {
    if std::io::stderr().is_terminal() {
        eprint!("\r{text:79}\r");
    }
}
