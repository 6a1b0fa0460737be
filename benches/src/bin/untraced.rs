//! The same program under another name, so that a build without `tracing` can sit beside the usual one.

fn main() -> std::process::ExitCode {
    vgjs_bench::main()
}
