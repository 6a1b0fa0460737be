//! Recursion over borrowed data: a matrix product and quicksort. The executors cannot borrow, so they sit out.

use std::array;

use super::scramble;
use crate::measure::{Meter, Sample, Setup};
use crate::row::{Entry, Row};
use crate::runtimes::{Chili, ForkJoin, Forte, Micropool, Rayon, Serial, Vgjs, entries};
use crate::target::Target;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("matmul/256", "product", 1)
            .entries([
                Entry::new("vgjs", |setup| Vgjs::run(setup.threads, repeat_multiply(setup))),
                Entry::new("vgjs:join", multiply_on::<Vgjs>),
            ])
            .entries(entries!(multiply_on(): Rayon, Chili, Micropool, Forte, Serial))
            .targets(Target::usual)
            .scaling(),
        Row::new("quicksort/200k", "sort", 1)
            .entries([
                Entry::new("vgjs", |setup| Vgjs::run(setup.threads, repeat_sort(setup))),
                Entry::new("vgjs:join", sort_on::<Vgjs>),
            ])
            .entries(entries!(sort_on(): Rayon, Chili, Micropool, Forte, Serial))
            .targets(Target::usual),
    ]
}

const SIDE: usize = 256;
const TILE: usize = 16;

/// A matrix is its four quadrants one after another, down to tiles, which are stored by rows.
struct Matrices {
    a: Vec<f32>,
    b: Vec<f32>,
    product: Vec<f32>,
}

impl Matrices {
    /// Small whole numbers, so that the product is exact.
    fn new() -> Self {
        let random = |seed| (0..SIDE * SIDE).map(|index| (scramble(seed + index as u64) % 8) as f32).collect();
        Self { a: random(0), b: random(1 << 32), product: vec![0.0; SIDE * SIDE] }
    }

    fn check(&self) {
        let at = |row: usize, column: usize| {
            let quadrant = |bit: u32| (((row / TILE) >> bit & 1) * 2 + ((column / TILE) >> bit & 1)) << (2 * bit);
            (0..(SIDE / TILE).ilog2()).map(quadrant).sum::<usize>() * TILE * TILE + row % TILE * TILE + column % TILE
        };
        // One element of each tile.
        for (row, column) in (0..SIDE).step_by(TILE).flat_map(|row| (3..SIDE).step_by(TILE).map(move |it| (row, it))) {
            let expected: f32 = (0..SIDE).map(|k| self.a[at(row, k)] * self.b[at(k, column)]).sum();
            assert_eq!(self.product[at(row, column)], expected);
        }
    }
}

/// The work of adding `a × b` to `sum`.
struct Product<'a> {
    sum: &'a mut [f32],
    a: &'a [f32],
    b: &'a [f32],
}

impl<'a> Product<'a> {
    fn of(matrices: &'a mut Matrices) -> Self {
        matrices.product.fill(0.0);
        Self { sum: &mut matrices.product, a: &matrices.a, b: &matrices.b }
    }

    /// Does the work if it is a single tile.
    #[inline(never)]
    fn finish_tile(&mut self) -> bool {
        if self.sum.len() > TILE * TILE {
            return false;
        }
        for (sum, a) in self.sum.as_chunks_mut::<TILE>().0.iter_mut().zip(self.a.as_chunks::<TILE>().0) {
            let add = |sum: [f32; TILE], (a, b): (&f32, &[f32; TILE])| array::from_fn(|k| sum[k] + a * b[k]);
            *sum = a.iter().zip(self.b.as_chunks().0).fold(*sum, add);
        }
        true
    }

    /// Four products of quadrants that can run in parallel. Halves 0 and 1 make the whole.
    fn quadrants(&mut self, half: usize) -> [Product<'_>; 4] {
        let (a, b, size) = (self.a, self.b, self.sum.len() / 4);
        let mut sums = self.sum.chunks_mut(size);
        array::from_fn(|index| Product {
            sum: sums.next().unwrap(),
            a: &a[(index / 2 * 2 + half) * size..][..size],
            b: &b[(half * 2 + index % 2) * size..][..size],
        })
    }
}

