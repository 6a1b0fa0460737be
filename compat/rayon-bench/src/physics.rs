//! The row for rapier's step.

use rapier3d::prelude::*;

use crate::timing::micros;

/// The mean of 60 steps of 1,000 boxes that stand in 100 stacks, and never go to sleep.
pub fn step() -> f64 {
    let mut world = PhysicsWorld::default();
    world.insert(RigidBodyBuilder::fixed(), ColliderBuilder::cuboid(100.0, 0.5, 100.0));
    for index in 0..1000_u16 {
        let [x, y, z] = [index % 10, index / 100, index / 10 % 10].map(f32::from);
        let body = RigidBodyBuilder::dynamic().translation(Vector::new(1.5 * x, y + 1.0, 1.5 * z)).can_sleep(false);
        world.insert(body, ColliderBuilder::cuboid(0.5, 0.5, 0.5));
    }
    let mut steps = |count| micros(|| (0..count).for_each(|_| world.step())) / f64::from(count);
    steps(20);
    steps(60)
}
