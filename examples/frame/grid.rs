//! A spatial grid: the entities sorted by cell, so that neighbours are near each other in memory.

use super::math::Vec2;
use super::world::Entity;

/// The side of a cell, and the longest reach that visits no more than nine of them.
pub const CELL: f32 = 12.0;

pub struct Grid {
    columns: usize,
    rows: usize,
    /// Where each cell begins in `sorted`, row by row, and then the end.
    starts: Vec<u32>,
    sorted: Vec<Entity>,
}

impl Grid {
    pub fn new(size: Vec2) -> Self {
        let (columns, rows) = ((size.x / CELL) as usize + 1, (size.y / CELL) as usize + 1);
        Self { columns, rows, starts: vec![0; columns * rows + 1], sorted: Vec::new() }
    }

    /// The column and row of the nearest cell.
    fn locate(&self, at: Vec2) -> (usize, usize) {
        let index = |value: f32, count: usize| ((value * (1.0 / CELL)) as u32 as usize).min(count - 1);
        (index(at.x, self.columns), index(at.y, self.rows))
    }

    fn cell(&self, entity: &Entity) -> usize {
        let (column, row) = self.locate(entity.position);
        row * self.columns + column
    }

    /// Copies the entities in, with a stable counting sort.
    pub fn rebuild(&mut self, entities: &[Entity]) {
        self.starts.fill(0);
        for entity in entities {
            let cell = self.cell(entity);
            self.starts[cell] += 1;
        }
        let mut end = 0;
        for start in &mut self.starts {
            end += *start;
            *start = end;
        }
        self.sorted.resize(entities.len(), Entity::default());
        for entity in entities.iter().rev() {
            let cell = self.cell(entity);
            self.starts[cell] -= 1;
            self.sorted[self.starts[cell] as usize] = *entity;
        }
    }

    pub fn entities(&self) -> &[Entity] {
        &self.sorted
    }

    /// Runs of entities that include all those within `reach` of `at`.
    pub fn around(&self, at: Vec2, reach: f32) -> impl Iterator<Item = &[Entity]> {
        let (left, top) = self.locate(at - Vec2::new(reach, reach));
        let (right, bottom) = self.locate(at + Vec2::new(reach, reach));
        (top..bottom + 1).map(move |row| {
            let starts = &self.starts[row * self.columns..];
            &self.sorted[starts[left] as usize..starts[right + 1] as usize]
        })
    }
}