#[vgjs::coro]
async fn multiply(mut product: Product<'_>) {
    if !product.finish_tile() {
        for half in 0..2 {
            product.quadrants(half).map(multiply).await;
        }
    }
}

#[vgjs::coro]
async fn repeat_multiply(setup: Setup) -> Sample {
    let (mut matrices, mut meter) = (Matrices::new(), Meter::new(setup));
    while meter.again() {
        multiply(Product::of(&mut matrices)).await;
    }
    let sample = meter.finish();
    matrices.check();
    sample
}

fn multiply_joined<R: ForkJoin>(worker: &mut R::Worker<'_>, mut product: Product<'_>) {
    fn pair<R: ForkJoin>(worker: &mut R::Worker<'_>, a: Product<'_>, b: Product<'_>) {
        R::join(worker, |worker| multiply_joined::<R>(worker, a), |worker| multiply_joined::<R>(worker, b));
    }
    if !product.finish_tile() {
        for half in 0..2 {
            let [a, b, c, d] = product.quadrants(half);
            R::join(worker, |worker| pair::<R>(worker, a, b), |worker| pair::<R>(worker, c, d));
        }
    }
}

fn multiply_on<R: ForkJoin>(setup: Setup) -> Sample {
    let mut matrices = Matrices::new();
    let sample = R::enter(setup.threads, |worker| {
        Meter::new(setup).time(|| multiply_joined::<R>(worker, Product::of(&mut matrices)))
    });
    matrices.check();
    sample
}

/// Keys to sort, and the same keys as they began.
struct Keys {
    shuffled: Vec<u32>,
    keys: Vec<u32>,
}

impl Keys {
    fn new() -> Self {
        let shuffled: Vec<_> = (0..200_000).map(|index| scramble(index) as u32).collect();
        Self { keys: shuffled.clone(), shuffled }
    }

    fn reset(&mut self, meter: &mut Meter) -> &mut [u32] {
        meter.untimed(|| self.keys.copy_from_slice(&self.shuffled));
        &mut self.keys
    }

    fn check(mut self) {
        self.shuffled.sort_unstable();
        assert!(self.keys == self.shuffled, "the keys are not sorted");
    }
}

/// Sorts a short slice. Of a longer one, gives the keys below a pivot and the others.
#[inline(never)]
fn partition(keys: &mut [u32]) -> Option<(&mut [u32], &mut [u32])> {
    if keys.len() <= 32 {
        keys.sort_unstable();
        return None;
    }
    let (pivot, mut below) = (keys[keys.len() - 1], 0);
    for index in 0..keys.len() {
        keys.swap(index, below);
        below += usize::from(keys[below] < pivot);
    }
    let (low, high) = keys.split_at_mut(below);
    Some((low, &mut high[1..]))
}

#[vgjs::coro]
async fn sort(keys: &mut [u32]) {
    if let Some((low, high)) = partition(keys) {
        (sort(low), sort(high)).await;
    }
}

#[vgjs::coro]
async fn repeat_sort(setup: Setup) -> Sample {
    let (mut keys, mut meter) = (Keys::new(), Meter::new(setup));
    while meter.again() {
        sort(keys.reset(&mut meter)).await;
    }
    let sample = meter.finish();
    keys.check();
    sample
}

fn sort_joined<R: ForkJoin>(worker: &mut R::Worker<'_>, keys: &mut [u32]) {
    if let Some((low, high)) = partition(keys) {
        R::join(worker, |worker| sort_joined::<R>(worker, low), |worker| sort_joined::<R>(worker, high));
    }
}

fn sort_on<R: ForkJoin>(setup: Setup) -> Sample {
    let (mut keys, mut meter) = (Keys::new(), Meter::new(setup));
    let sample = R::enter(setup.threads, |worker| {
        while meter.again() {
            sort_joined::<R>(worker, keys.reset(&mut meter));
        }
        meter.finish()
    });
    keys.check();
    sample
}
