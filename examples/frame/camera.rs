//! Culling: which entities are in view, and how each looks.

use super::math::{Vec2, wave};
use super::tile::{HEIGHT, Sprite, WIDTH};
use super::world::{Entity, SPECIES, World};

/// How many entities to give to one call of [`Camera::cull`].
pub const BATCH: usize = 2048;

const VIEW: Vec2 = Vec2::new(WIDTH as f32, HEIGHT as f32);
/// Each species' colour when it flies left, and when it flies right.
const COLOURS: [[[f32; 3]; 2]; SPECIES] = [
    [[0.02, 0.22, 1.0], [0.05, 0.85, 0.75]],
    [[0.30, 0.08, 0.95], [0.95, 0.08, 0.42]],
    [[1.0, 0.20, 0.03], [1.0, 0.62, 0.10]],
];

pub struct Camera {
    /// The point of the world that is at the top left of the screen.
    corner: Vec2,
}

impl Camera {
    /// Circles the centre of the flocks.
    pub fn following(world: &World) -> Self {
        let turns = world.step as f32 / 1500.0;
        let corner = world.centre + Vec2::new(wave(turns) * 160.0, wave(turns + 0.25) * 90.0) - VIEW * 0.5;
        let limit = world.size - VIEW;
        Self { corner: Vec2::new(corner.x.clamp(0.0, limit.x), corner.y.clamp(0.0, limit.y)) }
    }

    /// The sprites of the entities that touch the screen.
    pub fn cull(&self, entities: &[Entity]) -> Vec<Sprite> {
        let sprites = entities.iter().map(|entity| self.sprite(entity));
        sprites.filter(|sprite| sprite.touches(Vec2::ZERO, VIEW)).collect()
    }

    fn sprite(&self, entity: &Entity) -> Sprite {
        let [left, right] = COLOURS[usize::from(entity.species)];
        let mix = 0.5 + 0.5 * entity.velocity.x / entity.velocity.length().max(1e-6);
        Sprite {
            head: entity.position - self.corner,
            tail: entity.velocity * -4.5,
            colour: [0, 1, 2].map(|channel| left[channel] + (right[channel] - left[channel]) * mix),
        }
    }
}
