//! The attributes of vgjs.
