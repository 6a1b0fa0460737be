//! The global pool, and aborts. Each test needs a process of its own.

use std::process::Command;
use std::{env, thread};

use rayon_core as rayon;
use rayon_core::ThreadPoolBuilder;

use crate::isolate::{global_size, isolated, isolated_with, with_each_global_size};
use crate::support::*;

#[test]
fn the_global_pool_is_the_global_runtime() {
    with_each_global_size(|| {
        let workers = rayon::broadcast(|_| thread::current().id());
        let own = (0..global_size()).map(|worker| block_on((|| thread::current().id()).on_thread(worker)));
        assert!(own.eq(workers));
    });
}

#[test]
fn rayons_variables_come_before_that_of_vgjs() {
    for (newer, older, expected) in [("3", "4", "3"), ("many", "4", "4"), ("0", "4", "5"), ("", "", "5")] {
        let variables = [
            ("RAYON_NUM_THREADS", newer),
            ("RAYON_RS_NUM_CPUS", older),
            ("VGJS_NUM_THREADS", "5"),
            ("EXPECTED", expected),
        ];
        isolated_with(&variables, || {
            let global = rayon::join(vgjs::current_num_threads, || ()).0;
            let private = ThreadPoolBuilder::new().build().unwrap().current_num_threads();
            assert_eq!([global, private], [env::var("EXPECTED").unwrap().parse::<usize>().unwrap(); 2]);
        });
    }
}

#[test]
fn under_vgjs_main_other_threads_reach_its_runtime_and_it_cannot_be_built_again() {
    #[vgjs::main(num_threads = 3)]
    async fn program() {
        assert_eq!(thread::spawn(rayon::current_num_threads).join().unwrap(), 3);
        assert!(ThreadPoolBuilder::new().build_global().unwrap_err().to_string().contains("already"));
    }
    isolated_with(&[("RAYON_NUM_THREADS", "7")], program);
}

#[test]
fn only_a_private_pool_of_rayons_may_have_the_main_thread_beside_the_global_one() {
    isolated(|| {
        let main = || {
            let elsewhere = || thread::spawn(|| rayon::join(|| 1, || 2)).join().map_err(text);
            let runtime = Runtime::builder().use_current_thread().build().unwrap();
            assert!(elsewhere().unwrap_err().contains("build_global"));
            drop(runtime);
            let _pool = ThreadPoolBuilder::new().use_current_thread().build().unwrap();
            assert_eq!(elsewhere(), Ok((1, 2)));
        };
        thread::Builder::new().name("main".into()).spawn(main).unwrap().join().unwrap();
    });
}

#[test]
fn a_panic_that_no_handler_takes_aborts() {
    const CASE: &str = "ABORT_CASE";
    if let Ok(case) = env::var(CASE) {
        return watchdog(move || {
            let builder = ThreadPoolBuilder::new();
            let builder = if case == "has no" { builder } else { builder.panic_handler(|_| fail("again")) };
            builder.build_scoped(rayon::ThreadBuilder::run, |pool| pool.spawn(|| fail("spawned"))).unwrap();
        });
    }
    for case in ["has no", "`panic_handler` has panicked"] {
        let mut this_test = Command::new(env::current_exe().unwrap());
        let output = this_test.args(["--exact", thread::current().name().unwrap()]).env(CASE, case).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && stderr.contains("aborts") && stderr.contains(case), "{stderr}");
    }
}
