//! The entities, and the state that the simulation keeps between frames.

use super::math::{Vec2, noise, random};

pub const SPECIES: usize = 3;
/// The world grows with the entities, so that each has this much room.
const AREA_PER_ENTITY: f32 = 56.0;
/// The world is never smaller than the camera's view.
const SMALLEST: Vec2 = Vec2::new(1280.0, 720.0);

#[derive(Clone, Copy, Default)]
pub struct Entity {
    pub position: Vec2,
    /// In pixels a step.
    pub velocity: Vec2,
    pub species: u8,
}

pub struct World {
    pub size: Vec2,
    /// How many steps have been simulated.
    pub step: u32,
    pub entities: Vec<Entity>,
    /// The entities' mean position, which the camera follows.
    pub centre: Vec2,
}

impl World {
    pub fn new(count: usize) -> Self {
        let size = SMALLEST * (count as f32 * AREA_PER_ENTITY / (SMALLEST.x * SMALLEST.y)).sqrt().max(1.0);
        let entity = |index| {
            let position = Vec2::new(random(index, 0) * size.x, random(index, 1) * size.y);
            let velocity = Vec2::new(random(index, 2) - 0.5, random(index, 3) - 0.5);
            // Each species starts in territories of its own.
            let territory = (noise(position * (1.0 / 190.0)) - 0.5) * 1.6 + 0.5;
            Entity { position, velocity, species: ((territory * SPECIES as f32) as u8).min(SPECIES as u8 - 1) }
        };
        Self { size, step: 0, entities: (0..count as u32).map(entity).collect(), centre: size * 0.5 }
    }

    /// Ends a step, given the sum of all positions.
    pub fn finish_step(&mut self, total: Vec2) {
        if !self.entities.is_empty() {
            self.centre = total * (1.0 / self.entities.len() as f32);
        }
        self.step += 1;
    }

    /// A hash of every bit of every position and velocity.
    pub fn checksum(&self) -> u64 {
        let vectors = self.entities.iter().flat_map(|entity| [entity.position, entity.velocity]).chain([self.centre]);
        vectors.flat_map(|vector| [vector.x, vector.y]).fold(0xcbf2_9ce4_8422_2325, |hash, value| {
            (hash ^ u64::from(value.to_bits())).wrapping_mul(0x100_0000_01b3)
        })
    }
}
