//! A future that waits for borrowing children could be polled and then leaked, while they go on using freed memory.
//! So no such future may get into the user's hands. Each function here tries one way.

#[vgjs::coro]
async fn read(data: &[u8]) -> usize {
    data.len()
}

#[vgjs::coro]
async fn from_a_nested_block() {
    let data = vec![0];
    std::mem::forget(async { read(&data).await });
}

#[vgjs::coro]
async fn from_a_nested_closure() {
    let data = vec![0];
    std::mem::forget(async || read(&data).await);
}

#[vgjs::coro]
async fn from_a_nested_function() {
    async fn nested() {
        let data = vec![0];
        read(&data).await;
    }
}

#[vgjs::coro]
async fn from_a_block_in_a_macro_of_std() {
    let data = vec![0];
    std::mem::forget(vec![(read(&data).await, async { read(&data).await })]);
}

macro_rules! leak {
    ($body:expr) => {
        std::mem::forget(async { $body })
    };
}

#[vgjs::coro]
async fn from_a_macro_that_moves_its_argument() {
    let data = vec![0];
    leak!(read(&data).await);
}

#[vgjs::coro]
async fn from_such_a_macro_in_a_macro_of_std() {
    let data = vec![0];
    assert_eq!(leak!(read(&data).await), (|| ()).await);
}

macro_rules! after_a_fragment {
    ($closure:expr) => {
        #[vgjs::coro]
        async fn from_a_closure_that_swallows_what_follows() {
            let data = vec![0];
            std::mem::forget($closure + read(&data).await);
        }
    };
}
after_a_fragment!(async || 0);

fn from_the_hidden_macro(data: &[u8]) {
    let coroutine = vgjs::__private::body!(scoped { read(data).await });
    std::mem::forget(coroutine.into_future());
}

fn from_into_future() {
    let data = vec![0];
    std::mem::forget(read(&data).into_future());
}

async fn from_parallel() {
    let data = vec![0];
    vgjs::parallel(|| data.len()).await;
}

async fn from_a_loop() {
    let data = vec![0];
    vgjs::par_for_each(&data[..], |_| {}).await;
}

async fn from_a_graph() {
    let graph = vgjs::Graph::new();
    graph.run(&()).await;
}

fn main() {}
