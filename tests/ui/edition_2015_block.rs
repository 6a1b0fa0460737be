//! With the span of a token from an edition-2015 macro, `async` is a name and `::vgjs` could be the user's module.

macro_rules! define {
    ($keyword:tt) => {
        fn main() {
            _ = ::vgjs::job!($keyword { (|| ()).await });
        }
    };
}
edition_2015::pass!(block_keyword to define);
