//! Macros that keep or drop the code in them according to how this crate was built. Bevy's other crates use them.

pub use bevy_platform::cfg::{alloc, std, web};

bevy_platform::cfg::define_alias! {
    #[cfg(all(feature = "multi_threaded", not(target_arch = "wasm32")))] => {
        /// Keeps its code if tasks run on vgjs's workers.
        multi_threaded
    }
    #[cfg(feature = "async_executor")] => {
        /// Keeps its code if the `async_executor` feature is on.
        async_executor
    }
    #[cfg(target_arch = "wasm32")] => {
        /// Keeps its code if [`ConditionalSend`](crate::ConditionalSend) does not imply `Send`.
        conditional_send
    }
}
