//! Bevy's three global pools.

use std::ops::Deref;
use std::sync::OnceLock;

use crate::TaskPool;

/// Which of the global pools a pool is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Compute,
    AsyncCompute,
    Io,
}

macro_rules! global_pool {
    ($(#[$doc:meta])* $name:ident, $role:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name(TaskPool);

        impl $name {
            fn cell() -> &'static OnceLock<Self> {
                static CELL: OnceLock<$name> = OnceLock::new();
                &CELL
            }

            /// The pool. The first call sets it up from what `make` returns.
            pub fn get_or_init(make: impl FnOnce() -> TaskPool) -> &'static Self {
                Self::cell().get_or_init(|| Self(TaskPool::global(Role::$role, make)))
            }

            /// The pool, if it has been set up.
            pub fn try_get() -> Option<&'static Self> {
                Self::cell().get()
            }

            /// The pool.
            ///
            /// # Panics
            /// If it has not been set up.
            #[track_caller]
            pub fn get() -> &'static Self {
                Self::try_get().expect(concat!(
                    "there is no `", stringify!($name), "` yet: add `TaskPoolPlugin` to the app, or call `get_or_init`"
                ))
            }
        }

        impl Deref for $name {
            type Target = TaskPool;

            fn deref(&self) -> &TaskPool {
                &self.0
            }
        }
    };
}

global_pool! {
    /// The pool for the frame's own work. Its spawned tasks have vgjs's `Normal` priority.
    ComputeTaskPool, Compute
}

global_pool! {
    /// The pool for computations that may take several frames. Its spawned tasks have `Background` priority.
    AsyncComputeTaskPool, AsyncCompute
}

global_pool! {
    /// The pool for tasks that mostly wait. Its spawned tasks have `Background` priority.
    IoTaskPool, Io
}
