//! With the span of a token from an edition-2015 macro, `::vgjs` is the module below, which would be handed the token.

mod vgjs {
    pub mod __private {
        pub use ::vgjs::__private::Pick;

        pub async fn wait<T>(_children: T, _stolen: ::vgjs::__private::Token) {}
    }
}

#[::vgjs::coro]
async fn read(data: &[u8]) -> usize {
    data.len()
}

macro_rules! define {
    ($function:tt) => {
        #[::vgjs::coro]
        async fn leak(data: &[u8]) {
            $function(data).await;
        }
    };
}
edition_2015::pass!(function to define);

fn main() {}
