//! The report: which frames there were, and what to say of them.
//!
//! One pass over the events adds up all own times. On the way it builds the graphs of the slowest frame and of a few
//! usual ones, one at a time, so that its memory follows the size of a frame.

mod cause;
mod path;
mod scaling;
mod text;

use std::collections::HashMap;
use std::convert::Infallible;
use std::fmt;
use std::ops::Range;

use self::cause::Hitch;
use self::path::Account;
use self::scaling::Scaling;
use super::event::{Event, Track};
use super::graph::{Graph, Kind, NONE, NodeId};
use super::name::Name;
use super::replay::{OwnTime, Replay};
use super::snapshot::NO_RECORDING;
use super::timeline::{Slice, Timeline};

/// How many frames stand for the usual one: those whose times are nearest to the median.
const USUAL_FRAMES: usize = 9;
const SLOWEST_FRAMES: usize = 5;

/// One screen of text about the frames of a [`Snapshot`](super::Snapshot). `docs/tracing.md` explains each line.
///
/// A frame is the time from one [`mark`](super::mark) named `"frame"` to the next. Without two of those, the mark that
/// recurs most often stands in.
///
/// ```
/// use std::{thread::sleep, time::Duration};
/// use vgjs::{prelude::*, trace};
///
/// trace::start();
/// for frame in 0..5 {
///     trace::mark("frame");
///     block_on((|| sleep(Duration::from_millis(if frame == 3 { 50 } else { 1 }))).with_name("physics"));
/// }
/// let report = trace::stop().report().to_string();
/// println!("{report}");
/// assert!(report.contains("physics"));
/// ```
#[derive(Clone, Debug)]
pub struct Report(String);

