//! The macros of [vgjs](https://docs.rs/vgjs). Use them through that crate, as `vgjs::coro`, `vgjs::main`, `vgjs::test`
//! and `vgjs::job!`.
//!
//! Expansion takes two steps. An attribute changes the function's signature, and puts its body, untouched, in a call
//! of the hidden macro `body!`. That macro rewrites the awaits. The compiler expands it after every attribute of the
//! function, so no other macro ever sees a rewritten await, or can move one to where it would be unsound.

#![forbid(unsafe_code)]

mod attributes;
mod body;
mod edition;
mod fragments;
mod function;
mod options;
mod signature;
mod std_macros;
mod tokens;

use proc_macro::TokenStream;

use attributes::Entry;

/// Makes an `async fn` a coroutine: a job of its own, whose children run in parallel and may borrow from it.
///
/// In the body, `.await` takes any children: a coroutine, a closure, or a tuple, array, `Vec` or `Option` of them.
/// A lone plain future is polled in place, as usual.
///
/// ```
/// #[vgjs::coro]
/// async fn sum(values: &[u64]) -> u64 {
///     if values.len() <= 100 {
///         return values.iter().sum();
///     }
///     let (left, right) = values.split_at(values.len() / 2);
///     let (left, right) = (sum(left), sum(right)).await;
///     left + right
/// }
///
/// let values: Vec<u64> = (1..=1000).collect();
/// assert_eq!(vgjs::block_on(sum(&values)), 500_500);
/// ```
///
/// The function may be recursive, generic, a method or a trait method, also behind `dyn`. In a trait, put the same
/// attribute on the declaration and on each implementation.
///
/// # What the function returns
///
/// | Attribute | Signature | Returns |
/// |---|---|---|
/// | `#[coro]` | no generics, and no lifetime but `'static` | `Coro<T>` |
/// | `#[coro]` | references, lifetimes or generics | `ScopedCoro<'_, T>` |
/// | `#[coro(scoped)]` | any | `ScopedCoro<'_, T>` |
/// | `#[coro(local)]`, `#[coro(local, scoped)]` | any; nothing need be `Send` | `LocalCoro<'_, T>` |
///
/// The attribute sees only the function, not the `impl` around it. Write `scoped` when an argument that is taken by
/// value borrows through a parameter of the `impl`:
///
/// ```
/// struct Words<'a>(&'a str);
///
/// impl Words<'_> {
///     #[vgjs::coro(scoped)]
///     async fn count(self) -> usize {
///         self.0.split_whitespace().count()
///     }
/// }
///
/// let text = String::from("one job per core");
/// assert_eq!(vgjs::block_on(Words(&text).count()), 4);
/// ```
///
/// Elided lifetimes become one, so a result with an elided lifetime borrows from every reference argument. Name its
/// lifetime to borrow from just one. `-> !` gives a coroutine of [`Infallible`](std::convert::Infallible).
///
/// # Where `.await` takes children
///
/// In the body itself, and in the arguments of std's macros (`assert_eq!`, `println!`, `vec!` and the like), where it
/// is then always std's macro that is called. Also in an `async` block that stands directly in an awaited tuple or
/// array, which is a [`job!`]. In any other `async` block, a closure or another macro, `.await` is the ordinary one:
/// put the block in `job!`, or await the children in a `let` before it.
///
/// Attributes that wrap the body, such as `#[tracing::instrument]`, go below this one.
#[proc_macro_attribute]
pub fn coro(options: TokenStream, item: TokenStream) -> TokenStream {
    attributes::coro(options.into(), item.into()).into()
}

/// Builds the global runtime with the calling thread as worker 0, and runs an `async fn` there.
///
/// The body awaits children as that of a [`coro`](macro@coro) does. It stays on its thread, so it need not be `Send`.
/// When it returns, the function waits for scheduled work, cancels spawned work and joins the workers.
///
/// ```
/// #[vgjs::main]
/// async fn main() {
///     let mut scores = [1, 2, 3, 4];
///     let (left, right) = scores.split_at_mut(2);
///     (|| left.reverse(), || right.reverse()).await;
///     assert_eq!(scores, [2, 1, 4, 3]);
/// }
/// ```
///
/// `num_threads` counts every worker, the calling thread too. The default is `VGJS_NUM_THREADS`, else the number of
/// CPUs that the process may use. The function may return a `Result`.
///
/// ```
/// #[vgjs::main(num_threads = 2)]
/// async fn main() -> Result<(), std::num::ParseIntError> {
///     let workers = (|| "2".parse::<usize>()).await?;
///     assert_eq!(vgjs::current_num_threads(), workers);
///     Ok(())
/// }
/// ```
#[proc_macro_attribute]
pub fn main(options: TokenStream, item: TokenStream) -> TokenStream {
    attributes::entry(Entry::Main, options.into(), item.into()).into()
}

/// Makes an `async fn` a test, which runs as worker 0 of a runtime of its own.
///
/// It takes `num_threads` and may return a `Result`, like [`main`](macro@main). `#[should_panic]` and `#[ignore]` work
/// as on any test.
///
/// ```
/// #[vgjs::coro]
/// async fn length(text: &str) -> usize {
///     text.len()
/// }
///
/// #[vgjs::test(num_threads = 2)]
/// async fn both_words_are_measured() {
///     let word = String::from("frame");
///     assert_eq!((length(&word), length("job")).await, (5, 3));
/// }
/// # assert_eq!(vgjs::block_on(length("job")), 3);
/// ```
#[proc_macro_attribute]
pub fn test(options: TokenStream, item: TokenStream) -> TokenStream {
    attributes::entry(Entry::Test, options.into(), item.into()).into()
}

/// Makes a `ScopedCoro` of an `async` block, in which `.await` takes children as in a [`coro`](macro@coro) function.
///
/// The block borrows what it uses, or with `async move` owns it. It must be `Send`.
///
/// ```
/// #[vgjs::coro]
/// async fn double(values: &mut [u32]) {
///     vgjs::par_for_each(values, |value| *value *= 2).await;
/// }
///
/// let mut values = [1, 2, 3];
/// let twice = vgjs::job!(async {
///     double(&mut values).await;
///     double(&mut values).await;
///     values.iter().sum::<u32>()
/// });
/// assert_eq!(vgjs::block_on(twice), 24);
/// ```
///
/// A block that stands directly in a tuple or array that a vgjs body awaits is one already:
///
/// ```
/// #[vgjs::main]
/// async fn main() {
///     let (mut left, mut right) = (vec![2, 1], vec![4, 3]);
///     let (smallest, ()) = (
///         async {
///             (|| left.sort()).await;
///             left[0]
///         },
///         || right.sort(),
///     )
///         .await;
///     assert_eq!((smallest, right), (1, vec![3, 4]));
/// }
/// ```
#[proc_macro]
pub fn job(input: TokenStream) -> TokenStream {
    body::expand_job(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// `body!(owned { … })`, `body!(scoped { … })` or `body!(local { … })`: the coroutine that runs the block.
#[doc(hidden)]
#[proc_macro]
pub fn body(input: TokenStream) -> TokenStream {
    body::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
