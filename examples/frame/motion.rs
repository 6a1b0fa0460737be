//! How one entity flocks, collides and moves. Each function reads the step's start, so order does not matter.

use super::grid::{CELL, Grid};
use super::math::{Vec2, wave};
use super::world::Entity;

const SIGHT: f32 = CELL;
const DIAMETER: f32 = 3.6;
const SLOWEST: f32 = 0.7;
const FASTEST: f32 = 2.4;

/// Slowly drifting eddies, which stir the flocks.
fn wind(at: Vec2, step: u32) -> Vec2 {
    let eddies = |width: f32, drift: f32| {
        let (x, y) = (at.x / width + drift, at.y / width + drift * 0.6);
        Vec2::new(wave(x) * wave(y + 0.25), -wave(x + 0.25) * wave(y))
    };
    eddies(900.0, step as f32 * 0.0004) * 2.0 + eddies(370.0, step as f32 * 0.0007) * 0.8
}

/// The change of velocity that takes an entity along with its own species, and away from the others.
pub fn steer(entity: &Entity, grid: &Grid, step: u32) -> Vec2 {
    let (mut friends, mut heading, mut towards, mut away) = (0.0, Vec2::ZERO, Vec2::ZERO, Vec2::ZERO);
    for run in grid.around(entity.position, SIGHT) {
        for other in run {
            let offset = other.position - entity.position;
            let nearness = (1.0 - offset.dot(offset) * (1.0 / (SIGHT * SIGHT))).max(0.0);
            let friend = nearness * f32::from(other.species == entity.species);
            friends += friend;
            heading += other.velocity * friend;
            towards += offset * friend;
            away += offset * (friend - nearness - nearness * nearness * nearness * 0.5);
        }
    }
    // It has counted itself, so `friends` is at least 1.
    let alignment = heading * (1.0 / friends) - entity.velocity;
    let cohesion = towards * (1.0 / friends);
    alignment * 0.2 + cohesion * 0.012 + away * 0.03 + (wind(entity.position, step) - entity.velocity) * 0.08
}

/// The change of velocity from the entities that overlap this one: a damped spring for each.
pub fn collide(entity: &Entity, grid: &Grid) -> Vec2 {
    let mut impulse = Vec2::ZERO;
    for run in grid.around(entity.position, DIAMETER) {
        for other in run {
            let offset = entity.position - other.position;
            let squared = offset.dot(offset);
            if squared < DIAMETER * DIAMETER && squared > 1e-6 {
                let distance = squared.sqrt();
                let normal = offset * (1.0 / distance);
                let closing = (other.velocity - entity.velocity).dot(normal).max(0.0);
                impulse += normal * ((DIAMETER - distance) * 0.2 + closing * 0.2);
            }
        }
    }
    impulse
}

/// The entity one step later, in a world that wraps around.
pub fn advance(entity: &Entity, change: Vec2, size: Vec2) -> Entity {
    let wrap = |value: f32, limit: f32| if (0.0..limit).contains(&value) { value } else { value.rem_euclid(limit) };
    let velocity = entity.velocity + change;
    let speed = velocity.length().max(1e-6);
    let velocity = velocity * (speed.clamp(SLOWEST, FASTEST) / speed);
    let position = entity.position + velocity;
    Entity { position: Vec2::new(wrap(position.x, size.x), wrap(position.y, size.y)), velocity, ..*entity }
}
