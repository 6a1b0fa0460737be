//! Keeps a program from using two pools unawares.
//!
//! A free function on a thread that is no worker uses the global runtime. If the program has made its main thread worker 0
//! of another, that call would run on a second set of threads, where `on_thread(0)` is not the main thread.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::config::Config;

/// The number of live [`GlobalBan`]s. Relaxed: it guards no data.
static BANS: AtomicUsize = AtomicUsize::new(0);

/// While one exists, threads that are no workers may not use the global runtime.
pub(crate) struct GlobalBan(());

impl GlobalBan {
    /// For a runtime that the calling thread builds, and that is not to be the global one. Other threads than the main
    /// one get no ban, since tests build runtimes on theirs while other tests use the global one.
    pub(crate) fn if_needed(config: &Config) -> Option<Self> {
        // std names the main thread, and has no other way to tell it.
        (config.use_current_thread && !config.beside_global && std::thread::current().name() == Some("main")).then(
            || {
                BANS.fetch_add(1, Relaxed);
                Self(())
            },
        )
    }

    #[track_caller]
    pub(crate) fn check() {
        assert!(
            BANS.load(Relaxed) == 0,
            "this thread is no worker, so this call would use the global vgjs runtime, but the main thread is worker 0 \
             of another: build that one with `build_global`, call it through a `Handle`, or if two pools are meant, \
             build it with `beside_global`"
        );
    }
}

impl Drop for GlobalBan {
    fn drop(&mut self) {
        BANS.fetch_sub(1, Relaxed);
    }
}
