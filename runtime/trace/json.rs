//! Writes a timeline in Chrome's trace event format, one event to a line.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;
use std::io::{self, Write};

use super::event::{Event, Track, Why};
use super::graph::{Graph, Kind, NONE, NodeId};
use super::name::Name;
use super::replay::Replay;
use super::timeline::{Slice, Timeline, track_of};

/// Perfetto shows the number after a track's name, so it should end as the worker's index does. It also gives 0, and
/// the process's number, meanings of their own.
const FIRST_TID: usize = 100;

pub(super) fn write(timeline: &Timeline, out: &mut impl Write) -> io::Result<()> {
    let threads = timeline.logs().into_iter().map(|log| log.track);
    let tids = timeline.workers.iter().map(|worker| worker.track).chain(threads).zip(FIRST_TID..).collect();
    let mut json = Json { timeline, out, tids, used: BTreeSet::new(), marks: BTreeMap::new(), ids: 0 };
    json.out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    json.out.write_all(b"\n")?;
    json.out.write_all(br#"{"pid":1,"ph":"M","name":"process_name","args":{"name":"vgjs"}}"#)?;
    let dropped = json.slices()?;
    // A viewer binds an arrow to a slice that it has already read.
    json.causes()?;
    json.track_names()?;
    json.intervals()?;
    if dropped > 0 {
        let name = format!("{dropped} earlier events dropped");
        json.event(format_args!(r#""ph":"i","s":"p","tid":{FIRST_TID},"ts":0,"cat":"dropped","name":"{name}""#))?;
    }
    writeln!(json.out, "\n],\"otherData\":{{\"dropped_events\":{dropped}}}}}")
}

struct Json<'a, W> {
    timeline: &'a Timeline,
    out: &'a mut W,
    tids: HashMap<Track, usize>,
    /// The tracks that have something on them.
    used: BTreeSet<Track>,
    /// The times and numbers of the marks written so far, by name.
    marks: BTreeMap<u32, Vec<(u64, u64)>>,
    /// How many arrows and waits have been written.
    ids: u64,
}

impl<W: Write> Json<'_, W> {
    fn event(&mut self, fields: fmt::Arguments<'_>) -> io::Result<()> {
        write!(self.out, ",\n{{\"pid\":1,{fields}}}")
    }

    fn time(&self, time: u64) -> Micros {
        Micros(time.saturating_sub(self.timeline.start))
    }

    /// The number of a track, on which something is about to be written.
    fn tid(&mut self, track: Track) -> Option<usize> {
        self.used.insert(track);
        self.tids.get(&track).copied()
    }

    /// Returns how many events were dropped.
    fn slices(&mut self) -> io::Result<u64> {
        let timeline = self.timeline;
        let names: Vec<String> = timeline.names.iter().map(quote).collect();
        let text = |name: u32| names.get(name as usize).map_or("\"\"", String::as_str);
        timeline.for_each(|Slice { event, start, end }| {
            let Some(tid) = track_of(event).map_or(Some(FIRST_TID), |track| self.tid(track)) else { return Ok(()) };
            let (ts, dur) = (self.time(start), Micros(end - start));
            let (category, name, id) = match event {
                Event::Run(run) => ("job", text(run.name), run.id),
                Event::Zone { name, .. } => ("zone", text(name), None),
                Event::Sleep { .. } => ("sleep", r#""asleep""#, None),
                Event::Mark { name, number, .. } => {
                    self.marks.entry(name).or_default().push((start, number));
                    let name = text(name);
                    return self
                        .event(format_args!(r#""tid":{tid},"ph":"i","s":"t","ts":{ts},"cat":"mark","name":{name}"#));
                }
                // JSON has no other numbers.
                Event::Counter { name, value } if value.is_finite() => {
                    let name = text(name);
                    return self.event(format_args!(
                        r#""tid":{tid},"ph":"C","ts":{ts},"cat":"counter","name":{name},"args":{{"value":{value:?}}}"#
                    ));
                }
                _ => return Ok(()),
            };
            let id = Id(id);
            self.event(format_args!(
                r#""tid":{tid},"ph":"X","ts":{ts},"dur":{dur},"cat":"{category}","name":{name}{id}"#
            ))
        })
    }

    /// Writes the arrows into each run, and the wait before it.
    fn causes(&mut self) -> io::Result<()> {
        let mut replay = Replay::new(self.timeline, 0..0);
        replay.build(self.timeline.start..self.timeline.end, 0);
        let (graph, mut drawn) = (&replay.graph, HashSet::new());
        for run in graph.ids() {
            let Some(why) = graph.role(run).why else { continue };
            let [mut previous, mut cause] = graph[run].after;
            while previous != NONE && graph.role(previous).kind == Kind::Wait {
                [previous, cause] = graph[previous].after;
            }
            match why {
                Why::Started => {
                    let is_far = |&from: &NodeId| graph.role(from).track != graph.role(run).track;
                    self.arrow(graph, graph.behind_links(cause).filter(is_far), run, "started")?;
                }
                // A loop's chunks all have the same cause. The first stands for them.
                Why::Followed if cause == NONE || graph.role(cause).kind == Kind::Edges && !drawn.insert(cause) => {}
                Why::Followed => {
                    while cause != NONE && graph.role(cause).kind == Kind::Edges {
                        self.arrow(graph, graph.behind_links(graph[cause].after[1]), run, "followed")?;
                        cause = graph[cause].after[0];
                    }
                    self.arrow(graph, graph.behind_links(cause), run, "followed")?;
                }
                Why::Yielded if previous != NONE => {
                    // Its last slice has a strand, unless that was cut off.
                    self.arrow(graph, graph.behind_links(previous), run, "resumed")?;
                    if cause == NONE {
                        self.wait(graph, previous, run, "its turn", None)?;
                    }
                }
                Why::Yielded => {}
                Why::Joined | Why::Woken => {
                    let from = graph.behind_links(cause);
                    if let Some(from) = from.filter(|&from| why == Why::Woken && graph.role(from).kind == Kind::Outside)
                    {
                        self.outside_wake(graph, from, run)?;
                    }
                    self.arrow(
                        graph,
                        from.or(graph.behind_links(previous).filter(|_| why == Why::Joined)),
                        run,
                        "resumed",
                    )?;
                    let awaited = match why {
                        Why::Joined => "children",
                        _ if cause != NONE && graph.is_link(cause) => "a job",
                        _ => "a wake",
                    };
                    self.wait(graph, previous, run, awaited, from)?;
                }
            }
        }
        Ok(())
    }

    /// An arrow from the end of a strand, if that is in a slice, to the start of a run.
    fn arrow(&mut self, graph: &Graph, from: Option<NodeId>, to: NodeId, name: &str) -> io::Result<()> {
        match from.filter(|&from| graph.role(from).kind == Kind::Job && graph[from].len != 0) {
            Some(from) => self.flow(graph, from, to, name),
            None => Ok(()),
        }
    }

    /// Gives a wake from outside all jobs a slice, so that an arrow can leave it.
    fn outside_wake(&mut self, graph: &Graph, from: NodeId, to: NodeId) -> io::Result<()> {
        let (Some(tid), ts) = (self.tid(graph.role(from).track), self.time(graph[from].end - 1)) else { return Ok(()) };
        self.event(format_args!(r#""tid":{tid},"ph":"X","ts":{ts},"dur":0.001,"cat":"wake","name":"wake""#))?;
        self.flow(graph, from, to, "resumed")
    }

    fn flow(&mut self, graph: &Graph, from: NodeId, to: NodeId, name: &str) -> io::Result<()> {
        let (Some(tail), Some(head)) = (self.tid(graph.role(from).track), self.tid(graph.role(to).track)) else {
            return Ok(());
        };
        self.ids += 1;
        for (phase, tid, time) in [(r#""s""#, tail, graph[from].end - 1), (r#""f","bp":"e""#, head, graph[to].start())]
        {
            let (ts, id) = (self.time(time), self.ids);
            self.event(format_args!(r#""tid":{tid},"ph":{phase},"ts":{ts},"cat":"flow","name":"{name}","id":{id}"#))?;
        }
        Ok(())
    }

    /// The time between two runs of a job, on a track for all such waits of jobs of its name.
    fn wait(
        &mut self,
        graph: &Graph,
        previous: NodeId,
        run: NodeId,
        awaited: &str,
        by: Option<NodeId>,
    ) -> io::Result<()> {
        let text = |id: NodeId| &graph.texts[graph.role(id).name as usize];
        let name = quote(format_args!("{} waits for {awaited}", text(run)));
        let args = by.map(|by| format!(r#","args":{{"ended_by":{}}}"#, quote(text(by)))).unwrap_or_default();
        let start = if previous == NONE { graph.start } else { graph[previous].end };
        self.ids += 1;
        for (phase, time, args) in [("b", start, &*args), ("e", graph[run].start(), "")] {
            let (ts, id) = (self.time(time), self.ids);
            self.event(format_args!(
                r#""tid":{FIRST_TID},"ph":"{phase}","ts":{ts},"cat":"wait","name":{name},"id2":{{"local":"{id:#x}"}}{args}"#
            ))?;
        }
        Ok(())
    }

    /// Gives each mark that recurs a track of the times from one to the next, since an instant is hard to see among
    /// slices. For a mark at the start of each frame, these are the frames.
    fn intervals(&mut self) -> io::Result<()> {
        let recurring = std::mem::take(&mut self.marks).into_iter().filter(|(_, marks)| marks.len() > 1);
        for (tid, (name, mut marks)) in (FIRST_TID + self.tids.len()..).zip(recurring) {
            let name = self.timeline.names.get(name as usize).map(Name::to_string).unwrap_or_default();
            self.track_name(tid, 0, &format!("{name} marks"))?;
            marks.sort_unstable();
            for (&(start, number), &(end, _)) in marks.iter().zip(&marks[1..]) {
                let (ts, dur, name) = (self.time(start), Micros(end - start), quote(format_args!("{name} {number}")));
                self.event(format_args!(
                    r#""tid":{tid},"ph":"X","ts":{ts},"dur":{dur},"cat":"interval","name":{name}"#
                ))?;
            }
        }
        Ok(())
    }

    /// Names every worker's track, and those of the other threads that are used.
    fn track_names(&mut self) -> io::Result<()> {
        for (track, name) in self.timeline.worker_names() {
            let tid = self.tids[&track];
            self.track_name(tid, tid, &name)?;
            if !self.used.contains(&track) {
                // Viewers hide an empty track.
                self.event(format_args!(r#""tid":{tid},"ph":"i","s":"t","ts":0,"cat":"empty","name":"no events""#))?;
            }
        }
        for log in self.timeline.logs() {
            if self.used.contains(&log.track) {
                self.track_name(self.tids[&log.track], self.tids[&log.track], log.name)?;
            }
        }
        Ok(())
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
