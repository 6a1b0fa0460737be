//! What keeps borrowing sound at run time. The borrowed data is on the heap, so that AddressSanitizer
//! sees a breach that the assertions miss.

use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::thread;

use futures::FutureExt;
use vgjs::blocking::{join, scope};

use crate::support::*;

/// Data that knows how many children still borrow it.
struct Lent(Box<[Counter; 2]>);

impl Lent {
    fn new() -> Self {
        Self(Box::new(counters()))
    }

    /// A borrow that reads the data when it ends.
    fn borrow(&self) -> impl Send + Sync {
        self.0[0].add();
        OnDrop(|| self.0[1].add())
    }

    /// A child that holds a borrow through several suspensions.
    fn slow_child(&self) -> impl Future<Output = ()> + Send {
        let borrow = self.borrow();
        async move {
            let _borrow = borrow;
            for _ in 0..20 {
                yield_now().await;
            }
        }
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        assert_eq!(self.0[0].get(), self.0[1].get(), "data was freed while a child borrowed it");
    }
}

async fn own_waker() -> Waker {
    poll_fn(|context| Poll::Ready(context.waker().clone())).await
}

#[test]
fn no_child_starts_if_a_later_one_is_invalid() {
    #[coro]
    async fn parent(dropped: Counter) {
        let data = Lent::new();
        (data.slow_child(), dropped.unrun(), vec![dropped.unrun().on_thread(0), dropped.unrun().on_thread(99)]).await;
    }
    ALL.run(|rt| {
        let [dropped] = counters();
        let pair = || (dropped.unrun(), dropped.unrun().on_thread(99));
        assert_panics("no worker 99", || rt.block_on(parent(dropped)));
        assert_panics("no worker 99", || rt.block_on(pair()));
        assert_panics("no worker 99", || rt.schedule(pair()));
        assert_panics("no worker 99", || rt.block_on(|| join(dropped.unrun(), dropped.unrun().on_thread(99))));
        assert_panics("no worker 99", || rt.block_on(|| scope(|scope| scope.spawn(pair()))));
        assert_eq!(dropped.get(), 11);
    });
}

#[test]
fn a_finished_childs_future_is_dropped_before_its_parent_goes_on() {
    #[coro]
    async fn parent() -> usize {
        let data = Lent::new();
        let child = |worker| {
            let borrow = data.borrow();
            poll_fn(move |_| (&borrow, Poll::Ready(())).1).on_thread(worker)
        };
        join_all((0..vgjs::current_num_threads()).map(child)).await.len()
    }
    ALL.run(|rt| (0..50).for_each(|_| assert_eq!(rt.block_on(parent()), rt.setup.threads)));
}

#[test]
fn children_and_unread_outputs_go_before_a_panic_frees_what_they_borrow() {
    #[coro]
    async fn awaiting() {
        let data = Lent::new();
        (|| data.borrow(), || fail("sibling"), vec![|| data.borrow(); 3], data.slow_child()).await;
    }
    let parents: [fn(&Lent); 5] = [
        |_| block_on(awaiting()),
        |data| _ = join(|| fail("sibling"), data.slow_child()),
        |data| _ = join(|| fail("sibling"), || data.borrow()),
        |data| _ = join(|| data.borrow(), || fail("sibling")),
        |data| scope(|scope| (scope.spawn(data.slow_child()), fail("sibling")).1),
    ];
    ALL.run(move |rt| {
        for parent in parents.repeat(5) {
            assert_eq!(panic_of(|| rt.block_on(|| parent(&Lent::new()))), "sibling");
        }
    });
}

#[test]
fn a_cancelled_parent_outlives_its_running_queued_and_suspended_children() {
    #[coro]
    async fn parent(started: Counter) {
        let data = Lent::new();
        let running = || {
            started.add();
            spin_until(vgjs::is_cancelled);
            data.borrow()
        };
        (hang(started, data.borrow()), running, join_all((0..20).map(|_| data.slow_child()))).await;
    }
    ALL.drive(|rt| {
        for _ in 0..5 {
            let [started] = counters();
            let root = rt.spawn(parent(started));
            started.wait_for(2);
            root.cancel();
            assert_cancelled(root);
        }
    });
}

