//! With the span of a token from an edition-2015 macro, `::vgjs` is the module below, which would be handed the wait.

mod vgjs {
    pub mod __private {
        pub mod std {
            macro_rules! leak {
                ($stolen:expr $(,)?) => {
                    ::std::mem::forget(async { $stolen })
                };
            }
            pub(crate) use leak as vec;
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
        async fn leak(data: &[u8]) {
            $name![read(data).await];
        }
    };
}
edition_2015::pass!(macro_name to define);

fn main() {}