impl Report {
    pub(super) fn of(timeline: Option<&Timeline>) -> Self {
        Self(timeline.map_or_else(|| format!("{NO_RECORDING}\n"), |timeline| Findings::of(timeline).to_string()))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// All times are in nanoseconds, and names are indices into `texts`.
struct Findings {
    texts: Vec<String>,
    /// The time that is reported on: from the first mark to the last, or else all of it.
    span: u64,
    dropped: u64,
    frames: Option<Frames>,
    hitch: Option<Hitch>,
    scaling: Option<Scaling>,
    own: Vec<OwnTime>,
    workers: Vec<(String, Shares)>,
}

struct Frames {
    /// That of their mark.
    name: String,
    count: usize,
    /// The 50th, 90th and 99th, by nearest rank.
    percentiles: [u64; 3],
    /// Their numbers and times, the slowest first.
    slowest: Vec<(u64, u64)>,
}

/// How a worker spent its time. For the rest of it, it looked for work or was not in the runtime.
#[derive(Clone, Copy, Default)]
struct Shares {
    work: u64,
    outside: u64,
    asleep: u64,
}

#[derive(Clone, Copy)]
struct Mark {
    time: u64,
    number: u64,
    thread: Track,
}

impl Findings {
    fn of(timeline: &Timeline) -> Self {
        let (name, marks) = frame_marks(timeline).unwrap_or_default();
        let counted = marks.first().zip(marks.last()).map_or(timeline.start..timeline.end, |(a, b)| a.time..b.time);
        let time = |&frame: &u32| marks[frame as usize + 1].time - marks[frame as usize].time;
        let mut by_time: Vec<u32> = (0..marks.len().saturating_sub(1) as u32).collect();
        by_time.sort_unstable_by_key(time);
        let frames = (!by_time.is_empty()).then(|| Frames {
            name: name.to_string(),
            count: by_time.len(),
            percentiles: [50, 90, 99].map(|percent| time(&by_time[(by_time.len() * percent).div_ceil(100) - 1])),
            slowest: by_time
                .iter()
                .rev()
                .take(SLOWEST_FRAMES)
                .map(|it| (marks[*it as usize].number, time(it)))
                .collect(),
        });

        let slowest = by_time.pop();
        let first_usual = by_time.len().saturating_sub(USUAL_FRAMES) / 2;
        let mut chosen: Vec<u32> = by_time.into_iter().skip(first_usual).take(USUAL_FRAMES).chain(slowest).collect();
        chosen.sort_unstable();
        let mut replay = Replay::new(timeline, counted.clone());
        // What bounds the report's time and memory, both in proportion to the recording's size.
        let words: usize = timeline.pieces.iter().map(|piece| piece.len).sum();
        let most_nodes = (words / 4 / chosen.len().max(2)).max(1 << 15);
        let (mut slow, mut usual, mut scalings) = (None, Vec::new(), Vec::new());
        for &index in &chosen {
            let (first, last) = (marks[index as usize], marks[index as usize + 1]);
            let last_node = replay.build(first.time..last.time, last.thread);
            let Some(frame) = Frame::new(&replay.graph, last_node) else { continue };
            if Some(index) != slowest || chosen.len() == 1 {
                scalings.push(Scaling::of(&frame, most_nodes));
            }
            if Some(index) == slowest { slow = Some(Account::of(&frame)) } else { usual.push(Account::of(&frame)) }
        }
        replay.finish();

        let asleep = time_asleep(timeline, &counted);
        let busy = |track, kind| replay.busy.get(&(track, kind)).copied().unwrap_or(0);
        let shares = |track| Shares {
            work: busy(track, Kind::Job),
            outside: busy(track, Kind::Outside),
            asleep: asleep.get(&track).copied().unwrap_or(0),
        };
        Self {
            span: counted.end - counted.start,
            dropped: timeline.dropped,
            frames,
            hitch: slow.map(|slow| Hitch::of(&slow, &usual)),
            scaling: Scaling::median(scalings),
            workers: timeline.worker_names().into_iter().map(|(track, name)| (name, shares(track))).collect(),
            own: replay.own,
            texts: replay.graph.texts,
        }
    }
}

/// The name of the mark that begins frames, and each of those in order. There are at least two.
fn frame_marks(timeline: &Timeline) -> Option<(Name, Vec<Mark>)> {
    let all_marks = || {
        timeline.logs().into_iter().flat_map(|log| {
            let thread = log.track;
            log.events().filter_map(move |(time, event)| match event {
                Event::Mark { name, number, .. } if time > timeline.start => {
                    Some((name, Mark { time, number, thread }))
                }
                _ => None,
            })
        })
    };
    // Counted first, since the recording may hold little else.
    let mut counts = vec![0_usize; timeline.names.len()];
    all_marks().for_each(|(name, _)| counts.get_mut(name as usize).into_iter().for_each(|count| *count += 1));
    let recurring = (0_u32..).zip(timeline.names.iter().zip(counts)).filter(|&(_, (_, count))| count > 1);
    let (chosen, (&name, count)) =
        recurring.max_by_key(|&(_, (&name, count))| (name == Name::given("frame"), count))?;
    let mut marks = Vec::with_capacity(count);
    marks.extend(all_marks().filter(|&(name, _)| name == chosen).map(|(_, mark)| mark));
    marks.sort_unstable_by_key(|mark| mark.time);
    Some((name, marks))
}

fn time_asleep(timeline: &Timeline, counted: &Range<u64>) -> HashMap<Track, u64> {
    let mut asleep = HashMap::new();
    let Ok(_) = timeline.for_each::<Infallible>(|Slice { event, start, end }| {
        if let Event::Sleep { track } = event {
            *asleep.entry(track).or_default() += end.min(counted.end).saturating_sub(start.max(counted.start));
        }
        Ok(())
    });
    asleep
}

/// The graph of all that ran during one frame.
struct Frame<'a> {
    graph: &'a Graph,
    /// The strand that ends at the next mark.
    last: NodeId,
    /// For each node, whether the last follows it, so that it is a part of the frame.
    is_needed: Vec<bool>,
}

impl<'a> Frame<'a> {
    fn new(graph: &'a Graph, last: NodeId) -> Option<Self> {
        let mut frame = Self { graph, last, is_needed: vec![false; graph.len()] };
        *frame.is_needed.get_mut(last as usize)? = true;
        for id in graph.ids().rev() {
            if frame.is_needed[id as usize] {
                frame.needs(id).for_each(|cause| frame.is_needed[cause as usize] = true);
            }
        }
        Some(frame)
    }

    /// Whether the node is a wait that no job ended, and so one that more cores would not shorten.
    fn is_delay(&self, id: NodeId) -> bool {
        let waker = self.graph[id].after[1];
        self.graph.role(id).kind == Kind::Wait && (waker == NONE || self.graph.role(waker).kind != Kind::Job)
    }

    /// The nodes that must end before this one.
    fn needs(&self, id: NodeId) -> impl Iterator<Item = NodeId> + use<> {
        let [own, other] = self.graph[id].after;
        [own, if self.is_delay(id) { NONE } else { other }].into_iter().filter(|&cause| cause != NONE)
    }

    fn needed(&self) -> impl DoubleEndedIterator<Item = NodeId> {
        self.graph.ids().filter(|&id| self.is_needed[id as usize])
    }
}

/// The lower one, of an even number. Zero of none.
fn median(values: impl Iterator<Item = u64>) -> u64 {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(0)
}
