//! Why a pool could not be built.

use std::error::Error;
use std::fmt;

use vgjs::BuildError;

/// Why a pool could not be built.
#[derive(Debug)]
pub struct ThreadPoolBuildError(Cause);

#[derive(Debug)]
enum Cause {
    AlreadyAWorker,
    Runtime(BuildError),
}

impl ThreadPoolBuildError {
    pub(crate) fn already_a_worker() -> Self {
        Self(Cause::AlreadyAWorker)
    }

    pub(crate) fn of_runtime(error: BuildError) -> Self {
        Self(Cause::Runtime(error))
    }

    pub(crate) fn is_global_exists(&self) -> bool {
        matches!(self.0, Cause::Runtime(BuildError::GlobalExists))
    }
}

impl fmt::Display for ThreadPoolBuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Cause::AlreadyAWorker => f.write_str("`use_current_thread` needs a thread that is in no other pool"),
            // The error has no kind to ask for, so callers recognise this case by the published crate's text.
            Cause::Runtime(BuildError::GlobalExists) => {
                f.write_str("The global thread pool has already been initialized.")
            }
            Cause::Runtime(BuildError::Spawn(error)) => error.fmt(f),
            Cause::Runtime(error) => error.fmt(f),
        }
    }
}

impl Error for ThreadPoolBuildError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.0 {
            Cause::Runtime(BuildError::Spawn(error)) => Some(error),
            _ => None,
        }
    }
}
