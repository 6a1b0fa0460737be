//! The report's words.

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};

use super::cause::{Compared, Hitch};
use super::path::Step;
use super::scaling::{CORES, Scaling};
use super::{Findings, Frames, Shares};

/// The most lines of a table, so that all fits one screen.
const PATH_LINES: usize = 9;
const OWN_LINES: usize = 8;
const WORKER_LINES: usize = 4;
const SERIAL_JOBS: usize = 3;

/// Nanoseconds, shown as milliseconds.
struct Ms(u64);

impl Display for Ms {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:.*}", if self.0 < 1_000_000 { 3 } else { 2 }, self.0 as f64 / 1e6))
    }
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}

fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

impl Display for Findings {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.frames {
            Some(frames) => self.frames(f, frames)?,
            None => writeln!(f, "No frames in {} ms: call `trace::mark(\"frame\")` as each begins.", Ms(self.span))?,
        }
        if self.dropped != 0 {
            writeln!(f, "The memory cap has dropped all that came before.")?;
        }
        if let Some((frames, hitch)) = self.frames.as_ref().zip(self.hitch.as_ref()) {
            self.hitch(f, frames, hitch)?;
        }
        self.own_times(f)?;
        self.workers(f)?;
        self.scaling.as_ref().map_or(Ok(()), |scaling| self.scaling(f, scaling))
    }
}

impl Findings {
    fn name(&self, name: u32) -> String {
        self.texts[name as usize].replace(char::is_control, " ")
    }

    fn frames(&self, f: &mut Formatter<'_>, frames: &Frames) -> fmt::Result {
        let ([p50, p90, p99], max) = (frames.percentiles.map(Ms), Ms(frames.slowest[0].1));
        let (count, workers) = (counted(frames.count, "frame"), counted(self.workers.len(), "worker"));
        let marks = if frames.name == "frame" { String::new() } else { format!(" between marks {:?}", frames.name) };
        writeln!(f, "{count}{marks} on {workers}, in ms: p50 {p50}, p90 {p90}, p99 {p99}, max {max}")?;
        writeln!(
            f,
            "Slowest: {}",
            list(frames.slowest.iter().map(|&(number, time)| format!("frame {number} ({})", Ms(time))))
        )
    }

