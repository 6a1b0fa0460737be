//! Runs each row in both builds, a process at a time, and prints the table.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::rows::{self, ROWS, Row};
use crate::timing::percentile;

/// Times the rows with these `names`, or all if there are none.
pub fn print_table(patched: &Path, names: &[String]) -> Result<(), String> {
    let original = std::env::current_exe().map_err(|error| error.to_string())?;
    let rounds = match std::env::var("ROUNDS") {
        Ok(text) => text.parse().ok().filter(|&count| count > 0).ok_or("ROUNDS must be a number above zero")?,
        Err(_) => 9_usize,
    };
    let rows: Vec<&Row> = match names {
        [] => ROWS.iter().collect(),
        names => names.iter().map(|name| rows::find(name)).collect::<Result<_, _>>()?,
    };
    println!("| Row | Original, µs | Patched, µs | Patched over original | Range of the rounds | Target |");
    println!("|---|---:|---:|---:|---:|---|");
    for row in rows {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for round in 0..rounds {
            let mut builds = [(&*original, &mut before), (patched, &mut after)];
            builds.rotate_left(round % 2);
            for (program, times) in builds {
                times.push(time_in(program, row)?);
            }
        }
        // The two runs of a round are neighbours in time, so a drift in the machine's speed cancels in their ratio.
        let mut ratios: Vec<f64> = after.iter().zip(&before).map(|(after, before)| after / before).collect();
        let [lowest, ratio, highest] = [0, 50, 100].map(|percent| percentile(&mut ratios, percent));
        let (before, after) = (percentile(&mut before, 50), percentile(&mut after, 50));
        let verdict = if ratio <= row.target { "met" } else { "missed" };
        let Row { name, target, .. } = row;
        println!(
            "| `{name}` | {before:.1} | {after:.1} | {ratio:.2} | {lowest:.2} to {highest:.2} | {target}, {verdict} |"
        );
    }
    Ok(())
}

fn time_in(program: &Path, row: &Row) -> Result<f64, String> {
    let failure = |reason: String| format!("{} failed at {}: {reason}", program.display(), row.name);
    let output = Command::new(program).args(["time", row.name]).stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| failure(error.to_string()))?;
    String::from_utf8_lossy(&output.stdout).trim().parse().map_err(|_| failure(output.status.to_string()))
}
