//! The global pools are set up once for a process, so each test runs in processes of its own.

use std::process::Command;
use std::thread;
use std::time::Duration;

use bevy_tasks::{AsyncComputeTaskPool, ComputeTaskPool, IoTaskPool, TaskPoolBuilder};

const IS_CHILD: &str = "BEVY_TASKS_TEST_CHILD";

/// Runs the calling test again in a new process for each number of workers, where this calls `test` under a watchdog.
pub fn isolated(workers: &[usize], test: impl FnOnce()) {
    if std::env::var_os(IS_CHILD).is_some() {
        thread::spawn(|| {
            thread::sleep(Duration::from_secs(60));
            eprintln!("the test hangs");
            std::process::exit(1);
        });
        return test();
    }
    let name = thread::current().name().expect("a test's thread has its name").to_owned();
    for count in workers {
        let output = Command::new(std::env::current_exe().unwrap())
            .args([&name, "--exact", "--nocapture"])
            .envs([(IS_CHILD, "1"), ("VGJS_NUM_THREADS", &count.to_string())])
            .output()
            .unwrap();
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        assert!(output.status.success() && stdout.contains("1 passed"), "with {count} workers:\n{stdout}{stderr}");
    }
}

/// Sets the global pools up as Bevy's `TaskPoolPlugin` does on a small machine.
pub fn set_up_pools() {
    let pool = || TaskPoolBuilder::new().num_threads(1).build();
    IoTaskPool::get_or_init(pool);
    AsyncComputeTaskPool::get_or_init(pool);
    ComputeTaskPool::get_or_init(pool);
}

/// Runs `test` on an app's thread, with 1, 2 and 5 workers.
pub fn in_app(test: impl FnOnce()) {
    isolated(&[1, 2, 5], || {
        set_up_pools();
        test();
    });
}

/// Runs `test` on the app's thread, and then on one that is not a worker, as Bevy's render thread is not.
pub fn on_both_threads(test: impl Fn() + Sync) {
    in_app(|| {
        test();
        thread::scope(|threads| _ = threads.spawn(&test));
    });
}

/// Runs a frame with two systems.
pub fn frame() {
    ComputeTaskPool::get().scope(|scope| (0..2).for_each(|_| scope.spawn(async {})));
    bevy_tasks::tick_global_task_pools_on_main_thread();
    thread::yield_now();
}

/// Runs frames until `look` finds something.
pub fn frames_until<T>(mut look: impl FnMut() -> Option<T>) -> T {
    std::iter::repeat_with(frame).find_map(|()| look()).expect("frames do not end")
}
