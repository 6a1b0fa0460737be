//! Vectors, waves and hashes. They use no library function that differs between platforms.

use std::ops::{Add, AddAssign, Mul, Sub};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vec2 {
    pub x: f32,
    pub y: f32,
}

impl Vec2 {
    pub const ZERO: Self = Self::new(0.0, 0.0);

    pub const fn new(x: f32, y: f32) -> Self {
        Self { x, y }
    }

    pub fn dot(self, other: Self) -> f32 {
        self.x * other.x + self.y * other.y
    }

    pub fn length(self) -> f32 {
        self.dot(self).sqrt()
    }
}

impl Add for Vec2 {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y)
    }
}

impl AddAssign for Vec2 {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Vec2 {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y)
    }
}

impl Mul<f32> for Vec2 {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        Self::new(self.x * factor, self.y * factor)
    }
}

/// Close to the sine of this many whole turns, which must not be negative.
pub fn wave(turns: f32) -> f32 {
    let x = 1.0 - 2.0 * (turns - turns as u32 as f32);
    4.0 * x * (1.0 - x.abs())
}

/// A number in `0.0..1.0` that looks random, and depends only on the arguments.
pub fn random(a: u32, b: u32) -> f32 {
    let mut bits = (u64::from(a) << 32 | u64::from(b)).wrapping_add(1);
    for _ in 0..2 {
        bits = (bits ^ bits >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
    (bits >> 40) as f32 / (1 << 24) as f32
}

/// Smooth noise in `0.0..1.0`, with features about 1 apart. Coordinates must not be negative.
pub fn noise(at: Vec2) -> f32 {
    let (x, y) = (at.x as u32, at.y as u32);
    let blend = |from: f32, to: f32, t: f32| from + (to - from) * t * t * (3.0 - 2.0 * t);
    let row = |y| blend(random(x, y), random(x + 1, y), at.x - x as f32);
    blend(row(y), row(y + 1), at.y - y as f32)
}
