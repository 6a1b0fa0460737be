//! `par_fold` and `par_try_for_each`, beside rayon's `fold` and `try_for_each`.

use std::hint::black_box;

use rayon::prelude::*;

use super::{scramble, short};
use crate::measure::{Meter, Sample, Setup, work};
use crate::row::{Entry, Row};
use crate::runtimes::{Rayon, Vgjs};
use crate::target::Target;

#[derive(Clone, Copy)]
enum Operation {
    /// Adds the items up.
    Sum,
    /// Keeps one item in sixteen, in buffers.
    Filter,
    /// Checks and updates each item. None fails.
    Try,
}

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (name, operation) in [("fold-sum", Operation::Sum), ("fold-filter", Operation::Filter), ("try", Operation::Try)]
    {
        for (len, nanos) in [(64, 0), (64, 10_000), (1_000, 0), (10_000, 0), (10_000, 1_000), (10_000_000, 0)] {
            let name = format!("loop/{name}-{}-{}", short(len), if nanos == 0 { "cheap" } else { "costly" });
            let entries =
                if nanos == 0 { entries::<false>(operation, len, 0) } else { entries::<true>(operation, len, nanos) };
            rows.push(
                Row::new(name, "loop", 1)
                    .entries(entries)
                    .target(Target::against("vgjs", "rayon").need(1.0).within_noise()),
            );
        }
    }
    rows
}

fn entries<const WORKS: bool>(operation: Operation, len: usize, nanos: u64) -> [Entry; 2] {
    let run = move |setup: Setup| Run::<WORKS> {
        operation,
        body: Body(setup.steps(nanos)),
        values: (0..len).map(|index| (scramble(index as u64) >> 40) as u32).collect(),
        meter: Meter::new(setup),
        total: 0,
    };
    [
        Entry::new("vgjs", move |setup| Vgjs::run(setup.threads, on_vgjs(run(setup)))),
        Entry::new("rayon", move |setup| Rayon::pool(setup.threads).install(move || on_rayon(run(setup)))),
    ]
}

/// What is done to an item: with `WORKS`, this many steps of work first.
#[derive(Clone, Copy)]
struct Body<const WORKS: bool>(u32);

impl<const WORKS: bool> Body<WORKS> {
    #[inline(always)]
    fn read(self, value: &u32) -> u32 {
        if WORKS {
            work(self.0);
        }
        *value
    }

    #[inline(always)]
    fn keep(self, kept: &mut Vec<u32>, value: &u32) {
        if self.read(value).is_multiple_of(16) {
            kept.push(*value);
        }
    }

    #[inline(always)]
    fn update(self, value: &mut u32) -> Result<(), u32> {
        *value = self.read(value).checked_add(1).ok_or(*value)?;
        Ok(())
    }
}

struct Run<const WORKS: bool> {
    operation: Operation,
    body: Body<WORKS>,
    values: Vec<u32>,
    meter: Meter,
    /// The latest sum, or number of kept items.
    total: u64,
}

impl<const WORKS: bool> Run<WORKS> {
    #[inline(always)]
    fn again(&mut self) -> bool {
        black_box((&mut self.values, self.total));
        self.meter.again()
    }

    fn finish(mut self) -> Sample {
        let (sample, values) = (self.meter.finish(), self.values.iter().copied().map(u64::from));
        assert!(match self.operation {
            Operation::Sum => values.sum::<u64>() == self.total,
            Operation::Filter => values.filter(|value| value.is_multiple_of(16)).count() as u64 == self.total,
            Operation::Try =>
                values.zip(0..).all(|(value, index)| value == (scramble(index) >> 40) + self.meter.iterations()),
        });
        sample
    }
}

#[vgjs::coro]
async fn on_vgjs<const WORKS: bool>(mut run: Run<WORKS>) -> Sample {
    let body = run.body;
    while run.again() {
        match run.operation {
            Operation::Sum => {
                let sums = vgjs::par_fold(&run.values, || 0, move |sum, value| *sum += u64::from(body.read(value)));
                run.total = sums.await.into_iter().sum();
            }
            Operation::Filter => {
                let buffers = vgjs::par_fold(&run.values, Vec::new, move |kept, value| body.keep(kept, value)).await;
                run.total = buffers.iter().map(|kept| kept.len() as u64).sum();
            }
            Operation::Try => vgjs::par_try_for_each(&mut run.values, move |value| body.update(value)).await.unwrap(),
        }
    }
    run.finish()
}

fn on_rayon<const WORKS: bool>(mut run: Run<WORKS>) -> Sample {
    let body = run.body;
    while run.again() {
        match run.operation {
            Operation::Sum => {
                run.total = run.values.par_iter().fold(|| 0, move |sum, value| sum + u64::from(body.read(value))).sum();
            }
            Operation::Filter => {
                let keep = move |mut kept, value| (body.keep(&mut kept, value), kept).1;
                let buffers: Vec<_> = run.values.par_iter().fold(Vec::new, keep).collect();
                run.total = buffers.iter().map(|kept| kept.len() as u64).sum();
            }
            Operation::Try => run.values.par_iter_mut().try_for_each(move |value| body.update(value)).unwrap(),
        }
    }
    run.finish()
}
