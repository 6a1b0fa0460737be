//! A panic hook that uses vgjs, and callbacks that use it while the global runtime starts.

use std::panic::{set_hook, take_hook};

use vgjs::BuildError;

use crate::isolate::isolated;
use crate::support::*;

/// Makes a blocking call that vgjs refuses, while the panic hook is `hook`.
fn misuse_under(hook: impl Fn() + Send + Sync + 'static) {
    set_hook(Box::new(move |_| hook()));
    let message = panic_of(|| block_on((|| ()).on_thread(99)));
    drop(take_hook());
    assert!(message.contains("no worker 99"), "{message}");
}

#[test]
fn what_a_panic_hook_schedules_outside_a_job_belongs_to_the_runtime() {
    isolated(|| {
        ON_CALLER.each(|setup| {
            let rt = setup.build();
            misuse_under(|| schedule((|| fail("crash report")).on_thread(0)));
            assert_eq!(panic_of(|| drop(rt)), "crash report");
        });
    });
}

#[test]
fn what_a_panic_hook_starts_inside_a_job_belongs_to_that_job() {
    isolated(|| {
        ALL.run(|rt| {
            let events = log();
            let hook = move || {
                block_on(|| events.push("blocked on"));
                schedule(move || events.push("scheduled"));
                continuation(move || events.push("continued"));
            };
            rt.block_on(|| misuse_under(hook));
            assert_eq!(events.take(), ["blocked on", "scheduled", "continued"]);
        });
    });
}

#[test]
fn thread_name_that_uses_the_global_runtime_before_it_is_built_gives_an_error() {
    isolated(|| {
        let name = |index| format!("{index} of {}", vgjs::current_num_threads());
        assert!(matches!(Runtime::builder().thread_name(name).build_global(), Err(BuildError::GlobalExists)));
        assert_eq!(block_on(|| 7), 7);
    });
}

#[test]
fn a_callback_of_a_global_runtime_that_fails_to_start_may_use_vgjs_as_it_is_dropped() {
    isolated(|| {
        let [ran] = counters();
        let held = OnDrop(move || block_on(|| ran.add()));
        let builder = Runtime::builder().num_threads(0).on_main_work(move || _ = std::hint::black_box(&held));
        assert!(matches!(builder.build_global(), Err(BuildError::ZeroThreads)));
        assert_eq!(ran.get(), 1);
    });
}