    fn hitch(&self, f: &mut Formatter<'_>, frames: &Frames, hitch: &Hitch) -> fmt::Result {
        let (number, time) = frames.slowest[0];
        let usually = hitch.usual_time.map(|time| format!(", usually {}", Ms(time))).unwrap_or_default();
        writeln!(f, "\nFrame {number} took {} ms{usually}.", Ms(time))?;
        hitch.culprit.as_ref().map_or(Ok(()), |culprit| writeln!(f, "Cause: {}.", self.cause(culprit)))?;

        let mut times: Vec<u64> = hitch.steps.iter().map(|it| it.path.time).collect();
        times.sort_unstable_by_key(|&time| Reverse(time));
        let least = times.get(PATH_LINES - 1).map_or(0, |left_out| left_out + 1).max(time / 200);
        let (shown, rest): (Vec<&Compared>, Vec<&Compared>) = hitch.steps.iter().partition(|it| it.path.time >= least);
        let line = |f: &mut Formatter<'_>, time: u64, usual: u64, text: &str| {
            let usual = hitch.usual_time.map_or("-".into(), |_| Ms(usual).to_string());
            writeln!(f, "{:>9} {usual:>8}  {text}", Ms(time))
        };
        writeln!(f, "{:>9} {:>8}  critical path", "ms", "usually")?;
        shown.iter().try_for_each(|it| line(f, it.path.time, it.usual_time(), &self.on_path(it)))?;
        let sum = |field: fn(&Compared) -> u64| rest.iter().map(|&it| field(it)).sum();
        if sum(|it| it.path.time) >= time / 200 && !rest.is_empty() {
            line(
                f,
                sum(|it| it.path.time),
                sum(Compared::usual_time),
                &format!("({})", counted(rest.len(), "shorter step")),
            )?;
        }
        Ok(())
    }

    fn cause(&self, culprit: &Compared) -> String {
        let Compared { step, path, total, usual_path, usual_total } = *culprit;
        let on_path = format!("{} ms, usually {}", Ms(path.time), Ms(usual_path.time));
        let in_all = format!("{} ms, usually {}", Ms(total.time), Ms(usual_total.time));
        match step {
            Step::Job(name) if culprit.is_a_crowd() => {
                format!("no free worker: `{}` ran {} times, usually {}", self.name(name), total.runs, usual_total.runs)
            }
            Step::Job(name) => format!("a long job: `{}` ran for {in_all}", self.name(name)),
            Step::Background(name) if path.time > 2 * path.in_the_way => {
                format!("Background work: the frame waited for `{}` for {on_path}", self.name(name))
            }
            Step::Background(name) => format!("Background work: `{}` held workers for {in_all}", self.name(name)),
            Step::Unrelated(name) => {
                format!("no free worker: `{}`, which the frame did not need, held them for {in_all}", self.name(name))
            }
            Step::Wait { job, by: Some(by) } => {
                format!("a wait: `{}` waited for {on_path}, until `{}` woke it", self.name(job), self.name(by))
            }
            Step::Wait { job, by: None } => format!("a wait: `{}` waited for {on_path}", self.name(job)),
            Step::Outside(name) => format!("code outside jobs: {} took {on_path}", self.name(name)),
            Step::Idle => format!("no free worker: a ready job's worker was asleep or off its core for {on_path}"),
        }
    }

    fn on_path(&self, it: &Compared) -> String {
        match it.step {
            Step::Job(name) if it.total.runs > 2 => format!("{}, of {} runs", self.name(name), it.total.runs),
            Step::Background(name) if it.path.time <= 2 * it.path.in_the_way => {
                format!("no free worker: Background work {}", self.name(name))
            }
            step => self.step(step),
        }
    }

    fn step(&self, step: Step) -> String {
        match step {
            Step::Job(name) => self.name(name),
            Step::Background(name) => format!("Background work {}", self.name(name)),
            Step::Unrelated(name) => format!("no free worker: {}", self.name(name)),
            Step::Outside(name) => format!("{} outside jobs", self.name(name)),
            Step::Wait { job, by: Some(by) } => format!("{} waits until {} wakes it", self.name(job), self.name(by)),
            Step::Wait { job, by: None } => format!("{} waits", self.name(job)),
            Step::Idle => "(waking workers and scheduling)".into(),
        }
    }

    fn own_times(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut own: Vec<_> = (0..).zip(&self.own).filter(|(_, own)| own.time != 0).collect();
        own.sort_by_key(|(_, own)| Reverse(own.time));
        let (all, frames) =
            (own.iter().map(|(_, own)| own.time).sum(), self.frames.as_ref().map_or(1, |it| it.count as u64));
        let heading = if self.frames.is_some() { "own time, in a mean frame" } else { "own time" };
        writeln!(f, "\n{:>9} {:>8} {:>8}  {heading}", "ms", "share", "runs")?;
        let mut line = |time: u64, runs: u64, name: String| {
            let runs = format!(
                "{:.*}",
                if runs < 10 * frames && !runs.is_multiple_of(frames) { 2 } else { 0 },
                runs as f64 / frames as f64
            );
            writeln!(f, "{:>9} {:>8} {runs:>8}  {name}", Ms(time / frames), percent(time, all))
        };
        let (shown, rest) = own.split_at(if own.len() > OWN_LINES { OWN_LINES - 1 } else { own.len() });
        shown.iter().try_for_each(|&(name, own)| line(own.time, own.runs, self.name(name)))?;
        if !rest.is_empty() {
            let (time, runs) = rest.iter().fold((0, 0), |(time, runs), (_, own)| (time + own.time, runs + own.runs));
            line(time, runs, format!("({} other names)", rest.len()))?;
        }
        Ok(())
    }

    fn workers(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let line = |f: &mut Formatter<'_>, Shares { work, outside, asleep }, span: u64, name: &str| {
            let [work, search, asleep] =
                [work, span.saturating_sub(work + outside + asleep), asleep].map(|it| percent(it, span));
            let outside = if 200 * outside > span {
                format!(", and {} outside jobs", percent(outside, span))
            } else {
                String::new()
            };
            writeln!(f, "{work:>9} {search:>8} {asleep:>8}  {name}{outside}")
        };
        writeln!(f, "\n{:>9} {:>8} {:>8}", "work", "search", "sleep")?;
        if self.workers.len() <= WORKER_LINES {
            return self.workers.iter().try_for_each(|(name, shares)| line(f, *shares, self.span, name));
        }
        let sum = |field: fn(&Shares) -> u64| self.workers.iter().map(|(_, shares)| field(shares)).sum();
        let all = Shares { work: sum(|it| it.work), outside: sum(|it| it.outside), asleep: sum(|it| it.asleep) };
        line(f, all, self.span * self.workers.len() as u64, &format!("all {} workers", self.workers.len()))?;
        let most = self.workers.iter().max_by_key(|(_, shares)| shares.work).zip(Some("most"));
        let least = self.workers.iter().min_by_key(|(_, shares)| shares.work).zip(Some("least"));
        let mut ends = most.into_iter().chain(least);
        ends.try_for_each(|((name, shares), end)| line(f, *shares, self.span, &format!("{name}, which worked {end}")))
    }

    fn scaling(&self, f: &mut Formatter<'_>, Scaling { work, span, serial, expected }: &Scaling) -> fmt::Result {
        let parallelism = *work as f64 / (*span).max(1) as f64;
        writeln!(
            f,
            "\nA usual frame has {} ms of work and a span of {} ms, enough for {parallelism:.1} cores.",
            Ms(*work),
            Ms(*span)
        )?;
        let expected = CORES.iter().zip(expected).map(|(cores, &time)| format!("{} ms on {cores} cores", Ms(time)));
        writeln!(f, "Expect {}.", list(expected))?;
        let serial = serial.iter().take(SERIAL_JOBS).filter(|(_, time)| 20 * time >= *span);
        let serial = list(serial.map(|&(step, time)| format!("{} {} ms", self.step(step), Ms(time))));
        if serial.is_empty() { Ok(()) } else { writeln!(f, "Serial: {serial}.") }
    }
}