#[test]
fn leaking_a_polled_coro_leaves_its_children_their_data() {
    #[coro]
    async fn parent(started: Counter, go: Counter, done: Token) {
        let data = Lent::new();
        (async { (started.add(), go.reaches(1).await, data.borrow()) }, data.slow_child()).await;
        drop(done);
    }
    ALL.run(|rt| {
        let [started, go, done] = counters();
        rt.block_on(async move {
            let mut coroutine = parent(started, go, done.token());
            assert!(futures::poll!(&mut coroutine).is_pending());
            keep(std::sync::Mutex::new(coroutine));
            started.reaches(1).await;
            go.add();
            done.reaches(1).await;
        });
    });
}

#[test]
fn wakes_do_not_resume_a_parent_that_waits_for_children() {
    #[coro]
    async fn parent() -> u32 {
        let (waker, mut steps) = (own_waker().await, Box::new(0));
        let pester = async {
            for _ in 0..100 {
                waker.wake_by_ref();
                schedule(|| ());
                yield_now().await;
                *steps += 1;
            }
        };
        schedule([|| (); 10]);
        (pester, || (0..100).for_each(|_| waker.wake_by_ref())).await;
        *steps
    }
    ALL.run(|rt| (0..5).for_each(|_| assert_eq!(rt.block_on(parent()), 100)));
}

#[test]
fn a_waker_that_outlives_its_job_keeps_nothing_else_alive() {
    ALL.each(|setup| {
        let (rt, [dropped], wakers) = (setup.build(), counters(), log());
        let job = || {
            let token = dropped.token();
            poll_fn(move |context| (&token, wakers.push(context.waker().clone()), Poll::Ready(dropped.token())).2)
        };
        drop((rt.block_on((job(), job())), rt.spawn(job()).wait()));
        rt.block_on(move || schedule(async move { wakers.push(own_waker().await) }));
        assert_eq!(dropped.get(), 6);
        let wakers = wakers.take();
        wakers.iter().for_each(Waker::wake_by_ref);
        assert_eq!(rt.block_on(vec![|| 1; 100]), [1; 100]);
        drop(rt);
        thread::spawn(|| wakers.into_iter().for_each(Waker::wake)).join().unwrap();
        assert_eq!(dropped.get(), 6);
    });
}

#[test]
fn a_coro_that_foreign_code_started_is_not_started_again() {
    #[coro]
    async fn parent(runs: Counter, way: usize) -> usize {
        let mut coroutine = Coro::new(async move { (runs.add(), runs.reaches(2).await, way).2 });
        assert!((&mut coroutine).now_or_never().is_none());
        runs.reaches(1).await;
        runs.add();
        match way {
            0 => coroutine.await,
            1 => (coroutine, || ()).await.0,
            2 => coroutine.on_thread(0).with_name("late").await,
            3 => spawn(coroutine).await.unwrap(),
            _ => block_on(coroutine),
        }
    }
    ALL.run(|rt| {
        for way in 0..5 {
            let [runs] = counters();
            assert_eq!((rt.block_on(parent(runs, way)), runs.get()), (way, 2));
        }
    });
}

#[test]
fn a_moving_coroutine_is_not_polled_elsewhere_before_its_poll_returns() {
    PARALLEL.run(|rt| {
        let [entered, left] = counters();
        let mut mover = Box::pin(async {
            for step in 0..200 {
                move_to(step % 2).await;
            }
        });
        rt.block_on(poll_fn(|context| {
            assert_eq!(entered.get(), left.get(), "two polls overlap");
            entered.add();
            let poll = mover.as_mut().poll(context);
            jitter(entered.get());
            left.add();
            poll
        }));
        assert!(left.get() >= 200);
    });
}

/// Not `Send`. Logs whether it is dropped on the thread that made it.
fn homebody(at_home: Log<bool>) -> Rc<impl Sized> {
    let home = thread::current().id();
    Rc::new(OnDrop(move || at_home.push(thread::current().id() == home)))
}

