//! The benchmark's program.

fn main() -> std::process::ExitCode {
    vgjs_bench::main()
}
