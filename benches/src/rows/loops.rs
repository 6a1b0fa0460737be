//! Parallel loops over a slice, beside rayon's and micropool's iterators.

use std::hint::black_box;

use super::short;
use crate::measure::{Meter, Sample, Setup, work};
use crate::row::{Entry, Row};
use crate::runtimes::{Micropool, Rayon, Vgjs};
use crate::target::Target;

#[derive(Clone, Copy)]
enum Operation {
    ForEach,
    Map,
    Reduce,
}

#[derive(Clone, Copy)]
struct Loop {
    operation: Operation,
    len: usize,
    /// The first quarter of the items has all of the work.
    skewed: bool,
    costly: bool,
}

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for len in [8, 64, 10_000, 10_000_000] {
        for (skewed, costly) in [(false, false), (true, false), (false, true), (true, true)] {
            rows.push(Loop { operation: Operation::ForEach, len, skewed, costly }.row());
        }
    }
    for operation in [Operation::Map, Operation::Reduce] {
        for (len, costly) in [(64, true), (10_000, false), (10_000_000, false)] {
            rows.push(Loop { operation, len, skewed: false, costly }.row());
        }
    }
    rows
}

impl Loop {
    fn row(self) -> Row {
        let name = format!(
            "loop/{}-{}-{}-{}",
            ["for-each", "map", "reduce"][self.operation as usize],
            short(self.len),
            if self.skewed { "skewed" } else { "even" },
            if self.costly { "costly" } else { "cheap" },
        );
        let entries = if self.skewed || self.costly { self.entries::<true>() } else { self.entries::<false>() };
        let row = Row::new(name, "loop", 1)
            .entries(entries)
            .target(Target::usual("vgjs").need(1.0))
            .large_if(self.costly && self.len > 10_000);
        if self.costly && self.len == 10_000 { row.scaling() } else { row }
    }

    fn entries<const WORKS: bool>(self) -> [Entry; 5] {
        let entry =
            |name, run: fn(Setup, Run<WORKS>) -> Sample| Entry::new(name, move |it| run(it, Run::new(it, self)));
        [
            entry("vgjs", |setup, run| Vgjs::run(setup.threads, on_vgjs(run))),
            entry("rayon", on_rayon),
            entry("micropool", |setup, run| on_micropool(setup, run, 1)),
            entry("micropool:chunks", |setup, run| on_micropool(setup, run, 16)),
            entry("serial", serially),
        ]
    }

    /// The mean work of an item.
    fn nanos(self) -> u64 {
        match (self.costly, self.len) {
            (false, _) => 2,
            (true, ..=64) => 10_000,
            (true, ..=10_000) => 1_000,
            (true, _) => 20,
        }
    }
}

/// What is done to an item. Without `WORKS` it is one addition, which vectorises.
#[derive(Clone, Copy)]
struct Body<const WORKS: bool> {
    /// The items before this one do the work.
    working: usize,
    steps: u32,
}

impl<const WORKS: bool> Body<WORKS> {
    #[inline(always)]
    fn apply(self, index: usize, value: u32) -> u32 {
        if WORKS && index < self.working {
            work(self.steps);
        }
        value.wrapping_add(index as u32)
    }

    fn map(self) -> impl Fn((usize, &u32)) -> u32 + Copy {
        move |(index, value)| self.apply(index, *value)
    }

    fn update(self) -> impl Fn((usize, &mut u32)) + Copy {
        move |(index, value)| *value = self.apply(index, *value)
    }
}

/// A loop's data, and its latest results.
struct Run<const WORKS: bool> {
    operation: Operation,
    body: Body<WORKS>,
    meter: Meter,
    values: Vec<u32>,
    mapped: Vec<u32>,
    sum: u32,
}

impl<const WORKS: bool> Run<WORKS> {
    fn new(setup: Setup, shape: Loop) -> Self {
        let share = if shape.skewed { 4 } else { 1 };
        let body = Body { working: shape.len / share, steps: setup.steps(shape.nanos() * share as u64) };
        let (meter, values) = (Meter::new(setup), vec![1; shape.len]);
        Self { operation: shape.operation, body, meter, values, mapped: Vec::new(), sum: 0 }
    }

    #[inline(always)]
    fn again(&mut self) -> bool {
        black_box((&mut self.values, &mut self.mapped, self.sum));
        self.meter.again()
    }

    fn finish(mut self) -> Sample {
        let sample = self.meter.finish();
        let after =
            |times: u64| (0..self.values.len() as u32).map(move |it| it.wrapping_mul(times as u32).wrapping_add(1));
        assert!(match self.operation {
            Operation::ForEach => after(self.meter.iterations()).eq(self.values.iter().copied()),
            Operation::Map => after(1).eq(self.mapped.iter().copied()),
            Operation::Reduce => after(1).fold(0, u32::wrapping_add) == self.sum,
        });
        sample
    }
}

#[vgjs::coro]
async fn on_vgjs<const WORKS: bool>(mut run: Run<WORKS>) -> Sample {
    let (map, update, len) = (run.body.map(), run.body.update(), run.values.len());
    while run.again() {
        match run.operation {
            Operation::ForEach => vgjs::par_for_each((0..len, &mut run.values), update).await,
            Operation::Map => run.mapped = vgjs::par_map((0..len, &run.values), map).await,
            Operation::Reduce => run.sum = vgjs::par_reduce((0..len, &run.values), || 0, map, u32::wrapping_add).await,
        }
    }
    run.finish()
}

fn on_rayon<const WORKS: bool>(setup: Setup, mut run: Run<WORKS>) -> Sample {
    use rayon::prelude::*;

    let (map, update) = (run.body.map(), run.body.update());
    Rayon::pool(setup.threads).install(|| {
        while run.again() {
            match run.operation {
                Operation::ForEach => run.values.par_iter_mut().enumerate().for_each(update),
                Operation::Map => run.mapped = run.values.par_iter().enumerate().map(map).collect(),
                Operation::Reduce => {
                    run.sum = run.values.par_iter().enumerate().map(map).reduce(|| 0, u32::wrapping_add)
                }
            }
        }
        run.finish()
    })
}

/// micropool leaves the grain to its user. One piece a worker is its `split_by_threads`.
fn on_micropool<const WORKS: bool>(setup: Setup, mut run: Run<WORKS>, pieces_per_worker: usize) -> Sample {
    use micropool::iter::*;

    let (map, update) = (run.body.map(), run.body.update());
    let (pool, piece) =
        (Micropool::builder(setup.threads).build(), run.values.len().div_ceil(pieces_per_worker * setup.threads));
    while run.again() {
        let (values, pieces) = (&mut run.values[..], pool.split_per(piece));
        match run.operation {
            Operation::ForEach => values.par_iter_mut().enumerate().with_thread_pool(pieces).for_each(update),
            Operation::Map => run.mapped = values.par_iter().enumerate().map(map).with_thread_pool(pieces).collect(),
            Operation::Reduce => {
                run.sum =
                    values.par_iter().enumerate().map(map).with_thread_pool(pieces).reduce(|| 0, u32::wrapping_add);
            }
        }
    }
    run.finish()
}

fn serially<const WORKS: bool>(_: Setup, mut run: Run<WORKS>) -> Sample {
    let (map, update) = (run.body.map(), run.body.update());
    while run.again() {
        match run.operation {
            Operation::ForEach => run.values.iter_mut().enumerate().for_each(update),
            Operation::Map => run.mapped = run.values.iter().enumerate().map(map).collect(),
            Operation::Reduce => run.sum = run.values.iter().enumerate().map(map).fold(0, u32::wrapping_add),
        }
    }
    run.finish()
}
