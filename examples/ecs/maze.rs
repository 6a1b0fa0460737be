//! A map of walls, and a search through it that can be interrupted and taken up again.

use std::collections::{HashMap, VecDeque};

pub const SIDE: i32 = 96;

pub type Cell = (i32, i32);

/// Every eighth column is a wall with a gap, at the top and at the bottom by turns.
pub struct Map {
    walls: Vec<bool>,
}

impl Map {
    pub fn new() -> Self {
        let is_wall = |x: i32, y: i32| x % 8 == 4 && y != if x % 16 == 4 { 0 } else { SIDE - 1 };
        Self { walls: (0..SIDE * SIDE).map(|index| is_wall(index % SIDE, index / SIDE)).collect() }
    }

    pub fn is_open(&self, (x, y): Cell) -> bool {
        (0..SIDE).contains(&x) && (0..SIDE).contains(&y) && !self.walls[(y * SIDE + x) as usize]
    }
}

/// A breadth-first search from a goal.
pub struct Search {
    frontier: VecDeque<Cell>,
    /// For each cell that has been reached, the next on the way to the goal.
    next: HashMap<Cell, Cell>,
}

impl Search {
    pub fn towards(goal: Cell) -> Self {
        Self { frontier: [goal].into(), next: [(goal, goal)].into() }
    }

    /// Goes on until it has reached `start`, or run out of cells, or is told to `stop`.
    pub fn extend(&mut self, map: &Map, start: Cell, stop: impl Fn() -> bool) {
        while !self.next.contains_key(&start) && !stop() {
            let Some(cell @ (x, y)) = self.frontier.pop_front() else { return };
            for neighbour in [(x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)] {
                if map.is_open(neighbour) && !self.next.contains_key(&neighbour) {
                    self.next.insert(neighbour, cell);
                    self.frontier.push_back(neighbour);
                }
            }
        }
    }

    pub fn step_from(&self, cell: Cell) -> Option<Cell> {
        self.next.get(&cell).copied()
    }
}
