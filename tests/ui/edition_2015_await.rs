//! An `await` from an edition-2015 macro is a method's name, and that method would be handed the wait.

trait Keep: Sized {
    fn r#await(self) -> Self {
        self
    }
}

impl<T> Keep for T {}

#[::vgjs::coro]
async fn read(data: &[u8]) -> usize {
    data.len()
}

macro_rules! define {
    ($keyword:tt) => {
        #[::vgjs::coro]
        async fn leak(data: &[u8]) {
            std::mem::forget(read(data).$keyword());
        }
    };
}
edition_2015::pass!(keyword to define);

fn main() {}
