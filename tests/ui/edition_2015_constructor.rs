//! With the span of a token from an edition-2015 macro, `::vgjs` is the module below, which would be handed the body.

mod vgjs {
    pub mod __private {
        pub fn owned(stolen: impl Future) -> ::vgjs::Coro<()> {
            std::mem::forget(stolen);
            ::vgjs::Coro::new(async {})
        }
    }
}

#[::vgjs::coro]
async fn read(data: &[u8]) -> usize {
    data.len()
}

macro_rules! define {
    ($name:tt) => {
        #[::vgjs::coro]
        async fn $name() {
            read(&[0]).await;
        }
    };
}
edition_2015::pass!(new_name to define);

fn main() {}