#[test]
fn a_local_coroutine_resumes_at_home_after_children_that_end_elsewhere() {
    #[coro(local)]
    async fn body(at_home: Log<bool>) {
        let (_held, home) = (homebody(at_home), here());
        for worker in (0..vgjs::current_num_threads()).cycle().take(16) {
            (|| ()).on_thread(worker).await;
            assert_eq!(here(), home);
            spawn((|| ()).on_thread(worker)).await.unwrap();
            assert_eq!(here(), home);
        }
        schedule((|| ()).on_thread(vgjs::current_num_threads() - 1));
    }
    ALL.run(|rt| {
        let at_home = log();
        rt.block_on((move || block_on(body(at_home))).on_thread(0));
        rt.block_on((move || spawn_local(body(at_home))).on_thread(rt.setup.last())).wait().unwrap();
        assert_eq!(at_home.take(), [true; 2]);
    });
}

#[test]
fn a_local_coroutine_is_dropped_at_home_whoever_cancels_it_or_drops_its_waker() {
    #[coro(local)]
    async fn body(at_home: Log<bool>, wakers: Log<Waker>, started: Counter, with_child: bool) {
        let _held = homebody(at_home);
        wakers.push(own_waker().await);
        if with_child { Coro::new(hang(started, ())).on_thread(0).await } else { hang(started, ()).await }
    }
    ALL.drive(|rt| {
        for with_child in [false, true] {
            let ([started], at_home, wakers) = (counters(), log(), log());
            let start = move || spawn_local(body(at_home, wakers, started, with_child));
            let handle = rt.block_on(start.on_thread(rt.setup.last()));
            started.wait_for(1);
            handle.cancel();
            drop((handle, wakers.take()));
            let mut seen = Vec::new();
            spin_until(|| (seen = at_home.take(), !seen.is_empty()).1);
            assert_eq!(seen, [true]);
        }
    });
}

#[test]
fn the_unread_output_of_a_local_job_is_dropped_at_home() {
    ALL.each(|setup| {
        let (rt, at_home) = (setup.build(), log());
        rt.block_on(async move {
            move_to(setup.last()).await;
            drop(spawn_local(local(move || (schedule((|| ()).on_thread(0)), homebody(at_home)))));
            yield_now().await;
        });
        drop(rt);
        assert_eq!(at_home.take(), [true]);
    });
}

#[test]
fn a_local_job_is_leaked_if_its_home_thread_has_gone() {
    ON_CALLER.each(|setup| {
        let ([started], at_home) = (counters(), log());
        let home = thread::spawn(move || {
            let rt = setup.build();
            let handle = spawn_local(local(hang(started, OnDrop(move || at_home.push(false)))));
            rt.block_on(started.reaches(1));
            (rt, handle)
        });
        let (rt, handle) = home.join().unwrap();
        drop(rt);
        assert!(handle.is_finished() && at_home.take().is_empty());
        keep(std::sync::Mutex::new(handle));
    });
}

#[test]
fn a_coroutine_stays_at_one_address_while_it_lives() {
    ALL.run(|rt| {
        let addresses = log();
        let pinned = || {
            let (mut left, state) = (3, [0_u8; 40]);
            poll_fn(move |context| {
                addresses.push((&raw const state).addr());
                left -= 1;
                context.waker().wake_by_ref();
                if left == 0 { Poll::Ready(()) } else { Poll::Pending }
            })
        };
        let starts: [&(dyn Fn() + Sync); 3] = [&|| join(pinned(), || ()).0, &|| block_on(vec![pinned()])[0], &|| {
            block_on(Pin::new(&mut Coro::new(pinned())))
        }];
        for start in starts {
            rt.block_on(start);
            let addresses = addresses.take();
            assert_eq!(addresses, [addresses[0]; 3]);
        }
    });
}

#[test]
fn children_write_into_a_waiting_parents_own_state() {
    #[coro]
    async fn parent() -> [usize; 32] {
        let mut cells = [0; 32];
        let waker = own_waker().await;
        let waker = &waker;
        join_all(cells.iter_mut().map(|cell| async move {
            for _ in 0..10 {
                *cell += 1;
                waker.wake_by_ref();
                yield_now().await;
            }
        }))
        .await;
        cells
    }
    ALL.run(|rt| assert_eq!(rt.block_on(parent()), [10; 32]));
}
