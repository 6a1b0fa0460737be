//! `job!` takes an `async` block and nothing else.

fn main() {
    _ = vgjs::job!(|| 1);
    _ = vgjs::job!(let one = 1; one);
    _ = vgjs::job!(async || 1);
    _ = vgjs::job!();
}
