//! Writes a snapshot in Chrome's trace event format, one event to a line.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::io::{self, Write};

use super::chunk::{Kind, Track};
use super::label::Name;
use super::timeline::{Slice, Snapshot};

/// Perfetto shows the number after a track's name, so it should end as the worker's index does. It also gives 0, and
/// the process's number, meanings of their own.
const FIRST_TID: usize = 100;

pub(super) fn write(snapshot: &Snapshot, out: &mut impl Write) -> io::Result<()> {
    let tracks = snapshot.workers.iter().map(|worker| worker.track).chain(snapshot.threads.keys().copied());
    let mut json = Json { snapshot, out, tids: tracks.zip(FIRST_TID..).collect(), marks: BTreeMap::new() };
    json.out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    json.out.write_all(b"\n")?;
    json.out.write_all(br#"{"pid":1,"ph":"M","name":"process_name","args":{"name":"vgjs"}}"#)?;
    let (used, dropped) = json.slices()?;
    // A viewer binds an arrow to a slice that it has already read.
    json.arrows()?;
    json.track_names(&used)?;
    json.intervals()?;
    if dropped > 0 {
        let name = format!("{dropped} earlier events dropped");
        json.event(format_args!(r#""ph":"i","s":"p","tid":{FIRST_TID},"ts":0,"cat":"dropped","name":"{name}""#))?;
    }
    writeln!(json.out, "\n],\"otherData\":{{\"dropped_events\":{dropped}}}}}")
}

struct Json<'a, W> {
    snapshot: &'a Snapshot,
    out: &'a mut W,
    tids: HashMap<Track, usize>,
    /// The times of the marks written so far, by name.
    marks: BTreeMap<u32, Vec<u64>>,
}

impl<W: Write> Json<'_, W> {
    fn event(&mut self, fields: fmt::Arguments<'_>) -> io::Result<()> {
        write!(self.out, ",\n{{\"pid\":1,{fields}}}")
    }

    /// Returns the tracks that have something on them, and how many events were dropped.
    fn slices(&mut self) -> io::Result<(BTreeSet<Track>, u64)> {
        let snapshot = self.snapshot;
        let names: Vec<String> = snapshot.names.iter().map(quote).collect();
        let mut used = BTreeSet::new();
        let dropped = snapshot.for_each(|Slice { event, start, end }| {
            let Some(&tid) = self.tids.get(&event.track) else { return Ok(()) };
            used.insert(event.track);
            let name = names.get(event.name as usize).map_or("\"\"", String::as_str);
            let (ts, dur, id) = (Micros(start - snapshot.start), Micros(end - start), Id(event.id));
            match event.kind {
                Kind::Job => self
                    .event(format_args!(r#""tid":{tid},"ph":"X","ts":{ts},"dur":{dur},"cat":"job","name":{name}{id}"#)),
                Kind::Sleep => self
                    .event(format_args!(r#""tid":{tid},"ph":"X","ts":{ts},"dur":{dur},"cat":"sleep","name":"asleep""#)),
                Kind::Mark => {
                    self.marks.entry(event.name).or_default().push(start - snapshot.start);
                    self.event(format_args!(r#""tid":{tid},"ph":"i","s":"t","ts":{ts},"cat":"mark","name":{name}"#))
                }
            }
        })?;
        Ok((used, dropped))
    }

    fn arrows(&mut self) -> io::Result<()> {
        let snapshot = self.snapshot;
        let mut id = 0_u64;
        snapshot.for_each(|Slice { event, start, .. }| {
            if let Some(cause) = event.cause
                && (snapshot.start + 1..start).contains(&cause.time)
                && let (Some(&from), Some(&to)) = (self.tids.get(&cause.track), self.tids.get(&event.track))
            {
                id += 1;
                for (phase, tid, time) in [(r#""s""#, from, cause.time), (r#""f","bp":"e""#, to, start)] {
                    let ts = Micros(time - snapshot.start);
                    self.event(format_args!(
                        r#""tid":{tid},"ph":{phase},"ts":{ts},"cat":"flow","name":"queued","id":{id}"#
                    ))?;
                }
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Gives each mark that recurs a track of the times from one to the next, since an instant is hard to see among
    /// slices. For a mark at the start of each frame, these are the frames.
    fn intervals(&mut self) -> io::Result<()> {
        let recurring = std::mem::take(&mut self.marks).into_iter().filter(|(_, times)| times.len() > 1);
        for (tid, (name, mut times)) in (FIRST_TID + self.tids.len()..).zip(recurring) {
            let name = self.snapshot.names.get(name as usize).map(Name::to_string).unwrap_or_default();
            self.track_name(tid, 0, &format!("{name} marks"))?;
            times.sort_unstable();
            for (number, pair) in (0..).zip(times.windows(2)) {
                let (ts, dur) = (Micros(pair[0]), Micros(pair[1] - pair[0]));
                // Perfetto colours a slice by its name without the digits. Neighbours of one colour would run together.
                let name = quote(format_args!("{name} {number}{}", if number % 2 == 0 { "" } else { " " }));
                self.event(format_args!(
                    r#""tid":{tid},"ph":"X","ts":{ts},"dur":{dur},"cat":"interval","name":{name}"#
                ))?;
            }
        }
        Ok(())
    }

    /// Names every worker's track, and those of the other threads that are `used`.
    fn track_names(&mut self, used: &BTreeSet<Track>) -> io::Result<()> {
        let Snapshot { workers, threads, .. } = self.snapshot;
        let runtimes: Vec<_> = workers.chunk_by(|a, b| a.id.runtime == b.id.runtime).collect();
        for (number, workers) in (1..).zip(&runtimes) {
            let prefix = if runtimes.len() > 1 { format!("runtime {number} ") } else { String::new() };
            for worker in *workers {
                let tid = self.tids[&worker.track];
                self.track_name(tid, tid, &format!("{prefix}worker {}", worker.id.index))?;
                if !used.contains(&worker.track) {
                    // Viewers hide an empty track.
                    self.event(format_args!(
                        r#""tid":{tid},"ph":"i","s":"t","ts":0,"cat":"empty","name":"no events""#
                    ))?;
                }
            }
        }
        let mut threads = threads.iter().filter(|(track, _)| used.contains(track));
        threads.try_for_each(|(track, thread)| self.track_name(self.tids[track], self.tids[track], &thread.name))
    }

    fn track_name(&mut self, tid: usize, order: usize, name: &str) -> io::Result<()> {
        let name = quote(name);
        self.event(format_args!(r#""tid":{tid},"ph":"M","name":"thread_name","args":{{"name":{name}}}"#))?;
        self.event(format_args!(r#""tid":{tid},"ph":"M","name":"thread_sort_index","args":{{"sort_index":{order}}}"#))
    }
}

fn quote(text: impl ToString) -> String {
    format!("\"{}\"", v_jsonescape::escape_fmt(&text.to_string()))
}

/// Nanoseconds, shown exactly in the format's microseconds.
struct Micros(u64);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// The `args` field of a job that has an id.
struct Id(Option<u64>);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            None => Ok(()),
            // Viewers would round a number that a double cannot hold.
            Some(id) if id >= 1 << f64::MANTISSA_DIGITS => write!(f, r#","args":{{"id":"{id}"}}"#),
            Some(id) => write!(f, r#","args":{{"id":{id}}}"#),
        }
    }
}
