//! Ways to await children other than all at once and to their end.

mod limited;
mod race;
mod timeout;

pub use limited::join_all_limited;
pub use race::{RaceChildren, TryChildren, race, try_join};
pub use timeout::{Elapsed, timeout};
