//! Dynamic libraries: a `cdylib` with its own copy of vgjs, and plugins that share the program's through a `dylib`.

use libloading::{Library, library_filename};
use vgjs::blocking::Scope;

use crate::isolate::{exit_as_passed, isolated, isolated_with};
use crate::rustc::dependencies;
use crate::support::*;

/// A function of `tests/plugin`, which is never unloaded.
///
/// # Safety
/// `F` is its type.
unsafe fn function<F: Copy>(name: &str) -> F {
    // SAFETY: loading it runs none of its code, and the rest is the caller's promise.
    unsafe {
        let library = keep(Library::new(dependencies().join(library_filename("test_plugin"))).unwrap());
        *library.get(name.as_bytes()).unwrap()
    }
}

#[test]
fn another_copy_refuses_the_programs_runtime_and_can_have_its_own() {
    isolated(|| {
        type Borrow = fn(Runtime, &Scope<'_, '_>, JoinHandle<()>, &dyn Fn(&str));
        // SAFETY: these are their types, and one compiler built both sides.
        let (borrow, sum): (Borrow, extern "C" fn(usize) -> usize) =
            unsafe { (function("borrow_runtime"), function("sum_on_own_runtime")) };
        let runtime = Runtime::builder().num_threads(2).use_current_thread().build().unwrap();
        let (handle, unfinished, refusals) = (runtime.handle(), runtime.spawn(std::future::pending()), log());
        handle.scope(|scope| borrow(runtime, scope, unfinished, &|refusal| refusals.push(refusal.to_owned())));
        let refusals = refusals.take();
        assert!(refusals.len() == 9 && refusals.iter().all(|it| it.contains("another copy of vgjs")), "{refusals:#?}");
        assert_eq!((sum(100), handle.block_on((|| 1, || 2))), (4950, (1, 2)));
    });
}

/// On Windows the workers are killed first, wherever they are, and then the library's destructors run.
#[test]
fn the_process_exits_while_the_workers_of_a_library_are_busy() {
    let directory = tempfile::tempdir().unwrap();
    for round in 0..10 {
        let trace = directory.path().join(format!("{round}.json"));
        let stderr =
            isolated_with(&[("VGJS_TRACE", if round % 2 == 0 { trace.to_str().unwrap() } else { "" })], || {
                // SAFETY: this is its type.
                (unsafe { function::<extern "C" fn()>("stay_busy") })();
                exit_as_passed();
            });
        assert!(round % 2 != 0 || trace.exists() || cfg!(windows) && stderr.contains("trace is lost"), "{stderr}");
    }
}

#[test]
#[cfg(unix)]
#[cfg_attr(not(pooled), ignore = "the programs would need the sanitizer's flags")]
#[cfg_attr(emulated, ignore = "it runs rustc, which is not there for the emulated system")]
fn a_plugin_that_shares_one_copy_is_loaded_run_and_reloaded() {
    use crate::rustc::{build, link, rustc};

    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let [engine, first, second] = ["engine", "first", "second"].map(|it| directory.path().join(library_filename(it)));
    let (game, shared) = (directory.path().join("game"), format!("--extern=engine={}", engine.display()));
    build("reload/engine.rs", &engine, &["-Cprefer-dynamic", "--crate-type=dylib"]);
    build("reload/game.rs", &game, &["-Cprefer-dynamic", &shared, &link("libloading")]);
    build("reload/plugin.rs", &first, &["-Cprefer-dynamic", "--crate-type=dylib", &shared]);
    build("reload/plugin.rs", &second, &["-Cprefer-dynamic", "--crate-type=dylib", &shared, "--cfg=second"]);

    let search = format!("{}:{}", directory.path().display(), rustc(["--print=target-libdir"]).trim());
    let mut command = std::process::Command::new(game);
    command.args([first, second]).env("LD_LIBRARY_PATH", &search).env("DYLD_FALLBACK_LIBRARY_PATH", &search);
    let run = watchdog(move || command.output().unwrap());
    assert!(run.status.success(), "{run:?}");
    assert_eq!(String::from_utf8_lossy(&run.stdout), "frame 5050\nframe 10100\nversion 1\nversion 2\n");
}
