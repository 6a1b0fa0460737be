//! A misplaced or misspelt attribute says what to write.

#[vgjs::coro]
fn not_async() {}

#[vgjs::coro]
struct NotAFunction;

#[vgjs::coro]
#[vgjs::coro]
async fn twice() {}

#[vgjs::coro(locale)]
async fn misspelt_option() {}

#[vgjs::coro(local = true)]
async fn option_with_a_value() {}

#[vgjs::coro(scoped, scoped)]
async fn repeated_option() {}

#[tracing::instrument]
#[vgjs::coro]
async fn instrument_above() {}

#[vgjs::main(num_threads = 0)]
async fn no_threads() {}

#[vgjs::test(num_threads = "2")]
async fn threads_as_text() {}

#[vgjs::test(num_threads)]
async fn threads_without_a_number() {}

trait Game {
    #[vgjs::main]
    async fn without_a_body();
}

#[vgjs::main(worker_threads = 2)]
async fn main() {
    // A wrong option gives the callers no errors of their own.
    (misspelt_option(), repeated_option()).await;
}
