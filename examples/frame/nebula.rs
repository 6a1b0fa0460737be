//! The backdrop. It stands for an asset that takes many frames to load.

use super::math::{Vec2, noise, random};
use super::tile::Light;

/// Noise with detail at six scales.
fn clouds(at: Vec2) -> f32 {
    (0..6).map(|octave| (1 << octave) as f32).map(|scale| noise(at * scale + Vec2::new(scale, 7.0)) * 0.5 / scale).sum()
}

/// Paints line `y` of the screen.
pub fn paint_line(y: usize, line: &mut [Light]) {
    for (x, light) in line.iter_mut().enumerate() {
        let at = Vec2::new(x as f32, y as f32) * (1.0 / 420.0);
        let warp = Vec2::new(clouds(at + Vec2::new(11.0, 3.0)), clouds(at + Vec2::new(5.0, 17.0)));
        let density = clouds(at + warp * 1.6);
        let gas = density * density * density * density;
        let star = ((random(x as u32, y as u32) - 0.9993) * 600.0).max(0.0);
        *light = [gas * warp.x * 0.07, gas * warp.y * 0.05, gas * 0.12 + 0.001].map(|channel| channel + star);
    }
}
