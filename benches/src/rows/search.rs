//! N-queens as it is first written: a board of rows, a test of each square against the queens so far, and a job a move.

use std::hint::black_box;

use rayon::prelude::*;

use crate::measure::{Meter, Sample, Setup};
use crate::row::{Entry, Row, Scores};
use crate::runtimes::{Rayon, Vgjs};
use crate::target::Target;

pub fn rows() -> Vec<Row> {
    let over_ideal = |ours: &'static str| {
        let figure = move |scores: &Scores| Some(scores.time(ours)? * scores.cores() as f64 / scores.time("serial")?);
        Target::new(format!("{ours} / (serial / cores)"), figure).floor(1.25).goal(1.05)
    };
    let row = |(side, solutions)| {
        let empty = Board { columns: [0; 16], rows: 0, side };
        let on_vgjs = |name, count| {
            Entry::new(name, move |setup| Vgjs::run(setup.threads, repeat(setup, empty, solutions, count)))
        };
        let time = move |setup, count: fn(Board) -> u64| {
            Meter::new(setup).time(|| assert_eq!(count(black_box(empty)), solutions))
        };
        Row::new(format!("search/queens-{side}"), "search", 1)
            .entries([
                on_vgjs("vgjs", joining_all),
                on_vgjs("vgjs:vec", awaiting_vectors),
                Entry::new("rayon", move |setup| Rayon::pool(setup.threads).install(|| time(setup, iterating))),
                Entry::new("serial", move |setup| time(setup, serially)),
            ])
            .targets(over_ideal)
            .large_if(side > 12)
    };
    [(12, 14_200), (13, 73_712)].map(row).into()
}

#[derive(Clone, Copy)]
struct Board {
    /// That of the queen in each of the first `rows`.
    columns: [u8; 16],
    rows: u8,
    side: u8,
}

impl Board {
    fn is_full(self) -> bool {
        self.rows == self.side
    }

    /// The board with a queen in this column of the next row, unless another attacks it there.
    #[inline]
    fn with_queen(mut self, column: u8) -> Option<Self> {
        let row = usize::from(self.rows);
        let attacks =
            |(above, &other): (usize, &u8)| other == column || usize::from(other.abs_diff(column)) == row - above;
        if self.columns[..row].iter().enumerate().any(attacks) {
            return None;
        }
        (self.columns[row], self.rows) = (column, self.rows + 1);
        Some(self)
    }

    #[inline]
    fn moves(self) -> impl Iterator<Item = Self> {
        (0..self.side).filter_map(move |column| self.with_queen(column))
    }
}

fn serially(board: Board) -> u64 {
    if board.is_full() { 1 } else { board.moves().map(serially).sum() }
}

fn iterating(board: Board) -> u64 {
    if board.is_full() { 1 } else { Vec::from_iter(board.moves()).into_par_iter().map(iterating).sum() }
}

#[vgjs::coro]
async fn joining_all(board: Board) -> u64 {
    if board.is_full() { 1 } else { vgjs::join_all(board.moves().map(joining_all)).await.into_iter().sum() }
}

#[vgjs::coro]
async fn awaiting_vectors(board: Board) -> u64 {
    if board.is_full() { 1 } else { Vec::from_iter(board.moves().map(awaiting_vectors)).await.into_iter().sum() }
}

#[vgjs::coro]
async fn repeat(setup: Setup, empty: Board, solutions: u64, count: fn(Board) -> vgjs::Coro<u64>) -> Sample {
    let mut meter = Meter::new(setup);
    while meter.again() {
        assert_eq!(count(black_box(empty)).await, solutions);
    }
    meter.finish()
}
