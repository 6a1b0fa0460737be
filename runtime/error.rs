//! Why a runtime could not be built or resized.

use std::{error, fmt, io};

/// The most workers that a runtime can have.
pub const MAX_THREADS: usize = 512;

/// Why a runtime could not be built or resized.
#[derive(Debug)]
#[non_exhaustive]
pub enum BuildError {
    /// No workers were asked for.
    ZeroThreads,
    /// This many workers were asked for, which is more than [`MAX_THREADS`].
    TooManyThreads(usize),
    /// `VGJS_NUM_THREADS` has this value, which is not a possible number of workers.
    Environment(String),
    /// The system would not start a thread.
    Spawn(io::Error),
    /// The global runtime has been started already.
    GlobalExists,
    /// The runtime has ended.
    Ended,
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ZeroThreads => write!(f, "zero threads cannot run anything: ask for at least 1"),
            Self::TooManyThreads(count) => write!(f, "{count} threads are too many: ask for at most {MAX_THREADS}"),
            Self::Environment(value) => {
                write!(f, "VGJS_NUM_THREADS is {value:?}: set it to a number from 1 to {MAX_THREADS}, or unset it")
            }
            Self::Spawn(error) => write!(f, "cannot start a worker thread: {error}"),
            Self::GlobalExists => write!(
                f,
                "the global runtime has been started already: build it before the first call that uses it, \
                 or use `build` for a runtime of your own"
            ),
            Self::Ended => write!(f, "the runtime has ended: build another"),
        }
    }
}

impl error::Error for BuildError {}
