//! vgjs
