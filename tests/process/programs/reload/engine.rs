//! A `dylib`, which holds the one copy of vgjs that the game and its plugins share.

pub use vgjs;
