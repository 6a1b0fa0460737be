//! The software renderer. The screen is rows of square tiles, each of which is drawn by itself.

use super::math::Vec2;

pub const WIDTH: usize = 1280;
pub const HEIGHT: usize = 720;
const SIDE: usize = 80;
pub const TILES_PER_ROW: usize = WIDTH / SIDE;

/// Linear red, green and blue.
pub type Light = [f32; 3];

/// A streak of light that fades from its head, in screen coordinates.
#[derive(Clone, Copy)]
pub struct Sprite {
    pub head: Vec2,
    /// From the head to the other end.
    pub tail: Vec2,
    pub colour: Light,
}

impl Sprite {
    /// The corners of a box around every pixel that it lights.
    fn bounds(&self) -> (Vec2, Vec2) {
        let Vec2 { x, y } = self.tail;
        (self.head + Vec2::new(x.min(0.0) - 1.0, y.min(0.0) - 1.0), self.head + Vec2::new(x.max(0.0), y.max(0.0)))
    }

    pub fn touches(&self, corner: Vec2, size: Vec2) -> bool {
        let (low, high) = self.bounds();
        high.y + 1.0 > corner.y && low.y < corner.y + size.y && high.x + 1.0 > corner.x && low.x < corner.x + size.x
    }
}

pub struct Tile {
    x: usize,
    y: usize,
    sprites: Vec<Sprite>,
    /// `0x00RRGGBB`, row by row.
    pixels: Vec<u32>,
}

/// The screen's tiles, row by row.
pub fn tiles() -> Vec<Tile> {
    let tile = |x, y| Tile { x, y, sprites: Vec::new(), pixels: vec![0; SIDE * SIDE] };
    (0..HEIGHT).step_by(SIDE).flat_map(|y| (0..WIDTH).step_by(SIDE).map(move |x| tile(x, y))).collect()
}

/// Gives each tile of one row the sprites that touch it.
pub fn bin(row: &mut [Tile], batches: &[Vec<Sprite>]) {
    row.iter_mut().for_each(|tile| tile.sprites.clear());
    let (corner, size) = (Vec2::new(0.0, row[0].y as f32), Vec2::new(WIDTH as f32, SIDE as f32));
    let column = |x: f32| (x as usize / SIDE).min(TILES_PER_ROW - 1);
    for sprite in batches.iter().flatten().filter(|sprite| sprite.touches(corner, size)) {
        let (low, high) = sprite.bounds();
        row[column(low.x)..=column(high.x + 1.0)].iter_mut().for_each(|tile| tile.sprites.push(*sprite));
    }
}

impl Tile {
    /// Draws the binned sprites over the `backdrop`, which is a whole screen of light, or else over black.
    pub fn draw(&mut self, backdrop: Option<&[Light]>) {
        // A border of one pixel saves clipping each corner of a dot.
        let mut light = [[[0.0; 3]; SIDE + 2]; SIDE + 2];
        if let Some(backdrop) = backdrop {
            for (line, source) in light[1..=SIDE].iter_mut().zip(backdrop.chunks_exact(WIDTH).skip(self.y)) {
                line[1..=SIDE].copy_from_slice(&source[self.x..][..SIDE]);
            }
        }
        let corner = Vec2::new(self.x as f32 - 1.0, self.y as f32 - 1.0);
        for sprite in &self.sprites {
            const DOTS: usize = 8;
            for dot in 0..DOTS {
                let along = dot as f32 / DOTS as f32;
                let strength = (1.0 - along) * (1.0 - along) * 1.8;
                add_dot(&mut light, sprite.head + sprite.tail * along - corner, sprite.colour.map(|c| c * strength));
            }
        }
        for (pixels, line) in self.pixels.chunks_exact_mut(SIDE).zip(&light[1..]) {
            pixels.iter_mut().zip(&line[1..]).for_each(|(pixel, &light)| *pixel = expose(light));
        }
    }

    /// Copies the tile to its place on a screen of `WIDTH` by `HEIGHT` pixels.
    pub fn copy_to(&self, screen: &mut [u32]) {
        for (line, pixels) in screen.chunks_exact_mut(WIDTH).skip(self.y).zip(self.pixels.chunks_exact(SIDE)) {
            line[self.x..][..SIDE].copy_from_slice(pixels);
        }
    }
}

/// Shares a dot's light between the four pixels around it.
fn add_dot(light: &mut [[Light; SIDE + 2]; SIDE + 2], at: Vec2, colour: Light) {
    let inside = 0.0..(SIDE + 1) as f32;
    if !inside.contains(&at.x) || !inside.contains(&at.y) {
        return;
    }
    let (x, y) = (at.x as u8, at.y as u8);
    let (right, down) = (at.x - f32::from(x), at.y - f32::from(y));
    for (line, height) in light[usize::from(y)..].iter_mut().zip([1.0 - down, down]) {
        for (pixel, width) in line[usize::from(x)..].iter_mut().zip([1.0 - right, right]) {
            pixel.iter_mut().zip(colour).for_each(|(channel, colour)| *channel += colour * (width * height));
        }
    }
}

/// Compresses the highlights, and applies a gamma of 2.
fn expose(light: Light) -> u32 {
    // Adding 2^23 leaves the rounded value in the lowest bits. Unlike `as u8`, that vectorises.
    let [red, green, blue] = light.map(|c| ((c / (c + 0.6)).sqrt() * 255.0 + 8_388_608.0).to_bits() & 0xff);
    red << 16 | green << 8 | blue
}
