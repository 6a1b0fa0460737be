//! The pools on vgjs.

mod background;
mod local;
mod pools;
mod scopes;
mod support;
