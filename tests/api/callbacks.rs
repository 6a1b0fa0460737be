//! The user's code in the less obvious places where vgjs calls it: wakers, destructors and `thread_name`.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Wake, Waker};

use futures::FutureExt;
use vgjs::{BuildError, Handle};

use crate::support::*;

fn failing_output() -> impl Send + 'static {
    OnDrop(|| fail("destructor"))
}

#[test]
fn dropping_a_handle_reports_the_panic_of_its_outputs_destructor_whenever_the_job_finishes() {
    ALL.drive(|rt| {
        for kind in KINDS {
            let finished = rt.spawn(kind.job(failing_output));
            spin_until(|| finished.is_finished());
            drop(finished);
            assert_eq!(rt.setup.strays.take(), ["destructor"]);

            let ([gate], mut strays) = (counters(), Vec::new());
            drop(rt.spawn(kind.job(move || (gate.wait_for(1), failing_output()))));
            gate.add();
            spin_until(|| (strays.extend(rt.setup.strays.take()), !strays.is_empty()).1);
            assert_eq!(strays, ["destructor"]);
        }
    });
}

#[test]
fn a_handle_that_outlives_its_runtime_still_reports_the_panic_of_its_outputs_destructor() {
    OFF_CALLER.each(|setup| {
        let rt = setup.build();
        let handle = rt.spawn(failing_output);
        spin_until(|| handle.is_finished());
        drop(rt);
        drop(handle);
        assert_eq!(setup.strays.take(), ["destructor"]);
    });
}

/// Polls `future`, which must not be ready, and leaves it the last clone of a waker whose destructor panics.
fn leave_a_failing_waker(future: &mut (impl Future + Unpin)) {
    struct Failing;
    #[allow(unknown_lints, clippy::manual_noop_waker, reason = "it is here for its destructor")]
    impl Wake for Failing {
        fn wake(self: Arc<Self>) {}
    }
    impl Drop for Failing {
        fn drop(&mut self) {
            fail("waker");
        }
    }
    assert!(future.poll_unpin(&mut Context::from_waker(&Arc::new(Failing).into())).is_pending());
}

#[test]
fn a_waker_whose_destructor_panics_does_not_leak_the_output_of_a_dropped_handle() {
    ALL.drive(|rt| {
        let [started, gate, dropped] = counters();
        let mut handle = rt.spawn(async move { (started.add(), gate.reaches(1).await, dropped.token()) });
        leave_a_failing_waker(&mut handle);
        assert_eq!(panic_of(|| drop(handle)), "waker");
        gate.add();
        dropped.wait_for(1);
    });
}

#[test]
fn a_waker_whose_destructor_panics_does_so_in_the_job_that_blocks_on_the_handle() {
    ALL.run(|rt| {
        let [gate] = counters();
        let mut handle = rt.spawn(gate.reaches(1));
        leave_a_failing_waker(&mut handle);
        assert_eq!(panic_of(|| rt.block_on(|| handle.wait())), "waker");
        gate.add();
    });
}

/// A waker that does nothing but call `on_clone` when it is cloned.
fn cloning_calls<F: Fn() + Sync>(on_clone: &'static F) -> Waker {
    fn raw<F: Fn() + Sync>(data: *const ()) -> RawWaker {
        RawWaker::new(data, const { &RawWakerVTable::new(clone::<F>, drop, drop, drop) })
    }
    unsafe fn clone<F: Fn() + Sync>(data: *const ()) -> RawWaker {
        // SAFETY: it was made of a `&'static F` below.
        (unsafe { &*data.cast::<F>() })();
        raw::<F>(data)
    }
    // SAFETY: its functions own nothing, and share only what is `Sync`.
    unsafe { Waker::from_raw(raw::<F>(std::ptr::from_ref(on_clone).cast())) }
}

#[coro]
async fn yield_after(mut co: Yielder<(), u32>, gate: Counter, sent: Counter) {
    gate.reaches(1).await;
    for value in 1.. {
        let mut yielding = pin!(co.yield_(value));
        let is_answered = std::future::poll_fn(|it| Poll::Ready(yielding.as_mut().poll(it).is_ready())).await;
        sent.add();
        if !is_answered {
            yielding.await;
        }
    }
}

#[test]
fn a_generator_may_yield_while_its_resumers_waker_is_being_cloned() {
    PARALLEL.run(|rt| {
        let [gate, sent] = counters();
        let mut generator = Generator::new(move |co, ()| yield_after(co, gate, sent));
        let waker = cloning_calls(keep(move || (gate.add(), sent.wait_for(1)).1));
        let resume = || {
            let mut resume = pin!(generator.resume(()));
            std::iter::repeat_with(|| resume.as_mut().poll(&mut Context::from_waker(&waker))).find(Poll::is_ready)
        };
        assert_eq!(rt.block_on(resume), Some(Poll::Ready(Some(1))));
    });
}

#[test]
fn a_resume_whose_waker_panics_counts_as_dropped_half_way() {
    ALL.run(|rt| {
        let [gate, sent] = counters();
        let mut generator = Generator::new(move |co, ()| yield_after(co, gate, sent));
        let waker = cloning_calls(&|| fail("waker"));
        let resume = || while pin!(generator.resume(())).poll(&mut Context::from_waker(&waker)).is_pending() {};
        assert_eq!(panic_of(|| rt.block_on(resume)), "waker");
        gate.add();
        assert_eq!(rt.block_on(generator.resume(())), Some(2));
    });
}

#[test]
fn thread_name_may_resize_its_runtime() {
    ALL.each(|setup| {
        let handle = keep(OnceLock::<Handle>::new());
        let name = move |index| {
            handle.get().inspect(|rt| rt.set_num_threads(index).unwrap());
            format!("game-{index}")
        };
        let rt = setup.builder().thread_name(name).build().unwrap();
        handle.set(rt.handle()).unwrap();
        rt.set_num_threads(setup.threads + 2).unwrap();
        let own_name = || std::thread::current().name().map(str::to_owned);
        for index in setup.threads..setup.threads + 2 {
            assert_eq!(rt.block_on(own_name.on_thread(index)), Some(format!("game-{index}")));
        }
        assert_eq!(rt.block_on(vgjs::current_num_threads), setup.threads + 2);
    });
}

#[test]
fn a_thread_name_with_a_zero_byte_is_an_error() {
    let error = Runtime::builder().num_threads(2).thread_name(|index| format!("game\0{index}")).build().unwrap_err();
    assert!(matches!(error, BuildError::Spawn(_)) && error.to_string().contains("zero byte"), "{error}");
}
