//! Calls into a runtime from its callbacks, from destructors, and from other runtimes.

use std::sync::OnceLock;

use vgjs::Handle;

use crate::support::*;

/// Uses each call that does not wait.
fn use_runtime(rt: &Handle, ran: Counter) {
    rt.schedule(move || ran.add());
    drop(rt.spawn(move || ran.add()));
    _ = rt.set_num_threads(rt.stats().workers.len());
}

#[test]
fn on_panic_may_use_and_terminate_its_runtime() {
    ALL.each(|setup| {
        let (handle, [ran]) = (keep(OnceLock::<Handle>::new()), counters());
        let on_panic = move |panic| match &*text(panic) {
            "use" => (use_runtime(handle.wait(), ran), handle.wait().block_on(move || ran.add())).1,
            _ => handle.wait().terminate(),
        };
        let rt = setup.builder().on_panic(on_panic).build().unwrap();
        handle.set(rt.handle()).unwrap();
        rt.spawn(|| fail("use"));
        assert_eq!(panic_of(|| rt.block_on([|| fail("use"); 2])), "use");
        rt.block_on(ran.reaches(6));
        rt.spawn(|| fail("end"));
        rt.wait_for_termination();
        assert_eq!(ran.get(), 6);
    });
}

#[test]
fn thread_callbacks_may_use_their_runtime() {
    ALL.each(|setup| {
        let (handle, [ran]) = (keep(OnceLock::<Handle>::new()), counters());
        let on_start = move |index| {
            if index == setup.threads {
                use_runtime(handle.wait(), ran);
                handle.wait().block_on(move || ran.add());
            }
        };
        let on_stop = move |_| use_runtime(handle.wait(), ran);
        let rt = setup.builder().on_thread_start(on_start).on_thread_stop(on_stop).build().unwrap();
        handle.set(rt.handle()).unwrap();
        rt.set_num_threads(setup.threads + 1).unwrap();
        rt.block_on(ran.reaches(3));
        drop(rt);
        assert_eq!(ran.get(), 3);
    });
}

#[test]
fn on_main_work_may_start_more_work_for_worker_0() {
    ON_CALLER.each(|setup| {
        let (handle, [asked, ran]) = (keep(OnceLock::<Handle>::new()), counters());
        let on_main_work = move || {
            asked.add();
            if asked.get() == 1 {
                handle.wait().schedule((move || ran.add()).on_thread(0));
            }
        };
        let rt = setup.builder().on_main_work(on_main_work).build().unwrap();
        handle.set(rt.handle()).unwrap();
        rt.schedule((move || ran.add()).on_thread(0));
        assert_eq!((rt.run_pending(), ran.get()), (2, 2));
    });
}

#[test]
fn the_destructor_of_an_unread_output_or_an_unrun_job_may_fork() {
    ALL.run(|rt| {
        let [ran] = counters();
        let forking = move || OnDrop(move || (block_on(vec![|| ran.add(); 2]), schedule(move || ran.add())).1);
        rt.block_on(move || drop(schedule_with_handle(async move { forking() })));
        assert_eq!(panic_of(|| rt.block_on((forking, || fail("sibling")))), "sibling");
        let held = forking();
        assert_eq!(panic_of(|| rt.block_on(|| (continuation(move || drop(held)), fail("job")))), "job");
        drop(rt.spawn(forking));
        rt.block_on(ran.reaches(12));
    });
}

#[test]
fn a_job_may_cancel_itself() {
    #[coro]
    async fn body(own: Log<JoinHandle<()>>, known: Counter, dropped: Counter) {
        let _held = dropped.token();
        known.reaches(1).await;
        own.take()[0].cancel();
        assert!(vgjs::is_cancelled());
        dropped.unrun().await;
    }
    ALL.run(|rt| {
        let (own, [known, dropped]) = (log(), counters());
        own.push(rt.spawn(body(own, known, dropped)));
        known.add();
        rt.block_on(dropped.reaches(2));
    });
}

#[test]
fn a_job_may_build_use_and_drop_another_runtime() {
    ALL.run(|rt| {
        for on_caller in [false, true] {
            let sizes = rt.block_on(|| {
                let inner = Setup { threads: 3, on_caller, ..rt.setup }.build();
                let inside = inner.block_on(vgjs::current_num_threads.on_thread(0));
                drop(inner);
                (inside, block_on(vgjs::current_num_threads))
            });
            assert_eq!(sizes, (3, rt.setup.threads));
        }
    });
}

#[test]
fn a_thread_may_be_worker_0_of_two_runtimes_and_end_them_in_either_order() {
    ON_CALLER.each(|setup| {
        for first_to_end in 0..2 {
            let mut both = vec![setup.build(), Setup { threads: 3, ..setup }.build()];
            let size = || vgjs::current_num_threads.on_thread(0);
            assert_eq!(
                both[0].block_on((|| (both[1].block_on(size()), block_on(size()))).on_thread(0)),
                (3, setup.threads)
            );
            both.remove(first_to_end);
            assert_eq!(block_on(size()), [3, setup.threads][first_to_end]);
        }
    });
}

#[test]
fn jobs_of_two_runtimes_wake_each_other_and_stay_in_their_own() {
    ALL.run(|rt| {
        let other = Runtime::builder().num_threads(3).build().unwrap();
        rt.block_on(async {
            for _ in 0..50 {
                let back = rt.spawn(Kind::Coroutine.job(vgjs::current_num_threads));
                let there = other.spawn(async { (back.await.unwrap(), vgjs::current_num_threads()) });
                assert_eq!(
                    (there.await.unwrap(), vgjs::current_num_threads()),
                    ((rt.setup.threads, 3), rt.setup.threads)
                );
            }
        });
    });
}

#[test]
fn worker_0_can_block_outside_any_job() {
    ON_CALLER.run(|_| {
        let [ran] = counters();
        let bound = move || (move || ran.add()).on_thread(0);
        vgjs::blocking::join(bound(), move || schedule(bound()));
        vgjs::blocking::scope(|scope| scope.spawn(bound()));
        spawn(bound()).wait().unwrap();
        spawn_local(local(move || ran.add())).wait().unwrap();
        assert_eq!(ran.get(), 5);
    });
}

#[test]
fn on_main_work_is_no_part_of_the_job_that_causes_it() {
    Setups(&[2], &[true]).each(|setup| {
        let [called, refused] = counters();
        let on_main_work = move || {
            let in_no_job = std::panic::catch_unwind(|| continuation(|| ())).is_err();
            in_no_job.then(|| refused.add());
            called.add();
        };
        let rt = setup.builder().on_main_work(on_main_work).build().unwrap();
        let handle = rt.spawn((|| block_on(here.on_thread(0))).on_thread(1));
        called.wait_for(1);
        assert_eq!(refused.get(), 1);
        assert_eq!(handle.wait().unwrap(), 0);
    });
}

#[test]
fn a_worker_inside_another_runtime_still_runs_the_job_that_it_waits_for() {
    SOLE.run(|rt| {
        let value = rt.block_on(|| {
            let handle = spawn(|| 7);
            let inner = Runtime::builder().num_threads(1).use_current_thread().build().unwrap();
            inner.block_on(|| handle.wait().unwrap())
        });
        assert_eq!(value, 7);
    });
}
